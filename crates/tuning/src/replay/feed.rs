//! Reads the log in batches, on a thread of its own: parsing events takes about as long as deciding them.

use std::ops::ControlFlow;
use std::sync::mpsc;
use std::thread;

use callgate_store::{Entry, EventId, Filter, Store, StoreError};

use crate::Result;

/// Small enough to be still in the cache when it is taken.
const BATCH_BYTES: usize = 256 << 10;
/// What an event takes in memory besides its texts and fingerprints.
const EVENT_BYTES: usize = 1 << 10;
const BATCHES_AHEAD: usize = 4;

/// How far a replay has come, in ids of events.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub done: EventId,
    pub total: EventId,
}

/// As [`read`], from the start of the log and a few batches ahead of `take`.
pub(super) fn read_ahead(store: Store, mut take: impl FnMut(&mut [Entry]) -> Result<()>) -> Result<()> {
    let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
    // Memory is freed by the thread that allocated it, or the two would contend for the allocator's lock.
    let (give_back, used) = mpsc::channel();
    thread::scope(|scope| {
        let send = move |batch| {
            used.try_iter().for_each(drop::<Vec<Entry>>);
            sender.send(batch).map_or(ControlFlow::Break(()), ControlFlow::Continue)
        };
        let reader =
            thread::Builder::new().spawn_scoped(scope, move || read(&store, 0, send)).map_err(StoreError::Io)?;
        for mut batch in batches {
            take(&mut batch)?;
            let _ = give_back.send(batch);
        }
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Passes on the events after the id `after`, up to the one that is now the last.
pub(super) fn read(
    store: &Store,
    mut after: EventId,
    mut take: impl FnMut(Vec<Entry>) -> ControlFlow<()>,
) -> Result<()> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    store.tail(&mut after, &Filter { prints: true, ..Filter::default() }, |entry| {
        bytes += EVENT_BYTES + entry.event.bytes();
        batch.push(entry);
        if bytes < BATCH_BYTES {
            return ControlFlow::Continue(());
        }
        bytes = 0;
        let next = Vec::with_capacity(batch.len());
        take(std::mem::replace(&mut batch, next))
    })?;
    let _ = take(batch);
    Ok(())
}
