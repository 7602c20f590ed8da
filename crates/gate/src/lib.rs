//! The gate that every tool call and result passes.
//!
//! [`Gate::check`] decides and records a call, and alone makes the [`Permit`] that forwarding consumes.
//! [`Gate::screen`] masks and records its result. The proxy, the hooks and the commands are fronts for these two.

mod approvals;
mod approvers;
mod check;
mod circumstances;
mod conduct;
mod conversations;
mod dialog;
pub mod diff;
mod facts;
mod folds;
mod hearing;
mod home;
pub mod judge;
mod ledger;
mod log;
mod observe;
mod orders;
mod overlap;
mod pins;
mod policies;
mod restore;
mod ruling;
mod screen;
mod server;
mod settling;
mod trust;
pub mod wording;

use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

use callgate_engine::{Key, Timestamp};
use callgate_policy::{Policy, PolicyError};
use callgate_store::StoreError;
use parking_lot::Mutex;

pub use approvals::{Answered, Reply};
pub use approvers::{Approver, Objection};
pub use check::{Request, Sighting};
pub use circumstances::EXHIBITS;
pub use conduct::Previewer;
pub use conversations::{Guarded, Host, Party, Wrapped};
pub use dialog::Topic;
pub use home::Home;
use log::Ledgers;
pub use observe::{Observer, Recorded};
pub use pins::{Change, Review};
use policies::Policies;
pub use policies::{PROJECT_POLICY, Rulebook};
pub use ruling::{Held, Permit, Refusal, Ruling, Ticket};
pub use screen::Output;
pub use server::Server;
pub use trust::Reputation;

/// How to open a [`Gate`].
pub struct Options {
    pub home: Home,
    /// A policy file to use in place of the user's own.
    pub policy: Option<PathBuf>,
    /// Selects one of the policy's `environments`.
    pub environment: Option<String>,
    /// The project: relative paths start here, and its own policy file is looked for from here upwards.
    pub directory: PathBuf,
    /// The local user, unless the policy names another.
    pub user: String,
    /// Gets what the operator should know but no call is waiting for, such as a broken policy edit.
    pub notify: Box<dyn Fn(&str) + Send + Sync>,
}

/// Decides, records and screens. It is shared between threads.
pub struct Gate {
    /// `None` keeps everything in memory.
    home: Option<Home>,
    directory: PathBuf,
    policies: Policies,
    key: OnceLock<Key>,
    ledgers: Ledgers,
    /// This gate, if a read may go ahead of its record.
    overlapping: OnceLock<std::sync::Weak<Self>>,
    vault: Mutex<restore::Vault>,
    observer: parking_lot::RwLock<Option<Arc<dyn Observer>>>,
    embedder: OnceLock<Box<dyn callgate_engine::trust::Embedder>>,
    judge: OnceLock<Box<dyn judge::Judge>>,
    clock_offset: AtomicI64,
    secret_files: Mutex<Vec<PathBuf>>,
    /// No name is looked up, and no judge asked.
    offline: bool,
    notify: Box<dyn Fn(&str) + Send + Sync>,
}

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("{0}")]
    Policy(#[from] PolicyError),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("the audit log cannot be used: {0}")]
    Log(#[from] StoreError),
    #[error("there is no home folder to keep state in; set CALLGATE_HOME")]
    NoHome,
    #[error("CALLGATE_KEY must have at least 32 characters; `openssl rand -hex 32` makes one")]
    ShortKey,
    /// What a person asked for does not apply.
    #[error("{0}")]
    Inapplicable(String),
}

pub type Result<T> = std::result::Result<T, GateError>;

impl Gate {
    /// Loads the policy. The log is opened on first use: while it cannot be, calls are refused with the cause.
    pub fn open(options: Options) -> Result<Self> {
        let gate = Self::from_options(options);
        gate.load_policies().map(|()| gate)
    }

    /// For reading the log and answering questions, which must work while the policy is broken. Decide no call with it.
    pub fn open_for_records(options: Options) -> Self {
        let gate = Self::from_options(options);
        let _ = gate.load_policies();
        gate
    }

    fn from_options(options: Options) -> Self {
        let Options { home, policy, environment, directory, user, notify } = options;
        let policies = Policies::from_files(&home, policy, &directory, environment, user);
        Self { ledgers: Ledgers::new(Some(&home)), home: Some(home), notify, ..Self::with(policies, directory) }
    }

    /// A gate that remembers nothing once it is dropped.
    pub fn in_memory(rulebook: Arc<Rulebook>, directory: PathBuf) -> Self {
        Self::with(Policies::fixed(rulebook), directory)
    }

    /// For made-up calls: no judge is asked, no name is looked up, and each counts as not resolving.
    #[must_use]
    pub fn offline(self) -> Self {
        Self { offline: true, ..self }
    }

    fn with(policies: Policies, directory: PathBuf) -> Self {
        Self {
            home: None,
            directory,
            policies,
            key: OnceLock::new(),
            ledgers: Ledgers::new(None),
            overlapping: OnceLock::new(),
            vault: Mutex::default(),
            observer: Default::default(),
            embedder: OnceLock::new(),
            judge: OnceLock::new(),
            clock_offset: AtomicI64::new(0),
            secret_files: Mutex::default(),
            offline: false,
            notify: Box::new(|_| ()),
        }
    }

    /// Where the state lives, unless it is in memory.
    pub fn home(&self) -> Option<&Home> {
        self.home.as_ref()
    }

    /// The user's policy as last loaded. Unlike [`rulebook`](Self::rulebook), it does not look for edits.
    pub fn policy(&self) -> Arc<Policy> {
        self.policies.current().policy.clone()
    }

    /// Keeps a file that the policy does not name from the servers that start from now on.
    pub fn hide_from_servers(&self, file: PathBuf) {
        self.secret_files.lock().push(file);
    }

    /// The gateway's own secrets outside its folder, which no server may read.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let listed = self.policy().settings.serve.tls.as_ref().map(|tls| PathBuf::from(&tls.key));
        self.secret_files.lock().iter().cloned().chain(listed).collect()
    }

    pub fn now(&self) -> Timestamp {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        since_epoch.as_millis() as Timestamp + self.clock_offset.load(Ordering::Relaxed)
    }

    /// Moves this gate's clock on, to try out what depends on time.
    pub fn advance_clock(&self, milliseconds: Timestamp) {
        self.clock_offset.fetch_add(milliseconds, Ordering::Relaxed);
    }

    /// Tells the operator something.
    pub fn notify(&self, message: &str) {
        (self.notify)(message);
    }

    pub fn key(&self) -> Result<&Key> {
        if let Some(key) = self.key.get() {
            return Ok(key);
        }
        let key = match &self.home {
            Some(home) => home.key()?,
            None => Key::new(home::random_bytes().map_err(StoreError::Io)?),
        };
        Ok(self.key.get_or_init(|| key))
    }

    /// `text` with its secrets masked. Without the key, the placeholders are those of no installation.
    pub fn mask<'a>(&self, text: &'a str) -> std::borrow::Cow<'a, str> {
        match self.key() {
            Ok(key) => callgate_engine::screen::mask_text(key, text),
            Err(_) => callgate_engine::screen::mask_text(&Key::new(home::random_bytes().unwrap_or_default()), text),
        }
    }
}
