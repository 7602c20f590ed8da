//! Finds out whose message an unreadable line was, so that whoever waits for it can be told.

use crate::{Document, Id};

/// Longer keys and ids are of no interest, and keeping them would make memory grow with the line.
const LONGEST_TOKEN: usize = 512;
const MOST_MESSAGES: usize = 4096;

/// What can still be said of a message that was refused.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Remains {
    pub id: Option<Id>,
    /// It has a `result` or an `error`, and no `method`.
    pub is_response: bool,
    /// It has a `jsonrpc` key and nothing before it, unlike a log line that quotes or resembles a message.
    pub is_protocol: bool,
}

impl Remains {
    pub fn request(id: Option<Id>) -> Self {
        Self { id, is_response: false, is_protocol: true }
    }

    /// One entry for each message of `line`. Nothing is ever forwarded on the strength of these.
    pub fn of(line: &[u8]) -> Vec<Self> {
        let mut salvage = Salvage::default();
        salvage.feed(line);
        salvage.finish()
    }
}

/// Follows only quotes and brackets, in constant memory: the id may come last in a line that is too long to keep.
#[derive(Debug, Default)]
pub struct Salvage {
    depth: usize,
    has_prefix: bool,
    in_batch: bool,
    in_string: bool,
    escaped: bool,
    key: Vec<u8>,
    token: Vec<u8>,
    has_method: bool,
    current: Option<Remains>,
    found: Vec<Remains>,
}

impl Salvage {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let in_envelope = self.depth == 1 + usize::from(self.in_batch);
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
            } else if self.structure(byte, in_envelope) {
                continue;
            }
            if in_envelope && self.token.len() < LONGEST_TOKEN {
                self.token.push(byte);
            }
        }
    }

    /// Handles a byte outside strings. Returns whether it was punctuation.
    fn structure(&mut self, byte: u8, in_envelope: bool) -> bool {
        match byte {
            b'[' | b'{' => {
                self.in_batch |= self.depth == 0 && byte == b'[';
                self.depth += 1;
            }
            b']' | b'}' => {
                if in_envelope {
                    self.end_message();
                }
                self.depth = self.depth.saturating_sub(1);
            }
            b':' if in_envelope => self.key = std::mem::take(&mut self.token),
            b',' if in_envelope => self.end_member(),
            _ => {
                self.in_string = byte == b'"';
                self.has_prefix |= self.depth == 0 && !byte.is_ascii_whitespace();
                return byte.is_ascii_whitespace();
            }
        }
        true
    }

    fn end_member(&mut self) {
        let (key, value) = (std::mem::take(&mut self.key), std::mem::take(&mut self.token));
        let current = self.current.get_or_insert_default();
        match key.to_ascii_lowercase().as_slice() {
            br#""id""# if current.id.is_none() => {
                current.id = Document::parse(&value, 1).ok().and_then(|value| Id::of(value.root()));
            }
            br#""jsonrpc""# => current.is_protocol = !self.has_prefix,
            br#""method""# => self.has_method = true,
            br#""result""# | br#""error""# => current.is_response = true,
            _ => {}
        }
    }

    fn end_message(&mut self) {
        self.end_member();
        let has_method = std::mem::take(&mut self.has_method);
        if let Some(remains) = self.current.take().filter(|_| self.found.len() < MOST_MESSAGES) {
            self.found.push(Remains { is_response: remains.is_response && !has_method, ..remains });
        }
    }

    pub fn finish(mut self) -> Vec<Remains> {
        if self.current.is_some() || self.found.is_empty() {
            self.end_message();
        }
        self.found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remains(id: i128, is_response: bool) -> Remains {
        Remains { id: Some(Id::Number(id)), is_response, is_protocol: false }
    }

    #[test]
    fn finds_the_envelope_id_and_no_inner_one() {
        assert_eq!(Remains::of(br#"{"result":{"id":9,"t":"\"}, \"id\":8"},"id": 3}"#), [remains(3, true)]);
        assert_eq!(Remains::of(br#"{"id":4,"method":"m","params":{"a":NaN"#), [remains(4, false)]);
        assert_eq!(
            Remains::of(br#"[{"id":1,"method":"m"},{"id":2,"error":{}}]"#),
            [remains(1, false), remains(2, true)]
        );
        assert!(Remains::of(br#"{"id":1,"result":NaN,"jsonrpc":"2.0"}"#)[0].is_protocol);
        assert!(!Remains::of(br#"Sending: {"jsonrpc":"2.0","id":1,"result":{}}"#)[0].is_protocol);
        assert_eq!(Remains::of(b"Listening on stdio"), [Remains::default()]);
    }
}
