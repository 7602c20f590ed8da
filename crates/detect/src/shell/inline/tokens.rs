//! A rough reading of scripting languages: enough to tell calls from strings and comments.

use crate::shell::syntax::unescape;

#[derive(Debug, Clone, PartialEq)]
pub enum Token<'a> {
    /// A name with its qualifiers, such as `os.path.join`, `File::Path` or `.unlink`.
    Name(&'a str),
    Text(String),
    /// Text between backticks: a command in Perl, Ruby and PHP, a string in JavaScript.
    Ticks(&'a str),
    Sign(char),
}

pub fn tokens(code: &str, slashes_comment: bool) -> impl Iterator<Item = Token<'_>> {
    let is_name = |c: char| c.is_alphanumeric() || "_.$".contains(c);
    let (mut rest, mut after_blank) = (code, true);
    std::iter::from_fn(move || {
        loop {
            let first = rest.chars().next()?;
            let opens_comment =
                (first == '#' && after_blank) || (slashes_comment && after_blank && rest.starts_with("//"));
            after_blank = first.is_whitespace();
            let (token, length) = if opens_comment {
                (None, rest.find('\n').unwrap_or(rest.len()))
            } else if matches!(first, '"' | '\'' | '`') {
                let (inside, length) = quoted(rest);
                (Some(if first == '`' { Token::Ticks(inside) } else { Token::Text(unescape(inside)) }), length)
            } else if is_name(first) {
                let mut length = 0;
                while length == 0 || rest[length..].starts_with("::") {
                    length += if length == 0 { 0 } else { 2 };
                    length += rest[length..].find(|c| !is_name(c)).unwrap_or(rest.len() - length);
                }
                (Some(Token::Name(&rest[..length])), length)
            } else {
                (Some(Token::Sign(first)).filter(|_| first == '\n' || !first.is_whitespace()), first.len_utf8())
            };
            rest = &rest[length..];
            if token.is_some() {
                return token;
            }
        }
    })
}

/// The inside of the string that starts `text`, and the string's whole length.
fn quoted(text: &str) -> (&str, usize) {
    let quote = &text[..if text.starts_with("\"\"\"") || text.starts_with("'''") { 3 } else { 1 }];
    let mut escaped = false;
    for (at, c) in text.char_indices().skip(quote.len()) {
        // A quote inside a regular expression opens no string, so the mistake is kept to one line.
        if !escaped && (text[at..].starts_with(quote) || (c == '\n' && matches!(quote, "'" | "\""))) {
            return (&text[quote.len()..at], at + quote.len());
        }
        escaped = c == '\\' && !escaped;
    }
    (&text[quote.len()..], text.len())
}
