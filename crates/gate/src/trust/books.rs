//! Track records and baselines: in the store, where all processes and replicas share them, with a copy in memory.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use callgate_engine::trust::{Baseline, CLEAN, Lesson, Pardon, Results, Sample, Setback, Subject, TrackRecord};
use callgate_engine::{Timestamp, Tool};
use callgate_policy::language::fold;
use callgate_store::{ConversationId, Result, Store};
use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ledger::Ledger;
use crate::server::Tools;

pub(super) const BASELINES: &str = "trust-baseline";
pub(super) const RESULTS: &str = "trust-results";
/// So many samples are worth a write.
pub(super) const FEW: usize = 10;
/// Past this many, further samples are dropped until calls pause.
const MOST_SAMPLES: usize = 1024;
const MOST_COPIES: usize = 4096;
/// How long a call that cannot wait makes do with a copy that another process may have overtaken, in milliseconds.
const HURRIED_AGE: Timestamp = 5000;

#[derive(Default)]
pub(crate) struct Books {
    servers: Copies<TrackRecord>,
    callers: Copies<TrackRecord>,
    baselines: Copies<Arc<Baseline>>,
    samples: Vec<(Arc<Tools>, Sample, Timestamp)>,
    /// The tools whose results vary too much to drift.
    unwatched: HashSet<String>,
    /// The server and the cause of each drift that no result has told of yet.
    drifts: Vec<(String, String)>,
}

/// What tells whether a copy is still good.
#[derive(Clone, Copy)]
pub(super) struct Moment<'a> {
    pub store: &'a Store,
    /// Changes whenever another process has written.
    pub epoch: u64,
    pub now: Timestamp,
    pub is_hurried: bool,
}

struct Copies<T>(HashMap<String, Copy<T>>);

struct Copy<T> {
    value: Option<T>,
    epoch: u64,
    at: Timestamp,
}

pub(super) fn kind(subject: Subject) -> &'static str {
    match subject {
        Subject::Server => "trust-server",
        Subject::Caller => "trust-caller",
    }
}

/// Folded, or a server that ignores letter case would give each spelling a fresh start.
fn tool_key(tool: &Tool) -> String {
    let name = fold(&tool.name[..tool.name.floor_char_boundary(128)]);
    format!("{}{}", tools_of(&tool.server), name.escape_debug())
}

/// What the keys of a server's tools start with.
pub(super) fn tools_of(server: &str) -> String {
    format!("{}/", Value::from(server))
}

/// The server in the key of a tool.
pub(super) fn server_of(key: &str) -> Option<String> {
    serde_json::Deserializer::from_str(key).into_iter().next()?.ok()
}

impl Books {
    pub(super) fn record(&mut self, moment: Moment<'_>, subject: Subject, key: &str) -> Result<Option<&TrackRecord>> {
        self.records(subject).get(moment, kind(subject), key)
    }

    pub(super) fn baseline(&mut self, moment: Moment<'_>, tool: &Tool) -> Result<Option<&Arc<Baseline>>> {
        self.baselines.get(moment, BASELINES, &tool_key(tool))
    }

    fn records(&mut self, subject: Subject) -> &mut Copies<TrackRecord> {
        match subject {
            Subject::Server => &mut self.servers,
            Subject::Caller => &mut self.callers,
        }
    }

    pub(super) fn blame(
        &mut self,
        store: &Store,
        subject: Subject,
        key: &str,
        setback: &Setback,
        conversation: Option<ConversationId>,
        at: Timestamp,
    ) -> Result<()> {
        let records = self.records(subject);
        let trust = records.peek(key).map_or(CLEAN, |record| record.trust(at));
        if setback.leaves(trust) == trust {
            return Ok(());
        }
        records.update(store, kind(subject), key, |old| TrackRecord::after(old.as_ref(), setback, conversation, at))
    }

    pub(super) fn pardon(&mut self, store: &Store, subject: Subject, key: &str, pardon: Pardon) -> Result<()> {
        self.records(subject).0.remove(key);
        store.update_record(kind(subject), key, |old: Option<TrackRecord>| old?.pardoned(pardon))
    }

