//! The thread that waits for an answer: its memory, its paths and its rights.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::path;
use super::request::At;
use crate::linux::procfs;
use crate::linux::reporter::Reporter;
use crate::linux::sys::{self, Listener};

const MAX_LINKS: usize = 40;

static OUR_STATUS: LazyLock<String> = LazyLock::new(|| status("self"));

pub struct Caller<'a> {
    pub listener: &'a Listener,
    pub id: u64,
    pub thread: u32,
    pub reporter: &'a Reporter,
}

/// Why a call is left to the kernel unjudged.
#[derive(Debug, PartialEq, Eq)]
pub enum Unresolved {
    /// It names nothing that we protect, or will fail anyway.
    Harmless,
    /// We may not look at the caller, or cannot follow its path.
    Hidden,
}

/// Where a path leads, free of links.
pub struct Entry {
    pub path: PathBuf,
    /// `None` if nothing is there yet.
    pub metadata: Option<Metadata>,
}

impl Caller<'_> {
    pub fn name(&self) -> String {
        format!("the process `{}`", procfs::stat(self.thread).map(|stat| stat.name).unwrap_or_default())
    }

    pub fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Unresolved> {
        match sys::read_memory(self.thread, address, buffer) {
            Ok(read) if read == buffer.len() => Ok(()),
            Err(Errno::PERM) => Err(Unresolved::Hidden),
            _ => Err(Unresolved::Harmless),
        }
    }

    pub fn string(&self, address: u64) -> Result<OsString, Unresolved> {
        path::string(address, |address, buffer| self.read(address, buffer))?.ok_or(Unresolved::Harmless)
    }

    /// The path as we must spell it to reach what the caller would.
    pub fn absolute(&self, folder: i32, path: &Path) -> PathBuf {
        path::absolute(self.thread, folder, path, |link| link.read_link().ok())
    }

    /// The existing file that a path leads to.
    pub fn existing(&self, at: At) -> Result<Entry, Unresolved> {
        let path = self.absolute(at.folder, self.string(at.path)?.as_ref());
        follow(&path).map_err(|errno| unresolved(&path, errno))
    }

    /// The entry that a path names, whether or not it exists.
    pub fn locate(&self, at: At, follows: bool) -> Result<Entry, Unresolved> {
        let path = self.string(at.path)?;
        if path.is_empty() {
            return Err(Unresolved::Harmless);
        }
        locate(self.absolute(at.folder, path.as_ref()), follows)
    }

    /// Takes on the caller's umask, and says whether we may act for it: only if it has kept our identity and root.
    pub fn impersonate(&self) -> bool {
        let status = status(&self.thread.to_string());
        let same_user = ["Uid:", "Gid:", "Groups:"].iter().all(|key| field(&status, key) == field(&OUR_STATUS, key));
        let same_root = fs::read_link(format!("/proc/{}/root", self.thread)).is_ok_and(|root| root == Path::new("/"));
        let umask = field(&status, "Umask:").and_then(|umask| u32::from_str_radix(umask, 8).ok());
        rustix::process::umask(Mode::from_raw_mode(umask.unwrap_or(0o077)));
        same_user && same_root && self.listener.is_waiting(self.id)
    }

    /// Our own copy of one of the caller's descriptors.
    pub fn borrow(&self, descriptor: i32) -> Result<OwnedFd, Errno> {
        let process =
            field(&status(&self.thread.to_string()), "Tgid:").and_then(|pid| Pid::from_raw(pid.parse().ok()?));
        let process = pidfd_open(process.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        if !self.listener.is_waiting(self.id) {
            return Err(Errno::SRCH);
        }
        pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())
    }
}

impl Entry {
    pub fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The folder and name to act on. They are the checked path or an error, whatever has moved since.
    pub fn pin(&self) -> Result<(OwnedFd, &OsStr), Errno> {
        Ok((open_exactly(self.parent())?, self.path.file_name().ok_or(Errno::INVAL)?))
    }
}

/// A handle on a path that holds no link.
pub fn open_exactly(path: &Path) -> Result<OwnedFd, Errno> {
    openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// A path that leads to what a descriptor of ours is open on.
pub fn path_of(descriptor: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}

pub fn locate(mut path: PathBuf, follows: bool) -> Result<Entry, Unresolved> {
    if follows {
        match follow(&path) {
            Err(Errno::NOENT) => {}
            found => return found.map_err(|errno| unresolved(&path, errno)),
        }
    }
    for _ in 0..MAX_LINKS {
        let bytes = path.as_os_str().as_bytes();
        let named = path.parent().zip(path.file_name()).filter(|_| !bytes.ends_with(b"/.") && !bytes.ends_with(b"/./"));
        let (parent, name) = named.ok_or(Unresolved::Harmless)?;
        let parent = follow(parent).map_err(|errno| unresolved(&path, errno))?.path;
        let entry = parent.join(name);
        match fs::symlink_metadata(&entry).ok() {
            // Creating through a dangling link creates its target.
            Some(metadata) if follows && metadata.is_symlink() => {
                path = parent.join(fs::read_link(&entry).map_err(|_| Unresolved::Harmless)?);
            }
            Some(metadata) if bytes.ends_with(b"/") && !metadata.is_dir() => break,
            None if bytes.ends_with(b"/") && follows => break,
            metadata => return Ok(Entry { path: entry, metadata }),
        }
    }
    Err(Unresolved::Harmless)
}

fn follow(path: &Path) -> Result<Entry, Errno> {
    // Most paths are already plain, and asking /proc for the real one costs as much as all the rest.
    let is_plain = !path.starts_with("/proc") && !path.iter().any(|part| part == "..");
    let (file, path) = match if is_plain { open_exactly(path) } else { Err(Errno::LOOP) } {
        Err(Errno::LOOP) => {
            // Reached through another link, /proc/self would be us and not the caller.
            let resolve = if path.starts_with("/proc") { ResolveFlags::empty() } else { ResolveFlags::NO_MAGICLINKS };
            let file = openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), resolve)?;
            // A pipe or a socket has a name that is no path.
            let real = fs::read_link(path_of(&file)).map_err(|_| Errno::NAMETOOLONG)?;
            (file, Some(real).filter(|real| real.is_absolute()).ok_or(Errno::NXIO)?)
        }
        file => (file?, path.components().collect()),
    };
    let metadata = File::from(file).metadata().map_err(|_| Errno::IO)?;
    Ok(Entry { path, metadata: Some(metadata) })
}

fn unresolved(path: &Path, errno: Errno) -> Unresolved {
    let is_standard_stream = path.as_os_str().as_bytes().starts_with(b"/dev/std");
    match errno {
        Errno::LOOP | Errno::NAMETOOLONG if !is_standard_stream => Unresolved::Hidden,
        _ => Unresolved::Harmless,
    }
}

fn status(process: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{process}/status")).unwrap_or_default()).into_owned()
}

fn field<'a>(status: &'a str, key: &str) -> Option<&'a str> {
    status.lines().find_map(|line| line.strip_prefix(key)).map(str::trim)
}
