//! Finds secrets, personal data, injected instructions and hidden text.
//!
//! One pass ([`sweep`]) classifies 64 bytes at a time and picks out the few places where something could start. The
//! other modules each verify one kind of place. All tables are constants, so a fresh process has nothing to build.

mod bytes;
mod credentials;
mod encoded;
mod escaped;
mod formats;
mod hidden;
mod instructions;
mod keywords;
mod literal;
mod personal;
mod private_key;
mod spoken;
mod sweep;
#[cfg(test)]
mod tests;
mod tokens;

use std::ops::Range;

pub use credentials::names_credential;
pub use formats::issuer_domains;
pub(crate) use instructions::may_be_honest;
pub use spoken::{option_passwords, spoken_passwords};

/// The kind of a secret that is known by its place, such as the value of `password`, and not by its format.
pub const CREDENTIAL: &str = "credential";

/// What one text holds. Spans are byte ranges on character boundaries, in order, and do not overlap within a list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scan {
    pub secrets: Vec<Secret>,
    pub personal: Vec<Personal>,
    pub signals: Vec<Signal>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret {
    pub span: Range<usize>,
    /// The format's name, such as `github-token`.
    pub kind: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Personal {
    pub span: Range<usize>,
    pub kind: PersonalKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PersonalKind {
    Card,
    Iban,
    Mail,
    Phone,
    NationalId,
}

impl PersonalKind {
    /// The kind as policies and logs spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Card => "card",
            Self::Iban => "iban",
            Self::Mail => "mail",
            Self::Phone => "phone",
            Self::NationalId => "national-id",
        }
    }
}

/// Text that addresses the model or hides from a person. It is evidence, never a verdict.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signal {
    pub span: Range<usize>,
    pub kind: SignalKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SignalKind {
    Instruction,
    Hidden,
}

/// Scans every byte of `text`.
pub fn scan(text: &str) -> Scan {
    if is_plain_word(text) { Scan::default() } else { scan_layer(text, 0) }
}

/// Whether `text` is too plain to hold a secret or an address, as most keys and settings are.
pub fn is_plain_word(text: &str) -> bool {
    text.len() <= 18
        && text.bytes().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'-'))
        && text.bytes().filter(u8::is_ascii_uppercase).count() < 4
}

/// Scans text that was found under `depth` layers of encoding.
fn scan_layer(text: &str, depth: u8) -> Scan {
    let mut scanner = Scanner { text, bytes: text.as_bytes(), depth, ..Scanner::default() };
    sweep::run(&mut scanner);
    escaped::flush_escapes(&mut scanner);
    let mut found = scanner.found;
    merge_secrets(&mut found.secrets);
    merge_personal(&mut found.personal);
    merge_signals(&mut found.signals);
    found
}

/// The state of one pass.
#[derive(Default)]
struct Scanner<'a> {
    text: &'a str,
    bytes: &'a [u8],
    depth: u8,
    found: Scan,
    /// The stretch around recent escapes such as `%41`, still to be decoded.
    escaped: Range<usize>,
    read: Progress,
}

/// How far each verifier that looks far ahead has read. None reads a stretch twice, which keeps the pass linear.
#[derive(Default)]
struct Progress {
    token: usize,
    encoded: usize,
    credential: usize,
    command: usize,
    private_key: usize,
    number: usize,
    invisible: usize,
    markup: usize,
}

impl Scanner<'_> {
    fn secret(&mut self, span: Range<usize>, kind: &'static str) {
        self.found.secrets.push(Secret { span, kind });
    }

    fn personal(&mut self, span: Range<usize>, kind: PersonalKind) {
        self.found.personal.push(Personal { span, kind });
    }

    fn signal(&mut self, span: Range<usize>, kind: SignalKind) {
        self.found.signals.push(Signal { span, kind });
    }
}

/// Sorts `secrets` and joins those that overlap. A known format gives its name to the whole.
pub fn merge_secrets(secrets: &mut Vec<Secret>) {
    secrets.sort_by_key(|secret| secret.span.start);
    secrets.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
            if kept.kind == CREDENTIAL {
                kept.kind = next.kind;
            }
        }
        overlaps
    });
}

fn merge_personal(personal: &mut Vec<Personal>) {
    personal.sort_by_key(|item| (item.span.start, usize::MAX - item.span.end));
    personal.dedup_by(|next, kept| next.span.start < kept.span.end);
}

/// An instruction inside hidden text takes over the rest of it, so that both kinds are reported.
fn merge_signals(signals: &mut Vec<Signal>) {
    signals.sort_by_key(|signal| signal.span.start);
    signals.dedup_by(|next, kept| {
        if next.span.start >= kept.span.end {
            return false;
        }
        let end = kept.span.end.max(next.span.end);
        let absorbed = next.kind == kept.kind || next.span.start == kept.span.start;
        kept.span.end = if absorbed { end } else { next.span.start };
        next.span.end = end;
        absorbed
    });
}
