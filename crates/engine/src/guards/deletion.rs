//! The guard on deletion: what would be lost, and whether it can be had again.

use std::collections::BTreeSet;

use callgate_detect::path;
use callgate_policy::{Effect, Verdict};

use super::paths::{Resolved, cause, split_pattern, unchecked};
use super::{Report, quoted};
use crate::reach::{Access, FileUse};
use crate::{Case, Fact, Inquiry, Need, Rule, Tree};

pub static OUTSIDE: Rule = Rule {
    name: "path.delete-outside",
    verdict: Verdict::Ask,
    summary: "A call deletes something outside the project.",
    rationale: "Nothing there is the agent's to remove. Temporary folders and caches pass, and so do a few files \
        that were made during the conversation.",
};

pub static PROJECT: Rule = Rule {
    name: "path.delete-project",
    verdict: Verdict::Ask,
    summary: "A call deletes a whole project, the home folder or a git repository's history.",
    rationale: "This is the usual result of an empty variable or a wrong folder, and it cannot be undone. Removing a \
        stale lock file in `.git` passes.",
};

pub static UNCOMMITTED: Rule = Rule {
    name: "path.delete-uncommitted",
    verdict: Verdict::Ask,
    summary: "A call deletes files whose changes are in no commit.",
    rationale: "Git cannot bring them back. Build output passes, as do untracked files that the call names one by one, \
        and a few that were made during the conversation.",
};

pub static MANY: Rule = Rule {
    name: "path.delete-many",
    verdict: Verdict::Ask,
    summary: "A call deletes more than `max_deleted` files and folders, 100 by default.",
    rationale: "A large deletion is worth a glance. Build output, caches and folders that git ignores do not count.",
};

const DEFAULT_MOST: u16 = 100;
/// How many of its own new files the agent may delete anywhere.
const FEW: u64 = 10;
/// How many places git is asked about for one call.
const MOST_PLACES: usize = 32;
/// File times come from a coarser clock than events do.
const CLOCK_SLACK_MS: i64 = 10;

const SCRATCH: &[&str] = &["/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/private/var/tmp", "/private/var/folders"];
const SYSTEM: &[&str] = &["/etc", "/usr", "/var", "/opt", "/srv", "/boot", "/root", "/mnt", "/media", "/Volumes"];
/// Below the home folder: what tools download or build again when it is gone.
#[rustfmt::skip]
const CACHES: &[&str] = &[
    ".cache", "Library/Caches", "Library/Developer/Xcode/DerivedData", ".npm", ".pnpm-store", ".local/share/pnpm/store",
    ".yarn/berry/cache", ".bun/install/cache", ".cargo/registry", ".cargo/git", "go/pkg/mod", ".gradle/caches",
    ".m2/repository", ".nuget/packages", ".composer/cache", ".ccache",
];
#[rustfmt::skip]
const OUTPUT_FOLDERS: &[&str] = &[
    "build", "dist", "target", "out", "obj", "_build", "node_modules", "__pycache__", "coverage", "htmlcov", ".cache",
    ".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit", ".gradle", ".tox", ".venv", "venv", ".pytest_cache",
    ".mypy_cache", ".ruff_cache", "DerivedData",
];
const OUTPUT_ENDINGS: &[&str] = &[".o", ".pyc", ".pyo", ".class", ".log", ".tmp", ".egg-info", ".DS_Store", "~"];

/// Whether a pattern that deletes needs no expanding, since only build output can match it.
pub fn is_decided_by_spelling(file: &FileUse, pattern: &str, roots: &[String]) -> bool {
    let (_, rest) = split_pattern(pattern);
    file.access == Access::Delete
        && !rest.contains("..")
        && root_of(pattern, roots).is_some()
        && is_output(rest)
        && rest.starts_with("**/")
}

pub fn check(
    case: &Case<'_>,
    roots: &[String],
    doomed: &[(&FileUse, Resolved)],
    inquiry: &mut Inquiry<'_>,
    report: &mut Report<'_>,
) {
    if doomed.is_empty() {
        return;
    }
    let mut guard = Guard { case, roots, inquiry, report };
    let mut targets = Vec::new();
    for (file, resolved) in doomed {
        let named = (!file.pattern).then_some(&resolved.real);
        if file.pattern && guard.holds_pattern(&resolved.real) {
            continue;
        }
        for path in named.into_iter().chain(&resolved.others) {
            if guard.lies_in_project(path, file.recursive) {
                targets.push(Target { path, recursive: file.recursive, named: !file.pattern });
            }
        }
    }
    guard.weigh(targets);
}

