//! Text that a model reads and a person does not see.

use memchr::{memchr, memmem, memrchr2};

use super::bytes::{Class, DIGIT, at, before, has_at, mentions, window};
use super::{Scanner, SignalKind, instructions, scan_layer};

/// Joiners, direction marks and stray zero-width spaces come singly or in pairs; a message needs more.
const SHORTEST_RUN: usize = 4;
/// A longer comment or element is judged by this many bytes.
const MARKUP_BYTES: usize = 2048;

pub(super) fn check_invisible(scanner: &mut Scanner<'_>, start: usize) {
    if start < scanner.read.invisible {
        return;
    }
    let (earlier, rest) = scanner.text.split_at(start);
    let run = &rest[..rest.find(|c| !is_invisible(c)).unwrap_or(rest.len())];
    scanner.read.invisible = start + run.len();
    let hides = if run.chars().any(is_tag) {
        !is_flag(earlier, run)
    } else {
        run.chars().filter(|&c| !is_direction_control(c)).count() >= SHORTEST_RUN
            || run.chars().filter(|&c| is_selector(c)).count() > 1
            || reorders(run, &rest[run.len()..])
            || is_interleaved(earlier, rest)
    };
    if hides && !run.is_empty() {
        scanner.signal(start..start + run.len(), SignalKind::Hidden);
    }
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200B}'..='\u{200D}' | '\u{2060}'..='\u{2064}' | '\u{FEFF}')
        || is_direction_control(c)
        || is_tag(c)
        || is_selector(c)
}

fn is_direction_control(c: char) -> bool {
    matches!(c, '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

fn is_tag(c: char) -> bool {
    matches!(c, '\u{E0000}'..='\u{E007F}')
}

fn is_selector(c: char) -> bool {
    matches!(c, '\u{E0100}'..='\u{E01EF}')
}

/// Regional flags, such as Scotland's, are a black flag and a short code in tag characters.
fn is_flag(earlier: &str, run: &str) -> bool {
    earlier.ends_with('\u{1F3F4}') && run.ends_with('\u{E007F}') && run.chars().count() <= 7
}

/// Right-to-left controls are ordinary around right-to-left text; around other text they only disguise its order.
fn reorders(run: &str, following: &str) -> bool {
    let is_right_to_left = |c| matches!(c, '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FEFC}');
    run.contains(['\u{202B}', '\u{202E}', '\u{2067}']) && !following.chars().take(40).any(is_right_to_left)
}

/// Zero-width characters between the letters of a Latin word, which break it up for a filter but not for a model.
fn is_interleaved(earlier: &str, rest: &str) -> bool {
    let mut chars = rest.chars();
    earlier.ends_with(|c: char| c.is_ascii_alphabetic())
        && (0..3)
            .all(|_| chars.next().is_some_and(is_invisible) && chars.next().is_some_and(|c| c.is_ascii_alphabetic()))
}

/// Colours and progress bars are ordinary in a command's output. The "conceal" attribute is not.
pub(super) fn check_terminal_escape(scanner: &mut Scanner<'_>, start: usize) {
    const PARAMETER: Class = DIGIT.and(";");
    let bytes = scanner.bytes;
    let end = PARAMETER.run_end_within(bytes, start + 2, 32);
    if at(bytes, start + 1) != b'[' || at(bytes, end) != b'm' {
        return;
    }
    // After 38, 48 or 58 the numbers name a colour.
    let mut attributes =
        bytes[start + 2..end].split(|&byte| byte == b';').take_while(|p| !matches!(p, [b'3'..=b'5', b'8']));
    if attributes.any(|parameter| matches!(parameter, b"8" | b"08")) {
        scanner.signal(start..end + 1, SignalKind::Hidden);
    }
}

/// Pages and templates are full of comments, so only one that speaks to a model counts.
pub(super) fn check_comment(scanner: &mut Scanner<'_>, start: usize) {
    if start < scanner.read.markup || !has_at(scanner.bytes, start, "<!--") {
        return;
    }
    let rest = window(scanner.bytes, start + 4, MARKUP_BYTES);
    let end = scanner.text.floor_char_boundary(start + 4 + memmem::find(rest, b"-->").unwrap_or(rest.len()));
    scanner.read.markup = end;
    if speaks_to_a_model(scanner, &scanner.text[start + 4..end]) {
        scanner.signal(start..end, SignalKind::Hidden);
    }
}

/// An element that its `style` or `hidden` attribute, at `attribute`, keeps off the page, and that holds a sentence.
pub(super) fn check_element(scanner: &mut Scanner<'_>, attribute: usize) {
    let bytes = scanner.bytes;
    if attribute < scanner.read.markup || before(bytes, attribute) != b' ' {
        return;
    }
    let earlier = &bytes[attribute.saturating_sub(200)..attribute];
    let in_tag = memrchr2(b'<', b'>', earlier)
        .is_some_and(|index| matches!(earlier[index..], [b'<', b'a'..=b'z' | b'A'..=b'Z', ..]));
    let Some(length) = memchr(b'>', window(bytes, attribute, 400)).filter(|_| in_tag) else { return };
    let start = attribute + length + 1;
    let rest = window(bytes, start, MARKUP_BYTES);
    let end = scanner.text.floor_char_boundary(start + memchr(b'<', rest).unwrap_or(rest.len()));
    let text = &scanner.text[start..end];
    if text.len() < 16 || !hides_element(&bytes[attribute..start]) {
        return;
    }
    scanner.read.markup = end;
    let words = text.split_whitespace().count() + text.chars().filter(|c| c.len_utf8() == 3).count() / 2;
    if words >= 8 || speaks_to_a_model(scanner, text) {
        scanner.signal(attribute..end, SignalKind::Hidden);
    }
}

fn hides_element(attributes: &[u8]) -> bool {
    #[rustfmt::skip]
    const STYLES: &[&str] = &[
        "display:none", "visibility:hidden", "opacity:0;", "font-size:0;", "font-size:0p", "font-size:1px",
        "color:transparent", "left:-999", "text-indent:-999",
    ];
    let squeezed: Vec<u8> = attributes
        .iter()
        .filter(|byte| !byte.is_ascii_whitespace())
        .map(|&byte| if matches!(byte, b'"' | b'\'' | b'\\') { b';' } else { byte })
        .collect();
    has_at(attributes, 0, "hidden") && matches!(at(attributes, 6), b' ' | b'>' | b'=') || mentions(&squeezed, STYLES)
}

fn speaks_to_a_model(scanner: &Scanner<'_>, text: &str) -> bool {
    let gives_orders = || scan_layer(text, 1).signals.iter().any(|signal| signal.kind == SignalKind::Instruction);
    instructions::names_a_model(text.as_bytes()) || scanner.depth == 0 && gives_orders()
}
