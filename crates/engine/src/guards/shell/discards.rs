//! git commands that throw away uncommitted work.

use callgate_detect::path;
use callgate_detect::shell::Discard;
use callgate_policy::Verdict;

use crate::guards::paths::{cause, unchecked};
use crate::guards::{Report, quoted};
use crate::{Case, Fact, Inquiry, Need, Rule};

pub static DISCARD: Rule = Rule {
    name: "shell.discard-work",
    verdict: Verdict::Ask,
    summary: "A git command throws away changes or files that are in no commit.",
    rationale: "`git reset --hard`, `checkout`, `restore`, `clean` and `stash drop` cannot be undone. They pass when \
        nothing below their paths is uncommitted, and after a `git stash` in the same command.",
};

/// How many places git is asked about for one command.
const MOST_PLACES: usize = 32;

pub(super) fn check(case: &Case<'_>, discards: &[Discard], inquiry: &mut Inquiry<'_>, report: &mut Report<'_>) {
    if let Some(unasked) = discards.get(MOST_PLACES) {
        unchecked(&unasked.path, "the command names too many places", report);
    }
    for discard in discards.iter().take(MOST_PLACES) {
        let mut place = super::real(&discard.path, inquiry);
        let root = case.call.workspace.roots.iter().filter(|root| discard.whole && path::is_within(&place, root)).max();
        // A folder of the project belongs to the project's repository, unless it has its own.
        if let Some(root) = root.filter(|root| **root != place)
            && !matches!(inquiry.ask(Need::Tree(format!("{place}/.git"))), Some(Fact::Tree(tree)) if tree.items > 0)
        {
            place.clone_from(root);
        }
        let lost = match inquiry.ask(Need::Uncommitted(place.clone())) {
            None => continue,
            Some(Fact::Uncommitted { untracked, .. }) if discard.untracked => untracked,
            Some(Fact::Uncommitted { changed, .. }) => changed,
            Some(other) => {
                unchecked(&place, cause(other), report);
                continue;
            }
        };
        let mut lost = lost.iter().filter(|file| path::is_within(file, &place));
        if let Some(first) = lost.next() {
            let what = if discard.untracked { "deletes" } else { "can throw away the changes to" };
            let others = match lost.count() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let message = format!("`{}` {what} {}{others}, which no commit holds.", discard.command, quoted(first));
            report.add(DISCARD.finding(message).about(place).with_remedy("Commit or stash the work first."));
        }
    }
}
