//! Where the last run stopped.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use callgate_store::{EventId, Store};

/// A file with the id up to which events have been printed.
pub struct Bookmark<'a>(pub &'a Path);

impl Bookmark<'_> {
    pub fn read(&self, store: &Store) -> Result<Option<EventId>> {
        let (file, text) = match fs::read_to_string(self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => (self.0.display(), read.with_context(|| format!("cannot read {}", self.0.display()))?),
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        let id = (!text.is_empty()).then(|| text.parse()).transpose();
        let id = id.with_context(|| format!("{file} does not hold an event's id"))?;
        ensure!(id <= Some(store.last_id()?), "{file} is ahead of this log; delete it to start from the first event");
        Ok(id)
    }

    pub fn write(&self, id: EventId) -> Result<()> {
        let write = || -> io::Result<()> {
            let path = std::path::absolute(self.0)?;
            let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            writeln!(draft, "{id}")?;
            Ok(draft.persist(path).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", self.0.display()))
    }
}
