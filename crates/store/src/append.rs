//! Appending to a conversation's chain, and following it.

use std::ops::Deref;

use callgate_engine::event::{Body, Seq};
use callgate_engine::{Charge, Event, Key, Meter, Timestamp};
use rusqlite::{Connection, ErrorCode, params};

use crate::{ConversationId, EventId, Result, Store, StoreError};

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
    /// With the id of the last event.
    Done(EventId),
    /// Another writer came first, with an event or a charge: follow the chain and decide again.
    Outrun,
    /// The conversation was erased.
    Gone,
}

impl Store {
    /// Commits `events` and `charges` together, directly after `chain`, and moves `chain` on.
    pub fn append(&mut self, chain: &mut Chain, events: &[&Event], charges: &[Charge]) -> Result<Appended> {
        let transaction = (events.len() + charges.len() > 1).then(|| self.write_transaction()).transpose()?;
        for Charge { meter, amount, booked_at, limit } in charges {
            if let Some(limit) = limit
                && self.spent(meter)? + amount > *limit
            {
                return Ok(Appended::Outrun);
            }
            let book = "INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + ?3";
            self.connection.prepare_cached(book)?.execute(params![meter.name, booked_at, amount])?;
        }
        let (mut moved, mut written) = (chain.clone(), 0);
        for event in events {
            match insert(&self.connection, &self.key, &mut moved, event)? {
                (Appended::Done(_), bytes) => written += bytes,
                (stale, _) => return Ok(stale),
            }
        }
        transaction.map(Writing::commit).transpose()?;
        *chain = moved;
        self.count_written(written);
        Ok(Appended::Done(self.connection.last_insert_rowid()))
    }

    pub(crate) fn write_transaction(&self) -> Result<Writing<'_>> {
        self.connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        Ok(Writing(&self.connection))
    }

    pub fn spent(&self, meter: &Meter) -> Result<f64> {
        let mut total =
            self.connection.prepare_cached("SELECT total(amount) FROM spending WHERE meter = ? AND at >= ?")?;
        Ok(total.query_row(params![meter.name, meter.since], |row| row.get(0))?)
    }

    /// Whether another connection has committed since this was last asked.
    pub fn others_wrote(&mut self) -> Result<bool> {
        let commits = self.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        Ok(std::mem::replace(&mut self.foreign_commits, commits) != commits)
    }

    /// Passes each event after `chain` to `absorb`, and moves `chain` to the end.
    ///
    /// An event that is missing or unreadable arrives as [`Body::Forgotten`], so that a damaged log fails safe.
    pub fn follow(&self, chain: &mut Chain, mut absorb: impl FnMut(&Event)) -> Result<()> {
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
pub(crate) struct Writing<'c>(&'c Connection);

impl Writing<'_> {
    pub(crate) fn commit(self) -> Result<()> {
        self.prepare_cached("COMMIT")?.execute([])?;
        Ok(())
    }
}

impl Deref for Writing<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        if !self.is_autocommit() {
            let _ = self.execute_batch("ROLLBACK");
        }
    }
}

/// One statement, so that a lone event needs no transaction. Also returns the bytes written.
pub(crate) fn insert(
    connection: &Connection,
    key: &Key,
    chain: &mut Chain,
    event: &Event,
) -> Result<(Appended, usize)> {
    let body = serde_json::to_string(&event.body)?;
    let next = chain.extended(key, event.at, body.as_bytes(), &event.prints);
    let flagged = !event.body.findings().is_empty();
    // An erased conversation yields no row, hence a null. `OR FAIL` spares SQLite a statement journal.
    let mut insert = connection.prepare_cached(
        "INSERT OR FAIL INTO events (conversation, seq, at, hash, flagged, body, prints)
         VALUES ((SELECT id FROM conversations WHERE id = ? AND NOT erased), ?, ?, ?, ?, ?, ?)",
    )?;
    match insert.execute(params![next.conversation, next.seq as i64, event.at, next.hash, flagged, body, event.prints])
    {
        Ok(_) => {
            *chain = next;
            Ok((Appended::Done(connection.last_insert_rowid()), body.len() + event.prints.len()))
        }
        Err(rusqlite::Error::SqliteFailure(error, _)) if error.code == ErrorCode::ConstraintViolation => {
            let gone = error.extended_code.get() == rusqlite::ffi::SQLITE_CONSTRAINT_NOTNULL;
            Ok((if gone { Appended::Gone } else { Appended::Outrun }, 0))
        }
        Err(error) => Err(StoreError::Database(error)),
    }
}
