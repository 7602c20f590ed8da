//! Text from agents and servers, made safe to show to a person.

use std::borrow::Cow;
use std::fmt::Write;

/// `text` on one line, with control and invisible characters spelled out as `\u{…}`.
pub fn visible(text: &str) -> Cow<'_, str> {
    if text.chars().all(shows) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        if shows(character) {
            shown.push(character);
        } else {
            let _ = write!(shown, "{}", character.escape_default());
        }
    }
    Cow::Owned(shown)
}

/// The first `most` characters of `text`, and an ellipsis if there are more.
pub fn excerpt(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// Whether a character shows as itself. Those that do not are controls and Unicode's default-ignorable characters.
fn shows(character: char) -> bool {
    !character.is_control()
        && !matches!(u32::from(character),
            0xad | 0x34f | 0x61c | 0x115f | 0x1160 | 0x17b4 | 0x17b5 | 0x180b..=0x180f | 0x200b..=0x200f
            | 0x2028..=0x202e | 0x2060..=0x206f | 0x2800 | 0x3164 | 0xfe00..=0xfe0f | 0xfeff | 0xffa0 | 0xfff0..=0xfffb
            | 0x1bca0..=0x1bca3 | 0x1d173..=0x1d17a | 0xe0000..=0xe0fff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_out_what_a_terminal_would_hide_or_obey() {
        assert_eq!(visible("a\x1b[2J\r\nb\u{202e}\u{e0041}"), r"a\u{1b}[2J\r\nb\u{202e}\u{e0041}");
        assert_eq!(visible("Résumé 中文 \"ok\""), "Résumé 中文 \"ok\"");
    }
}
