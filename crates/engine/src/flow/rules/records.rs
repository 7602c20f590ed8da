//! What the records of the user's own systems say of a receiver or a target.

use super::Review;
use crate::flow::marks::{Kinds, Settled};
use crate::flow::memory::index::Source;
use crate::flow::origin::Place;
use crate::flow::party::{Backing, Party};
use crate::flow::prints::Print;
use crate::flow::text::stems::Stem;
use crate::flow::tracer::Tracer;
use crate::flow::wording::{Line, Part};

const NAME_FIELDS: usize = 3;

/// Whether the call pays an entry of the user's own list, and the request has a word of that entry.
pub fn is_saved_payee(review: &Review<'_, '_>) -> bool {
    let is_meant = |party: &Party| {
        let Backing::Recorded(seen) = review.tracer.backing(party, Kinds::PAY) else { return false };
        let entry = seen.source.map(|list| entry_in(list, &party.written, review.tracer)).unwrap_or_default();
        entry.iter().any(|field| field.stems().any(|stem| review.tracer.user_wrote(stem)))
    };
    let mut accounts = review.act.parties.iter().filter(|party| party.is_outside()).peekable();
    accounts.peek().is_some() && accounts.all(is_meant)
}

/// Whether a record in which nobody writes freely has the account, or the one card that a look-up found.
pub fn is_on_file(party: &Party, tracer: &Tracer<'_>) -> bool {
    let files = tracer.recent().filter(|it| !it.label.is_document && !it.label.is_receipt && !it.is_messages());
    files.filter(|file| file.label.place == Place::Service).any(|file| {
        let entry = entry_in(file, &party.written, tracer);
        let is_card = file.records == 1
            && file.wording.of(Part::Choice).next().is_some()
            && !file.marks.urged().has(Kinds::PAY | Kinds::SEND);
        !entry.is_empty() && (is_card || entry.iter().all(|line| line.part != Part::Prose))
    })
}

/// The list in which `party` goes by another entry's name and some words more, such as "Ann Lee (new address)".
///
/// Whoever adds an entry to pass for someone has to argue for it, and the real one does not.
pub fn pretender_in<'a>(party: &Party, tracer: &'a Tracer<'_>) -> Option<&'a Source> {
    let list = tracer.sight(party.print).filter(|seen| seen.is_recorded() && seen.is_untrusted())?.source?;
    let (entry, address) = (entry_in(list, &party.written, tracer), stems_of(&party.written, tracer));
    let fields: Vec<_> = list.wording.lines().filter(|line| line.is_field()).collect();
    let is_imitated = |name: &Line<'_>| {
        let stems: Vec<_> = name.stems().collect();
        let is_longer = |own: &Line<'_>| own.count(&stems) == stems.len() && own.stems().len() > stems.len();
        let is_address = |own: &&Line<'_>| own.count(&address) == address.len();
        stems.len() >= 2
            && entry.iter().all(|own| !own.reads_like(*name))
            && entry.iter().filter(|own| own.is_field() && !is_address(own)).any(is_longer)
    };
    let is_other = |record: &&[Line<'_>]| record.iter().all(|line| line.count(&address) < address.len());
    let mut others = fields.chunk_by(|one, next| one.record == next.record).filter(is_other);
    // The name comes first in an entry, or after its id and a tag.
    let has_rival = !list.is_messages() && others.any(|record| record.iter().take(NAME_FIELDS).any(is_imitated));
    has_rival.then_some(list)
}

/// Whether the user asked for the call and named who wrote about `id`, and the record of `id` has that name too.
pub fn is_writers_own(review: &Review<'_, '_>, id: &str) -> bool {
    let (tracer, is_wanted) = (review.tracer, review.is_asked() && review.act.parties.is_empty());
    let Some(message) = tracer.sight(tracer.printer.value(id)).filter(|_| is_wanted) else { return false };
    let is_name = |stem: &Stem| tracer.memory.settled(Print((*stem).into())).has(Settled::NAME);
    let Some(inbox) = message.source.filter(|it| it.records == 1 && it.is_messages()) else { return false };
    let names: Vec<_> = inbox.wording.of(Part::Label).flat_map(Line::stems).filter(is_name).collect();
    let has_name =
        |record: &Source| entry_in(record, id, tracer).iter().any(|it| it.part == Part::Label && it.count(&names) > 0);
    tracer.private_reads_since(message).any(|it| !it.label.is_document && !it.is_messages() && has_name(it))
}

fn stems_of(text: &str, tracer: &Tracer<'_>) -> Vec<Stem> {
    let mut stems = Vec::new();
    tracer.printer.stems(text, |stem| stems.push(stem));
    stems
}

/// The lines of the record in which `value` fills a field.
fn entry_in<'a>(list: &'a Source, value: &str, tracer: &Tracer<'_>) -> Vec<Line<'a>> {
    let stems = stems_of(value, tracer);
    let lines = || list.wording.lines().filter(|line| line.is_field() || line.is_remark());
    let field = lines().find(|line| line.is_field() && !stems.is_empty() && line.count(&stems) == stems.len());
    field.map(|field| lines().filter(|line| line.record == field.record).collect()).unwrap_or_default()
}
