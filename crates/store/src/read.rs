//! Looking back.

use std::ops::ControlFlow;

use callgate_engine::event::{Body, Seq};
use callgate_engine::{Event, Timestamp};
use rusqlite::{OptionalExtension, Params, Row, params};

use crate::{ConversationId, Entry, EventId, Result, Store};

const ENTRIES: &str = "SELECT events.id, conversation, name, seq, at, body
                       FROM events CROSS JOIN conversations ON conversations.id = conversation";

/// Narrows a walk over the log by what its indexes and raw text can answer.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub after: EventId,
    pub conversation: Option<ConversationId>,
    pub since: Option<Timestamp>,
    /// Only events with findings.
    pub flagged: bool,
    /// Only events whose JSON holds this text.
    pub containing: Option<String>,
    pub newest_first: bool,
}

impl Store {
    /// Passes each matching entry, without its fingerprints, to `visit` until that breaks.
    pub fn walk(&self, filter: &Filter, mut visit: impl FnMut(Entry) -> ControlFlow<()>) -> Result<()> {
        self.settle_if_possible();
        let (conversation, order) = match filter.conversation {
            Some(_) => ("conversation = ?2", "seq"),
            None => ("?2 IS NULL", "events.id"),
        };
        let flagged = if filter.flagged { "AND flagged" } else { "" };
        let direction = if filter.newest_first { "DESC" } else { "" };
        let mut select = self.connection.prepare_cached(&format!(
            "{ENTRIES} WHERE events.id > ?1 AND {conversation} {flagged} AND at >= ?3
               AND (?4 IS NULL OR instr(body, ?4)) ORDER BY {order} {direction}"
        ))?;
        let since = filter.since.unwrap_or(Timestamp::MIN);
        let mut rows = select.query(params![filter.after, filter.conversation, since, filter.containing])?;
        while let Some(row) = rows.next()?
            && visit(entry(row)?).is_continue()
        {}
        Ok(())
    }

    pub fn entry(&self, id: EventId) -> Result<Option<Entry>> {
        self.settle_if_possible();
        self.optional(&format!("{ENTRIES} WHERE events.id = ?"), [id], entry)
    }

    pub fn entry_at(&self, conversation: ConversationId, seq: Seq) -> Result<Option<Entry>> {
        self.settle_if_possible();
        self.optional(&format!("{ENTRIES} WHERE conversation = ? AND seq = ?"), [conversation, seq as i64], entry)
    }

    /// The id of the newest event, or 0.
    pub fn last_id(&self) -> Result<EventId> {
        self.settle_if_possible();
        Ok(self.connection.query_row("SELECT coalesce(max(id), 0) FROM events", [], |row| row.get(0))?)
    }

    /// A full disk must not hide the events that are in the database already.
    fn settle_if_possible(&self) {
        let _ = self.settle();
    }

    pub(crate) fn optional<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }
}

/// One unreadable event must not hide the rest of the log.
fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let body = serde_json::from_slice(row.get_ref(5)?.as_bytes().unwrap_or_default())
        .unwrap_or_else(|error| Body::Forgotten { cause: format!("this event is damaged: {error}") });
    Ok(Entry {
        id: row.get(0)?,
        conversation: row.get(1)?,
        conversation_name: row.get(2)?,
        seq: row.get::<_, i64>(3)? as Seq,
        event: Event { at: row.get(4)?, body, prints: Vec::new() },
    })
}
