//! Mends JSON that hosts write but a strict reader rejects. A result that could not be read would reach the model
//! unrecorded, so whoever wrote it must not be able to make it unreadable.

use serde_json::Value;

/// Below the depth at which the reader gives up.
const DEEPEST: usize = 120;

/// `json` with U+FFFD for each half of a surrogate pair, which JavaScript writes when it cuts a text.
pub fn whole_characters(json: &str) -> String {
    let surrogate = |text: &str, range: std::ops::Range<u16>| {
        let digits = text.strip_prefix("\\u").and_then(|rest| rest.get(..4));
        digits.and_then(|digits| u16::from_str_radix(digits, 16).ok()).is_some_and(|unit| range.contains(&unit))
    };
    let (mut mended, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(start) = rest.find('\\') {
        mended.push_str(&rest[..start]);
        rest = &rest[start..];
        let (text, length) = if surrogate(rest, 0xd800..0xdc00) && surrogate(&rest[6..], 0xdc00..0xe000) {
            (&rest[..12], 12)
        } else if surrogate(rest, 0xd800..0xe000) {
            ("\u{fffd}", 6)
        } else if rest.starts_with(r"\\") {
            (r"\\", 2)
        } else {
            (r"\", 1)
        };
        mended.push_str(text);
        rest = &rest[length..];
    }
    mended + rest
}

/// `json` with whatever is nested too deeply turned into a string of its source.
pub fn shallow(json: &str) -> String {
    let (mut mended, mut copied) = (String::with_capacity(json.len()), 0);
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (at, byte) in json.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => {
                depth += 1;
                if depth == DEEPEST {
                    mended.push_str(&json[copied..at]);
                    copied = at;
                }
            }
            b']' | b'}' if !in_string => {
                if depth == DEEPEST {
                    mended.push_str(&Value::from(&json[copied..=at]).to_string());
                    copied = at + 1;
                }
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
    }
    mended + &json[copied..]
}
