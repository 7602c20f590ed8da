//! Systems other than Linux: the server is a plain child, neither confined nor watched.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::launch::{SHUTDOWN_STEP, exit_code};
use crate::{Change, Confinement, CopyError, Enforced, Launch, LaunchError, Server, Watch};

const GAP: &str = "servers are confined, watched and previewed only on Linux";
const POLL: Duration = Duration::from_millis(25);

/// Does nothing: there are no helper processes on this system.
pub fn run_helper_if_asked() {}

/// Does nothing: pipes have a fixed size on this system.
pub fn widen_pipe<Pipe>(_pipe: Pipe) {}

/// What this system can enforce.
pub fn system_support() -> Enforced {
    Enforced { gaps: vec![GAP.to_owned()], ..Enforced::default() }
}

pub(crate) fn spawn(launch: Launch) -> Result<Server, LaunchError> {
    if launch.confinement.as_ref().is_some_and(Confinement::is_narrowed) {
        return Err(LaunchError::Unenforceable(GAP.to_owned()));
    }
    let mut command = launch.command();
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().map_err(|cause| launch.failure(cause))?;
    let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::Error::other("no pipes"))?;
    let process = Process {
        child: Mutex::new(child),
        enforced: launch.confinement.as_ref().map(|_| system_support()).unwrap_or_default(),
        #[cfg(unix)]
        signals: Mutex::new(signal_hook::iterator::Signals::new(
            [libc::SIGTERM, libc::SIGINT, libc::SIGHUP].into_iter().filter(|_| launch.relay_signals),
        )?),
    };
    Ok(Server { stdin, stdout, process })
}

/// The server's process.
#[derive(Debug)]
pub struct Process {
    child: Mutex<Child>,
    enforced: Enforced,
    #[cfg(unix)]
    signals: Mutex<signal_hook::iterator::Signals>,
}

impl Process {
    /// Waits for the server and returns its exit code.
    pub fn wait(&self) -> i32 {
        loop {
            if let Some(code) = self.wait_for(SHUTDOWN_STEP) {
                return code;
            }
        }
    }

    /// Ends a server whose input has been closed.
    pub fn shut_down(&self) {
        self.wait_for(SHUTDOWN_STEP);
        #[cfg(unix)]
        {
            self.signal(libc::SIGTERM);
            self.wait_for(SHUTDOWN_STEP);
        }
        self.kill();
    }

    /// What is really in force.
    pub fn enforced(&self) -> &Enforced {
        &self.enforced
    }

    /// Always `None` on this system.
    pub fn watch(&self) -> Option<&Watch> {
        None
    }

    /// Ends the server now.
    pub fn kill(&self) {
        let _ = self.child().kill();
    }

    // Polls, because a blocking wait would hold the child against `shut_down`.
    pub(crate) fn wait_for(&self, limit: Duration) -> Option<i32> {
        let start = Instant::now();
        while start.elapsed() < limit {
            #[cfg(unix)]
            for signal in self.signals.lock().unwrap_or_else(PoisonError::into_inner).pending() {
                self.signal(signal);
            }
            if let Some(status) = self.child().try_wait().transpose() {
                return Some(status.map_or(1, exit_code));
            }
            sleep(POLL);
        }
        None
    }

    #[cfg(unix)]
    fn signal(&self, signal: i32) {
        use rustix::process::{Pid, Signal, kill_process};
        let mut child = self.child();
        if let (Ok(None), Some(signal)) = (child.try_wait(), Signal::from_named_raw(signal)) {
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Cannot be made on this system.
#[derive(Debug)]
pub enum ThrowawayCopy {}

impl ThrowawayCopy {
    pub fn new(_folders: &[PathBuf]) -> Result<Self, CopyError> {
        Err(CopyError::Unavailable(GAP.to_owned()))
    }

    pub fn plant(&mut self, _path: &Path, _content: &[u8]) -> Result<PathBuf, CopyError> {
        match *self {}
    }

    pub fn spawn(&mut self, _launch: Launch) -> Result<(Server, ChildStderr), CopyError> {
        match *self {}
    }

    pub fn changes(&mut self) -> Result<Vec<Change>, CopyError> {
        match *self {}
    }

    pub(crate) fn commit(self) -> Result<(), CopyError> {
        match self {}
    }
}
