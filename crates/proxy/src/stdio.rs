//! Speaks stdio to the host, and to a server that it starts.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use callgate_gate::{Gate, Host, Server, Wrapped};
use callgate_protocol::Frames;
use callgate_sandbox::{LaunchError, widen_pipe};
use parking_lot::Mutex;

use crate::{Outlet, Relay, ServerCommand, Side};

/// Room for walking the deepest nesting that a policy can allow.
pub const STACK_BYTES: usize = 16 << 20;
/// After the client has closed its end, calls get this long to be decided, and then as long to finish.
pub const LAST_CALLS: Duration = Duration::from_secs(15);
/// A server that has closed its output gets this long to exit, so that the client can be told its exit code.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);
/// Once a line is this long, its pipes are widened: at their default size each such line costs many context switches.
const LARGE_LINE: usize = 32 << 10;

#[derive(Debug, thiserror::Error)]
pub enum WrapError {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error("cannot relay: {0}")]
    Io(#[from] io::Error),
}

/// Guards the server that `command` starts, until it ends. Returns its exit code.
pub fn wrap(gate: Arc<Gate>, host: Host, command: &ServerCommand) -> Result<i32, WrapError> {
    let (callgate_sandbox::Server { stdin, stdout, process }, watcher) = command.start_watched(&gate)?;
    let (process, to_server) = (Arc::new(process), Pipe::new(unbuffered(stdin)?));
    let server = command.describe(&gate);
    server.preview_with(command.previewer(&[]));
    let link = HostLink::new(gate.clone(), host, server, to_server.clone())?;
    link.relay.watch(Arc::new(watcher));

    let from_server = unbuffered(stdout)?;
    let (drained, has_drained) = mpsc::channel();
    spawn("server", (link.relay.clone(), process.clone()), move |(relay, process)| {
        pump(&gate, &relay, Side::Server, &from_server);
        let _ = drained.send(());
        thread::sleep(EXIT_PATIENCE);
        relay.server_closed("closed its output");
        process.shut_down();
    })?;
    let unneeded = process.clone();
    link.listen(move |relay| {
        to_server.file.lock().take();
        relay.finish_calls(LAST_CALLS);
        unneeded.shut_down();
    })?;

    let code = process.wait();
    // The server's last answers may still be in its pipe.
    let _ = has_drained.recv_timeout(LAST_CALLS);
    link.finish(format!("exited with code {code}"))?;
    Ok(code)
}

/// A relay whose client is the host at this process's standard streams, whatever carries the server's messages.
pub struct HostLink {
    gate: Arc<Gate>,
    host: Host,
    wrapped: Wrapped,
    relay: Arc<Relay>,
}

impl HostLink {
    pub fn new(gate: Arc<Gate>, host: Host, server: Server, to_server: Arc<dyn Outlet>) -> io::Result<Self> {
        gate.let_reads_overlap();
        let to_client = Pipe::new(unbuffered(io::stdout())?);
        let started = callgate_sandbox::host::own_start();
        let wrapped = Wrapped { server: server.name.clone(), pid: std::process::id(), started };
        Ok(Self { relay: Relay::new(gate.clone(), server, host.clone(), to_client, to_server), gate, host, wrapped })
    }

    pub fn relay(&self) -> &Arc<Relay> {
        &self.relay
    }

    /// Starts to read from the host. `then` runs once that has closed its end and its last calls are decided.
    pub fn listen(&self, then: impl FnOnce(&Relay) + Send + 'static) -> io::Result<()> {
        let from_client = unbuffered(io::stdin())?;
        spawn("client", (self.gate.clone(), self.relay.clone()), move |(gate, relay)| {
            pump(&gate, &relay, Side::Client, &from_client);
            relay.client_closed(LAST_CALLS);
            then(&relay);
        })?;
        // This opens the log while the server is still starting.
        if let Err(error) = self.gate.set_wrapped(&self.host, &self.wrapped, true) {
            self.gate.notify(&format!("calls will be refused, because {error}"));
            return Ok(());
        }
        spawn("retention", self.gate.clone(), |gate| {
            loop {
                if let Err(error) = gate.apply_retention() {
                    gate.notify(&format!("old conversations were not erased: {error}"));
                }
                thread::sleep(Duration::from_hours(1));
            }
        })
    }

    /// Fails the open requests for `cause`, and closes the log. A host that has stopped reading cannot hold this up.
    pub fn finish(self, cause: String) -> io::Result<()> {
        let (told, has_told) = mpsc::channel();
        spawn("farewell", self.relay, move |relay| {
            relay.server_closed(&cause);
            let _ = told.send(());
        })?;
        let _ = has_told.recv_timeout(EXIT_PATIENCE);
        let _ = self.gate.set_wrapped(&self.host, &self.wrapped, false);
        self.gate.close();
        Ok(())
    }
}

fn spawn<T: Send + 'static>(name: &str, shared: T, work: impl FnOnce(T) + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || work(shared)).map(drop)
}

/// Hands the relay every line from one side.
fn pump(gate: &Gate, relay: &Arc<Relay>, side: Side, file: &File) {
    let mut frames = Frames::new(Widening { file, is_wide: false });
    while let Ok(Some(frame)) = frames.read(|| gate.policy().settings.limits.message_bytes) {
        relay.receive(side, frame);
    }
}

struct Widening<'a> {
    file: &'a File,
    is_wide: bool,
}

impl Read for Widening<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_wide && buffer.len() >= LARGE_LINE {
            self.is_wide = true;
            widen_pipe(self.file);
        }
        self.file.read(buffer)
    }
}

struct Pipe {
    /// `None` once closed.
    file: Arc<Mutex<Option<File>>>,
    widened: OnceLock<()>,
    later: OnceLock<SyncSender<String>>,
}

impl Pipe {
    fn new(file: File) -> Arc<Self> {
        Arc::new(Self { file: Arc::new(Mutex::new(Some(file))), widened: OnceLock::new(), later: OnceLock::new() })
    }
}

impl Outlet for Pipe {
    fn send(&self, line: &[u8]) {
        let Some(file) = &*self.file.lock() else { return };
        if line.len() >= LARGE_LINE {
            self.widened.get_or_init(|| widen_pipe(file));
        }
        write_line(file, line);
    }

    /// Only errors go this way. A peer that lets many of them pile up unread loses the rest.
    fn send_later(&self, line: String) {
        let later = self.later.get_or_init(|| {
            let (later, lines) = mpsc::sync_channel::<String>(1024);
            let _ = spawn("errors", self.file.clone(), move |file| {
                for line in lines {
                    file.lock().iter().for_each(|file| write_line(file, line.as_bytes()));
                }
            });
            later
        });
        let _ = later.try_send(line);
    }
}

fn write_line(mut file: &File, line: &[u8]) {
    let _ = if line.ends_with(b"\n") { file.write_all(line) } else { file.write_all(&[line, b"\n"].concat()) };
}

/// The standard streams' own buffers would copy each line once more.
#[cfg(unix)]
fn unbuffered(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

#[cfg(windows)]
fn unbuffered(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}
