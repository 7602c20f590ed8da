//! The files by which separate processes agree on which dialog shows. A lock ends with its process, so none goes stale.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Home;

/// How long a question that has had its dialog gets no other.
const MARK_LIFE: Duration = Duration::from_hours(24);
/// Nobody answers a longer queue, and each dialog in it is a process.
const MOST_WAITING: usize = 8;

/// A folder with a file for each question. It is locked while its dialog shows or waits.
pub(super) struct Marks(PathBuf);

pub(super) enum Claim {
    New(File),
    Showing,
    /// It has been shown, or too many are waiting.
    Refused,
}

impl Marks {
    pub(super) fn of(home: &Home) -> io::Result<Self> {
        let folder = home.folder().join("dialogs");
        fs::create_dir_all(&folder).map(|()| Self(folder))
    }

    /// `is_new` says that an earlier question of this name is over.
    pub(super) fn claim(&self, name: &str, is_new: bool) -> io::Result<Claim> {
        let (_alone, path) = (locked(&self.0.with_extension("claim"))?, self.0.join(name));
        if is_locked(&path) {
            return Ok(Claim::Showing);
        }
        if !is_new && is_recent(&path) {
            return Ok(Claim::Refused);
        }
        let mut waiting = 0;
        for mark in fs::read_dir(&self.0)?.flatten().map(|entry| entry.path()) {
            if is_locked(&mark) {
                waiting += 1;
            } else if !is_recent(&mark) {
                fs::remove_file(mark)?;
            }
        }
        Ok(if waiting < MOST_WAITING { Claim::New(locked(&path)?) } else { Claim::Refused })
    }

    /// No other dialog shows until the file is dropped.
    pub(super) fn wait_for_turn(&self) -> io::Result<File> {
        locked(&self.0.with_extension("turn"))
    }
}

fn locked(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    file.lock().map(|()| file)
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}

fn is_recent(path: &Path) -> bool {
    let modified = fs::metadata(path).and_then(|file| file.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age < MARK_LIFE))
}
