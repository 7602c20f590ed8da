//! Text with one row to a line: CSV, TSV, Markdown and database clients' tables, and JSON lines.

use std::ops::Range;

/// How many lines must agree before text counts as a table.
const SAMPLE: usize = 4;

pub(super) struct Table<'a> {
    text: &'a str,
    /// None for JSON lines, which have no header.
    delimiter: Option<u8>,
}

impl<'a> Table<'a> {
    pub(super) fn of(text: &'a str) -> Option<Self> {
        let as_table = |delimiter| Self { text, delimiter };
        let sample: Vec<_> = as_table(None).lines().take(SAMPLE).collect();
        if sample.len() < 2 {
            return None;
        }
        let is_record = |line: &Range<usize>| {
            matches!(text[line.clone()].trim_end().as_bytes(), [b'{', .., b'}'] | [b'[', .., b']'] | [b'(', .., b')'])
        };
        if sample.iter().all(is_record) {
            return Some(as_table(None));
        }
        b"\t|,;".iter().map(|&delimiter| as_table(Some(delimiter))).find(|table| {
            let mut widths = table.lines().take(SAMPLE).map(|line| table.cells(line).count());
            widths.next().is_some_and(|first| first > 1 && widths.all(|width| width == first))
        })
    }

    /// The lines below the header.
    pub(super) fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        self.lines().skip(usize::from(self.delimiter.is_some()))
    }

    /// The names of the columns.
    pub(super) fn header(&self) -> Vec<&'a str> {
        let cells = self.lines().take(usize::from(self.delimiter.is_some())).flat_map(|line| self.cells(line));
        cells.map(|cell| self.text[cell].trim_matches([' ', '"', '\r', '\u{FEFF}'])).collect()
    }

    pub(super) fn cells(&self, line: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.split(line, self.delimiter.unwrap_or(b'\n'))
    }

    /// Without blank lines and rules such as `---+---`.
    fn lines(&self) -> impl Iterator<Item = Range<usize>> {
        let has_content =
            |line: &Range<usize>| self.text[line.clone()].bytes().any(|byte| !b"-+|:= \r".contains(&byte));
        self.split(0..self.text.len(), b'\n').filter(has_content)
    }

    /// In CSV, a separator between quotes is text.
    fn split(&self, span: Range<usize>, separator: u8) -> impl Iterator<Item = Range<usize>> {
        let quote = if matches!(self.delimiter, Some(b',' | b';')) { b'"' } else { separator };
        let (bytes, mut quoted, mut start) = (self.text.as_bytes(), false, span.start);
        let found = memchr::memchr2_iter(separator, quote, &bytes[span.clone()]).map(move |index| span.start + index);
        let separators = found.filter(move |&index| {
            quoted ^= bytes[index] != separator;
            !quoted && bytes[index] == separator
        });
        separators.chain([span.end]).map(move |end| std::mem::replace(&mut start, end + 1)..end)
    }
}
