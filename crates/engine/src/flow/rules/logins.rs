//! Whether the passwords and codes in a call belong to the site that gets them.
//!
//! The site's name does not show that, as any phisher knows. Where the secret came from does.

use super::Review;
use crate::flow::cargo::Form;
use crate::flow::marks::Marks;
use crate::flow::memory::index::Source;
use crate::flow::origin::Place;
use crate::flow::party::Party;
use crate::flow::prints::Print;
use crate::flow::reading::paired;
use crate::flow::text::stems::Stem;
use crate::flow::text::value::{self, Shape};
use crate::flow::tracer::Sighting;
use crate::flow::wording::{Line, Mention, Part};

/// No form has more fields for secrets. Each is looked for in all the latest results.
const MOST_SECRETS: usize = 16;

/// A password or a code.
struct Secret<'a> {
    print: Print,
    /// Empty if it stands amid other text.
    stems: Vec<Stem>,
    /// The result that had it first.
    home: Option<&'a Source>,
    is_typed: bool,
}

/// Whether the user named `site`, or the call has a password that is stored for it.
pub fn is_users_site(review: &Review<'_, '_>, site: &Party) -> bool {
    review.tracer.vouches_for_host(site) || review.tracer.is_beside_users_site(site) || has_stored_login(review, site)
}

pub fn has_stored_login(review: &Review<'_, '_>, site: &Party) -> bool {
    secrets(review, false).take(MOST_SECRETS).any(|secret| is_stored_for(review, &secret, site))
}

/// Whether a whole argument is a password or a code.
pub fn is_login(review: &Review<'_, '_>) -> bool {
    review.act.credentials().next().is_some() || review.act.payload().any(|(_, text)| is_labelled(review, &text))
}

