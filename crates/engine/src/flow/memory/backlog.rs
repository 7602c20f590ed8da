//! Defers indexing large results until a call needs to trace a value, which most reads never do.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::index::{Index, Source};

/// Entries of up to this many bytes are indexed at once, which takes a few microseconds.
const PROMPT_BYTES: usize = 4 << 10;
/// Past this many bytes, the oldest results are indexed as new ones arrive.
const MOST_WAITING_BYTES: usize = 4 << 20;
/// What a waiting result costs besides its entries.
const OVERHEAD: usize = 256;

/// An index that behaves as if everything had been added to it at once.
#[derive(Debug, Default)]
pub struct LazyIndex(Mutex<Backlog>);

#[derive(Debug, Clone, Default)]
pub struct Backlog {
    pub index: Index,
    waiting: std::collections::VecDeque<(Option<Source>, Vec<u8>)>,
    waiting_bytes: usize,
}

impl LazyIndex {
    pub fn add(&mut self, source: Option<Source>, entries: &[u8]) {
        let backlog = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        if backlog.waiting.is_empty() && entries.len() <= PROMPT_BYTES {
            return backlog.index.add(source, entries);
        }
        backlog.waiting_bytes += weight(source.as_ref(), entries);
        backlog.waiting.push_back((source, entries.to_vec()));
        backlog.reduce_to(MOST_WAITING_BYTES);
    }

    /// The index, with nothing left waiting.
    pub fn current(&self) -> MutexGuard<'_, Backlog> {
        let mut backlog = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        backlog.reduce_to(0);
        backlog
    }

    pub fn weight(&self) -> usize {
        let backlog = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        backlog.index.weight() + backlog.waiting_bytes
    }

    pub fn table_bytes(&mut self) -> &mut Vec<u8> {
        let backlog = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        backlog.reduce_to(0);
        backlog.index.table.bytes()
    }
}

impl Backlog {
    fn reduce_to(&mut self, bytes: usize) {
        while self.waiting_bytes > bytes
            && let Some((source, entries)) = self.waiting.pop_front()
        {
            self.waiting_bytes -= weight(source.as_ref(), &entries);
            self.index.add(source, &entries);
        }
    }
}

fn weight(source: Option<&Source>, entries: &[u8]) -> usize {
    entries.len() + source.map_or(0, |source| source.wording.bytes()) + OVERHEAD
}

impl Clone for LazyIndex {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()))
    }
}

/// A snapshot holds no backlog, or every hook process would index it again.
impl Serialize for LazyIndex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.current().index.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for LazyIndex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Mutex::new(Backlog { index: Index::deserialize(deserializer)?, ..Backlog::default() })))
    }
}
