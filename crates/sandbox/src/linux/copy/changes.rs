//! Reading an overlay's upper layer as changes to the real folder.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::noise::Noise;
use crate::{Change, ChangeKind};

const LARGEST_TEXT: u64 = 1 << 20;
/// After this much text, further changes are listed without their content.
const MOST_TEXT: usize = 16 << 20;

/// One path that differs. A change of type is a deletion and a creation.
#[derive(Debug)]
pub struct Difference {
    pub path: PathBuf,
    pub before: Option<Metadata>,
    /// Where the new version is, and its metadata as the command left it.
    pub after: Option<(PathBuf, Metadata)>,
}

pub fn compare(upper: &Path, original: &Path, found: &mut Vec<Difference>) -> io::Result<()> {
    // With each folder: whether the real one exists, and whether the copy hides the real one's entries.
    let mut pending = vec![(upper.to_owned(), original.to_owned(), true, false)];
    while let Some((upper, original, is_real, hides)) = pending.pop() {
        fs::set_permissions(&upper, Permissions::from_mode(0o700))?;
        let hides = hides || is_opaque(&upper);
        if is_real && hides {
            for entry in fs::read_dir(&original)? {
                let entry = entry?;
                if upper.join(entry.file_name()).symlink_metadata().is_err() {
                    deleted(entry.path(), entry.metadata()?, found)?;
                }
            }
        }
        for entry in fs::read_dir(&upper)? {
            let entry = entry?;
            let (source, after, path) = (entry.path(), entry.metadata()?, original.join(entry.file_name()));
            let mut before = path.symlink_metadata().ok().filter(|_| is_real);
            let is_whiteout = after.file_type().is_char_device();
            if let Some(replaced) = before.take_if(|before| is_whiteout || before.file_type() != after.file_type()) {
                deleted(path.clone(), replaced, found)?;
            }
            if after.is_dir() {
                pending.push((source.clone(), path.clone(), before.is_some(), hides));
            } else if after.is_file() && after.mode() & 0o400 == 0 {
                fs::set_permissions(&source, Permissions::from_mode(0o400))?;
            }
            // A file that was only opened for writing is in the upper layer too.
            let is_same = before.as_ref().is_some_and(|before| {
                before.mode() == after.mode() && same_content(&path, before, &source, &after).unwrap_or(false)
            });
            if !is_whiteout && !is_same {
                found.push(Difference { path, before, after: Some((source, after)) });
            }
        }
    }
    Ok(())
}

pub fn describe(differences: &[Difference], noise: &Noise) -> Vec<Change> {
    let mut kept = 0;
    let describe = |difference @ Difference { path, before, after }: &Difference| {
        let (kind, metadata) = match (before, after) {
            (before, None) => (ChangeKind::Deleted, before.as_ref()),
            (None, Some((_, after))) => (ChangeKind::Created, Some(after)),
            (Some(_), Some((_, after))) => (ChangeKind::Changed, Some(after)),
        };
        let (is_folder, is_noise) = (metadata.is_some_and(Metadata::is_dir), noise.excuses(path, kind));
        let (notes, texts) = if is_noise || kept > MOST_TEXT { Default::default() } else { content(difference) };
        kept += texts.iter().flatten().map(String::len).sum::<usize>();
        Change { path: path.clone(), kind, is_folder, notes, texts, is_noise }
    };
    differences.iter().map(describe).collect()
}

/// The notes and the texts of a [`Change`].
fn content(Difference { path, before, after }: &Difference) -> (String, Option<[String; 2]>) {
    let (mut notes, mut texts) = (String::new(), None);
    let Some((source, after)) = after else { return (notes, texts) };
    if let Some(before) = before.as_ref().filter(|before| before.mode() != after.mode()) {
        notes += &format!("mode {:o} becomes {:o}\n", before.mode() & 0o7777, after.mode() & 0o7777);
    }
    if after.is_symlink() {
        notes.extend(source.read_link().map(|target| format!("link to {target:?}\n")));
    } else if after.is_file() {
        let old = before.as_ref().map_or(Some(String::new()), |before| text_of(path, before));
        texts = old.zip(text_of(source, after)).map(Into::into);
        notes.extend(texts.is_none().then(|| format!("binary or large content, {} bytes\n", after.len())));
    }
    (notes, texts)
}

fn text_of(path: &Path, metadata: &Metadata) -> Option<String> {
    (metadata.len() <= LARGEST_TEXT).then(|| fs::read_to_string(path).ok())?.filter(|text| !text.contains('\0'))
}

/// Records a path and everything beneath it as deleted.
fn deleted(path: PathBuf, metadata: Metadata, found: &mut Vec<Difference>) -> io::Result<()> {
    let mut pending = vec![(path, metadata)];
    while let Some((path, metadata)) = pending.pop() {
        if metadata.is_dir() {
            for entry in fs::read_dir(&path)? {
                let entry = entry?;
                pending.push((entry.path(), entry.metadata()?));
            }
        }
        found.push(Difference { path, before: Some(metadata), after: None });
    }
    Ok(())
}

/// A folder that was removed and made again carries this mark.
fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}

fn same_content(path: &Path, before: &Metadata, source: &Path, after: &Metadata) -> io::Result<bool> {
    if after.is_symlink() {
        return Ok(path.read_link()? == source.read_link()?);
    }
    if !after.is_file() || before.len() != after.len() {
        return Ok(!after.is_file());
    }
    let (mut old, mut new) = (BufReader::new(File::open(path)?), BufReader::new(File::open(source)?));
    loop {
        let (left, right) = (old.fill_buf()?, new.fill_buf()?);
        let common = left.len().min(right.len());
        if common == 0 || left[..common] != right[..common] {
            return Ok(left.is_empty() && right.is_empty());
        }
        old.consume(common);
        new.consume(common);
    }
}
