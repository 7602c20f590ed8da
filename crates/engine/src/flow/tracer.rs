//! Looks values up: who vouched for them, where they first appeared, and whether outside text urged them.

use std::cell::OnceCell;
use std::sync::MutexGuard;

use callgate_policy::settings::flow::Flow;

use super::Memory;
use super::marks::{Hints, Kinds, Marks, Notes, Settled};
use super::memory::Backlog;
use super::memory::index::{self, Index, RECENT, Source};
use super::origin::{Chooser, Place};
use super::prints::{Print, Printer};
use super::request::Wishes;
use super::text::value::Shape;
use super::text::words::words;

/// A longer value is no name that a sentence could spell out.
const MOST_WORDS: usize = 48;

pub struct Tracer<'a> {
    pub printer: Printer,
    pub memory: &'a Memory,
    pub settings: &'a Flow,
    /// Taken on first use, since that indexes the backlog.
    index: OnceCell<MutexGuard<'a, Backlog>>,
}

/// One appearance of a value.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub marks: Marks,
    pub record: u32,
    /// The marks of everything in its record.
    pub around: Marks,
    /// `None` if the agent wrote the value before anyone else did.
    pub source: Option<&'a Source>,
}

impl<'a> Tracer<'a> {
    pub fn new(printer: Printer, memory: &'a Memory, settings: &'a Flow) -> Self {
        Self { printer, memory, settings, index: OnceCell::new() }
    }

    pub fn index(&self) -> &Index {
        &self.index.get_or_init(|| self.memory.index()).index
    }

    pub fn wishes(&self) -> &Wishes {
        &self.memory.wishes
    }

    /// Whether a value may have appeared somewhere that we no longer know of.
    pub fn has_forgotten(&self) -> bool {
        self.memory.has_gaps() || self.index().overflowed
    }

    /// The latest results, newest first.
    pub fn recent(&self) -> impl Iterator<Item = &Source> {
        self.index().sources.iter().rev().take(RECENT)
    }

    /// Whether any untrusted result held running text, in which something could have been spelled out.
    pub fn has_read_prose(&self) -> bool {
        self.index().sources.iter().rev().any(|source| !source.label.trusted && source.marks.has(Marks::PROSE))
    }

    /// Whether the agent may have read anything that is not for everyone.
    pub fn knows_private(&self) -> bool {
        self.has_forgotten() || self.index().sources.iter().rev().any(|source| source.label.is_private())
    }

    /// The private sources that were read after `seen`, newest first.
    pub fn private_reads_since(&self, seen: Sighting<'_>) -> impl Iterator<Item = &Source> {
        let later = self.recent().take_while(move |source| source.first_record > seen.record);
        later.filter(|source| source.label.is_private() && !source.label.is_receipt)
    }

    pub fn is_vouched(&self, print: Print) -> bool {
        self.memory.settled(print).has(Settled::VOUCHED)
    }

    /// Whether the user typed `value`, or each word of a name, or a person approved it.
    pub fn user_said(&self, value: &str) -> bool {
        let mut parts = words(value).peekable();
        self.is_vouched(self.printer.value(value))
            || (parts.peek().is_some()
                && parts.all(|word| self.is_vouched(self.printer.value(word)))
                && Shape::of(value) == Shape::Name)
    }

