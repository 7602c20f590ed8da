//! Empty folders that carry a Landlock rule from the start.
//!
//! A ruleset cannot grow, and the broker can open a file for the server but cannot start a program for it. So a
//! program in a folder that is new in the home folder, as on the first run of `npx`, could never start. A rule
//! follows its folder when that is moved, so the broker moves one of these into place instead of making a new one.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::Confinement;

const COUNT: usize = 16;

#[derive(Default)]
pub struct Spares(Vec<PathBuf>);

impl Spares {
    /// Makes them on the home folder's file system, inside a folder that removes the unused ones.
    pub fn make(confinement: &Confinement) -> Option<(TempDir, Self)> {
        let device = |path: &Path| fs::metadata(path).ok().map(|metadata| metadata.dev());
        let home = device(confinement.home.as_ref()?)?;
        let places = confinement.scratch.iter().cloned().chain([std::env::temp_dir(), "/var/tmp".into()]);
        let pool = places.filter(|place| device(place) == Some(home)).find_map(|place| private_folder(&place).ok())?;
        let paths = (0..COUNT).map(|number| pool.path().join(number.to_string()));
        let spares = paths.filter(|path| fs::create_dir(path).is_ok()).collect();
        Some((pool, Self(spares)))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    /// Offers one to `place`, and says whether it was taken.
    pub fn offer(&mut self, place: impl FnOnce(&Path) -> bool) -> bool {
        self.0.pop_if(|spare| place(spare)).is_some()
    }
}

pub fn private_folder(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix("callgate-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent.canonicalize()?)
}
