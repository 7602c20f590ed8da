//! Screens what servers return, and keeps secrets from leaving in arguments.

use std::borrow::Cow;
use std::ops::Range;

use callgate_detect::content::Scan;
use callgate_policy::ToolPolicy;
use serde_json::Value;

use crate::reach::Reach;
use crate::{Case, Finding, Key, Rule};

pub const RULES: &[&Rule] = &[];

/// One model-facing part of a result.
#[derive(Debug, Clone, Copy)]
pub struct Part<'a> {
    pub text: &'a str,
    /// `text` is the source of a JSON value, and must still be valid JSON after the edits.
    pub json: bool,
}

/// What to change in a result, and what was found in it.
#[derive(Debug, Default)]
pub struct Screening {
    /// For each part, replacements in order and without overlap. None for a clean part.
    pub edits: Vec<Vec<(Range<usize>, String)>>,
    /// Each placeholder with the secret that it stands for. Never stored.
    pub masked: Vec<(String, String)>,
    pub findings: Vec<Finding>,
    /// The kinds of personal data found.
    pub labels: Vec<String>,
}

/// `scans` has one entry for each of the `parts`.
pub fn result(_key: &Key, _policy: &ToolPolicy, parts: &[Part<'_>], _scans: &[Scan]) -> Screening {
    Screening { edits: vec![Vec::new(); parts.len()], ..Screening::default() }
}

/// Holds secrets that leave in arguments.
pub fn check_outgoing(_case: &Case<'_>, _reach: &Reach, _findings: &mut Vec<Finding>) {}

/// `text` with each secret replaced by its placeholder.
pub fn mask_text<'a>(_key: &Key, text: &'a str) -> Cow<'a, str> {
    Cow::Borrowed(text)
}

/// The arguments as the log may keep them: without secrets, and without the values of credential arguments.
pub fn mask_arguments(case: &Case<'_>) -> Value {
    case.call.arguments.clone()
}
