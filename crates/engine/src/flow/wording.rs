//! The words of a call and of its result, line by line, as sorted sets of keyed stems.
//!
//! A line is a byte for its [`Part`], a byte for its length, and four bytes for each stem. This is a stored format.

use serde::{Deserialize, Serialize};

use super::prints::{Print, Printer};
use super::text::positions;
use super::text::stems::Stem;
use super::text::value::Shape;

/// A line of prose ends with the first sentence that brings it to this many stems.
const FULL_LINE: usize = 16;
const LONGEST_LINE: usize = 255;
/// How many values in the running text of one result get a [`Mention`], and how many in its fields.
pub const MOST_MENTIONS: usize = 32;
/// The stems of a mention's sentence, and of what leads up to it.
const LONGEST_CONTEXT: usize = 64;
const SHAPES: [Shape; 4] = [Shape::Mail, Shape::Link, Shape::Account, Shape::Name];
const STARTS_RECORD: u8 = 0x80;

/// What a line is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The name of the tool.
    Name,
    /// What the tool says that it is for.
    Purpose,
    /// The value of one argument.
    Choice,
    /// A field of one word.
    Label,
    /// A field of a few words, which may be a name or a remark.
    Phrase,
    /// A few sentences.
    Prose,
    /// A [`Mention`].
    Mention,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Wording(#[serde(with = "serde_bytes")] Vec<u8>);

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub part: Part,
    /// Which record of its result it belongs to.
    pub record: usize,
    stems: &'a [[u8; 4]],
}

/// An address, a link or an account number in a result, with the words around it.
///
/// Its line holds the two fingerprints, then a byte each for the shape, for `is_author` and for the length of the
/// sentence, a spare byte, and the two sets of stems.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub value: Stem,
    /// The site of a link or of a mail address.
    pub site: Stem,
    pub shape: Shape,
    /// It fills the field that says who wrote the record.
    pub is_author: bool,
    /// It is empty for a field.
    pub sentence: Line<'a>,
    /// What leads up to the sentence, or an author's name.
    pub lead: Line<'a>,
}

/// Builds a [`Wording`].
pub struct Scribe {
    printer: Printer,
    wording: Wording,
    /// The stems of the line that is being written.
    open: Vec<Stem>,
    starts_record: bool,
}

impl Scribe {
    /// Goes on after `start`, with room for the words of so many bytes of `text`.
    pub fn continuing(start: &Wording, text: usize, printer: Printer) -> Self {
        let mut bytes = Vec::with_capacity(start.bytes() + 64 + text);
        bytes.extend_from_slice(&start.0);
        Self { printer, wording: Wording(bytes), open: Vec::with_capacity(4 * FULL_LINE), starts_record: true }
    }

    /// Writes one line. A [`Part::Choice`] is kept even if it is empty, so that it can be matched with its argument.
    pub fn line(&mut self, part: Part, text: &str) {
        self.close(Part::Prose);
        self.printer.stems(text, |stem| self.open.push(stem));
        self.close(part);
    }

    /// Writes running text. If it starts in lower case, it goes on with a line that was wrapped.
    pub fn prose(&mut self, text: &str) {
        let (bytes, mut start) = (text.as_bytes(), 0);
        // The last byte of `。` is rare elsewhere.
        for at in memchr::memchr3_iter(b'\n', b'.', 0x82, bytes).chain([bytes.len()]) {
            let is_stop = match bytes.get(at) {
                Some(b'.') if bytes.get(at + 1).is_none_or(u8::is_ascii_whitespace) => true,
                Some(0x82) if bytes[..=at].ends_with("。".as_bytes()) => true,
                Some(b'\n') | None => false,
                Some(_) => continue,
            };
            let end = bytes.len().min(at + 1);
            if start < end
                && (start == 0 || bytes[start - 1] == b'\n')
                && !text[start..].starts_with(char::is_lowercase)
            {
                self.close(Part::Prose);
            }
            self.printer.stems(&text[start..end], |stem| self.open.push(stem));
            if is_stop && self.open.len() >= FULL_LINE {
                self.close(Part::Prose);
            }
            start = end;
        }
    }

    /// Writes a [`Mention`] of a value and its site, with its sentence and the lead to that.
    pub fn mention(&mut self, [value, site]: [Print; 2], shape: Shape, is_author: bool, context: [&str; 2]) {
        self.close(Part::Prose);
        let [sentence, _] = context.map(|text| {
            let start = self.open.len();
            self.printer.stems(text, |stem| self.open.push(stem));
            let length = sort_distinct(&mut self.open[start..]).min(LONGEST_CONTEXT);
            self.open.truncate(start + length);
            length
        });
        let shape = SHAPES.iter().position(|&known| known == shape).unwrap_or_default();
        let about = Stem::from_le_bytes([shape as u8, is_author.into(), sentence as u8, 0]);
        let head = Part::Mention as u8 | if std::mem::take(&mut self.starts_record) { STARTS_RECORD } else { 0 };
        self.wording.0.extend([head, (3 + self.open.len()) as u8]);
        let stems = [value.short(), site.short(), about].into_iter().chain(self.open.drain(..));
        self.wording.0.extend(stems.flat_map(Stem::to_le_bytes));
    }

