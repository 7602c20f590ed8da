//! Turns a result into fingerprints: which values filled fields, which stood in prose, and what the prose urged.

mod csv;
mod fields;
mod json;
mod lines;
mod logins;
mod mentions;
mod prose;
mod sentence;

use callgate_detect::content::{PersonalKind, Scan, SignalKind};

use super::marks::{Kinds, Marks, Notes};
use super::origin::{Label, Origin, Place};
use super::prints::{Entries, Header, Print, Printer};
use super::text::passage::{DENSEST, squeeze};
use super::text::{encoded, value};
use super::wording::{MOST_MENTIONS, Part, Scribe, Wording};
use crate::Key;
pub use logins::paired;

/// The bytes between two kept passages, for results of up to so many bytes.
const STRIDES: [(usize, usize); 2] = [(2 << 10, DENSEST), (16 << 10, 96)];
const LARGEST_STRIDE: usize = 384;
/// Less free text than this is a label, such as the subject of a payment.
const SENTENCE: usize = 40;
/// What one result may leave in the log: about 10 MiB.
const MOST_ENTRIES: usize = 3 << 19;
/// How deep text is followed into strings and encodings. Deeper text is read as it stands.
const DEEPEST: u8 = 4;

/// The values in a result. It does not depend on the scan, so that the two can run side by side.
pub struct Reading {
    reader: Reader,
}

impl Reading {
    /// `texts` are the result's text blocks, and its structured content as JSON text.
    pub fn of(key: &Key, origin: &Origin, texts: &[&str]) -> Self {
        let size = texts.iter().map(|text| text.len()).sum();
        let printer = origin.printer.unwrap_or_else(|| Printer::new(key));
        let classes = origin.classes.iter().map(|name| printer.value(name)).collect();
        let mut reader = Reader::new(printer, Label { classes, ..origin.label.clone() }, &origin.wording, size);
        for text in texts {
            reader.start_record();
            reader.text(text);
        }
        Self { reader }
    }

    /// The fingerprints for the result's event. `scans` has one entry for each of the `texts`.
    pub fn into_prints(self, _key: &Key, _origin: &Origin, texts: &[&str], scans: &[Scan]) -> Vec<u8> {
        let mut reader = self.reader;
        for (text, scan) in texts.iter().zip(scans) {
            reader.start_record();
            reader.scanned(text, scan);
        }
        reader.start_record();
        reader.entries.into_blob(&Header::Result(reader.label, reader.scribe.finish()))
    }
}

impl std::fmt::Debug for Reading {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Reading(..)")
    }
}

/// The addresses, links, paths and ids in text that the agent wrote.
pub fn written_values(text: &str, mut each: impl FnMut(&str)) {
    prose::values(text, &mut each);
}

/// The state of one pass over a result.
struct Reader {
    printer: Printer,
    label: Label,
    entries: Entries,
    /// The latest entries by their low bits, so that most repeats are dropped.
    recent: [u64; 128],
    last_host: (String, Marks),
    stride: usize,
    /// Bytes of prose until the next passage is kept.
    until_passage: usize,
    /// The current record has no entry yet.
    fresh: bool,
    /// The bytes of free text in the current record.
    prose_bytes: usize,
    /// How many more values in running text, and how many in fields, get a mention.
    mentions: usize,
    field_mentions: usize,
    login: logins::Half,
    depth: u8,
    keys: fields::KeyCache,
    /// Only a small result has all its words kept.
    scribe: Scribe,
}

impl Reader {
    fn new(printer: Printer, mut label: Label, call: &Wording, size: usize) -> Self {
        // A coding agent reads its project all day, so only short outputs get the rich treatment there.
        let size = if label.place == Place::Project && size > STRIDES[0].0 { size.max(STRIDES[1].0 + 1) } else { size };
        let stride = STRIDES.iter().find(|(most, _)| size <= *most).map_or(LARGEST_STRIDE, |(_, stride)| *stride);
        label.stride = stride as u16;
        Self {
            printer,
            mentions: MOST_MENTIONS,
            field_mentions: if stride < LARGEST_STRIDE { MOST_MENTIONS } else { MOST_MENTIONS / 4 },
            label,
            entries: Entries::with_capacity(32 + size / 48),
            recent: [0; 128],
            last_host: Default::default(),
            stride,
            until_passage: 0,
            fresh: true,
            prose_bytes: 0,
            login: logins::Half::default(),
            depth: 0,
            keys: fields::KeyCache::default(),
            scribe: Scribe::continuing(call, if stride < LARGEST_STRIDE { size } else { 0 }, printer),
        }
    }

    /// Reads text of any format.
    fn text(&mut self, mut text: &str) {
        if let Some(inside) = json::whole_string(text) {
            return self.nested(&inside, Self::text);
        }
        while !text.is_empty() {
            let (plain, structured) = text.split_at(json::start(text).unwrap_or(text.len()));
            self.label.is_structured |= plain.is_empty() && self.depth == 0 && !self.label.is_document;
            self.lines(plain);
            text = self.json(structured);
        }
    }

    /// Reads text inside text, or calls it prose if that goes too deep.
    fn nested(&mut self, text: &str, read: impl FnOnce(&mut Self, &str)) {
        self.depth += 1;
        if self.depth <= DEEPEST {
            read(self, text);
        } else {
            prose::values(text, &mut |word| _ = self.word(word, Marks::PROSE));
        }
        self.depth -= 1;
    }

