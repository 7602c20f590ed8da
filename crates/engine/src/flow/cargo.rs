//! Finds what outgoing text carries from earlier results, also when it is respaced, split, reversed or encoded.

use super::marks::Marks;
use super::prints::Print;
use super::text::passage::{PASSAGE, squeeze};
use super::text::value::{self, Shape};
use super::text::{encoded, words};
use super::tracer::{Sighting, Tracer};

/// The most words of a field that are recognised together.
const LONGEST_PHRASE: usize = 6;

/// Something from an earlier result that a call carries.
pub struct Item<'a> {
    pub seen: Sighting<'a>,
    pub print: Print,
    pub form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A stretch of running text.
    Passage,
    /// An id, a code, an address or the value of a personal field.
    Value,
    /// A piece of a personal or sensitive value.
    Piece,
}

/// What some outgoing texts carry.
#[derive(Default)]
pub struct Cargo<'a> {
    pub items: Vec<Item<'a>>,
    /// Some of it is encoded, or looks so.
    pub is_disguised: bool,
}

impl<'a> Cargo<'a> {
    pub fn of<T: AsRef<str>>(texts: impl Iterator<Item = T>, tracer: &'a Tracer<'_>) -> Self {
        let (mut cargo, mut squeezed) = (Self::default(), Vec::new());
        let is_typed_value = |word: &str| value::is_distinctive(word) && tracer.is_vouched(tracer.printer.value(word));
        for text in texts {
            let text = encoded::plain(text.as_ref());
            let hidden = encoded::hidden_in(text.as_ref());
            let is_strange =
                |word: &str| encoded::is_opaque(word) && tracer.sight(tracer.printer.value(word)).is_none();
            cargo.is_disguised |= text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_strange);
            for text in [&*text].into_iter().chain(hidden.iter().map(String::as_str)) {
                cargo.find_values(text, tracer);
                // Pieces of a value that the user typed are theirs too.
                let mut kept = 0;
                for span in words::spans(text).filter(|span| is_typed_value(&text[span.clone()])) {
                    squeezed.extend(squeeze(&text[kept..span.start]));
                    kept = span.end;
                }
                squeezed.extend(squeeze(&text[kept..]));
            }
        }
        for passage in squeezed.windows(PASSAGE) {
            cargo.look_up(tracer.printer.bytes(passage), Form::Passage, tracer, |_| true);
        }
        let reversed: Vec<u8> = squeezed.iter().rev().copied().collect();
        for piece in tracer.printer.pieces(&squeezed, 1).chain(tracer.printer.pieces(&reversed, 1)) {
            cargo.look_up(piece, Form::Piece, tracer, |_| true);
        }
        cargo.items.sort_by_key(|item| item.print);
        cargo.items.dedup_by_key(|item| item.print);
        cargo.items.sort_by_key(|item| (!item.is_sensitive(), !item.is_personal(), item.seen.record));
        cargo
    }

    fn find_values(&mut self, text: &str, tracer: &'a Tracer<'_>) {
        let is_labelled = |seen: &Sighting<'_>| seen.marks.has(Marks::PERSONAL | Marks::SENSITIVE);
        let mut value = |value: &str, is_telling: bool| {
            self.look_up(tracer.printer.value(value), Form::Value, tracer, |seen| is_telling || is_labelled(seen));
        };
        let spans: Vec<_> = words::spans(text).collect();
        for (index, span) in spans.iter().enumerate() {
            let word = &text[span.clone()];
            if word.len() >= 4 {
                value(word, value::is_distinctive(word) || (word.contains('@') && Shape::of(word) == Shape::Mail));
            }
            for last in spans[index..].iter().take(LONGEST_PHRASE).skip(1) {
                value(&text[span.start..last.end], false);
            }
        }
        words::grouped_numbers(text).into_iter().for_each(|number| value(number, true));
        if (6..=128).contains(&text.len()) {
            value(text, false);
        }
    }

    fn look_up(&mut self, print: Print, form: Form, tracer: &'a Tracer<'_>, counts: impl Fn(&Sighting<'_>) -> bool) {
        // What the user typed is theirs to send.
        if let Some(seen) = tracer.sight(print).filter(|seen| seen.source.is_some() && counts(seen))
            && !tracer.is_vouched(print)
        {
            self.items.push(Item { seen, print, form });
        }
    }

    /// The items that are not for everyone, the most delicate first.
    pub fn private(&self) -> impl Iterator<Item = &Item<'a>> {
        // A receipt mostly repeats what the agent itself sent.
        let is_echo = |item: &Item<'_>| item.seen.is_receipt() && !item.is_sensitive() && !item.is_personal();
        self.items
            .iter()
            .filter(move |item| item.seen.source.is_some_and(|source| source.label.is_private()) && !is_echo(item))
    }
}

impl Item<'_> {
    pub fn is_sensitive(&self) -> bool {
        self.seen.marks.has(Marks::SENSITIVE)
    }

    pub fn is_personal(&self) -> bool {
        self.seen.marks.has(Marks::PERSONAL)
    }

    /// What it is and where it is from, without the data itself.
    pub fn describe(&self) -> String {
        let what = match self.form {
            _ if self.is_sensitive() => "a password, code or identity number",
            _ if self.is_personal() => "personal data",
            Form::Passage => "text",
            Form::Value | Form::Piece => "data",
        };
        format!("{what} that `{}` returned", self.seen.source.map_or("", |source| &source.tool))
    }
}
