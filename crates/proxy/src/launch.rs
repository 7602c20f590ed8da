//! Starts a server's command.

use std::ffi::OsString;

use callgate_gate::Gate;
use callgate_sandbox::{Launch, LaunchError};

/// How a stdio server is started, and what the user calls it.
#[derive(Debug, Clone)]
pub struct ServerCommand {
    pub name: Option<String>,
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

impl ServerCommand {
    pub fn start(&self, _gate: &Gate) -> Result<callgate_sandbox::Server, LaunchError> {
        Launch::new(&self.program, &self.arguments).spawn()
    }
}
