//! Tokens that their issuer's format gives away.

use super::bytes::{ALNUM, Class, DIGIT, DOTTED, TOKEN, at, before, has_at, is_escape_letter};
use super::formats::{self, Format};
use super::literal::{is_generated, is_issued};
use super::{Scanner, encoded};

const WORD: Class = DOTTED.and("~");
/// A body longer than this is read only once, even if it turns out to be no token.
const LONG_BODY: usize = 256;

/// Tries each part of the word around the long run at `run`, since a token may follow `name-` or `name.`.
pub(super) fn check(scanner: &mut Scanner<'_>, run: usize) {
    if run < scanner.read.token {
        return;
    }
    let bytes = scanner.bytes;
    check_telegram(scanner, run);
    let mut start = WORD.run_start(bytes, run, 32).max(scanner.read.token);
    start = after_colour(bytes, start);
    check_entra(scanner, start + usize::from(is_escape_letter(bytes, start)));
    if is_escape_letter(bytes, start) {
        // Either a line break in JSON, or a Windows path to something that starts with this letter.
        check_formats(scanner, start);
        start += 1;
    }
    loop {
        let end = check_formats(scanner, start).unwrap_or_else(|| {
            let end = ALNUM.run_end(bytes, start);
            encoded::check_run(scanner, start..end);
            end
        });
        start = end + 1;
        if !WORD.has(at(bytes, end)) {
            scanner.read.token = scanner.read.token.max(end);
            return;
        }
        // Rules and underlines are long runs too.
        start += bytes[start..].iter().take_while(|&&byte| byte == bytes[end]).count();
    }
}

/// Steps over the end of a terminal escape such as `ESC[31m`, which runs into the word that it colours.
fn after_colour(bytes: &[u8], start: usize) -> usize {
    const PARAMETER: Class = DIGIT.and(";");
    let letter = DIGIT.run_end_within(bytes, start, 3);
    let is_escape =
        bytes[..PARAMETER.run_start(bytes, start, 16)].ends_with(b"\x1b[") && at(bytes, letter).is_ascii_alphabetic();
    if is_escape { letter + 1 } else { start }
}

fn check_formats(scanner: &mut Scanner<'_>, start: usize) -> Option<usize> {
    formats::starting(&scanner.bytes[start..]).find_map(|(format, prefix)| check_format(scanner, format, start, prefix))
}

/// Returns how far the text is dealt with, if the token at `start` has this format or is too long to try again.
fn check_format(scanner: &mut Scanner<'_>, format: &Format, start: usize, prefix: usize) -> Option<usize> {
    let (bytes, from) = (scanner.bytes, start + prefix);
    let read = format.alphabet.run_end_within(bytes, from, format.length.end().saturating_add(2));
    let end = read - bytes[from..read].iter().rev().take_while(|&&byte| byte == b'.').count();
    let body = &bytes[from..end];
    if format.length.contains(&body.len()) && !ALNUM.has(at(bytes, end)) && (format.shape)(body) && is_issued(body) {
        scanner.secret(start..end, format.kind);
        return Some(end);
    }
    (body.len() > LONG_BODY).then_some(end)
}

/// A Telegram bot token starts with the bot's number, not with a fixed prefix.
fn check_telegram(scanner: &mut Scanner<'_>, run: usize) {
    let bytes = scanner.bytes;
    if before(bytes, run) == b':' && bytes[run..].starts_with(b"AA") {
        let (start, end) = (DIGIT.run_start(bytes, run - 1, 12), TOKEN.run_end_within(bytes, run, 40));
        if run - start > 8 && (34..=35).contains(&(end - run)) && is_generated(&bytes[run..end]) {
            scanner.secret(start..end, formats::TELEGRAM);
        }
    }
}

/// A Microsoft Entra client secret has its mark, a digit and `Q~`, after three random characters.
fn check_entra(scanner: &mut Scanner<'_>, start: usize) {
    let bytes = scanner.bytes;
    if matches!(bytes[start..], [_, _, _, b'7' | b'8', b'Q', b'~', ..]) {
        let end = WORD.run_end_within(bytes, start, 40);
        if end - start >= 37 && !ALNUM.has(at(bytes, end)) && is_generated(&bytes[start..end]) {
            scanner.secret(start..end, "entra-client-secret");
        }
    }
}

/// The path after `host` of the webhook that `WEBHOOKS` lists at `index`.
pub(super) fn check_webhook(scanner: &mut Scanner<'_>, host_end: usize, index: usize) {
    const PATH: Class = TOKEN.and("/");
    let (bytes, (kind, _, path)) = (scanner.bytes, formats::WEBHOOKS[index]);
    let start = host_end + path.len();
    let end = PATH.run_end_within(bytes, start, LONG_BODY);
    if has_at(bytes, host_end, path) && end - start >= 32 && is_generated(&bytes[start..end]) {
        scanner.secret(start..end, kind);
    }
}