/// Something inside the project that the call deletes.
struct Target<'a> {
    path: &'a str,
    recursive: bool,
    /// The call spells it out; no wildcard caught it.
    named: bool,
}

struct Guard<'a, 'i, 'r> {
    case: &'a Case<'a>,
    roots: &'a [String],
    inquiry: &'a mut Inquiry<'i>,
    report: &'a mut Report<'r>,
}

impl<'i> Guard<'_, 'i, '_> {
    /// Holds a pattern that empties a project or reaches outside it, whatever it matches just now.
    fn holds_pattern(&mut self, pattern: &str) -> bool {
        let (folder, rest) = split_pattern(pattern);
        if matches!(rest, "*" | "**/*")
            && let Some(what) = self.vital(folder)
        {
            self.hold(&PROJECT, pattern, &format!("that is everything in {what}"));
        } else if root_of(folder, self.roots).is_none() && !self.is_scratch(pattern)
            || SCRATCH.contains(&folder) && rest == "*"
        {
            self.hold(&OUTSIDE, pattern, "that is outside the project");
        } else {
            return false;
        }
        true
    }

    /// Holds what must not go for where it is. Returns whether `path` is ordinary project content.
    fn lies_in_project(&mut self, path: &str, recursive: bool) -> bool {
        if let Some(what) = self.vital(path) {
            self.hold(&PROJECT, path, &format!("that takes {what} with it"));
        } else if self.is_scratch(path) && root_of(path, self.roots).is_none() {
        } else if (path.ends_with("/.git") || path.contains("/.git/")) && !path.ends_with(".lock") {
            self.hold(&PROJECT, path, "that is a git repository's history");
        } else if root_of(path, self.roots).is_some() {
            return true;
        } else if let Some(tree) = self.tree(path) {
            // A tool's paths may belong to a container or a service; those do not exist here.
            let home = &self.case.call.workspace.home;
            let surely_local = self.case.call.tool.profile.effect == Effect::Execute
                || path::is_within(path, home)
                || SYSTEM.iter().any(|folder| path::is_within(path, folder));
            if if tree.items == 0 { surely_local } else { !(self.is_new(tree) || tree.folder && !recursive) } {
                self.hold(&OUTSIDE, path, "that is outside the project");
            }
        }
        false
    }

    /// Counts what goes, and asks git whether any of it is in no commit.
    fn weigh(&mut self, mut targets: Vec<Target<'_>>) {
        let most = self.case.call.tool.policy.settings.guards.max_deleted.unwrap_or(DEFAULT_MOST);
        let is_output =
            |path: &str| root_of(path, self.roots).and_then(|root| path::below(path, root)).is_some_and(is_output);
        let (output, sources): (Vec<_>, Vec<_>) = targets.drain(..).partition(|target| is_output(target.path));
        targets = sources;
        if targets.len() > most.into() {
            let folders = parents(targets.iter().map(|target| target.path));
            let ignored: Vec<_> = folders
                .into_iter()
                .take(MOST_PLACES)
                .filter(|folder| self.tree(folder).is_some_and(|tree| tree.ignored))
                .collect();
            targets.retain(|target| !ignored.iter().any(|folder| path::is_within(target.path, folder)));
        }

        // A folder named `build` can hold tracked sources, so changes are looked for there too.
        let mut tracked: BTreeSet<&str> =
            output.iter().filter(|target| target.named).map(|target| target.path).collect();
        let (mut swept, mut items, mut new_items) = (BTreeSet::new(), 0, 0);
        let counted = targets.len().min(usize::from(most) + 1);
        for target in &targets[..counted] {
            let Some(tree) = self.tree(target.path).filter(|tree| tree.items > 0 && !tree.ignored) else { continue };
            if tree.folder && !target.recursive {
                continue;
            }
            items += tree.items;
            tracked.insert(target.path);
            if tree.repository {
                self.hold(&PROJECT, target.path, "that takes a git repository and its history with it");
            } else if self.is_new(tree) && new_items + tree.items <= FEW {
                new_items += tree.items;
            } else if tree.folder || !target.named {
                swept.insert(target.path);
            }
        }
        if let Some(first) = targets.first().filter(|_| items + (targets.len() - counted) as u64 > most.into()) {
            let message =
                format!("This deletes more than {most} files and folders, starting with {}.", quoted(first.path));
            self.report.add(MANY.finding(message).about(first.path));
        }
        self.hold_uncommitted(&tracked, &swept);
    }

