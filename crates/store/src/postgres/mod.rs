//! The log in PostgreSQL, which any number of machines share.

mod address;
mod link;
mod url;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use callgate_engine::Key;
use callgate_engine::event::Seq;

use crate::append::EventRow;
use crate::conversations::RESERVED;
use crate::database::{Cell, Database, Purpose, Row, params};
use crate::{Appended, Chain, ConversationId, EventId, Glance, Result, Store, StoreError, key_check};
use address::Address;
use link::Link;

/// The format of the tables and of the events in them.
const FORMAT: i64 = 2;
/// The writer of every event whose id is a multiple of this brings the index up to date.
const INDEX_EVERY: EventId = 8 * crate::index::BLOCK;

pub(crate) struct Postgres {
    link: Link,
    url: String,
    key: Key,
}

impl Postgres {
    pub(crate) fn connect(url: &str, key: &Key) -> Result<Self> {
        let postgres = Self { link: Link::new(Address::parse(url)?), url: url.into(), key: key.clone() };
        if !postgres.has_tables()? {
            postgres.create_tables()?;
        }
        match <dyn Database>::meta(&postgres, "format")?.and_then(|format| format.parse().ok()) {
            Some(FORMAT) => Ok(postgres),
            Some(newer) => Err(StoreError::Newer(newer)),
            None => Err(StoreError::Damaged),
        }
    }

    fn has_tables(&self) -> Result<bool> {
        let count = "SELECT count(*) FROM pg_tables WHERE schemaname = 'callgate' AND tablename = 'meta'";
        Ok(<dyn Database>::number(self, count, &[])? != 0)
    }

    fn create_tables(&self) -> Result<()> {
        let database: &dyn Database = self;
        let transaction = database.transaction(Purpose::Write, None)?;
        self.lock("schema")?;
        if self.has_tables()? {
            return Ok(());
        }
        // Even `IF NOT EXISTS` needs the right to create one, which a role that was given the schema may lack.
        if database.number("SELECT count(*) FROM pg_namespace WHERE nspname = 'callgate'", &[])? == 0 {
            self.link.run_script("CREATE SCHEMA callgate")?;
        }
        self.link.run_script(include_str!("schema.sql"))?;
        database.set_meta("format", &FORMAT.to_string())?;
        database.set_meta("key", &key_check(&self.key))?;
        RESERVED.iter().try_for_each(|name| self.add_conversation(name, "").map(drop))?;
        transaction.commit()
    }

    /// Without the key, nobody can make a chain seem to end earlier than it does.
    fn seal(&self, end: &Chain) -> [u8; 32] {
        self.key.hasher("head").update(&end.conversation.to_le_bytes()).update(&end.hash).finalize().into()
    }

    fn index_in_background(&self) {
        static IS_RUNNING: AtomicBool = AtomicBool::new(false);
        if IS_RUNNING.swap(true, Ordering::Relaxed) {
            return;
        }
        let (url, key) = (self.url.clone(), self.key.clone());
        // After a failure, the next search does this work.
        let _ = thread::Builder::new().name("index".into()).spawn(move || {
            let _ = Store::connect(&url, &key).and_then(|store| store.update_index());
            IS_RUNNING.store(false, Ordering::Relaxed);
        });
    }
}

