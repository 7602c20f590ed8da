//! What the gateway and a supervisor tell each other, one JSON value a line.
//!
//! The gateway sends a [`Plan`], then numbers of signals to relay. The supervisor answers with a [`Start`].
//! The socket closing is the order to end the tree: the kernel gives it even when the gateway is killed.

use std::ffi::OsString;
use std::io::{self, BufRead};
use std::os::unix::net::UnixStream;

use rustix::net::SendFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// The gateway's process group. The server joins it, so that a terminal treats it as if we were not there.
    pub group: i32,
}

#[derive(Serialize, Deserialize)]
pub enum Start {
    Running,
    Failed { errno: i32 },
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
