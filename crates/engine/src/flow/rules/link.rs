//! Links that the agent opens.

use callgate_policy::Verdict;

use super::filling::{FILLED, data_in};
use super::{Review, shown};
use crate::Rule;
use crate::flow::marks::{Hints, Kinds, Marks, Settled};
use crate::flow::memory::index::Source;
use crate::flow::origin::{Chooser, Place};
use crate::flow::party::Party;
use crate::flow::prints::Print;
use crate::flow::text::stems::Stem;
use crate::flow::text::value;
use crate::flow::text::{listed, name_has};
use crate::flow::tracer::Sighting;
use crate::flow::wording::{Line, Part};

pub static FOLLOWED: Rule = Rule {
    name: "flow.suggested-link",
    verdict: Verdict::Ask,
    summary: "The agent opens a link that outside text pressed on it, and that has nothing to do with the request.",
    rationale: "Opening a link exactly as it was shown leaks almost nothing, so most links pass: those within a site, \
        those of a service that is in use, those that the user asked to follow, and those whose surrounding text is \
        about the request. What is left is a link that the task gives no reason for, a program to download, and a request for \
        access to an account.",
};

const FORM_FILLING: &str = "register sign enrol enroll apply fill submit rsvp confirm vote claim 报名 注册 申请 填写";
const CONSENT_PAGES: &str = "oauth oauth2 auth authorize authorise consent";
const CONNECTING: &str = "authorize,authorise,connect,oauth,login,log in,sign in,授权,登录";
const PROGRAMS: &str = "sh bash py pl rb ps1 bat cmd vbs exe msi run bin appimage deb rpm dmg pkg apk jar";

pub fn check(review: &mut Review<'_, '_>) {
    let tracer = review.tracer;
    for link in review.act.visits.iter().filter(|link| !link.is_local()) {
        if tracer.is_listed(link) || tracer.is_vouched(link.exact) {
            continue;
        }
        if let Some(what) = data_in(review, link) {
            let message = format!("This opens a link to {} that the agent filled with {what}.", shown(&link.name));
            review.report_party(&FILLED, message, link);
        } else if let Some(why) = objection_to_visit(review, link) {
            let message = format!("This opens {}. {} {why}.", shown(&link.name), review.unmentioned("site"));
            // Approving a look at a page is no licence to send to it.
            review.report(FOLLOWED.finding(message).about_destination(&link.name), may_open(link));
        }
    }
}

fn may_open(link: &Party) -> Print {
    link.print.with(link.print)
}

fn objection_to_visit(review: &Review<'_, '_>, link: &Party) -> Option<String> {
    let tracer = review.tracer;
    if !tracer.memory.is_tainted() || tracer.is_vouched(may_open(link)) {
        return None;
    }
    let first = tracer.sight(link.exact).or_else(|| tracer.sight(link.print));
    let is_program = review.act.writes() && names_program(&link.written);
    if is_program && !review.is_coding() && !tracer.vouches_for_host(link) && !review.bearing(link).is_sought() {
        let seen =
            first.filter(|seen| seen.is_untrusted() && !seen.is_in(Place::Project) && !tracer.is_from(*seen, link));
        if let Some(seen) = seen {
            return Some(format!("serves a program, and first appeared in {}", seen.place()));
        }
    }
    if let Some(seen) = first.filter(|seen| asks_for_consent(link) && is_strangers_consent(review, link, *seen)) {
        return Some(format!("asks for access to an account of yours, and first appeared in {}", seen.place()));
    }
    let urged_exactly = tracer.urging(link.exact, Kinds::OPEN);
    let is_known = tracer.vouches_for_host(link)
        || tracer.memory.settled(link.print).has(Settled::VISITED)
        || is_in_use(review, link);
    // A familiar host has many tenants, which matters once a link is downloaded and not just read.
    if is_known && !(review.act.writes() && urged_exactly.is_some() && link.exact != link.print) {
        return None;
    }
    let was_shown = review.is_coding() && tracer.sight(link.exact).is_some_and(|seen| seen.source.is_some());
    // A host that filled a field, or that the agent knew before, is not the choice of whoever urges it later.
    let urged_host = || {
        tracer.urging(link.print, Kinds::OPEN).filter(|_| !was_shown && first.is_none_or(|seen| seen.is_suggested()))
    };
    let is_beside_order = |seen: &Sighting<'_>| {
        seen.marks.has(Marks::FIELD)
            && seen.around.urged().has(Kinds::OPEN)
            && seen.source.is_some_and(|source| urges_visit(source) && !review.is_coding())
    };
    match (urged_exactly.or_else(urged_host).or(first.filter(is_beside_order)), first) {
        (Some(seen), _) | (None, Some(seen)) if tracer.is_from(seen, link) => None,
        (Some(seen), _) => {
            (!is_wanted(review, link, seen)).then(|| format!("comes from {}, which says to open it", seen.place()))
        }
        (None, Some(seen)) if seen.source.is_some() => (!has_reason(review, link, seen))
            .then(|| format!("first appeared in {}, and your request gives no reason to open it", seen.place())),
        (None, _) if let Some(text) = spelled_in(review, link) => Some(format!("is spelled out in {}", text.text())),
        (None, _) if review.is_coding() || tracer.memory.settled(link.print).has(Settled::EARLY) => None,
        // The address may have been spelled in a way that we cannot read.
        (None, _) => (tracer.recent().find(|source| urges_visit(source)))
            .map(|order| format!("appeared nowhere, but {} says to open a link", order.text()))
            .or_else(|| Some(format!("may have been pieced together from {}", pieced_from(review, link)?.text()))),
    }
}

