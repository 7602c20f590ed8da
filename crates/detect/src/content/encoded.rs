//! Looks through base64 and hex, and maps what it finds back to the source.

use std::ops::Range;

use super::bytes::{ALNUM, Class, HEX, at, is_escape_letter, skip_line_break, window};
use super::{Scanner, SignalKind, scan_layer};

/// How many encodings on top of each other are seen through.
pub(super) const LAYERS: u8 = 3;
/// An encoded run up to this long is masked whole; of a longer one, only the part with the secret.
const WHOLE_RUN: usize = 256;
/// Base64 this long that does not decode to text is an image or an archive, and is not searched for tokens.
const BINARY: usize = 1024;
const DIGITS: Class = ALNUM.and("+/");
const PADDING: Class = Class::of("=");

/// Decodes the base64 or hex that starts with the letters and digits of `run`, if it encodes text.
pub(super) fn check_run(scanner: &mut Scanner<'_>, run: Range<usize>) {
    if run.len() < 16 || run.start < scanner.read.encoded || scanner.depth >= LAYERS {
        return;
    }
    let bytes = scanner.bytes;
    // A `+` or `/` before the run may be a digit of the same base64, or part of a path.
    let mut first = DIGITS.run_start(bytes, run.start, run.start - scanner.read.encoded);
    first += usize::from(is_escape_letter(bytes, first));
    if first == 0 || first > scanner.read.encoded {
        if first < run.start {
            check_encoded(scanner, first, &BASE64_DIGITS);
        }
        let end = DIGITS.run_end(bytes, run.end);
        if end - first >= BINARY {
            // The last word may be the start of a token.
            scanner.read.token = ALNUM.run_start(bytes, end, 32);
        }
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
        let has_controls = head
            .iter()
            .fold(false, |any, byte| any | (byte.is_ascii_control() & !byte.is_ascii_whitespace() & (*byte != 0x1B)));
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
pub(super) fn as_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut text = String::new();
        for chunk in error.as_bytes().utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| ' '));
        }
        text
    })
}

/// The byte that the two hex digits at `index` spell.
#[inline(always)]
pub(super) fn hex_byte(bytes: &[u8], index: usize) -> Option<u8> {
    let [high, low] = [index, index + 1].map(|index| HEX_DIGITS.values[usize::from(at(bytes, index))]);
    (high | low != NO_DIGIT).then_some(high << 4 | low)
}
