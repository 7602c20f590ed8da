//! A value as JSON text, made without looking at each byte of an image or a file.

use serde_json::Value;

/// Shorter strings are not worth a look in advance.
const LONG_BYTES: usize = 1 << 10;

/// The same as `value.to_string()`. The value's nesting must have been checked.
pub(super) fn source_of(value: &Value) -> String {
    if long_bytes(value) == 0 {
        return value.to_string();
    }
    let mut source = String::with_capacity(long_bytes(value) + LONG_BYTES);
    write(value, &mut source);
    source
}

/// The size of the long strings in `value`.
fn long_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) if text.len() >= LONG_BYTES => text.len(),
        Value::Array(items) => items.iter().map(long_bytes).sum(),
        Value::Object(members) => members.values().map(long_bytes).sum(),
        _ => 0,
    }
}

fn write(value: &Value, source: &mut String) {
    match value {
        Value::String(text) => write_text(text, source),
        Value::Array(items) => {
            source.push('[');
            for (index, item) in items.iter().enumerate() {
                source.extend((index > 0).then_some(','));
                write(item, source);
            }
            source.push(']');
        }
        Value::Object(members) => {
            source.push('{');
            for (index, (key, member)) in members.iter().enumerate() {
                source.extend((index > 0).then_some(','));
                write_text(key, source);
                source.push(':');
                write(member, source);
            }
            source.push('}');
        }
        scalar => source.push_str(&scalar.to_string()),
    }
}

fn write_text(text: &str, source: &mut String) {
    // With no early exit inside a block, the compiler tests many bytes at once.
    let has_special = |block: &[u8]| block.iter().fold(false, |any, &byte| any | matches!(byte, ..b' ' | b'"' | b'\\'));
    if text.as_bytes().chunks(256).any(has_special) {
        source.push_str(&serde_json::to_string(text).expect("text can always be written"));
    } else {
        source.extend(["\"", text, "\""]);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_text_is_that_of_serde_json() {
        for odd in ('\0'..='\u{80}').chain(['é', '\u{2028}']) {
            let long = format!("{}{odd}a", "A".repeat(LONG_BYTES + odd as usize % 256));
            let value = json!([{ odd.to_string(): long, "n": [1.5, -2, null, true, {}, []] }, odd]);
            assert_eq!(source_of(&value), value.to_string());
        }
    }
}
