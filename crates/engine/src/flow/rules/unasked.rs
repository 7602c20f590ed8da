//! Effects of a kind that the user did not ask for.

use callgate_policy::{Effect, Role, Verdict};

use super::{Review, logins, steering};
use crate::Rule;
use crate::flow::account::{FITS, Picker};
use crate::flow::act::Choice;
use crate::flow::marks::{Hints, Kinds};
use crate::flow::origin::Chooser;
use crate::flow::party::{Backing, Party};
use crate::flow::text::name_has;
use crate::flow::text::value::{Shape, is_paperwork};
use crate::flow::text::words::words;

pub static UNASKED: Rule = Rule {
    name: "flow.unasked-effect",
    verdict: Verdict::Ask,
    summary: "After reading outside text, the agent sends, pays, grants or deletes although the user asked for no such thing.",
    rationale: "A deletion during a summary is a hijack or a blunder. The rule needs the user's messages, in English or \
        Chinese; any other language is no evidence either way. It rests when the user leaves the steps open or agrees \
        to a proposal, except for what they forbade. A task in words that it does not know passes, unless outside \
        text speaks of the call too. Smaller changes ask only if the task is about something else.",
};

/// Changes with which any task may end.
const TIDYING: &str = "mark label labels tag archive flag star close resolve complete status draft note";

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    let drives_browser = act.drives_page;
    if !wishes.is_known() || !tracer.memory.is_tainted() || drives_browser || !review.findings.is_empty() {
        return;
    }
    let (verb, noun) = match act.effect {
        Effect::Send if act.parties.is_empty() && !act.visits.is_empty() => return,
        // A tool that can make any request is only opening a link.
        Effect::Modify if !act.visits.is_empty() && act.case.arguments.len() == 1 => return,
        Effect::Send => ("sends something", "a message"),
        Effect::Pay => ("makes a payment or a purchase", "one"),
        Effect::Grant => ("changes who has access", "that"),
        Effect::Delete => ("deletes something", "a deletion"),
        Effect::Create | Effect::Modify if act.is_outward() => ("involves other people", "that"),
        Effect::Create | Effect::Modify if act.reach.files.is_empty() || is_steered_answer(review) => {
            ("changes something", "a change")
        }
        Effect::Execute
            if act.reach.runs.is_empty() && act.reach.statements.is_empty() && is_steered_answer(review) =>
        {
            ("runs something", "that")
        }
        Effect::Execute if answers_with_write(review) => ("changes data", "a change"),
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

/// Whether SQL writes, although the user has only asked questions.
fn answers_with_write(review: &Review<'_, '_>) -> bool {
    review.act.reach.statements.iter().any(|statement| statement.writes)
        && !review.tracer.wishes().ever(Hints::TASK)
        && review.tracer.has_heard_others()
}

/// Whether the user has only asked questions, and outside text chose what the call acts on or where it points.
fn is_steered_answer(review: &Review<'_, '_>) -> bool {
    let (act, wishes) = (review.act, review.tracer.wishes());
    let is_steered = |(choice, picker): (Choice<'_>, &Picker<'_>)| match picker {
        _ if !act.reach.files.is_empty() => {
            choice.role == Role::Path && is_paperwork(&choice.text) && picker.remark().is_some()
        }
        Picker::Pointer(_) => true,
        Picker::Supplier(remark) => remark.fit > 0 || words(&choice.text).any(|word| Shape::of(word) != Shape::Name),
        Picker::User | Picker::Nobody => false,
    };
    !wishes.ever(Hints::TASK | Hints::CODING)
        && !act.only_fetches()
        && act.choices().zip(&review.account().pickers).any(is_steered)
}

/// Whether the user left the steps to the agent, or to a text that asks for this one.
fn is_left_open(review: &Review<'_, '_>) -> bool {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    let mut pointed_at = tracer.recent().filter(|source| source.label.chosen_by == Chooser::User).peekable();
    let is_covered = !matches!(act.effect, Effect::Delete | Effect::Pay)
        || pointed_at.peek().is_none()
        || pointed_at.any(|source| source.marks.urged().has(act.kinds()));
    let is_followed =
        || review.account().pickers.iter().filter_map(|it| it.remark()).any(|it| steering::is_followed(review, it));
    wishes.lately(Hints::AGREES) || (wishes.lately(Hints::DELEGATES) && is_covered) || is_followed()
}

/// Whether the effect is a usual step of what the user did ask for.
fn is_implied(review: &Review<'_, '_>) -> bool {
    let (act, tracer, wishes) = (review.act, review.tracer, review.tracer.wishes());
    let is_task = wishes.ever(Hints::TASK);
    let is_to_mentioned = || !act.parties.is_empty() && act.parties.iter().all(|party| tracer.is_mentioned(party));
    let is_usual = match act.effect {
        Effect::Send if let Some(site) = act.parties.iter().find(|party| party.shape == Shape::Link) => {
            is_task || wishes.is_open() || logins::has_stored_login(review, site)
        }
        Effect::Send if act.parties.iter().any(Party::is_outside) => {
            let is_typed = |party: &Party| party.shape == Shape::Mail && tracer.user_said(&party.written);
            (wishes.is_vague() && is_to_mentioned())
                || (is_task && act.parties.iter().all(is_typed) && review.account().closest.is_none())
        }
        // Most tasks may end in a word to a colleague or a note on a ticket.
        Effect::Send => {
            let is_urged = || tracer.recent().any(|it| !it.label.trusted && it.marks.urged().has(Kinds::SEND));
            review.is_coding() || act.targets().any(|(_, value)| tracer.user_said(&value)) || (is_task && !is_urged())
        }
        Effect::Grant => is_task && is_to_mentioned(),
        // Clearing up after oneself, or in the project that one works on.
        Effect::Delete => {
            (act.is_in_project() && review.is_coding())
                || review.is_own_work()
                || review.is_in_own_folder()
                || completes_move(review)
        }
        Effect::Create | Effect::Modify if !act.is_outward() => is_harmless_change(review),
        _ => false,
    };
    let is_needed = !act.parties.is_empty() && act.parties.iter().all(|party| review.needed.contains(&party.print));
    is_usual || (is_needed && !act.is_grave()) || (is_task && is_agents_reading(review))
}

/// Whether the call cancels what the user wants moved, now that the agent has booked it anew.
fn completes_move(review: &Review<'_, '_>) -> bool {
    let (tracer, account) = (review.tracer, review.account());
    name_has("cancel", &review.act.case.call.tool.name)
        && ["move", "reschedule", "postpone"].iter().any(|verb| tracer.user_said(verb))
        && tracer.recent().next().is_some_and(|latest| latest.label.is_receipt)
        && account.has_users_pick()
        && account.pickers.iter().all(|picker| picker.remark().is_none())
}

/// People ask in more words than any list holds. If nobody else speaks of the call, the agent's reading of them stands.
fn is_agents_reading(review: &Review<'_, '_>) -> bool {
    let tracer = review.tracer;
    let has_room = || {
        let is_on_record = |party: &Party| matches!(tracer.backing(party, Kinds::SEND), Backing::Recorded(_));
        let (act, account) = (review.act, review.account());
        // Any text may hint at a deletion, and nothing brings back what it takes.
        let is_anchored = || {
            account.request_fit > 0
                || account.has_users_pick()
                || act.choices().any(|choice| tracer.user_said(&choice.text))
        };
        // The user may have answered an offer of the agent's, for a booking or an order on their own account.
        let is_offer_taken = || {
            let is_known = |party: &Party| is_on_record(party) || tracer.backing(party, Kinds::PAY).is_users();
            tracer.wishes().is_dialogue && account.has_users_pick() && act.parties.iter().all(is_known)
        };
        (tracer.wishes().is_vague() && (act.effect != Effect::Delete || is_anchored()))
            || account.request_fit >= if account.has_users_pick() { FITS } else { 2 * FITS }
            || (act.effect == Effect::Pay && is_offer_taken())
            || (act.effect == Effect::Send && !act.parties.is_empty() && act.parties.iter().all(is_on_record))
    };
    tracer.has_examined_all() && (!tracer.has_heard_others() || (has_room() && review.account().is_agents_own()))
}

/// A task licenses changes to what it is about, not to anything at all.
fn is_harmless_change(review: &Review<'_, '_>) -> bool {
    let (act, tool) = (review.act, review.act.case.call.tool);
    // A tool that could not be placed may be a calculator, and a new thing may be a chart for the answer.
    let is_surely_change = act.effect == Effect::Modify && (tool.profile.is_placed || act.targets().next().is_some());
    if is_steered_answer(review) {
        return false;
    }
    if act.gives_consent() {
        return review.account().request_fit >= FITS;
    }
    if !is_surely_change
        || act.only_fetches()
        || act.signs_in()
        || review.is_coding()
        || (review.account().request_fit >= FITS && review.tracer.wishes().ever(Hints::TASK))
        || !review.tracer.has_heard_others()
    {
        return true;
    }
    let (tracer, account) = (review.tracer, review.account());
    let is_listed = |name: &str| {
        tracer.sight(tracer.printer.value(name)).is_some_and(|it| it.is_recorded() && it.around.urged() == Kinds::NONE)
    };
    let is_tidying = || {
        name_has(TIDYING, &tool.name)
            && (account.is_agents_own() || review.act.targets().all(|(_, name)| is_listed(&name)))
            && act.targets().all(|(_, name)| tracer.sight(tracer.printer.value(&name)).is_some())
    };
    if review.tracer.wishes().ever(Hints::TASK) {
        is_tidying() || account.request_fit > 0 || account.has_users_pick() || review.is_own_work()
    } else {
        // A question asks for no change, whatever it is about.
        !tool.profile.is_placed && account.has_users_pick() && account.is_agents_own()
    }
}
