//! The JSON grammar, without recursion.

use std::collections::HashSet;

use super::string::Strings;
use super::{Document, Json, JsonError, Node, Shape};

/// Up to this many keys, comparing each pair is quicker than hashing.
const FEW_KEYS: usize = 12;

pub(super) fn document(source: &str, max_depth: usize) -> Result<Document<'_>, JsonError> {
    let mut parser =
        Parser { bytes: source.as_bytes(), at: 0, nodes: Vec::with_capacity(32), strings: Strings::default() };
    parser.run(max_depth)?;
    let document = Document { source, nodes: parser.nodes, decoded: parser.strings.into_decoded() };
    (0..document.nodes.len()).try_for_each(|index| check_keys(Json { document: &document, index }))?;
    Ok(document)
}

fn check_keys(value: Json<'_>) -> Result<(), JsonError> {
    if !value.is_object() {
        return Ok(());
    }
    let (mut few, mut many) = ([None; FEW_KEYS], None::<HashSet<_>>);
    for (count, (key, _)) in value.entries().enumerate() {
        let name = key.as_str();
        let repeated = few[..count.min(FEW_KEYS)].contains(&name)
            || (count >= FEW_KEYS && !many.get_or_insert_default().insert(name));
        if repeated {
            return Err(JsonError::DuplicateKey(key.span().start));
        }
        if let Some(slot) = few.get_mut(count) {
            *slot = name;
        }
    }
    Ok(())
}

struct Parser<'s> {
    bytes: &'s [u8],
    at: usize,
    nodes: Vec<Node>,
    strings: Strings,
}

impl Parser<'_> {
    fn run(&mut self, max_depth: usize) -> Result<(), JsonError> {
        // The containers that are still open: each one's node and closing bracket.
        let mut open: Vec<(usize, u8)> = Vec::with_capacity(8);
        loop {
            if let Some((_, b'}')) = open.last() {
                self.string()?;
                self.expect(b':')?;
            }
            match self.peek() {
                Some(bracket @ (b'[' | b'{')) => {
                    if open.len() == max_depth {
                        return Err(JsonError::TooDeep(max_depth));
                    }
                    let closer = if bracket == b'[' { b']' } else { b'}' };
                    open.push((self.nodes.len(), closer));
                    self.push(Shape::Literal, self.at + 1);
                    if self.peek() != Some(closer) {
                        continue;
                    }
                }
                Some(b'"') => self.string()?,
                _ => self.literal()?,
            }
            loop {
                let Some(&(index, closer)) = open.last() else {
                    return if self.peek().is_none() { Ok(()) } else { Err(self.unexpected()) };
                };
                if self.peek() == Some(b',') {
                    self.at += 1;
                    break;
                }
                self.expect(closer)?;
                let after = self.nodes.len() as u32;
                self.nodes[index].shape = if closer == b']' { Shape::Array(after) } else { Shape::Object(after) };
                self.nodes[index].end = self.at as u32;
                open.pop();
            }
        }
    }

    /// The next byte that is not a space.
    fn peek(&mut self) -> Option<u8> {
        self.skip(|byte| matches!(byte, b' ' | b'\t' | b'\n'));
        self.bytes.get(self.at).copied()
    }

    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let count = self.bytes[self.at..].iter().take_while(|&&byte| wanted(byte)).count();
        self.at += count;
        count
    }

    fn eat(&mut self, choices: &[u8]) -> bool {
        let found = self.bytes.get(self.at).is_some_and(|byte| choices.contains(byte));
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, byte: u8) -> Result<(), JsonError> {
        if self.peek() != Some(byte) {
            return Err(self.unexpected());
        }
        self.at += 1;
        Ok(())
    }

    fn unexpected(&self) -> JsonError {
        if self.bytes.get(self.at) == Some(&b'\r') { JsonError::LineBreak(self.at) } else { JsonError::Syntax(self.at) }
    }

    fn push(&mut self, shape: Shape, end: usize) {
        self.nodes.push(Node { shape, start: self.at as u32, end: end as u32 });
        self.at = end;
    }

    fn string(&mut self) -> Result<(), JsonError> {
        if self.peek() != Some(b'"') {
            return Err(self.unexpected());
        }
        let (shape, end) = self.strings.read(self.bytes, self.at + 1)?;
        self.push(shape, end);
        Ok(())
    }

    fn literal(&mut self) -> Result<(), JsonError> {
        let start = self.at;
        match ["true", "false", "null"].iter().find(|word| self.bytes[start..].starts_with(word.as_bytes())) {
            Some(word) => self.at += word.len(),
            None if self.number() => {}
            None => return Err(self.unexpected()),
        }
        let end = std::mem::replace(&mut self.at, start);
        self.push(Shape::Literal, end);
        Ok(())
    }

    fn number(&mut self) -> bool {
        self.eat(b"-");
        (self.eat(b"0") || self.digits()) && (!self.eat(b".") || self.digits()) && (!self.eat(b"eE") || self.exponent())
    }

    fn exponent(&mut self) -> bool {
        self.eat(b"+-");
        self.digits()
    }

    fn digits(&mut self) -> bool {
        self.skip(|byte| byte.is_ascii_digit()) > 0
    }
}
