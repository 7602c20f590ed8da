//! The brokered system calls, with their many spellings reduced to one each.

use libc::c_long;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, RenameFlags};

/// The same on every architecture, and not yet in `libc` for all of them.
const FCHMODAT2: c_long = 452;

/// The calls that go to the broker whatever their arguments.
#[rustfmt::skip]
pub const ALWAYS_BROKERED: &[c_long] = &[
    libc::SYS_execve, libc::SYS_execveat, libc::SYS_connect, libc::SYS_bind, libc::SYS_mkdirat, libc::SYS_mknodat,
    libc::SYS_unlinkat, libc::SYS_symlinkat, libc::SYS_linkat, libc::SYS_renameat2, libc::SYS_truncate,
    libc::SYS_fchmodat, FCHMODAT2,
    #[cfg(not(target_arch = "riscv64"))] RENAMEAT,
    #[cfg(target_arch = "x86_64")] libc::SYS_creat,
    #[cfg(target_arch = "x86_64")] libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")] libc::SYS_mknod,
    #[cfg(target_arch = "x86_64")] libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")] libc::SYS_rmdir,
    #[cfg(target_arch = "x86_64")] libc::SYS_symlink,
    #[cfg(target_arch = "x86_64")] libc::SYS_link,
    #[cfg(target_arch = "x86_64")] libc::SYS_rename,
    #[cfg(target_arch = "x86_64")] libc::SYS_chmod,
];
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// A path in the caller's memory, and the descriptor of the folder that it starts from.
#[derive(Clone, Copy)]
pub struct At {
    pub folder: i32,
    pub path: u64,
}

/// A socket of the caller, and an address in its memory.
#[derive(Clone, Copy)]
pub struct Addressed {
    pub socket: i32,
    pub address: u64,
    pub length: u32,
}

pub enum Request {
    File(FileRequest),
    Bind(Addressed),
    Reach(Addressed),
    Listen {
        socket: i32,
        backlog: i32,
    },
    /// A kind of socket that a list of hosts does not allow.
    OtherSocket,
    Fork,
    Unknown,
}

pub enum FileRequest {
    Open(At, OFlags, Mode),
    Run(At),
    MakeFolder(At, Mode),
    MakeNode(At, FileType, Mode),
    Remove(At, AtFlags),
    Symlink { target: u64, link: At },
    Link { from: At, to: At, follow: bool },
    Rename { from: At, to: At, flags: RenameFlags },
    Truncate(At, u64),
    ChangeMode(At),
}

impl Request {
    pub fn decode(number: c_long, arguments: [u64; 6]) -> Self {
        let [a, b, c, _, e, f] = arguments;
        let addressed = |address, length| Addressed { socket: a as i32, address, length: length as u32 };
        match number {
            libc::SYS_connect => Self::Reach(addressed(b, c)),
            libc::SYS_sendto => Self::Reach(addressed(e, f)),
            libc::SYS_bind => Self::Bind(addressed(b, c)),
            libc::SYS_listen => Self::Listen { socket: a as i32, backlog: b as i32 },
            libc::SYS_socket => Self::OtherSocket,
            libc::SYS_clone => Self::Fork,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_fork | libc::SYS_vfork => Self::Fork,
            number => FileRequest::decode(number, arguments).map_or(Self::Unknown, Self::File),
        }
    }

    pub fn only_reads(&self) -> bool {
        matches!(self, Self::File(FileRequest::Open(_, flags, _)) if !flags.intersects(WRITING | OFlags::CREATE))
    }
}

/// The flags with which an existing file is opened for change.
const WRITING: OFlags = OFlags::WRONLY.union(OFlags::RDWR).union(OFlags::TRUNC);

/// Whether opening a file with `flags` can change it, and whether it can read it.
pub fn uses(flags: OFlags, exists: bool) -> (bool, bool) {
    (flags.intersects(WRITING) || !exists, !flags.contains(OFlags::WRONLY))
}

impl FileRequest {
    fn decode(number: c_long, [a, b, c, d, e, _]: [u64; 6]) -> Option<Self> {
        let at = |folder: u64, path| At { folder: folder as i32, path };
        let here = |path| At { folder: libc::AT_FDCWD, path };
        let mode = |bits: u64| Mode::from_raw_mode(bits as u32 & 0o7777);
        let open = |at, flags: u64, bits| Self::Open(at, OFlags::from_bits_retain(flags as u32), mode(bits));
        let node = |at, bits: u64| Self::MakeNode(at, FileType::from_raw_mode(bits as u32), mode(bits));
        let rename =
            |from, to, flags: u64| Self::Rename { from, to, flags: RenameFlags::from_bits_retain(flags as u32) };
        Some(match number {
            libc::SYS_openat => open(at(a, b), c, d),
            libc::SYS_execve => Self::Run(here(a)),
            libc::SYS_execveat => Self::Run(at(a, b)),
            libc::SYS_mkdirat => Self::MakeFolder(at(a, b), mode(c)),
            libc::SYS_mknodat => node(at(a, b), c),
            libc::SYS_unlinkat => Self::Remove(at(a, b), AtFlags::from_bits_retain(c as u32)),
            libc::SYS_symlinkat => Self::Symlink { target: a, link: at(b, c) },
            libc::SYS_linkat => {
                Self::Link { from: at(a, b), to: at(c, d), follow: e as i32 & libc::AT_SYMLINK_FOLLOW != 0 }
            }
            RENAMEAT => rename(at(a, b), at(c, d), 0),
            libc::SYS_renameat2 => rename(at(a, b), at(c, d), e),
            libc::SYS_truncate => Self::Truncate(here(a), b),
            libc::SYS_fchmodat | FCHMODAT2 => Self::ChangeMode(at(a, b)),
            #[cfg(target_arch = "x86_64")]
            older => match older {
                libc::SYS_open => open(here(a), b, c),
                libc::SYS_creat => Self::Open(here(a), OFlags::CREATE | OFlags::WRONLY | OFlags::TRUNC, mode(b)),
                libc::SYS_mkdir => Self::MakeFolder(here(a), mode(b)),
                libc::SYS_mknod => node(here(a), b),
                libc::SYS_unlink => Self::Remove(here(a), AtFlags::empty()),
                libc::SYS_rmdir => Self::Remove(here(a), AtFlags::REMOVEDIR),
                libc::SYS_symlink => Self::Symlink { target: a, link: here(b) },
                libc::SYS_link => Self::Link { from: here(a), to: here(b), follow: false },
                libc::SYS_rename => rename(here(a), here(b), 0),
                libc::SYS_chmod => Self::ChangeMode(here(a)),
                _ => return None,
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => return None,
        })
    }
}
