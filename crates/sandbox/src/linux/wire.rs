//! What the gateway and a supervisor tell each other, one JSON value a line.
//!
//! The gateway sends a [`Plan`], then numbers of signals to relay. The supervisor answers with [`Notice`]s.
//! The socket closing is the order to end the tree: the kernel gives it even when the gateway is killed.

use std::io::{self, BufRead};
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::watch::{Sighting, Source};
use crate::{Enforced, Launch};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub launch: Launch,
    /// The gateway's process group. The server joins it, so that a terminal treats it as if we were not there.
    pub group: i32,
    /// In a throwaway copy, the folders that were copied.
    pub copied: Option<Vec<PathBuf>>,
}

#[derive(Serialize, Deserialize)]
pub enum Notice {
    Running(Enforced),
    NotStarted { errno: i32 },
    Unenforceable(String),
    Saw(Sighting),
}

/// The gateway's end, once the server runs.
pub struct Notices {
    pub socket: Arc<UnixStream>,
    /// Bytes that were received and not yet parsed.
    pub pending: Vec<u8>,
}

impl Source for Notices {
    fn drain(&mut self, sink: &mut dyn FnMut(Sighting)) -> bool {
        // Small, because this runs for every call and nearly always finds nothing.
        let mut chunk = [MaybeUninit::uninit(); 1 << 10];
        loop {
            let whole = self.pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
            for line in self.pending[..whole].split_inclusive(|byte| *byte == b'\n') {
                if let Ok(Notice::Saw(sighting)) = serde_json::from_slice(line) {
                    sink(sighting);
                }
            }
            self.pending.drain(..whole);
            match rustix::net::recv(&*self.socket, &mut chunk, RecvFlags::DONTWAIT) {
                Ok(((bytes, _), 1..)) => self.pending.extend_from_slice(bytes),
                outcome => return outcome.is_err_and(|errno| errno == Errno::AGAIN),
            }
        }
    }
}

pub fn send(socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut rest = line.as_slice();
    while !rest.is_empty() {
        rest = &rest[rustix::io::retry_on_intr(|| rustix::net::send(socket, rest, SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}

pub fn receive<Message: DeserializeOwned>(socket: &mut impl BufRead) -> io::Result<Message> {
    let mut line = Vec::new();
    if socket.read_until(b'\n', &mut line)? == 0 {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the supervisor ended early"));
    }
    Ok(serde_json::from_slice(&line)?)
}
