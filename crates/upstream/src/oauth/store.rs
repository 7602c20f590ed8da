//! Sign-ins on disk: one file for each server's URL, which only its owner can read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use callgate_gate::Home;
use serde::{Deserialize, Serialize};
use url::Url;

use super::token::{Client, Token};
use crate::{Error, Result};

/// It names its own provider, so a server that later names another cannot draw the refresh token there.
#[derive(Serialize, Deserialize)]
pub(super) struct SignIn {
    pub(super) token: Token,
    pub(super) refresh: Option<String>,
    pub(super) client: Client,
    pub(super) issuer: String,
    pub(super) token_endpoint: String,
    pub(super) revocation: Option<String>,
    pub(super) resource: String,
    pub(super) scopes: Vec<String>,
}

pub(super) struct Store {
    folder: Home,
    file: PathBuf,
}

impl Store {
    pub(super) fn new(home: &Home, server: &Url) -> Self {
        let folder = Home::at(home.folder().join("sign-ins"));
        let name = super::digest(server.as_str().trim_end_matches('/'));
        Self { file: folder.folder().join(name).with_extension("json"), folder }
    }

    /// A damaged file counts as none, since signing in again is the remedy for both.
    pub(super) fn load(&self) -> Option<SignIn> {
        serde_json::from_slice(&fs::read(&self.file).ok()?).ok()
    }

    /// The file is replaced whole, and only once the new one is on the disk.
    pub(super) fn save(&self, sign_in: &SignIn) -> Result<()> {
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(self.folder.folder())?;
            draft.write_all(&serde_json::to_vec(sign_in)?)?;
            draft.as_file().sync_all()?;
            draft.persist(&self.file).map(drop).map_err(|failure| failure.error)
        };
        write().map_err(|error| self.failure(&error))
    }

    pub(super) fn delete(&self) -> Result<()> {
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.failure(&error)),
            _ => Ok(()),
        }
    }

    /// Keeps other processes from changing the sign-in, until the result is dropped.
    pub(super) fn lock(&self) -> Result<File> {
        self.take("lock")
    }

    /// Waits until no other process has the user in a browser for this server.
    pub(super) fn wait_for_browser(&self) -> Result<File> {
        self.take("browser")
    }

    fn take(&self, lock: &str) -> Result<File> {
        self.folder.create().map_err(|error| error.to_string())?;
        let file = File::options().create(true).append(true).read(true).open(self.file.with_extension(lock));
        file.and_then(|file| file.lock().map(|()| file)).map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> Error {
        format!("the sign-in cannot be kept in {}: {error}", self.folder.folder().display()).into()
    }
}
