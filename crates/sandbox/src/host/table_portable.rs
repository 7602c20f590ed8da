//! The process table, from `ps`. Without it, no ancestor is known.

use std::process::Command;

use super::{Entry, fold, launchers};

pub fn parent() -> u32 {
    entry(std::process::id()).map_or(0, |entry| entry.parent)
}

pub fn entry(pid: u32) -> Option<Entry> {
    let mut ps = Command::new("/bin/ps");
    ps.env_clear().args(["-ww", "-o", "ppid=", "-o", "lstart=", "-o", "args=", "-p", &pid.to_string()]);
    let output = ps.output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut fields = text.split_whitespace();
    let parent = fields.next()?.parse().ok()?;
    // Weekday, month, day, time and year.
    let started = fold(&fields.by_ref().take(5).collect::<String>());
    let words: Vec<String> = fields.map(str::to_owned).collect();
    Some(Entry { parent, started, name: launchers::base_name(words.first()?).to_owned(), words })
}