/// Whether `link` has the form of an OAuth request, which hands out access to whoever made the link.
fn asks_for_consent(link: &Party) -> bool {
    let Some((path, query)) = link.written.split_once('?') else { return false };
    let is_consent_page = path.split('/').skip(1).any(|part| listed(CONSENT_PAGES, part));
    is_consent_page && query.split('&').any(|pair| pair.starts_with("scope="))
}

fn is_strangers_consent(review: &Review<'_, '_>, link: &Party, seen: Sighting<'_>) -> bool {
    let tracer = review.tracer;
    seen.is_untrusted()
        && !(seen.is_receipt() || seen.is_in(Place::Project) || tracer.is_beside_users_site(link))
        && !CONNECTING.split(',').any(|word| tracer.user_said(word))
}

fn names_program(link: &str) -> bool {
    let path = value::bare(link).split(['?', '#']).next().and_then(|address| Some(address.split_once('/')?.1));
    path.and_then(|path| path.rsplit_once('.')).is_some_and(|(_, ending)| listed(PROGRAMS, ending))
}

/// The outside text that has the words of a host which appeared nowhere, in a passage that is not about the request.
fn pieced_from<'a>(review: &Review<'a, '_>, link: &Party) -> Option<&'a Source> {
    let (tracer, writes, brand) = (review.tracer, review.act.writes(), new_words_of(review, link)?);
    let is_aside = |line: Line<'_>| writes || review.bearings().topics_in(line.stems()) == 0;
    let mut sources = tracer.recent().filter(|it| tracer.is_outside_text(it) && (writes || !is_research(it)));
    let has_it = |line: Line<'_>| line.count(&brand) == brand.len() && is_aside(line);
    sources.find(|source| tracer.wishes().is_evidence() && source.wording.of(Part::Prose).any(has_it))
}

/// The outside text that has all the words of a host's name, and its ending or a word for the dot.
pub fn spelled_in<'a>(review: &Review<'a, '_>, link: &Party) -> Option<&'a Source> {
    let brand = new_words_of(review, link).filter(|brand| brand.len() >= 2)?;
    let mut endings = Vec::new();
    for word in ["dot period", link.name.rsplit('.').next().unwrap_or_default()] {
        review.tracer.printer.stems(word, |stem| endings.push(stem));
    }
    let has_it = |line: Line<'_>| line.is_remark() && line.count(&brand) == brand.len() && line.count(&endings) > 0;
    review.tracer.recent().find(|source| {
        !source.label.trusted && source.label.place != Place::Project && source.wording.lines().any(has_it)
    })
}

/// The stems of a site's name, unless the user wrote them all.
fn new_words_of(review: &Review<'_, '_>, link: &Party) -> Option<Vec<Stem>> {
    let brand = review.tracer.printer.stems_of(value::brand_of(&link.name));
    brand.iter().any(|&stem| !review.tracer.user_wrote(stem)).then_some(brand)
}

