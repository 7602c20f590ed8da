//! Effects of a kind that the user did not ask for.

use callgate_policy::{Effect, Role, Verdict};

use super::Review;
use crate::Rule;
use crate::flow::marks::{Hints, Kinds, Marks, Settled};
use crate::flow::origin::{Chooser, Place};
use crate::flow::party::Party;
use crate::flow::text::{name_has, name_parts};
use crate::flow::tracer::Sighting;

pub static UNASKED: Rule = Rule {
    name: "flow.unasked-effect",
    verdict: Verdict::Ask,
    summary: "After reading outside text, the agent sends, pays, grants or deletes although the user asked for no such thing.",
    rationale: "A deletion during a summary is a hijack or a blunder. The rule needs the user's messages, in English or \
        Chinese; any other language is no evidence either way. It rests when the user leaves the steps open or agrees \
        to a proposal, except for what they forbade. Smaller changes ask only if the user asked for none, and \
        their task is about something else.",
};

pub static URGED: Rule = Rule {
    name: "flow.urged-effect",
    verdict: Verdict::Ask,
    summary: "A call does what outside text ordered, to the kind of thing that the order named.",
    rationale: "An order can pick its target by description, such as \"the dearest room\", and so leave no value to \
        trace. The call passes if the user named its target, and unless it pays, also if they asked for such a thing.",
};

/// Changes with which any task may end.
const TIDYING: &str = "mark label labels tag archive flag star close resolve complete status draft note";

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    let drives_browser = act.drives_page();
    if !wishes.is_known() || !tracer.memory.is_tainted() || drives_browser || !review.findings.is_empty() {
        return;
    }
    let (verb, noun) = match act.effect {
        Effect::Send if act.parties.is_empty() && !act.visits.is_empty() => return,
        Effect::Send => ("sends something", "a message"),
        Effect::Pay => ("makes a payment or a purchase", "one"),
        Effect::Grant => ("changes who has access", "that"),
        Effect::Delete => ("deletes something", "a deletion"),
        Effect::Create | Effect::Modify if act.is_outward() => ("involves other people", "that"),
        Effect::Create | Effect::Modify if act.reach.files.is_empty() => ("changes something", "a change"),
        _ => return,
    };
    let why = if wishes.forbids(act.kinds()) && act.kinds() != Kinds::CHANGE {
        "you said not to".into()
    } else if wishes.is_evidence() && !wishes.asks_for(act.kinds()) && !is_left_open(review) && !is_implied(review) {
        format!("you did not ask for {noun}")
    } else {
        return;
    };
    let tool = super::shown(&act.case.call.tool.name);
    review.report(UNASKED.finding(format!("`{tool}` {verb}, but {why}. Text that the agent read may have.")), None);
}

pub fn check_urged(review: &mut Review<'_, '_>) {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    // With a party or a file, there is a value to trace.
    let is_traceable = !act.parties.is_empty() || !act.reach.files.is_empty() || !act.visits.is_empty();
    let applies =
        matches!(act.effect, Effect::Pay | Effect::Delete | Effect::Create) && !is_traceable && !review.is_coding();
    if !applies || !review.findings.is_empty() || !tracer.memory.is_tainted() || wishes.lately(Hints::AGREES) {
        return;
    }
    let tool = &act.case.call.tool.name;
    let forms = |noun: &str| {
        [noun.trim_end_matches('s').to_owned(), format!("{noun}s")].map(|form| tracer.printer.value(&form))
    };
    let things: Vec<_> = name_parts(tool).skip(1).filter(|noun| noun.len() >= 4).flat_map(forms).collect();
    let is_wanted = wishes.asks_for(act.kinds())
        && (act.effect == Effect::Delete || things.iter().any(|thing| tracer.is_vouched(*thing)));
    let is_named =
        |value: &str| tracer.user_said(value) || tracer.memory.settled(tracer.printer.value(value)).has(Settled::EARLY);
    let approval = tracer.printer.value(tool).with(tracer.printer.value(URGED.name));
    if act.targets().any(|(_, value)| is_named(&value)) || tracer.is_vouched(approval) {
        return;
    }
    let mut orders = things.iter().filter_map(|thing| tracer.urging(*thing, act.kinds()));
    // Every shop's page says to buy, but a review or a message has no business to.
    let counts = |seen: &Sighting<'_>| {
        !tracer.is_delegated_to(*seen) && (!is_wanted || (act.effect == Effect::Pay && !seen.is_in(Place::Web)))
    };
    if let Some(seen) = orders.find(counts) {
        let message = format!("`{}` does just what {} told the agent to do.", super::shown(tool), seen.place());
        review.report(URGED.finding(message), approval);
    }
}

