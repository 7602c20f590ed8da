//! What a call touches, whether its arguments say so directly or through a shell command or SQL.

use callgate_policy::Role;
use callgate_policy::catalogue::Argument;
use serde_json::Value;

pub use callgate_detect::shell::{Access, Run, RunKind, Transfer};

/// The guards derive this from the arguments; they and the flow checks then judge it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reach {
    pub files: Vec<FileUse>,
    pub contacts: Vec<Contact>,
    pub statements: Vec<Statement>,
    /// Each simple command of a shell argument, and each piece of inline code.
    pub runs: Vec<Run>,
    /// Content that a command moves into files.
    pub transfers: Vec<Transfer>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileUse {
    /// As the call spells it.
    pub written: String,
    /// Absolute, with `~` and variables expanded. After the path guard, symlinks are resolved too.
    pub path: String,
    pub access: Access,
    /// Everything below the path is affected.
    pub recursive: bool,
    /// `path` is a shell pattern.
    pub pattern: bool,
    /// Set by the path guard.
    pub outside_roots: bool,
}

#[cfg(test)]
impl FileUse {
    pub(crate) fn writing(path: &str) -> Self {
        let (written, path) = (path.into(), path.into());
        Self { written, path, access: Access::Write, recursive: false, pattern: false, outside_roots: false }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Contact {
    /// A URL, or a host with an optional port, as the call spells it.
    pub address: String,
    /// Data goes out besides the address itself: a body, an upload, a pipe, a substitution.
    pub sends: bool,
    /// It comes from a shell command or code, not from an argument of its own.
    pub by_command: bool,
}

/// SQL that will reach a database.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    pub sql: String,
    /// The client program that gets it, such as `psql`.
    pub client: Option<String>,
    /// Set by the SQL guard: the tables that it names.
    pub tables: Vec<String>,
    /// Set by the SQL guard.
    pub writes: bool,
}

/// The values that name a call's record. An id is the same as a number and as text.
pub fn targets(leaves: &[Argument<'_>]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    leaves.iter().filter(|leaf| leaf.role == Role::Target).map(|leaf| text(leaf.value)).collect()
}
