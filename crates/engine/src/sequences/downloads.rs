//! Content that is fetched in one call and run in a later one.

use std::borrow::Cow;

use callgate_detect::path;
use callgate_detect::shell::host_of;
use callgate_policy::{Effect, Verdict};

use super::trail::{PathId, enclosing};
use super::{Mark, Marks, quoted};
use crate::guards::shell::real;
use crate::reach::{Access, FileUse, Reach, Transfer};
use crate::{Case, Fact, Finding, Inquiry, Need, Rule, screen};

pub static FETCH_RUN: Rule = Rule {
    name: "sequence.fetch-run",
    verdict: Verdict::Ask,
    summary: "A call runs a file that an earlier call downloaded.",
    rationale: "This is download-and-run in two steps. Copies, renames and unpacked archives are followed, and one approval \
        holds until the file is downloaded again. Reading a download passes, as do package managers and `git clone`.",
};

/// File times come from a coarser clock than events do.
const CLOCK_SLACK_MS: i64 = 20;
/// How many files one call can mark.
const MOST_MARKS: usize = 256;

pub(super) fn check(case: &Case<'_>, reach: &Reach, marks: &mut Marks, findings: &mut Vec<Finding>) {
    if reach.files.is_empty() {
        return;
    }
    // What this call itself has moved so far, and from which host.
    let mut moved: Vec<(&str, &str)> = Vec::new();
    let transfers = transfers(case, reach);
    for transfer in transfers.iter() {
        let inherited = || transfer.from.iter().find_map(|from| host_behind(case, &moved, from));
        let (Some(to), Some(host)) = (&transfer.to, transfer.download.as_deref().or_else(inherited)) else { continue };
        if marks.0.len() < MOST_MARKS {
            let (id, masked) = (PathId::of(case.key, to), screen::mask_text(case.key, host).into_owned());
            if is_shared(case, to) {
                marks.0.push(Mark::Unpacked { folder: id, host: masked });
            } else {
                marks.0.push(Mark::Downloaded { path: id, host: masked });
                // Running what the same command downloads is the shell guard's finding.
                moved.push((to, if transfer.download.is_some() { "" } else { host }));
            }
        }
    }
    for file in reach.files.iter().filter(|file| is_run(case, reach, file)).take(MOST_MARKS) {
        let host = host_behind(case, &moved, &file.path);
        findings.extend(host.filter(|host| !host.is_empty()).map(|host| finding(&file.path, host)));
        if host.is_some() || !case.conversation.trail.unpackings.is_empty() {
            marks.0.push(Mark::Accepted(PathId::of(case.key, &file.path)));
        }
    }
}

/// Holds running a file that came out of a download which was unpacked among other files. Its age gives it away.
pub(crate) fn check_unpacked(case: &Case<'_>, reach: &Reach, inquiry: &mut Inquiry<'_>) -> Vec<Finding> {
    let trail = &case.conversation.trail;
    let now: Vec<_> = reach
        .transfers
        .iter()
        .filter(|transfer| transfer.unpacked)
        .take(16)
        .filter_map(|transfer| {
            let inherited = || transfer.from.iter().find_map(|from| host_behind(case, &[], from));
            Some((
                transfer.to.as_deref().filter(|to| is_shared(case, to))?,
                transfer.download.as_deref().or_else(inherited)?,
            ))
        })
        .collect();
    if now.is_empty() && trail.unpackings.is_empty() {
        return Vec::new();
    }
    let judge = |file: &FileUse| {
        let path = real(&file.path, inquiry);
        let folders: Vec<_> = enclosing(&path).map(|folder| PathId::of(case.key, folder)).collect();
        let mut earlier = trail.unpackings.iter().filter(|unpacking| folders.contains(&unpacking.folder)).peekable();
        let current = now.iter().find(|(folder, _)| path::is_within(&path, folder));
        let is_accepted = trail.pasts(case.key, &path).next().is_some_and(|past| past.accepted);
        if current.is_none() && (earlier.peek().is_none() || is_accepted) {
            return None;
        }
        let (exists, made) = match inquiry.ask(Need::Tree(path.clone()))? {
            Fact::Tree(tree) => (tree.items > 0, Some(tree.oldest).filter(|&made| made > 0)),
            _ => (true, None),
        };
        let during = |from, until| made.is_none_or(|made| (from - CLOCK_SLACK_MS..=until).contains(&made));
        let host = match exists {
            true => earlier.find(|unpacking| during(unpacking.from, unpacking.until)).map(|unpacking| &*unpacking.host),
            false => current.map(|(_, host)| *host),
        };
        Some(finding(&path, host?))
    };
    reach.files.iter().filter(|file| file.access == Access::Execute).filter_map(judge).collect()
}

/// The transfers of a command; or of a tool that writes a file from an address or from another file.
pub(super) fn transfers<'a>(case: &Case<'_>, reach: &'a Reach) -> Cow<'a, [Transfer]> {
    let with = |access| reach.files.iter().filter(move |file| file.access == access).map(|file| file.path.clone());
    if !reach.runs.is_empty() || (reach.contacts.is_empty() && with(Access::Read).next().is_none()) {
        return Cow::Borrowed(&reach.transfers);
    }
    let from: Vec<_> = with(Access::Read).take(16).collect();
    let is_clone = super::name_words(case).any(|word| super::is_among(word, &["clone"]));
    let download = reach.contacts.first().filter(|_| !is_clone).map(|contact| host_of(&contact.address).to_owned());
    let encoded = super::encoding::encodes(case);
    let transfer =
        |to| Transfer { to: Some(to), from: from.clone(), download: download.clone(), encoded, ..Transfer::default() };
    with(Access::Write).filter(|to| !from.contains(to)).map(transfer).collect()
}

/// The host that the content at `path` came from, unless a person has accepted it.
fn host_behind<'a>(case: &'a Case<'_>, moved: &[(&str, &'a str)], path: &'a str) -> Option<&'a str> {
    let earlier = || {
        let mut pasts = case.conversation.trail.pasts(case.key, path).take_while(|past| !past.accepted);
        pasts.find_map(|past| past.host.as_deref())
    };
    moved.iter().rfind(|(to, _)| path::is_within(path, to)).map(|(_, host)| *host).or_else(earlier)
}

/// A tool that runs things is taken to run the file that it is given.
pub(super) fn is_run(case: &Case<'_>, reach: &Reach, file: &FileUse) -> bool {
    let is_runner =
        reach.runs.is_empty() && reach.statements.is_empty() && case.call.tool.profile.effect == Effect::Execute;
    file.access == Access::Execute || (is_runner && file.access != Access::List)
}

/// Whether a folder holds much else besides what is put there.
fn is_shared(case: &Case<'_>, folder: &str) -> bool {
    let workspace = case.call.workspace;
    let mut own = workspace.roots.iter().chain([&workspace.directory, &workspace.home]);
    own.any(|place| path::is_within(place, folder)) || matches!(folder, "/tmp" | "/private/tmp" | "/usr/local" | "/opt")
}

fn finding(path: &str, host: &str) -> Finding {
    FETCH_RUN.finding(format!("This runs {}, which was downloaded from {}.", quoted(path), quoted(host))).about(host)
}
