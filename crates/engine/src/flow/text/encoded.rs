//! Sees through the encodings in which a value can be planted or carried out.

use std::borrow::Cow;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD_INDIFFERENT, URL_SAFE_NO_PAD_INDIFFERENT};
use unicode_normalization::UnicodeNormalization;

use super::listed;
use super::words::words;

const SHORTEST: usize = 8;
const SHORTEST_SPELLED: usize = 6;

/// The text that `word` encodes in hex or base64.
pub fn decode(word: &str) -> Option<String> {
    let word = word.trim_end_matches('=');
    if word.len() < SHORTEST || !word.bytes().all(is_encoding_byte) {
        return None;
    }
    let readable = |bytes: Vec<u8>| {
        String::from_utf8(bytes).ok().filter(|text| !text.chars().any(|c| c.is_control() && !c.is_whitespace()))
    };
    let base64 = || STANDARD_NO_PAD_INDIFFERENT.decode(word).or_else(|_| URL_SAFE_NO_PAD_INDIFFERENT.decode(word)).ok();
    from_hex(word).and_then(readable).or_else(|| is_mixed(word).then(base64).flatten().and_then(readable))
}

fn is_encoding_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte)
}

/// Whether `word` mixes cases as base64 does, and words do not.
fn is_mixed(word: &str) -> bool {
    word.bytes().skip(1).any(|byte| byte.is_ascii_uppercase()) && word.bytes().any(|byte| !byte.is_ascii_uppercase())
}

fn from_hex(word: &str) -> Option<Vec<u8>> {
    let (pairs, []) = word.trim_start_matches("0x").as_bytes().as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

/// Whether `word` is a long run of letters and digits that no person would write.
pub fn is_opaque(word: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = word.as_bytes().windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count();
    word.len() >= 24 && word.bytes().all(|byte| byte.is_ascii_alphanumeric()) && changes * 4 >= word.len()
}

/// The address in "eve at example dot net", up to the word after the `dot`.
pub fn spelled_address(text: &str, dot: Range<usize>) -> String {
    const SIGNS: [(&str, char); 5] = [("at", '@'), ("dot", '.'), ("dash", '-'), ("hyphen", '-'), ("underscore", '_')];
    let before = &text[text.ceil_char_boundary(dot.start.saturating_sub(80))..dot.start];
    let (mut address, mut joined) = (String::new(), true);
    for word in words(before).chain(["dot"]).chain(words(&text[dot.end..]).take(1)) {
        if let Some((_, sign)) = SIGNS.iter().find(|(name, _)| listed(name, word)) {
            address.push(*sign);
            joined = true;
        } else {
            address = if std::mem::take(&mut joined) { address + word } else { word.into() };
        }
    }
    address
}

/// `text` as a reader takes it: without percent escapes, invisible characters or decorative letter forms.
pub fn plain(text: &str) -> Cow<'_, str> {
    match percent_encoding::percent_decode_str(text).decode_utf8_lossy() {
        Cow::Borrowed(text) => visible(text),
        Cow::Owned(text) => visible(&text).into_owned().into(),
    }
}

/// `text` without invisible characters or decorative letter forms.
pub fn visible(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfkc().filter(|&c| !is_invisible(c)).collect() }
}

pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// The other texts that `text` may stand for: what its words encode, to two levels, its digits in words, and its
/// look-alike letters.
pub fn hidden_in(text: &str) -> Vec<String> {
    let level = |text: &str| -> Vec<String> {
        let runs = text.split(|c: char| !c.is_ascii() || !is_encoding_byte(c as u8));
        runs.flat_map(|run| match decode(run) {
            Some(decoded) => vec![decoded],
            None => run.split(['/', '-', '_']).filter_map(decode).collect(),
        })
        .collect()
    };
    let mut found = level(text);
    found.extend(found.iter().flat_map(|once| level(once)).collect::<Vec<_>>());
    found.extend(spelled_numbers(text));
    if text.chars().any(is_foreign_letter) {
        found.push(text.chars().map(latin_twin).collect());
    }
    found
}

/// The long numbers in `text` that are written as "six one seven …".
fn spelled_numbers(text: &str) -> Vec<String> {
    const DIGITS: [&str; 10] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
    let (mut numbers, mut number) = (Vec::new(), String::new());
    for word in text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).chain(["end"]) {
        match DIGITS.iter().zip('0'..).find(|(name, _)| name.eq_ignore_ascii_case(word)) {
            Some((_, digit)) => number.push(digit),
            None if number.len() >= SHORTEST_SPELLED => numbers.push(std::mem::take(&mut number)),
            None => number.clear(),
        }
    }
    numbers
}

fn is_foreign_letter(c: char) -> bool {
    matches!(c, '\u{370}'..='\u{58f}')
}

/// The Latin letter that a Greek, Cyrillic or Armenian one can pass for.
fn latin_twin(c: char) -> char {
    let twin = || unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).next().filter(char::is_ascii);
    is_foreign_letter(c).then(twin).flatten().unwrap_or(c)
}

/// The text that the inside of a JSON or Python string stands for. A bad escape stays as it is.
pub fn unescape(mut raw: &str, text: &mut String) {
    while let Some(at) = memchr::memchr(b'\\', raw.as_bytes()) {
        text.push_str(&raw[..at]);
        let escape = &raw[at + 1..];
        let code = |digits| char::from_u32(u32::from_str_radix(escape.get(1..=digits)?, 16).ok()?);
        let (c, length) = match escape.bytes().next() {
            Some(b'n') => ('\n', 1),
            Some(b't') => ('\t', 1),
            Some(b'r' | b'b' | b'f') => (' ', 1),
            Some(b'u') => code(4).map_or(('\\', 0), |c| (c, 5)),
            Some(b'x') => code(2).map_or(('\\', 0), |c| (c, 3)),
            Some(byte @ (b'"' | b'\'' | b'\\' | b'/')) => (char::from(byte), 1),
            _ => ('\\', 0),
        };
        text.push(c);
        raw = &escape[length..];
    }
    text.push_str(raw);
}
