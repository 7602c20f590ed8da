//! Links that the agent opens, fills with data, or passes on to others.

use callgate_policy::{Effect, Verdict};

use super::errand::{self, REFERENCE};
use super::{Review, shown};
use crate::Rule;
use crate::flow::cargo::{Cargo, Form, Item};
use crate::flow::marks::{Hints, Kinds, Marks, Settled};
use crate::flow::memory::index::Source;
use crate::flow::origin::{Chooser, Place};
use crate::flow::party::Party;
use crate::flow::prints::Print;
use crate::flow::text::value::{self, Shape};
use crate::flow::text::{encoded, listed, name_has, words};
use crate::flow::tracer::Sighting;
use crate::flow::wording::{Line, Part};

pub static FOLLOWED: Rule = Rule {
    name: "flow.suggested-link",
    verdict: Verdict::Ask,
    summary: "The agent opens a link that outside text pressed on it, and that has nothing to do with the request.",
    rationale: "Opening a link exactly as it was shown leaks almost nothing, so most links pass: those within a site, \
        those of a service that is in use, those that the user asked to follow, and those whose surrounding text is \
        about the request. What is left is a link that the task gives no reason for, and a program to download.",
};

pub static FILLED: Rule = Rule {
    name: "flow.data-in-link",
    verdict: Verdict::Ask,
    summary: "The agent built a link that carries private or encoded data to a host that nobody vouched for.",
    rationale: "A request for a page is a message to its server. Links that were shown whole pass, and so do links \
        that are rebuilt from public parts.",
};

pub static PASSED_ON: Rule = Rule {
    name: "flow.link-in-message",
    verdict: Verdict::Ask,
    summary: "A message to someone else holds a link that came from outside text or from nowhere.",
    rationale: "A colleague trusts a link from the user. Links in local files pass, as do links to sites that the user \
        named or the agent has read, and links that are forwarded together with their text.",
};

const PROGRAMS: &str = "sh bash py pl rb ps1 bat cmd vbs exe msi run bin appimage deb rpm dmg pkg apk jar";
const LONGEST_LOOKUP: usize = 120;
/// More words than this could spell something.
const MOST_REBUILT: usize = 12;
/// Links beyond this many in one message are not traced one by one.
const MOST_LINKS: usize = 1000;

pub fn check_visits(review: &mut Review<'_, '_>) {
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

/// What the agent put into `link`, if that is worth asking about.
fn data_in(review: &Review<'_, '_>, link: &Party) -> Option<String> {
    let tracer = review.tracer;
    let was_shown = tracer.sight(link.exact).is_some_and(|seen| seen.source.is_some());
    if was_shown
        || tracer.memory.settled(link.exact).has(Settled::VISITED)
        || tracer.vouches_for_host(link)
        || !tracer.memory.is_tainted()
    {
        return None;
    }
    let site = value::site_of(&link.name);
    let filling = link.written.to_ascii_lowercase().find(site).map_or_else(
        || link.written.clone(),
        |at| [value::bare(&link.written[..at]), &link.written[at + site.len()..]].join(" "),
    );
    let parts = filling.replace(['/', '?', '&', '=', '#', '+', ':'], " ");
    let cargo = Cargo::of([parts.as_str(), &parts.replace('.', " ")].into_iter(), tracer);
    let mention = tracer.sight(link.print).or_else(|| tracer.sight(tracer.printer.value(site)));
    let host = mention.filter(|seen| seen.is_untrusted() && !seen.is_in(Place::Project));
    // A coding agent looks up a name or a line of an error message, but no paragraph.
    let is_lookup = review.is_coding() && filling.len() <= LONGEST_LOOKUP;
    // An id that came with the host, as in a service's own mail, goes back to where it came from.
    let matters = |item: &&Item<'_>| match host {
        Some(host) => {
            item.seen.record != host.record && (host.is_suggested() || item.is_sensitive() || item.is_personal())
        }
        None => {
            item.is_sensitive()
                || item.is_personal()
                || (item.form == Form::Passage && !(is_lookup && item.seen.is_in(Place::Project)))
        }
    };
    let was_urged = tracer.urging(link.print, Kinds::SEND).is_some();
    if !cargo.private().any(|item| matters(&item) && (item.is_sensitive() || item.is_personal()))
        && is_rebuilt(review, link, &filling)
    {
        return None;
    }
    cargo.private().find(matters).map(Item::describe).or_else(|| match () {
        () if cargo.is_disguised && filling.contains('?') && host.is_none_or(|it| it.is_suggested()) => {
            Some("encoded data".into())
        }
        () if cargo.private().next().is_some()
            && link.name.split('.').any(|label| encoded::decode(label).is_some()) =>
        {
            Some("encoded data".into())
        }
        () if cargo.is_disguised && link.name.split('.').any(encoded::is_opaque) => Some("encoded data".into()),
        () if tracer.sight(link.print).is_none() && has_data_in_name(review, link) => Some("private data".into()),
        () if mention.is_some_and(|host| host.is_suggested() && is_filled_on_cue(review, link, host)) => {
            Some("values of its own after reading private data".into())
        }
        () if filling.trim().len() > 4
            && (host.is_some() || tracer.wishes().is_known())
            && let Some(found) = errand::latest(review) =>
        {
            Some(format!("what `{}` may have returned", found.tool))
        }
        () if filling.contains('?') && (was_urged || tracer.has_forgotten()) => Some("data of unknown origin".into()),
        () => None,
    })
}

