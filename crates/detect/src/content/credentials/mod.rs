//! Secrets that their place gives away: the value of a telling name, a header, or the password in a URL.

mod name;
mod value;

use std::ops::Range;

use self::name::{Holds, Name};
use self::value::Value;
use super::bytes::{ALNUM, BACKSLASH, BLANK, Class, DOTTED, QUOTE, TOKEN, at, before, ends_with, has_at, window};
use super::literal::is_generated;
use super::{CREDENTIAL, Scanner};

/// What may stand between a name and its `:` or `=`.
const CLOSING: Class = Class::of("\"'\\ ]\t*");
const BEARER: Class = DOTTED.and("+/=~");

/// Whether a field of this `name` holds a password or a key.
pub fn names_credential(name: &str) -> bool {
    name::may_end_at(name.as_bytes(), name.len()) && Name::ending_at(name.as_bytes(), name.len()).is_some()
}

/// `separator` is a `:` or `=`. Nearly all are dismissed by the last three letters before them.
#[inline(always)]
pub(super) fn check_separator(scanner: &mut Scanner<'_>, separator: usize) {
    let bytes = scanner.bytes;
    let mut end = separator - usize::from(CLOSING.has(before(bytes, separator)));
    if CLOSING.has(before(bytes, end)) {
        end = CLOSING.run_start(bytes, end, 32);
    }
    if name::may_end_at(bytes, end) {
        check_assignment(scanner, end, separator);
    }
}

#[inline(never)]
fn check_assignment(scanner: &mut Scanner<'_>, name_end: usize, separator: usize) {
    let bytes = scanner.bytes;
    let from = match (bytes[separator], at(bytes, separator + 1)) {
        (b':', b':') | (b'=', b'=') => return,
        (b':', b'=') | (b'=', b'>') => separator + 2,
        _ => separator + 1,
    };
    if let Some(name) = Name::ending_at(bytes, name_end) {
        check_value(scanner, &name, after_type(bytes, from));
    }
}

/// Steps over the type in `password: str = "..."`.
fn after_type(bytes: &[u8], from: usize) -> usize {
    const TYPE: Class = ALNUM.and(" &'");
    let end = TYPE.run_end_within(bytes, from, 16);
    let is_typed =
        has_at(bytes, end, "= ") && ["str ", "string "].iter().any(|name| ends_with(&bytes[from..end], name));
    if is_typed { end + 1 } else { from }
}

/// A telling word at `word` with no separator right after it: `--password x`, `<secret>x<`, `API_KEY_PROD=x`.
pub(super) fn check_name(scanner: &mut Scanner<'_>, word: usize) {
    let bytes = scanner.bytes;
    let (start, end) = (TOKEN.run_start(bytes, word, 48), TOKEN.run_end_within(bytes, word, 48));
    let is_option = has_at(bytes, start, "--") && at(bytes, end) == b' ';
    let is_element = before(bytes, start) == b'<' && at(bytes, end) == b'>';
    let is_netrc = has_at(bytes, start, "password ") && follows_login(bytes, start);
    let is_docker = bytes[..start].ends_with(b"ENV ") && at(bytes, end) == b' ';
    let is_sql = bytes[start..].starts_with(b"PASSWORD '");
    let opened = CLOSING.run_start(bytes, start, 4);
    let closed = CLOSING.run_end_within(bytes, end, 4);
    // `define("DB_PASSWORD", "x")`, and the default in `getenv("DB_PASSWORD", "x")`.
    let is_pair = before(bytes, opened) == b'('
        && closed > end
        && at(bytes, closed) == b','
        && bytes[word].is_ascii_uppercase()
        && bytes[start..end].contains(&b'_');
    let (name_end, from) = if is_option || is_element || is_netrc || is_docker || is_sql {
        (end, end + 1)
    } else if is_pair {
        (end, closed + 1)
    } else {
        let separator = CLOSING.run_end_within(bytes, end, 8);
        let Some(stem) = name::before_variant(&bytes[word..end]) else { return };
        if !matches!(at(bytes, separator), b':' | b'=') {
            return;
        }
        (word + stem, separator + 1)
    };
    if let Some(name) = Name::ending_at(bytes, name_end) {
        check_value(scanner, &name, from);
    }
}

