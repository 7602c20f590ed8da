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

use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::iterator::{Handle, Signals};

use super::supervisor::RELAYED;
use super::wire::{self, Notice, Notices, Plan};
use super::{SUPERVISOR_FLAG, sys};
use crate::launch::{SHUTDOWN_STEP, exit_code};
use crate::{Enforced, Launch, LaunchError, Server, Watch, Watching};

pub(crate) fn spawn(launch: Launch) -> Result<Server, LaunchError> {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("callgate");
    start(command, &Plan { launch, group: sys::process_group(), copied: None })
}

/// Runs the plan below the supervisor that `command` starts.
pub(super) fn start(mut command: Command, plan: &Plan) -> Result<Server, LaunchError> {
    let (socket, theirs) = UnixStream::pair()?;
    command.arg(SUPERVISOR_FLAG).arg(theirs.as_raw_fd().to_string());
    // In a group of its own, the supervisor outlives a SIGKILL to ours and can clean up.
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
    sys::pass_on(&mut command, theirs.into());
    let mut supervisor = command.spawn()?;
    drop(command);
    let pipes = supervisor.stdin.take().zip(supervisor.stdout.take());
    let (stdin, stdout) = pipes.ok_or_else(|| io::Error::other("it has no pipes"))?;

    let socket = Arc::new(socket);
    let exit = Arc::<Exit>::default();
    let mut process =
        Process { socket: socket.clone(), exit: exit.clone(), relay: None, enforced: Enforced::default(), watch: None };
    thread::Builder::new().spawn(move || exit.set(supervisor.wait().map_or(1, exit_code)))?;

    wire::send(&socket, plan)?;
    if plan.launch.relay_signals {
        process.relay_signals()?;
    }
    let mut notices = BufReader::new(&*socket);
    let mut early = Vec::new();
    process.enforced = loop {
        match wire::receive(&mut notices)? {
            Notice::Running(enforced) => break enforced,
            Notice::Saw(sighting) => early.push(sighting),
            Notice::NotStarted { errno } => return Err(plan.launch.failure(io::Error::from_raw_os_error(errno))),
            Notice::Unenforceable(cause) => return Err(LaunchError::Unenforceable(cause)),
        }
    };
    if process.enforced.watching && plan.launch.watching != Watching::Off {
        let watch = Watch::new(Notices { socket: socket.clone(), pending: notices.buffer().to_vec() }, early);
        process.watch = Some(watch.clone());
        // A full socket would stall the server, so it is also emptied while no call begins or ends.
        thread::Builder::new().spawn(move || {
            while watch.catch_up() {
                let _ = poll(&mut [PollFd::new(&*socket, PollFlags::IN)], None);
            }
        })?;
    }
    Ok(Server { stdin, stdout, process })
}

/// The server's process tree. Dropping this ends it.
#[derive(Debug)]
pub struct Process {
    socket: Arc<UnixStream>,
    exit: Arc<Exit>,
    relay: Option<Handle>,
    enforced: Enforced,
    watch: Option<Watch>,
}

impl Process {
    /// Waits until the server's own process has ended, and the rest of its tree has been ended with it.
    /// Returns its exit code, or 128 + n for signal n.
    pub fn wait(&self) -> i32 {
        self.wait_for(Duration::MAX).unwrap_or(1)
    }

    /// Ends a server whose input has been closed: waits, sends SIGTERM, waits again, and kills it.
    pub fn shut_down(&self) {
        if self.wait_for(SHUTDOWN_STEP).is_none() {
            let _ = wire::send(&self.socket, &libc::SIGTERM);
            if self.wait_for(SHUTDOWN_STEP).is_none() {
                self.kill();
            }
        }
    }

    /// Ends the whole tree now.
    pub fn kill(&self) {
        let _ = wire::send(&self.socket, &libc::SIGKILL);
        self.wait_for(SHUTDOWN_STEP);
    }

    /// What is really in force.
    pub fn enforced(&self) -> &Enforced {
        &self.enforced
    }

    /// The record of the server's deeds, if one was asked for and can be kept.
    pub fn watch(&self) -> Option<&Watch> {
        self.watch.as_ref()
    }

    pub(crate) fn wait_for(&self, limit: Duration) -> Option<i32> {
        self.exit.wait(limit)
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
