//! The files that ordinary programs touch whatever they were asked to do.

use std::env;
use std::path::{Path, PathBuf};

use crate::{ChangeKind, Launch};

#[rustfmt::skip]
const SYSTEM_SCRATCH: &[&str] = &[
    "/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/log", "/dev/random",
    "/dev/urandom", "/var/log", "/var/cache", "/run/nscd", "/run/systemd/journal", "/run/systemd/userdb",
];
const TEMPORARY: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];
const CACHES: &[&str] = &[".cache", ".npm", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];
const LOGS: &[&str] = &["logs", "_logs", ".logs"];
const ENDINGS: &[&str] = &[".log", ".tmp", ".pid", "-wal", "-shm", "-journal"];
const INSTALLED: &[&str] =
    &["/usr", "/lib", "/lib64", "/opt", "/nix", "/sys", "/proc", "/dev", "/etc/ssl", "/etc/ld.so.cache"];

/// Tells caches, logs and temporary files from a server's real work.
#[derive(Debug, Clone, Default)]
pub(crate) struct Noise {
    caches: Option<PathBuf>,
    temporary: Vec<PathBuf>,
    /// Folders that hold real work even when they lie in a temporary folder.
    work: Vec<PathBuf>,
}

impl Noise {
    pub fn new(launch: &Launch) -> Self {
        let resolve = |path: PathBuf| path.canonicalize().ok();
        let temporary = TEMPORARY.iter().map(PathBuf::from).chain([env::temp_dir()]).filter_map(resolve).collect();
        let directory = launch.directory.clone().or_else(|| env::current_dir().ok()).unwrap_or_default();
        let mut work: Vec<_> = launch.arguments.iter().map(|argument| directory.join(argument)).collect();
        work.push(directory);
        if let Some(confinement) = &launch.confinement {
            work.extend(confinement.home.iter().chain(confinement.folders.iter().flatten()).cloned());
        }
        let caches = env::var_os("XDG_CACHE_HOME").and_then(|path| resolve(path.into()));
        Self { caches, temporary, work: work.into_iter().filter_map(resolve).collect() }
    }

    /// Whether a preview may leave this change out. A log or temporary file that exists may be wanted.
    pub fn excuses(&self, path: &Path, kind: ChangeKind) -> bool {
        self.covers(path) && (kind == ChangeKind::Created || is_cache(path))
    }

    /// Whether a change to this resolved path says nothing about a tool.
    pub fn covers(&self, path: &Path) -> bool {
        // Only names below the work count: a project that lies in a folder called "logs" is no log.
        let work = self.work.iter().filter(|work| path.starts_with(work)).max_by_key(|work| work.as_os_str().len());
        let below = work.and_then(|work| path.strip_prefix(work).ok()).unwrap_or(path);
        let holds_work = |folder: &Path| work.is_some_and(|work| work != folder && work.starts_with(folder));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let unrotated = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        // Git refreshes its index when it only reports a status.
        let in_git = path.iter().any(|part| part == ".git");

        is_system_scratch(path)
            || (path.starts_with("/proc") && !path.starts_with("/proc/sys"))
            || self.temporary.iter().chain(&self.caches).any(|folder| path.starts_with(folder) && !holds_work(folder))
            || is_cache(below)
            || below.iter().any(|part| LOGS.iter().any(|folder| part == *folder))
            || ENDINGS.iter().any(|ending| unrotated.ends_with(ending))
            || (in_git && (name == "index" || name == "index.lock"))
    }
}

/// Whether this lies in a cache, whose loss costs only time.
fn is_cache(path: &Path) -> bool {
    path.iter().any(|part| CACHES.iter().any(|cache| part == *cache))
}

/// Whether this is a device, log or lookup service that any program may use.
pub(crate) fn is_system_scratch(path: &Path) -> bool {
    SYSTEM_SCRATCH.iter().any(|place| path.starts_with(place))
}

/// Whether reading this resolved path is only a program loading itself.
pub(crate) fn is_installed(path: &Path) -> bool {
    let in_package = path.iter().any(|part| part == "node_modules" || part == "site-packages" || part == "__pycache__");
    (in_package || INSTALLED.iter().any(|place| path.starts_with(place))) && !path.ends_with("environ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_told_from_noise() {
        let work = ["/", "/tmp/job", "/home/u", "/srv/logs/app"].map(PathBuf::from).to_vec();
        let noise = Noise { caches: None, temporary: vec!["/tmp".into()], work };
        for path in
            ["/tmp/x", "/home/u/.cache/a/b", "/home/u/a.log.3", "/tmp/job/.git/index", "/dev/null", "/a/b.db-wal"]
        {
            assert!(noise.covers(Path::new(path)), "{path}");
        }
        for path in
            ["/tmp/job/x", "/home/u/catalog", "/srv/logs/app/x", "/tmp/job/.git/HEAD", "/proc/sys/x", "/a/index"]
        {
            assert!(!noise.covers(Path::new(path)), "{path}");
        }
    }
}
