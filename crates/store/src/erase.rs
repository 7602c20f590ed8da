//! Erasure and retention. Both remove whole conversations and leave a chained tombstone.

use callgate_engine::event::Body;
use callgate_engine::{Event, Timestamp};
use rusqlite::params;

use crate::{ConversationRow, Result, Store, StoreError};

const DAY: Timestamp = 24 * 60 * 60 * 1000;

impl Store {
    /// Erases the conversations that are not in quarantine, and returns those that are.
    pub fn erase(
        &self,
        conversations: Vec<ConversationRow>,
        cause: &str,
        at: Timestamp,
    ) -> Result<Vec<ConversationRow>> {
        self.connection.pragma_update(None, "secure_delete", true)?;
        let mut kept = Vec::new();
        for conversation in conversations {
            if !self.erase_one(&conversation, cause, at)? {
                kept.push(conversation);
            }
        }
        self.connection.pragma_update(None, "secure_delete", "FAST")?;
        // The write-ahead log still holds the old pages.
        for _ in 0..50 {
            if self.empty_side_file()? {
                return Ok(kept);
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        Err(StoreError::NotOverwritten)
    }

    fn erase_one(&self, conversation: &ConversationRow, cause: &str, at: Timestamp) -> Result<bool> {
        let id = conversation.id;
        // The fold is the slow part, so only its tail happens under the lock.
        let (mut state, mut chain, _) = self.load(id)?;
        let transaction = self.write_transaction()?;
        self.follow(&mut chain, |event| state.absorb(event))?;
        if state.breaker.quarantine.is_some() {
            return Ok(false);
        }
        let hide = "UPDATE conversations SET name = ?, user = '', erased = 1 WHERE id = ? AND NOT erased";
        if transaction.execute(hide, params![self.erased_name(&conversation.name), id])? == 1 {
            // The tombstone goes in first, so that the id of the newest event is never used again.
            let last_hash = blake3::Hash::from(chain.hash).to_string();
            let body = Body::Erased { conversation: id, events: chain.seq, last_hash, cause: cause.into() };
            self.insert(&mut self.end_of(Self::ERASURES)?, &Event { at, body, prints: Vec::new() })?;
            transaction.execute("DELETE FROM events WHERE conversation = ?", [id])?;
            transaction.execute("DELETE FROM bindings WHERE name = ?", [&conversation.name])?;
        }
        transaction.commit()?;
        self.remove_snapshot(id)?;
        Ok(true)
    }

    /// Erases what has been idle for `days`. It looks once a day, whichever process asks.
    pub fn apply_retention(&self, days: u32, now: Timestamp) -> Result<()> {
        let today = format!("{} {days}", now / DAY);
        if days == 0 || self.meta("retention")?.as_ref() == Some(&today) {
            return Ok(());
        }
        let cutoff = now - Timestamp::from(days) * DAY;
        let mut expired = self.conversations()?;
        expired.retain(|conversation| conversation.last_at < cutoff);
        if !expired.is_empty() {
            self.erase(expired, "retention", now)?;
        }
        let transaction = self.write_transaction()?;
        transaction.execute("DELETE FROM bindings WHERE at < ?", [cutoff])?;
        transaction.execute("DELETE FROM spending WHERE at < ?", [cutoff.min(now - 32 * DAY)])?;
        transaction.execute("INSERT OR REPLACE INTO meta VALUES ('retention', ?)", [today])?;
        transaction.commit()
    }
}
