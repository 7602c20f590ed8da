//! The process table, from /proc.

use std::sync::LazyLock;

use super::{Entry, fold};
use crate::linux::procfs;

static BOOT: LazyLock<u64> =
    LazyLock::new(|| fold(&std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()));

pub fn parent() -> u32 {
    std::os::unix::process::parent_id()
}

pub fn entry(pid: u32) -> Option<Entry> {
    let stat = procfs::stat(pid).filter(|stat| !stat.is_zombie)?;
    let started = *BOOT ^ stat.start_ticks;
    Some(Entry { parent: stat.parent, started, name: stat.name, words: procfs::command_line(pid) })
}