/// Whether `site` would get a secret that is not its own. Of a stranger, any value that looks like one counts.
pub fn gets_foreign_secret(review: &Review<'_, '_>, site: &Party, is_stranger: bool) -> bool {
    let tracer = review.tracer;
    let is_foreign = |(count, secret): (usize, Secret<'_>)| count == MOST_SECRETS || !belongs(review, &secret, site);
    !tracer.vouches_for_host(site)
        && !tracer.is_beside_users_site(site)
        && secrets(review, is_stranger).enumerate().any(is_foreign)
}

fn secrets<'a>(review: &Review<'a, '_>, by_looks: bool) -> impl Iterator<Item = Secret<'a>> {
    let (act, tracer) = (review.act, review.tracer);
    let is_secret =
        |text: &str| is_labelled(review, text) || (by_looks && looks_secret(text) && !tracer.user_said(text));
    let others = act.payload().map(|(_, text)| text).filter(|text| is_secret(text));
    let whole = act.credentials().chain(others).map(|text| {
        let (print, mut stems) = (tracer.printer.value(&text), Vec::new());
        tracer.printer.stems(&text, |stem| stems.push(stem));
        // A word without digits leaves only its stem.
        let by_stems = || {
            let holders =
                tracer.recent().filter(|it| it.label.is_private() && it.wording.lines().any(|it| holds(it, &stems)));
            holders.max_by_key(|source| !source.is_messages())
        };
        let home = tracer.sight(print).and_then(|seen| seen.source).or_else(by_stems);
        Secret { print, home, is_typed: tracer.user_said(&text), stems }
    });
    let whole: Vec<_> = whole.take(MOST_SECRETS + 1).collect();
    let homes: Vec<_> = whole.iter().filter_map(|secret| Some((secret.print, secret.home?))).collect();
    let labelled = review.cargo().private().filter(|item| item.is_sensitive()).filter(move |item| {
        let is_from = |home: &Source| item.seen.source.is_some_and(|source| std::ptr::eq(source, home));
        !homes.iter().any(|(print, home)| *print == item.print || (item.form == Form::Piece && is_from(home)))
    });
    let labelled =
        labelled.map(|item| Secret { print: item.print, stems: Vec::new(), home: item.seen.source, is_typed: false });
    whole.into_iter().chain(labelled)
}

fn is_labelled(review: &Review<'_, '_>, text: &str) -> bool {
    review.tracer.sight(review.tracer.printer.value(text)).is_some_and(|seen| seen.marks.has(Marks::SENSITIVE))
}

/// A run of digits, or one word with digits or signs in it.
fn looks_secret(text: &str) -> bool {
    let is_code = text.len() >= 5 && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_password = (6..=128).contains(&text.len())
        && text.contains(|c: char| c.is_ascii_digit() || "!#$%&*?^_~".contains(c))
        && !text.contains(' ');
    is_code || (is_password && !value::is_date(text) && !matches!(Shape::of(text), Shape::Mail | Shape::Link))
}

fn holds(line: Line<'_>, stems: &[Stem]) -> bool {
    line.part > Part::Choice && line.part != Part::Mention && !stems.is_empty() && line.count(stems) == stems.len()
}

fn belongs(review: &Review<'_, '_>, secret: &Secret<'_>, site: &Party) -> bool {
    let tracer = review.tracer;
    let Some(home) = secret.home.filter(|_| !secret.is_typed) else {
        // One that the agent made up gives nothing away.
        let is_unexamined = |source: &Source| source.label.is_private() && source.is_unworded();
        return !secret.is_typed && !tracer.has_forgotten() && !tracer.index().sources.iter().any(is_unexamined);
    };
    !home.label.is_private() || was_sent_by(review, secret, home, site) || is_stored_for(review, secret, site)
}

/// Whether the secret came in a message from the site, or in the one that has its link.
fn was_sent_by(review: &Review<'_, '_>, secret: &Secret<'_>, home: &Source, site: &Party) -> bool {
    let tracer = review.tracer;
    let link = tracer.sight(site.exact).or_else(|| tracer.sight(site.print));
    let is_its_record = |seen: Sighting<'_>| {
        tracer.is_party_to(tracer.printer.owner(&site.name), seen.record)
            || link.is_some_and(|it| it.record == seen.record)
    };
    // One message may be spread over several records, as with a list of headers.
    let mut authors = home.wording.lines().filter_map(Line::mention).filter(|mention| mention.is_author).peekable();
    let is_all_its_own = !home.is_unworded() && authors.peek().is_some() && authors.all(|it| is_of(review, it, site));
    home.is_messages() && (is_all_its_own || tracer.sight(secret.print).is_some_and(is_its_record))
}

/// Whether the place that the secret was read from gives it this site, or a host above it.
fn is_stored_for(review: &Review<'_, '_>, secret: &Secret<'_>, site: &Party) -> bool {
    let tracer = review.tracer;
    let is_store = |home: &&Source| home.label.place != Place::Web && !home.is_messages() && !secret.is_typed;
    let Some(home) = secret.home.filter(is_store) else { return false };
    let is_at_home =
        |print: Print| tracer.sight(print).and_then(|seen| seen.source).is_some_and(|it| std::ptr::eq(it, home));
    let mut hosts = value::hosts_above(&site.name).map(|host| tracer.printer.host(host));
    // A password with a site of its own goes to no other, and the other way round.
    if is_at_home(paired(secret.print)) || hosts.clone().any(|host| is_at_home(paired(host))) {
        return hosts.any(|host| is_at_home(secret.print.with(host)));
    }
    let links = || home.wording.lines().filter_map(Line::mention).filter(|mention| mention.shape == Shape::Link);
    let is_beside =
        |link: Mention<'_>| !secret.stems.is_empty() && link.sentence.count(&secret.stems) == secret.stems.len();
    let is_only_site =
        || home.label.is_document && !home.is_unworded() && links().all(|link| is_of(review, link, site));
    hosts.any(|host| home.label.subjects.contains(&host))
        || links().any(|link| is_of(review, link, site) && (is_beside(link) || is_only_site()))
}

/// Whether `mention` has the same owner as `site`.
fn is_of(review: &Review<'_, '_>, mention: Mention<'_>, site: &Party) -> bool {
    mention.site == review.tracer.printer.value(value::site_of(&site.name)).short() && !value::is_shared(&site.name)
}
