//! Splits a stdio stream into lines, in bounded memory.

use std::io::{self, Read};

use crate::Remains;
use crate::salvage::Salvage;

const INITIAL_BUFFER: usize = 16 << 10;
/// A buffer that one huge line grew past this is given back afterwards.
const RETAINED_BUFFER: usize = 8 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// One line, with its line break if it has one.
    Line(&'a [u8]),
    /// A line past the limit, which was skipped.
    TooLarge(Vec<Remains>),
}

/// Reads lines straight into one buffer, so that a large line is never copied.
pub struct Frames<R> {
    reader: R,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl<R: Read> Frames<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: vec![0; INITIAL_BUFFER], start: 0, end: 0 }
    }

    /// The next line, or `None` at the end of the stream. `limit` is asked as data arrives, since it can change.
    pub fn read(&mut self, limit: impl Fn() -> usize) -> io::Result<Option<Frame<'_>>> {
        let (mut searched, mut skipped) = (0, None::<Salvage>);
        let length = loop {
            let unread = &self.buffer[self.start..self.end];
            if let Some(at) = memchr::memchr(b'\n', &unread[searched..]) {
                break searched + at + 1;
            }
            searched = unread.len();
            // The last byte may be the start of the line break.
            if skipped.is_some() || (searched > 0 && searched - 1 > limit()) {
                skipped.get_or_insert_default().feed(unread);
                (self.start, searched) = (self.end, 0);
            }
            if self.fill()? == 0 {
                break searched;
            }
        };
        let line = &self.buffer[self.start..self.start + length];
        self.start += length;
        let text = line.strip_suffix(b"\n").unwrap_or(line);
        if skipped.is_some() || text.strip_suffix(b"\r").unwrap_or(text).len() > limit() {
            let mut salvage = skipped.unwrap_or_default();
            salvage.feed(line);
            return Ok(Some(Frame::TooLarge(salvage.finish())));
        }
        Ok((length > 0).then_some(Frame::Line(line)))
    }

    fn fill(&mut self) -> io::Result<usize> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == self.buffer.len() {
            self.buffer.resize(self.end + self.end.min(RETAINED_BUFFER), 0);
        } else if self.end == 0 && self.buffer.len() > RETAINED_BUFFER {
            self.buffer = vec![0; INITIAL_BUFFER];
        }
        loop {
            match self.reader.read(&mut self.buffer[self.end..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => return read.inspect(|count| self.end += count),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Id;

    struct Dribble<'a>(&'a [u8], fastrand::Rng);

    impl Read for Dribble<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let most = self.1.usize(1..30_000).min(buffer.len());
            self.0.read(&mut buffer[..most])
        }
    }

    #[test]
    fn the_limit_counts_all_but_the_line_break_wherever_a_line_is_cut() {
        for (line, fits) in [("1234\r\n", true), ("1234\n", true), ("1234 \n", false), ("12   \r\n", false)] {
            for (first, second) in (0..line.len()).map(|cut| line.as_bytes().split_at(cut)) {
                let is_line = matches!(Frames::new(first.chain(second)).read(|| 4), Ok(Some(Frame::Line(_))));
                assert_eq!(is_line, fits, "{line:?} after {first:?}");
            }
        }
    }

    #[test]
    fn lines_survive_any_chunking_and_a_long_one_costs_only_itself() {
        let line = |size: usize, id: usize| format!("{{\"result\":\"{}\",\"id\":{id}}}\n", "x".repeat(size));
        let mut rng = fastrand::Rng::with_seed(3);
        let lines: Vec<String> = (0..60).map(|id| line([0, 50, 40_000, 200_000][rng.usize(..4)], id)).collect();
        let stream = lines.concat() + "last";
        let mut frames = Frames::new(Dribble(stream.as_bytes(), rng));
        for (id, line) in lines.iter().enumerate() {
            let expected = match line.len() {
                ..50_000 => Frame::Line(line.as_bytes()),
                _ => Frame::TooLarge(vec![Remains {
                    id: Some(Id::Number(id as i128)),
                    is_response: true,
                    is_protocol: false,
                }]),
            };
            assert_eq!(frames.read(|| 50_000).unwrap(), Some(expected));
        }
        assert_eq!(frames.read(|| 50_000).unwrap(), Some(Frame::Line(b"last")));
        assert_eq!(frames.read(|| 50_000).unwrap(), None);
        assert!(frames.buffer.len() < 200_000);
    }
}
