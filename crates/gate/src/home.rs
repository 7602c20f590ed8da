//! Where Callgate keeps its state and the user's policy.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use callgate_engine::Key;
use etcetera::BaseStrategy;

use crate::{GateError, Result};

/// One folder, readable by its owner alone.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// `$CALLGATE_HOME`, else `callgate` in the platform's folder for configuration.
    pub fn locate() -> Result<Self> {
        match env::var_os("CALLGATE_HOME").filter(|folder| !folder.is_empty()) {
            Some(folder) => Ok(Self::at(folder)),
            None => {
                let folders = etcetera::choose_base_strategy().map_err(|_| GateError::NoHome)?;
                Ok(Self::at(folders.config_dir().join("callgate")))
            }
        }
    }

    pub fn at(folder: impl AsRef<Path>) -> Self {
        Self(std::path::absolute(&folder).unwrap_or_else(|_| folder.as_ref().into()))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn policy(&self) -> PathBuf {
        self.0.join("policy.yaml")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log.db")
    }

    /// Creates the folder if it is missing.
    pub fn create(&self) -> Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.0).map_err(|cause| GateError::File { path: self.0.clone(), cause })
    }

    /// The installation's key, made on first use. It is kept apart from the log, whose copies it protects.
    pub(crate) fn key(&self) -> Result<Key> {
        let path = self.0.join("key");
        if !path.exists() {
            self.create()?;
        }
        read_or_make_key(&path).map(Key::new).map_err(|cause| GateError::File { path, cause })
    }
}

fn read_or_make_key(path: &Path) -> io::Result<[u8; 32]> {
    if !path.exists() {
        // Written in full before it gets its name, so that processes that start together agree on one key.
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        draft.write_all(&random_bytes()?)?;
        draft.as_file().sync_all()?;
        if let Err(failure) = draft.persist_noclobber(path)
            && failure.error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(failure.error);
        }
    }
    fs::read(path)?.try_into().map_err(|_| io::Error::other("it is not 32 bytes long"))
}

pub(crate) fn random_bytes() -> io::Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// `path` as the engine compares it: absolute, with symlinks resolved.
pub(crate) fn real(path: &Path) -> String {
    crate::facts::real_path(&std::path::absolute(path).unwrap_or_else(|_| path.into()))
}
