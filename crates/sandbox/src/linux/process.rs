//! The gateway's handle on a supervised server.

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use signal_hook::iterator::{Handle, Signals};

use super::supervisor::RELAYED;
use super::wire::{self, Plan, Start};
use super::{SUPERVISOR_FLAG, sys};
use crate::launch::{SHUTDOWN_STEP, exit_code};
use crate::{Launch, LaunchError, Server};

pub(crate) fn spawn(launch: Launch) -> Result<Server, LaunchError> {
    let (socket, theirs) = UnixStream::pair()?;
    let mut command = Command::new("/proc/self/exe");
    command.arg0("callgate").arg(SUPERVISOR_FLAG).arg(theirs.as_raw_fd().to_string());
    // In a group of its own, the supervisor outlives a SIGKILL to ours and can clean up.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
    sys::pass_on(&mut command, theirs.into());
    let mut supervisor = command.spawn()?;
    drop(command);
    let pipes = supervisor.stdin.take().zip(supervisor.stdout.take());
    let (stdin, stdout) = pipes.ok_or_else(|| io::Error::other("it has no pipes"))?;

    let mut process = Process { socket: Arc::new(socket), exit: Arc::default(), relay: None };
    let exit = Arc::clone(&process.exit);
    thread::Builder::new().spawn(move || exit.set(supervisor.wait().map_or(1, exit_code)))?;

    let plan =
        Plan { program: launch.program.clone(), arguments: launch.arguments.clone(), group: sys::process_group() };
    wire::send(&process.socket, &plan)?;
    if launch.relay_signals {
        process.relay_signals()?;
    }
    match wire::receive(&mut BufReader::new(&*process.socket))? {
        Start::Running => Ok(Server { stdin, stdout, process }),
        Start::Failed { errno } => Err(launch.failure(io::Error::from_raw_os_error(errno))),
    }
}

/// The server's process tree. Dropping this ends it.
#[derive(Debug)]
pub struct Process {
    socket: Arc<UnixStream>,
    exit: Arc<Exit>,
    relay: Option<Handle>,
}

impl Process {
    /// Waits until the server's own process has ended, and the rest of its tree has been ended with it.
    /// Returns its exit code, or 128 + n for signal n.
    pub fn wait(&self) -> i32 {
        self.exit.wait(Duration::MAX).unwrap_or(1)
    }

    /// Ends a server whose input has been closed: waits, sends SIGTERM, waits again, and kills it.
    pub fn shut_down(&self) {
        if self.exit.wait(SHUTDOWN_STEP).is_none() {
            let _ = wire::send(&self.socket, &libc::SIGTERM);
            if self.exit.wait(SHUTDOWN_STEP).is_none() {
                let _ = wire::send(&self.socket, &libc::SIGKILL);
                self.exit.wait(SHUTDOWN_STEP);
            }
        }
    }

    fn relay_signals(&mut self) -> io::Result<()> {
        let mut signals = Signals::new(RELAYED)?;
        self.relay = Some(signals.handle());
        let socket = Arc::clone(&self.socket);
        thread::Builder::new().spawn(move || signals.forever().try_for_each(|signal| wire::send(&socket, &signal)))?;
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        if let Some(relay) = &self.relay {
            relay.close();
        }
    }
}

/// The exit code, for any number of waiters.
#[derive(Debug, Default)]
struct Exit {
    code: Mutex<Option<i32>>,
    known: Condvar,
}

impl Exit {
    fn set(&self, code: i32) {
        *self.code.lock().unwrap_or_else(PoisonError::into_inner) = Some(code);
        self.known.notify_all();
    }

    fn wait(&self, limit: Duration) -> Option<i32> {
        let code = self.code.lock().unwrap_or_else(PoisonError::into_inner);
        *self.known.wait_timeout_while(code, limit, |code| code.is_none()).unwrap_or_else(PoisonError::into_inner).0
    }
}
