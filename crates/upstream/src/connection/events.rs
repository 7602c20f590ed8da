//! Reads server-sent events in bounded memory, however the stream is cut into chunks.

use std::mem::take;
use std::time::Duration;

use callgate_protocol::{Remains, Salvage};

/// The most that is kept of anything but data.
const LONGEST_FIELD: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Event {
    Message(Vec<u8>),
    /// A message past the limit, which was skipped.
    TooLarge(Vec<Remains>),
    /// Where the older transport takes messages.
    Endpoint(Vec<u8>),
}

/// What outlasts one stream, and lets the next one go on from there.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Bookmark {
    pub(super) last_id: Vec<u8>,
    pub(super) retry: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Events {
    pub(super) bookmark: Bookmark,
    place: Place,
    after_return: bool,
    name: Vec<u8>,
    value: Vec<u8>,
    kind: Vec<u8>,
    id: Option<Vec<u8>>,
    data: Vec<u8>,
    skipped: Option<Salvage>,
}

#[derive(Default, PartialEq, Eq)]
enum Place {
    #[default]
    Name,
    AfterColon,
    Value,
}

impl Events {
    /// The events that `chunk` completes.
    pub(super) fn feed(&mut self, mut chunk: &[u8], limit: usize) -> Vec<Event> {
        let mut events = Vec::new();
        while !chunk.is_empty() {
            if take(&mut self.after_return) && chunk[0] == b'\n' {
                chunk = &chunk[1..];
            }
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            self.extend_line(&chunk[..end.unwrap_or(chunk.len())], limit);
            let Some(end) = end else { break };
            events.extend(self.end_line());
            (self.after_return, chunk) = (chunk[end] == b'\r', &chunk[end + 1..]);
        }
        events
    }

    fn extend_line(&mut self, mut part: &[u8], limit: usize) {
        if self.place == Place::Name {
            let Some(colon) = memchr::memchr(b':', part) else { return extend_field(&mut self.name, part) };
            extend_field(&mut self.name, &part[..colon]);
            (self.place, part) = (Place::AfterColon, &part[colon + 1..]);
        }
        if self.place == Place::AfterColon && !part.is_empty() {
            (self.place, part) = (Place::Value, part.strip_prefix(b" ").unwrap_or(part));
        }
        if self.field() != b"data" {
            extend_field(&mut self.value, part);
        } else if self.skipped.is_some() || self.data.len() + part.len() > limit {
            let skipped = self.skipped.get_or_insert_default();
            skipped.feed(&take(&mut self.data));
            skipped.feed(part);
        } else {
            self.data.extend_from_slice(part);
        }
    }

    fn field(&self) -> &[u8] {
        self.name.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.name)
    }

    fn end_line(&mut self) -> Option<Event> {
        let (place, value) = (take(&mut self.place), take(&mut self.value));
        match self.field() {
            b"" if place == Place::Name => return self.end_event(),
            b"data" if place != Place::Name => self.data.push(b'\n'),
            b"event" => self.kind = value,
            b"id" => self.id = Some(value),
            b"retry" => {
                let delay = str::from_utf8(&value).ok().and_then(|digits| digits.parse().ok());
                self.bookmark.retry = delay.map(Duration::from_millis).or(self.bookmark.retry);
            }
            _ => {}
        }
        self.name.clear();
        None
    }

    /// An id counts only now: an event that was cut short must be sent again.
    fn end_event(&mut self) -> Option<Event> {
        self.name.clear();
        if let Some(id) = self.id.take() {
            self.bookmark.last_id = id;
        }
        let mut data = take(&mut self.data);
        data.pop();
        match (take(&mut self.kind).as_slice(), self.skipped.take()) {
            (b"" | b"message", Some(skipped)) => Some(Event::TooLarge(skipped.finish())),
            (b"" | b"message", None) if !data.is_empty() => Some(Event::Message(data)),
            (b"endpoint", None) => Some(Event::Endpoint(data)),
            _ => None,
        }
    }
}

fn extend_field(field: &mut Vec<u8>, part: &[u8]) {
    field.extend_from_slice(&part[..part.len().min(LONGEST_FIELD - field.len())]);
}

#[cfg(test)]
mod tests {
    use callgate_protocol::Id;

    use super::*;

    #[test]
    fn any_line_ending_and_chunking_gives_the_same_events() {
        let large = format!(r#"data: {{"result":"{}","id":7}}"#, "x".repeat(9000));
        #[rustfmt::skip]
        let lines = [
            "\u{feff}event: endpoint", "data: /post", "",
            ": keep-alive", "",
            "id: 1", "retry: 250", "data:", "",
            "data:{", "data:  \"a\": 1}", "other: x", "",
            "event: ping", "data: ignored", "",
            &large, "id: 2", "",
            "event: message", "data: last", "",
            "id: 3", "data: cut short",
        ];
        let expected = [
            Event::Endpoint(b"/post".into()),
            Event::Message(b"{\n \"a\": 1}".into()),
            Event::TooLarge(vec![Remains { id: Some(Id::Number(7)), is_response: true, is_protocol: false }]),
            Event::Message(b"last".into()),
        ];
        let mut rng = fastrand::Rng::with_seed(8);
        for ending in ["\n", "\r\n", "\r"].repeat(20) {
            let (stream, mut events) = (lines.join(ending) + ending, Events::default());
            let size = [1, 2, rng.usize(3..40), 20_000][rng.usize(..4)];
            let found: Vec<_> = stream.as_bytes().chunks(size).flat_map(|chunk| events.feed(chunk, 100)).collect();
            assert_eq!(found, expected, "{ending:?} in chunks of {size}");
            assert_eq!(events.bookmark, Bookmark { last_id: b"2".into(), retry: Some(Duration::from_millis(250)) });
        }
    }
}
