//! Telling programs that only start another from programs that may be an agent host.

const SHELLS: &[&str] = &["sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "nu", "pwsh"];
const INTERPRETERS: &[&str] = &["node", "nodejs", "bun", "deno", "python", "pypy", "ruby", "perl"];
#[rustfmt::skip]
const LAUNCHERS: &[&str] = &[
    "callgate", "env", "timeout", "time", "nice", "ionice", "nohup", "setsid", "stdbuf", "taskset", "chrt", "flock",
    "xargs", "sudo", "doas", "su", "runuser", "setpriv", "unshare", "nsenter", "bwrap", "firejail", "strace",
    "npx", "npm", "npx-cli", "npm-cli", "pnpm", "pnpx", "yarn", "bunx", "corepack", "uv", "uvx", "pipx", "poetry",
    "pdm", "pipenv", "cargo", "mise", "asdf", "volta", "direnv", "dotenv", "disclaimer",
];

/// Whether a process with this name and command line only starts another.
pub fn is_launcher(name: &str, words: &[String]) -> bool {
    // A program may rewrite its command line into one title, as in "npm exec server".
    let first = words.first().map_or(name, |word| base_name(word));
    let title = words.first().and_then(|word| word.split(' ').next()).unwrap_or(name);
    if SHELLS.contains(&first.trim_start_matches('-')) {
        return runs_commands(words.get(1..).unwrap_or_default());
    }
    let script = script(words).map(|(_, script)| base_name(script).split('.').next().unwrap_or_default());
    [name, first, title].into_iter().chain(script).any(|name| LAUNCHERS.contains(&name))
}

/// The interpreter that a command line starts, and its script or module.
pub fn script(words: &[String]) -> Option<(&str, &str)> {
    let (first, rest) = words.split_first()?;
    let interpreter = base_name(first).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    // Code on the command line is no name, and may hold anything.
    let mut before_code =
        rest.iter().take_while(|word| !["-c", "-e", "-p", "--eval", "--print"].contains(&word.as_str()));
    let script = before_code.find(|word| !word.starts_with('-'))?;
    INTERPRETERS.contains(&interpreter).then_some((interpreter, script))
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a shell was given a command or a script, as opposed to reading from a person.
fn runs_commands(arguments: &[String]) -> bool {
    let mut arguments = arguments.iter().map(String::as_str);
    while let Some(argument) = arguments.next() {
        match argument {
            "--rcfile" | "--init-file" | "--init-command" | "-C" | "-o" | "+o" | "-O" | "+O" => drop(arguments.next()),
            option if option.starts_with(['-', '+']) => {}
            _ => return true,
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launches(line: &str) -> bool {
        let words: Vec<String> = line.split('|').map(str::to_owned).collect();
        is_launcher(base_name(&words[0]), &words)
    }

    #[test]
    fn launchers_are_skipped() {
        for line in [
            "/bin/sh|-c|callgate hook",
            "bash|-lic|x",
            "/bin/bash|./start.sh",
            "npm exec @scope/server",
            "node|/usr/lib/node_modules/npm/bin/npx-cli.js|server",
            "/usr/bin/python3.11|-m|pipx|run",
            "/opt/my tools/uv|tool|uvx",
            "timeout|5|x",
            "callgate|wrap",
        ] {
            assert!(launches(line), "{line}");
        }
    }

    #[test]
    fn programs_and_interactive_shells_are_hosts() {
        for line in [
            "-bash",
            "zsh|-il",
            "bash|--init-file|/x/rc.sh",
            "python3|agent.py",
            "python3|-c|uv",
            "node|/x/cli.js",
            "editor",
        ] {
            assert!(!launches(line), "{line}");
        }
    }
}
