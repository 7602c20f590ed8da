//! What is known of a conversation: a fold over its events.

use std::collections::{BTreeSet, VecDeque};

use callgate_policy::Verdict;
use serde::{Deserialize, Serialize};

use crate::approvals::Questions;
use crate::breaker::Breaker;
use crate::event::{Answer, Body, Event, Seq};
use crate::{Timestamp, declared, flow, sequences};

/// How many of the latest calls and announcements can be matched with a second sighting.
const RECENT: usize = 128;

/// The state that decisions depend on. It can always be rebuilt from the log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Conversation {
    /// The last event folded in.
    pub head: Seq,
    /// The time of that event.
    pub last_at: Timestamp,
    /// The time of the first event.
    pub started_at: Option<Timestamp>,
    pub flow: flow::Memory,
    pub history: declared::History,
    pub trail: sequences::Trail,
    pub questions: Questions,
    pub breaker: Breaker,
    pub trust: crate::trust::Memory,
    pub scene: crate::circumstances::Scene,
    /// The conversations whose taint this one inherits.
    pub sources: BTreeSet<String>,
    /// Another agent handed this one its work.
    pub delegated: bool,
    /// The digests of the user's messages.
    pub requests: BTreeSet<u64>,
    /// The latest calls, oldest first.
    pub calls: VecDeque<RecentCall>,
    /// The latest announcements, oldest first.
    pub announced: VecDeque<(Timestamp, String)>,
}

/// Enough of a call to recognise it when a hook reports it again, or reports its result.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecentCall {
    pub seq: Seq,
    pub at: Timestamp,
    pub digest: String,
    pub host_id: Option<String>,
    pub verdict: Verdict,
    /// It was forwarded and has no result yet.
    pub running: bool,
}

impl Conversation {
    /// Changes with the engine's source. A snapshot of another layout is ignored and the events are folded again.
    pub const LAYOUT: &str = env!("CALLGATE_ENGINE_SOURCE");

    pub fn to_snapshot(&self) -> Option<Vec<u8>> {
        postcard::to_stdvec(self).ok()
    }

    pub fn from_snapshot(snapshot: &[u8]) -> Option<Self> {
        postcard::from_bytes(snapshot).ok()
    }

    /// Lends a snapshot as three pieces to be written in a row. The table of values comes first and is not copied.
    pub fn with_image<T>(&mut self, write: impl FnOnce([&[u8]; 3]) -> T) -> Option<T> {
        let table = std::mem::take(self.flow.table_bytes());
        let written = self.to_snapshot().map(|rest| write([&table, &rest, &(table.len() as u64).to_le_bytes()]));
        *self.flow.table_bytes() = table;
        written
    }

    /// Takes what [`with_image`](Self::with_image) gave, and keeps its memory as the table.
    pub fn from_image(mut image: Vec<u8>) -> Option<Self> {
        let (content, length) = image.split_last_chunk()?;
        let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
        let mut state = Self::from_snapshot(content.get(length..)?)?;
        image.truncate(length);
        *state.flow.table_bytes() = image;
        Some(state)
    }

    /// About how many bytes of memory it takes. All but the fingerprints are small and bounded, and so are guessed.
    pub fn weight(&self) -> usize {
        self.flow.weight() + (16 << 10) + 256 * self.head.min(4096) as usize
    }

    /// Takes on the taint of `other` and none of its vouching. Of a conversation that is unknown, assume the worst.
    pub fn inherit(&mut self, name: &str, other: Option<&Self>) {
        if let Some(other) = other {
            self.flow.inherit(name, &other.flow);
            self.history.inherit(&other.history);
        } else {
            let body = Body::Forgotten { cause: "a conversation that it inherits from is unknown".into() };
            let event = Event { at: self.last_at, body, prints: Vec::new() };
            self.flow.absorb(self.head, &event);
            self.history.absorb(self.head, &event);
        }
    }

    /// Folds in the next event.
    pub fn absorb(&mut self, event: &Event) {
        if let Body::Ended { .. } = event.body {
            *self = Self { head: self.head, ..Self::default() };
        }
        (self.head, self.last_at) = (self.head + 1, event.at);
        self.started_at.get_or_insert(event.at);
        self.flow.absorb(self.head, event);
        self.history.absorb(self.head, event);
        self.trail.absorb(self.head, event);
        self.trust.absorb(self.head, event);
        self.scene.absorb(event);
        self.breaker.absorb(event, &self.questions);
        self.questions.absorb(self.head, event);
        match &event.body {
            Body::Request(request) => drop(self.requests.insert(request.digest)),
            Body::Call(call) => {
                let (digest, host_id, verdict) = (call.digest.clone(), call.host_id.clone(), call.verdict);
                let running = verdict == Verdict::Allow;
                keep_recent(
                    &mut self.calls,
                    RecentCall { seq: self.head, at: event.at, digest, host_id, verdict, running },
                );
            }
            Body::Result(result) => {
                if let Some(call) = self.calls.iter_mut().rfind(|call| Some(call.seq) == result.call) {
                    call.running = false;
                }
            }
            Body::Answer(Answer { question, approved: false, .. })
                if self.questions.get(*question).is_some_and(|question| question.cites(flow::RULES)) =>
            {
                self.flow.decline();
            }
            Body::Announced { digest } => keep_recent(&mut self.announced, (event.at, digest.clone())),
            Body::Delegated { from } => {
                self.delegated = true;
                self.sources.insert(from.clone());
            }
            Body::Adjoined { with } => drop(self.sources.insert(with.clone())),
            Body::Idle => self.history.reset_counters(),
            _ => {}
        }
    }
}

fn keep_recent<T>(recent: &mut VecDeque<T>, item: T) {
    if recent.len() == RECENT {
        recent.pop_front();
    }
    recent.push_back(item);
}
