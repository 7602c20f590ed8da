//! Where the value of an assignment ends, and whether it is a secret or code.

use std::ops::Range;

use super::name::Name;
use crate::content::bytes::{
    BACKSLASH, BLANK, Class, DOTTED, QUOTE, at, before, has_at, mentions, skip_line_break, window,
};
use crate::content::literal::{count_numbers, is_example, is_generated, is_measure, is_reference, reads_as_words};

const LONGEST: usize = 4096;
/// What ends a value without quotes anywhere, and what also ends it in the middle of a line.
const ENDS: Class = Class::of(" \t\r\n\"'`\\\0");
const ENDS_INLINE: Class = ENDS.and(",;&<>)]}");

pub(super) struct Value {
    pub span: Range<usize>,
    pub quoted: bool,
    /// It follows its `=` without a space, as in a shell.
    tight: bool,
    /// It is the rest of a line such as `NAME=value`, so it may hold anything.
    variable: bool,
}

impl Value {
    pub(super) fn at(bytes: &[u8], from: usize, name: &Name) -> Option<Self> {
        let from = from + if has_at(bytes, from, "** ") { 2 } else { 0 };
        let start = after_block_mark(bytes, BLANK.run_end_within(bytes, from, 32));
        let tight = start == from && before(bytes, from) == b'=';
        let quote =
            BACKSLASH.run_end_within(bytes, start + usize::from(matches!(at(bytes, start), b'b' | b'r' | b'u')), 8);
        if QUOTE.has(at(bytes, quote)) {
            let escapes = quote - BACKSLASH.run_start(bytes, quote, 8);
            return Some(Self {
                span: quote + 1..closing_quote(bytes, quote, escapes)?,
                quoted: true,
                tight,
                variable: false,
            });
        }
        // This is how a web page shows an empty string.
        if ["&quot;&quot;", "&apos;&apos;", "&#34;&#34;", "&#39;&#39;"].iter().any(|empty| has_at(bytes, start, empty))
        {
            return None;
        }
        let variable = name.starts_line && name.shouts && tight;
        let ends = if name.starts_line { &ENDS } else { &ENDS_INLINE };
        let rest = window(bytes, start, LONGEST);
        // Of other scripts only accented Latin letters belong to a value: Chinese goes on without a space.
        let is_foreign = |byte: u8| byte >= 0xC0 && !(variable && matches!(byte, 0xC2..=0xC5));
        let length = rest.iter().position(|&byte| ends.has(byte) || is_foreign(byte));
        let cut_short = usize::from(at(bytes, start + rest.len()) & 0xC0 == 0x80);
        let mut text = &rest[..length.unwrap_or(rest.len() - cut_short)];
        // `Password=x;Database=y` and `password=x&user=y` are lists, wherever they start.
        if let Some(equals) = memchr::memchr(b'=', text) {
            let name = DOTTED.run_start(text, equals, 32);
            let is_name = equals - name >= if variable { 4 } else { 2 };
            if is_name && matches!(before(text, name), b';' | b'&' | b',') {
                text = &text[..name];
            }
        }
        while let [rest @ .., b',' | b';' | b'&' | b'.'] = text {
            text = rest;
        }
        (!text.is_empty()).then_some(Self { span: start..start + text.len(), quoted: false, tight, variable })
    }

    /// People also make up the `JWT_SECRET` in their `.env` file.
    pub(super) fn is_secret(&self, bytes: &[u8], name: &Name) -> bool {
        self.is_key(bytes) || name.starts_line && name.shouts && self.tight && self.is_password(bytes, name)
    }

    pub(super) fn is_key(&self, bytes: &[u8]) -> bool {
        const KEY: Class = DOTTED.and("+/=~%!@#$^&*|:");
        let text = &bytes[self.span.clone()];
        let is_key_byte =
            |(index, &byte): (usize, &u8)| KEY.has(byte) || self.quoted && is_inner_punctuation(text, index);
        // Short mixtures such as `utf8_v2` are names; an address on a blockchain is public.
        let is_long = text.len() >= 20 || text.len() >= 12 && text.iter().any(u8::is_ascii_digit);
        is_long
            && text.iter().enumerate().all(is_key_byte)
            && text.iter().any(u8::is_ascii_alphabetic)
            && !(text.len() == 42 && text.starts_with(b"0x"))
            && !self.is_code(bytes)
            && !is_reference(text)
            && !is_measure(text)
            && !is_file(text)
            && is_generated(text)
    }

