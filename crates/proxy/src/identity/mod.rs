//! What a server is called, what its pins are kept under, and which version of it runs.
//!
//! All three come from the [`Source`] behind its command. No other argument is kept: folders and flags change freely,
//! and may hold secrets.

mod installed;
mod launchers;
mod running;
mod source;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use callgate_gate::{Gate, Server};

use crate::ServerCommand;
use source::{Kind, Source};

/// Stands between the name and the source in an identity.
const FROM: &str = " from ";

impl ServerCommand {
    /// The name that policies and the log use.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.source().name())
    }

    /// The server as the gate knows it, with no tools yet, and with its command compared to the pinned one.
    pub fn describe(&self, gate: &Gate) -> Server {
        let folders: Vec<_> = self.arguments.iter().map(PathBuf::from).filter(|path| path.is_dir()).collect();
        let source = self.source();
        let name = self.name.clone().unwrap_or_else(|| source.name());
        let runs = gate.mask(&source.to_string()).into_owned();
        let mut server = gate.server(&name, &format!("{name}{FROM}{runs}"), &folders);
        // The environment is left out: hosts put their session's id there, and an approval must survive a restart.
        server.instance = format!("{:?} {:?}", self.program, self.arguments);
        // A log that is down refuses every call, with the cause.
        if self.name.is_some() {
            let _ = gate.vet_program(&server, &runs);
        }
        if let Some(version) = &source.version {
            let _ = gate.vet_launch(&server, &gate.mask(version));
        }
        server
    }

    fn source(&self) -> Source {
        let words = [&self.program].into_iter().chain(&self.arguments).map(|word| word.to_string_lossy());
        let words: Vec<_> = words.collect();
        let words: Vec<_> = words.iter().map(AsRef::as_ref).collect();
        launchers::source(&words, &std::env::current_dir().unwrap_or_default())
    }
}

/// The version of the package that runs as `server` below this process. Only a server that has answered is sure to run.
pub(crate) fn running_version(server: &Server) -> Option<String> {
    let source = server.identity.strip_prefix(&server.name)?.strip_prefix(FROM)?;
    let package = |kind: Kind| source.strip_prefix(kind.label())?.split_whitespace().next();
    match (package(Kind::Npm), package(Kind::Python)) {
        (Some(name), _) => running::paths().iter().find_map(|path| installed::npm_version(path, name)),
        (_, Some(name)) => running::paths().iter().find_map(|path| installed::python_version(path, name)),
        _ => None,
    }
}
