//! Speaks stdio to the host, and to a server that it starts.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use callgate_gate::{Gate, Host, Wrapped};
use callgate_protocol::Frames;
use callgate_sandbox::{LaunchError, widen_pipe};
use parking_lot::Mutex;

use crate::{Outlet, Relay, ServerCommand, Side};

/// Room for walking the deepest nesting that a policy can allow.
pub(crate) const STACK_BYTES: usize = 16 << 20;
/// After the client has closed its end, calls get this long to be decided, and then as long to finish.
const LAST_CALLS: Duration = Duration::from_secs(15);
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
    let (process, name) = (Arc::new(process), command.name());
    let (to_client, to_server) = (Pipe::new(unbuffered(io::stdout())?), Pipe::new(unbuffered(stdin)?));
    let relay = Relay::new(gate.clone(), command.describe(&gate), host.clone(), to_client, to_server.clone());

    relay.watch(watcher, command.previewer());

    let (from_client, from_server) = (unbuffered(io::stdin())?, unbuffered(stdout)?);
    let (drained, has_drained) = mpsc::channel();
    spawn("client", (gate.clone(), relay.clone(), process.clone()), move |(gate, relay, process)| {
        pump(&gate, &relay, Side::Client, &from_client);
        relay.client_closed(LAST_CALLS);
        to_server.file.lock().take();
        relay.finish_calls(LAST_CALLS);
        process.shut_down();
    })?;
    spawn("server", (gate.clone(), relay.clone(), process.clone()), move |(gate, relay, process)| {
        pump(&gate, &relay, Side::Server, &from_server);
        let _ = drained.send(());
        thread::sleep(EXIT_PATIENCE);
        relay.server_closed("closed its output");
        process.shut_down();
    })?;

    // This opens the log while the server is still starting.
    let wrapped = Wrapped { server: name, pid: std::process::id(), started: callgate_sandbox::host::own_start() };
    match gate.set_wrapped(&host, &wrapped, true) {
        Ok(()) => spawn("retention", gate.clone(), |gate| {
            loop {
                if let Err(error) = gate.apply_retention() {
                    gate.notify(&format!("old conversations were not erased: {error}"));
                }
                thread::sleep(Duration::from_hours(1));
            }
        })?,
        Err(error) => gate.notify(&format!("calls will be refused, because {error}")),
    }

    let code = process.wait();
    // The server's last answers may still be in its pipe. A client that has stopped reading must not keep us alive.
    let _ = has_drained.recv_timeout(LAST_CALLS);
    let (told, has_told) = mpsc::channel();
    spawn("farewell", relay, move |relay| {
        relay.server_closed(&format!("exited with code {code}"));
        let _ = told.send(());
    })?;
    let _ = has_told.recv_timeout(EXIT_PATIENCE);
    let _ = gate.set_wrapped(&host, &wrapped, false);
    gate.close();
    Ok(code)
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