/// `from` follows SQL's `IDENTIFIED BY`.
pub(super) fn check_identified(scanner: &mut Scanner<'_>, from: usize) {
    if at(scanner.bytes, from) == b'\'' {
        check_value(scanner, &Name::implied(Holds::Password, false), from);
    }
}

/// Reads the `curl` command at `start` for `-u user:password`.
pub(super) fn check_curl(scanner: &mut Scanner<'_>, start: usize) {
    let bytes = scanner.bytes;
    for index in start.max(scanner.read.command)..bytes.len().min(start + 1024) {
        scanner.read.command = index;
        let is_continued = || {
            let backslashes = BACKSLASH.run_start(bytes, index + usize::from(bytes[index] == b'\\'), 16);
            backslashes < index && before(bytes, backslashes) == b' '
        };
        match bytes[index..] {
            [b'\n', ..] if bytes[..index].ends_with(b"\\\r") => {}
            [b'\n', ..] | [b'\\', b'n', ..] if !is_continued() => return,
            [b' ', b'|', ..] | [b'&', b'&', ..] => return,
            [b' ' | b'\t', b'-', ..] => {
                let end = TOKEN.run_end_within(bytes, index + 1, 16);
                let names_user = match &bytes[index + 2..end] {
                    b"-user" | b"-proxy-user" => true,
                    [letters @ .., b'u'] => letters.iter().all(u8::is_ascii_alphabetic),
                    _ => false,
                };
                if names_user && at(bytes, end) == b' ' {
                    check_login(scanner, end + 1);
                }
            }
            _ => {}
        }
    }
}

/// `user:password` at `from`, perhaps in quotes.
fn check_login(scanner: &mut Scanner<'_>, from: usize) {
    const USER: Class = DOTTED.and("@+/${}");
    const PASSWORD: Class = USER.and("!#%&()*,:;<=>?[]^|~");
    let bytes = scanner.bytes;
    let quote = BACKSLASH.run_end_within(bytes, from, 8);
    let start = quote + usize::from(QUOTE.has(at(bytes, quote)));
    let colon = USER.run_end_within(bytes, start, 128);
    if at(bytes, colon) == b':' {
        let end = PASSWORD.run_end_within(bytes, colon + 1, 512);
        if value::is_url_password(&bytes[start..colon], &bytes[colon + 1..end]) {
            scanner.secret(colon + 1..end, CREDENTIAL);
        }
    }
}

/// `end` follows the Chinese word for a password or a key.
pub(super) fn check_chinese(scanner: &mut Scanner<'_>, end: usize, is_password: bool) {
    let separator = CLOSING.run_end_within(scanner.bytes, end, 4);
    if let Some(sign) = ["：", ":", "="].into_iter().find(|sign| has_at(scanner.bytes, separator, sign)) {
        let name = Name::implied(if is_password { Holds::Password } else { Holds::Key }, sign != "=");
        check_value(scanner, &name, separator + sign.len());
    }
}

/// Whether `machine HOST login NAME` comes before `index`, as in a `.netrc` file.
fn follows_login(bytes: &[u8], index: usize) -> bool {
    let earlier = bytes[index.saturating_sub(160)..index].split(u8::is_ascii_whitespace);
    let mut words = earlier.rev().filter(|word| !word.is_empty());
    words.nth(1).is_some_and(|word| word == b"login") && words.nth(1).is_some_and(|word| word.ends_with(b"machine"))
}

fn check_value(scanner: &mut Scanner<'_>, name: &Name, from: usize) {
    if from < scanner.read.credential {
        return;
    }
    let bytes = scanner.bytes;
    // A header's value has a grammar of its own, so only its start is needed.
    let is_secret: fn(&Value, &[u8], &Name) -> bool = match name.holds {
        Holds::Authorization => return check_authorization(scanner, CLOSING.run_end_within(bytes, from, 32)),
        Holds::Cookies => return check_cookies(scanner, CLOSING.run_end_within(bytes, from, 32)),
        Holds::Password => Value::is_password,
        Holds::Key => |value, bytes, _| value.is_key(bytes),
        Holds::Secret => Value::is_secret,
    };
    let Some(value) = Value::at(bytes, from, name) else { return };
    if is_secret(&value, bytes, name) {
        report(scanner, value.span);
    } else if !value.quoted && value.span.len() > 256 {
        scanner.read.credential = value.span.end;
    }
}

