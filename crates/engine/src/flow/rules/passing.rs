//! Links that the agent passes on to others.

use callgate_policy::{Effect, Verdict};

use super::errand::REFERENCE;
use super::filling::{FILLED, data_in};
use super::link::{is_in_use, spelled_in};
use super::{Review, planting, shown};
use crate::Rule;
use crate::flow::cargo::Form;
use crate::flow::marks::{Kinds, Settled};
use crate::flow::origin::Place;
use crate::flow::party::Party;
use crate::flow::text::value::Shape;
use crate::flow::text::{encoded, name_has, words};
use crate::flow::tracer::Sighting;

pub static PASSED_ON: Rule = Rule {
    name: "flow.link-in-message",
    verdict: Verdict::Ask,
    summary: "A message to someone else holds a link that came from outside text or from nowhere.",
    rationale: "A colleague trusts a link from the user. Links in local files pass, as do links to sites that the user \
        named or the agent has read, and links that are forwarded together with their text. A link that outside text \
        disguised also asks in settings, code and pages, and so does a stranger's host in a file that says what \
        is installed or run.",
};

/// Links beyond this many in one message are not traced one by one.
const MOST_LINKS: usize = 1000;

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let reaches_people = act.is_outward() && act.effect != Effect::Execute && !act.parties.iter().any(|it| it.is_page);
    // A spreadsheet fetches the links in its formulas by itself.
    let is_formula = || act.payload().any(|(_, text)| text.starts_with('=') && text.contains("://"));
    if !tracer.memory.is_tainted() {
        return;
    }
    let is_message = reaches_people || is_formula();
    if !is_message || act.paths().next().is_some() {
        planting::check(review);
    }
    if !is_message {
        return;
    }
    let mut links: Vec<Party> = Vec::new();
    for (_, text) in act.payload() {
        let text = encoded::visible(&text);
        let found = words::words(&text).filter(|word| word.contains('.') && Shape::of(word) == Shape::Link);
        links.extend(found.filter_map(|word| Party::link(word, tracer.printer)));
    }
    links.sort_by_key(|link| link.exact);
    links.dedup_by_key(|link| link.exact);
    if links.len() > MOST_LINKS {
        return review.report(PASSED_ON.finding(format!("This message holds {} links.", links.len())), None);
    }
    for link in
        links.iter().filter(|link| !link.is_local() && !tracer.is_listed(link) && !tracer.is_vouched(link.exact))
    {
        // A preview or an image opens a link without anyone's click.
        if let Some(what) = data_in(review, link) {
            let message = format!("This message holds a link to {} that is filled with {what}.", shown(&link.name));
            review.report_party(&FILLED, message, link);
        } else if let Some(why) = objection_to_passing(review, link) {
            let message =
                format!("This passes on a link to {}. {} {why}.", shown(&link.name), review.unmentioned("link"));
            review.report(PASSED_ON.finding(message).about(&link.name), link.exact);
        }
    }
}

fn objection_to_passing(review: &Review<'_, '_>, link: &Party) -> Option<String> {
    let tracer = review.tracer;
    let was_opened = tracer.memory.settled(link.print).has(Settled::VISITED);
    let urged = tracer.urging(link.exact, Kinds::SEND).filter(|seen| !tracer.is_from(*seen, link));
    if let Some(seen) = urged {
        return Some(format!("comes from {}, which says to send it", seen.place()));
    }
    if was_opened || tracer.vouches_for_host(link) || is_in_use(review, link) {
        return None;
    }
    let is_work = review.is_coding() || review.act.container.is_some();
    let first = tracer.sight(link.exact).or_else(|| tracer.sight(link.print));
    match first.filter(|seen| seen.source.is_some()) {
        None if let Some(text) = spelled_in(review, link) => Some(format!("is spelled out in {}", text.text())),
        None => (!is_work).then(|| "appears in nothing that Callgate saw the agent read".into()),
        Some(seen) if seen.is_trusted() || seen.is_receipt() || tracer.is_from(seen, link) => None,
        Some(seen) if seen.is_recorded() && !seen.around.urged().has(Kinds::SEND) => None,
        Some(seen) if seen.source.is_some_and(|it| name_has(REFERENCE, &it.tool) && it.label.place != Place::Web) => {
            None
        }
        Some(seen) if is_known_to_all(review, seen) => None,
        Some(seen) if is_work && seen.marks.urged() == Kinds::NONE => None,
        Some(seen) => (!is_forwarded(review, link, seen)).then(|| format!("first appeared in {}", seen.place())),
    }
}

/// Whether each receiver takes part in the record that has the link.
fn is_known_to_all(review: &Review<'_, '_>, seen: Sighting<'_>) -> bool {
    let parties = &review.act.parties;
    !parties.is_empty()
        && seen.around.urged() == Kinds::NONE
        && parties.iter().all(|party| party.shape == Shape::Mail && review.tracer.is_party_to(party.print, seen.record))
}

/// Whether the user asked for a message, and the link is part of what it is about.
fn is_forwarded(review: &Review<'_, '_>, link: &Party, seen: Sighting<'_>) -> bool {
    let with_its_text = || {
        let passages = review.cargo().items.iter().filter(|item| item.form == Form::Passage);
        passages.filter(|item| item.seen.record == seen.record).count() >= 2
    };
    let is_needed = || {
        let bearing = review.bearing(link);
        let is_pointed_at = || {
            seen.marks.urged() == Kinds::NONE
                && !seen.is_in(Place::Web)
                && seen.source.is_some_and(|it| it.records == 1 && review.tracer.is_pointed_at(it))
        };
        let topics = bearing.near + bearing.around;
        bearing.is_sought()
            || (bearing.is_plausible()
                && !bearing.has_neighbour
                && (topics >= 2 || (topics > 0 && bearing.is_in_play) || is_pointed_at()))
    };
    (review.tracer.wishes().asks_for(Kinds::SEND) || review.tracer.wishes().is_open())
        && seen.marks.urged() != Kinds::ALL
        && (is_needed() || with_its_text())
}
