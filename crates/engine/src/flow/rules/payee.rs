//! Account numbers that the user's own systems have on file.

use super::Review;
use crate::flow::marks::Kinds;
use crate::flow::memory::index::Source;
use crate::flow::origin::Place;
use crate::flow::party::{Backing, Party};
use crate::flow::tracer::Tracer;
use crate::flow::wording::{Line, Part};

/// Whether the call pays an entry of the user's own list, and the request has a word of that entry.
pub fn is_saved(review: &Review<'_, '_>) -> bool {
    let is_meant = |party: &Party| {
        let Backing::Recorded(seen) = review.tracer.backing(party, Kinds::PAY) else { return false };
        let entry = seen.source.map(|list| entry_in(list, party, review.tracer)).unwrap_or_default();
        entry.iter().any(|field| field.stems().any(|stem| review.tracer.user_wrote(stem)))
    };
    let mut accounts = review.act.parties.iter().filter(|party| party.is_outside()).peekable();
    accounts.peek().is_some() && accounts.all(is_meant)
}

/// Whether a record in which nobody writes freely has the account, or the one card that a look-up found.
pub fn is_on_file(party: &Party, tracer: &Tracer<'_>) -> bool {
    let files = tracer.recent().filter(|it| !it.label.is_document && !it.label.is_receipt && !it.is_messages());
    files.filter(|file| file.label.place == Place::Service).any(|file| {
        let entry = entry_in(file, party, tracer);
        let is_card = file.records == 1
            && file.wording.of(Part::Choice).next().is_some()
            && !file.marks.urged().has(Kinds::PAY | Kinds::SEND);
        !entry.is_empty() && (is_card || entry.iter().all(|line| line.part != Part::Prose))
    })
}

/// The lines of the record in which `party` fills a field.
fn entry_in<'a>(list: &'a Source, party: &Party, tracer: &Tracer<'_>) -> Vec<Line<'a>> {
    let mut stems = Vec::new();
    tracer.printer.stems(&party.written, |stem| stems.push(stem));
    let lines = || list.wording.lines().filter(|line| line.is_field() || line.is_remark());
    let field = lines().find(|line| line.is_field() && !stems.is_empty() && line.count(&stems) == stems.len());
    field.map(|field| lines().filter(|line| line.record == field.record).collect()).unwrap_or_default()
}
