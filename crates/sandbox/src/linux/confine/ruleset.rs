//! The Landlock ruleset. Landlock can only allow, so a denial is made by allowing everything around it.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
};

use super::layout::Layout;
use super::rules::{Rules, Standing, prefix};
use super::spares::Spares;
use crate::{Confinement, Enforced};

/// One kind of access: what the rules allow, and how much of that Landlock was told.
pub struct Coverage {
    pub rules: Rules,
    /// The devices and inodes that carry a Landlock rule; `None` without Landlock.
    ruled: Option<HashSet<(u64, u64)>>,
}

impl Coverage {
    /// Whether the kernel itself will allow this access at a resolved path. It does not at a split folder, nor at
    /// what appeared in one after the start.
    pub fn covers(&self, path: &Path) -> bool {
        let Some(ruled) = &self.ruled else { return true };
        let Standing::Free(depth) = self.rules.standing(path) else { return false };
        let mut step = prefix(path, depth);
        let mut below = path.iter().skip(depth);
        while let Ok(metadata) = fs::symlink_metadata(&step) {
            if ruled.contains(&(metadata.dev(), metadata.ino())) {
                return true;
            }
            let Some(name) = below.next() else { break };
            step.push(name);
        }
        false
    }
}

/// Returns the ruleset, and the coverage of reading and of writing.
pub fn build(
    layout: Layout,
    spares: &Spares,
    confinement: &Confinement,
    enforced: &Enforced,
    in_copy: bool,
) -> io::Result<(Option<OwnedFd>, Coverage, Coverage)> {
    let mut ruled = [const { None }; 2];
    let mut ruleset = None;
    if enforced.files {
        let ruled = ruled.each_mut().map(|ruled| ruled.insert(HashSet::new()));
        ruleset =
            create(grants(&layout, spares, confinement), confinement, in_copy, ruled).map_err(io::Error::other)?;
        ruleset.as_ref().ok_or_else(|| io::Error::other("the kernel made no Landlock ruleset"))?;
    }
    let [read, write] = ruled;
    Ok((ruleset, Coverage { rules: layout.read, ruled: read }, Coverage { rules: layout.write, ruled: write }))
}

fn writing() -> BitFlags<AccessFs> {
    AccessFs::from_write(ABI::V3) & !(AccessFs::MakeChar | AccessFs::MakeBlock)
}

fn grants(layout: &Layout, spares: &Spares, confinement: &Confinement) -> BTreeMap<PathBuf, BitFlags<AccessFs>> {
    let mut grants = BTreeMap::<_, BitFlags<_>>::new();
    let mut add = |path, access| *grants.entry(path).or_default() |= access;
    for (rules, access) in [(&layout.read, AccessFs::ReadFile.into()), (&layout.write, writing())] {
        free_paths(rules).into_iter().for_each(|path| add(path, access));
    }
    spares.paths().for_each(|path| add(path.to_owned(), writing() | AccessFs::ReadFile));
    if confinement.folders.is_some() {
        let allowed = layout.read.named().into_iter().filter(|(_, allows)| *allows == Some(true));
        allowed.for_each(|(path, _)| add(path, AccessFs::ReadDir.into()));
    }
    grants
}

/// The largest pieces of the file system that hold nothing denied.
fn free_paths(rules: &Rules) -> Vec<PathBuf> {
    let mut candidates: Vec<_> = rules.named().into_iter().map(|(path, _)| path).collect();
    if candidates.is_empty() {
        candidates.push("/".into());
    }
    let split = candidates.iter().filter(|path| rules.standing(path) == Standing::Split);
    let entries: Vec<_> = split.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()).collect();
    candidates.extend(entries);
    candidates.retain(|path| rules.standing(path) == Standing::Free(path.iter().count()));
    candidates
}

fn create(
    grants: BTreeMap<PathBuf, BitFlags<AccessFs>>,
    confinement: &Confinement,
    in_copy: bool,
    [read, write]: [&mut HashSet<(u64, u64)>; 2],
) -> Result<Option<OwnedFd>, RulesetError> {
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_write(ABI::V3) | AccessFs::ReadFile)?;
    if confinement.folders.is_some() {
        ruleset = ruleset.handle_access(AccessFs::ReadDir)?.scope(Scope::Signal)?;
    }
    if confinement.hosts.is_some() && !in_copy {
        // With no rule for any port, the only connections are those that the broker makes.
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    let mut ruleset = ruleset.create()?;
    for (path, mut access) in grants {
        let Some((file, metadata)) = open_without_links(&path) else { continue };
        if !metadata.is_dir() {
            access &= AccessFs::from_file(ABI::V3);
        }
        // A rule follows the inode, and another name of this one may be protected.
        let has_other_names = metadata.is_file() && metadata.nlink() > 1 && metadata.mode() & 0o111 == 0;
        if access.is_empty() || has_other_names {
            continue;
        }
        ruleset = ruleset.add_rule(PathBeneath::new(file, access))?;
        for (ruled, right) in [(&mut *read, AccessFs::ReadFile), (&mut *write, AccessFs::WriteFile)] {
            if access.contains(right) {
                ruled.insert((metadata.dev(), metadata.ino()));
            }
        }
    }
    Ok(ruleset.into())
}

fn open_without_links(path: &Path) -> Option<(File, fs::Metadata)> {
    let file = File::from(crate::linux::broker::open_exactly(path).ok()?);
    let metadata = file.metadata().ok()?;
    Some((file, metadata))
}
