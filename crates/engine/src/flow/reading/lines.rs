//! Finds the fields of plain text: `key: value` lines, table rows and bare lists. All of it is also read as prose.

use wide::u8x16;

use super::fields::{Field, is_phrase};
use super::logins::Half;
use super::{Reader, csv};
use crate::flow::marks::Marks;
use crate::flow::origin::Page;
use crate::flow::text::sixteen;
use crate::flow::text::value::{bare, host_of, is_iban};

const LONGEST_KEY: usize = 32;
/// Longer lines are sentences that happen to hold a colon or a bar.
const LONGEST_LINE: usize = 1024;

/// How much of a text shows whether it is a listing.
const SAMPLE: usize = 2048;

/// Where the pass over a text stands.
#[derive(Default)]
struct Layout<'a> {
    /// The text before this position has been read as prose.
    read: usize,
    /// The key that opened the first record, and that opens each further one.
    opening_key: Option<&'a str>,
    /// The indentation of a key whose free text may go on below it. Lines there only look like fields.
    text_indent: Option<usize>,
    /// The fields of a table's columns.
    columns: Vec<Field>,
    /// Commas part those columns.
    is_csv: bool,
    /// The current record says who wrote it.
    has_author: bool,
    /// An empty line has ended such a header, so its author wrote what follows, up to the next record.
    is_body: bool,
}

/// What a line has that a field or a row needs. Most lines of prose have none of it.
#[derive(Clone, Copy)]
struct Signs {
    is_barred: bool,
    /// A comma that no space follows.
    has_tight_comma: bool,
    /// Two spaces in a row.
    has_gap: bool,
    has_space: bool,
    /// A colon, an angle bracket or more than ASCII.
    may_label: bool,
}

impl Signs {
    fn of(line: &str) -> Self {
        let ([mut bars, mut commas, mut gaps, mut blanks, mut labels], mut before) = ([0; 5], [0; 2]);
        for chunk in line.as_bytes().chunks(16) {
            let chunk = sixteen(chunk, b'.');
            let is = |sign: u8| chunk.simd_eq(u8x16::splat(sign));
            let (comma, space) = (is(b',').to_bitmask(), is(b' ').to_bitmask());
            bars |= (is(b'|') | is(b'\t')).to_bitmask();
            commas |= (comma << 1 | before[0]) & !space & 0xffff;
            gaps |= (space << 1 | before[1]) & space;
            blanks |= space;
            labels |= (is(b':') | is(b'<') | chunk).to_bitmask();
            before = [comma >> 15, space >> 15];
        }
        Self {
            is_barred: bars != 0,
            has_tight_comma: commas != 0,
            has_gap: gaps != 0,
            has_space: blanks != 0,
            may_label: labels != 0,
        }
    }

    fn is_plain(self) -> bool {
        self.has_space & !(self.is_barred | self.has_tight_comma | self.has_gap | self.may_label)
    }
}