    pub fn start_record(&mut self) {
        self.close(Part::Prose);
        self.starts_record = true;
    }

    pub fn finish(mut self) -> Wording {
        self.close(Part::Prose);
        self.wording
    }

    #[inline]
    fn close(&mut self, part: Part) {
        if !self.open.is_empty() || part == Part::Choice {
            self.write(part);
        }
    }

    fn write(&mut self, part: Part) {
        let bytes = &mut self.wording.0;
        if self.open.is_empty() {
            bytes.extend([part as u8, 0]);
        }
        for line in self.open.chunks_mut(LONGEST_LINE).take(if part == Part::Prose { usize::MAX } else { 1 }) {
            // Sorting also keeps the order of the words out of the log.
            let length = sort_distinct(line);
            let starts = if std::mem::take(&mut self.starts_record) { STARTS_RECORD } else { 0 };
            bytes.extend([part as u8 | starts, length as u8]);
            bytes.extend(line[..length].iter().flat_map(|stem| stem.to_le_bytes()));
        }
        self.open.clear();
    }
}

/// Moves the distinct `stems` to the front, in order, and returns their number.
fn sort_distinct(stems: &mut [Stem]) -> usize {
    const SHORT: usize = 64;
    if stems.len() > SHORT {
        stems.sort_unstable();
        let mut length = 1;
        for index in 1..stems.len() {
            stems[length] = stems[index];
            length += usize::from(stems[length] != stems[length - 1]);
        }
        return length;
    }
    // Counting the smaller ones takes no branch that depends on the stems, which are random.
    let (mut ranked, mut taken) = ([0; SHORT], 0u64);
    for &stem in &*stems {
        let rank = stems.iter().map(|&other| u32::from(other < stem)).sum::<u32>() as usize % SHORT;
        (ranked[rank], taken) = (stem, taken | 1 << rank);
    }
    stems.iter_mut().zip(positions(taken, 0)).for_each(|(stem, rank)| *stem = ranked[rank]);
    taken.count_ones() as usize
}

impl Wording {
    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> + Clone {
        const PARTS: [Part; 7] =
            [Part::Name, Part::Purpose, Part::Choice, Part::Label, Part::Phrase, Part::Prose, Part::Mention];
        let (mut rest, mut record) = (self.0.as_slice(), 0);
        std::iter::from_fn(move || {
            let (&[head, length], after) = rest.split_first_chunk()?;
            let stems;
            (stems, rest) = after.split_at_checked(4 * usize::from(length))?;
            record += usize::from(head & STARTS_RECORD != 0);
            Some(Line { part: *PARTS.get(usize::from(head & !STARTS_RECORD))?, record, stems: stems.as_chunks().0 })
        })
    }

    pub fn of(&self, part: Part) -> impl Iterator<Item = Line<'_>> + Clone {
        self.lines().filter(move |line| line.part == part)
    }
}

impl<'a> Line<'a> {
    pub fn stems(self) -> impl ExactSizeIterator<Item = Stem> + Clone + 'a {
        self.stems.iter().map(|stem| Stem::from_le_bytes(*stem))
    }

    pub fn has(self, stem: Stem) -> bool {
        self.stems.binary_search_by_key(&stem, |held| Stem::from_le_bytes(*held)).is_ok()
    }

    pub fn count(self, stems: &[Stem]) -> usize {
        stems.iter().filter(|&&stem| self.has(stem)).count()
    }

    pub fn mention(self) -> Option<Mention<'a>> {
        let (&[value, site, [shape, is_author, length, _]], context) =
            self.stems.split_first_chunk().filter(|_| self.part == Part::Mention)?;
        let (sentence, lead) = context.split_at_checked(length.into())?;
        Some(Mention {
            value: Stem::from_le_bytes(value),
            site: Stem::from_le_bytes(site),
            shape: *SHAPES.get(usize::from(shape))?,
            is_author: is_author != 0,
            sentence: Self { stems: sentence, ..self },
            lead: Self { stems: lead, ..self },
        })
    }

    pub fn is_field(self) -> bool {
        matches!(self.part, Part::Label | Part::Phrase)
    }

    pub fn is_remark(self) -> bool {
        matches!(self.part, Part::Phrase | Part::Prose)
    }

    pub fn reads_like(self, other: Line<'_>) -> bool {
        self.stems == other.stems
    }
}
