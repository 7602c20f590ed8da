//! Appending to a conversation's chain, and following it.

use callgate_engine::event::{Body, Order, Seq};
use callgate_engine::{Charge, Event, Key, Meter, Timestamp};
use serde::{Deserialize, Serialize};

use crate::database::{Database, Purpose, Row, params};
use crate::{ConversationId, EventId, Result, Store, StoreError};

/// Fingerprints make some events large.
const PAGE: i64 = 256;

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

    /// From a row that starts with `seq` and `hash`.
    pub(crate) fn at(conversation: ConversationId, row: &dyn Row) -> Result<Self> {
        let hash = row.bytes(1)?.try_into().map_err(|_| StoreError::Damaged)?;
        Ok(Self { conversation, seq: row.integer(0)? as Seq, hash })
    }

    pub(crate) fn end_of(conversation: ConversationId, database: &dyn Database) -> Result<Self> {
        let last = "SELECT seq, hash FROM events WHERE conversation = ?1 ORDER BY seq DESC LIMIT 1";
        let end = database.optional(last, params![conversation], |row| Self::at(conversation, row))?;
        Ok(end.unwrap_or(Self::start(conversation)))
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
        let mut moved = chain.clone();
        let appended = match charges {
            [] => self.with_change(|| self.insert(&mut moved, event))?,
            _ => self.insert_charged(&mut moved, event, charges)?,
        };
        *chain = moved;
        Ok(appended)
    }

    fn insert_charged(&self, chain: &mut Chain, event: &Event, charges: &[Charge]) -> Result<Appended> {
        let transaction = self.database.transaction(Purpose::Write, self.lock_for_change()?)?;
        // All writers take the meters in one order, so that none waits for one that waits for it.
        let mut charges: Vec<_> = charges.iter().collect();
        charges.sort_by_key(|charge| &charge.meter.name);
        for Charge { meter, amount, booked_at, limit } in charges {
            self.database.lock(&meter.name)?;
            if let Some(limit) = limit
                && self.spent(meter)? + amount > *limit
            {
                return Ok(Appended::Outrun);
            }
            let book = "INSERT INTO spending VALUES (?1, ?2, ?3)
                        ON CONFLICT (meter, at) DO UPDATE SET amount = spending.amount + ?3";
            self.database.execute(book, params![&meter.name, *booked_at, *amount])?;
        }
        let appended = self.insert(chain, event)?;
        if let Appended::Done(_) = appended {
            transaction.commit()?;
        }
        Ok(appended)
    }

    /// Adds `event` after `chain`, and moves `chain` on. The caller has the right to change the database.
    pub(crate) fn insert(&self, chain: &mut Chain, event: &Event) -> Result<Appended> {
        let body = serde_json::to_string(&event.body)?;
        let next = chain.extended(&self.key, event.at, body.as_bytes(), &event.prints);
        let appended = self.database.add_event(&next, &EventRow::of(event, &body))?;
        if let Appended::Done(_) = appended {
            *chain = next;
        }
        Ok(appended)
    }

    pub fn spent(&self, meter: &Meter) -> Result<f64> {
        let total = "SELECT coalesce(sum(amount), 0.0) FROM spending WHERE meter = ?1 AND at >= ?2";
        Ok(self.database.optional(total, params![&meter.name, meter.since], |row| row.real(0))?.unwrap_or_default())
    }

    /// Passes each event after `chain` to `absorb`, and moves `chain` to the end.
    ///
    /// An event that is missing or unreadable arrives as [`Body::Forgotten`], or among the orders as a stop, so that a
    /// damaged log fails safe.
    pub fn follow(&self, chain: &mut Chain, mut absorb: impl FnMut(&Event)) -> Result<()> {
        self.settle()?;
        let later =
            "SELECT seq, hash, at, body, prints FROM events WHERE conversation = ?1 AND seq > ?2 ORDER BY seq LIMIT ?3";
        loop {
            let mut count = 0;
            self.database.query(later, params![chain.conversation, chain.seq as i64, PAGE], &mut |row| {
                let (next, at) = (Chain::at(chain.conversation, row)?, row.integer(2)?);
                let forgotten = || in_place_of_lost(next.conversation);
                for _ in chain.seq + 1..next.seq {
                    absorb(&Event { at, body: forgotten(), prints: Vec::new() });
                }
                let body = row.bytes(3).ok().and_then(|body| serde_json::from_slice(body).ok());
                absorb(&Event { at, body: body.unwrap_or_else(forgotten), prints: row.bytes(4)?.into() });
                (*chain, count) = (next, count + 1);
                Ok(())
            })?;
            if count < PAGE {
                return Ok(());
            }
        }
    }
}

/// The strictest thing that a lost event of `conversation` can have meant.
fn in_place_of_lost(conversation: ConversationId) -> Body {
    if conversation != Store::ORDERS {
        return Body::Forgotten { cause: "the log is damaged".into() };
    }
    let reason = "an order in the audit log cannot be read; see `callgate audit verify`".into();
    Body::Order { order: Order::Stop { reason }, by: "Callgate".into() }
}

/// An event as the database holds it.
#[derive(Serialize, Deserialize)]
pub(crate) struct EventRow<'a> {
    pub(crate) at: Timestamp,
    pub(crate) flagged: bool,
    pub(crate) body: &'a str,
    #[serde(with = "serde_bytes")]
    pub(crate) prints: &'a [u8],
}

impl<'a> EventRow<'a> {
    pub(crate) fn of(event: &'a Event, body: &'a str) -> Self {
        Self { at: event.at, flagged: !event.body.findings().is_empty(), body, prints: &event.prints }
    }
}
