//! Facts about files.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

use callgate_engine::{Timestamp, Tree};
use globset::{Glob, GlobMatcher};

use super::{git, text};

/// As on Linux.
const MOST_LINKS: usize = 40;
/// A little past the highest threshold that a policy can set.
const MOST_COUNTED: u64 = 10_100;
const MOST_MATCHES: usize = 10_000;
const MOST_VISITED: usize = 50_000;

/// Resolves `..` and symlinks. A link to nothing still leads somewhere, since writing to it creates its target.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let (mut real, mut links) = (PathBuf::new(), 0);
    follow(path, &mut real, &mut links)?;
    Ok(real)
}

fn follow(path: &Path, real: &mut PathBuf, links: &mut usize) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Prefix(_) | Component::RootDir => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                // These lead to the descriptors of whoever asks, which is not the server.
                if real.starts_with("/dev/fd")
                    || real.parent() == Some(Path::new("/dev")) && name.as_encoded_bytes().starts_with(b"std")
                {
                    continue;
                }
                if let Ok(target) = fs::read_link(&real) {
                    *links += 1;
                    if *links > MOST_LINKS {
                        return Err(io::Error::other("its symbolic links go round in a circle"));
                    }
                    real.pop();
                    follow(&target, real, links)?;
                }
            }
        }
    }
    Ok(())
}

/// One component of a pattern.
enum Step<'p> {
    Name(&'p str),
    Wildcard(GlobMatcher, &'p str),
    AnyDepth,
}

/// The matches of a shell pattern, each in its real folder. As with `find`, hidden names match after a `**`.
/// A final `/.` resolves the matches themselves, and marks folders with a final `/`.
pub fn glob(pattern: &str) -> io::Result<Vec<String>> {
    let step = |name| match name {
        "**" => Step::AnyDepth,
        _ if !name.contains(['*', '?', '[', '{']) => Step::Name(name),
        _ => Glob::new(name).map_or(Step::Name(name), |glob| Step::Wildcard(glob.compile_matcher(), name)),
    };
    let steps: Vec<_> = pattern.split('/').filter(|name| !name.is_empty()).map(step).collect();
    let finds = steps.iter().any(|step| matches!(step, Step::AnyDepth));
    let resolves = pattern.ends_with("/.");
    let too_many = || io::Error::other("it covers too many files to check");
    let (mut matches, mut visited) = (Vec::new(), 0);
    let mut open = VecDeque::from([(PathBuf::from("/"), 0)]);
    while let Some((path, at)) = open.pop_front() {
        let Some(step) = steps.get(at) else {
            if path.symlink_metadata().is_ok() {
                matches.push(text(&path) + if resolves && path.is_dir() { "/" } else { "" });
            }
            continue;
        };
        if let Step::Name(name) = step {
            let real = real_path(&path).unwrap_or(path);
            open.push_back((if *name == "." { real } else { real.join(name) }, at + 1));
            continue;
        }
        if matches!(step, Step::AnyDepth) {
            open.push_back((path.clone(), at + 1));
        }
        for entry in fs::canonicalize(&path).and_then(fs::read_dir).into_iter().flatten().flatten() {
            visited += 1;
            match step {
                Step::AnyDepth if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
                    open.push_back((entry.path(), at))
                }
                Step::Wildcard(matcher, written) => {
                    let name = entry.file_name();
                    if (finds || written.starts_with('.') || !is_hidden(&name)) && matcher.is_match(&name) {
                        open.push_back((entry.path(), at + 1));
                    }
                }
                _ => {}
            }
            if visited > MOST_VISITED {
                return Err(too_many());
            }
        }
    }
    if matches.len() > MOST_MATCHES { Err(too_many()) } else { Ok(matches) }
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// Counts what lies at and below `path`, without following symlinks.
pub fn tree(path: &Path) -> io::Result<Tree> {
    let top = match path.symlink_metadata() {
        Ok(top) => top,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
        Err(_) => return Ok(Tree::default()),
    };
    let mut tree = Tree { items: 1, folder: top.is_dir(), oldest: made_at(&top), ..Tree::default() };
    if !tree.folder {
        return Ok(tree);
    }
    tree.ignored = path.join("CACHEDIR.TAG").exists() || path.join("pyvenv.cfg").exists() || git::ignores(path);
    let mut open = vec![path.to_owned()];
    while let Some(folder) = open.pop().filter(|_| !tree.ignored) {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            tree.items += 1;
            tree.oldest = tree.oldest.min(made_at(&metadata));
            tree.repository |= entry.file_name() == ".git";
            if tree.items > MOST_COUNTED {
                return Ok(tree);
            } else if metadata.is_dir() {
                open.push(entry.path());
            }
        }
    }
    Ok(tree)
}

/// The time of birth, which neither editing nor moving a file changes.
fn made_at(metadata: &fs::Metadata) -> Timestamp {
    let age = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    age.and_then(|age| age.as_millis().try_into().ok()).unwrap_or(0)
}
