//! The processes below this one.

use std::path::PathBuf;

const MOST_PROCESSES: usize = 64;
/// A program's own path and its script's are among the first words of its command line.
const LEADING_WORDS: usize = 6;

/// Paths that may belong to the server's package or environment, the innermost process's first.
pub(super) fn paths() -> Vec<PathBuf> {
    let (mut processes, mut next) = (children(std::process::id()), 0);
    while let Some(&process) = processes.get(next).filter(|_| next < MOST_PROCESSES) {
        processes.extend(children(process));
        next += 1;
    }
    processes[..next].iter().rev().flat_map(|&process| paths_of(process)).collect()
}

#[cfg(target_os = "linux")]
fn children(process: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    numbers(&threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children"))).collect::<String>())
}

#[cfg(target_os = "linux")]
fn paths_of(process: u32) -> Vec<PathBuf> {
    let read = |file| std::fs::read(format!("/proc/{process}/{file}")).unwrap_or_default();
    let (words, variables) = (read("cmdline"), read("environ"));
    let (words, variables) = (String::from_utf8_lossy(&words), String::from_utf8_lossy(&variables));
    let directory = std::fs::read_link(format!("/proc/{process}/cwd")).unwrap_or_default();
    let search_path = variables.split('\0').find_map(|variable| variable.strip_prefix("PATH=")).unwrap_or_default();
    let program = words.split('\0').next().filter(|program| !program.is_empty() && !program.contains('/'));
    let found = program
        .and_then(|name| std::env::split_paths(search_path).map(|bin| bin.join(name)).find(|path| path.is_file()));
    let named =
        words.split('\0').take(LEADING_WORDS).filter(|word| word.contains('/')).map(|word| directory.join(word));
    // A program can overwrite its command line, but its launcher has put the package's commands first on its PATH.
    named.chain(found).chain(std::env::split_paths(search_path).next()).collect()
}

#[cfg(not(target_os = "linux"))]
fn children(process: u32) -> Vec<u32> {
    numbers(&output("/usr/bin/pgrep", &["-P", &process.to_string()]))
}

#[cfg(not(target_os = "linux"))]
fn paths_of(process: u32) -> Vec<PathBuf> {
    let line = output("/bin/ps", &["-ww", "-o", "args=", "-p", &process.to_string()]);
    line.split_whitespace().take(LEADING_WORDS).filter(|word| word.contains('/')).map(PathBuf::from).collect()
}

#[cfg(not(target_os = "linux"))]
fn output(program: &str, arguments: &[&str]) -> String {
    let output = std::process::Command::new(program).args(arguments).env_clear().output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into()).unwrap_or_default()
}

fn numbers(text: &str) -> Vec<u32> {
    text.split_whitespace().flat_map(str::parse).collect()
}
