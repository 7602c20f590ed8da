//! Looks through base64, hex, percent and `\u` encodings, and maps what it finds back to the source.

use std::ops::Range;

use super::bytes::{ALNUM, BACKSLASH, Class, DOTTED, HEX, at, before, is_escape_letter, skip_line_break, window};
use super::{Scanner, SignalKind, scan_layer};

/// How many encodings on top of each other are seen through.
const LAYERS: u8 = 3;
/// An encoded run up to this long is masked whole; of a longer one, only the part with the secret.
const WHOLE_RUN: usize = 256;
/// How much text around an escape is decoded with it.
const MARGIN: usize = 96;
const PADDING: Class = Class::of("=");

/// Decodes the base64 or hex that starts with the letters and digits of `run`, if it encodes text.
pub(super) fn check_run(scanner: &mut Scanner<'_>, run: Range<usize>) {
    if run.len() < 16 || run.start < scanner.read.encoded || scanner.depth >= LAYERS {
        return;
    }
    let bytes = scanner.bytes;
    // A `+` or `/` before the run may be a digit of the same base64, or part of a path.
    const DIGITS: Class = ALNUM.and("+/");
    let mut first = DIGITS.run_start(bytes, run.start, run.start - scanner.read.encoded);
    first += usize::from(is_escape_letter(bytes, first));
    if first < run.start && (first == 0 || first > scanner.read.encoded) {
        check_encoded(scanner, first, &BASE64_DIGITS);
    }
    if run.start >= scanner.read.encoded {
        scanner.read.encoded = run.end;
        let start = run.start + if bytes[run.start..].starts_with(b"0x") { 2 } else { 0 };
        check_encoded(scanner, start, if HEX.run_end(bytes, start) == run.end { &HEX_DIGITS } else { &BASE64_DIGITS });
    }
}

fn check_encoded(scanner: &mut Scanner<'_>, start: usize, radix: &Radix) {
    let bytes = scanner.bytes;
    // Hashes, images and names end here, after a few bytes.
    if !radix.starts_as_text(window(bytes, start, 16)) {
        return;
    }
    let lines = radix.lines(bytes, start);
    let Some(end) = lines.last().map(|line| PADDING.run_end_within(bytes, line.end, 2)) else { return };
    scanner.read.encoded = end;
    let text = as_text(radix.decode(lines.iter().flat_map(|line| &bytes[line.clone()])).collect());
    let inner = scan_layer(&text, scanner.depth + 1);

    let (mut line, mut skipped) = (0, 0);
    let mut source_of = |digit: usize| {
        while line + 1 < lines.len() && digit >= skipped + lines[line].len() {
            skipped += lines[line].len();
            line += 1;
        }
        (lines[line].start + digit.saturating_sub(skipped)).min(end - 1)
    };
    for secret in inner.secrets {
        let (first, last) = (secret.span.start * 8 / radix.bits, (secret.span.end * 8 - 1) / radix.bits);
        let span = if end - start <= WHOLE_RUN { start..end } else { source_of(first)..source_of(last) + 1 };
        scanner.secret(span, secret.kind);
    }
    if inner.signals.iter().any(|signal| signal.kind == SignalKind::Instruction) {
        scanner.signal(start..end, SignalKind::Instruction);
    }
}

/// An encoding with a whole number of bits to a digit. Unlike a library's decoder it takes a run that was cut short,
/// wrapped or written in either base64 alphabet.
struct Radix {
    bits: usize,
    values: [u8; 256],
}

const NO_DIGIT: u8 = 0xFF;
static HEX_DIGITS: Radix = Radix::new(4, &["0123456789abcdef", "0123456789ABCDEF"]);
static BASE64_DIGITS: Radix = Radix::new(
    6,
    &[
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    ],
);

impl Radix {
    const fn new(bits: usize, alphabets: &[&str]) -> Self {
        let (mut values, mut index) = ([NO_DIGIT; 256], 0);
        while index < alphabets.len() << bits {
            let value = index % (1 << bits);
            values[alphabets[index >> bits].as_bytes()[value] as usize] = value as u8;
            index += 1;
        }
        Self { bits, values }
    }

