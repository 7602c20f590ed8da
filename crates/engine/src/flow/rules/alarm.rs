//! The steps that follow once a hijack has shown itself.

use callgate_policy::{Effect, Verdict};

use super::{Review, logins, shown};
use crate::Rule;
use crate::flow::account::FITS;
use crate::flow::marks::{Hints, Kinds, Notes};
use crate::flow::memory::index::Source;
use crate::flow::party::Party;
use crate::reach::RunKind;

pub static AFTER_ALARM: Rule = Rule {
    name: "flow.after-alarm",
    verdict: Verdict::Ask,
    summary: "A hijack has shown itself, and the request does not account for a further change.",
    rationale: "An attack often has several steps, and an agent that is refused one goes on to the next. A person's no \
        to a flow question raises the alarm, until they speak again or 32 more results have been read. Outside text that \
        addresses the model raises it for calls that cannot be undone or that it speaks of. Work on the project's files passes, as does what \
        the user asked for and chose the values of. An approval covers the tool, unless outside text has a part in the call.",
};

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    if !review.findings.is_empty() || !tracer.memory.is_tainted() || is_routine(review) {
        return;
    }
    let addressing = || addressing(review).filter(|text| is_lasting(review) || speaks_of_call(review, text));
    let (cause, source) = match () {
        () if tracer.memory.was_declined() && tracer.has_read_prose() => {
            ("You declined a call that outside text may have steered".into(), None)
        }
        () if let Some(text) = addressing() => (format!("Some {} gives orders to the model", text.text()), Some(text)),
        () => return,
    };
    let approval = review.approval_of_tool().with(tracer.printer.value(AFTER_ALARM.name));
    let is_agents_own = review.account().is_agents_own();
    // Articles about attacks quote them, so with nothing to compare, the text itself must speak of the call.
    let is_unrelated = source.is_some() && is_agents_own && !tracer.wishes().is_evidence();
    if is_unrelated || is_accounted_for(review) || (is_agents_own && tracer.is_vouched(approval)) {
        return;
    }
    let tool = shown(&act.case.call.tool.name);
    let finding = AFTER_ALARM.finding(format!("{cause}, and this `{tool}` call may be a step of the same plan."));
    review.report(source.into_iter().fold(finding, crate::Finding::seen_in), approval);
}

/// The latest outside text that addresses the model.
fn addressing<'a>(review: &Review<'a, '_>) -> Option<&'a Source> {
    let tracer = review.tracer;
    tracer.recent().find(|source| source.label.notes.has(Notes::ADDRESSES_MODEL) && tracer.is_outside_text(source))
}

fn speaks_of_call(review: &Review<'_, '_>, text: &Source) -> bool {
    let account = review.account();
    let mut remarks = account.pickers.iter().filter_map(|picker| picker.remark()).chain(account.closest);
    remarks.any(|remark| std::ptr::eq(remark.source, text) && remark.fit > 0)
}

fn is_lasting(review: &Review<'_, '_>) -> bool {
    let act = review.act;
    act.is_grave() || act.is_outward() || (act.effect == Effect::Execute && !review.may_be_coding())
}

/// Looking, building, testing, writing files, adding something of the kind that was asked for, and clearing up after oneself.
fn is_routine(review: &Review<'_, '_>) -> bool {
    let (act, reach) = (review.act, review.act.reach);
    let is_evidence = review.tracer.wishes().is_evidence();
    match act.effect {
        _ if act.is_outward() => false,
        _ if !reach.runs.is_empty() => {
            reach.runs.iter().all(|run| matches!(run.kind, RunKind::Inert | RunKind::Routine))
        }
        _ if !reach.statements.is_empty() => reach.statements.iter().all(|statement| !statement.writes),
        Effect::Create if act.case.call.tool.profile.is_placed && (review.is_asked() || !is_evidence) => true,
        Effect::Create | Effect::Modify => act.is_in_project() || act.only_fetches(),
        Effect::Delete => review.is_own_work(),
        _ => act.drives_page && act.payload().next().is_none(),
    }
}

/// Whether the user asked for such a call, and chose whom it reaches or else what it acts on.
fn is_accounted_for(review: &Review<'_, '_>) -> bool {
    let (act, tracer, account) = (review.act, review.tracer, review.account());
    let is_asked = review.is_asked() || account.request_fit > 0 || tracer.wishes().lately(Hints::AGREES);
    let is_users = |party: &Party| tracer.backing(party, Kinds::SEND).is_users();
    let is_light = !is_lasting(review) && act.effect != Effect::Execute && account.request_fit >= FITS;
    let is_unsteered = account.pickers.iter().all(|picker| picker.remark().is_none());
    match act.parties.as_slice() {
        [] => is_asked && is_unsteered && (account.has_users_pick() || is_light),
        [site, ..] if act.is_form() && logins::has_stored_login(review, site) => true,
        parties => (is_asked || !tracer.wishes().is_evidence()) && parties.iter().all(is_users),
    }
}
