//! Opening and creating the log.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use callgate_engine::Key;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::checkpoint::Checkpoints;
use crate::queue::Queue;
use crate::{Result, Store, StoreError};

/// The format of the tables and of the events in them.
const FORMAT: i64 = 1;
/// A commit checksums and copies whole pages, and most events are a few hundred bytes.
const SETUP: &str = "PRAGMA page_size = 2048; PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL";
pub(crate) const LOCK_PATIENCE: Duration = Duration::from_secs(5);
pub(crate) const LOCK_RETRY: Duration = Duration::from_micros(200);

impl Store {
    /// Opens the log at `path`, creating it readable by its owner alone.
    pub fn open(path: &Path, key: &Key) -> Result<Self> {
        create_private(path)?;
        Self::prepare(connect(path, LOCK_PATIENCE)?, Some((path.into(), FileIdentity::of(path)?)), key)
    }

    /// A log that lasts as long as this value.
    pub fn in_memory(key: &Key) -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?, None, key)
    }

    fn prepare(mut connection: Connection, file: Option<(PathBuf, FileIdentity)>, key: &Key) -> Result<Self> {
        let key_check = key.hash("key check", b"").to_string();
        match format(&connection)? {
            0 => create_tables(&mut connection, &key_check)?,
            FORMAT => {}
            newer => return Err(StoreError::Newer(newer)),
        }
        let queue = file.as_ref().map(|(path, _)| Queue::open(path)).transpose()?;
        let store = Self { connection, file, key: key.clone(), checkpoints: Checkpoints::default(), queue };
        if store.meta("key")? != Some(key_check) {
            return Err(StoreError::OtherKey);
        }
        store.survive_power_loss(false)?;
        Ok(store)
    }

    /// Either way a commit survives a killed process, and a power loss never damages the file.
    pub fn survive_power_loss(&self, wanted: bool) -> Result<()> {
        Ok(self.connection.pragma_update(None, "synchronous", if wanted { "FULL" } else { "NORMAL" })?)
    }

    /// SQLite goes on writing to a deleted file, where nobody would ever find the events.
    pub fn check_in_place(&self) -> Result<()> {
        let Some((path, identity)) = &self.file else { return Ok(()) };
        if identity.is_at(path) && self.queue.iter().all(Queue::is_in_place) { Ok(()) } else { Err(StoreError::Moved) }
    }

    pub(crate) fn meta(&self, name: &str) -> Result<Option<String>> {
        self.optional("SELECT value FROM meta WHERE name = ?", [name], |row| row.get(0))
    }
}

/// A connection that waits for a lock for up to `patience`.
pub(crate) fn connect(path: &Path, patience: Duration) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    // SQLite's own handler soon sleeps for many milliseconds, while a commit takes microseconds.
    connection.busy_handler(Some(move |tries: i32| {
        thread::sleep(LOCK_RETRY);
        LOCK_RETRY * tries.unsigned_abs() < patience
    }))?;
    // Both would put a flush to disk on the path of a call; see `checkpoint`.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -512")?;
    // Otherwise a page that is split keeps copies of its rows, which erasing those rows would miss.
    connection.pragma_update(None, "secure_delete", "FAST")?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}

fn format(connection: &Connection) -> Result<i64> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

fn create_tables(connection: &mut Connection, key_check: &str) -> Result<()> {
    // Changing the journal mode fails at once, without the busy handler, while another process does the same.
    let started = Instant::now();
    while let Err(error) = connection.execute_batch(SETUP) {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > LOCK_PATIENCE {
            return Err(error.into());
        }
        thread::sleep(LOCK_RETRY);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if format(&transaction)? == 0 {
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.execute("INSERT INTO meta VALUES ('key', ?)", [key_check])?;
        transaction.execute_batch(crate::conversations::RESERVE)?;
        transaction.pragma_update(None, "user_version", FORMAT)?;
    }
    Ok(transaction.commit()?)
}

/// SQLite gives its side files the permissions of this one.
fn create_private(path: &Path) -> io::Result<()> {
    // An existing file is never opened here: closing it would drop this process's locks on it.
    match private_options().create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// For writing a file that only its owner can read.
pub(crate) fn private_options() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Tells a file from another that took its name. Windows lets nobody replace an open file.
#[derive(PartialEq, Eq)]
pub(crate) struct FileIdentity(#[cfg(unix)] u64);

impl FileIdentity {
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|now| now == *self)
    }

    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let _metadata = fs::metadata(path)?;
        Ok(Self(
            #[cfg(unix)]
            std::os::unix::fs::MetadataExt::ino(&_metadata),
        ))
    }
}
