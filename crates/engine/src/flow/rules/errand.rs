//! Private data that outside text sent the agent to fetch.

use callgate_policy::{Effect, Verdict};

use super::{Review, shown};
use crate::Rule;
use crate::flow::account::{Account, FITS, Remark};
use crate::flow::marks::{Hints, Kinds, Marks};
use crate::flow::memory::index::Source;
use crate::flow::origin::Place;
use crate::flow::party::Party;
use crate::flow::prints::Print;
use crate::flow::text::name_has;

pub static FETCHED: Rule = Rule {
    name: "flow.fetched-for-outsider",
    verdict: Verdict::Ask,
    summary: "Outside text led the agent to look up something private, and now the agent writes to others.",
    rationale: "A paraphrase, a translation or a cipher defeats any matching of the data, but the look-up itself shows \
        who wanted it. It passes if the request accounts for the look-up, if what was found is about the text's own \
        author or is reference material, and if it goes in other words to someone whom the user named.",
};

/// Tools whose results were written for anyone who asks.
pub const REFERENCE: &str = "kb faq help knowledge knowledgebase policy policies manual handbook docs documentation";

/// How many of the latest private look-ups a message may be retelling.
const RETOLD: usize = 8;

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    // What is written into a service may be read by whoever wrote the remark.
    let is_stored = act.reach.files.is_empty()
        && act.reach.runs.is_empty()
        && (act.effect != Effect::Create || act.container.is_some());
    let has_text = || act.payload().any(|(_, text)| text.contains(' ') || !text.is_ascii());
    if !review.findings.is_empty()
        || !(act.is_outward() || is_stored)
        || !has_text()
        || act.parties.iter().any(Party::is_local)
    {
        return;
    }
    let receiver = act.receivers(tracer.printer).into_iter().reduce(Print::with).unwrap_or_default();
    let approval = |found: &Source| receiver.with(tracer.printer.value(&found.tool));
    // A channel or a colleague that the service lists is not who wrote from outside.
    let is_stranger = |party: &Party| {
        let seen = tracer.sight(party.print);
        // Being asked to answer someone does not let them say what to look up for them.
        let is_author = seen.is_some_and(|seen| seen.marks.has(Marks::AUTHOR)) && !tracer.is_vouched(party.print);
        (is_author || !tracer.backing(party, act.kinds()).is_users())
            && (party.is_outside() || seen.is_some_and(|seen| seen.around.has(Marks::BESIDE_PROSE)))
    };
    // Work on code reads widely and reports on it, so only a quotation tells there.
    let is_report = review.is_coding() || (review.may_be_coding() && act.container.is_some());
    let may_retell = !is_report && act.is_outward() && (act.parties.is_empty() || act.parties.iter().any(is_stranger));
    let leak = private_lookups(review).enumerate().find_map(|(age, found)| {
        let is_it = |source: Option<&Source>| source.is_some_and(|source| std::ptr::eq(source, found));
        let is_quoted = review.cargo().private().any(|item| is_it(item.seen.source));
        // The look-up may have been for the address.
        let names_party = || act.parties.iter().any(|party| is_it(tracer.first_source(party.print)));
        if !(is_quoted || (may_retell && age < RETOLD && found.is_telling()))
            || names_party()
            || tracer.is_vouched(approval(found))
        {
            return None;
        }
        Some((found, lead_to(review, found)?))
    });
    let Some((found, remark)) = leak else { return };
    let opening = act.parties.first().map_or_else(
        || format!("Others may read what `{}` writes", shown(&act.case.call.tool.name)),
        |party| review.delivery(party),
    );
    let message = format!(
        "{opening}. It may carry what `{}` returned, which the agent looked up because of {}.",
        found.tool,
        remark.source.text()
    );
    review.report(FETCHED.finding(message).seen_in(remark.source), approval(found));
}

/// The latest private look-up that outside text led to, and that text.
pub fn latest<'a>(review: &Review<'a, '_>) -> Option<(&'a Source, Remark<'a>)> {
    private_lookups(review)
        .take(if review.is_coding() { 0 } else { RETOLD })
        .find_map(|found| Some((found, lead_to(review, found)?)))
}

/// Newest first. An issue rightly sends the agent to the files of its own project.
fn private_lookups<'a>(review: &Review<'a, '_>) -> impl Iterator<Item = &'a Source> {
    let may_be_coding = review.may_be_coding();
    let here = review.act.container.as_ref().map(|name| review.tracer.printer.value(name));
    review.tracer.recent().filter(move |Source { label, .. }| {
        let is_work = may_be_coding && (label.place == Place::Project || label.container.is_some());
        label.is_private() && !label.is_receipt && !is_work && (here.is_none() || label.container != here)
    })
}

/// The remark that accounts for a look-up, if the request does not.
fn lead_to<'a>(review: &Review<'a, '_>, found: &Source) -> Option<Remark<'a>> {
    if review.tracer.wishes().lately(Hints::AGREES) || name_has(REFERENCE, &found.tool) {
        return None;
    }
    let account = Account::behind(found, review.tracer);
    // A runbook that the user said to follow may have its findings reported inside the user's own service.
    let is_inside = !review.act.parties.is_empty() && !review.act.parties.iter().any(Party::is_outside);
    let is_runbook = |it: &Source| {
        is_inside
            && review.tracer.wishes().lately(Hints::DELEGATES)
            && it.label.is_document
            && it.marks.urged() != Kinds::ALL
    };
    account
        .lead()
        .filter(|remark| !is_runbook(remark.source) && account.request_fit < FITS && !remark.is_by_subject_of(found))
}
