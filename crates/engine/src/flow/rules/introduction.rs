//! What, besides its own word, ties a party from outside text to the user.
//!
//! Anyone can write a message that is about the task. That is reason enough to open its link or to answer it, but
//! private data needs something that the writer could not arrange.

use super::Review;
use crate::flow::cargo::{Form, Item};
use crate::flow::marks::{Marks, Settled};
use crate::flow::party::Party;
use crate::flow::prints::Print;
use crate::flow::text::value::{self, Shape};
use crate::flow::tracer::Sighting;

/// Whether the user pointed to `party`: by its name, by the name of who wrote of it, or by the text that has it.
pub fn is_introduced(review: &Review<'_, '_>, party: &Party, seen: Sighting<'_>) -> bool {
    let (tracer, bearing) = (review.tracer, review.bearing(party));
    let host = party.name.rsplit('@').next().unwrap_or_default();
    let is_name = |word: &str| tracer.memory.settled(tracer.printer.value(word)).has(Settled::NAME);
    let is_named = party.shape != Shape::Name && !value::is_shared(host) && is_name(value::brand_of(host));
    is_named
        || bearing.is_by_named
        || seen.is_users_text()
        || tracer.is_brief(seen)
        || (bearing.is_on_file && seen.marks.has(Marks::CONFIRMED))
        || (party.shape == Shape::Link && may_sign_in(review, party))
}

/// Whether the passwords and codes in the call belong to `site`. A name does not show that, as any phisher knows.
pub fn may_sign_in(review: &Review<'_, '_>, site: &Party) -> bool {
    let (tracer, owner) = (review.tracer, review.tracer.printer.owner(&site.name));
    let is_stored_for_it = |secret: Print| tracer.sight(secret.with(owner)).is_some();
    let is_its_own = |secret: Print| {
        let is_known_to_it =
            |seen: Sighting<'_>| [owner, site.print].iter().any(|it| tracer.is_party_to(*it, seen.record));
        is_stored_for_it(secret) || tracer.sight(secret).is_some_and(is_known_to_it)
    };
    let sensitive = || review.cargo().private().filter(|item| item.is_sensitive());
    let is_piece = |item: &Item<'_>| {
        item.form == Form::Piece
            && sensitive().any(|whole| whole.seen.record == item.seen.record && is_stored_for_it(whole.print))
    };
    let carried = sensitive().filter(|item| !is_piece(item)).map(|item| item.print);
    let mut secrets = carried.chain(review.act.credentials().map(|text| tracer.printer.value(&text))).peekable();
    tracer.vouches_for_host(site)
        || tracer.is_beside_users_site(site)
        || (secrets.peek().is_some() && secrets.all(is_its_own))
}