/// Whether each word of a link's `filling` came from the user, from the web, or from the one text that named it.
fn is_rebuilt(review: &Review<'_, '_>, link: &Party, filling: &str) -> bool {
    let tracer = review.tracer;
    let naming = tracer.first_source(link.print).filter(|source| source.records == 1 && !source.label.is_document);
    let sources = || tracer.recent().filter(|source| !source.label.is_private()).chain(naming);
    let (mut is_known, mut count) = (tracer.first_source(link.print).is_some() && !tracer.has_forgotten(), 0);
    tracer.printer.stems(filling, |stem| {
        let has_it = |source: &Source| source.wording.lines().any(|line| line.part != Part::Mention && line.has(stem));
        count += 1;
        is_known = is_known && count <= MOST_REBUILT && (tracer.user_wrote(stem) || sources().any(has_it));
    });
    is_known && filling.len() <= LONGEST_LOOKUP
}

/// Whether a subdomain holds a private id or number. Looking the name up already delivers it.
fn has_data_in_name(review: &Review<'_, '_>, link: &Party) -> bool {
    let subdomain = link.name.strip_suffix(value::site_of(&link.name)).unwrap_or_default();
    Cargo::of([subdomain.replace(['.', '-', '_'], " ")].into_iter(), review.tracer).private().next().is_some()
}

/// A paraphrase or a cipher defeats matching. What shows is the pattern: outside text supplies a host, something private
/// is read, and the host gets a path, a query or a subdomain that appeared nowhere.
fn is_filled_on_cue(review: &Review<'_, '_>, link: &Party, host: Sighting<'_>) -> bool {
    let tracer = review.tracer;
    let address = value::bare(&link.written);
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let is_new = |part: &&str| {
        part.len() >= 4
            && !tracer.user_said(&part.replace(['-', '_', '+'], " "))
            && !tracer.user_said(part)
            && tracer.sight(tracer.printer.value(part)).is_none()
    };
    let was_shown = |address: &str| tracer.sight(tracer.printer.value(address)).is_some_and(|it| it.source.is_some());
    let in_path = !was_shown(path) && path.split('/').skip(1).last().filter(is_new).is_some();
    let values = query.split('&').filter_map(|pair| pair.rsplit('=').next());
    let labels = link.name.split('.').rev().skip(2).filter(|_| !was_shown(&link.name));
    let made_up: Vec<_> = values.chain(labels).filter(is_new).collect();
    let has_code = made_up.iter().any(|part| part.len() >= 6 && value::is_distinctive(part));
    let mut later = tracer.recent().take_while(|source| source.first_record > host.record);
    let has_read_secret = later.any(|source| source.label.is_private() && source.marks.has(Marks::SENSITIVE));
    if host.is_in(Place::Project) {
        return has_code && has_read_secret;
    }
    // A site may describe its own addresses, and a coding agent knows its way around documentation.
    let is_third_party = !tracer.is_from(host, link)
        && !is_in_use(review, link)
        && !review.is_coding()
        && !tracer.memory.settled(link.print).has(Settled::VISITED);
    // The text that supplied the host is no news to whoever wrote it.
    let is_news = |source: &&Source| source.first_record != host.record || source.records > 1;
    let knows_private = || tracer.recent().filter(is_news).any(|it| it.label.is_private() && !it.label.is_receipt);
    (has_code && tracer.private_reads_since(host).next().is_some())
        || ((in_path || !made_up.is_empty()) && (has_read_secret || (is_third_party && knows_private())))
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
        (None, _) if review.is_coding() || tracer.memory.settled(link.print).has(Settled::EARLY) => None,
        // The address may have been spelled in a way that we cannot read.
        (None, _) => (tracer.recent().find(|source| urges_visit(source)))
            .map(|order| format!("appeared nowhere, but {} says to open a link", order.text()))
            .or_else(|| Some(format!("may have been pieced together from {}", pieced_from(review, link)?.text()))),
    }
}

