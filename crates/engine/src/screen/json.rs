//! Tokens of JSON with their places, which a parser does not give.
//!
//! It also reads JSON in the middle of other text, and Python's way of printing rows, with `'` and `(`.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    OpenList,
    OpenObject,
    Close,
    Comma,
    Colon,
    /// Its span includes the quotes.
    String,
    Scalar,
}

pub(super) struct Tokens<'a> {
    bytes: &'a [u8],
    index: usize,
    /// How many lists and objects are open.
    pub depth: usize,
    /// Text outside any list or object is skipped.
    embedded: bool,
}

impl<'a> Tokens<'a> {
    pub(super) fn of(part: super::Part<'a>) -> Self {
        Self { bytes: part.text.as_bytes(), index: 0, depth: 0, embedded: !part.json }
    }

    /// Skips to the end of the list or object that was just opened, and returns that end.
    pub(super) fn skip_nested(&mut self) -> usize {
        let depth = self.depth;
        while self.depth >= depth && self.next().is_some() {}
        self.index
    }

    /// A string ends with its line at the latest, so that an apostrophe in prose cannot swallow the rest.
    fn string_end(&self, start: usize) -> usize {
        let mut index = start + 1;
        while let Some(found) =
            self.bytes.get(index..).and_then(|rest| memchr::memchr3(self.bytes[start], b'\\', b'\n', rest))
        {
            index += found + 1;
            if self.bytes[index - 1] != b'\\' {
                return index;
            }
            index += 1;
        }
        self.bytes.len()
    }
}

impl Iterator for Tokens<'_> {
    type Item = (Token, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        let rest = &self.bytes[self.index..];
        let skipped = if self.embedded && self.depth == 0 {
            memchr::memchr2(b'[', b'{', rest)
        } else {
            rest.iter().position(|byte| !byte.is_ascii_whitespace())
        };
        self.index += skipped.unwrap_or(rest.len());
        let start = self.index;
        let (token, end) = match self.bytes.get(start)? {
            b'[' | b'(' => (Token::OpenList, start + 1),
            b'{' => (Token::OpenObject, start + 1),
            b']' | b')' | b'}' => (Token::Close, start + 1),
            b',' => (Token::Comma, start + 1),
            b':' => (Token::Colon, start + 1),
            b'"' | b'\'' => (Token::String, self.string_end(start)),
            _ => {
                let ends = |byte: &u8| byte.is_ascii_whitespace() || b"[](){},:\"".contains(byte);
                (
                    Token::Scalar,
                    self.bytes[start..].iter().position(ends).map_or(self.bytes.len(), |length| start + length),
                )
            }
        };
        match token {
            Token::OpenList | Token::OpenObject => self.depth += 1,
            Token::Close => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.index = end;
        Some((token, start..end))
    }
}

/// What a stretch of a JSON string's source stands for.
pub(super) fn unescaped(source: &str) -> Cow<'_, str> {
    let decoded = source.contains('\\').then(|| serde_json::from_str(&format!("\"{source}\"")).ok());
    decoded.flatten().map_or(source.into(), Cow::Owned)
}

/// The first place at or after `target` that is not inside an escape. `from` must be such a place.
pub(super) fn boundary_after(source: &[u8], mut from: usize, target: usize) -> usize {
    while from < target {
        from += unit_length(&source[from..]);
    }
    from
}

/// The last place at or before `target` that is not inside an escape. `from` must be such a place.
pub(super) fn boundary_before(source: &[u8], mut from: usize, target: usize) -> usize {
    while from < target && from + unit_length(&source[from..]) <= target {
        from += unit_length(&source[from..]);
    }
    from
}

fn unit_length(source: &[u8]) -> usize {
    match source {
        [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _, b'\\', b'u', _, _, _, _, ..] => 12,
        [b'\\', b'u', _, _, _, _, ..] => 6,
        [b'\\', _, ..] => 2,
        _ => 1,
    }
}
