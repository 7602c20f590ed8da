//! Keeps the words around each address, link and account number, to be compared with what the user asked for.

use std::ops::Range;

use super::Reader;
use super::fields::Field;
use super::sentence::sentence_around;
use crate::flow::marks::Marks;
use crate::flow::prints::Print;
use crate::flow::text::value::{self, Shape};
use crate::flow::text::words::grouped_numbers;
use crate::flow::text::{listed, verbs};

/// How many bytes before its sentence lead up to a value.
const LONGEST_LEAD: usize = 160;
/// In bytes, with its spaces.
const LONGEST_NUMBER: usize = 48;

/// Where the latest mention of each [`Shape`] in a text ended.
pub type Mentioned = [usize; 4];

impl Reader {
    /// Notes the word at `span` of running text, if something could be sent to it.
    #[inline]
    pub(super) fn mention(&mut self, text: &str, span: Range<usize>, ends: &mut Mentioned) {
        let previous = ends.iter().copied().max().unwrap_or_default();
        if self.mentions == 0 || span.start < previous {
            return;
        }
        let Some((found, shape)) = receiver_at(text, span.clone()) else { return };
        // The header of a mail in plain text is read as fields.
        let label = text[..span.start].strip_suffix(": ").map(verbs::last_word);
        if label.is_some_and(|(before, key)| listed("from to cc", key) && (before.is_empty() || before.ends_with('\n')))
        {
            return;
        }
        self.mentions -= 1;
        let (print, end) = (self.word(found, Marks::PROSE), span.start + found.len());
        // Words belong to the value that follows them, so one that is appended to a text borrows little from it.
        let sentence = sentence_around(text, span.start);
        let start = sentence.start.max(previous);
        let floor = text.ceil_char_boundary(start.saturating_sub(LONGEST_LEAD)).max(ends[shape as usize]);
        let is_labelled = text[start..span.start].trim_ascii_end().ends_with([':', '：']);
        let breaks: &[&str] = if is_labelled { &["\n\n", "\n\r\n"] } else { &["\n"] };
        let lead = breaks.iter().fold(&text[floor..start], |lead, end| lead.rsplit(end).next().unwrap_or(lead));
        ends[shape as usize] = end;
        self.scribe.mention([print, self.site_in(found)], shape, false, [&text[start..sentence.end], lead]);
    }

    /// Notes a field that says who wrote its record, or that holds an account number.
    #[inline]
    pub(super) fn field_mention(&mut self, field: Field, text: &str) {
        let address = || text.rsplit('<').next().map(|address| address.trim_end_matches('>'));
        let (found, shape, lead) = match field {
            _ if self.field_mentions == 0 => return,
            Field::Author if let Some(found) = address().filter(|it| Shape::of(it) == Shape::Mail) => {
                (found, Shape::Mail, text)
            }
            _ if value::is_iban(text) => (text, Shape::Account, ""),
            _ => return,
        };
        self.field_mentions -= 1;
        // A service can read what it wrote, such as a one-time code.
        if let Some((_, domain)) = found.rsplit_once('@').filter(|(_, domain)| !value::is_shared(domain)) {
            self.keep(self.printer.owner(domain), Marks::FIELD | Marks::PARTY);
        }
        self.scribe.mention([self.printer.value(found), self.site_in(found)], shape, shape == Shape::Mail, ["", lead]);
    }

    fn site_in(&self, found: &str) -> Print {
        let address = value::bare(found);
        let host = value::host_of(address).or_else(|| Some(address.rsplit_once('@')?.1));
        host.map(|host| self.printer.value(value::site_of(host))).unwrap_or_default()
    }
}

/// The address, link or long number that starts with the word at `span`.
#[inline]
fn receiver_at(text: &str, span: Range<usize>) -> Option<(&str, Shape)> {
    let word = &text[span.clone()];
    let is_number = word.bytes().take(4).any(|byte| byte.is_ascii_digit());
    if !is_number && !word.contains('.') {
        return None;
    }
    let goes_on = matches!(text.as_bytes()[span.end..], [b' ', b'0'..=b'9' | b'A'..=b'Z', ..]);
    let grouped = || {
        let near = &text[span.start..text.floor_char_boundary(span.start + LONGEST_NUMBER)];
        grouped_numbers(near).into_iter().rfind(|number| near.starts_with(number))
    };
    let found = (is_number && goes_on && !value::is_date(word)).then(grouped).flatten().unwrap_or(word);
    Some((found, Shape::of(found))).filter(|(_, shape)| *shape != Shape::Name)
}
