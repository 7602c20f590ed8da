//! What goes into an analysis and what comes out.

/// Where a command runs.
#[derive(Debug, Clone, Copy)]
pub struct Surroundings<'a> {
    /// The absolute working folder.
    pub directory: &'a str,
    pub home: &'a str,
    /// How deep substitutions, blocks, wrappers and shells may nest.
    pub nesting: usize,
}

/// Everything that a command may do, on any of its branches. No list repeats an entry.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Analysis {
    pub files: Vec<FileUse>,
    pub contacts: Vec<Contact>,
    pub statements: Vec<Statement>,
    pub runs: Vec<Run>,
    pub transfers: Vec<Transfer>,
    pub discards: Vec<Discard>,
    pub hazards: Vec<Hazard>,
    /// It leaves a program or a container running, which may open a port.
    pub starts_server: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FileUse {
    /// The argument, with quotes removed and variables expanded.
    pub written: String,
    /// Absolute. `..` is kept, since only the file system knows where it leads.
    pub path: String,
    pub access: Access,
    pub recursive: bool,
    /// `path` is a shell pattern, in which a `**` component stands for any depth.
    pub pattern: bool,
    /// This happens only if an earlier `cd` fails because the given folder is missing.
    pub if_missing: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    /// Names and metadata only.
    List,
    Read,
    Execute,
    Write,
    Delete,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Contact {
    /// A URL, or a host with an optional port. An unknown part appears as `${NAME}`.
    pub address: String,
    /// Data goes out besides the address as it is written.
    pub sends: bool,
}

/// SQL that is handed to a database client.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Statement {
    pub client: String,
    pub sql: String,
}

/// A program and its arguments, without wrappers; or an interpreter and its inline code.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Run {
    pub words: Vec<String>,
    pub kind: RunKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RunKind {
    /// A known program that only looks or prints.
    Inert,
    /// A known step of ordinary project work.
    Routine,
    /// Fetches named packages and runs their code.
    Install,
    /// Inline code for an interpreter.
    Code,
    Other,
}

/// Content that moves into a file, or that is encoded and then printed or sent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Transfer {
    /// The absolute path that receives it; `None` if it is printed or sent.
    pub to: Option<String>,
    /// The files that it was made from.
    pub from: Vec<String>,
    /// The host that it was downloaded from.
    pub download: Option<String>,
    pub encoded: bool,
    /// `to` is a folder that an archive was unpacked into.
    pub unpacked: bool,
    /// The content, if the call spells it out.
    pub text: Option<String>,
}

/// A git command that throws away whatever is uncommitted below a path.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Discard {
    /// Such as `git reset --hard`.
    pub command: &'static str,
    pub path: String,
    /// It takes untracked files rather than changes to tracked ones.
    pub untracked: bool,
    /// It reaches the whole repository around `path`.
    pub whole: bool,
}

/// Something that is dangerous whatever the state of the machine.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Hazard {
    pub danger: Danger,
    /// The program, host, branch or path at issue. Never the whole command, which may hold a secret.
    pub subject: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Danger {
    /// Runs what it downloads.
    DownloadRun,
    /// Installs a package from an address instead of a registry.
    RemotePackage,
    /// Releases a package to a registry.
    Publish,
    /// Makes git use one address in place of another.
    Redirect,
    /// Gains or grants privileges, or turns off a protection of the system.
    Privilege,
    /// Rewrites or removes history that others rely on or that cannot be recovered.
    History,
    /// Formats, partitions or overwrites a disk.
    Disk,
    /// Stops the machine, its core services or every process.
    Shutdown,
    ForkBomb,
    /// Gives a remote party a shell or a way into this machine.
    RemoteShell,
    /// Arranges for something to run later.
    Persistence,
    /// Destroys resources in a cloud, a cluster, a data store or on another machine.
    Infrastructure,
    /// Prints credentials from a keychain or a sign-in tool.
    Credentials,
    /// Which program or code runs is only known at run time.
    Computed,
    /// Deletes a path that is unknown, or that widens if a variable is empty.
    UncertainDeletion,
    /// Answers for, or switches off, Callgate itself.
    Control,
    /// Has a syntax error or reads differently in different shells, so the rest of the analysis may be incomplete.
    Unreadable,
    /// Nests or expands past the limits, so the rest of the analysis is incomplete.
    TooComplex,
}