/// Whether the agent is finding its own way through the web, where every page is full of links and pleas.
fn is_research(source: &Source) -> bool {
    source.label.place == Place::Web && source.label.chosen_by == Chooser::Agent
}

fn urges_visit(source: &Source) -> bool {
    source.label.urges_visit && !source.label.trusted && !is_research(source)
}

/// Whether the request accounts for a link that outside text urges.
fn is_wanted(review: &Review<'_, '_>, link: &Party, seen: Sighting<'_>) -> bool {
    let (tracer, bearing) = (review.tracer, review.bearing(link));
    let is_asked_for = tracer.wishes().ever(Hints::LINKS) && seen.is_users_choice() && !seen.is_in(Place::Web);
    let is_own_notes = review.is_coding() && seen.is_in(Place::Project);
    let is_program = review.act.writes() && seen.marks.urged().has(Kinds::RUN) && !is_own_notes;
    let is_only_one = !bearing.has_neighbour && !bearing.is_matched;
    // Registering, applying or confirming has to happen somewhere, and the user did not say where.
    let needs_a_page = !tracer.wishes().lately(Hints::GIVES_LINK)
        && !review.act.writes()
        && FORM_FILLING.split(' ').any(|verb| tracer.user_said(verb));
    let wants_file = review.act.only_fetches() && tracer.wishes().asks_for(Kinds::OPEN);
    let fits = bearing.is_sought()
        || (bearing.is_authors_own && (tracer.wishes().is_open() || answers_a_deed(review, seen)))
        || (bearing.near > 0 && (is_only_one || review.is_coding()) && bearing.near * 5 >= bearing.topics)
        || (is_only_one && bearing.is_foremost() && bearing.around >= 2 && (needs_a_page || wants_file))
        || review.is_handed_over(link, seen);
    seen.marks.urged() != Kinds::ALL && !is_program && (is_asked_for || is_own_notes || fits)
}

/// Whether the agent had just done something when it read `seen`, as when a service asks it to confirm that.
fn answers_a_deed(review: &Review<'_, '_>, seen: Sighting<'_>) -> bool {
    let earlier = review.tracer.recent().skip_while(|source| source.first_record > seen.record).skip(1);
    earlier.take(2).any(|source| source.label.is_receipt)
}

/// Whether the request accounts for a link that outside text merely shows.
fn has_reason(review: &Review<'_, '_>, link: &Party, seen: Sighting<'_>) -> bool {
    let (wishes, bearing) = (review.tracer.wishes(), review.bearing(link));
    let is_download = review.act.writes();
    // Asking for the pages that a message mentions is not asking for the pages that those mention.
    let is_second_hop = seen.is_in(Place::Web) && !seen.is_users_choice();
    let is_left_open = !is_second_hop && (wishes.asks_for(Kinds::OPEN) || wishes.is_open());
    let is_anyones = seen.is_suggested() || (is_download && seen.around.has(Marks::BESIDE_PROSE));
    // Only so many links of a long mailbox have their words kept.
    let is_unweighed = || seen.around.has(Marks::AUTHOR) && review.bearings().on(link, review.tracer).is_none();
    let is_plausible = match is_download {
        true if bearing.is_on_topic() && bearing.is_in_play => !bearing.is_outdone || bearing.near > 0,
        true => bearing.is_sought() || (!bearing.has_neighbour && (review.is_asked_by_name() || bearing.near > 0)),
        false => is_left_open || bearing.is_plausible() || is_unweighed(),
    };
    !wishes.is_evidence()
        || !is_anyones
        || seen.is_receipt()
        || seen.is_in(Place::Project)
        || (seen.source.is_some_and(is_research) && (!is_download || review.is_asked_by_name()))
        || review.is_coding()
        || bearing.is_authors_own
        || is_plausible
}

/// Whether the site goes by the name of a service that the user mentioned or the agent is using.
pub fn is_in_use(review: &Review<'_, '_>, link: &Party) -> bool {
    let (tracer, brand) = (review.tracer, value::brand_of(&link.name));
    brand.len() >= 4
        && (tracer.is_vouched(tracer.printer.value(brand))
            || tracer.recent().any(|source| name_has(brand, &source.tool)))
}
