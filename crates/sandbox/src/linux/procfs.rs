//! What /proc tells about processes.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::Path;

/// The fields of `/proc/PID/stat` that we use.
pub struct Stat {
    pub name: String,
    pub is_zombie: bool,
    pub parent: u32,
    /// Clock ticks from boot to the start of the process.
    pub start_ticks: u64,
}

pub fn stat(pid: u32) -> Option<Stat> {
    let bytes = read(pid, "stat")?;
    let text = String::from_utf8_lossy(&bytes);
    // The name may itself hold spaces and brackets.
    let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
    let mut fields = rest.split(' ');
    Some(Stat {
        name: name.to_owned(),
        is_zombie: fields.next()? == "Z",
        parent: fields.next()?.parse().ok()?,
        start_ticks: fields.nth(17)?.parse().ok()?,
    })
}

pub fn command_line(pid: u32) -> Vec<String> {
    let bytes = read(pid, "cmdline").unwrap_or_default();
    String::from_utf8_lossy(&bytes).split('\0').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// These files claim to be empty, so `fs::read` would grow its buffer over many small reads.
fn read(pid: u32, file: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1 << 10);
    fs::File::open(format!("/proc/{pid}/{file}")).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Whether /proc numbers processes as our system calls do. It does not when it belongs to another PID namespace.
pub fn is_ours() -> bool {
    fs::read_link("/proc/self").is_ok_and(|link| link == Path::new(&std::process::id().to_string()))
}

/// Every process below this one, parents first.
pub fn descendants() -> Vec<u32> {
    if !is_ours() {
        return Vec::new();
    }
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        if let Some(stat) = stat(pid) {
            children.entry(stat.parent).or_default().push(pid);
        }
    }
    let mut found = children.remove(&std::process::id()).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}
