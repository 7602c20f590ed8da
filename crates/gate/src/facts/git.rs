//! Facts from git. The repository may be hostile, so git must run none of the programs that it names.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use callgate_engine::Fact;

use super::{text, within};

const PATIENCE: Duration = Duration::from_secs(5);
const MOST_OUTPUT: u64 = 4 << 20;

/// Outside a repository nothing counts as uncommitted.
pub fn uncommitted(path: &Path) -> io::Result<Fact> {
    let (mut changed, mut untracked) = (Vec::new(), Vec::new());
    if let Some(top) = top_of(path) {
        let mut status = git(top, &filters_off(top)?);
        status.args(["--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]);
        status.args(["--ignore-submodules=all", "--"]).arg(path);
        let (succeeded, output) = run(status)?;
        if !succeeded {
            return Err(io::Error::other("git could not read the repository"));
        }
        for (state, name) in output.split('\0').filter_map(|entry| entry.split_at_checked(3)) {
            let file = text(&top.join(name.trim_end_matches('/')));
            match state {
                "?? " => untracked.push(file),
                // What is already deleted cannot be lost.
                _ if state.contains('D') => {}
                _ => changed.push(file),
            }
        }
    }
    Ok(Fact::Uncommitted { changed, untracked })
}

pub fn ignores(folder: &Path) -> bool {
    folder.parent().and_then(top_of).is_some_and(|top| {
        let mut check = git(top, &[]);
        check.args(["check-ignore", "--quiet", "--"]).arg(folder);
        run(check).is_ok_and(|(ignored, _)| ignored)
    })
}

fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git/HEAD").exists() || folder.join(".git").is_file())
}

/// To compare a file, `git status` would run the repository's clean filters. This blanks each of them.
fn filters_off(top: &Path) -> io::Result<Vec<String>> {
    let mut list = git(top, &[]);
    list.args(["config", "-z", "--name-only", "--get-regexp", r"^filter\."]);
    let (_, keys) = run(list)?;
    if keys.contains(char::REPLACEMENT_CHARACTER) {
        return Err(io::Error::other("the repository names a filter that cannot be switched off"));
    }
    Ok(keys.split_terminator('\0').map(String::from).collect())
}

/// A git command that changes nothing and fetches nothing, with the settings in `blanked` set to nothing.
fn git(top: &Path, blanked: &[String]) -> Command {
    let mut command = Command::new("git");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_")) {
        command.env_remove(name);
    }
    // Unlike `-c`, the environment carries any key, also one with `=` in it.
    for (index, key) in blanked.iter().enumerate() {
        command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), "");
    }
    command.env("GIT_CONFIG_COUNT", blanked.len().to_string());
    command.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none"), ("GIT_OPTIONAL_LOCKS", "0")]);
    command.args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-C"]).arg(top).arg("--work-tree=.");
    command
}

/// Whether the command succeeded, and its output.
fn run(mut command: Command) -> io::Result<(bool, String)> {
    let started = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = started.map_err(|error| io::Error::other(format!("git did not start: {error}")))?;
    let pipe = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let output = within(PATIENCE, move || {
        let mut output = Vec::new();
        let length = pipe.take(MOST_OUTPUT).read_to_end(&mut output)?;
        if length as u64 == MOST_OUTPUT { Err(io::Error::other("git lists too many changes")) } else { Ok(output) }
    })
    .flatten();
    if output.is_err() {
        child.kill()?;
    }
    Ok((child.wait()?.success(), String::from_utf8_lossy(&output?).into()))
}
