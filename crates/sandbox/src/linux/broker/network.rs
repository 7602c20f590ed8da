//! Calls on sockets.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix};

use super::address::{Address, Passage, Stored, plain};
use super::caller::{Caller, Unresolved, locate, path_of};
use super::request::Addressed;
use super::{Files, REFUSED, Reply, SshAgent};
use crate::DeedKind::Connect;
use crate::linux::egress::HostList;
use crate::linux::reporter::Remedy;
use crate::noise::is_system_scratch;

const NOT_PROXIED: Remedy =
    Remedy::Advice("Under a list of `hosts`, a server must use HTTPS_PROXY, or connect to a listed address by TCP.");

pub struct Network {
    pub hosts: Option<Arc<HostList>>,
    pub proxy: Option<SocketAddr>,
    pub ssh_agent: Option<SshAgent>,
    pub in_copy: bool,
}

impl Network {
    pub(super) fn connect(&self, caller: &Caller, call: Addressed) -> Result<Reply, Unresolved> {
        let reply = self.judge(caller, call);
        // Landlock does not judge local sockets, so in a copy no call may go on to the kernel.
        match reply {
            Ok(Reply::Continue) => Ok(if self.in_copy { REFUSED } else { Reply::Continue }),
            Err(_) if self.in_copy => Ok(Reply::Done(Err(Errno::NOENT))),
            reply => reply,
        }
    }

    fn judge(&self, caller: &Caller, call: Addressed) -> Result<Reply, Unresolved> {
        let local = match address(caller, call)? {
            Address::Internet(address) => return Ok(self.connect_to_internet(caller, call.socket, address)),
            Address::Other => return Ok(Reply::Continue),
            Address::Abstract(name) => PathBuf::from(name),
            Address::Path(path) => {
                self.ssh_agent.iter().filter(|agent| agent.socket == path).for_each(SshAgent::start);
                let entry = locate(caller.absolute(libc::AT_FDCWD, &path), true)?;
                entry.metadata.and(Some(entry.path)).ok_or(Unresolved::Harmless)?
            }
        };
        let target = local.to_string_lossy().into_owned();
        match (is_system_scratch(&local), self.in_copy) {
            (true, _) => {}
            (false, true) => caller.reporter.denied(Connect, target, NOT_PROXIED),
            (false, false) => caller.reporter.did(Connect, target),
        }
        Ok(Reply::Continue)
    }

    fn connect_to_internet(&self, caller: &Caller, socket: i32, address: SocketAddr) -> Reply {
        let is_listed = self.hosts.as_ref().map(|hosts| hosts.lists_address(address));
        let passage = Passage::to(address, is_listed, self.proxy);
        if let Passage::Open { is_reported: true } | Passage::Led { is_reported: true } = passage {
            caller.reporter.did(Connect, plain(address).to_string());
        }
        match passage {
            Passage::Open { .. } => Reply::Continue,
            Passage::Led { .. } => match caller.borrow(socket) {
                Ok(socket) => Reply::Later(Box::new(move || Reply::Done(net::connect(socket, &address)))),
                Err(errno) => Reply::Done(Err(errno)),
            },
            Passage::Refused => {
                caller.reporter.denied(Connect, plain(address).to_string(), Remedy::List("hosts"));
                REFUSED
            }
        }
    }
}

/// Binding a local socket makes a file.
pub(super) fn bind(caller: &Caller, call: Addressed, files: &Files) -> Result<Reply, Unresolved> {
    let Address::Path(path) = address(caller, call)? else { return Ok(Reply::Continue) };
    files.create(caller, locate(caller.absolute(libc::AT_FDCWD, &path), false)?, |folder, name| {
        net::bind(caller.borrow(call.socket)?, &SocketAddrUnix::new(path_of(&folder).join(name))?)
    })
}

/// Under a list of hosts, only this machine may connect to the server.
pub(super) fn listen(caller: &Caller, socket: i32, backlog: i32) -> Reply {
    Reply::Done(caller.borrow(socket).and_then(|socket| {
        let bound = net::getsockname(&socket)?;
        let is_local = bound.address_family() == AddressFamily::UNIX
            || SocketAddr::try_from(bound).is_ok_and(|it| it.ip().to_canonical().is_loopback() && it.port() != 0);
        if is_local {
            return net::listen(socket, backlog);
        }
        let advice = Remedy::Advice("Under a list of `hosts`, a server may listen only on a loopback address.");
        caller.reporter.denied(Connect, "any host, by listening".to_owned(), advice);
        Err(Errno::ACCESS)
    }))
}

pub(super) fn refuse_socket(caller: &Caller) -> Reply {
    caller.reporter.denied(Connect, "a name server or other datagram service".to_owned(), NOT_PROXIED);
    REFUSED
}

fn address(caller: &Caller, call: Addressed) -> Result<Address, Unresolved> {
    let mut bytes = [0; size_of::<Stored>()];
    let given = bytes.get_mut(..call.length as usize).ok_or(Unresolved::Harmless)?;
    caller.read(call.address, given)?;
    Ok(Address::decode(&bytes))
}
