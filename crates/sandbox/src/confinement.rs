//! What a server is held to, and what of that the system really enforces.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The rules for one server. Paths are absolute, need not exist, and cover everything beneath them.
/// Where several cover a path, the longest decides.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// The server's name in the policy, for the line that would lift a denial.
    pub server: String,
    pub home: Option<PathBuf>,
    /// A private folder, best on the same file system as `home`, for the supervisor's short-lived folders.
    pub scratch: Option<PathBuf>,
    /// Neither read nor written.
    pub unreadable: Vec<PathBuf>,
    pub unwritable: Vec<PathBuf>,
    /// Granted for reading.
    pub readable: Vec<PathBuf>,
    /// Granted for reading and writing.
    pub writable: Vec<PathBuf>,
    /// If given, the only folders in reach, besides grants, the system's own and a private temporary folder.
    pub folders: Option<Vec<PathBuf>>,
    /// If given, the only inherited variables, besides basics such as `PATH`. A name may end in `*`.
    pub variables: Option<Vec<String>>,
    /// If given, the only hosts in reach: a name, `*.name` or an address, each with an optional `:port`.
    pub hosts: Option<Vec<String>>,
    /// Private keys that the server may use, but not read, through an SSH agent that starts on first use.
    pub ssh_keys: Vec<PathBuf>,
    pub limits: Limits,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Private writable memory, for each process.
    pub memory_bytes: Option<u64>,
    /// Processes at once in the whole tree. Threads do not count.
    pub processes: Option<u32>,
    /// Processor time, for each process.
    pub cpu_seconds: Option<u64>,
}

/// What is really in force.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enforced {
    /// The kernel enforces the rules on files.
    pub files: bool,
    /// The kernel holds the server to a list of hosts.
    pub hosts: bool,
    /// The server's deeds are seen, and denials explained.
    pub watching: bool,
    /// One sentence for each protection that is missing, with the cause.
    pub gaps: Vec<String>,
}

impl Confinement {
    /// Whether the user asked for more than the default. A server then does not start unless that is enforced.
    pub(crate) fn is_narrowed(&self) -> bool {
        self.folders.is_some() || self.hosts.is_some() || self.limits != Limits::default()
    }

    pub(crate) fn keeps_variable(&self, name: &str) -> bool {
        const BASICS: [&str; 10] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_*"];
        let matches =
            |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
        self.variables.as_ref().is_none_or(|kept| kept.iter().map(String::as_str).chain(BASICS).any(matches))
    }

    /// The policy line that adds `value` to the list `key` of this server.
    pub(crate) fn grant_line(&self, key: &str, value: &str) -> String {
        // A JSON string is a YAML string, and shows control characters as escapes.
        let quoted = serde_json::Value::from;
        format!("servers: {{{}: {{sandbox: {{{key}: [{}]}}}}}}", quoted(self.server.as_str()), quoted(value))
    }
}