    pub(super) fn is_password(&self, bytes: &[u8], name: &Name) -> bool {
        let text = &bytes[self.span.clone()];
        if !(6..=256).contains(&text.len()) || self.is_code(bytes) || is_stand_in(text) || is_measure(text) {
            return false;
        }
        let has = |test: fn(&u8) -> bool| text.iter().any(test);
        let (digit, symbol) = (has(u8::is_ascii_digit), has(|byte| b"!@#$%^&*+=?~".contains(byte)));
        if name.is_label {
            // A password noted down for a person is what an agent signs in with, so only a strong one is taken away.
            return text.len() >= 10
                && digit
                && has(u8::is_ascii_uppercase)
                && has(u8::is_ascii_lowercase)
                && !text.contains(&b' ');
        }
        if text.contains(&b' ') || !text.is_ascii() && !self.variable {
            // Otherwise it is a message or a translation.
            return self.quoted && name.shouts && self.tight || digit && symbol && !text.contains(&b' ');
        }
        let is_setting = self.variable || name.starts_line && self.is_whole_yaml_value(bytes);
        if digit || symbol {
            return self.quoted || is_setting || symbol || !reads_as_words(text) || self.tight && self.ends_word(bytes);
        }
        let is_name = text.contains(&b'_') || text.contains(&b'.') || text[0].is_ascii_uppercase() && !self.tight;
        !reads_as_words(text) && text.len() >= 12 || (self.quoted || is_setting) && text.len() >= 10 && !is_name
    }

    /// A call, an index, a type or a field, none of which has quotes around it.
    fn is_code(&self, bytes: &[u8]) -> bool {
        let text = &bytes[self.span.clone()];
        let is_plain_setting = self.variable && self.ends_line(bytes) && !b"()[]{}".contains(&text[text.len() - 1]);
        if self.quoted || is_plain_setting {
            return false;
        }
        let start = text.iter().take_while(|byte| b"&*!($".contains(byte)).count();
        let name_end = DOTTED.run_end(text, start);
        let name = &text[start..name_end];
        let is_name =
            || name.len() <= 8 && !name.iter().any(u8::is_ascii_digit) || reads_as_words(name) || name.contains(&b'_');
        let follows = window(bytes, self.span.start + name_end, 2);
        let is_applied =
            matches!(follows, [b'(' | b'[' | b'<' | b'{', ..] | b"::" | b"!(" | b"?." | b">=") && follows != b"</";
        let is_field = name_end == text.len()
            && name.contains(&b'.')
            && !self.tight
            && count_numbers(name) <= 1
            && name.split(|&byte| byte == b'.').any(|part| part.len() > 2 && reads_as_words(part));
        let is_closed = || follows == b"::" || follows == b"()" || !self.is_whole_yaml_value(bytes);
        let is_cast = text[0] == b'(' && !self.tight;
        // `password: Secret2,` and `token = next2;` go on as only code does.
        let goes_on =
            matches!(window(bytes, self.span.end, 2), [b',' | b';' | b')', ..] | [b' ', b'=' | b'{' | b'|' | b'?']);
        let is_operand = !self.tight && goes_on && name_end == text.len() && count_numbers(name) <= 2;
        let is_member = name.ends_with(b"-") && at(follows, 0) == b'>';
        is_field || is_member || is_cast || is_operand || is_applied && (!self.tight && is_closed() || is_name())
    }

    fn is_whole_yaml_value(&self, bytes: &[u8]) -> bool {
        bytes[..self.span.start].ends_with(b": ") && self.ends_line(bytes)
    }

    fn ends_line(&self, bytes: &[u8]) -> bool {
        let end = self.span.end;
        end == bytes.len() || skip_line_break(bytes, end) > end
    }

