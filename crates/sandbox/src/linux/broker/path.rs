//! The path in a call: read from the caller's memory, and spelled so that it means the same to us.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const PATH_MAX: usize = 4096;
/// Most paths fit one piece, and an aligned piece never crosses into a page that may be unmapped.
const PIECE: usize = 512;

/// The string at `address`, unless it is longer than any path. `read` fills a buffer from an address.
pub fn string<E>(address: u64, read: impl Fn(u64, &mut [u8]) -> Result<(), E>) -> Result<Option<OsString>, E> {
    let mut bytes = Vec::new();
    while bytes.len() < PATH_MAX {
        let (start, next) = (bytes.len(), address.wrapping_add(bytes.len() as u64));
        bytes.resize(start + PIECE - next as usize % PIECE, 0);
        read(next, &mut bytes[start..])?;
        if let Some(end) = bytes[start..].iter().position(|byte| *byte == 0) {
            bytes.truncate(start + end);
            return Ok(Some(OsString::from_vec(bytes)));
        }
    }
    Ok(None)
}

/// The path as we must spell it to reach what `thread` would from `folder`. `target_of` tells where a link leads.
pub fn absolute(thread: u32, folder: i32, path: &Path, target_of: impl Fn(&Path) -> Option<PathBuf>) -> PathBuf {
    let own = || PathBuf::from(format!("/proc/{thread}"));
    let path = if path.is_absolute() {
        path.to_owned()
    } else {
        let link = own().join(if folder == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{folder}") });
        // The folder's own path is quicker to follow than the link to it.
        let is_there = |real: &PathBuf| real.is_absolute() && !real.as_os_str().as_bytes().ends_with(b" (deleted)");
        target_of(&link).filter(is_there).unwrap_or(link).join(path)
    };
    if let Ok(rest) = path.strip_prefix("/proc/self").or_else(|_| path.strip_prefix("/proc/thread-self")) {
        own().join(rest)
    } else if let Ok(rest) = path.strip_prefix("/dev/fd") {
        own().join("fd").join(rest)
    } else {
        path
    }
}
