//! The process between the gateway and a server. As a subreaper it inherits every orphan of the server's tree,
//! so that none escapes by forking twice or starting a session.

use std::fs::File;
use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process};
use signal_hook::iterator::Signals;

use super::reporter::Reporter;
use super::wire::{self, Notice, Plan};
use super::{confine, procfs, sys};
use crate::launch::{SHUTDOWN_STEP, exit_code};

/// The signals that pass from the gateway to the server.
pub const RELAYED: [i32; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];
/// Raised here when the gateway is gone, or wants the server killed.
const END_TREE: Signal = Signal::USR1;
/// The time between SIGTERM and SIGKILL for what is left of a tree.
const GRACE: Duration = Duration::from_millis(300);

/// Runs one server and returns its exit code.
pub fn run(socket: UnixStream) -> i32 {
    supervise(socket).unwrap_or_else(|error| {
        eprintln!("callgate: the server's supervisor failed: {error}");
        1
    })
}

fn supervise(socket: UnixStream) -> io::Result<i32> {
    // A name without "callgate", so that killing the gateway by name leaves us to clean up.
    rustix::thread::set_name(c"mcp-supervisor")?;
    rustix::process::set_child_subreaper(Some(getpid()))?;
    let mut signals = Signals::new(RELAYED.into_iter().chain([libc::SIGCHLD, END_TREE.as_raw()]))?;
    let mut orders = BufReader::new(socket.try_clone()?);
    let plan: Plan = wire::receive(&mut orders)?;

    let reporter = Arc::new(Reporter::new(socket, &plan));

    let mut command = plan.launch.command();
    command.process_group(plan.group);
    sys::die_with_parent(&mut command);
    let confined = match confine::apply(&plan, &mut command, &reporter) {
        Ok(confined) => confined,
        Err(cause) => {
            reporter.send(&Notice::Unenforceable(cause.to_string()));
            return Ok(126);
        }
    };
    let mut tree = match command.spawn() {
        Ok(server) => Tree { server: Pid::from_child(&server), code: None },
        Err(error) => {
            reporter.send(&Notice::NotStarted { errno: error.raw_os_error().unwrap_or(libc::EINVAL) });
            return Ok(127);
        }
    };
    let outcome = release_pipes().and_then(|()| {
        thread::Builder::new().spawn(move || obey(orders))?;
        reporter.send(&Notice::Running(confined.enforced.clone()));
        tree.attend(&mut signals);
        Ok(())
    });
    tree.end();
    outcome.map(|()| tree.code.unwrap_or(1))
}

/// Leaves the server as the only holder of its pipes, so that the gateway sees them close.
fn release_pipes() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    Ok(rustix::stdio::dup2_stdout(&null)?)
}

/// Turns the gateway's orders into signals to ourselves: only the thread that reaps may use the server's id.
fn obey(mut orders: BufReader<UnixStream>) {
    while let Some(signal) = wire::receive(&mut orders).ok().filter(|signal| RELAYED.contains(signal)) {
        let _ = signal_hook::low_level::raise(signal);
    }
    let _ = kill_process(getpid(), END_TREE);
}

struct Tree {
    server: Pid,
    /// Known once the server is reaped, after which its id may be someone else's.
    code: Option<i32>,
}

impl Tree {
    /// Relays signals and reaps orphans until the server or the gateway ends.
    fn attend(&mut self, signals: &mut Signals) {
        for signal in signals.forever().filter_map(Signal::from_named_raw) {
            self.reap();
            if signal == END_TREE || self.code.is_some() {
                return;
            }
            if signal != Signal::CHILD {
                let _ = kill_process(self.server, signal);
            }
            if signal == Signal::TERM {
                // SIGTERM must end the gateway, even if the server ignores it.
                let _ = thread::Builder::new().spawn(|| {
                    thread::sleep(SHUTDOWN_STEP);
                    kill_process(getpid(), END_TREE)
                });
            }
        }
    }

    fn end(&mut self) {
        if !self.reap() {
            return;
        }
        self.signal_all(Signal::TERM);
        let start = Instant::now();
        while self.reap() {
            // What we may not signal, such as a child of sudo, is not waited for.
            if start.elapsed() > GRACE && !self.signal_all(Signal::KILL) {
                return;
            }
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// Collects the children that have ended, and says whether any are left.
    fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.server => {
                    self.code.get_or_insert(exit_code(ExitStatus::from_raw(status.as_raw())));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Says whether the signal reached anyone.
    fn signal_all(&self, signal: Signal) -> bool {
        let others = procfs::descendants().into_iter().filter_map(|pid| Pid::from_raw(pid.cast_signed()));
        let server = self.code.is_none().then_some(self.server);
        let all = server.into_iter().chain(others.filter(|pid| Some(*pid) != server));
        all.filter(|pid| kill_process(*pid, signal).is_ok()).count() > 0
    }
}
