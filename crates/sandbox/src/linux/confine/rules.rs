//! A tree of allowed and denied paths, in which the longest match decides.

use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};

/// Where a resolved path stands. A depth counts the components of a prefix, the root included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// Denied, by the rule for the prefix of this depth.
    Denied(usize),
    /// Allowed, but with a denied path beneath it. A Landlock rule here would allow that too, so there is none.
    Split,
    /// Allowed with everything beneath it, as is its prefix of this depth.
    Free(usize),
}

/// A path that no rule covers is allowed.
#[derive(Debug, Default, Clone)]
pub struct Rules {
    allows: Option<bool>,
    holds_denied: bool,
    children: Vec<(OsString, Rules)>,
}

impl Rules {
    pub fn set(&mut self, path: &Path, allows: bool) {
        self.set_below(&mut path.iter(), allows);
    }

    pub fn standing(&self, path: &Path) -> Standing {
        let mut node = Some(self);
        let (mut standing, mut exact) = (Standing::Split, true);
        for (name, depth) in path.iter().zip(1..) {
            let Some(parent) = node else { break };
            // Some file systems ignore case, so a denial does too. A grant must match exactly.
            node = parent.child(|child| child == name).or_else(|| {
                exact = false;
                parent.child(|child| child.eq_ignore_ascii_case(name))
            });
            standing = match (node.and_then(|node| node.allows).filter(|allows| exact || !allows), standing) {
                (Some(false), _) => Standing::Denied(depth),
                (None, Standing::Denied(_)) | (_, Standing::Free(_)) => standing,
                _ if node.is_some_and(|node| node.holds_denied) => Standing::Split,
                _ => Standing::Free(depth),
            };
        }
        standing
    }

    /// Every path that the tree names, parents first.
    pub fn named(&self) -> Vec<(PathBuf, Option<bool>)> {
        let mut named = Vec::new();
        let mut pending = vec![(PathBuf::new(), self)];
        while let Some((path, node)) = pending.pop() {
            for (name, child) in &node.children {
                named.push((path.join(name), child.allows));
                pending.push((path.join(name), child));
            }
        }
        named
    }

    fn child(&self, matches: impl Fn(&OsStr) -> bool) -> Option<&Self> {
        self.children.iter().find(|(name, _)| matches(name)).map(|(_, child)| child)
    }

    fn set_below(&mut self, names: &mut std::path::Iter<'_>, allows: bool) {
        let Some(name) = names.next() else {
            self.allows = Some(allows);
            return;
        };
        let index = self.children.iter().position(|(child, _)| child == name).unwrap_or_else(|| {
            self.children.push((name.to_owned(), Self::default()));
            self.children.len() - 1
        });
        self.children[index].1.set_below(names, allows);
        self.holds_denied = self.children.iter().any(|(_, child)| child.holds_denied || child.allows == Some(false));
    }
}

/// The first `depth` components of `path`.
pub fn prefix(path: &Path, depth: usize) -> PathBuf {
    path.iter().take(depth).collect()
}

/// The path as it reads before each link in it is followed, and last as it really is. It need not exist.
pub fn spellings(path: &Path) -> Vec<PathBuf> {
    spellings_by(path, |step| step.read_link().ok())
}

/// As [`spellings`], with `target_of` telling where a link leads.
pub fn spellings_by(path: &Path, mut target_of: impl FnMut(&Path) -> Option<PathBuf>) -> Vec<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut found = Vec::new();
    let mut rest = path.to_owned();
    'restart: loop {
        let mut real = PathBuf::new();
        let mut parts = rest.components();
        while let Some(part) = parts.next() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if let Some(target) = target_of(&real).filter(|_| found.len() < MAX_LINKS) {
                found.push(real.join(parts.as_path()).components().collect());
                rest = real.with_file_name("").join(target).join(parts.as_path());
                continue 'restart;
            }
        }
        found.push(real);
        return found;
    }
}

pub fn resolved(path: &Path) -> PathBuf {
    spellings(path).pop().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_agrees_with_a_plain_list() {
        let mut random = fastrand::Rng::with_seed(7);
        let path = |random: &mut fastrand::Rng| -> PathBuf {
            ["/"].into_iter().chain((0..random.usize(..4)).map(|_| ["a", "b", "ab"][random.usize(..3)])).collect()
        };
        for _ in 0..500 {
            let list: std::collections::HashMap<_, _> = (0..6).map(|_| (path(&mut random), random.bool())).collect();
            let mut rules = Rules::default();
            list.iter().for_each(|(path, allows)| rules.set(path, *allows));
            let allowed = |path: &Path| path.ancestors().find_map(|path| list.get(path)).is_none_or(|allows| *allows);
            let free =
                |path: &Path| allowed(path) && !list.iter().any(|(rule, allows)| !allows && rule.starts_with(path));
            for asked in (0..20).map(|_| path(&mut random)) {
                match rules.standing(&asked) {
                    Standing::Denied(depth) => assert!(!allowed(&asked) && !list[&prefix(&asked, depth)]),
                    Standing::Split => assert!(allowed(&asked) && !free(&asked)),
                    Standing::Free(depth) => {
                        let top = prefix(&asked, depth);
                        assert!(free(&top) && !top.parent().is_some_and(free));
                    }
                }
            }
        }
    }

    #[test]
    fn denials_ignore_case_and_grants_do_not() {
        let mut rules = Rules::default();
        rules.set(Path::new("/h/keys"), false);
        rules.set(Path::new("/h/keys/open"), true);
        assert_eq!(rules.standing(Path::new("/h/KEYS/x")), Standing::Denied(3));
        assert_eq!(rules.standing(Path::new("/h/keys/OPEN")), Standing::Denied(3));
        assert_eq!(rules.standing(Path::new("/h/keys/open")), Standing::Free(4));
    }
}
