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
    summary: "Callgate could not find out what a call would change.",
    rationale: "A check that fails must not let a change through. Reads pass, unless the policy sets `roots`.",
};

/// No file system takes a longer path.
const LONGEST_PATH: usize = 32 * 1024;

/// Resolves and judges each of `files`.
pub fn check(case: &Case<'_>, files: &mut [FileUse], inquiry: &mut Inquiry<'_>, report: &mut Report<'_>) {
    if files.is_empty() {
        return;
    }
    let settings = &case.call.tool.policy.settings.guards;
    let strict = settings.roots.as_ref().map(|roots| resolve_all(case, roots, inquiry));
    let guard = Guard {
        case,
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
        .map(|folder| real(&folder, inquiry).and_then(Result::ok).unwrap_or_else(|| path::normalise(&folder)))
        .collect()
}

/// `None` until the fact is there; then the real path, or why there is none.
fn real(path: &str, inquiry: &mut Inquiry<'_>) -> Option<Result<String, String>> {
    if path.len() > LONGEST_PATH {
        return Some(Err(format!("it is longer than {LONGEST_PATH} bytes")));
    }
    Some(match inquiry.ask(Need::RealPath(path.into()))? {
        Fact::Path(real) => Ok(real.clone()),
        other => Err(cause(other).into()),
    })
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
}

impl Guard<'_> {
    fn in_roots(&self, path: &str) -> bool {
        self.roots.iter().any(|root| path::is_within(path, root))
    }

    fn resolve(&self, file: &FileUse, inquiry: &mut Inquiry<'_>, report: &mut Report<'_>) -> Option<Resolved> {
        let spelled = path::normalise(&file.path);
        if file.access == Access::List && !self.strict {
            return Some(Resolved { real: spelled.clone(), spelled, others: Vec::new() });
        }
        let (head, tail) = match file.path.rsplit_once('/') {
            _ if file.pattern => split_pattern(&file.path),
            // Deleting a link leaves its target alone.
            Some((folder, name))
                if file.access == Access::Delete && !folder.is_empty() && !matches!(name, "" | "." | "..") =>
            {
                (folder, name)
            }
            _ => (&*file.path, ""),
        };
        let mut fail = |cause: &str| {
            if file.access >= Access::Write || self.strict {
                unchecked(&spelled, cause, report);
            }
        };
        let lexical = (!file.pattern && head.contains("/..")).then(|| real(&path::normalise(head), inquiry));
        let head = real(head, inquiry)?.inspect_err(|cause| fail(cause)).unwrap_or_else(|_| path::normalise(head));
        let joined = |head: &str| path::normalise(&format!("{head}/{tail}"));
        let real = joined(&head);
        let mut others: Vec<_> =
            lexical.flatten().into_iter().flatten().map(|head| joined(&head)).filter(|other| *other != real).collect();
        if file.pattern && real.len() <= LONGEST_PATH && !deletion::is_decided_by_spelling(file, &real, &self.roots) {
            match inquiry.ask(Need::Glob(format!("{}/{tail}", head.trim_end_matches('/'))))? {
                Fact::Paths(matches) => others.clone_from(matches),
                other => fail(cause(other)),
            }
        }
        Some(Resolved { spelled, real, others })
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
        let objection = |place: &String| Some((place.clone(), self.objection(file, place)?));
        // Each match is judged, so that an exception for one cannot cover another.
        let first = places.next().and_then(objection).or_else(|| spelled.and_then(objection));
        for (place, (rule, what)) in first.into_iter().chain(places.filter_map(objection)) {
            report.add(rule.finding(format!("This {verb} {}, which {what}.", quoted(&place))).about(place));
        }
    }

    /// The rule that protects `place` from this use, and what the place is.
    fn objection(&self, file: &FileUse, place: &str) -> Option<(&'static Rule, Cow<'static, str>)> {
        let workspace = self.case.call.workspace;
        let changes = file.access >= Access::Write;
        // `DIR/**/*` is everything in DIR, however many matches could be listed.
        let (folder, rest) = if file.pattern { split_pattern(place) } else { (place, "") };
        let whole = if rest.is_empty() { file.recursive } else { rest == "**/*" };
        let is_root = self.roots.iter().any(|root| root == folder);
        let covers = |own: &String| {
            path::is_within(place, own)
                || whole
                    && path::is_within(own, folder)
                    && (!is_root || file.access == Access::Delete)
                    && (changes || !self.in_roots(own))
        };
        if self.protected.iter().any(covers) {
            return Some((&PROTECTED, "the policy protects".into()));
        }
        let direct = path::protection(place, &workspace.home).filter(|kind| changes || kind.covers_reading());
        // Someone who opens /etc/nginx as a project means to edit it.
        let opened = |root: &String| root != "/" && path::is_within(place, root);
        let direct = direct.filter(|kind| *kind != Protection::System || !self.roots.iter().any(opened));
        let replaces = changes
            && (whole || place.ends_with("/.git"))
            && !(file.access == Access::Delete && place.ends_with("/.git"));
        let protection = direct
            .or_else(|| workspace.own_files.iter().any(|own| path::is_within(place, own)).then_some(Protection::Own))
            .or_else(|| replaces.then(|| path::enclosed_protection(folder, &workspace.home)).flatten());
        if protection.is_none()
            && whole
            && file.access == Access::Read
            && let Some(store) = path::enclosed_store(folder, &workspace.home)
        {
            return Some((&CREDENTIALS, format!("takes in credential stores such as {store}").into()));
        }
        let (rule, what) =
            match protection.or_else(|| workspace.own_files.iter().any(covers).then_some(Protection::Own))? {
                Protection::Credentials => (&CREDENTIALS, "holds keys or passwords"),
                Protection::Own => (&OWN_FILES, "holds Callgate's own state or policy"),
                Protection::Device => (&PROTECTED, "is a raw disk or the machine's memory"),
                Protection::StartUp => (&PROTECTED, "decides what runs, or who gets in, at a later login"),
                Protection::HostConfig => (&PROTECTED, "tells an agent host which servers and hooks to run"),
                Protection::GitControl => (&PROTECTED, "tells git which programs to run"),
                Protection::System => (&PROTECTED, "belongs to the operating system"),
            };
        Some((rule, what.into()))
    }
}
