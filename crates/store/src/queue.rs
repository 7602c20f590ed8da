//! A short queue in front of the database, for events that nobody needs the id of.
//!
//! A SQLite commit costs a small call more than all of its checks; two writes to this file cost little, and survive a kill
//! just as well. The queue only ever continues the database's chains: every writer holds its lock, and whoever reads or
//! writes the database moves the queue there first. Its header also tells, in one read, whether anyone else has written.

use std::cell::Cell;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{io, thread};

use callgate_engine::Event;
use serde::{Deserialize, Serialize};

use crate::append::{Hash, Row};
use crate::open::{FileIdentity, LOCK_PATIENCE, LOCK_RETRY, private_options};
use crate::{Chain, Result, Store, StoreError};

const HEADER_BYTES: u64 = 16;
/// Past this, the next event goes to the database and takes the queue along.
const MOST_BYTES: u64 = 256 << 10;

pub(crate) struct Queue {
    file: File,
    path: PathBuf,
    identity: FileIdentity,
    /// The header as this connection left it, if it has missed no write since it last asked.
    seen: Cell<Option<Header>>,
}

/// Writing it is what commits the rows before it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Header {
    /// Goes up before every change to the database.
    changes: u64,
    queued_bytes: u64,
}

/// A row, with the hash that it must have if it continues its chain.
#[derive(Serialize, Deserialize)]
struct Queued<'a> {
    #[serde(borrow)]
    row: Row<'a>,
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
        let mut locked = Locked { queue: self, header: Header::default() };
        locked.header = self.header()?;
        self.seen.set(self.seen.get().filter(|seen| *seen == locked.header));
        Ok(locked)
    }

    fn header(&self) -> io::Result<Header> {
        let mut fields = [[0; 8]; 2];
        read_at(&self.file, fields.as_flattened_mut(), 0)?;
        let [changes, queued_bytes] = fields.map(u64::from_le_bytes);
        Ok(Header { changes, queued_bytes })
    }
}

/// The right to change the queue and the database.
pub(crate) struct Locked<'j> {
    queue: &'j Queue,
    header: Header,
}

impl Locked<'_> {
    fn set(&mut self, header: Header) -> io::Result<()> {
        write_at(&self.queue.file, [header.changes, header.queued_bytes].map(u64::to_le_bytes).as_flattened(), 0)?;
        self.queue.seen.set(self.queue.seen.get().map(|_| header));
        self.header = header;
        Ok(())
    }

    /// Removes what the file still holds of rows that have left the queue.
    pub(crate) fn scrub(&self) -> io::Result<()> {
        self.queue.file.set_len(HEADER_BYTES + self.header.queued_bytes)
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let _ = self.queue.file.unlock();
    }
}

impl Store {
    /// Commits `event` directly after `chain` by way of the queue, and moves `chain` on.
    ///
    /// Returns false, with nothing done, if it must be [appended](Self::append) instead.
    pub fn enqueue(&self, chain: &mut Chain, event: &Event) -> Result<bool> {
        let is_small = (event.prints.len() as u64) < MOST_BYTES / 4;
        let Some(queue) = self.queue.as_ref().filter(|_| is_small) else { return Ok(false) };
        let body = serde_json::to_string(&event.body)?;
        let moved = chain.extended(&self.key, event.at, body.as_bytes(), &event.prints);
        let queued = Queued { row: Row::of(event, &body), conversation: moved.conversation, hash: moved.hash };
        let room = Vec::with_capacity(body.len() + event.prints.len() + 64);
        let bytes = postcard::to_extend(&queued, room).map_err(io::Error::other)?;
        let mut locked = queue.lock()?;
        let queued_bytes = locked.header.queued_bytes.saturating_add(bytes.len() as u64);
        if queue.seen.get().is_none() || queued_bytes > MOST_BYTES {
            return Ok(false);
        }
        write_at(&queue.file, &bytes, HEADER_BYTES + locked.header.queued_bytes)?;
        locked.set(Header { queued_bytes, ..locked.header })?;
        *chain = moved;
        Ok(true)
    }

    /// Whether another connection may have written since this was last asked.
    pub fn others_wrote(&self) -> Result<bool> {
        let Some(queue) = &self.queue else { return Ok(false) };
        if queue.header().is_ok_and(|header| queue.seen.get() == Some(header)) {
            return Ok(false);
        }
        // The lock waits out a change that is under way.
        let mut locked = queue.lock()?;
        self.drain(&mut locked)?;
        queue.seen.set(Some(locked.header));
        Ok(true)
    }

    /// Moves the queue into the database. Whatever reads events does this first.
    pub fn settle(&self) -> Result<()> {
        // Inside a transaction that is done already.
        if let Some(queue) = self.queue.as_ref().filter(|_| self.connection.is_autocommit())
            && !queue.header().is_ok_and(|header| header.queued_bytes == 0)
        {
            self.drain(&mut queue.lock()?)?;
        }
        Ok(())
    }

    /// Empties the queue and announces a change to the database, to be made while the lock is held.
    pub(crate) fn lock_for_change(&self) -> Result<Option<Locked<'_>>> {
        let Some(queue) = &self.queue else { return Ok(None) };
        let mut locked = queue.lock()?;
        self.drain(&mut locked)?;
        locked.set(Header { changes: locked.header.changes.wrapping_add(1), ..locked.header })?;
        Ok(Some(locked))
    }

    /// A row that does not continue its chain was moved before a kill, or torn by a power loss, and is left out.
    fn drain(&self, locked: &mut Locked<'_>) -> Result<()> {
        if locked.header.queued_bytes == 0 {
            return Ok(());
        }
        let mut bytes = vec![0; locked.header.queued_bytes.min(MOST_BYTES) as usize];
        read_at(&locked.queue.file, &mut bytes, HEADER_BYTES)?;
        let (transaction, mut rest, mut end) = (self.begin(None)?, bytes.as_slice(), Chain::start(0));
        while let Ok((Queued { row, conversation, hash }, after)) = postcard::take_from_bytes(rest) {
            if end.conversation != conversation {
                end = self.end_of(conversation)?;
            }
            let next = end.extended(&self.key, row.at, row.body.as_bytes(), row.prints);
            if next.hash == hash {
                self.insert_row(&next, &row)?;
                end = next;
            }
            rest = after;
        }
        transaction.commit()?;
        Ok(locked.set(Header { changes: locked.header.changes.wrapping_add(1), queued_bytes: 0 })?)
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
