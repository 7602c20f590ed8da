//! What a server really did while each call ran.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

/// Distinct actions kept of each kind for one call, so that a flood of one kind hides no other.
const MAX_ACTIONS: usize = 2000;

/// What to record of a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Watching {
    Off,
    /// Programs, connections, writes and denials. Caches, logs and temporary files are left out.
    Effects,
    /// Also the files that are read, outside the system's own folders and installed packages.
    EffectsAndReads,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    Run,
    Connect,
    Write,
    Delete,
    Read,
    /// The server did one of the above in a way that hid the target.
    Unseen,
}

/// Something that a server did or tried.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Action {
    pub kind: ActionKind,
    /// A resolved path, or `host:port`. The server chose it: it may hold any character.
    pub target: String,
    /// The sandbox stopped it.
    pub denied: bool,
    /// The policy line that would allow a denied action.
    pub grant: Option<String>,
}

/// The actions during one call, each once, sorted by kind and target.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    pub actions: Vec<Action>,
    /// Another call was running during some action, and may have been its cause.
    pub unsure: bool,
    /// There were more actions than are kept.
    pub truncated: bool,
}

/// The record of one server's actions. Clones share it.
#[derive(Clone)]
pub struct Watch(Arc<Mutex<State>>);

/// One running call. Dropping it forgets the call.
#[derive(Debug)]
pub struct Span {
    watch: Watch,
    id: u64,
}

impl Watch {
    /// Call this just before a call is forwarded. Also takes what happened while no call ran.
    ///
    /// What led up to an earlier call's answer was taken in with it. After any other answer, [catch up](Self::catch_up).
    pub fn begin(&self) -> (Span, Observed) {
        let mut state = self.lock();
        if state.last_id == 0 || !state.calls.is_empty() {
            state.catch_up();
        }
        state.last_id += 1;
        let id = state.last_id;
        state.calls.insert(id, Tally::default());
        (Span { watch: self.clone(), id }, std::mem::take(&mut state.idle).into_observed())
    }

    /// Takes what happened while no call ran, start-up included.
    pub fn between_calls(&self) -> Observed {
        let mut state = self.lock();
        state.catch_up();
        std::mem::take(&mut state.idle).into_observed()
    }

    pub(crate) fn new(source: impl Source + 'static, early: Vec<Sighting>) -> Self {
        let mut idle = Tally::default();
        early.iter().for_each(|sighting| idle.add(sighting, false));
        Self(Arc::new(Mutex::new(State { source: Box::new(source), calls: BTreeMap::new(), idle, last_id: 0 })))
    }

    /// Takes in what has arrived, and says whether more may come.
    pub fn catch_up(&self) -> bool {
        self.lock().catch_up()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Span {
    /// Call this when the result has arrived. An action is sent before it takes effect, so none is still on its way.
    pub fn finish(self) -> Observed {
        let mut state = self.watch.lock();
        state.catch_up();
        state.calls.remove(&self.id).unwrap_or_default().into_observed()
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        self.watch.lock().calls.remove(&self.id);
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Watch")
    }
}

impl fmt::Display for Action {
    /// Continues the sentence "The server …", with control characters made visible.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (did, tried) = match self.kind {
            ActionKind::Run => ("started", "starting"),
            ActionKind::Connect => ("connected to", "connecting to"),
            ActionKind::Write => ("wrote", "writing"),
            ActionKind::Delete => ("removed", "removing"),
            ActionKind::Read => ("read", "reading"),
            ActionKind::Unseen => ("acted unseen through", "acting through"),
        };
        let (stopped, verb) = if self.denied { ("was kept from ", tried) } else { ("", did) };
        write!(formatter, "{stopped}{verb} {}", self.target.escape_debug())
    }
}

/// An action as the supervisor reports it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub action: Action,
    pub unless_still: Option<Before>,
}

/// How a file was before an action. If it is the same when the call ends, the action came to nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Before {
    /// As lock files and drafts are.
    Absent,
    /// Databases open for writing and often just read.
    Present(Stamp),
}

/// Differs after any change to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub changed: (i64, i64),
    inode: u64,
    size: u64,
}

impl Stamp {
    #[cfg(unix)]
    pub fn of(metadata: &std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { changed: (metadata.ctime(), metadata.ctime_nsec()), inode: metadata.ino(), size: metadata.len() }
    }

    pub fn at(path: impl AsRef<std::path::Path>) -> Option<Self> {
        let metadata = std::fs::symlink_metadata(path).ok()?;
        #[cfg(not(unix))]
        return Some(Self { changed: (0, 0), inode: 0, size: metadata.len() });
        #[cfg(unix)]
        Some(Self::of(&metadata))
    }
}

pub(crate) trait Source: Send {
    /// Hands over what has arrived, without waiting, and says whether more may come.
    fn drain(&mut self, sink: &mut dyn FnMut(Sighting)) -> bool;
}

struct State {
    source: Box<dyn Source>,
    calls: BTreeMap<u64, Tally>,
    idle: Tally,
    last_id: u64,
}

impl State {
    fn catch_up(&mut self) -> bool {
        self.source.drain(&mut |sighting| match self.calls.len() {
            0 => self.idle.add(&sighting, false),
            running => self.calls.values_mut().for_each(|call| call.add(&sighting, running > 1)),
        })
    }
}

#[derive(Default)]
struct Tally {
    actions: BTreeSet<Action>,
    /// How each changed file was at its first change, where that is known.
    files: BTreeMap<String, Option<Before>>,
    counts: BTreeMap<(ActionKind, bool), usize>,
    unsure: bool,
    truncated: bool,
}

impl Tally {
    fn add(&mut self, Sighting { action, unless_still }: &Sighting, shared: bool) {
        self.unsure |= shared;
        let count = self.counts.entry((action.kind, action.denied)).or_default();
        if *count == MAX_ACTIONS {
            self.truncated |= !self.actions.contains(action);
        } else if self.actions.insert(action.clone()) {
            *count += 1;
            if action.changes_file() {
                self.files.entry(action.target.clone()).or_insert(*unless_still);
            }
        }
    }

    fn into_observed(mut self) -> Observed {
        let is_as_before = |path: &String| {
            self.files
                .get(path)
                .copied()
                .flatten()
                .is_some_and(|it| it == Stamp::at(path).map_or(Before::Absent, Before::Present))
        };
        self.actions.retain(|action| !(action.changes_file() && is_as_before(&action.target)));
        Observed { actions: self.actions.into_iter().collect(), unsure: self.unsure, truncated: self.truncated }
    }
}

impl Action {
    fn changes_file(&self) -> bool {
        !self.denied && matches!(self.kind, ActionKind::Write | ActionKind::Delete)
    }
}
