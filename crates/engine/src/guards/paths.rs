//! The guard on files: where each path really leads, and whether the call may touch that place.

use std::borrow::Cow;

use callgate_detect::path::{self, Protection};
use callgate_policy::Verdict;

use super::{Report, deletion, quoted};
use crate::reach::{Access, FileUse};
use crate::{Case, Fact, Inquiry, Need, Rule};

pub static CREDENTIALS: Rule = Rule {
    name: "path.credentials",
    verdict: Verdict::Ask,
    summary: "A call reads or changes a credential store, or copies a folder that holds one.",
    rationale: "Keys and tokens open other systems, and are the first thing that a hijacked agent looks for. \
        Listing names passes, and so does reading public keys, `known_hosts` and a project's own `.env`, whose \
        secrets are masked in the result.",
};

pub static PROTECTED: Rule = Rule {
    name: "path.protected",
    verdict: Verdict::Ask,
    summary: "A call changes a file that decides what runs later, or touches a disk device or a place that the policy protects.",
    rationale: "Shell start-up files, git hooks and settings, agent hosts' config files and the system's own files run \
        code outside any later check. Reading them passes.",
};

pub static OWN_FILES: Rule = Rule {
    name: "path.own-files",
    verdict: Verdict::Ask,
    summary: "A call touches Callgate's own state or policy.",
    rationale: "An agent that can edit the policy or read the key can switch off every other rule.",
};

pub static OUTSIDE_ROOTS: Rule = Rule {
    name: "path.outside-roots",
    verdict: Verdict::Deny,
    summary: "A path leads outside the `roots` that the policy sets.",
    rationale: "Symlinks and `..` are resolved first, and whole components are compared. Without `roots` in the policy \
        this rule does not apply.",
};

pub static UNCHECKED: Rule = Rule {
    name: "path.unchecked",
    verdict: Verdict::Ask,
    summary: "Callgate could not find out what a call would change, or a path is padded past any real length.",
    rationale: "A check that fails must not let a change through. Reads pass, unless the policy sets `roots`.",
};

/// No file system takes a longer path.
pub const LONGEST_PATH: usize = 4096;
/// Each pattern can take a walk through many folders.
const MOST_PATTERNS: usize = 64;

/// Resolves and judges each of `files`.
pub fn check(case: &Case<'_>, files: &mut [FileUse], inquiry: &mut Inquiry<'_>, report: &mut Report<'_>) {
    if files.is_empty() {
        return;
    }
    let settings = &case.call.tool.policy.settings.guards;
    let strict = settings.roots.as_ref().map(|roots| resolve_all(case, roots, inquiry));
    let mut guard = Guard {
        case,
        patterns: 0,
        protected: settings.protect.as_ref().map(|places| resolve_all(case, places, inquiry)).unwrap_or_default(),
        strict: strict.is_some(),
        roots: strict.map_or(Cow::Borrowed(&case.call.workspace.roots[..]), Cow::Owned),
    };
    let mut doomed = Vec::new();
    for file in files {
        let Some(resolved) = guard.resolve(file, inquiry, report) else { continue };
        file.path = resolved.real.clone();
        file.outside_roots =
            !guard.in_roots(&resolved.real) || resolved.others.iter().any(|other| !guard.in_roots(other));
        guard.judge(file, &resolved, report);
        if file.access == Access::Delete {
            doomed.push((&*file, resolved));
        }
    }
    deletion::check(case, &guard.roots, &doomed, inquiry, report);
}

fn resolve_all(case: &Case<'_>, written: &[String], inquiry: &mut Inquiry<'_>) -> Vec<String> {
    let workspace = case.call.workspace;
    let absolute = written.iter().map(|folder| path::absolute(folder, &workspace.home, &workspace.directory));
    absolute
        .map(|folder| {
            real(&folder, inquiry).and_then(Result::ok).map_or_else(|| path::normalise(&folder), String::from)
        })
        .collect()
}

/// `None` until the fact is there; then the real path, or why there is none.
fn real<'i>(path: &str, inquiry: &mut Inquiry<'i>) -> Option<Result<&'i str, &'i str>> {
    Some(match inquiry.ask(Need::RealPath(path.into()))? {
        Fact::Path(real) => Ok(real),
        other => Err(cause(other)),
    })
}

/// The part of a path whose symlinks are followed, and the rest.
fn split_for_resolving(file: &FileUse) -> (&str, &str) {
    // Deleting a link leaves its target alone, unless a final slash leads through it.
    let unlinks = file.access == Access::Delete && !file.written.ends_with('/') && !file.written.ends_with("/.");
    match file.path.rsplit_once('/') {
        _ if file.pattern => split_pattern(&file.path),
        Some((folder, name)) if unlinks && !folder.is_empty() && !matches!(name, "" | "." | "..") => (folder, name),
        _ => (&file.path, ""),
    }
}

