//! Where each value first appeared.

use serde::{Deserialize, Serialize};

use super::table::{Entry, Table};
use crate::Position;
use crate::event::Seq;
use crate::flow::marks::{Kinds, Marks};
use crate::flow::origin::Label;
use crate::flow::prints::{self, ENTRY_BYTES, Print};
use crate::flow::wording::{Line, Wording};

/// Three quarters of a table of 20 MiB. With the limits below, a conversation stays under 64 MiB even while the table
/// grows or is copied into a snapshot.
const MOST_ENTRIES: usize = (3 << 19) - 8;
const MOST_RECORDS: usize = 1 << 20;
const MOST_SOURCES: usize = 1 << 15;
/// How many of the latest results count as the present situation.
pub const RECENT: usize = 32;
/// The record of values that the agent wrote before anyone else did.
pub const OWN: u32 = 0;

/// One result.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    pub tool: String,
    pub position: Position,
    pub label: Label,
    /// Its records are those from this one up to the next source's.
    pub first_record: u32,
    /// How many mails, contacts or rows it has.
    pub records: u32,
    /// The marks of all its entries together.
    pub marks: Marks,
    /// Its wording has room for a remark.
    pub speaks: bool,
    /// Only the [`RECENT`] sources keep it, and a large result has only the words of its call.
    pub wording: Wording,
}

impl Source {
    pub fn new(tool: &str, seq: Seq, label: Label, wording: Wording) -> Self {
        let position = Position { seq, conversation: None };
        let speaks = wording.lines().any(Line::is_remark);
        Self { tool: tool.into(), position, label, first_record: 0, records: 0, marks: Marks::NONE, speaks, wording }
    }

    /// Whether it holds more than ids, dates and names, which is what ordinary answers are made of.
    pub fn is_telling(&self) -> bool {
        self.marks.has(Marks::PROSE | Marks::PERSONAL | Marks::SENSITIVE)
    }

    /// Whether each of its records has an author, and so is about one thing.
    pub fn is_messages(&self) -> bool {
        !self.label.is_document && self.marks.has(Marks::AUTHOR)
    }

    pub fn is_unworded(&self) -> bool {
        self.wording.lines().all(|line| !line.is_field() && !line.is_remark())
    }

