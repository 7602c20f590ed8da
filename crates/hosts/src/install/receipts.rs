//! What `install` found and wrote. It copies hosts' files, secrets included, so only its owner may read it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Cause, Document, Error, file, lookup};
use crate::{Server, Site};

const FILE: &str = "installed.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipts {
    pub sites: BTreeSet<Site>,
    /// The programs and hook commands that were written into them.
    pub(crate) commands: BTreeSet<String>,
    /// By path, with links followed.
    pub(super) files: BTreeMap<PathBuf, Receipt>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Receipt {
    /// The file without Callgate, if there was one.
    pub original: Option<String>,
    /// The file as Callgate last left it.
    pub written: Option<String>,
    /// The outermost folder that was made for it.
    pub made_folder: Option<PathBuf>,
    /// The keys of entries that stand in for those of a tracked file.
    pub overrides: BTreeSet<Vec<String>>,
}

impl Receipt {
    /// A stand-in that differs in `config` from what was written is the user's own from now on, and is never removed.
    pub fn release_edited_overrides(&mut self, path: &Path, config: &Value) {
        if self.overrides.is_empty() {
            return;
        }
        let written = content(path, self.written.as_deref());
        self.overrides.retain(|keys| {
            let keys: Vec<_> = keys.iter().map(String::as_str).collect();
            lookup(config, &keys) == lookup(&written, &keys)
        });
    }
}

impl Receipts {
    /// Reads the receipts in the state folder `home`.
    pub fn load(home: &Path) -> Result<Self, Error> {
        let path = home.join(FILE);
        let read = || match file::read(&path)? {
            Some(text) => serde_json::from_str(&text).map_err(|error| Cause::Syntax {
                format: "JSON",
                line: error.line(),
                message: "delete the file to go on without its backups".into(),
            }),
            None => Ok(Self::default()),
        };
        read().map_err(|cause| cause.at(&path))
    }

    pub(super) fn save(&self, home: &Path) -> Result<(), Error> {
        let path = home.join(FILE);
        let write = || match self.sites.is_empty() {
            true if path.exists() => fs::remove_file(&path),
            true => Ok(()),
            false => file::write(&path, &serde_json::to_string(self).map_err(io::Error::other)?),
        };
        write().map_err(|error| Cause::from(error).at(&path))
    }

    /// The servers that `site` listed when `install` last saw it.
    pub fn servers_at_install(&self, site: &Site) -> Vec<Server> {
        let written = self.files.get(&file::resolve(&site.path)).and_then(|receipt| receipt.written.as_deref());
        Server::all(&content(&site.path, written))
    }
}

/// The content of a recorded text, which was readable when it was recorded.
pub(super) fn content(path: &Path, text: Option<&str>) -> Value {
    Document::parse(path, text.unwrap_or_default()).map(|document| document.value()).unwrap_or_default()
}
