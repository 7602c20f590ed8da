//! Applying a copy's changes to the real folders.

use std::collections::HashSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, symlink};
use std::path::Path;

use super::changes::Difference;
use crate::CopyError;
use crate::watch::Stamp;

/// `differences` are sorted by path, and `made` is when the copy was made.
pub fn apply(differences: &[Difference], made: (i64, i64)) -> Result<(), CopyError> {
    let deletions = || differences.iter().filter(|it| it.after.is_none());
    let deleted: HashSet<&Path> = deletions().map(|it| it.path.as_path()).collect();
    let written: HashSet<&Path> = differences.iter().map(|it| it.path.as_path()).collect();
    let conflicts = differences.iter().filter(|Difference { path, before, .. }| {
        // What replaces a deleted entry is judged by that deletion.
        let replaces = before.is_none() && path.ancestors().any(|it| deleted.contains(it));
        let parent = path.parent().filter(|parent| !written.contains(parent));
        let parent_moved = parent.is_some_and(|parent| !parent.canonicalize().is_ok_and(|real| real == parent));
        let stamp = before.as_ref().map(Stamp::of);
        parent_moved || (!replaces && (Stamp::at(path) != stamp || stamp.is_some_and(|stamp| stamp.changed > made)))
    });
    let conflicts: Vec<_> = conflicts.map(|it| it.path.clone()).collect();
    if !conflicts.is_empty() {
        return Err(CopyError::Conflicts(conflicts));
    }

    let at =
        |path: &Path, outcome: io::Result<()>| outcome.map_err(|cause| CopyError::Partial { path: path.into(), cause });
    for Difference { path, before, .. } in deletions().rev() {
        let is_folder = before.as_ref().is_some_and(Metadata::is_dir);
        at(path, if is_folder { fs::remove_dir(path) } else { fs::remove_file(path) })?;
    }
    let writes = || differences.iter().filter_map(|it| Some((it, it.after.as_ref()?)));
    for (difference, (source, after)) in writes() {
        at(&difference.path, write(difference, source, after))?;
    }
    // Last, because a folder's new mode may forbid filling it.
    for (Difference { path, .. }, (_, after)) in writes().rev().filter(|(_, (_, after))| after.is_dir()) {
        at(path, fs::set_permissions(path, after.permissions()))?;
    }
    Ok(())
}

/// Pipes and sockets belong to the run that made them, and are left out.
fn write(Difference { path, before, .. }: &Difference, source: &Path, after: &Metadata) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    if after.is_dir() && before.is_none() {
        fs::create_dir(path)?;
    } else if after.is_symlink() {
        let target = source.read_link()?;
        tempfile::Builder::new().make_in(folder, |link| symlink(&target, link))?.persist(path)?;
    } else if after.is_file() {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        io::copy(&mut File::open(source)?, file.as_file_mut())?;
        if let Some(before) = before {
            // Only root can keep another user's ownership.
            let _ = fchown(file.as_file(), Some(before.uid()), Some(before.gid()));
        }
        // Set-user-id and set-group-id bits do not leave the copy.
        file.as_file().set_permissions(Permissions::from_mode(after.mode() & 0o777))?;
        file.as_file().set_modified(after.modified()?)?;
        file.persist(path)?;
    }
    Ok(())
}
