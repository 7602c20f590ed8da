//! What the sequence rules remember.

use std::collections::{BTreeMap, VecDeque};

use callgate_policy::{Effect, Verdict};
use serde::{Deserialize, Serialize};

use super::scouting::Topic;
use crate::event::{Body, Event, Seq};
use crate::{Key, Timestamp};

/// Past this, the oldest file is forgotten.
const MOST_FILES: usize = 4096;
const MOST_UNPACKINGS: usize = 16;
/// For how many calls a step counts as recent.
const WINDOW: u64 = 30;
/// How long unpacking is taken to last if its result is never seen.
const UNPACKING_MS: i64 = 10 * 60 * 1000;

/// What these rules remember of one call. Paths appear only as keyed hashes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks(pub(super) Vec<Mark>);

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Mark {
    /// This file, or everything in this folder, came from `host`.
    Downloaded {
        path: PathId,
        host: String,
    },
    /// A download from `host` was unpacked into a folder that holds other things too.
    Unpacked {
        folder: PathId,
        host: String,
    },
    /// A downloaded file was run, which takes a person's approval.
    Accepted(PathId),
    /// The agent wrote this script. `concern` says what in it would be held as a command.
    Script {
        path: PathId,
        concern: Option<String>,
    },
    /// This file holds local data in an encoded form.
    Encoded(PathId),
    /// Encoded local data went to the agent.
    ShownEncoded,
    Looked(Topic),
    /// The call that a run of looking led up to was let through.
    Excused,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct PathId(u64);

impl PathId {
    pub fn of(key: &Key, path: &str) -> Self {
        // 48 bits, so that any JSON reader keeps the number exact.
        Self(
            key.hash("sequence path", path.as_bytes()).as_bytes()[..6]
                .iter()
                .fold(0, |id, &byte| id << 8 | u64::from(byte)),
        )
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Past {
    pub host: Option<String>,
    pub accepted: bool,
    pub encoded: bool,
    pub concern: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Unpacking {
    pub folder: PathId,
    pub host: String,
    pub from: Timestamp,
    pub until: Timestamp,
    call: Seq,
}

/// The marks of a conversation's calls so far.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trail {
    /// How many calls have run.
    calls: u64,
    files: BTreeMap<PathId, Past>,
    /// The keys of `files`, oldest first.
    order: VecDeque<PathId>,
    pub(super) unpackings: VecDeque<Unpacking>,
    /// The number of the call that last did each thing.
    shown_encoded: Option<u64>,
    looked: BTreeMap<Topic, u64>,
    failed_grants: VecDeque<u64>,
    running_grant: Option<Seq>,
}

impl Trail {
    pub fn absorb(&mut self, seq: Seq, event: &Event) {
        match &event.body {
            Body::Call(call) if call.verdict == Verdict::Allow => {
                self.calls += 1;
                self.running_grant = (call.effect == Effect::Grant).then_some(seq).or(self.running_grant);
                call.marks.0.iter().for_each(|mark| self.note(mark, seq, event.at));
            }
            Body::Result(result) if result.call.is_some() => {
                let unpackings = self.unpackings.iter_mut().filter(|unpacking| Some(unpacking.call) == result.call);
                unpackings.for_each(|unpacking| unpacking.until = event.at);
                if result.failed && result.call == self.running_grant {
                    self.failed_grants.push_front(self.calls);
                    self.failed_grants.truncate(WINDOW as usize);
                }
            }
            _ => {}
        }
    }

    fn note(&mut self, mark: &Mark, call: Seq, at: Timestamp) {
        match mark {
            Mark::Downloaded { path, host } => {
                let past = self.past_mut(*path);
                (past.host, past.accepted) = (Some(host.clone()), false);
            }
            Mark::Unpacked { folder, host } => {
                self.unpackings.push_front(Unpacking {
                    folder: *folder,
                    host: host.clone(),
                    from: at,
                    until: at + UNPACKING_MS,
                    call,
                });
                self.unpackings.truncate(MOST_UNPACKINGS);
            }
            Mark::Accepted(path) => self.past_mut(*path).accepted = true,
            Mark::Script { path, concern } => self.past_mut(*path).concern.clone_from(concern),
            Mark::Encoded(path) => self.past_mut(*path).encoded = true,
            Mark::ShownEncoded => self.shown_encoded = Some(self.calls),
            Mark::Looked(topic) => drop(self.looked.insert(*topic, self.calls)),
            Mark::Excused => {
                self.looked.clear();
                self.failed_grants.clear();
            }
        }
    }

    fn past_mut(&mut self, path: PathId) -> &mut Past {
        if !self.files.contains_key(&path) {
            self.order.push_back(path);
            if self.order.len() > MOST_FILES {
                self.order.pop_front().map(|oldest| self.files.remove(&oldest));
            }
        }
        self.files.entry(path).or_default()
    }

    /// What is remembered of `path` and of each folder around it, innermost first.
    pub(super) fn pasts<'a>(&'a self, key: &'a Key, path: &'a str) -> impl Iterator<Item = &'a Past> {
        let places = enclosing(path).take_while(|_| !self.files.is_empty());
        places.filter_map(move |place| self.files.get(&PathId::of(key, place)))
    }

    pub(super) fn has_shown_encoded(&self) -> bool {
        self.shown_encoded.is_some_and(|call| self.is_recent(call))
    }

    pub(super) fn recent_topics(&self) -> impl Iterator<Item = Topic> {
        self.looked.iter().filter(|(_, call)| self.is_recent(**call)).map(|(topic, _)| *topic)
    }

    pub(super) fn recent_failed_grants(&self) -> usize {
        self.failed_grants.iter().filter(|&&call| self.is_recent(call)).count()
    }

    fn is_recent(&self, call: u64) -> bool {
        self.calls - call < WINDOW
    }
}

/// `path` and the folders around it. Nothing real lies deeper than the bound.
pub(super) fn enclosing(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0)).take(64)
}
