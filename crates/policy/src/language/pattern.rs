//! Patterns for names and values. All are checked when a policy loads, and none is compiled before it is needed.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::diagnostic::Fault;

/// The most names that the braces of one pattern may stand for.
const MAX_ALTERNATIVES: usize = 256;

/// A name, in any letter case. `*` stands for any text and `{a,b}` for either word.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct NamePattern {
    written: String,
    /// Folded, and without braces.
    alternatives: Vec<String>,
}

/// A value. `*` stands for any text, and `\*` for a star.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String")]
pub struct ValuePattern {
    written: String,
    /// The text between the stars.
    pieces: Vec<String>,
    narrow: OnceLock<Option<Regex>>,
}

/// A regular expression.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Expression {
    written: String,
    anywhere: Arc<OnceLock<Option<Regex>>>,
    whole: Arc<OnceLock<Option<Regex>>>,
}

/// `text` without letter case. It goes through upper case, as servers do that take `ſ` for `s`.
pub fn fold(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}

/// Whether `text` consists of the `pieces` in order, with anything between them.
fn spans<P: AsRef<str>>(mut pieces: impl DoubleEndedIterator<Item = P>, text: &str) -> Option<()> {
    let rest = text.strip_prefix(pieces.next()?.as_ref())?;
    let Some(last) = pieces.next_back() else { return rest.is_empty().then_some(()) };
    let rest = rest.strip_suffix(last.as_ref())?;
    pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece.as_ref())?.1)).map(drop)
}

impl NamePattern {
    pub fn matches(&self, name: &str) -> bool {
        let name = fold(name);
        self.alternatives.iter().any(|pattern| spans(pattern.split('*'), &name).is_some())
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }

    /// Folded, and without braces.
    pub(crate) fn alternatives(&self) -> impl Iterator<Item = &str> {
        self.alternatives.iter().map(String::as_str)
    }

    pub fn is_exact(&self) -> bool {
        !self.written.contains('*')
    }

    /// Whether this matches every name that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        other.alternatives.iter().all(|pattern| self.matches(pattern))
    }

    /// Orders patterns from wide to narrow, so that their order in the file never matters.
    pub(crate) fn narrowness(&self) -> impl Ord + '_ {
        let letters = self.alternatives.iter().map(|pattern| pattern.bytes().filter(|&byte| byte != b'*').count());
        (self.is_exact(), letters.min(), self.alternatives.len() == 1, self.as_str())
    }
}

impl PartialEq for ValuePattern {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl TryFrom<String> for NamePattern {
    type Error = Fault;

    fn try_from(written: String) -> Result<Self, Fault> {
        let malformed =
            |why: &str| Fault::new(why).help("write a name, with `*` for any text and `{a,b}` for either word");
        if written.is_empty() || written.len() > 1024 {
            return Err(malformed("a name has from 1 to 1,024 bytes"));
        }
        let folded = fold(&written);
        let (mut alternatives, mut rest) = (vec![String::new()], &*folded);
        while let Some((before, after)) = rest.split_once('{') {
            let (words, after) = after.split_once('}').ok_or_else(|| malformed("this `{` is never closed"))?;
            let longer = |start: String| words.split(',').map(move |word| format!("{start}{before}{}", word.trim()));
            alternatives = alternatives.into_iter().flat_map(longer).take(MAX_ALTERNATIVES + 1).collect();
            rest = after;
        }
        if alternatives.len() > MAX_ALTERNATIVES {
            return Err(malformed("these braces stand for more than 256 names"));
        }
        alternatives.iter_mut().for_each(|start| start.push_str(rest));
        // These would silently match nothing where a regular expression or a list was meant.
        let signs = ['?', '[', ']', '{', '}', '|', ',', '^', '$'];
        if let Some(sign) = alternatives.iter().flat_map(|name| name.chars()).find(|c| signs.contains(c)) {
            return Err(malformed(&format!("`{sign}` has no meaning in a name")));
        }
        Ok(Self { written, alternatives })
    }
}

impl ValuePattern {
    /// The pattern that matches `value` and nothing else.
    pub fn escape(value: &str) -> String {
        value.replace('*', "\\*")
    }