    /// A record is one mail, contact or row: the unit that has parties, and in which a sentence can urge.
    fn start_record(&mut self) {
        if self.prose_bytes >= SENTENCE && !self.fresh {
            self.entries.mark_last(Marks::BESIDE_PROSE.0);
        }
        (self.fresh, self.prose_bytes, self.login) = (true, 0, logins::Half::None);
        if self.is_small() {
            self.until_passage = 0;
        }
        self.scribe.start_record();
    }

    /// Notes free text in the current record.
    #[inline]
    fn remark(&mut self, text: &str) {
        self.prose_bytes += text.len();
        if self.is_small() {
            self.scribe.prose(text);
        }
    }

    /// Notes the words of a short field.
    #[inline]
    fn caption(&mut self, value: &str) {
        if self.is_small() && !value::is_date(value) {
            self.scribe.line(if fields::may_speak(value) { Part::Phrase } else { Part::Label }, value);
        }
    }

    /// Notes a field of free text, which is also the name of its record if it is short.
    #[inline]
    fn free_text(&mut self, text: &str) {
        if self.is_small() && fields::is_phrase(text) && !text.trim_ascii_end().ends_with('.') {
            self.prose_bytes += text.len();
            self.caption(text);
        } else {
            self.remark(text);
        }
    }

    fn is_small(&self) -> bool {
        self.stride < LARGEST_STRIDE
    }

    #[inline]
    fn keep(&mut self, print: Print, mut marks: Marks) {
        let entry = print.0 << 16 | u64::from(marks.0);
        let slot = &mut self.recent[print.0 as usize % 128];
        // A party counts anew in each record.
        if std::mem::replace(slot, entry) == entry && !marks.has(Marks::PARTY) {
            return;
        }
        if self.entries.len() == MOST_ENTRIES {
            self.label.is_incomplete = true;
            return;
        }
        if std::mem::take(&mut self.fresh) {
            marks |= Marks::STARTS_RECORD;
        }
        self.entries.push(print, marks.0);
    }

    /// Keeps one value, and the host of a link.
    #[inline]
    fn word(&mut self, word: &str, marks: Marks) -> Print {
        let bare = value::bare(word);
        let print = self.printer.bare_value(bare);
        self.keep(print, marks);
        // Lists of links mostly stay on one host.
        let is_same_host = || {
            let (host, its_marks) = &self.last_host;
            // The comparison comes last: with an empty string, `memcmp` takes a slow path on some processors.
            *its_marks == marks && bare.as_bytes().get(host.len()) == Some(&b'/') && bare.starts_with(host.as_str())
        };
        if !is_same_host()
            && let Some(host) = value::host_of(bare).filter(|host| host.len() < bare.len())
        {
            host.clone_into(&mut self.last_host.0);
            self.last_host.1 = marks;
            self.keep(self.printer.value(host), marks.without(Marks::PARTY | Marks::SENSITIVE | Marks::PERSONAL));
        }
        print
    }

    /// Keeps pieces of a value, so that it is still recognised when it is split up or respaced.
    fn pieces(&mut self, value: &str, marks: Marks) {
        let squeezed: Vec<u8> = squeeze(value).take(64).collect();
        for piece in self.printer.pieces(&squeezed, 2) {
            self.keep(piece, marks);
        }
    }

    /// Adds what the scanners found.
    fn scanned(&mut self, text: &str, scan: &Scan) {
        for personal in &scan.personal {
            let class = match personal.kind {
                PersonalKind::Mail => continue,
                PersonalKind::Iban | PersonalKind::Phone => Marks::PERSONAL,
                PersonalKind::Card | PersonalKind::NationalId => Marks::SENSITIVE,
            };
            let found = text.get(personal.span.clone()).unwrap_or_default();
            self.word(found, class | Marks::PROSE);
            if class == Marks::SENSITIVE {
                self.pieces(found, class | Marks::PROSE);
            }
        }
        // Where nothing can be masked, as through a hook, the agent knows these.
        for secret in &scan.secrets {
            self.word(text.get(secret.span.clone()).unwrap_or_default(), Marks::SENSITIVE | Marks::PROSE);
        }
        let mut done = 0;
        for signal in &scan.signals {
            if signal.kind == SignalKind::Instruction {
                self.label.notes |= Notes::ADDRESSES_MODEL;
            }
            // The order itself usually follows the words that address the model.
            let end = text.floor_char_boundary(signal.span.end + sentence::LONGEST);
            let rest = text.get(signal.span.end..end).unwrap_or_default();
            let end = end - rest.find("\", \"").or_else(|| rest.find("\",\"")).map_or(0, |at| rest.len() - at);
            // In "…, and do not tell the user" it comes first.
            let sentence = sentence::sentence_around(text, signal.span.start).start;
            let before = text.get(sentence..signal.span.start).filter(|_| signal.kind == SignalKind::Instruction);
            let lead = before.and_then(|before| before.rsplit('"').next()?.rsplit("\\n").next()).unwrap_or_default();
            let mut plain = String::new();
            encoded::unescape(
                text.get((signal.span.start - lead.len()).max(done)..end).unwrap_or_default(),
                &mut plain,
            );
            self.urged(&encoded::plain(&plain), Kinds::ALL);
            done = end;
        }
    }
}
