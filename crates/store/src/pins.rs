//! What servers have said about themselves, and what of it is accepted.

use callgate_engine::{Finding, Timestamp};
use rusqlite::types::Type;
use rusqlite::{Connection, Params, Row, params};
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
    /// `tool:NAME`, `instructions`, `launch` or `program`.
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
    /// The version that runs.
    pub const LAUNCH: &str = "launch";
    /// What runs under a name that the user gave, in one project.
    pub const PROGRAM: &str = "program";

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
        self.pins_where(if identity.is_some() { "identity = ?" } else { "? IS NULL" }, [identity])
    }

    /// The pins that await a person, oldest first.
    pub fn waiting_pins(&self) -> Result<Vec<Pin>> {
        self.pins_where("NOT accepted", [])
    }

    /// The accepted versions of one item, oldest first.
    pub fn accepted_pins(&self, identity: &str, item: &str) -> Result<Vec<Pin>> {
        self.pins_where("identity = ? AND item = ? AND accepted", [identity, item])
    }

    /// As [`accepted_pins`](Self::accepted_pins), without reading their content.
    pub fn accepted_digests(&self, identity: &str, item: &str) -> Result<Vec<String>> {
        let digests = "SELECT digest FROM pins WHERE identity = ? AND item = ? AND accepted";
        self.all(digests, [identity, item], |row| row.get(0))
    }

    /// The accepted programs of all servers with this name, oldest first.
    pub fn accepted_programs(&self, server: &str) -> Result<Vec<Pin>> {
        self.pins_where("server = ? AND item = ? AND accepted", [server, Pin::PROGRAM])
    }

    fn pins_where(&self, condition: &str, params: impl Params) -> Result<Vec<Pin>> {
        let columns = "identity, server, item, digest, accepted, seen, content, findings";
        self.all(&format!("SELECT {columns} FROM pins WHERE {condition} ORDER BY seen, rowid"), params, |row| {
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

    /// The accepted tool names of every server with another name.
    pub fn foreign_tools(&self, identity: &str, server: &str) -> Result<Vec<String>> {
        // Two ranges of the key step over the server's own rows, which each further page of its list would read again.
        let side = |order| {
            format!(
                "SELECT substr(item, 6) FROM pins WHERE identity {order} ?1 AND server != ?2 AND accepted AND item LIKE 'tool:%'"
            )
        };
        self.all(&format!("{} UNION {}", side('<'), side('>')), [identity, server], |row| row.get(0))
    }

    /// Saves what a server offers now. Each pin replaces any version of its item that still waits.
    pub fn save_pins(&self, pins: &[Pin]) -> Result<()> {
        let transaction = self.write_transaction()?;
        for pin in pins {
            transaction
                .prepare_cached("DELETE FROM pins WHERE identity = ? AND item = ? AND NOT accepted")?
                .execute([&pin.identity, &pin.item])?;
            insert(&transaction, "IGNORE", pin, pin.accepted)?;
        }
        transaction.commit()
    }

    /// Accepts these versions. One that has arrived since goes on waiting.
    pub fn accept_pins(&self, pins: &[Pin]) -> Result<()> {
        let transaction = self.write_transaction()?;
        pins.iter().try_for_each(|pin| insert(&transaction, "REPLACE", pin, true))?;
        transaction.commit()
    }

    /// Forgets these versions, unless they have been accepted.
    pub fn dismiss_pins(&self, pins: &[Pin]) -> Result<()> {
        let transaction = self.write_transaction()?;
        for pin in pins {
            transaction
                .prepare_cached("DELETE FROM pins WHERE identity = ? AND item = ? AND digest = ? AND NOT accepted")?
                .execute([&pin.identity, &pin.item, &pin.digest])?;
        }
        transaction.commit()
    }
}

fn insert(transaction: &Connection, on_conflict: &str, pin: &Pin, accepted: bool) -> Result<()> {
    let Pin { identity, server, item, digest, seen, content, findings, .. } = pin;
    let (content, findings) = (content.to_string(), serde_json::to_string(findings)?);
    transaction
        .prepare_cached(&format!("INSERT OR {on_conflict} INTO pins VALUES (?, ?, ?, ?, ?, ?, ?, ?)"))?
        .execute(params![identity, item, digest, server, accepted, seen, content, findings])?;
    Ok(())
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}