    /// Most lessons change nothing, and cost no write.
    pub(super) fn teach(&mut self, store: &Store, tool: &Tool, lesson: &Lesson) -> Result<()> {
        let key = tool_key(tool);
        if self.baselines.peek(&key).is_some_and(|known| !Baseline::clone(known).learn(lesson)) {
            return Ok(());
        }
        self.baselines.update(store, BASELINES, &key, |old| {
            let mut baseline = old.unwrap_or_default();
            Arc::make_mut(&mut baseline).learn(lesson);
            baseline
        })
    }

    /// Returns how many samples are waiting.
    pub(super) fn keep_sample(&mut self, tools: &Arc<Tools>, sample: Sample, at: Timestamp) -> usize {
        if self.samples.len() < MOST_SAMPLES {
            self.samples.push((tools.clone(), sample, at));
        }
        self.samples.len()
    }

    /// Whether what other tools returned may yet count against the next call of this one.
    pub(super) fn has_samples_of_others(&self, tools: &Arc<Tools>) -> bool {
        self.samples.iter().filter(|(other, ..)| !Arc::ptr_eq(other, tools)).nth(FEW - 1).is_some()
    }

    pub(super) fn take_drifts(&mut self, server: &str) -> Vec<String> {
        self.drifts.extract_if(.., |(drifted, _)| drifted == server).map(|(_, cause)| cause).collect()
    }

    fn review_samples(&mut self, store: &Store) -> Result<()> {
        let (samples, mut by_tool) = (std::mem::take(&mut self.samples), BTreeMap::<_, Vec<_>>::new());
        for run in samples.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0)) {
            by_tool.entry(tool_key(&run[0].0.tool)).or_default().extend(run);
        }
        by_tool.retain(|key, _| !self.unwatched.contains(key));
        for (key, samples) in by_tool {
            let mut setbacks = Vec::new();
            store.update_record(RESULTS, &key, |results: Option<Results>| {
                let mut results = results.unwrap_or_default();
                for (tools, sample, at) in samples {
                    setbacks.extend(results.observe(&tools.tool.name, *sample).map(|it| (&tools.tool.server, it, *at)));
                }
                self.unwatched.extend((!results.is_watched()).then(|| key.clone()));
                Some(results)
            })?;
            for (server, setback, at) in setbacks {
                self.blame(store, Subject::Server, server, &setback, None, at)?;
                self.drifts.retain(|(drifted, _)| drifted != server);
                self.drifts.push((server.clone(), setback.cause));
            }
        }
        Ok(())
    }
}

impl Ledger {
    /// Compares the waiting samples with their tools' first results. A failure loses only those samples.
    pub(crate) fn review_samples(&mut self) {
        let _ = self.books.review_samples(&self.store);
    }

    /// For a pause between calls.
    pub(crate) fn review_samples_if_due(&mut self) {
        if self.books.samples.len() >= FEW {
            self.review_samples();
        }
    }
}

impl<T> Default for Copies<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T: Serialize + DeserializeOwned + Clone> Copies<T> {
    fn get(&mut self, moment: Moment<'_>, kind: &str, key: &str) -> Result<Option<&T>> {
        let Moment { store, epoch, now, is_hurried } = moment;
        let is_good =
            |copy: &Copy<T>| copy.epoch == epoch || (is_hurried && (0..HURRIED_AGE).contains(&(now - copy.at)));
        if !self.0.get(key).is_some_and(is_good) {
            if self.0.len() >= MOST_COPIES {
                self.0.clear();
            }
            self.0.insert(key.into(), Copy { value: store.record(kind, key)?, epoch, at: now });
        }
        Ok(self.peek(key))
    }

    fn peek(&self, key: &str) -> Option<&T> {
        self.0.get(key)?.value.as_ref()
    }

    fn update(&mut self, store: &Store, kind: &str, key: &str, change: impl FnOnce(Option<T>) -> T) -> Result<()> {
        let mut value = None;
        store.update_record(kind, key, |old| Some(value.insert(change(old)).clone()))?;
        self.0.get_mut(key).into_iter().for_each(|copy| copy.value = value.take());
        Ok(())
    }
}