impl Database for Postgres {
    fn query(&self, sql: &str, params: &[Cell<'_>], visit: &mut dyn FnMut(&dyn Row) -> Result<()>) -> Result<()> {
        self.link.query(sql, params)?.iter().try_for_each(|row| visit(row))
    }

    fn execute(&self, sql: &str, params: &[Cell<'_>]) -> Result<u64> {
        self.link.execute(sql, params)
    }

    fn begin(&self, purpose: Purpose) -> Result<()> {
        self.link.begin(match purpose {
            Purpose::Write => "BEGIN",
            Purpose::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        })
    }

    fn end(&self, commit: bool) -> Result<()> {
        self.link.end(if commit { "COMMIT" } else { "ROLLBACK" })
    }

    fn lock(&self, subject: &str) -> Result<()> {
        self.execute("SELECT pg_advisory_xact_lock(hashtextextended('callgate ' || ?1, 0))", params![subject]).map(drop)
    }

    fn add_conversation(&self, name: &str, user: &str) -> Result<ConversationId> {
        let id = <dyn Database>::number(self, "SELECT coalesce(max(id), 0) + 1 FROM conversations", &[])?;
        let insert = r#"INSERT INTO conversations (id, name, "user", seal) VALUES (?1, ?2, ?3, ?4)"#;
        self.execute(insert, params![id, name, user, &self.seal(&Chain::start(id))[..]])?;
        Ok(id)
    }

    fn add_event(&self, place: &Chain, row: &EventRow<'_>) -> Result<Appended> {
        let insert = "WITH moved AS (
                          UPDATE conversations SET head = ?2, seal = ?8 WHERE id = ?1 AND head = ?2 - 1 AND NOT erased
                          RETURNING id
                      )
                      INSERT INTO events (conversation, seq, at, hash, flagged, body, prints)
                      SELECT id, ?2, ?3, ?4, ?5, ?6, ?7 FROM moved RETURNING id";
        let (Chain { conversation, seq, hash }, seal) = (place, self.seal(place));
        let values =
            params![*conversation, *seq as i64, row.at, &hash[..], row.flagged, row.body, row.prints, &seal[..]];
        let database: &dyn Database = self;
        if let Some(id) = database.optional(insert, values, |row| row.integer(0))? {
            if id % INDEX_EVERY == 0 {
                self.index_in_background();
            }
            return Ok(Appended::Done(id));
        }
        let state = "SELECT head, EXISTS (SELECT FROM events WHERE conversation = ?1 AND seq = head)
                     FROM conversations WHERE id = ?1 AND NOT erased";
        match database.optional(state, params![*conversation], |row| Ok((row.integer(0)?, row.integer(1)? != 0)))? {
            None => Ok(Appended::Gone),
            // Following the chain would never reach its head.
            Some((1.., false)) => Err(StoreError::Damaged),
            Some(_) => Ok(Appended::Outrun),
        }
    }

    /// Ids are drawn before their commit, so this waits for the transactions that may hold one.
    fn last_id(&self) -> Result<EventId> {
        let database: &dyn Database = self;
        let drawn = database.number("SELECT last_value FROM events_id_seq WHERE is_called", &[])?;
        let writing = "SELECT virtualtransaction FROM pg_locks
                       WHERE relation = 'events'::regclass AND mode = 'RowExclusiveLock' AND pid != pg_backend_pid()
                         AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        let writers = || database.all(writing, &[], |row| row.text(0));
        let (mut waited_for, started) = (writers()?, Instant::now());
        while !waited_for.is_empty() {
            if started.elapsed() > self.link.patience() {
                return Err(StoreError::Locked);
            }
            thread::sleep(Duration::from_millis(1));
            let current = writers()?;
            waited_for.retain(|writer| current.contains(writer));
        }
        Ok(drawn)
    }

    fn losses(&self, ends: &BTreeMap<ConversationId, Chain>, _: u64) -> Result<Vec<String>> {
        let (mut problems, mut next) = (Vec::new(), 1);
        self.query("SELECT id, erased, seal FROM conversations ORDER BY id", &[], &mut |row| {
            let id = row.integer(0)?;
            if id != next {
                problems.push(format!("conversation {next} was removed without a tombstone"));
            }
            if row.integer(1)? == 0 && row.bytes(2)? != self.seal(ends.get(&id).unwrap_or(&Chain::start(id))) {
                problems.push(format!("the last events of conversation {id} were removed without a tombstone"));
            }
            next = id + 1;
            Ok(())
        })?;
        Ok(problems)
    }

    fn glance(&self, host: &str, conversation: &str) -> Result<Option<Glance>> {
        let select = "SELECT id, head, name, '' FROM conversations WHERE id = 1
                      UNION ALL SELECT id, head, name, '' FROM conversations WHERE name IN (?1, ?2) AND NOT erased AND id > 2
                      UNION ALL (SELECT 0, 0, name, kind FROM bindings WHERE host = ?1 ORDER BY at)";
        let mut glance = Glance::default();
        self.query(select, params![host, conversation], &mut |row| {
            let (head, name) = (row.integer(1)? as Seq, row.text(2)?);
            match row.integer(0)? {
                0 => glance.bound.push((row.text(3)?, name)),
                Store::ORDERS => glance.orders = head,
                id => {
                    glance.unnamed |= name == host;
                    glance.conversation = glance.conversation.or((name == conversation).then_some((id, head)));
                }
            }
            Ok(())
        })?;
        Ok(Some(glance))
    }

    fn be_patient(&self) {
        self.link.be_patient();
    }
}
