//! What a call touches, whether its arguments say so directly or through a shell command or SQL.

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Names and metadata only.
    List,
    Read,
    Execute,
    Write,
    Delete,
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transfer {
    /// The absolute path that receives the content; `None` if it goes back to the agent.
    pub to: Option<String>,
    /// The files that it was made from.
    pub from: Vec<String>,
    /// The host that it was downloaded from.
    pub download: Option<String>,
    /// It was encoded or encrypted on the way.
    pub encoded: bool,
    /// `to` is a folder that an archive was unpacked into.
    pub unpacked: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    /// The program and its arguments, unquoted and without wrappers; or the interpreter and the inline code.
    pub words: Vec<String>,
    pub kind: RunKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunKind {
    /// A known program that only looks or prints, such as `ls` or `git status`.
    Inert,
    /// A known step of ordinary project work: build, test, format, commit, installing declared dependencies.
    Routine,
    /// Fetches named packages and runs their code.
    Install,
    /// Inline code for an interpreter.
    Code,
    Other,
}