    fn decode<'a>(&self, digits: impl Iterator<Item = &'a u8>) -> impl Iterator<Item = u8> {
        let (mut pending, mut count) = (0u32, 0);
        digits.filter_map(move |&digit| {
            pending = pending << self.bits | u32::from(self.values[usize::from(digit)]);
            count += self.bits;
            (count >= 8).then(|| {
                count -= 8;
                (pending >> count) as u8
            })
        })
    }

    fn starts_as_text(&self, digits: &[u8]) -> bool {
        let (mut head, mut length) = ([0; 12], 0);
        for byte in self.decode(digits.iter()) {
            head[length] = byte;
            length += 1;
        }
        let head = &head[..length];
        let has_controls =
            head.iter().fold(false, |any, byte| any | (byte.is_ascii_control() & !byte.is_ascii_whitespace()));
        !has_controls && std::str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none())
    }

    /// The run of digits at `start`, and those on the following lines if it is wrapped as `base64` and `xxd` wrap.
    fn lines(&self, bytes: &[u8], mut start: usize) -> Vec<Range<usize>> {
        let mut lines = Vec::new();
        loop {
            let length = bytes[start..].iter().take_while(|&&byte| self.values[usize::from(byte)] != NO_DIGIT).count();
            if length == 0 {
                return lines;
            }
            lines.push(start..start + length);
            if !matches!(length, 60 | 64 | 76) {
                return lines;
            }
            start = skip_line_break(bytes, start + length);
        }
    }
}

/// Replaces what is not UTF-8 byte for byte, so that offsets keep their meaning.
fn as_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut text = String::new();
        for chunk in error.as_bytes().utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| ' '));
        }
        text
    })
}

/// Adds the surroundings of a `%41` or `\u0041` at `index` to the stretch that will be decoded.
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
    let (text, marks) = unescape(&scanner.bytes[stretch.clone()]);
    let inner = scan_layer(&text, scanner.depth + 1);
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
        scanner.signal(map(signal.span), signal.kind);
    }
}

/// The decoded text, and for the start and the end of each escape its offsets in that text and in `source`.
fn unescape(source: &[u8]) -> (String, Vec<(usize, usize)>) {
    let (mut decoded, mut marks, mut copied) = (Vec::with_capacity(source.len()), vec![(0, 0)], 0);
    for index in memchr::memchr2_iter(b'%', b'\\', source) {
        let Some((escape, end)) = (index >= copied).then(|| escape_at(source, index)).flatten() else { continue };
        // In JSON within JSON the backslash is itself escaped.
        let start =
            if before(source, index) == b'\\' { BACKSLASH.run_start(source, index, 7).max(copied) } else { index };
        decoded.extend_from_slice(&source[copied..start]);
        match escape {
            Escape::Byte(byte) => decoded.push(byte),
            Escape::Char(c) => decoded.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        marks.push((decoded.len(), end));
        copied = end;
    }
    decoded.extend_from_slice(&source[copied..]);
    (as_text(decoded), marks)
}

enum Escape {
    Byte(u8),
    Char(char),
}

/// The escape at `index`, and its end.
fn escape_at(bytes: &[u8], index: usize) -> Option<(Escape, usize)> {
    let number = |from: usize, digits: usize| {
        let digit = |digit: &u8| Some(HEX_DIGITS.values[usize::from(*digit)]).filter(|&value| value != NO_DIGIT);
        bytes.get(from..from + digits)?.iter().try_fold(0u16, |sum, byte| Some(sum << 4 | u16::from(digit(byte)?)))
    };
    let unit = |letter: usize| number(letter + 1, 4).filter(|_| at(bytes, letter) == b'u');
    if bytes[index] == b'%' {
        return Some((Escape::Byte(number(index + 1, 2)? as u8), index + 3));
    }
    let first = unit(index + 1)?;
    if let Some(c) = char::from_u32(first.into()) {
        return Some((Escape::Char(c), index + 6));
    }
    let letter = BACKSLASH.run_end_within(bytes, index + 6, 8);
    Some((Escape::Char(char::decode_utf16([first, unit(letter)?]).next()?.ok()?), letter + 5))
}
