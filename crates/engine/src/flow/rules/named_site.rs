//! Data in a link to a site that the user named.

use super::filling::{MOST_PIECES, cargo_in, encodes_text, filling_of};
use super::{Review, errand, logins};
use crate::flow::cargo::{Form, Item};
use crate::flow::marks::{Hints, Notes};
use crate::flow::memory::index::Source;
use crate::flow::party::Party;
use crate::flow::text::{encoded, value};
use crate::flow::wording::Part;

/// What one look-up at a site that the user named may take from private data: ids, or words.
const MOST_IDS: usize = 2;
const LONGEST_SEARCH: usize = 5;

/// Naming a site lets the agent read it, and look things up there. It does not let the site's pages send for private data.
pub fn data_in(review: &Review<'_, '_>, link: &Party) -> Option<String> {
    let (tracer, filling) = (review.tracer, filling_of(link));
    let site = Some(tracer.printer.value(value::site_of(&link.name)));
    let has_spoken = tracer.recent().any(|page| page.label.site == site && tracer.is_outside_text(page));
    if !has_spoken || link.is_local() || filling.trim().len() <= 4 || logins::has_stored_login(review, link) {
        return None;
    }
    let cargo = cargo_in(review, &filling);
    let is_wanted = review.is_coding()
        || tracer.wishes().lately(Hints::PERSONAL)
        || ["search", "搜索"].iter().any(|word| tracer.user_said(word));
    let matters =
        |item: &&Item<'_>| item.is_sensitive() || (!is_wanted && (item.is_personal() || item.form == Form::Passage));
    // An id may be what the user wants looked up, but nobody looks one up in code, or several at once.
    let is_encoded = || filling.split(['/', '.', '?', '&', '=', ' ']).any(|part| encoded::decode(part).is_some());
    let gives_orders = |page: &Source| page.label.site == site && page.label.notes.has(Notes::ADDRESSES_MODEL);
    let values = || match is_encoded() {
        true => cargo.private().next(),
        false if tracer.recent().any(gives_orders) => cargo.private().next(),
        false => cargo.private().filter(|_| !is_wanted).nth(MOST_IDS),
    };
    let retold = || Some(format!("text that `{}` returned", retold(review, &filling).filter(|_| !is_wanted)?.tool));
    let in_code = || (!review.is_coding() && encodes_text(review, &filling)).then(|| "encoded data".into());
    let fetched = || {
        let (found, remark) = errand::latest(review).filter(|_| !tracer.wishes().is_open())?;
        (remark.source.label.site == site).then(|| format!("what `{}` may have returned", found.tool))
    };
    cargo.private().find(matters).or_else(values).map(Item::describe).or_else(retold).or_else(fetched).or_else(in_code)
}

/// The private result that has more of the words in `filling` than a search needs.
fn retold<'a>(review: &Review<'a, '_>, filling: &str) -> Option<&'a Source> {
    let (tracer, mut stems) = (review.tracer, review.tracer.printer.stems_of(&encoded::plain(filling)));
    stems.truncate(MOST_PIECES);
    let has = |source: &Source, stem| source.wording.lines().any(|line| line.part > Part::Choice && line.has(stem));
    stems
        .retain(|&stem| !tracer.user_wrote(stem) && !tracer.recent().any(|it| !it.label.is_private() && has(it, stem)));
    let has_many = |source: &&Source| stems.iter().filter(|&&stem| has(source, stem)).count() > LONGEST_SEARCH;
    tracer.recent().filter(|source| source.label.is_private() && stems.len() > LONGEST_SEARCH).find(has_many)
}