impl Reader {
    pub(super) fn lines(&mut self, text: &str) {
        let (mut layout, mut at, mut is_in_cell) = (Layout::default(), 0, false);
        // Long prose is not searched for fields: one that is missed only backs nothing.
        if text.len() > SAMPLE
            && self.label.page != Page::Awaited
            && !is_listing(&text[..text.floor_char_boundary(SAMPLE)])
        {
            return self.prose(text);
        }
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]) {
            if end - at <= LONGEST_LINE && !is_in_cell {
                self.line(text, at, text[at..end].trim_ascii_end(), &mut layout);
            } else {
                self.remark(&text[at..end]);
            }
            // The further lines of a quoted cell only look like rows.
            is_in_cell ^= layout.is_csv && csv::leaves_quote_open(&text[at..end]);
            at = end + 1;
        }
        self.running_text(&text[layout.read..]);
    }

    fn line<'a>(&mut self, text: &str, at: usize, line: &'a str, layout: &mut Layout<'a>) {
        let content = line.trim_start_matches([' ', '-', '*']);
        let indent = line.len() - content.len();
        if content.is_empty() {
            self.login = Half::None;
            (layout.is_csv, layout.is_body) = (false, layout.has_author);
        }
        if content.is_empty() || layout.text_indent.is_some_and(|outer| indent > outer) {
            return self.remark(line);
        }
        layout.text_indent = None;
        let signs = Signs::of(content);
        if signs.is_plain() {
            return self.remark(line);
        }
        let mut next_record = |reader: &mut Self| {
            if !reader.label.is_document {
                reader.running_text(&text[std::mem::replace(&mut layout.read, at)..at]);
                reader.start_record();
            }
        };
        let label = labelled(content).filter(|(key, _)| !key.contains(['|', '\t', ',']));
        // A label still shows that a code or a number is delicate.
        let is_heeded = |(key, _): (&str, &str)| {
            layout.opening_key == Some(unnumbered(key)) || matches!(Field::of(key), Field::Sensitive | Field::Personal)
        };
        if layout.is_body && !label.is_some_and(is_heeded) {
            self.remark(line);
        } else if layout.is_csv && csv::is_row(content, layout.columns.len()) {
            next_record(self);
            self.login = Half::None;
            csv::cells(content).zip(&layout.columns).for_each(|(cell, &field)| self.cell(field, cell));
        } else if let Some((name, id, rest)) = item_with_id(content).filter(|_| line[..indent].contains(['-', '*'])) {
            next_record(self);
            self.short_field(Field::Plain, id);
            [name, rest].into_iter().filter(|text| text.len() > 1).for_each(|text| self.free_text(text));
        } else if label.is_none()
            && let Some(separator) = separator_of(content, signs)
        {
            next_record(self);
            self.login = Half::None;
            self.row(content, separator, &mut layout.columns);
            layout.is_csv = separator == ',';
        } else if let Some((key, value)) = label {
            let (key, field) = (unnumbered(key), self.keys.field(key));
            // "Found 2 events:" heads the records, and is none of them.
            let is_heading = value.is_empty() && key.contains(' ') && layout.opening_key.is_none();
            if !is_heading && *layout.opening_key.get_or_insert(key) == key {
                let login = std::mem::take(&mut self.login);
                next_record(self);
                // A password ends its entry, even if the first entry had nothing else.
                self.login = if field == Field::Sensitive { login } else { Half::None };
                (layout.has_author, layout.is_body) = (false, false);
            }
            layout.has_author |= field == Field::Author;
            layout.text_indent = (field == Field::Text).then_some(indent);
            if value.is_empty() && self.is_small() {
                // A list of logins may be keyed by their sites.
                self.login_field(Field::Plain, key, Default::default());
            }
            self.note_page(key, value);
            self.cell(field, value);
        } else if let Some(address) = directory_entry(content).filter(|_| self.prose_bytes == 0) {
            next_record(self);
            self.short_field(Field::Party, address);
        } else if content.contains(' ') || !content.is_ascii() {
            self.remark(line);
        } else if self.prose_bytes == 0 {
            self.short_field(Field::Plain, content);
        } else {
            self.caption(content);
        }
    }

    fn row(&mut self, row: &str, separator: char, columns: &mut Vec<Field>) {
        match separator {
            ' ' => self.cells(aligned_cells(row), columns),
            _ => self.cells(row.split(separator).map(str::trim_ascii), columns),
        }
    }

    fn cells<'a>(&mut self, cells: impl Iterator<Item = &'a str> + Clone, columns: &mut Vec<Field>) {
        if columns.len() != cells.clone().count() {
            *columns = cells.clone().map(|heading| self.keys.field(heading)).collect();
        }
        for (cell, &field) in cells.zip(columns.iter()) {
            // In a list of logins, each cell may carry its own label.
            let secret = (field == Field::Sensitive).then(|| labelled(cell)).flatten();
            self.cell(field, secret.map_or(cell, |(_, value)| value));
        }
    }

    fn cell(&mut self, field: Field, value: &str) {
        let value = value.trim_matches(['"', '\'', '`', '*', ',', ' ']);
        let spaced = value.contains(' ') || !value.is_ascii();
        if field == Field::Text || (spaced && !is_phrase(value) && !field.marks().has(Marks::PARTY)) {
            self.free_text(value);
        } else if field.marks().has(Marks::PARTY) {
            self.field(field, value, spaced);
        } else if !value.is_empty() {
            self.short_field(field, value);
        }
    }

    /// A browser reports where it is before it quotes the page, so only the first such line counts.
    fn note_page(&mut self, key: &str, value: &str) {
        if self.label.page == Page::Awaited && key.eq_ignore_ascii_case("page url") {
            let host = host_of(bare(value)).unwrap_or("localhost");
            self.label.page = Page::At(self.printer.value(host));
        }
    }
}

