//! The address in a call on a socket, and what becomes of a connection to it.

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A `sockaddr`, with zeros past the length that the caller gave.
pub type Stored = [u8; size_of::<libc::sockaddr_storage>()];

pub enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
    Abstract(String),
    Other,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Passage {
    /// The kernel connects.
    Open {
        is_reported: bool,
    },
    /// The broker connects, to the address that it has checked.
    Led {
        is_reported: bool,
    },
    Refused,
}

impl Address {
    pub fn decode(bytes: &Stored) -> Self {
        let internet = |ip: IpAddr| Self::Internet(SocketAddr::new(ip, u16::from_be_bytes([bytes[2], bytes[3]])));
        let text = |from: usize| OsStr::from_bytes(bytes[from..].split(|byte| *byte == 0).next().unwrap_or_default());
        match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
            libc::AF_INET => internet(std::array::from_fn::<u8, 4, _>(|index| bytes[4 + index]).into()),
            libc::AF_INET6 => internet(std::array::from_fn::<u8, 16, _>(|index| bytes[8 + index]).into()),
            libc::AF_UNIX if bytes[2] == 0 => Self::Abstract(format!("@{}", text(3).to_string_lossy())),
            libc::AF_UNIX => Self::Path(text(2).into()),
            _ => Self::Other,
        }
    }
}

impl Passage {
    /// `is_listed` is `None` if the server has no list of hosts. `proxy` is the one that such a list gives it.
    pub fn to(address: SocketAddr, is_listed: Option<bool>, proxy: Option<SocketAddr>) -> Self {
        match is_listed {
            // Port 0 reaches nobody: resolvers connect to it to learn a route.
            None => Self::Open { is_reported: address.port() != 0 },
            Some(_) if Some(plain(address)) == proxy => Self::Led { is_reported: false },
            Some(true) => Self::Led { is_reported: true },
            Some(false) => Self::Refused,
        }
    }
}

/// An IPv4 address in its own form, also if it came inside an IPv6 one.
pub fn plain(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}
