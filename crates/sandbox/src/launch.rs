//! Starting a server.

use std::ffi::OsString;
use std::io;
use std::process::{ChildStdin, ChildStdout, ExitStatus};
use std::time::Duration;

use crate::{Process, platform};

/// How long a server gets after its input closes, and again after SIGTERM. Clients allow about 2 s for each.
pub(crate) const SHUTDOWN_STEP: Duration = Duration::from_millis(1500);

/// A server to start.
#[derive(Debug, Clone)]
pub struct Launch {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// Pass SIGTERM, SIGINT and SIGHUP on to the server instead of dying of them. On by default.
    pub relay_signals: bool,
}

/// A running server. Its stderr is ours.
#[derive(Debug)]
pub struct Server {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub process: Process,
}

/// Why a server did not start.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("cannot start `{program}`: no such program (check its name and PATH, and the interpreter of a script)")]
    NotFound { program: String },
    #[error("cannot start `{program}`: {cause}")]
    NotExecutable { program: String, cause: io::Error },
    #[error("cannot supervise the server: {0}")]
    Supervisor(#[from] io::Error),
}

impl Launch {
    pub fn new(program: impl Into<OsString>, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            program: program.into(),
            arguments: arguments.into_iter().map(Into::into).collect(),
            relay_signals: true,
        }
    }

    /// Starts the server. Its whole process tree ends when this process does, or when its [`Process`] is dropped.
    pub fn spawn(self) -> Result<Server, LaunchError> {
        platform::spawn(self)
    }

    pub(crate) fn failure(&self, cause: io::Error) -> LaunchError {
        let program = self.program.to_string_lossy().escape_debug().to_string();
        match cause.kind() {
            io::ErrorKind::NotFound => LaunchError::NotFound { program },
            _ => LaunchError::NotExecutable { program, cause },
        }
    }
}

/// The exit code as a shell reports it: 128 + n for signal n.
pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}
