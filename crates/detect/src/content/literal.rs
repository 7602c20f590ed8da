//! Tells a real secret from the names, examples and references that stand in its place in code and manuals.

use super::bytes::{Class, DIGIT, has_at, mentions};

/// Whether `value` could have come from a random generator.
pub(super) fn is_generated(value: &[u8]) -> bool {
    !reads_as_words(value) && !is_example(value)
}

/// As [`is_generated`], behind an issuer's prefix. Of random bodies one in some hundreds reads as words, so here only
/// one that is nothing else counts as made up.
pub(super) fn is_issued(body: &[u8]) -> bool {
    !has_words(body, 95) && !is_example(body)
}

/// Whether `value` is a stand-in that a manual or a masking tool wrote.
pub(super) fn is_example(value: &[u8]) -> bool {
    #[rustfmt::skip]
    const MARKS: &[&str] = &[
        "example", "placeholder", "redacted", "changeme", "change_me", "change-me", "replace", "your_", "your-", "dummy",
        "xxxxxx", "0000000000", "***", "...", "…", "•",
    ];
    mentions(value, MARKS)
}

/// Whether `value` is a version or a duration, as follows a package or a test whose name ends in a telling word.
pub(super) fn is_measure(value: &[u8]) -> bool {
    const NUMBER: Class = DIGIT.and(".");
    let number = &value[value.iter().take_while(|byte| b"^~<>=v".contains(byte)).count()..];
    let (digits, rest) = number.split_at(NUMBER.run_end(number, 0));
    let dots = digits.iter().filter(|&&byte| byte == b'.').count();
    let is_tag =
        |tag: &[u8]| ["alpha", "beta", "rc", "dev", "next", "canary", "pre"].iter().any(|name| has_at(tag, 0, name));
    match rest {
        _ if !digits.first().is_some_and(u8::is_ascii_digit) => false,
        [] => dots == 2 && digits.len() <= 9,
        [b'-', tag @ ..] => dots == 2 && is_tag(tag),
        _ => dots == 1 && matches!(rest, b"s" | b"ms"),
    }
}

/// Whether `value` points to a secret that is kept elsewhere: a variable, a template or a format string.
pub(super) fn is_reference(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.:".contains(byte));
        is_plain && (!name.iter().any(u8::is_ascii_digit) || !name.iter().any(u8::is_ascii_lowercase))
    };
    match value {
        [b'$', b'{' | b'(', ..] | [b'%', b'(' | b's' | b'{', ..] | [b'#' | b'{', b'{', ..] | [b'<', b'%', ..] => true,
        [b'<', .., b'>'] | [b'{', .., b'}'] | [b'[', .., b']'] | [b'%', .., b'%'] | [b'_', b'_', .., b'_', b'_'] => {
            true
        }
        [b'$' | b'@' | b':' | b'&' | b'*' | b'!', name @ ..] if is_name(name) => true,
        _ => {
            const PLACES: &[&str] =
                &["/", "./", "../", "~/", "arn:", "env:", "os.environ", "process.env", "vault:", "ENC["];
            // Base64 can start with a slash too.
            let is_place = PLACES.iter().any(|place| value.starts_with(place.as_bytes()))
                && (value[0] != b'/' || reads_as_words(value) || value.contains(&b'.'));
            is_place
                || value
                    .windows(3)
                    .any(|three| matches!(three, b"://" | [b'$' | b'{', b'{', _] | [b'-', b'>', b'{' | b'a'..=b'z']))
        }
    }
}

/// Whether `value` is mostly pronounceable words, as `my-api-key`, `userToken2` and `API_KEY_NAME` are.
pub(super) fn reads_as_words(value: &[u8]) -> bool {
    has_words(value, 75)
}

fn has_words(value: &[u8], percent: usize) -> bool {
    if count_numbers(value) > 2 {
        return false;
    }
    let shouts = value.contains(&b'_') && !value.iter().any(u8::is_ascii_lowercase);
    let continues_word = |byte: &u8| if shouts { byte.is_ascii_uppercase() } else { byte.is_ascii_lowercase() };
    let (mut index, mut in_words, mut in_all) = (0, 0, 0);
    while let Some(first) = value.get(index) {
        let rest = value[index + 1..].iter();
        let length = 1 + match first {
            b'0'..=b'9' => rest.take_while(|byte| byte.is_ascii_digit()).count(),
            b'a'..=b'z' | b'A'..=b'Z' => rest.take_while(|byte| continues_word(byte)).count(),
            _ => 0,
        };
        let is_set_off = |neighbour: Option<&u8>| neighbour.is_none_or(|byte| b"_-. /".contains(byte));
        let stands_alone = is_set_off(value.get(index.wrapping_sub(1))) && is_set_off(value.get(index + length));
        if first.is_ascii_alphabetic()
            && (stands_alone && length <= 4 || is_pronounceable(&value[index..index + length]))
        {
            in_words += length;
        }
        in_all += if first.is_ascii_alphanumeric() { length } else { 0 };
        index += length;
    }
    in_words * 100 >= in_all * percent
}

/// How many separate runs of digits `value` has. Names have few and random text has many.
pub(super) fn count_numbers(value: &[u8]) -> usize {
    value.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty()).count()
}

fn is_pronounceable(word: &[u8]) -> bool {
    let is_vowel = |byte: &u8| b"aeiouy".contains(&byte.to_ascii_lowercase());
    (3..=15).contains(&word.len())
        && word.iter().any(is_vowel)
        && word.split(is_vowel).all(|consonants| consonants.len() <= 4)
}
