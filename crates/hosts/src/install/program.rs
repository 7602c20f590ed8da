//! The Callgate that hosts' files name.

use std::io;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::hook::Dialect;
use crate::{Machine, Platform};

/// Absolute paths: a host that starts from the desktop sees neither the shell's `PATH` nor its variables.
#[derive(Debug, Clone)]
pub struct Program {
    pub path: String,
    /// Callgate's state folder.
    pub home: String,
    pub platform: Platform,
    /// The running program, where it may vanish and `path` is therefore a copy of it.
    pub copied_from: Option<PathBuf>,
}

impl Program {
    /// Chooses a path for the `running` program that outlives upgrades and cleaned caches.
    pub fn locate(machine: &Machine, running: &Path, home: &Path) -> io::Result<Self> {
        let name = format!("callgate{}", env::consts::EXE_SUFFIX);
        let real = fs::canonicalize(running)?;
        // A package manager's link stays when the versioned folder behind it changes.
        let on_path = machine.variable("PATH").into_iter().flat_map(env::split_paths).map(|folder| folder.join(&name));
        let mut links = on_path.filter(|link| link.is_absolute() && fs::canonicalize(link).is_ok_and(|to| to == real));
        let found = links.find(|link| !is_transient(link)).unwrap_or_else(|| running.into());
        let copy = home.join("bin").join(name);
        let (path, copied_from) = match is_transient(&real) && !fs::canonicalize(&copy).is_ok_and(|copy| copy == real) {
            true => (copy, Some(real)),
            false => (found, None),
        };
        Ok(Self { path: text(&path)?, home: text(home)?, platform: machine.platform, copied_from })
    }

    /// Makes the copy, if one is needed, without disturbing processes that run an earlier one.
    pub fn place(&self) -> io::Result<()> {
        let (Some(source), Some(folder)) = (&self.copied_from, Path::new(&self.path).parent()) else { return Ok(()) };
        fs::create_dir_all(folder)?;
        let scratch = tempfile::tempdir_in(folder)?;
        let draft = scratch.path().join("callgate");
        fs::hard_link(source, &draft).or_else(|_| fs::copy(source, &draft).map(drop))?;
        fs::rename(draft, &self.path)
    }

    /// The hook's command line, for the shell in which hosts of this dialect run it.
    pub(super) fn hook_command(&self, dialect: Dialect) -> String {
        let windows = self.platform == Platform::Windows;
        // Claude Code uses Git Bash on Windows. Every shell there takes forward slashes.
        let powershell = windows && dialect != Dialect::ClaudeCode;
        let [path, home] = [&self.path, &self.home].map(|path| {
            let path = if windows { path.replace('\\', "/") } else { path.clone() };
            if path.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-+".contains(c)) {
                return path;
            }
            format!("'{}'", path.replace('\'', if powershell { "''" } else { r"'\''" }))
        });
        let call = if powershell && path.starts_with('\'') { "& " } else { "" };
        format!("{call}{path} hook {} --home {home}", dialect.id())
    }
}

/// Whether `path` lies among temporary files, in a package runner's cache or in a build folder.
fn is_transient(path: &Path) -> bool {
    let cache = |folder: &Path| folder.ends_with("_npx") || folder.join("CACHEDIR.TAG").exists();
    path.starts_with(env::temp_dir()) || path.ancestors().any(cache)
}

fn text(path: &Path) -> io::Result<String> {
    let unwritable = |_| io::Error::other(format!("{} is not Unicode, so no config file can name it", path.display()));
    std::path::absolute(path)?.into_os_string().into_string().map_err(unwritable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_quoted_for_the_hosts_shell() {
        let command = |platform, path: &str, dialect| {
            Program { path: path.into(), home: "/s".into(), platform, copied_from: None }.hook_command(dialect)
        };
        assert_eq!(command(Platform::Linux, "/o'b $x/c", Dialect::Codex), r"'/o'\''b $x/c' hook codex --home /s");
        assert_eq!(command(Platform::Windows, r"C:\b\c.exe", Dialect::Gemini), "C:/b/c.exe hook gemini --home /s");
        assert_eq!(command(Platform::Windows, r"C:\o'b\c", Dialect::Gemini), "& 'C:/o''b/c' hook gemini --home /s");
    }
}
