//! What servers have said about themselves, and what of it is accepted.

use callgate_engine::{Finding, Timestamp};
use rusqlite::types::Type;
use rusqlite::{Row, params};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Result, Store};

/// One version of one thing that a server offered. Several versions can be accepted, since a server may describe a
/// tool differently to different hosts.
#[derive(Debug, Clone, PartialEq)]
pub struct Pin {
    /// Tells apart servers of the same name.
    pub identity: String,
    pub server: String,
    /// `tool:NAME`, `instructions` or `launch`.
    pub item: String,
    pub digest: String,
    pub accepted: bool,
    /// When this version was first offered.
    pub seen: Timestamp,
    /// With secrets masked.
    pub content: Value,
    /// Why it was withheld.
    pub findings: Vec<Finding>,
}

impl Pin {
    pub const INSTRUCTIONS: &str = "instructions";
    pub const LAUNCH: &str = "launch";

    pub fn tool_item(name: &str) -> String {
        format!("tool:{name}")
    }

    /// The tool's name, if this pins a tool.
    pub fn tool(&self) -> Option<&str> {
        self.item.strip_prefix("tool:")
    }
}

impl Store {
    /// The pins of one server, or of all, oldest first.
    pub fn pins(&self, identity: Option<&str>) -> Result<Vec<Pin>> {
        let condition = if identity.is_some() { "identity = ?" } else { "? IS NULL" };
        let columns = "identity, server, item, digest, accepted, seen, content, findings";
        self.all(&format!("SELECT {columns} FROM pins WHERE {condition} ORDER BY seen, rowid"), [identity], |row| {
            Ok(Pin {
                identity: row.get(0)?,
                server: row.get(1)?,
                item: row.get(2)?,
                digest: row.get(3)?,
                accepted: row.get(4)?,
                seen: row.get(5)?,
                content: json(row, 6)?,
                findings: json(row, 7)?,
            })
        })
    }

    /// The accepted tool names of every server but this one.
    pub fn foreign_tools(&self, server: &str) -> Result<Vec<String>> {
        let names = "SELECT DISTINCT substr(item, 6) FROM pins WHERE server != ? AND accepted AND item LIKE 'tool:%'";
        self.all(names, [server], |row| row.get(0))
    }

    /// Saves `pins`. Each replaces any version of its item that still waits, and what is accepted stays so.
    pub fn save_pins(&self, pins: &[Pin]) -> Result<()> {
        let transaction = self.write_transaction()?;
        for pin in pins {
            let Pin { identity, server, item, digest, accepted, seen, content, findings } = pin;
            let (content, findings) = (content.to_string(), serde_json::to_string(findings)?);
            transaction
                .prepare_cached("DELETE FROM pins WHERE identity = ? AND item = ? AND NOT accepted")?
                .execute([identity, item])?;
            transaction
                .prepare_cached("INSERT OR IGNORE INTO pins VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?
                .execute(params![identity, item, digest, server, accepted, seen, content, findings])?;
        }
        Ok(transaction.commit()?)
    }
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}
