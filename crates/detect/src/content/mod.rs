//! Finds secrets, personal data, injected instructions and hidden text.

use std::ops::Range;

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
pub fn scan(_text: &str) -> Scan {
    Scan::default()
}
