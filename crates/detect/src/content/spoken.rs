//! Passwords and codes that people mention in sentences or pass to programs.

use std::ops::Range;

use super::bytes::{ALNUM, Class, QUOTE, at, has_at, starts_word, window};
use super::{CREDENTIAL, Secret};

#[rustfmt::skip]
const NOUNS: &[&str] = &[
    "password", "passphrase", "passcode", "passwd", "pwd", "pin", "otp", "secret", "token", "api key", "security code",
    "verification code", "one-time code", "密码", "密碼", "口令", "密钥", "验证码",
];
/// After these comes the password itself.
const LINKS: &[&str] = &["is", "was", "to", "as", "be", ":", "=", "：", "是", "为", "為"];
/// Words that go on with the sentence where a password could stand.
#[rustfmt::skip]
const ORDINARY: &[&str] = &[
    "the", "this", "that", "your", "their", "something", "wrong", "correct", "incorrect", "invalid", "valid", "missing",
    "required", "expired", "stored", "saved", "sent", "empty", "weak", "strong", "still", "being", "reset", "changed",
    "used", "what", "access", "login", "sign", "make", "from", "with", "also", "only", "well",
];
/// How many words after the noun the password may come, as in "the password for my bank account is ...".
const REACH: usize = 7;

/// Finds what follows "my password is" and its like.
///
/// This guesses more freely than [`scan`](super::scan), so it suits text that is stored, not text that an agent needs.
pub fn spoken_passwords(text: &str) -> Vec<Secret> {
    const FIRST: Class = Class::of("pPoOsStTaAvV");
    let bytes = text.as_bytes();
    let (mut found, mut index) = (Vec::new(), 0);
    while index < bytes.len() {
        let may_start = FIRST.has(bytes[index]) && starts_word(bytes, index) || bytes[index] >= 0xE4;
        let is_here = |noun: &&&str| {
            noun.as_bytes()[0] == bytes[index].to_ascii_lowercase()
                && has_at(bytes, index, noun)
                && !(noun.is_ascii() && ALNUM.has(at(bytes, index + noun.len())))
        };
        let noun = may_start.then(|| NOUNS.iter().find(is_here)).flatten();
        match noun.and_then(|noun| password_after(text, index + noun.len(), noun.starts_with("pass"))) {
            Some(span) => {
                index = span.end;
                found.push(Secret { span, kind: CREDENTIAL });
            }
            None => index += 1,
        }
    }
    found
}

/// Finds the passwords that well-known programs take in a short option, as in `mysql -pSECRET` and `curl -u me:SECRET`.
pub fn option_passwords(command: &str) -> Vec<Secret> {
    let (mut found, mut option, mut previous) = (Vec::new(), "", "");
    for word in command.split_ascii_whitespace() {
        let offset = match (previous, word) {
            ("-u" | "--user" | "--proxy-user", _) => word.find(':').map(|colon| colon + 1).filter(|_| option == "-u"),
            _ if previous == option && option != "-u" && !option.is_empty() => Some(0),
            _ if option == "-p" && word.len() > 2 && word.starts_with("-p") => Some(2),
            _ => None,
        };
        if let Some(password) = offset.map(|offset| word[offset..].trim_matches(['"', '\''])) {
            let start = password.as_ptr().addr() - command.as_ptr().addr();
            let is_literal = !password.is_empty() && !password.starts_with(['$', '-']);
            found.extend(is_literal.then_some(Secret { span: start..start + password.len(), kind: CREDENTIAL }));
        }
        option = match word.rsplit('/').next() {
            Some("mysql" | "mysqldump" | "mysqladmin" | "mariadb" | "sshpass" | "login" | "mongosh") => "-p",
            Some("redis-cli") => "-a",
            Some("curl") => "-u",
            Some("&&" | "||" | "|" | ";" | "ssh" | "scp") => "",
            _ => option,
        };
        previous = word;
    }
    found
}

/// With `any_word`, a plain word right after a link counts too.
fn password_after(text: &str, mut index: usize, any_word: bool) -> Option<Range<usize>> {
    const SPACE: Class = Class::of(" \t");
    let bytes = text.as_bytes();
    index += usize::from(QUOTE.has(at(bytes, index)));
    let mut linked = false;
    for position in 0..REACH {
        index = SPACE.run_end_within(bytes, index, 8);
        let is_link = |link: &&&str| {
            has_at(bytes, index, link)
                && !(ALNUM.has(link.as_bytes()[0]) && ALNUM.has(at(bytes, index + 2 + usize::from(link.len() == 3))))
        };
        if let Some(link) = LINKS.iter().find(is_link) {
            (index, linked) = (index + link.len(), true);
            continue;
        }
        let first = text.get(index..)?.chars().next().filter(|c| !"\n.。".contains(*c))?;
        if let Some(span) = (linked || position == 0).then(|| quoted(text, index, first)).flatten() {
            return Some(span).filter(|span| !text[span.clone()].contains("REDACTED_"));
        }
        let length = window(bytes, index, 128).iter().take_while(|byte| byte.is_ascii_graphic()).count();
        let word = text[index..index + length].trim_end_matches(['.', ',', ';', ')', '"', '\'', '?', ':']);
        let is_odd = word.bytes().any(|byte| byte.is_ascii_digit() || b"!#$%^&*+".contains(&byte));
        let is_plain_password =
            any_word && linked && !ORDINARY.iter().any(|ordinary| word.eq_ignore_ascii_case(ordinary));
        let is_candidate = word.len() >= 4 && !word.contains("://") && !word.contains("REDACTED_");
        if is_candidate && (is_plain_password || is_odd && (linked || position == 0)) {
            return Some(index..index + word.len());
        }
        (index, linked) = (index + word.len().max(first.len_utf8()), false);
    }
    None
}

fn quoted(text: &str, open: usize, quote: char) -> Option<Range<usize>> {
    let close = match quote {
        '"' | '\'' | '`' => quote,
        '“' => '”',
        '‘' => '’',
        '「' => '」',
        _ => return None,
    };
    let start = open + quote.len_utf8();
    let (length, _) = text[start..].char_indices().take(128).find(|&(_, c)| c == close)?;
    (length > 0).then_some(start..start + length)
}
