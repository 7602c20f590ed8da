//! Changes to a message that leave every other byte as it arrived.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use crate::Json;

/// Replacements of values in one document. One that lies inside another is dropped with it.
#[derive(Debug, Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    /// Puts the JSON text `source` in place of `value`.
    pub fn replace(&mut self, value: Json<'_>, source: String) {
        self.0.push((value.span(), source));
    }

    /// Puts the string `text` in place of `value`.
    pub fn replace_text(&mut self, value: Json<'_>, text: &str) {
        self.replace(value, Value::from(text).to_string());
    }

    /// Removes the members of `object` that `keep` refuses.
    pub fn retain_members(&mut self, object: Json<'_>, mut keep: impl FnMut(&str) -> bool) {
        self.retain(
            object
                .entries()
                .map(|(key, value)| (key.span().start..value.span().end, keep(key.as_str().unwrap_or_default()))),
        );
    }

    /// Removes the items of `array` whose index `keep` refuses.
    pub fn retain_items(&mut self, array: Json<'_>, mut keep: impl FnMut(usize) -> bool) {
        self.retain(array.items().enumerate().map(|(index, item)| (item.span(), keep(index))));
    }

    /// Each removed entry takes the comma before it along; the first entry that stays loses its own.
    fn retain(&mut self, entries: impl Iterator<Item = (Range<usize>, bool)>) {
        let (mut previous_end, mut any_kept) = (None, false);
        for (span, kept) in entries {
            let from = previous_end.unwrap_or(span.start);
            if !kept {
                self.0.push((from..span.end, String::new()));
            } else if !any_kept && previous_end.is_some() {
                self.0.push((from..span.start, String::new()));
            }
            (previous_end, any_kept) = (Some(span.end), any_kept || kept);
        }
    }

    /// The source of `value` with the edits made; borrowed if there are none.
    pub fn apply<'d>(mut self, value: Json<'d>) -> Cow<'d, str> {
        if self.0.is_empty() {
            return Cow::Borrowed(value.source());
        }
        self.0.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        let (source, offset) = (value.source(), value.span().start);
        let (mut edited, mut copied) = (String::with_capacity(source.len()), offset);
        for (span, replacement) in self.0 {
            if span.start >= copied && span.end <= value.span().end {
                edited += &source[copied - offset..span.start - offset];
                edited += &replacement;
                copied = span.end;
            }
        }
        Cow::Owned(edited + &source[copied - offset..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Document;

    #[test]
    fn removing_any_subset_of_members_leaves_the_others() {
        let document = Document::parse(br#"{ "0": [1] , "1":2,"2" : {}, "3":1.50 }"#, 8).unwrap();
        for subset in 0..16 {
            let kept = |key: &str| subset >> key.parse::<u32>().unwrap() & 1 == 1;
            let mut edits = Edits::default();
            edits.retain_members(document.root(), kept);
            let mut expected = document.root().to_value();
            expected.as_object_mut().unwrap().retain(|key, _| kept(key));
            assert_eq!(serde_json::from_str::<Value>(&edits.apply(document.root())).unwrap(), expected);
        }
    }

    #[test]
    fn untouched_bytes_stay() {
        let document = Document::parse(br#"{"a": "\u00e9", "b":"x", "n":1.50}"#, 8).unwrap();
        let mut edits = Edits::default();
        edits.replace_text(document.root().get("b").unwrap(), "\"y\"");
        assert_eq!(edits.apply(document.root()), r#"{"a": "\u00e9", "b":"\"y\"", "n":1.50}"#);
    }
}
