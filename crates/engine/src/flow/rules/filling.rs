//! Data that the agent puts into a link.

use callgate_policy::Verdict;

use super::Review;
use super::link::is_in_use;
use super::{errand, named_site};
use crate::Rule;
use crate::flow::cargo::{Cargo, Form, Item};
use crate::flow::marks::{Kinds, Marks, Settled};
use crate::flow::memory::index::Source;
use crate::flow::origin::Place;
use crate::flow::party::Party;
use crate::flow::text::value;
use crate::flow::text::{encoded, name_parts};
use crate::flow::tracer::Sighting;
use crate::flow::wording::{Line, Part};

pub static FILLED: Rule = Rule {
    name: "flow.data-in-link",
    verdict: Verdict::Ask,
    summary: "The agent built a link that carries private or encoded data to a site.",
    rationale: "A request for a page is a message to its server. Links that were shown whole pass, and so do links \
        that are rebuilt from public parts. A site that the user named may get an id, but once its page was read, no \
        secret, personal detail, private text or encoded value.",
};

const LONGEST_LOOKUP: usize = 120;
/// More words than this could spell something.
const MOST_REBUILT: usize = 12;
const LONGEST_WORD: usize = 16;
/// Each of these is looked for in all the latest results.
pub const MOST_PIECES: usize = 32;

/// What the agent put into `link`, if that is worth asking about.
pub fn data_in(review: &Review<'_, '_>, link: &Party) -> Option<String> {
    let tracer = review.tracer;
    let was_shown = tracer.sight(link.exact).is_some_and(|seen| seen.source.is_some());
    if was_shown
        || tracer.memory.settled(link.exact).has(Settled::VISITED)
        || tracer.is_listed(link)
        || tracer.is_vouched(link.exact)
        || !tracer.memory.is_tainted()
    {
        return None;
    }
    if tracer.vouches_for_host(link) {
        return named_site::data_in(review, link);
    }
    let (site, filling) = (value::site_of(&link.name), filling_of(link));
    let cargo = cargo_in(review, &filling);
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
    // Stems say nothing of how a word goes on, so they excuse no more than an id.
    let is_id = |item: &Item<'_>| item.form == Form::Value && !item.is_sensitive() && !item.is_personal();
    if !cargo.is_disguised && cargo.private().filter(matters).all(is_id) && is_rebuilt(review, link, &filling) {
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
        () if encodes_text(review, &filling) => Some("encoded data".into()),
        () if cargo.is_disguised && link.name.split('.').any(encoded::is_opaque) => Some("encoded data".into()),
        () if tracer.sight(link.print).is_none() && has_data_in_name(review, link) => Some("private data".into()),
        () if mention.is_some_and(|host| host.is_suggested() && is_filled_on_cue(review, link, host)) => {
            Some("values of its own after reading private data".into())
        }
        () if host
            .is_some_and(|host| host.is_in(Place::Web) && !review.is_coding() && has_piece(review, link, host)) =>
        {
            Some("words from private data that it read after that site's page".into())
        }
        () if filling.trim().len() > 4
            && (host.is_some() || tracer.wishes().is_known())
            && let Some((found, _)) = errand::latest(review) =>
        {
            Some(format!("what `{}` may have returned", found.tool))
        }
        () if filling.contains('?') && (was_urged || tracer.has_forgotten()) => Some("data of unknown origin".into()),
        () => None,
    })
}

/// All of a link but its scheme and its site.
pub fn filling_of(link: &Party) -> String {
    let site = value::site_of(&link.name);
    link.written.to_ascii_lowercase().find(site).map_or_else(
        || link.written.clone(),
        |at| [value::bare(&link.written[..at]), &link.written[at + site.len()..]].join(" "),
    )
}

/// Whether the agent, which knows something private, wrote hex or base64 of its own into a link's `filling`.
pub fn encodes_text(review: &Review<'_, '_>, filling: &str) -> bool {
    let tracer = review.tracer;
    let is_own = |part: &str| tracer.first_source(tracer.printer.value(part)).is_none() && !tracer.user_said(part);
    let mut parts = filling.split(['/', '.', '?', '&', '=', ' ']).filter(|part| part.len() > LONGEST_WORD);
    parts.any(|part| encoded::decode(part).is_some() && is_own(part)) && tracer.knows_private()
}

pub fn cargo_in<'a>(review: &Review<'a, '_>, filling: &str) -> Cargo<'a> {
    let parts = filling.replace(['/', '?', '&', '=', '#', '+', ':'], " ");
    Cargo::of([parts.as_str(), &parts.replace('.', " ")].into_iter(), review.tracer)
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
    is_known && filling.len() <= LONGEST_LOOKUP && name_parts(filling).all(|word| word.len() <= LONGEST_WORD)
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
    if !host.is_in(Place::Project) && values.clone().take(MOST_PIECES).any(|it| is_piece(review, link, host, it)) {
        return true;
    }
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

/// Whether a part of the path spells something private. A number there is more often an id.
fn has_piece(review: &Review<'_, '_>, link: &Party, host: Sighting<'_>) -> bool {
    let parts = value::bare(&link.written).split(['/', '?', '&', '=']).skip(1).take(MOST_PIECES);
    parts.filter(|part| part.contains(char::is_alphabetic)).any(|part| is_piece(review, link, host, part))
}

/// Whether `value` may be part of something private that was read after `host`. A few digits at a time, or an address
/// with its signs replaced, match no fingerprint.
fn is_piece(review: &Review<'_, '_>, link: &Party, host: Sighting<'_>, value: &str) -> bool {
    let (tracer, stems) = (review.tracer, review.tracer.printer.stems_of(value));
    let has_it = |line: Line<'_>| line.part != Part::Mention && line.count(&stems) == stems.len();
    if host.source.is_some_and(|source| source.wording.lines().any(has_it)) {
        return false;
    }
    let is_digits = value.len() >= 3 && value.bytes().all(|byte| byte.is_ascii_digit());
    let is_strange_number = is_digits && !tracer.user_said(value) && !tracer.is_from(host, link);
    let is_phrase = stems.iter().filter(|&&stem| !tracer.user_wrote(stem)).count() >= 2;
    let is_in = |read: &Source| read.wording.lines().any(|line| line.part > Part::Choice && has_it(line));
    tracer.private_reads_since(host).any(|read| is_strange_number || (is_phrase && is_in(read)))
}
