//! Brings an argument into the form that its server will act on. The call itself is never changed.

use std::borrow::Cow;

use callgate_policy::language::Normalization;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

/// A string as it is; a number or boolean as JSON spells it.
pub(super) fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// A number, also one sent as a string. `1,000` and `$5` are none, since servers disagree on them.
pub(super) fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// Passes the normal form of `text` to `visit`: once, or after a `split` once for each item.
pub(super) fn each_form(text: &str, steps: &[Normalization], visit: &mut dyn FnMut(&str)) {
    let mut text = Cow::Borrowed(text);
    for (index, step) in steps.iter().enumerate() {
        text = Cow::Owned(match step {
            Normalization::Trim => text.trim().into(),
            Normalization::Lowercase => text.to_lowercase(),
            Normalization::Uppercase => text.to_uppercase(),
            Normalization::CollapseSpaces => text.split_whitespace().collect::<Vec<_>>().join(" "),
            Normalization::RemoveSpaces => text.split_whitespace().collect(),
            Normalization::Unicode => text.chars().filter(|&c| c.is_whitespace() || !is_hidden(c)).nfkc().collect(),
            Normalization::PercentDecode => percent_encoding::percent_decode_str(&text).decode_utf8_lossy().into(),
            Normalization::Path => clean_path(&text),
            Normalization::Split => {
                let items = text.trim_end().trim_end_matches([',', ';']).split([',', ';']);
                return items.for_each(|item| each_form(item.trim(), &steps[index + 1..], visit));
            }
        });
    }
    visit(&text);
}

fn is_hidden(character: char) -> bool {
    matches!(crate::text::visible(character.encode_utf8(&mut [0; 4])), Cow::Owned(_))
}

fn clean_path(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    format!("{root}{}", parts.join("/"))
}