/// Whether the lines of `sample` are mostly fields, rows or single values, or it opens like a mail.
fn is_listing(sample: &str) -> bool {
    let is_field = |line: &&str| {
        let content = line.trim_start_matches([' ', '-', '*']).trim_ascii_end();
        labelled(content).is_some_and(|(_, value)| !value.is_empty())
            || separator_of(content, Signs::of(content)).is_some()
            || (content.is_ascii() && !content.contains(' '))
    };
    let lines: Vec<_> = sample
        .lines()
        .filter(|line| line.bytes().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()))
        .take(12)
        .collect();
    let fields = lines.iter().filter(|line| is_field(line)).count();
    fields * 3 >= lines.len() * 2
        || matches!(lines[..], [header, row, ..] if is_field(&header) && csv::is_row(row, csv::cells(header).count()))
        || lines.iter().take(2).filter(|line| labelled(line).is_some_and(|(_, value)| !value.is_empty())).count() == 2
}

/// The name, the id and the rest of a list item such as `general (ID: 4410), 12 members`.
fn item_with_id(item: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = item.split_once("(ID: ").or_else(|| item.split_once("(id: "))?;
    let (id, rest) = rest.split_once([')', ','])?;
    (!id.contains([' ', '@', '/']) && !is_iban(id)).then(|| (name.trim_end(), id, rest))
}

/// `Event`, for the key `2. Event` in a numbered list.
fn unnumbered(key: &str) -> &str {
    key.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(". ").unwrap_or(key)
}

/// The address in a line such as `Ann Lee <ann@example.com>, Finance`.
fn directory_entry(line: &str) -> Option<&str> {
    let (name, (address, rest)) = line.split_once(" <").and_then(|(name, rest)| Some((name, rest.split_once('>')?)))?;
    (address.contains('@') && name.split(' ').count() <= 3 && rest.split(' ').count() <= 4).then_some(address)
}

/// The sign between the cells, if `line` is a row of a table. A space stands for columns that are lined up.
fn separator_of(line: &str, signs: Signs) -> Option<char> {
    // The comma in "a deposit of 9,000" parts nothing.
    let opens_with_cell =
        || line.bytes().take_while(|&byte| byte != b',').filter(|&byte| byte == b' ').nth(2).is_none();
    let groups_digits = || {
        let number = |(before, after): (&str, &str)| {
            before.ends_with(|c: char| c.is_ascii_digit())
                && after.bytes().take(4).take_while(u8::is_ascii_digit).count() == 3
                && !after.contains(',')
        };
        signs.has_space && line.split_once(',').is_some_and(number)
    };
    match () {
        () if signs.is_barred => ['|', '\t'].into_iter().find(|&sign| line.contains(sign)),
        () if signs.has_tight_comma
            && opens_with_cell()
            && !line.contains(", ")
            && !line.ends_with(',')
            && !groups_digits() =>
        {
            Some(',')
        }
        () if signs.has_gap && aligned_cells(line).take(3).filter(|cell| is_phrase(cell)).count() == 3 => Some(' '),
        () => None,
    }
}

fn aligned_cells(row: &str) -> impl Iterator<Item = &str> + Clone {
    row.split("  ").map(str::trim_ascii).filter(|cell| !cell.is_empty())
}

/// The key and the value of a line such as `Phone number: 555 0100`.
fn labelled(line: &str) -> Option<(&str, &str)> {
    let head = &line[..line.floor_char_boundary(LONGEST_KEY)];
    let colon = head.bytes().position(|byte| byte == b':');
    // In `网址：https://…` the wide colon comes first.
    let (key, value) = match colon.filter(|&at| head[..at].is_ascii() || !head[..at].contains('：')) {
        Some(colon) => {
            (&line[..colon], line[colon + 1..].strip_prefix([' ', '*']).or((colon + 1 == line.len()).then_some(""))?)
        }
        None if head.is_ascii() => return None,
        None => line.split_at(head.find('：')?),
    };
    let key = key.trim_end_matches('*');
    (key.bytes().filter(|&byte| byte == b' ').count() <= 3).then(|| (key, value.trim_start_matches('：')))
}
