//! What servers have said about themselves, and what of it is accepted.

use callgate_engine::{Finding, Timestamp};
use serde_json::Value;

use crate::database::{Cell, params};
use crate::{Result, Store};

const COLUMNS: &str = "identity, item, digest, server, accepted, seen, content, findings";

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
        match identity {
            Some(identity) => self.pins_where("identity = ?1", params![identity]),
            None => self.pins_where("TRUE", &[]),
        }
    }

    /// The pins of one item on any server, oldest first.
    pub fn pins_of_item(&self, item: &str) -> Result<Vec<Pin>> {
        // The inner query reads only the key's index, and so none of the other definitions.
        self.pins_where("rowid IN (SELECT rowid FROM pins WHERE item = ?1)", params![item])
    }

    /// The pins that await a person, oldest first.
    pub fn waiting_pins(&self) -> Result<Vec<Pin>> {
        self.pins_where("NOT accepted", &[])
    }

    /// The accepted versions of one item, oldest first.
    pub fn accepted_pins(&self, identity: &str, item: &str) -> Result<Vec<Pin>> {
        self.pins_where("identity = ?1 AND item = ?2 AND accepted", params![identity, item])
    }

    /// As [`accepted_pins`](Self::accepted_pins), without reading their content.
    pub fn accepted_digests(&self, identity: &str, item: &str) -> Result<Vec<String>> {
        let digests = "SELECT digest FROM pins WHERE identity = ?1 AND item = ?2 AND accepted";
        self.database.all(digests, params![identity, item], |row| row.text(0))
    }

    /// The accepted programs of all servers with this name, oldest first.
    pub fn accepted_programs(&self, server: &str) -> Result<Vec<Pin>> {
        self.pins_where("server = ?1 AND item = ?2 AND accepted", params![server, Pin::PROGRAM])
    }

    fn pins_where(&self, condition: &str, params: &[Cell<'_>]) -> Result<Vec<Pin>> {
        self.database.all(
            &format!("SELECT {COLUMNS} FROM pins WHERE {condition} ORDER BY seen, rowid"),
            params,
            |row| {
                Ok(Pin {
                    identity: row.text(0)?,
                    item: row.text(1)?,
                    digest: row.text(2)?,
                    server: row.text(3)?,
                    accepted: row.integer(4)? != 0,
                    seen: row.integer(5)?,
                    content: serde_json::from_slice(row.bytes(6)?)?,
                    findings: serde_json::from_slice(row.bytes(7)?)?,
                })
            },
        )
    }

    /// The accepted tool names of all servers with this name.
    pub fn accepted_tools(&self, server: &str) -> Result<Vec<String>> {
        let names = "SELECT DISTINCT substr(item, 6) FROM pins WHERE server = ?1 AND accepted AND item LIKE 'tool:%'";
        self.database.all(names, params![server], |row| row.text(0))
    }

    /// The accepted tool names of every server with another name.
    pub fn foreign_tools(&self, identity: &str, server: &str) -> Result<Vec<String>> {
        // Two ranges of the key step over the server's own rows, which each further page of its list would read again.
        let side = |order| {
            format!(
                "SELECT substr(item, 6) FROM pins WHERE identity {order} ?1 AND server != ?2 AND accepted AND item LIKE 'tool:%'"
            )
        };
        self.database.all(&format!("{} UNION {}", side('<'), side('>')), params![identity, server], |row| row.text(0))
    }

    /// Saves what a server offers now. Each pin replaces any version of its item that still waits.
    pub fn save_pins(&self, pins: &[Pin]) -> Result<()> {
        let transaction = self.write_transaction("pins")?;
        for pin in pins {
            let waiting = "DELETE FROM pins WHERE identity = ?1 AND item = ?2 AND NOT accepted";
            self.database.execute(waiting, params![&pin.identity, &pin.item])?;
            self.insert_pin(pin, pin.accepted, "NOTHING")?;
        }
        transaction.commit()
    }

    /// Accepts these versions. One that has arrived since goes on waiting.
    pub fn accept_pins(&self, pins: &[Pin]) -> Result<()> {
        let transaction = self.write_transaction("pins")?;
        let replace = "UPDATE SET server = ?4, accepted = ?5, seen = ?6, content = ?7, findings = ?8";
        pins.iter().try_for_each(|pin| self.insert_pin(pin, true, replace))?;
        transaction.commit()
    }

    /// Forgets these versions, unless they have been accepted.
    pub fn dismiss_pins(&self, pins: &[Pin]) -> Result<()> {
        let transaction = self.write_transaction("pins")?;
        for pin in pins {
            let waiting = "DELETE FROM pins WHERE identity = ?1 AND item = ?2 AND digest = ?3 AND NOT accepted";
            self.database.execute(waiting, params![&pin.identity, &pin.item, &pin.digest])?;
        }
        transaction.commit()
    }

    fn insert_pin(&self, pin: &Pin, accepted: bool, on_conflict: &str) -> Result<()> {
        let Pin { identity, server, item, digest, seen, content, findings, .. } = pin;
        let (content, findings) = (content.to_string(), serde_json::to_string(findings)?);
        let insert = format!(
            "INSERT INTO pins ({COLUMNS}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT (identity, item, digest) DO {on_conflict}"
        );
        let row = params![identity, item, digest, server, accepted, *seen, &content, &findings];
        self.database.execute(&insert, row).map(drop)
    }
}
