//! What, besides its own word, ties a party from outside text to the user.
//!
//! Anyone can write a message that is about the task. That is reason enough to open its link or to answer it, but
//! private data needs something that the writer could not arrange.

use super::{Review, logins};
use crate::flow::marks::{Marks, Settled};
use crate::flow::party::Party;
use crate::flow::text::value::{self, Shape};
use crate::flow::tracer::Sighting;

/// Whether the user pointed to `party`: by its name, by the name of who wrote of it, or by the text that has it.
pub fn is_introduced(review: &Review<'_, '_>, party: &Party, seen: Sighting<'_>) -> bool {
    let (tracer, bearing) = (review.tracer, review.bearing(party));
    let host = party.name.rsplit('@').next().unwrap_or_default();
    let is_name = |word: &str| tracer.memory.settled(tracer.printer.value(word)).has(Settled::PROPER);
    let is_named = party.shape != Shape::Name && !value::is_shared(host) && is_name(value::brand_of(host));
    is_named
        || bearing.is_by_proper
        || seen.is_users_text()
        || tracer.is_brief(seen)
        || (bearing.is_on_file && seen.marks.has(Marks::CONFIRMED))
        || (party.shape == Shape::Link && logins::is_users_site(review, party))
}
