//! Byte classes, and ways to walk text that never leave it.

/// A set of bytes.
pub(super) struct Class([bool; 256]);

impl Class {
    pub(super) const fn of(members: &str) -> Self {
        Self([false; 256]).and(members)
    }

    pub(super) const fn and(&self, members: &str) -> Self {
        let (mut table, mut index) = (self.0, 0);
        while index < members.len() {
            table[members.as_bytes()[index] as usize] = true;
            index += 1;
        }
        Self(table)
    }

    pub(super) fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    /// The end of the run of members that starts at `from`.
    pub(super) fn run_end(&self, bytes: &[u8], from: usize) -> usize {
        self.run_end_within(bytes, from, usize::MAX)
    }

    /// As [`Self::run_end`], reading at most `limit` bytes.
    pub(super) fn run_end_within(&self, bytes: &[u8], from: usize, limit: usize) -> usize {
        let rest = window(bytes, from, limit);
        from + rest.iter().position(|&byte| !self.has(byte)).unwrap_or(rest.len())
    }

    /// The start of the run of at most `limit` members that ends at `end`.
    pub(super) fn run_start(&self, bytes: &[u8], end: usize, limit: usize) -> usize {
        let floor = end.saturating_sub(limit);
        bytes[floor..end].iter().rposition(|&byte| !self.has(byte)).map_or(floor, |index| floor + index + 1)
    }
}

pub(super) const DIGIT: Class = Class::of("0123456789");
pub(super) const HEX: Class = DIGIT.and("abcdefABCDEF");
pub(super) const UPPER_DIGIT: Class = DIGIT.and("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
pub(super) const ALNUM: Class = UPPER_DIGIT.and("abcdefghijklmnopqrstuvwxyz");
/// Also the alphabet of URL-safe base64.
pub(super) const TOKEN: Class = ALNUM.and("_-");
pub(super) const DOTTED: Class = TOKEN.and(".");
pub(super) const BASE64: Class = ALNUM.and("+/=");
pub(super) const BLANK: Class = Class::of(" \t");
pub(super) const QUOTE: Class = Class::of("\"'`");
pub(super) const BACKSLASH: Class = Class::of("\\");

/// The byte at `index`, or 0 outside the text.
pub(super) fn at(bytes: &[u8], index: usize) -> u8 {
    bytes.get(index).copied().unwrap_or(0)
}

/// The byte before `index`, or 0 at the start.
pub(super) fn before(bytes: &[u8], index: usize) -> u8 {
    at(bytes, index.wrapping_sub(1))
}

/// Up to `limit` bytes from `from`.
pub(super) fn window(bytes: &[u8], from: usize, limit: usize) -> &[u8] {
    let rest = bytes.get(from..).unwrap_or_default();
    &rest[..rest.len().min(limit)]
}

/// Whether `word` stands at `index`, in any letter case.
pub(super) fn has_at(bytes: &[u8], index: usize, word: &str) -> bool {
    window(bytes, index, word.len()).eq_ignore_ascii_case(word.as_bytes())
}

/// Whether `bytes` ends with `word`, in any letter case.
pub(super) fn ends_with(bytes: &[u8], word: &str) -> bool {
    bytes.len().checked_sub(word.len()).is_some_and(|index| has_at(bytes, index, word))
}

/// Whether `bytes` holds one of the lower-case `words`, in any letter case.
pub(super) fn mentions(bytes: &[u8], words: &[&str]) -> bool {
    openings(bytes, words).any(|index| words.iter().any(|word| has_at(bytes, index, word)))
}

/// The places in `bytes` where, going by its first two bytes, one of `words` may start. None is shorter than that.
pub(super) fn openings<'a>(bytes: &'a [u8], words: &[&str]) -> impl Iterator<Item = usize> + use<'a> {
    // The lowest five bits of a letter are the same in both cases.
    let bit = |byte: u8| 1u32 << (byte & 31);
    let [first, second] = [0, 1].map(|place| words.iter().fold(0, |set, word| set | bit(word.as_bytes()[place])));
    let pairs = bytes.windows(2).enumerate();
    pairs.filter(move |(_, pair)| (first & bit(pair[0]) != 0) & (second & bit(pair[1]) != 0)).map(|(index, _)| index)
}

/// Whether the byte at `index` is the letter of `\n`, `\r` or `\t`, which in JSON source is no part of a word.
pub(super) fn is_escape_letter(bytes: &[u8], index: usize) -> bool {
    before(bytes, index) == b'\\' && matches!(at(bytes, index), b'n' | b'r' | b't')
}

/// Whether no letter or digit runs into `index`.
pub(super) fn starts_word(bytes: &[u8], index: usize) -> bool {
    !ALNUM.has(before(bytes, index)) || is_escape_letter(bytes, index - 1)
}

/// The end of the line break at `index`, real or escaped any number of times; `index` if there is none.
pub(super) fn skip_line_break(bytes: &[u8], index: usize) -> usize {
    let skip = |from: usize, real: u8, letter: u8| {
        let escaped = BACKSLASH.run_end_within(bytes, from, 8);
        let expected = if escaped == from { real } else { letter };
        if at(bytes, escaped) == expected { escaped + 1 } else { from }
    };
    skip(skip(index, b'\r', b'r'), b'\n', b'n')
}
