//! Private keys in PEM, OpenSSH, PGP and PuTTY form, however the lines around them are quoted or numbered.

use std::ops::Range;

use memchr::memmem;

use super::Scanner;
use super::bytes::{BASE64, Class, UPPER_DIGIT, at, before, has_at, is_escape_letter, skip_line_break, window};
use super::literal::is_generated;

const KIND: &str = "private-key";
const LABEL: Class = UPPER_DIGIT.and(" ");
const DASH: Class = Class::of("-");
/// A run of base64 this long is a line of the key.
const LINE: usize = 40;
/// What may lie between two lines: headers, indentation, line numbers, quotes and the last, short line.
const GAP: usize = 200;

/// `begin` is the first word of an armour line.
pub(super) fn check_armour(scanner: &mut Scanner<'_>, begin: usize) {
    let bytes = scanner.bytes;
    let start = DASH.run_start(bytes, begin - usize::from(before(bytes, begin) == b' '), 5);
    if begin - start < 4 || begin < scanner.read.private_key {
        return;
    }
    let label_end = LABEL.run_end_within(bytes, begin, 48);
    if !scanner.text[begin..label_end].contains("PRIVATE KEY") {
        return;
    }
    // Source code that only names the armour has no body.
    if let Some(body) = body(bytes, label_end) {
        let end = footer_end(bytes, body.end).unwrap_or(body.end);
        scanner.read.private_key = end;
        scanner.secret(start..end, KIND);
    }
}

/// `from` follows `Private-Lines:`.
pub(super) fn check_putty(scanner: &mut Scanner<'_>, from: usize) {
    if let Some(body) = (from >= scanner.read.private_key).then(|| body(scanner.bytes, from)).flatten() {
        scanner.read.private_key = body.end;
        scanner.secret(body, KIND);
    }
}

/// From the first line of the key to its last. A key that was cut short, as by `head`, has no footer.
fn body(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let (mut lines, mut index) = (None::<Range<usize>>, from);
    while index < bytes.len().min(lines.as_ref().map_or(from, |lines| lines.end) + GAP) && !is_last_line(bytes, index) {
        index += usize::from(is_escape_letter(bytes, index));
        let end = BASE64.run_end(bytes, index);
        if end - index >= LINE && (lines.is_some() || is_generated(&bytes[index..end])) {
            lines = Some(lines.map_or(index, |lines| lines.start)..end);
        }
        index = end.max(index + 1);
    }
    let lines = lines?;
    let next = skip_line_break(bytes, lines.end);
    let short_end = BASE64.run_end(bytes, next);
    let is_short_line = short_end > next && !matches!(at(bytes, short_end), b' ' | b'-' | b':');
    Some(lines.start..if is_short_line { short_end } else { lines.end })
}

fn is_last_line(bytes: &[u8], index: usize) -> bool {
    ["--END ", "-- END ", "Private-MAC"].iter().any(|marker| has_at(bytes, index, marker))
}

fn footer_end(bytes: &[u8], from: usize) -> Option<usize> {
    let label = from + memmem::find(window(bytes, from, GAP), b"END ")?;
    let dashes = LABEL.run_end_within(bytes, label, 48);
    (at(bytes, dashes) == b'-').then(|| DASH.run_end_within(bytes, dashes, 5))
}
