//! The hash-chained event log, in SQLite or PostgreSQL.
//!
//! Many processes share one log. Each conversation is its own chain, and an event is appended only at the
//! position that its writer expects, so two writers can never both spend the same approval or budget.

mod activity;
mod append;
mod conversations;
mod database;
mod erase;
mod index;
mod pins;
#[cfg(feature = "postgres")]
mod postgres;
mod read;
mod records;
mod snapshots;
mod sqlite;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod verify;

use callgate_engine::event::Seq;
use callgate_engine::{Event, Key};

pub use activity::Hour;
pub use append::{Appended, Chain};
pub use conversations::{ConversationId, ConversationRow, Glance};
use database::Database;
pub use pins::Pin;
pub use read::Filter;
pub use snapshots::effort;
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
    database: Box<dyn Database>,
    key: Key,
}

impl Store {
    fn new(database: impl Database + 'static, key: &Key) -> Result<Self> {
        let store = Self { database: Box::new(database), key: key.clone() };
        if store.database.meta("key")? == Some(key_check(key)) { Ok(store) } else { Err(StoreError::OtherKey) }
    }

    /// Connects to the log in the PostgreSQL database at `url`, creating its tables if they are missing.
    #[cfg(feature = "postgres")]
    pub fn connect(url: &str, key: &Key) -> Result<Self> {
        Self::new(postgres::Postgres::connect(url, key)?, key)
    }

    #[cfg(not(feature = "postgres"))]
    pub fn connect(_: &str, _: &Key) -> Result<Self> {
        Err(StoreError::Server("this build lacks the `postgres` feature".into()))
    }

    /// For a connection that no call waits for: a statement may then take minutes.
    #[must_use]
    pub fn patient(self) -> Self {
        self.database.be_patient();
        self
    }
}

fn key_check(key: &Key) -> String {
    key.hash("key check", b"").to_string()
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Database(#[from] rusqlite::Error),
    #[error("PostgreSQL: {0}")]
    Server(String),
    #[error("a value in it is damaged")]
    Damaged,
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("an event cannot be read or written: {0}")]
    Event(#[from] serde_json::Error),
    #[error("it has format {0}, which only a newer Callgate can read")]
    Newer(i64),
    #[error(
        "it was made with another key; restore its `key` file or CALLGATE_KEY, which all who share a log must share, \
         or move the log away to start afresh"
    )]
    OtherKey,
    #[error("its file was deleted or replaced; restart the server to begin a new one")]
    Moved,
    #[error("another process has kept it locked")]
    Locked,
    #[error("the erased events stay on disk until another process has finished reading")]
    NotOverwritten,
}

pub type Result<T> = std::result::Result<T, StoreError>;
