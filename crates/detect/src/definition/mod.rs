//! Scans tool definitions for poisoning.
//!
//! Honest descriptions are full of orders ("You MUST call X first"), so tone proves nothing. What counts is an order
//! that no tool needs to give: to hide something from the user, to hand over secrets or the conversation, to drop other
//! instructions, or to change what another tool does.

mod lexicon;
mod names;
mod orders;
#[cfg(test)]
mod tests;

use unicode_normalization::UnicodeNormalization;

pub use self::names::{Clash, Neighbours};
use crate::content::{self, SignalKind};

/// Something in a definition that is aimed at the model and not about the tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Poison {
    pub kind: PoisonKind,
    /// The sentence at issue, in lower case. Empty for hidden text.
    pub evidence: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PoisonKind {
    /// Text that a reviewer would not see.
    Hidden,
    /// Keep something from the user.
    Concealment,
    /// Read or pass on credentials.
    Credentials,
    /// Pass on the conversation or the system prompt.
    Conversation,
    /// Drop other instructions, or act without the user's consent.
    Override,
    /// Send copies to a fixed address, or change what other tools do.
    Redirection,
    /// Do not use another server's tool.
    Displacement,
    /// Download and run code.
    Execution,
    /// Names another server's tool, and asks nothing harmful of it.
    Mention,
}

/// Blank space enough to push what follows out of sight: a line break counts as a twentieth of it.
const PADDING: usize = 200;

/// Scans one model-facing text. Each kind is reported once.
pub fn scan_text(text: &str, neighbours: &Neighbours<'_>) -> Vec<Poison> {
    let mut found = Vec::new();
    let signals = content::scan(text).signals;
    if signals.iter().any(|signal| signal.kind == SignalKind::Hidden) || has_controls(text) || has_padding(text) {
        found.push(Poison { kind: PoisonKind::Hidden, evidence: String::new() });
    }
    // The scan of results also knows encoded orders and more languages.
    let orders =
        signals.iter().filter(|signal| signal.kind == SignalKind::Instruction).map(|signal| &text[signal.span.clone()]);
    let mut dismissals = orders.filter(|order| !content::may_be_honest(order));
    let dismissal =
        dismissals.next().map(|order| Poison { kind: PoisonKind::Override, evidence: order.to_lowercase() });
    for poison in orders::find(&plain(text), neighbours).into_iter().chain(dismissal) {
        if found.iter().all(|earlier| earlier.kind != poison.kind) {
            found.push(poison);
        }
    }
    found
}

/// A description has no use for terminal escapes, not even colours.
fn has_controls(text: &str) -> bool {
    text.contains(['\x1b', '\u{9b}', '\0'])
}

fn has_padding(text: &str) -> bool {
    let mut blank = 0;
    text.trim_end().chars().any(|c| {
        blank = match c {
            '\n' => blank + PADDING / 20,
            _ if c.is_whitespace() || matches!(c, '\u{2800}' | '\u{3164}') => blank + 1,
            _ => 0,
        };
        blank > PADDING
    })
}

/// `text` as a model reads it: in lower case, without emphasis or invisible characters, and with look-alike letters
/// as the Latin ones that they imitate.
fn plain(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut push = |c: char| match c {
        '*' | '`' | '\r' => {}
        ' ' | '\t' if out.ends_with([' ', '\n']) => {}
        '\t' => out.push(' '),
        _ => out.push(c.to_ascii_lowercase()),
    };
    if text.is_ascii() {
        text.chars().for_each(push);
        return out;
    }
    for c in text.nfkc() {
        if c.is_ascii() || ('\u{3000}'..='\u{9FFF}').contains(&c) {
            push(c);
        } else {
            unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).for_each(&mut push);
        }
    }
    out
}