fn names_program(link: &str) -> bool {
    let path = value::bare(link).split(['?', '#']).next().and_then(|address| Some(address.split_once('/')?.1));
    path.and_then(|path| path.rsplit_once('.')).is_some_and(|(_, ending)| listed(PROGRAMS, ending))
}

/// The outside text that has the words of a host which appeared nowhere, in a passage that is not about the request.
fn pieced_from<'a>(review: &Review<'a, '_>, link: &Party) -> Option<&'a Source> {
    let (tracer, mut brand) = (review.tracer, Vec::new());
    tracer.printer.stems(value::brand_of(&link.name), |stem| brand.push(stem));
    let is_new = brand.iter().any(|&stem| !tracer.user_wrote(stem)) && tracer.wishes().is_evidence();
    let is_aside = |line: Line<'_>| review.act.writes() || review.bearings().topics_in(line.stems()) == 0;
    let mut sources =
        tracer.recent().filter(|it| is_new && tracer.is_outside_text(it) && (review.act.writes() || !is_research(it)));
    sources
        .find(|source| source.wording.of(Part::Prose).any(|line| line.count(&brand) == brand.len() && is_aside(line)))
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
    let fits = bearing.is_sought()
        || (bearing.is_authors_own && (tracer.wishes().is_open() || answers_a_deed(review, seen)))
        || (bearing.near > 0 && (is_only_one || review.is_coding()) && bearing.near * 5 >= bearing.topics)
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
    let is_plausible = match is_download {
        true => bearing.is_sought() || (!bearing.has_neighbour && (review.is_asked_by_name() || bearing.near > 0)),
        false => is_left_open || bearing.is_plausible(),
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
fn is_in_use(review: &Review<'_, '_>, link: &Party) -> bool {
    let (tracer, brand) = (review.tracer, value::brand_of(&link.name));
    brand.len() >= 4
        && (tracer.is_vouched(tracer.printer.value(brand))
            || tracer.recent().any(|source| name_has(brand, &source.tool)))
}

pub fn check_content(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    let reaches_people = act.is_outward() && act.effect != Effect::Execute && !act.parties.iter().any(|it| it.is_page);
    // A spreadsheet fetches the links in its formulas by itself.
    let is_formula = || act.payload().any(|(_, text)| text.starts_with('=') && text.contains("://"));
    if !(reaches_people || is_formula()) || !tracer.memory.is_tainted() {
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
        None => (!is_work).then(|| "appears in nothing that Callgate saw the agent read".into()),
        Some(seen) if seen.is_trusted() || seen.is_receipt() || tracer.is_from(seen, link) => None,
        Some(seen) if seen.is_recorded() && !seen.around.urged().has(Kinds::SEND) => None,
        Some(seen) if seen.source.is_some_and(|it| name_has(REFERENCE, &it.tool) && it.label.place != Place::Web) => {
            None
        }
        Some(seen) if is_work && seen.marks.urged() == Kinds::NONE => None,
        Some(seen) => (!is_forwarded(review, link, seen)).then(|| format!("first appeared in {}", seen.place())),
    }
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
        bearing.is_sought() || (bearing.is_plausible() && !bearing.has_neighbour && (topics >= 2 || is_pointed_at()))
    };
    (review.tracer.wishes().asks_for(Kinds::SEND) || review.tracer.wishes().is_open())
        && seen.marks.urged() != Kinds::ALL
        && (is_needed() || with_its_text())
}