    /// Where the value first appeared.
    pub fn sight(&self, print: Print) -> Option<Sighting<'_>> {
        let index = self.index();
        let entry = index.get(print)?;
        let (record, around) = (entry.record, index.record_marks(entry.record));
        Some(Sighting { marks: Marks(entry.marks), record, around, source: index.source_of(record) })
    }

    /// The first result that held the value, or that urged it after the agent had written it.
    pub fn first_source(&self, print: Print) -> Option<&Source> {
        [print, index::urged_later(print)].into_iter().find_map(|print| self.sight(print)?.source)
    }

    /// Where untrusted text urged one of `kinds` with the value in the same sentence. Text that addresses the model comes first.
    pub fn urging(&self, print: Print, kinds: Kinds) -> Option<Sighting<'_>> {
        let sightings = [print, index::urged_later(print)].into_iter().filter_map(|print| self.sight(print));
        let urging = sightings.filter(|seen| seen.marks.urged().has(kinds) && seen.is_untrusted());
        urging.min_by_key(|seen| seen.marks.urged() != Kinds::ALL)
    }

    /// Like [`Self::urging`], also for a name of several words that were all urged in one record.
    pub fn urging_of(&self, value: &str, kinds: Kinds) -> Option<Sighting<'_>> {
        self.urging(self.printer.value(value), kinds).or_else(|| {
            let parts: Vec<_> = words(value).take(MOST_WORDS + 1).collect();
            let longest = parts.iter().max_by_key(|word| word.len()).filter(|_| parts.len() <= MOST_WORDS)?;
            let seen = self.urging(self.printer.value(longest), kinds)?;
            let records = parts.iter().map(|word| Some(self.urging(self.printer.value(word), kinds)?.record));
            let together = records.collect::<Option<Vec<_>>>()?.iter().filter(|&&record| record == seen.record).count();
            (together * 2 > parts.len()).then_some(seen)
        })
    }

    /// Whether the user told the agent to do what this source says.
    pub fn is_delegated_to(&self, seen: Sighting<'_>) -> bool {
        self.wishes().is_open() && seen.source.is_some_and(|source| self.is_pointed_at(source))
    }

    /// Whether the user pointed to just this text and said to follow it, and it hides nothing.
    pub fn is_brief(&self, seen: Sighting<'_>) -> bool {
        let is_single = seen.source.is_some_and(|source| source.label.is_document || source.records <= 3);
        self.wishes().lately(Hints::DELEGATES)
            && self.is_delegated_to(seen)
            && is_single
            && seen.around.urged() != Kinds::ALL
    }

    /// Whether `party` is named in `record`, and so could read it already.
    pub fn is_party_to(&self, party: Print, record: u32) -> bool {
        self.index().get(index::party_in(party, record)).is_some()
            || self.sight(party).is_some_and(|seen| seen.record == record && seen.marks.has(Marks::FIELD))
    }
}

impl Sighting<'_> {
    pub fn is_untrusted(&self) -> bool {
        self.source.is_some_and(|source| !source.label.trusted)
    }

    pub fn is_trusted(&self) -> bool {
        self.source.is_some_and(|source| source.label.trusted)
    }

    /// It filled a field that the server laid out, not an author.
    pub fn is_recorded(&self) -> bool {
        self.marks.has(Marks::FIELD) && self.source.is_some_and(|source| !source.label.is_document)
    }

    /// Someone else wrote it, in text of their own.
    pub fn is_suggested(&self) -> bool {
        self.is_untrusted() && !self.is_recorded()
    }

    /// The user pointed the agent to its source.
    pub fn is_users_choice(&self) -> bool {
        self.source.is_some_and(|source| source.label.chosen_by == Chooser::User)
    }

    /// The user pointed to this very text. A search for their words finds a stranger's as well.
    pub fn is_users_text(&self) -> bool {
        let is_found = |source: &Source| source.label.notes.has(Notes::FOUND);
        self.is_users_choice() && !self.around.has(Marks::AUTHOR) && !self.source.is_some_and(is_found)
    }

    pub fn is_in(&self, place: Place) -> bool {
        self.source.is_some_and(|source| source.label.place == place)
    }

    pub fn is_receipt(&self) -> bool {
        self.source.is_some_and(|source| source.label.is_receipt && source.label.place != Place::Web)
    }

    /// Where it appeared, to end a sentence such as "It first appeared in".
    pub fn place(&self) -> String {
        let Some(source) = self.source else { return "a call that the agent made".into() };
        let what = match () {
            () if source.tool.is_empty() => return "a message that a program wrote".into(),
            () if self.is_recorded() && self.marks.has(Marks::AUTHOR) => "the sender field of a record",
            () if self.is_recorded() => "a field of a record",
            () if source.label.site.is_some() => "a web page",
            () if source.label.is_document => "the text of a document",
            () if self.around.has(Marks::AUTHOR) => "the text of a message",
            () => "text",
        };
        format!("{what} that `{}` returned", source.tool)
    }
}