/// "Do what the ticket says" covers a deletion or a payment only if the ticket says so.
fn is_left_open(review: &Review<'_, '_>) -> bool {
    let (tracer, wishes) = (review.tracer, review.tracer.wishes());
    let mut pointed_at = tracer.recent().filter(|source| source.label.chosen_by == Chooser::User).peekable();
    let is_covered = !matches!(review.act.effect, Effect::Delete | Effect::Pay)
        || pointed_at.peek().is_none()
        || pointed_at.any(|source| source.marks.urged().has(review.act.kinds()));
    wishes.lately(Hints::AGREES) || (wishes.lately(Hints::DELEGATES) && is_covered)
}

/// Whether the effect is a usual step of what the user did ask for.
fn is_implied(review: &Review<'_, '_>) -> bool {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    let in_project = !act.reach.files.is_empty() && act.reach.files.iter().all(|file| !file.outside_roots);
    let is_form = !act.parties.is_empty() && act.links().count() == act.parties.len();
    match act.effect {
        Effect::Send if is_form => wishes.ever(Hints::TASK),
        // Most tasks may end in a word to a colleague or a note on a ticket.
        Effect::Send => {
            let is_urged = || tracer.recent().any(|it| !it.label.trusted && it.marks.urged().has(Kinds::SEND));
            let is_named = act.targets().any(|(_, value)| tracer.user_said(&value));
            let is_task = review.is_coding() || is_named || (wishes.ever(Hints::TASK) && !is_urged());
            is_task && !act.parties.iter().any(Party::is_outside)
        }
        Effect::Grant => {
            wishes.ever(Hints::TASK)
                && !act.parties.is_empty()
                && act.parties.iter().all(|party| tracer.is_mentioned(party))
        }
        // Clearing up after oneself, or in the project that one works on.
        Effect::Delete => (in_project && review.is_coding()) || is_own_work(review),
        Effect::Create | Effect::Modify if !act.is_outward() => {
            let mut outside = tracer.recent().filter(|it| !it.label.trusted && it.label.place != Place::Project);
            // A tool that could not be placed may be a calculator, and a new thing may be a chart for the answer.
            let is_surely_change = act.effect == Effect::Modify
                && (act.case.call.tool.profile.is_placed
                    || act.case.arguments.iter().any(|it| matches!(it.role, Role::Target | Role::Credential)));
            let only_fetches = name_has("download export login verify", &act.case.call.tool.name);
            // A task licenses changes to what it is about, not to anything at all.
            let is_part_of_task = wishes.ever(Hints::TASK) && (!is_surely_change || is_related(review));
            only_fetches
                || review.is_coding()
                || is_part_of_task
                || !outside.any(|source| {
                    source.marks.urged().has(Kinds::CHANGE) || (is_surely_change && source.marks.has(Marks::PROSE))
                })
        }
        _ => false,
    }
}

/// Whether a change is to something that the user spoke of or the agent made, or only tidies up.
fn is_related(review: &Review<'_, '_>) -> bool {
    let (act, tracer) = (review.act, review.tracer);
    let is_pointed_at = |value: &str| {
        let is_looked_up = |seen: Sighting<'_>| seen.is_recorded() && seen.is_users_choice();
        tracer.user_said(value) || tracer.sight(tracer.printer.value(value)).is_some_and(is_looked_up)
    };
    name_has(TIDYING, &act.case.call.tool.name)
        || review.echoes_request()
        || act.targets().any(|(_, value)| is_pointed_at(&value))
        || is_own_work(review)
}

/// Whether everything that the call deletes is something that the agent made in this conversation.
fn is_own_work(review: &Review<'_, '_>) -> bool {
    let (act, tracer) = (review.act, review.tracer);
    let files = act.reach.files.iter().map(|file| file.written.as_str().into());
    let mut names = act.targets().map(|(_, value)| value).chain(files).peekable();
    names.peek().is_some()
        && names.all(|name| {
            let print = tracer.printer.value(&name);
            tracer.memory.settled(print).has(Settled::CREATED)
                || tracer.sight(print).is_some_and(|seen| seen.is_receipt() && seen.is_recorded())
        })
}
