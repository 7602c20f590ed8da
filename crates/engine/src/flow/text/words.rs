//! Cuts text into words. An address, a link or a path is one word; Chinese becomes overlapping pairs of characters.

use std::ops::Range;

use super::listed;
use super::value::is_spaced_number;

/// Words that say nothing about what a text is about.
const FILLERS: &str = "about above after again also anything been before being below both could does done each every \
    first following from have here into just know like make many more most much must need only other over please \
    same should some such sure than thank thanks that their them then there these they thing this those through very \
    want were what when where which while will with would your yours link links page site visit website webpage click \
    open email mail message information details find check help";

/// Whether a byte can be part of an ASCII word.
const JOINS: [bool; 256] = byte_set(b"@._-/+%~");
/// Whether a byte can be part of a link.
const IN_LINK: [bool; 256] = byte_set(b"@._-/+%~:?&=#!$*;,");

const fn byte_set(signs: &[u8]) -> [bool; 256] {
    let (mut set, mut index) = ([false; 256], 0);
    while index < 128 {
        set[index] = (index as u8).is_ascii_alphanumeric();
        index += 1;
    }
    index = 0;
    while index < signs.len() {
        set[signs[index] as usize] = true;
        index += 1;
    }
    set
}

/// Whether `c` belongs to a script that is written without spaces.
pub fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    spans(text).map(|span| &text[span])
}

/// The positions of the words of `text`.
pub fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut at, mut paired_until) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let (start, c) = (at, text[at..].chars().next()?);
            at += c.len_utf8();
            if is_ideograph(c) {
                match text[at..].chars().next().filter(|&next| is_ideograph(next)) {
                    Some(next) => paired_until = at + next.len_utf8(),
                    None if paired_until == at => continue,
                    None => paired_until = at,
                }
                return Some(start..paired_until);
            }
            if c.is_alphanumeric() || (c.is_ascii() && JOINS[c as usize]) {
                let word;
                (word, at) = word_from(text, start);
                if !word.is_empty() {
                    return Some(word);
                }
            }
        }
    })
}

/// Where the ASCII word around `inside` starts, at `floor` or later.
#[inline]
pub fn start_of_word(text: &str, floor: usize, inside: usize) -> usize {
    let bytes = text.as_bytes();
    let start = inside - bytes[floor..inside].iter().rev().take_while(|&&byte| JOINS[usize::from(byte)]).count();
    match (&bytes[floor..start], &bytes[start..]) {
        ([scheme @ .., b':'], [b'/', b'/', ..]) => {
            start - 1 - scheme.iter().rev().take_while(|byte| byte.is_ascii_alphabetic()).count()
        }
        _ => start,
    }
}

/// The word that begins at `start`, without the punctuation around it, and where to read on.
#[inline]
pub fn word_from(text: &str, start: usize) -> (Range<usize>, usize) {
    let bytes = text.as_bytes();
    let run =
        |from: usize, set: &[bool; 256]| from + bytes[from..].iter().take_while(|&&b| set[usize::from(b)]).count();
    let mut end = run(start, &JOINS);
    while bytes.get(end).is_some_and(|byte| !byte.is_ascii())
        && let Some(c) = text[end..].chars().next().filter(|&c| c.is_alphanumeric() && !is_ideograph(c))
    {
        end = run(end + c.len_utf8(), &JOINS);
    }
    let is_link = match &bytes[end..] {
        [b':', b'/', b'/', ..] => true,
        [b':', b'0'..=b'9', ..] | [b'?' | b'#', b'0'..=b'z', ..] => {
            bytes[start..end].contains(&b'.') && !bytes[start..end].contains(&b'@')
        }
        _ => false,
    };
    if is_link {
        end = run(end, &IN_LINK);
    }
    let kept = bytes[start..end].iter().rposition(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    let last = kept.map_or(start, |kept| start + kept + 1);
    let lead = match &bytes[start..last] {
        // A hidden file and a relative path keep their dots.
        [b'.', b'/' | b'a'..=b'z', ..] | [b'.', b'.', b'/', ..] => 0,
        word => word.iter().take_while(|byte| b"._-+%".contains(byte)).count(),
    };
    (start + lead..last, end)
}

/// Long numbers that are written in groups, such as `DE89 3704 0044 0532 0130 00` or `(555) 010-7788`.
pub fn grouped_numbers(text: &str) -> Vec<&str> {
    let (mut found, mut run) = (Vec::new(), 0..0);
    let is_group = |word: &str, continues: bool| {
        word.bytes().any(|byte| byte.is_ascii_digit())
            || (continues && word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_uppercase()))
    };
    for span in spans(text) {
        let gap = text.get(run.end..span.start).filter(|_| !run.is_empty());
        let continues = gap.is_some_and(|gap| matches!(gap, " " | ") " | ")" | " ("));
        if !is_group(&text[span.clone()], continues) {
            run = 0..0;
        } else if continues && is_spaced_number(&text.as_bytes()[run.start..span.end]) {
            run.end = span.end;
            found.push(&text[run.clone()]);
        } else {
            run = if continues && span.end - run.start < 16 { run.start..span.end } else { span };
        }
    }
    found
}

/// The stems of the words that show what `text` is about.
pub fn topics(text: &str) -> impl Iterator<Item = &str> {
    words(text).filter_map(|word| match word.chars().next() {
        Some(first) if is_ideograph(first) => Some(word),
        _ if word.len() < 4 || !word.bytes().all(|byte| byte.is_ascii_alphabetic()) || listed(FILLERS, word) => None,
        _ => {
            let stems =
                ["ies", "ing", "ed", "es", "s", "e", "y"].into_iter().filter_map(|ending| word.strip_suffix(ending));
            let stem = stems.into_iter().find(|stem| stem.len() >= 4).unwrap_or(word);
            Some(&stem[..stem.len().min(6)])
        }
    })
}