    /// Not `password=name2,` or `password=name2)`, which pass a variable to a function.
    fn ends_word(&self, bytes: &[u8]) -> bool {
        !matches!(at(bytes, self.span.end), b',' | b')')
    }
}

/// In YAML, the value after `|` or `>-` starts on the next line.
fn after_block_mark(bytes: &[u8], start: usize) -> usize {
    let end = start + 1 + usize::from(at(bytes, start + 1) == b'-');
    let line = if matches!(at(bytes, start), b'|' | b'>') { skip_line_break(bytes, end) } else { end };
    // Armour has a check of its own.
    Some(BLANK.run_end_within(bytes, line, 32)).filter(|&text| line > end && at(bytes, text) != b'-').unwrap_or(start)
}

/// The key of an object in a bucket, such as `uploads/7f3a.png`.
fn is_file(text: &[u8]) -> bool {
    let mut parts = text.rsplitn(2, |&byte| byte == b'.');
    let is_ending = |ending: &[u8]| (2..=4).contains(&ending.len()) && ending.iter().all(u8::is_ascii_lowercase);
    parts.next().is_some_and(is_ending) && parts.next().is_some_and(|stem| stem.contains(&b'/'))
}

/// Generated keys in quotes may hold brackets and escaped slashes.
fn is_inner_punctuation(text: &[u8], index: usize) -> bool {
    matches!(text[index..], [b'(' | b')', ..] | [b'\\', b'/' | b'u', ..])
}

/// The end of the text after the quote at `open`, before the backslashes of the closing quote.
fn closing_quote(bytes: &[u8], open: usize, escapes: usize) -> Option<usize> {
    let rest = window(bytes, open + 1, LONGEST);
    for index in memchr::memchr2_iter(bytes[open], b'\n', rest) {
        let backslashes = index - BACKSLASH.run_start(rest, index, 32);
        if rest[index] == b'\n' || backslashes < escapes {
            return None;
        }
        // At each level of nesting, a backslash of the value itself doubles.
        if backslashes % (2 * escapes + 2) == escapes {
            // In `"password=" + name + "&"` and `["password:", "x"]` the quote closed a string.
            let is_between_strings =
                matches!(rest, [b' ' | b',' | b')' | b';' | b'}' | b']', ..] | [b'+', .., b'+', _]);
            return (!is_between_strings).then_some(open + 1 + index - escapes);
        }
    }
    None
}

pub(super) fn is_url_password(user: &[u8], password: &[u8]) -> bool {
    // `host:8080?to=someone@example.org` has no user.
    let is_port = matches!(password.iter().find(|byte| !byte.is_ascii_digit()), Some(b'?' | b'#' | b',' | b'/'))
        && password[0].is_ascii_digit()
        && (user.contains(&b'.') || user == b"localhost" || password.contains(&b'/'));
    let is_path = password.contains(&b'/') && (user.contains(&b'.') || reads_as_words(password));
    password.len() >= 5 && !is_path && password != user && !is_port && !is_stand_in(password)
}

/// The passwords of manuals and test fixtures, and references to real ones.
fn is_stand_in(text: &[u8]) -> bool {
    #[rustfmt::skip]
    const STOCK: &[&str] = &[
        "password", "passwd", "pass", "secret", "token", "key", "test", "user", "admin", "my", "your", "the", "new", "old",
        "some", "db", "api", "here", "root", "postgres", "string", "required", "optional", "hidden", "masked", "undefined",
        "wrong", "invalid", "current", "hashed", "confirm", "fake", "mock", "foo", "bar", "_", "-", ".",
    ];
    let mut rest = text;
    while let Some(word) = STOCK.iter().find(|word| window(rest, 0, word.len()).eq_ignore_ascii_case(word.as_bytes())) {
        rest = &rest[word.len()..];
    }
    let is_hash = text.starts_with(b"$") && mentions(window(text, 0, 8), &["$2a$", "$2b$", "$2y$", "$argon2", "$6$"]);
    rest.is_empty() || is_hash || text.iter().all(|&byte| byte == text[0]) || is_example(text) || is_reference(text)
}
