//! Codex's `apply_patch` envelope, whose headers name the files that it changes.

use super::Access;
use super::value::{Origin, Value};
use super::walk::Shell;

pub fn record(shell: &mut Shell<'_>, patch: &str) {
    let headers = patch.lines().filter_map(|line| line.trim().strip_prefix("*** ")?.split_once(':'));
    for (action, path) in headers {
        let path = Value::known(path.trim());
        match action {
            "Add File" | "Update File" | "Move to" => shell.write(&path, Value::computed(Origin::default())),
            "Delete File" => shell.touch(&path, Access::Delete, false),
            _ => {}
        }
    }
}
