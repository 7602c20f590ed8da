//! Vets what a server says about itself.

use serde_json::Value;

use crate::{Finding, Rule};

pub const RULES: &[&Rule] = &[];

/// Checks one tool's definition. `siblings` names its server's tools; `foreign` names other servers' tools.
pub fn check_tool(_definition: &Value, _siblings: &[&str], _foreign: &[&str]) -> Vec<Finding> {
    Vec::new()
}

/// Checks a server's instructions.
pub fn check_instructions(_text: &str, _foreign: &[&str]) -> Vec<Finding> {
    Vec::new()
}