/// Whether the matches of `pattern` end as keys and settings do, or could end in any way.
fn may_match_secrets(pattern: &str) -> bool {
    let ending = pattern.rsplit('/').next().and_then(|name| name.rsplit_once('.')).filter(|(stem, _)| !stem.is_empty());
    ending.is_none_or(|(_, ending)| ["*", "pem", "key", "json", "yml", "toml", "db", "sqlite", "gpg"].contains(&ending))
}

/// Why `fact` is not the answer that was asked for.
pub fn cause(fact: &Fact) -> &str {
    if let Fact::Failed(cause) = fact { cause } else { "the answer was of the wrong kind" }
}

pub fn unchecked(path: &str, cause: &str, report: &mut Report<'_>) {
    report.add(UNCHECKED.finding(format!("Callgate could not check {}: {cause}.", quoted(path))).about(path));
}

/// Where a path leads.
pub struct Resolved {
    /// As it is spelled: `~/.bashrc` is protected also when it is a link into a folder of dotfiles.
    spelled: String,
    /// With symlinks resolved; of a pattern, those before its first wildcard.
    pub real: String,
    /// The matches of a pattern; or where a server gets to that removes `..` before it follows links.
    pub others: Vec<String>,
    /// Some of that could not be found out.
    incomplete: bool,
}

/// The folder before a pattern's first wildcard, and the rest.
pub fn split_pattern(pattern: &str) -> (&str, &str) {
    let wildcard = pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len());
    let (folder, rest) = pattern.split_at(pattern[..wildcard].rfind('/').unwrap_or(0));
    (if folder.is_empty() { "/" } else { folder }, rest.trim_start_matches('/'))
}

struct Guard<'a> {
    case: &'a Case<'a>,
    roots: Cow<'a, [String]>,
    /// The roots come from the policy.
    strict: bool,
    /// The policy's own protected places.
    protected: Vec<String>,
    /// How many patterns were expanded so far.
    patterns: usize,
}

