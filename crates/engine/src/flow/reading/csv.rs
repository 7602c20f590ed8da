//! The lines of a table with commas, once its header has shown it to be one. They stand amid other text.

/// With fewer columns, any sentence with a comma would pass for a row.
const FEWEST_COLUMNS: usize = 3;

pub fn cells(line: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    line.split(move |c| {
        is_quoted ^= c == '"';
        c == ',' && !is_quoted
    })
}

pub fn leaves_quote_open(line: &str) -> bool {
    memchr::memchr_iter(b'"', line.as_bytes()).count() % 2 == 1
}

/// Whether `line` is a row of so many `columns`, or the start of one.
pub fn is_row(line: &str, columns: usize) -> bool {
    let count = cells(line).count();
    columns >= FEWEST_COLUMNS && (count == columns || (count > 1 && count < columns && leaves_quote_open(line)))
}
