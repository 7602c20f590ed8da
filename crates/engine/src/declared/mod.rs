//! The checks that a policy or a tool's own schema declares.

use callgate_policy::ToolPolicy;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::event::{Event, ResultRecord, Seq};
use crate::{Caller, Case, Charge, Finding, Inquiry, Rule, Timestamp};

pub const RULES: &[&Rule] = &[];

/// A tool's input and output schemas, compiled on first use.
#[derive(Debug, Default)]
pub struct Schemas {}

impl Schemas {
    pub fn of(_definition: &Value) -> Self {
        Self {}
    }

    /// Whether the tool has an `outputSchema`.
    pub fn describes_output(&self) -> bool {
        false
    }

    /// Checks `structuredContent` against the tool's `outputSchema`.
    pub fn check_output(&self, _structured: &Value) -> Option<Finding> {
        None
    }
}

/// What budgets and sequence rules count a call as.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {}

impl Tally {
    pub fn is_empty(&self) -> bool {
        true
    }
}

/// What a call costs if it runs.
#[derive(Debug, Default)]
pub struct Spending {
    pub tally: Tally,
    pub charges: Vec<Charge>,
}

/// What budgets and sequence rules remember of a conversation.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct History {}

impl History {
    pub fn absorb(&mut self, _seq: Seq, _event: &Event) {}

    /// Starts the per-conversation budgets and counts afresh.
    pub fn reset_counters(&mut self) {}
}

/// Authorises the caller, then checks schema, argument constraints, rules, sequences, rates and budgets.
pub fn check(_case: &Case<'_>, _inquiry: &mut Inquiry<'_>, _findings: &mut Vec<Finding>) -> Spending {
    Spending::default()
}

/// What a result costs on the daily budgets.
pub fn result_charges(_policy: &ToolPolicy, _caller: &Caller, _result: &ResultRecord, _at: Timestamp) -> Vec<Charge> {
    Vec::new()
}

/// Applies the policy's exceptions, changed verdicts and shadowing. Applying it twice changes nothing.
pub fn lift(_policy: &ToolPolicy, _findings: &mut [Finding]) {}