    /// The wide reading, for refusing: `*` crosses anything. `folded` went through [`fold`].
    pub fn catches(&self, folded: &str) -> bool {
        spans(self.pieces.iter().map(|piece| fold(piece)), folded).is_some()
    }

    /// The narrow reading, for granting: `*@example.com` must not admit `eve@evil.test,bob@example.com`, nor
    /// `/srv/*` admit `/srv/../etc`. Letter case counts in patterns with a `/`.
    pub fn admits(&self, value: &str) -> bool {
        let keeps_case = self.written.contains('/');
        match self.pieces.as_slice() {
            [exact] => exact == value || (!keeps_case && exact.eq_ignore_ascii_case(value)),
            pieces if pieces.iter().all(String::is_empty) => true,
            pieces if keeps_case && spans(pieces.iter(), value).is_none() => false,
            _ if climbs(value) => false,
            _ => self.narrow.get_or_init(|| self.compile(keeps_case)).as_ref().is_some_and(|it| it.is_match(value)),
        }
    }

    fn compile(&self, keeps_case: bool) -> Option<Regex> {
        let mut expression = String::from("^");
        for (index, piece) in self.pieces.iter().enumerate() {
            // An empty piece is the end of the pattern or the middle of `**`.
            if index > 0 {
                expression += if piece.is_empty() { "(?s:.*)" } else { r"[^/\\@?#,;\r\n]*" };
            }
            for c in piece.chars() {
                // Only ASCII letters change case: a host with the Kelvin sign is not one with `k`.
                expression += &match c {
                    _ if c.is_ascii_alphabetic() && !keeps_case => format!("(?i-u:{c})"),
                    _ => regex::escape(c.encode_utf8(&mut [0; 4])),
                };
            }
        }
        Regex::new(&(expression + "$")).ok()
    }
}

/// Whether `value` has a `..` among its parts, also percent-encoded.
fn climbs(value: &str) -> bool {
    let plain = value.to_ascii_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    plain.split(['/', '\\']).any(|part| part == "..")
}

impl From<String> for ValuePattern {
    fn from(written: String) -> Self {
        let (mut pieces, mut piece) = (Vec::new(), String::new());
        for c in written.chars() {
            match c {
                '*' if piece.ends_with('\\') => piece.replace_range(piece.len() - 1.., "*"),
                '*' => pieces.push(std::mem::take(&mut piece)),
                _ => piece.push(c),
            }
        }
        pieces.push(piece);
        Self { written, pieces, narrow: OnceLock::new() }
    }
}

impl Expression {
    /// `None` if the expression is too large to compile.
    pub fn finds(&self, text: &str) -> Option<bool> {
        Some(self.anywhere.get_or_init(|| Regex::new(&self.written).ok()).as_ref()?.is_match(text))
    }

    /// Like [`Self::finds`], for the whole of `text`.
    pub fn spans(&self, text: &str) -> Option<bool> {
        // Printing the parsed form drops any `(?x)` comment, which would swallow the closing anchor.
        let compile = || Regex::new(&format!("^(?:{})$", regex_syntax::parse(&self.written).ok()?)).ok();
        Some(self.whole.get_or_init(compile).as_ref()?.is_match(text))
    }
}

impl TryFrom<String> for Expression {
    type Error = Fault;

    fn try_from(written: String) -> Result<Self, Fault> {
        let Err(error) = regex_syntax::parse(&written) else {
            return Ok(Self { written, anywhere: Arc::default(), whole: Arc::default() });
        };
        let report = error.to_string();
        let cause = report.rsplit("error: ").next().unwrap_or_default();
        Err(Fault::new(format!("invalid regular expression: {cause}"))
            .help("put `\\` before a sign that is meant literally; look-around and backreferences are not supported"))
    }
}

macro_rules! display_as_written {
    ($($pattern:ty),*) => {$(
        impl fmt::Display for $pattern {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.written)
            }
        }
    )*};
}

display_as_written!(NamePattern, ValuePattern, Expression);
