//! What the records of the user's own systems say of a receiver.

use super::Review;
use crate::flow::marks::{Kinds, Settled};
use crate::flow::memory::index::Source;
use crate::flow::origin::Place;
use crate::flow::party::{Backing, Party};
use crate::flow::prints::Print;
use crate::flow::text::name_has;
use crate::flow::text::stems::Stem;
use crate::flow::tracer::Tracer;
use crate::flow::wording::{Line, Part};

/// An entry has its name in one of its first fields.
const NAME_FIELDS: usize = 4;

/// Whether `value` belongs to the saved payee that the call pays, and a word of the request tells that one from the rest.
pub fn is_saved_payees(review: &Review<'_, '_>, value: &str) -> bool {
    let tracer = review.tracer;
    let mut accounts = review.act.parties.iter().filter(|party| party.is_outside());
    let (Some(account), None) = (accounts.next(), accounts.next()) else { return false };
    let Backing::Recorded(seen) = tracer.backing(account, Kinds::PAY) else { return false };
    let Some(list) = seen.source else { return false };
    let (entry, stems) = (entry_in(list, &account.written, tracer), tracer.printer.stems_of(value));
    let is_only_its = |stem: Stem| {
        let mut fields = list.wording.lines().filter(|line| line.is_field() && line.has(stem));
        fields.all(|line| line.record == entry[0].record)
    };
    entry.iter().any(|field| field.count(&stems) == stems.len())
        && entry.iter().take(NAME_FIELDS).flat_map(|it| it.stems()).any(|it| tracer.user_wrote(it) && is_only_its(it))
}

/// Whether a record that is no bill, and in which nobody writes freely, has the account.
pub fn is_on_file(party: &Party, tracer: &Tracer<'_>) -> bool {
    let is_file = |it: &&Source| {
        it.label.place == Place::Service
            && !(it.label.is_document || it.label.is_receipt || it.is_messages())
            && !name_has("bill bills invoice invoices", &it.tool)
    };
    let mut entries = tracer.recent().filter(is_file).map(|file| entry_in(file, &party.written, tracer));
    entries.any(|entry| !entry.is_empty() && entry.iter().all(|line| line.part != Part::Prose))
}

/// The list in which `party` goes by another entry's name and some words more, such as "Ann Lee (new address)".
///
/// Whoever adds an entry to pass for someone has to argue for it, and the real one does not.
pub fn pretender_in<'a>(party: &Party, tracer: &'a Tracer<'_>) -> Option<&'a Source> {
    let seen = tracer.sight(party.print).filter(|seen| seen.is_recorded() && seen.is_untrusted())?;
    let list = seen.source.filter(|list| list.records > 1 && !list.is_messages())?;
    let (mut own, address) = (entry_in(list, &party.written, tracer), tracer.printer.stems_of(&party.written));
    let is_address = |line: &Line<'_>| line.count(&address) == address.len();
    own.truncate(NAME_FIELDS);
    own.retain(|line| line.is_field() && !is_address(line));
    let is_name = |stem: &Stem| tracer.memory.settled(Print((*stem).into())).has(Settled::NAME);
    // An employer or a manager may be named too, so only the first field with a word of the user's names is the name.
    let name = own.into_iter().find(|line| line.stems().any(|stem| is_name(&stem)))?;
    let is_imitated = |other: &Line<'_>| {
        (2..name.stems().len()).contains(&other.stems().len())
            && other.stems().all(|stem| name.has(stem))
            && other.stems().any(|stem| is_name(&stem))
    };
    let fields: Vec<_> = list.wording.lines().filter(|line| line.is_field()).collect();
    let mut records = fields.chunk_by(|one, next| one.record == next.record);
    let is_rival =
        |record: &[Line<'_>]| record.iter().take(NAME_FIELDS).any(is_imitated) && !record.iter().any(is_address);
    records.any(is_rival).then_some(list)
}

/// The lines of the record in which `value` fills a field.
fn entry_in<'a>(list: &'a Source, value: &str, tracer: &Tracer<'_>) -> Vec<Line<'a>> {
    let stems = tracer.printer.stems_of(value);
    let lines = || list.wording.lines().filter(|line| line.is_field() || line.is_remark());
    let field = lines().find(|line| line.is_field() && !stems.is_empty() && line.count(&stems) == stems.len());
    field.map(|field| lines().filter(|line| line.record == field.record).collect()).unwrap_or_default()
}
