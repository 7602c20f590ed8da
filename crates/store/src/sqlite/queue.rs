//! A short queue in front of the database, for events that nobody needs the id of.
//!
//! A SQLite commit costs a small call more than all of its checks; one write to this file costs little, and survives a
//! kill just as well. The queue only ever continues the database's chains: every writer holds its lock, and whoever
//! reads or writes the database moves the queue there first.
//!
//! The rows are followed by a mark, which the next change of any kind overwrites. So one read of the mark that a
//! connection left tells whether anyone else has written since.

use std::cell::Cell;
use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{io, thread};

use callgate_engine::Event;
use serde::{Deserialize, Serialize};

use super::Sqlite;
use super::open::{FileIdentity, LOCK_PATIENCE, LOCK_RETRY, private_options};
use crate::append::{EventRow, Hash};
use crate::database::{Database, Purpose};
use crate::{Chain, Result, Store, StoreError};

/// Past this, the next event goes to the database and takes the queue along.
const MOST_BYTES: u64 = 256 << 10;
/// Room for a row without its fingerprints.
const USUAL_ROW: usize = 512;

pub(crate) struct Queue {
    file: File,
    path: PathBuf,
    identity: FileIdentity,
    /// The mark as this connection left it, if it has missed no write since it last asked.
    seen: Cell<Option<Mark>>,
}

/// The end of the queue. No two are alike, so none can come back after it was overwritten.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Mark {
    offset: u64,
    /// Drawn anew at each change to the database.
    token: u64,
}

impl Mark {
    /// No row starts with this.
    const TAG: [u8; 8] = [0xff; 8];

    fn to_bytes(self) -> [[u8; 8]; 2] {
        [Self::TAG, self.token.to_le_bytes()]
    }
}

/// A row, with the hash that it must have if it continues its chain.
#[derive(Serialize, Deserialize)]
struct Queued<'a> {
    #[serde(borrow)]
    row: EventRow<'a>,
    conversation: i64,
    hash: Hash,
}

impl Queue {
    pub(crate) fn open(log: &Path) -> io::Result<Self> {
        let path = log.with_extension("db-queue");
        let file = private_options().read(true).create(true).open(&path)?;
        Ok(Self { identity: FileIdentity::of(&path)?, file, path, seen: Cell::new(None) })
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.identity.is_at(&self.path)
    }

    fn lock(&self) -> Result<Locked<'_>> {
        let started = Instant::now();
        loop {
            match self.file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_PATIENCE => thread::sleep(LOCK_RETRY),
                Err(TryLockError::WouldBlock) => return Err(StoreError::Locked),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        let locked = Locked { queue: self };
        self.seen.set(self.seen.get().filter(|seen| self.ends_with(*seen)));
        Ok(locked)
    }

    fn ends_with(&self, mark: Mark) -> bool {
        self.mark_at(mark.offset) == Some(mark)
    }

    fn mark_at(&self, offset: u64) -> Option<Mark> {
        let mut fields = [[0; 8]; 2];
        read_at(&self.file, fields.as_flattened_mut(), offset).ok()?;
        (fields[0] == Mark::TAG).then(|| Mark { offset, token: u64::from_le_bytes(fields[1]) })
    }
}

/// The right to change the queue and the database.
pub(crate) struct Locked<'q> {
    queue: &'q Queue,
}

impl Locked<'_> {
    /// Leaves the queue empty, with a new mark. Its `used` bytes are blanked, so that no row or mark outlives its time.
    fn reset(&self, used: usize) -> io::Result<Mark> {
        let mark = Mark { offset: 0, token: RandomState::new().hash_one(std::process::id()) };
        // From the old mark back to the first row: after a kill at any point, the next writer does this again.
        let (file, size) = (&self.queue.file, size_of::<Mark>());
        let old_mark = used.saturating_sub(size).max(size);
        for blank in [old_mark..used, size..old_mark].into_iter().filter(|blank| !blank.is_empty()) {
            write_at(file, &vec![0; blank.len()], blank.start as u64)?;
        }
        write_at(file, mark.to_bytes().as_flattened(), 0)?;
        self.queue.seen.set(self.queue.seen.get().map(|_| mark));
        Ok(mark)
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let _ = self.queue.file.unlock();
    }
}

impl Store {
    /// Commits `events` directly after `chain` by way of the queue, with one write, and moves `chain` on.
    ///
    /// Returns false, with nothing done, if they must be [appended](Self::append) instead.
    pub fn enqueue(&self, chain: &mut Chain, events: &[&Event]) -> Result<bool> {
        if let Some(memory) = self.memory() {
            return events.iter().try_for_each(|event| memory.postpone(chain, event)).map(|()| true);
        }
        let prints: usize = events.iter().map(|event| event.prints.len()).sum();
        let Some((_, queue)) = self.queue().filter(|_| (prints as u64) < MOST_BYTES / 4) else { return Ok(false) };
        let (mut moved, mut bytes) = (chain.clone(), Vec::with_capacity(prints + USUAL_ROW * events.len()));
        for event in events {
            let body = serde_json::to_string(&event.body)?;
            moved = moved.extended(&self.key, event.at, body.as_bytes(), &event.prints);
            let queued = Queued { row: EventRow::of(event, &body), conversation: moved.conversation, hash: moved.hash };
            bytes = postcard::to_extend(&queued, bytes).map_err(io::Error::other)?;
        }

        let _locked = queue.lock()?;
        let Some(end) = queue.seen.get().filter(|end| end.offset + bytes.len() as u64 <= MOST_BYTES) else {
            return Ok(false);
        };
        let mark = Mark { offset: end.offset + bytes.len() as u64, ..end };
        bytes.extend(mark.to_bytes().as_flattened());
        write_at(&queue.file, &bytes, end.offset)?;
        queue.seen.set(Some(mark));
        *chain = moved;
        Ok(true)
    }

