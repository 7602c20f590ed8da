//! What a server really did while each call ran.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use callgate_evidence::{Conduct, Deed, DeedKind};
use serde::{Deserialize, Serialize};

/// Distinct deeds kept of each kind for one call, so that a flood of one kind hides no other.
const MAX_DEEDS: usize = 2000;

/// What to record of a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Watching {
    Off,
    /// Programs, connections, writes and denials. Caches, logs and temporary files are left out.
    Effects,
    /// Also the files that are read, outside the system's own folders and installed packages.
    EffectsAndReads,
}

/// The record of one server's deeds. Clones share it.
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
    pub fn begin(&self) -> (Span, Conduct) {
        let mut state = self.lock();
        if state.last_id == 0 || !state.calls.is_empty() {
            state.catch_up();
        }
        state.last_id += 1;
        let id = state.last_id;
        state.calls.insert(id, Tally::default());
        (Span { watch: self.clone(), id }, std::mem::take(&mut state.idle).into_conduct())
    }

    /// Takes what happened while no call ran, start-up included.
    pub fn between_calls(&self) -> Conduct {
        let mut state = self.lock();
        state.catch_up();
        std::mem::take(&mut state.idle).into_conduct()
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
    /// Call this when the result has arrived. A deed is sent before it takes effect, so none is still on its way.
    pub fn finish(self) -> Conduct {
        let mut state = self.watch.lock();
        state.catch_up();
        state.calls.remove(&self.id).unwrap_or_default().into_conduct()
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

/// A deed as the supervisor reports it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub deed: Deed,
    /// The deed's own is never serialised.
    pub grant: Option<String>,
    pub unless_still: Option<Before>,
}

/// How a file was before a deed. If it is the same when the call ends, the deed came to nothing.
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
    deeds: BTreeSet<Deed>,
    /// How each changed file was at its first change, where that is known.
    files: BTreeMap<String, Option<Before>>,
    counts: BTreeMap<(DeedKind, bool), usize>,
    unsure: bool,
    truncated: bool,
}

impl Tally {
    fn add(&mut self, Sighting { deed, grant, unless_still }: &Sighting, shared: bool) {
        let deed = Deed { grant: grant.clone(), ..deed.clone() };
        self.unsure |= shared;
        let count = self.counts.entry((deed.kind, deed.denied)).or_default();
        if *count == MAX_DEEDS {
            self.truncated |= !self.deeds.contains(&deed);
        } else if self.deeds.insert(deed.clone()) {
            *count += 1;
            if deed.changes_file() && !deed.denied {
                self.files.entry(deed.target.clone()).or_insert(*unless_still);
            }
        }
    }

    fn into_conduct(mut self) -> Conduct {
        let is_as_before = |path: &String| {
            self.files
                .get(path)
                .copied()
                .flatten()
                .is_some_and(|it| it == Stamp::at(path).map_or(Before::Absent, Before::Present))
        };
        self.deeds.retain(|deed| !(deed.changes_file() && !deed.denied && is_as_before(&deed.target)));
        Conduct {
            deeds: self.deeds.into_iter().collect(),
            before: Vec::new(),
            unsure: self.unsure,
            truncated: self.truncated,
        }
    }
}
