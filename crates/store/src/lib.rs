//! The hash-chained event log, in SQLite.
//!
//! Many processes share one file. Each conversation is its own chain, and an event is appended only at the
//! position that its writer expects, so two writers can never both spend the same approval or budget.

mod append;
mod checkpoint;
mod conversations;
mod erase;
mod open;
mod pins;
mod queue;
mod read;
mod snapshots;
#[cfg(test)]
mod tests;
mod verify;

use std::path::PathBuf;

use callgate_engine::event::Seq;
use callgate_engine::{Event, Key};

pub use append::{Appended, Chain};
pub use conversations::{ConversationId, ConversationRow};
pub use pins::Pin;
pub use read::Filter;
pub use verify::Verification;

/// An event's id in the whole log. People name decisions by it.
pub type EventId = i64;

/// An event with its place in the log.
#[derive(Debug, Clone)]
pub struct Entry {
    pub id: EventId,
    pub conversation: ConversationId,
    pub conversation_name: String,
    pub seq: Seq,
    pub event: Event,
}

/// One connection to the log.
pub struct Store {
    connection: rusqlite::Connection,
    /// `None` in memory.
    file: Option<(PathBuf, open::FileIdentity)>,
    key: Key,
    checkpoints: checkpoint::Checkpoints,
    /// `None` in memory.
    queue: Option<queue::Queue>,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Database(#[from] rusqlite::Error),
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("an event cannot be read or written: {0}")]
    Event(#[from] serde_json::Error),
    #[error("it has format {0}, which only a newer Callgate can read")]
    Newer(i64),
    #[error("it was made with another key; restore the `key` file beside it, or move the log away to start afresh")]
    OtherKey,
    #[error("its file was deleted or replaced; restart the server to begin a new one")]
    Moved,
    #[error("another process has kept it locked")]
    Locked,
    #[error("the erased events stay on disk until another process has finished reading")]
    NotOverwritten,
}

pub type Result<T> = std::result::Result<T, StoreError>;