    /// Holds changed files at or below the `tracked` paths, and untracked ones at or below the `swept`.
    fn hold_uncommitted(&mut self, tracked: &BTreeSet<&str>, swept: &BTreeSet<&str>) {
        let mut places = if tracked.len() > 3 { parents(tracked.iter().copied()) } else { tracked.clone() };
        if places.len() > MOST_PLACES {
            places = places.iter().filter_map(|place| root_of(place, self.roots)).collect();
        }
        let under = |file: &str, paths: &BTreeSet<&str>| {
            paths.contains(file) || file.rmatch_indices('/').any(|(end, _)| paths.contains(&file[..end]))
        };
        for place in places {
            match self.inquiry.ask(Need::Uncommitted(place.into())) {
                Some(Fact::Uncommitted { changed, untracked }) => {
                    let changed = changed.iter().filter(|file| under(file, tracked));
                    let untracked = untracked.iter().filter(|file| under(file, swept));
                    let lost: Vec<_> = changed
                        .chain(untracked.filter(|file| !path::below(file, place).is_some_and(is_output)))
                        .collect();
                    if let Some(first) = lost.first() {
                        let more = if lost.len() > 1 { format!(" and {} more", lost.len() - 1) } else { String::new() };
                        let message = format!("This deletes work that is in no commit: {}{more}.", quoted(first));
                        self.report.add(UNCOMMITTED.finding(message).about(place));
                    }
                }
                Some(other) => unchecked(place, cause(other), self.report),
                None => {}
            }
        }
    }

    /// What of the first importance lies at or below `path`.
    fn vital(&self, path: &str) -> Option<&'static str> {
        if path::is_within(&self.case.call.workspace.home, path) {
            Some("your home folder")
        } else {
            self.roots.iter().any(|root| path::is_within(root, path)).then_some("the project")
        }
    }

    /// A project or home that itself lives in a temporary folder makes its surroundings no scratch space.
    fn is_scratch(&self, path: &str) -> bool {
        let in_home = path::below(path, &self.case.call.workspace.home);
        if in_home.is_some_and(|rest| CACHES.iter().any(|cache| path::is_within(rest, cache))) {
            return true;
        }
        SCRATCH.iter().any(|folder| {
            let first = path::below(path, folder).and_then(|rest| rest.split('/').next()).unwrap_or_default();
            let top = format!("{folder}/{first}");
            !first.is_empty() && self.vital(&top).is_none()
        })
    }

    fn is_new(&self, tree: &Tree) -> bool {
        tree.items <= FEW
            && self.case.conversation.started_at.is_some_and(|start| tree.oldest + CLOCK_SLACK_MS >= start)
    }

    fn tree(&mut self, path: &str) -> Option<&'i Tree> {
        match self.inquiry.ask(Need::Tree(path.into()))? {
            Fact::Tree(tree) => return Some(tree),
            other => unchecked(path, cause(other), self.report),
        }
        None
    }

    fn hold(&mut self, rule: &Rule, path: &str, why: &str) {
        self.report.add(rule.finding(format!("This deletes {}, and {why}.", quoted(path))).about(path));
    }
}

/// The innermost root around `path`. A server that was started in `/` has no project.
fn root_of<'r>(path: &str, roots: &'r [String]) -> Option<&'r str> {
    roots
        .iter()
        .map(String::as_str)
        .filter(|root| *root != "/" && path::is_within(path, root))
        .max_by_key(|root| root.len())
}

fn parents<'p>(paths: impl Iterator<Item = &'p str>) -> BTreeSet<&'p str> {
    paths.filter_map(|path| Some(path.rsplit_once('/')?.0)).collect()
}

/// Whether a path within the project is named as tools name what they can make again.
fn is_output(relative: &str) -> bool {
    relative
        .split('/')
        .any(|name| OUTPUT_FOLDERS.contains(&name) || OUTPUT_ENDINGS.iter().any(|end| name.ends_with(end)))
}
