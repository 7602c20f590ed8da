//! Calls on sockets.

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix};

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

enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    Abstract(String),
    Other,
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
        let plain = SocketAddr::new(address.ip().to_canonical(), address.port());
        let Some(hosts) = &self.hosts else {
            // Port 0 reaches nobody: resolvers connect to it to learn a route.
            if plain.port() != 0 {
                caller.reporter.did(Connect, plain.to_string());
            }
            return Reply::Continue;
        };
        if Some(plain) != self.proxy {
            if !hosts.lists_address(plain) {
                caller.reporter.denied(Connect, plain.to_string(), Remedy::List("hosts"));
                return REFUSED;
            }
            caller.reporter.did(Connect, plain.to_string());
        }
        match caller.borrow(socket) {
            Ok(socket) => Reply::Later(Box::new(move || Reply::Done(net::connect(socket, &address)))),
            Err(errno) => Reply::Done(Err(errno)),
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
    let mut bytes = [0; size_of::<libc::sockaddr_storage>()];
    let given = bytes.get_mut(..call.length as usize).ok_or(Unresolved::Harmless)?;
    caller.read(call.address, given)?;
    let internet = |ip: IpAddr| Address::Internet(SocketAddr::new(ip, u16::from_be_bytes([bytes[2], bytes[3]])));
    let text = |from: usize| OsStr::from_bytes(bytes[from..].split(|byte| *byte == 0).next().unwrap_or_default());
    Ok(match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
        libc::AF_INET => internet(std::array::from_fn::<u8, 4, _>(|index| bytes[4 + index]).into()),
        libc::AF_INET6 => internet(std::array::from_fn::<u8, 16, _>(|index| bytes[8 + index]).into()),
        libc::AF_UNIX if bytes[2] == 0 => Address::Abstract(format!("@{}", text(3).to_string_lossy())),
        libc::AF_UNIX => Address::Path(text(2).into()),
        _ => Address::Other,
    })
}
