//! Appending to a conversation's chain, and following it.

use std::ops::Deref;

use callgate_engine::event::{Body, Seq};
use callgate_engine::{Charge, Event, Key, Meter, Timestamp};
use rusqlite::{Connection, ErrorCode, params};
use serde::{Deserialize, Serialize};

use crate::queue::Locked;
use crate::{ConversationId, EventId, Result, Store, StoreError};

/// About what one commit adds to the write-ahead log besides its rows.
const COMMIT_BYTES: usize = 5 << 10;

pub(crate) type Hash = [u8; 32];

/// How far a reader or writer has come in one conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chain {
    pub conversation: ConversationId,
    pub(crate) seq: Seq,
    pub(crate) hash: Hash,
}

impl Chain {
    /// The position before the first event.
    pub fn start(conversation: ConversationId) -> Self {
        Self { conversation, seq: 0, hash: [0; 32] }
    }

    pub fn seq(&self) -> Seq {
        self.seq
    }

    /// The position after one more event.
    pub(crate) fn extended(&self, key: &Key, at: Timestamp, body: &[u8], prints: &[u8]) -> Self {
        let mut hasher = key.hasher("chain");
        hasher.update(&self.hash);
        for number in [self.conversation, self.seq as i64 + 1, at, body.len() as i64] {
            hasher.update(&number.to_le_bytes());
        }
        Self { seq: self.seq + 1, hash: hasher.update(body).update(prints).finalize().into(), ..*self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Appended {
    Done(EventId),
    /// Another writer came first, with an event or a charge: follow the chain and decide again.
    Outrun,
    /// The conversation was erased.
    Gone,
}

impl Store {
    /// Commits `event` and `charges` together, directly after `chain`, and moves `chain` on.
    pub fn append(&self, chain: &mut Chain, event: &Event, charges: &[Charge]) -> Result<Appended> {
        let transaction = self.write_transaction()?;
        for Charge { meter, amount, booked_at, limit } in charges {
            if let Some(limit) = limit
                && self.spent(meter)? + amount > *limit
            {
                return Ok(Appended::Outrun);
            }
            let book = "INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + ?3";
            self.connection.prepare_cached(book)?.execute(params![meter.name, booked_at, amount])?;
        }
        let mut moved = chain.clone();
        let appended = self.insert(&mut moved, event)?;
        if let Appended::Done(_) = appended {
            transaction.commit()?;
            *chain = moved;
        }
        Ok(appended)
    }

    /// Every change to the database is made in one of these.
    pub(crate) fn write_transaction(&self) -> Result<Writing<'_>> {
        self.begin(self.lock_for_change()?)
    }

    pub(crate) fn begin<'s>(&'s self, lock: Option<Locked<'s>>) -> Result<Writing<'s>> {
        self.connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        self.count_written(COMMIT_BYTES);
        Ok(Writing { connection: &self.connection, _lock: lock })
    }

    /// Adds `event` after `chain`, inside a transaction, and moves `chain` on.
    pub(crate) fn insert(&self, chain: &mut Chain, event: &Event) -> Result<Appended> {
        let body = serde_json::to_string(&event.body)?;
        let next = chain.extended(&self.key, event.at, body.as_bytes(), &event.prints);
        let appended = self.insert_row(&next, &Row::of(event, &body))?;
        if let Appended::Done(_) = appended {
            *chain = next;
        }
        Ok(appended)
    }

    pub(crate) fn insert_row(&self, place: &Chain, row: &Row<'_>) -> Result<Appended> {
        self.count_written(row.body.len() + row.prints.len());
        // An erased conversation yields no row, hence a null. `OR FAIL` spares SQLite a statement journal.
        let mut insert = self.connection.prepare_cached(
            "INSERT OR FAIL INTO events (conversation, seq, at, hash, flagged, body, prints)
             VALUES ((SELECT id FROM conversations WHERE id = ? AND NOT erased), ?, ?, ?, ?, ?, ?)",
        )?;
        let Chain { conversation, seq, hash } = place;
        match insert.execute(params![conversation, *seq as i64, row.at, hash, row.flagged, row.body, row.prints]) {
            Ok(_) => Ok(Appended::Done(self.connection.last_insert_rowid())),
            Err(rusqlite::Error::SqliteFailure(error, _)) if error.code == ErrorCode::ConstraintViolation => {
                let gone = error.extended_code.get() == rusqlite::ffi::SQLITE_CONSTRAINT_NOTNULL;
                Ok(if gone { Appended::Gone } else { Appended::Outrun })
            }
            Err(error) => Err(StoreError::Database(error)),
        }
    }

    pub(crate) fn end_of(&self, conversation: ConversationId) -> Result<Chain> {
        let last = "SELECT seq, hash FROM events WHERE conversation = ? ORDER BY seq DESC LIMIT 1";
        let end = self.optional(last, [conversation], |row| {
            Ok(Chain { conversation, seq: row.get::<_, i64>(0)? as u64, hash: row.get(1)? })
        })?;
        Ok(end.unwrap_or(Chain::start(conversation)))
    }

    pub fn spent(&self, meter: &Meter) -> Result<f64> {
        let mut total =
            self.connection.prepare_cached("SELECT total(amount) FROM spending WHERE meter = ? AND at >= ?")?;
        Ok(total.query_row(params![meter.name, meter.since], |row| row.get(0))?)
    }

    /// Passes each event after `chain` to `absorb`, and moves `chain` to the end.
    ///
    /// An event that is missing or unreadable arrives as [`Body::Forgotten`], so that a damaged log fails safe.
    pub fn follow(&self, chain: &mut Chain, mut absorb: impl FnMut(&Event)) -> Result<()> {
        self.settle()?;
        let mut later = self.connection.prepare_cached(
            "SELECT seq, hash, at, body, prints FROM events WHERE conversation = ? AND seq > ? ORDER BY seq",
        )?;
        let mut rows = later.query(params![chain.conversation, chain.seq as i64])?;
        while let Some(row) = rows.next()? {
            let (seq, at) = (row.get::<_, i64>(0)? as Seq, row.get(2)?);
            let forgotten = || Body::Forgotten { cause: "the log is damaged".into() };
            for _ in chain.seq + 1..seq {
                absorb(&Event { at, body: forgotten(), prints: Vec::new() });
            }
            let body = row.get_ref(3)?.as_bytes().ok().and_then(|body| serde_json::from_slice(body).ok());
            absorb(&Event { at, body: body.unwrap_or_else(forgotten), prints: row.get(4)? });
            (chain.seq, chain.hash) = (seq, row.get(1)?);
        }
        Ok(())
    }
}

/// A write transaction, rolled back unless it is committed. Unlike rusqlite's, it compiles its statements only once.
pub(crate) struct Writing<'s> {
    connection: &'s Connection,
    _lock: Option<Locked<'s>>,
}

impl Writing<'_> {
    pub(crate) fn commit(self) -> Result<()> {
        self.prepare_cached("COMMIT")?.execute([])?;
        Ok(())
    }
}

impl Deref for Writing<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        if !self.is_autocommit() {
            let _ = self.execute_batch("ROLLBACK");
        }
    }
}

/// An event as the database holds it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Row<'a> {
    pub(crate) at: Timestamp,
    flagged: bool,
    pub(crate) body: &'a str,
    #[serde(with = "serde_bytes")]
    pub(crate) prints: &'a [u8],
}

impl<'a> Row<'a> {
    pub(crate) fn of(event: &'a Event, body: &'a str) -> Self {
        Self { at: event.at, flagged: !event.body.findings().is_empty(), body, prints: &event.prints }
    }
}