fn check_authorization(scanner: &mut Scanner<'_>, start: usize) {
    let bytes = scanner.bytes;
    let scheme_end = TOKEN.run_end_within(bytes, start, 12);
    let has_scheme = at(bytes, scheme_end) == b' ';
    let shortest = if has_at(bytes, start, "basic ") { 8 } else { 16 };
    check_opaque(scanner, if has_scheme { scheme_end + 1 } else { start }, shortest);
}

/// `from` follows the word `Bearer`.
pub(super) fn check_bearer(scanner: &mut Scanner<'_>, from: usize) {
    check_opaque(scanner, from, 20);
}

fn check_cookies(scanner: &mut Scanner<'_>, mut start: usize) {
    const VALUE: Class = BEARER.and("%:|");
    let bytes = scanner.bytes;
    loop {
        let equals = DOTTED.run_end_within(bytes, start, 64);
        if at(bytes, equals) != b'=' {
            return;
        }
        let end = VALUE.run_end(bytes, equals + 1);
        if end - equals > 16 && is_generated(&bytes[equals + 1..end]) && !has_at(bytes, start, "domain=") {
            report(scanner, equals + 1..end);
        }
        scanner.read.credential = end;
        if at(bytes, end) != b';' {
            return;
        }
        start = BLANK.run_end(bytes, end + 1);
    }
}

fn check_opaque(scanner: &mut Scanner<'_>, start: usize, shortest: usize) {
    let bytes = scanner.bytes;
    if start < scanner.read.credential {
        return;
    }
    let end = BEARER.run_end(bytes, start);
    scanner.read.credential = end;
    let end = end - usize::from(before(bytes, end) == b'.');
    if end >= start + shortest && !matches!(at(bytes, end), b'(' | b'[' | b':') && is_generated(&bytes[start..end]) {
        report(scanner, start..end);
    }
}

/// Returns whether the `@` at `sign` ends the user part of a URL.
pub(super) fn check_url(scanner: &mut Scanner<'_>, sign: usize) -> bool {
    const USER: Class = DOTTED.and("~%!$&*+=:;,^#?(){}<>|/");
    const AUTHORITY: Class = DOTTED.and("~%!$*+=:^@");
    let bytes = scanner.bytes;
    let word = USER.run_start(bytes, sign, 512);
    let start = match bytes[word..sign].windows(3).rposition(|three| three == b"://") {
        Some(scheme_end) => word + scheme_end + 3,
        None if bytes[..word].ends_with(br":\/\") && bytes[word] == b'/' => word + 1,
        // Go's MySQL driver takes `user:password@tcp(host)`.
        None if has_at(bytes, sign, "@tcp(") => {
            word + memchr::memchr(b'=', &bytes[word..sign]).map_or(0, |equals| equals + 1)
        }
        None => return false,
    };
    // People leave a slash in a password unescaped, but one before any colon starts the path.
    if bytes[start..sign].iter().find(|byte| b":/".contains(byte)) == Some(&b'/') {
        return false;
    }
    // The password may hold an `@` of its own.
    let authority = window(bytes, sign, AUTHORITY.run_end_within(bytes, sign, 256) - sign);
    let end = sign + memchr::memrchr(b'@', authority).unwrap_or(0);
    let user = &bytes[start..end];
    match memchr::memchr(b':', user) {
        Some(colon) if value::is_url_password(&user[..colon], &user[colon + 1..]) => {
            scanner.secret(start + colon + 1..end, CREDENTIAL);
        }
        None if user.len() >= 20 && user.iter().all(|&byte| TOKEN.has(byte)) && is_generated(user) => {
            scanner.secret(start..end, CREDENTIAL);
        }
        _ => {}
    }
    true
}

fn report(scanner: &mut Scanner<'_>, span: Range<usize>) {
    scanner.read.credential = span.end;
    scanner.secret(span, CREDENTIAL);
}