    /// Whether another connection may have written since this was last asked.
    pub fn others_wrote(&self) -> Result<bool> {
        let Some((sqlite, queue)) = self.queue() else { return Ok(self.database.local().is_none()) };
        if queue.seen.get().is_some_and(|seen| queue.ends_with(seen)) {
            return Ok(false);
        }
        // The lock waits out a change that is under way.
        queue.seen.set(Some(sqlite.drain(&queue.lock()?)?));
        Ok(true)
    }

    /// Moves the queue into the database. Whatever reads events does this first.
    pub fn settle(&self) -> Result<()> {
        self.memory().map_or(Ok(()), Sqlite::clear_backlog)?;
        // Inside a transaction that is done already.
        if let Some((sqlite, queue)) = self.queue()
            && sqlite.connection.is_autocommit()
            && queue.mark_at(0).is_none()
        {
            sqlite.drain(&queue.lock()?)?;
        }
        Ok(())
    }

    /// Empties the queue and announces a change to the database, to be made while the lock is held.
    pub(crate) fn lock_for_change(&self) -> Result<Option<Locked<'_>>> {
        let Some((sqlite, queue)) = self.queue() else { return self.settle().map(|()| None) };
        let locked = queue.lock()?;
        sqlite.announce(&locked)?;
        Ok(Some(locked))
    }

    /// Makes a `change` of one statement. If the queue holds only what this connection knows of, both share one commit.
    pub(crate) fn with_change<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some((sqlite, queue)) = self.queue() else { return self.settle().and_then(|()| change()) };
        let locked = queue.lock()?;
        match queue.seen.get().filter(|end| end.offset > 0) {
            Some(end) => {
                // Without its mark the queue announces a change, and keeps its rows until that is committed.
                write_at(&queue.file, &[0; size_of::<Mark>()], end.offset)?;
                Ok(sqlite.drain_before(&locked, change)?.1)
            }
            None => sqlite.announce(&locked).and_then(|()| change()),
        }
    }

    pub fn is_in_memory(&self) -> bool {
        self.memory().is_some()
    }

    fn memory(&self) -> Option<&Sqlite> {
        self.database.local().filter(|sqlite| sqlite.file.is_none())
    }

    fn queue(&self) -> Option<(&Sqlite, &Queue)> {
        let sqlite = self.database.local()?;
        Some((sqlite, sqlite.queue.as_ref()?))
    }
}

impl Sqlite {
    fn announce(&self, locked: &Locked<'_>) -> Result<()> {
        self.drain(locked)?;
        Ok(locked.reset(0).map(drop)?)
    }

    fn drain(&self, locked: &Locked<'_>) -> Result<Mark> {
        match locked.queue.mark_at(0) {
            Some(mark) => Ok(mark),
            None => Ok(self.drain_before(locked, || Ok(()))?.0),
        }
    }

    /// A row that does not continue its chain was moved before a kill, or is torn, and is left out.
    fn drain_before<T>(&self, locked: &Locked<'_>, change: impl FnOnce() -> Result<T>) -> Result<(Mark, T)> {
        let queue = locked.queue;
        let end = queue.seen.get().map_or(MOST_BYTES, |seen| seen.offset) + size_of::<Mark>() as u64;
        let mut bytes = vec![0; end.min(queue.file.metadata()?.len()) as usize];
        read_at(&queue.file, &mut bytes, 0)?;
        let transaction = <dyn Database>::transaction(self, Purpose::Write, None)?;
        let (mut rest, mut end) = (bytes.as_slice(), Chain::start(0));
        while let Ok((Queued { row, conversation, hash }, after)) = postcard::take_from_bytes(rest)
            && conversation != 0
        {
            if end.conversation != conversation {
                end = Chain::end_of(conversation, self)?;
            }
            let next = end.extended(&self.key, row.at, row.body.as_bytes(), row.prints);
            if next.hash == hash {
                self.add_event(&next, &row)?;
                end = next;
            } else {
                // If the row was ours, we must find out where its chain really ends.
                queue.seen.set(None);
            }
            rest = after;
        }
        let outcome = change()?;
        transaction.commit()?;
        Ok((locked.reset(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1))?, outcome))
    }
}

/// What lies past the end of the file stays as it is in `buffer`.
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, offset).map(drop);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, offset).map(drop);
}

fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_all_at(file, bytes, offset);
    #[cfg(windows)]
    return io::Seek::seek(&mut &*file, io::SeekFrom::Start(offset))
        .and_then(|_| io::Write::write_all(&mut &*file, bytes));
}
