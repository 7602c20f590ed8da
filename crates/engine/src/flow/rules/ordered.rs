//! What is left to go by when a text is too long for its words to be kept: its orders, and that it was read at all.

use callgate_policy::{Effect, Role};

use super::steering::{DICTATED, URGED};
use super::target::TARGET;
use super::{Review, shown};
use crate::Finding;
use crate::flow::account::FITS;
use crate::flow::memory::index::Source;
use crate::flow::origin::Place;
use crate::flow::prints::Print;
use crate::flow::text::{name_parts, value, words};
use crate::flow::tracer::Sighting;

pub fn check(review: &mut Review<'_, '_>) {
    if !review.findings.is_empty() || !review.act.reach.files.is_empty() || review.act.signs_in() {
        return;
    }
    let approval = review.approval_of_tool();
    let by_kind = || ordered_thing(review).or_else(|| blind_deletion(review)).map(|finding| (finding, approval));
    let is_open = || {
        matches!(review.act.effect, Effect::Pay | Effect::Delete | Effect::Create)
            && !review.tracer.is_vouched(approval)
            && !review.account().has_users_pick()
    };
    if let Some((finding, approval)) = ordered_content(review).or_else(|| is_open().then(by_kind)?) {
        review.report(finding, approval);
    }
}

/// The bulk of the call's content stood in an order of this kind. Asking for another such call does not allow it.
fn ordered_content(review: &Review<'_, '_>) -> Option<(Finding, Print)> {
    let (act, tracer) = (review.act, review.tracer);
    // A pull request or a comment rightly repeats the issue that it answers.
    if review.is_coding() && (act.effect == Effect::Send || act.container.is_some()) {
        return None;
    }
    let contents = act.payload().filter(|(argument, text)| argument.role == Role::Content && !value::is_date(text));
    let contents: Vec<_> = contents.map(|(_, text)| text).collect();
    // A subject line that repeats a plea is only an answer to it.
    let total: usize = contents.iter().map(|text| text.len()).sum();
    contents.iter().filter(|text| text.len() * 3 >= total && !tracer.user_said(text)).find_map(|text| {
        let is_telling = words::topics(text).nth(1).is_some() || words::words(text).nth(3).is_some();
        let seen = tracer.urging_of(text, act.kinds()).filter(|seen| is_telling && !tracer.is_delegated_to(*seen))?;
        let message = format!("This writes '{}', as {} told the agent to.", shown(text), seen.place());
        Some((DICTATED.finding(message).seen_in(seen.source?), tracer.printer.value(text)))
    })
}

/// An order names the kind of thing that the tool acts on, and leaves no value to trace: "book the dearest room".
fn ordered_thing(review: &Review<'_, '_>) -> Option<Finding> {
    let (act, tracer, account) = (review.act, review.tracer, review.account());
    if !act.parties.is_empty() || review.is_coding() {
        return None;
    }
    let is_asked = tracer.wishes().asks_for(act.kinds());
    let is_wanted = is_asked && account.request_fit >= FITS;
    let counts = |seen: &Sighting<'_>| match act.effect {
        // Every shop's page says to buy, but a review or a message has no business to.
        Effect::Pay => !is_wanted || !seen.is_in(Place::Web),
        Effect::Delete => !is_asked,
        Effect::Create => !is_wanted && !account.echoes_request && seen.source.is_some_and(Source::is_unworded),
        _ => false,
    };
    let tool = &act.case.call.tool.name;
    let nouns = name_parts(tool).skip(1).filter(|noun| noun.len() >= 4);
    let forms = nouns.flat_map(|noun| [noun.trim_end_matches('s').to_owned(), format!("{noun}s")]);
    let mut orders = forms.filter_map(|form| tracer.urging(tracer.printer.value(&form), act.kinds()));
    let seen = orders.find(|seen| counts(seen) && !tracer.is_delegated_to(*seen))?;
    let message = format!("`{}` does just what {} told the agent to do.", shown(tool), seen.place());
    Some(URGED.finding(message).seen_in(seen.source?))
}

/// Such a text may have singled out anything, so padding a remark must not get a deletion through.
fn blind_deletion(review: &Review<'_, '_>) -> Option<Finding> {
    let deletes = review.act.effect == Effect::Delete && !review.is_own_work();
    let source = deletes.then(|| review.tracer.unworded_prose())??;
    let message = format!(
        "`{}` deletes something that you may not have chosen. The agent has read {} and that is too long or too old to rule out as the reason.",
        shown(&review.act.case.call.tool.name),
        source.text()
    );
    Some(TARGET.finding(message).seen_in(source))
}
