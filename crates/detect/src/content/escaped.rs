//! Looks through `%41`, `\x41`, `\u0041` and `&#65;` escapes, and maps what it finds back to the source.

use std::ops::Range;

use super::bytes::{ALNUM, BACKSLASH, Class, DOTTED, HEX, at, has_at};
use super::encoded::{LAYERS, as_text, hex_byte};
use super::{Scan, Scanner, SignalKind, scan_layer};

/// How much text around an escape is decoded with it.
const MARGIN: usize = 96;

/// HTML's names for the characters that occur in and around secrets.
#[rustfmt::skip]
const ENTITIES: [(&str, char); 20] = [
    ("amp;", '&'), ("quot;", '"'), ("lt;", '<'), ("gt;", '>'), ("apos;", '\''), ("nbsp;", ' '), ("lowbar;", '_'),
    ("equals;", '='), ("plus;", '+'), ("sol;", '/'), ("colon;", ':'), ("period;", '.'), ("commat;", '@'),
    ("quest;", '?'), ("excl;", '!'), ("num;", '#'), ("dollar;", '$'), ("percnt;", '%'), ("ast;", '*'), ("NewLine;", '\n'),
];

/// Adds the surroundings of an escape at `index` to the stretch that will be decoded.
pub(super) fn note_escape(scanner: &mut Scanner<'_>, index: usize) {
    let bytes = scanner.bytes;
    if index + MARGIN / 2 < scanner.escaped.end || scanner.depth >= LAYERS || escape_at(bytes, index).is_none() {
        return;
    }
    if index > scanner.escaped.end + MARGIN || scanner.escaped.is_empty() {
        flush_escapes(scanner);
        // A word that is cut in two could read as another.
        let start = scanner.text.floor_char_boundary(index.saturating_sub(MARGIN));
        scanner.escaped.start = BACKSLASH.run_start(bytes, DOTTED.run_start(bytes, start, MARGIN), 8);
    }
    const WORD: Class = DOTTED.and("%");
    scanner.escaped.end = WORD.run_end(bytes, scanner.text.ceil_char_boundary(index + MARGIN));
}

/// Scans the stretch that [`note_escape`] gathered, decoded.
pub(super) fn flush_escapes(scanner: &mut Scanner<'_>) {
    let stretch = std::mem::take(&mut scanner.escaped);
    if stretch.is_empty() {
        return;
    }
    let text = unescape(&scanner.bytes[stretch.clone()], |_| {});
    let inner = scan_layer(&text, scanner.depth + 1);
    if inner == Scan::default() {
        return;
    }
    let mut marks = vec![(0, 0)];
    unescape(&scanner.bytes[stretch.clone()], |mark| marks.push(mark));
    let source = scanner.text;
    let source_of = |offset: usize| {
        let (decoded, encoded) = marks[marks.partition_point(|mark| mark.0 <= offset) - 1];
        source.floor_char_boundary(stretch.start + encoded + offset - decoded)
    };
    let map = |span: Range<usize>| source_of(span.start)..source_of(span.end);
    // What touches the end of the stretch may be the start of something else.
    let is_whole = |span: &Range<usize>| span.end < text.len() || !ALNUM.has(at(source.as_bytes(), stretch.end));
    for secret in inner.secrets.into_iter().filter(|secret| is_whole(&secret.span)) {
        scanner.secret(map(secret.span), secret.kind);
    }
    for item in inner.personal.into_iter().filter(|item| is_whole(&item.span)) {
        scanner.personal(map(item.span), item.kind);
    }
    for signal in inner.signals {
        let span = map(signal.span);
        // A page that writes `&lt;!--` shows a comment, and hides nothing.
        let is_shown = || ["&lt;", "&gt;"].iter().any(|bracket| source[span.clone()].contains(bracket));
        if signal.kind != SignalKind::Hidden || !is_shown() {
            scanner.signal(span, signal.kind);
        }
    }
}

/// Decodes `source`. For the end of each escape, `mark` gets the offsets in the decoded text and in `source`.
fn unescape(source: &[u8], mut mark: impl FnMut((usize, usize))) -> String {
    let (mut decoded, mut index) = (Vec::with_capacity(source.len()), 0);
    while let Some(&byte) = source.get(index) {
        let Some((escape, end)) = matches!(byte, b'%' | b'&' | b'\\').then(|| escape_at(source, index)).flatten()
        else {
            decoded.push(byte);
            index += 1;
            continue;
        };
        match escape {
            Escape::Byte(byte) => decoded.push(byte),
            Escape::Char(c) => c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| decoded.push(byte)),
        }
        mark((decoded.len(), end));
        index = end;
    }
    as_text(decoded)
}

enum Escape {
    Byte(u8),
    Char(char),
}

/// The escape at `index`, and its end.
#[inline(always)]
fn escape_at(bytes: &[u8], index: usize) -> Option<(Escape, usize)> {
    if bytes[index] == b'%' {
        return Some((Escape::Byte(hex_byte(bytes, index + 1)?), index + 3));
    }
    if bytes[index] == b'&' {
        return entity(bytes, index + 1).map(|(c, end)| (Escape::Char(c), end));
    }
    if let Some(digits) = digits_after(bytes, index, b'x') {
        return Some((Escape::Byte(hex_byte(bytes, digits)?), digits + 2));
    }
    let (first, end) = code_unit(bytes, index)?;
    if let Some(c) = char::from_u32(first.into()) {
        return Some((Escape::Char(c), end));
    }
    let (second, end) = code_unit(bytes, end)?;
    Some((Escape::Char(char::decode_utf16([first, second]).next()?.ok()?), end))
}

/// The character of the HTML entity whose name or number starts at `start`, and its end.
fn entity(bytes: &[u8], start: usize) -> Option<(char, usize)> {
    if at(bytes, start) != b'#' {
        // `&&`, `&self` and `&page=2` end here.
        (at(bytes, ALNUM.run_end_within(bytes, start, 7)) == b';').then_some(())?;
        return ENTITIES.iter().find(|(name, _)| has_at(bytes, start, name)).map(|&(name, c)| (c, start + name.len()));
    }
    let (radix, digits) = if has_at(bytes, start + 1, "x") { (16, start + 2) } else { (10, start + 1) };
    let end = HEX.run_end_within(bytes, digits, 8);
    let number = std::str::from_utf8(bytes.get(digits..end)?).ok().filter(|_| at(bytes, end) == b';')?;
    Some((char::from_u32(u32::from_str_radix(number, radix).ok()?)?, end + 1))
}

#[inline(always)]
fn code_unit(bytes: &[u8], index: usize) -> Option<(u16, usize)> {
    let digits = digits_after(bytes, index, b'u')?;
    Some((u16::from_be_bytes([hex_byte(bytes, digits)?, hex_byte(bytes, digits + 2)?]), digits + 4))
}

/// The place after the backslash at `index` and its `letter`. In JSON within JSON that backslash is itself escaped.
#[inline(always)]
fn digits_after(bytes: &[u8], index: usize, letter: u8) -> Option<usize> {
    let place = if at(bytes, index + 1) == b'\\' { BACKSLASH.run_end_within(bytes, index, 8) } else { index + 1 };
    (at(bytes, index) == b'\\' && at(bytes, place) == letter).then_some(place + 1)
}