    /// Its free text, to end a sentence such as "It comes from".
    pub fn text(&self) -> String {
        match self.tool.as_str() {
            "" => "a message that a program wrote".into(),
            tool => format!("text that `{tool}` returned"),
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Index {
    pub(super) table: Table,
    /// Two bytes for each record from 1: the marks of all its entries together.
    #[serde(with = "serde_bytes")]
    records: Vec<u8>,
    pub sources: Vec<Source>,
    /// The marks of all entries together.
    pub marks: Marks,
    /// It filled up and was emptied.
    pub overflowed: bool,
}

/// Stands for "`value` was urged in a later record than its first".
pub fn urged_later(value: Print) -> Print {
    value.with(Print(1))
}

/// Stands for "`party` is named in `record` too".
pub fn party_in(party: Print, record: u32) -> Print {
    party.with(Print(u64::from(record) + 2))
}

impl Index {
    pub fn get(&self, print: Print) -> Option<Entry> {
        self.table.get(print)
    }

    pub fn source_of(&self, record: u32) -> Option<&Source> {
        self.sources[..self.sources.partition_point(|source| source.first_record <= record)].last()
    }

    pub fn record_marks(&self, record: u32) -> Marks {
        let marks = (record as usize).checked_sub(1).and_then(|index| self.records.as_chunks().0.get(index));
        Marks(marks.map_or(0, |marks| u16::from_le_bytes(*marks)))
    }

    pub fn weight(&self) -> usize {
        let wordings: usize = self.sources.iter().rev().take(RECENT).map(|source| source.wording.bytes()).sum();
        self.table.weight() + self.records.capacity() + self.sources.capacity() * size_of::<Source>() + wordings
    }

    fn last_record(&self) -> u32 {
        (self.records.len() / 2) as u32
    }

    /// Adds the entries of a result, or of a call if there is no `source`.
    pub fn add(&mut self, source: Option<Source>, entries: &[u8]) {
        // One entry can take up three slots. What does not fit is forgotten, which fails safe.
        let count = entries.len() / ENTRY_BYTES;
        if !self.has_room((3 * count).min(MOST_ENTRIES / 2), count.min(MOST_RECORDS / 2), 1) {
            *self = Self { overflowed: true, ..Self::default() };
        }
        let Some(mut source) = source else {
            for (print, _) in prints::entries(entries).take(MOST_ENTRIES / 2) {
                self.table.update(print, |first| match first {
                    Some(first) if first.record != OWN => Entry { marks: first.marks | Marks::REPEATED.0, ..first },
                    _ => first.unwrap_or(Entry { marks: 0, record: OWN }),
                });
            }
            return;
        };
        source.first_record = self.last_record() + 1;
        self.records.extend([0, 0]);
        for (position, (print, marks)) in prints::entries(entries).enumerate() {
            if !self.has_room(3, 1, 0) {
                self.overflowed = true;
                break;
            }
            if position > 0 && Marks(marks).has(Marks::STARTS_RECORD) {
                self.records.extend([0, 0]);
            }
            if let Some(all) = self.records.last_chunk_mut() {
                *all = (u16::from_le_bytes(*all) | marks).to_le_bytes();
            }
            source.marks |= Marks(marks);
            self.sighted(print, Marks(marks).without(Marks::STARTS_RECORD), self.last_record(), &source);
        }
        // The personal details and secrets that the scanners found follow in a record of their own, which is no further item.
        let (last, delicate) = (self.record_marks(self.last_record()), Marks::PERSONAL | Marks::SENSITIVE);
        let is_appendix = last.has(delicate) && last.without(delicate | Marks::STARTS_RECORD) == Marks::PROSE;
        source.records = (self.last_record() + 1 - source.first_record - u32::from(is_appendix)).max(1);
        self.marks |= source.marks;
        self.sources.push(source);
        if let Some(past) = self.sources.iter_mut().nth_back(RECENT) {
            past.wording = Wording::default();
        }
    }

    fn has_room(&self, entries: usize, records: usize, sources: usize) -> bool {
        self.table.len() + entries <= MOST_ENTRIES
            && self.last_record() as usize + records <= MOST_RECORDS
            && self.sources.len() + sources <= MOST_SOURCES
    }

    /// Notes one appearance of a value. The first source sticks; within it, a field counts for more than prose.
    #[inline]
    fn sighted(&mut self, print: Print, marks: Marks, record: u32, source: &Source) {
        let mut home = record;
        self.table.update(print, |first| {
            let Some(first) = first else { return Entry { marks: marks.0, record } };
            let (known, is_field) = (Marks(first.marks), marks.has(Marks::FIELD));
            let mut merged = known | Marks(marks.0 & (Marks::PERSONAL | Marks::SENSITIVE).0);
            home = first.record;
            if known.has(Marks::FIELD)
                && !known.has(Marks::REPEATED)
                && !source.label.trusted
                && !source.label.is_receipt
            {
                merged |= Marks(marks.0 & Marks::PROSE.0);
            }
            if first.record < source.first_record {
                if is_field && !known.has(Marks::REPEATED) && !source.label.is_document && !source.label.is_receipt {
                    merged |= Marks::CONFIRMED;
                }
            } else if is_field && !known.has(Marks::FIELD) {
                (merged, home) = (merged | marks, record);
            } else if first.record == record {
                merged |= marks.without(Marks::AUTHOR);
            } else if is_field && !marks.has(Marks::AUTHOR) {
                merged = merged.without(Marks::AUTHOR);
            }
            Entry { marks: merged.0, record: home }
        });
        if home == record {
            return;
        }
        // A receipt that repeats the agent's own sentence urges nothing.
        if marks.urged() != Kinds::NONE && !(home == OWN && source.label.is_receipt) {
            self.table
                .update(urged_later(print), |first| Entry { marks: first.map_or(0, |it| it.marks) | marks.0, record });
        }
        if marks.has(Marks::PARTY) {
            self.table.update(party_in(print, record), |_| Entry { marks: marks.0, record });
        }
    }

    /// Adds what `other` saw. What was prose there stays prose, and its user's choices do not carry over.
    pub fn inherit(&mut self, name: &str, other: &Self) {
        self.overflowed |= other.overflowed;
        if !self.has_room(other.table.len(), other.last_record() as usize, other.sources.len()) {
            self.overflowed = true;
            return;
        }
        self.marks |= other.marks;
        let offset = self.last_record();
        self.records.extend_from_slice(&other.records);
        self.sources.extend(other.sources.iter().cloned().map(|mut source| {
            source.first_record += offset;
            source.position.conversation.get_or_insert_with(|| name.into());
            source.label.chosen_by = Default::default();
            source
        }));
        for (print, theirs) in other.table.iter().filter(|(_, entry)| entry.record != OWN) {
            let theirs = Entry { record: theirs.record + offset, ..theirs };
            self.table.update(print, |ours| match ours {
                Some(ours) if ours.record != OWN && Marks(theirs.marks).has(Marks::FIELD) => {
                    Entry { marks: ours.marks | Marks::urging(Marks(theirs.marks).urged()).0, ..ours }
                }
                _ => theirs,
            });
        }
    }
}