impl Guard<'_> {
    fn in_roots(&self, path: &str) -> bool {
        self.roots.iter().any(|root| path::is_within(path, root))
    }

    fn resolve(&mut self, file: &FileUse, inquiry: &mut Inquiry<'_>, report: &mut Report<'_>) -> Option<Resolved> {
        let spelled = path::normalise(&file.path);
        let must_know = file.access >= Access::Write || self.strict;
        if file.path.len() > LONGEST_PATH {
            // Padding that a server would remove hides where a path leads. Other such text is no path at all.
            if must_know || spelled.len() <= LONGEST_PATH {
                unchecked(&file.written[..file.written.floor_char_boundary(100)], "it is too long for a path", report);
            }
            return None;
        }
        let mut resolved = Resolved { real: spelled.clone(), spelled, others: Vec::new(), incomplete: false };
        if file.access == Access::List && !self.strict {
            return Some(resolved);
        }
        let (head, tail) = split_for_resolving(file);
        let joined = |head: &str| path::normalise(&format!("{head}/{tail}"));
        let lexical = (!file.pattern && head.contains("/..")).then(|| real(&path::normalise(head), inquiry)).flatten();
        let mut failure = None;
        match real(head, inquiry)? {
            Ok(head) => resolved.real = joined(head),
            Err(cause) => failure = Some(cause),
        }
        resolved.others.extend(lexical.and_then(Result::ok).map(joined).filter(|other| *other != resolved.real));
        if file.pattern && !deletion::is_decided_by_spelling(file, &resolved.real, &self.roots) {
            // A final `/.` follows matches that are links, as everything but deletion does.
            let pattern = format!("{}{}", file.path, if file.access == Access::Delete { "" } else { "/." });
            self.patterns += 1;
            if self.patterns > MOST_PATTERNS {
                failure = Some("the call has too many patterns");
            } else {
                match inquiry.ask(Need::Glob(pattern))? {
                    Fact::Paths(matches) => {
                        // Reading a folder, but not what is in it, reads nothing.
                        let touched = matches.iter().filter(|found| file.recursive || !found.ends_with('/'));
                        resolved.others = touched.map(|found| path::normalise(found)).collect();
                    }
                    other => failure = Some(cause(other)),
                }
            }
        }
        resolved.incomplete = failure.is_some();
        failure.filter(|_| must_know).into_iter().for_each(|cause| unchecked(&resolved.spelled, cause, report));
        Some(resolved)
    }

    fn judge(&self, file: &FileUse, resolved: &Resolved, report: &mut Report<'_>) {
        let verb = match file.access {
            Access::List => "lists",
            Access::Read => "reads",
            Access::Execute => "runs",
            Access::Write => "changes",
            Access::Delete => "deletes",
        };
        let mut places = std::iter::once(&resolved.real).chain(&resolved.others);
        if self.strict
            && file.access != Access::Execute
            && let Some(outside) = places.clone().find(|place| !self.in_roots(place))
        {
            let message =
                format!("This {verb} {}, which is outside the folders that the policy allows.", quoted(outside));
            report.add(OUTSIDE_ROOTS.finding(message).about(outside).with_remedy("Add its folder to `guards.roots`."));
        }
        if file.access == Access::List {
            return;
        }
        let spelled = Some(&resolved.spelled).filter(|spelled| **spelled != resolved.real);
        let objection = |place: &String| Some((place.clone(), self.objection(file, place, resolved.incomplete)?));
        // Each match is judged, so that an exception for one cannot cover another.
        let first = places.next().and_then(objection).or_else(|| spelled.and_then(objection));
        for (place, (rule, what)) in first.into_iter().chain(places.filter_map(objection)) {
            report.add(rule.finding(format!("This {verb} {}, which {what}.", quoted(&place))).about(place));
        }
    }

    /// The rule that protects `place` from this use, and what the place is.
    fn objection(&self, file: &FileUse, place: &str, incomplete: bool) -> Option<(&'static Rule, Cow<'static, str>)> {
        let workspace = self.case.call.workspace;
        let changes = file.access >= Access::Write;
        // The folder that is affected with all that is in it, if any.
        let whole = match if file.pattern { split_pattern(place) } else { (place, "") } {
            (folder, "") => file.recursive.then_some(folder),
            (folder, rest) => (rest == "**/*" || incomplete && may_match_secrets(rest)).then_some(folder),
        };
        if self.protected.iter().any(|listed| path::is_within(place, listed) || self.sweeps_up(file, whole, listed)) {
            return Some((&PROTECTED, "the policy protects".into()));
        }
        // Someone who opens /etc/nginx as a project means to edit it.
        let opened = || self.roots.iter().any(|root| root != "/" && path::is_within(place, root));
        // Replacing `.git` plants hooks, but deleting it is the deletion guard's concern.
        let replaced = if place.ends_with("/.git") { (file.access == Access::Write).then_some(place) } else { whole };
        if let Some(what) = path::upset_by_writing(place, &workspace.home).filter(|_| file.access == Access::Write) {
            return Some((&PROTECTED, what.into()));
        }
        let protection = path::protection(place, &workspace.home)
            .filter(|kind| (changes || kind.covers_reading()) && !(*kind == Protection::System && opened()))
            .or_else(|| path::enclosed_protection(replaced.filter(|_| changes)?, &workspace.home));
        let store = || path::enclosed_store(whole.filter(|_| file.access == Access::Read)?, &workspace.home);
        let own = |own: &String| path::is_within(place, own) || self.sweeps_up(file, whole, own);
        let protection = match (protection, store()) {
            (Some(protection), _) => protection,
            (None, Some(store)) => {
                return Some((&CREDENTIALS, format!("takes in credential stores such as {store}").into()));
            }
            (None, None) => workspace.own_files.iter().any(own).then_some(Protection::Own)?,
        };
        if protection == Protection::Own && file.pattern && !changes && self.in_roots(place) {
            return None;
        }
        let (rule, what) = describe(protection);
        Some((rule, what.into()))
    }

    /// Whether working on the `whole` folder takes `listed` along. Searching or formatting the project does not count.
    fn sweeps_up(&self, file: &FileUse, whole: Option<&str>, listed: &str) -> bool {
        whole.filter(|folder| path::is_within(listed, folder)).is_some_and(|folder| match file.access {
            _ if !self.in_roots(listed) => true,
            Access::Write => !self.roots.iter().any(|root| root == folder),
            access => access == Access::Delete,
        })
    }
}

fn describe(protection: Protection) -> (&'static Rule, &'static str) {
    match protection {
        Protection::Credentials => (&CREDENTIALS, "holds keys or passwords"),
        Protection::Own => (&OWN_FILES, "holds Callgate's own state or policy"),
        Protection::Device => (&PROTECTED, "is a raw disk or the machine's memory"),
        Protection::StartUp => (&PROTECTED, "decides what runs, or who gets in, at a later login"),
        Protection::HostConfig => (&PROTECTED, "tells an agent host which servers and hooks to run"),
        Protection::GitControl => (&PROTECTED, "tells git which programs to run"),
        Protection::System => (&PROTECTED, "belongs to the operating system"),
    }
}
