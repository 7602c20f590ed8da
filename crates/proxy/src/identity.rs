//! What a server is called, and what its pins are kept under.

use std::path::{Path, PathBuf};

use callgate_gate::Gate;

use crate::ServerCommand;

impl ServerCommand {
    /// The name that policies and the log use.
    pub fn name(&self) -> String {
        let stem = || Path::new(&self.program).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        self.name.clone().unwrap_or_else(stem)
    }

    /// The server as the gate knows it, with no tools yet.
    pub fn describe(&self, gate: &Gate) -> callgate_gate::Server {
        let folders: Vec<_> = self.arguments.iter().map(PathBuf::from).filter(|path| path.is_dir()).collect();
        let words: Vec<_> = self.arguments.iter().map(|word| word.to_string_lossy()).collect();
        let identity = format!("{} {}", self.name(), gate.mask(&words.join(" ")));
        gate.server(&self.name(), &identity, &folders)
    }
}
