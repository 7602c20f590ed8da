//! Conversations by name, and what runs under each host process.

use callgate_engine::event::Body;
use callgate_engine::{Event, Timestamp};
use rusqlite::params;

use crate::{Chain, Result, Store};

pub type ConversationId = i64;

/// The two chains that belong to no agent.
pub(crate) const RESERVE: &str =
    "INSERT INTO conversations (id, name, user) VALUES (1, 'orders', ''), (2, 'erasures', '')";

/// A conversation that is not erased.
#[derive(Debug, Clone)]
pub struct ConversationRow {
    pub id: ConversationId,
    pub name: String,
    pub user: String,
    pub events: u64,
    /// The time of its last event.
    pub last_at: Timestamp,
}

impl Store {
    /// The chain of people's standing orders.
    pub const ORDERS: ConversationId = 1;
    /// The chain of tombstones.
    pub const ERASURES: ConversationId = 2;

    pub fn find_conversation(&self, name: &str) -> Result<Option<ConversationId>> {
        self.optional("SELECT id FROM conversations WHERE name = ? AND NOT erased AND id > 2", [name], |row| row.get(0))
    }

    /// Finds or creates a conversation. One that takes the name of an erased one starts by saying so.
    pub fn open_conversation(&self, name: &str, user: &str, at: Timestamp) -> Result<ConversationId> {
        let transaction = self.write_transaction()?;
        if let Some(id) = self.find_conversation(name)? {
            return Ok(id);
        }
        transaction.execute("INSERT INTO conversations (name, user) VALUES (?, ?)", [name, user])?;
        let id = transaction.last_insert_rowid();
        if self.was_erased(name)? {
            let body = Body::Forgotten { cause: "its earlier events were erased".into() };
            self.insert(&mut Chain::start(id), &Event { at, body, prints: Vec::new() })?;
        }
        transaction.commit()?;
        Ok(id)
    }

    pub fn was_erased(&self, name: &str) -> Result<bool> {
        let erased = "SELECT 1 FROM conversations WHERE name = ? AND erased";
        Ok(self.optional(erased, [self.erased_name(name)], |_| Ok(()))?.is_some())
    }

    pub(crate) fn erased_name(&self, name: &str) -> String {
        self.key.hash("erased", name.as_bytes()).to_string()
    }

    /// Every agent conversation, oldest first.
    pub fn conversations(&self) -> Result<Vec<ConversationRow>> {
        self.settle()?;
        self.all(
            "SELECT c.id, name, user, seq, at FROM conversations c JOIN events ON conversation = c.id
               AND seq = (SELECT max(seq) FROM events WHERE conversation = c.id)
             WHERE c.id > 2 AND NOT erased ORDER BY c.id",
            [],
            |row| {
                let events = row.get::<_, i64>(3)? as u64;
                Ok(ConversationRow {
                    id: row.get(0)?,
                    name: row.get(1)?,
                    user: row.get(2)?,
                    events,
                    last_at: row.get(4)?,
                })
            },
        )
    }

    /// Notes that `name`, a thing of this `kind`, runs under the process `host`.
    pub fn bind(&self, host: &str, kind: &str, name: &str, at: Timestamp) -> Result<()> {
        let transaction = self.write_transaction()?;
        transaction.execute("INSERT OR REPLACE INTO bindings VALUES (?, ?, ?, ?)", params![host, kind, name, at])?;
        transaction.commit()
    }

    pub fn unbind(&self, host: &str, kind: &str, name: &str) -> Result<()> {
        let transaction = self.write_transaction()?;
        transaction.execute("DELETE FROM bindings WHERE host = ? AND kind = ? AND name = ?", [host, kind, name])?;
        transaction.commit()
    }

    /// The names of this `kind` under `host`, oldest first.
    pub fn bound(&self, host: &str, kind: &str) -> Result<Vec<String>> {
        self.all("SELECT name FROM bindings WHERE host = ? AND kind = ? ORDER BY at", [host, kind], |row| row.get(0))
    }
}
