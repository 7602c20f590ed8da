//! A parsed JSON text that remembers where each value stands.
//!
//! General libraries give either values or positions, keep the last of two equal keys, and reject the lone
//! surrogates that JavaScript servers emit when they cut a string. A gateway needs the opposite of all three.

mod parse;
mod string;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde_json::Value;

/// The most digits that a program prints for a 64-bit float.
const FLOAT_DIGITS: usize = 17;

/// Why a text is not acceptable JSON. Positions count bytes from 0.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("it is not valid UTF-8")]
    Encoding,
    #[error("it is not valid JSON (byte {0})")]
    Syntax(usize),
    #[error("an object repeats a key (byte {0})")]
    DuplicateKey(usize),
    #[error("it nests deeper than the limit of {0}")]
    TooDeep(usize),
    #[error("it is larger than the limit of {0} bytes")]
    TooLarge(usize),
    /// Some peers end a line there, and would read a different message than we did.
    #[error("it holds a carriage return (byte {0})")]
    LineBreak(usize),
}

#[derive(Debug, Clone, Copy)]
enum Shape {
    Literal,
    /// A string without escapes: its text is its source.
    Plain,
    /// A string whose text lies in this range of `Document::decoded`.
    Escaped(u32, u32),
    /// Containers hold the index of the first node after their contents.
    Array(u32),
    Object(u32),
}

#[derive(Debug, Clone, Copy)]
struct Node {
    shape: Shape,
    start: u32,
    end: u32,
}

/// One JSON text, as a flat list of nodes in source order. Keys are nodes too.
#[derive(Debug)]
pub struct Document<'s> {
    source: &'s str,
    nodes: Vec<Node>,
    decoded: Vec<u8>,
}

impl<'s> Document<'s> {
    pub fn parse(bytes: &'s [u8], max_depth: usize) -> Result<Self, JsonError> {
        if u32::try_from(bytes.len()).is_err() {
            return Err(JsonError::TooLarge(u32::MAX as usize));
        }
        parse::document(simdutf8::basic::from_utf8(bytes).map_err(|_| JsonError::Encoding)?, max_depth)
    }

    pub fn root(&self) -> Json<'_> {
        Json { document: self, index: 0 }
    }
}

/// One value of a [`Document`].
#[derive(Debug, Clone, Copy)]
pub struct Json<'d> {
    document: &'d Document<'d>,
    index: usize,
}

impl<'d> Json<'d> {
    fn node(self) -> Node {
        self.document.nodes[self.index]
    }

    /// The value's place in the document.
    pub fn span(self) -> Range<usize> {
        self.node().start as usize..self.node().end as usize
    }

    /// The value exactly as it arrived.
    pub fn source(self) -> &'d str {
        &self.document.source[self.span()]
    }

    pub fn is_object(self) -> bool {
        matches!(self.node().shape, Shape::Object(_))
    }

    pub fn is_array(self) -> bool {
        matches!(self.node().shape, Shape::Array(_))
    }

    pub fn is_null(self) -> bool {
        self.source() == "null"
    }

    pub fn is_true(self) -> bool {
        self.source() == "true"
    }

    /// A string's text. A lone surrogate reads as U+FFFD.
    pub fn as_str(self) -> Option<&'d str> {
        let Node { shape, start, end } = self.node();
        match shape {
            Shape::Plain => self.document.source.get(start as usize + 1..end as usize - 1),
            Shape::Escaped(from, to) => {
                simdutf8::basic::from_utf8(&self.document.decoded[from as usize..to as usize]).ok()
            }
            _ => None,
        }
    }

    /// An object's member.
    pub fn get(self, key: &str) -> Option<Self> {
        self.members().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// An object's member, if it is a string.
    pub fn text(self, key: &str) -> Option<&'d str> {
        self.get(key)?.as_str()
    }

    /// An array's items; nothing for any other value.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(self.is_array())
    }

    /// An object's keys and values; nothing for any other value.
    pub fn members(self) -> impl Iterator<Item = (&'d str, Self)> {
        self.entries().map(|(key, value)| (key.as_str().unwrap_or_default(), value))
    }

    /// As [`members`](Self::members), with each key as a value of its own.
    pub fn entries(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(self.is_object());
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    fn children(self, wanted: bool) -> impl Iterator<Item = Self> {
        let end = if wanted { self.after() } else { 0 };
        let mut index = self.index + 1;
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Self { index, ..self })?;
            index = child.after();
            Some(child)
        })
    }

    fn after(self) -> usize {
        match self.node().shape {
            Shape::Array(after) | Shape::Object(after) => after as usize,
            _ => self.index + 1,
        }
    }

    /// An owned copy. A number that no integer or float can hold becomes its text, so that no digit is lost.
    pub fn to_value(self) -> Value {
        match self.node().shape {
            Shape::Array(_) => self.items().map(Self::to_value).collect(),
            Shape::Object(_) => {
                let mut members = serde_json::Map::with_capacity(self.entries().count());
                self.members().for_each(|(key, value)| drop(members.insert(key.into(), value.to_value())));
                members.into()
            }
            Shape::Plain | Shape::Escaped(..) => self.as_str().into(),
            Shape::Literal if let Ok(count) = self.source().parse::<u64>() => count.into(),
            Shape::Literal => {
                let is_exact = |value: &Value| !value.is_f64() || significant_digits(self.source()) <= FLOAT_DIGITS;
                serde_json::from_str(self.source()).ok().filter(is_exact).unwrap_or_else(|| self.source().into())
            }
        }
    }
}

fn significant_digits(number: &str) -> usize {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}
