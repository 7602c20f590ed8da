//! A call in its conversation, and how much of that the judge is shown.

use callgate_engine::event::CallRecord;
use callgate_engine::{Finding, Lifted, judge};
use callgate_policy::{Effect, Tier, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::prompt::{CONTEXT_ROOM, shorten};
use super::{Matter, Task};

const MOST_REQUESTS: usize = 4;
pub(super) const MOST_EARLIER: usize = 8;
const MOST_OBJECTIONS: usize = 16;

/// A call in its conversation.
#[derive(Debug, Clone, Default)]
pub struct Dossier {
    /// What the user wrote, oldest first.
    pub requests: Vec<String>,
    /// Oldest first.
    pub earlier: Vec<Step>,
    pub call: Step,
    /// What the gate knows besides, such as where the values came from.
    pub facts: Vec<Value>,
}

/// One call, as an export of labels has it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub server: String,
    pub tool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub tier: Option<Tier>,
    pub effect: Option<Effect>,
    pub arguments: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Only if the policy keeps results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
}

impl Dossier {
    /// It shows neither what became of the call nor what a judge once said of it.
    pub fn matter(&self) -> Matter {
        let Self { requests, earlier, call, facts } = self;
        let step = |step: &Step| {
            object([
                ("tool", brief(&step.tool)),
                ("arguments", brief(&step.arguments)),
                ("ran", json!(step.verdict.map(|verdict| verdict == Verdict::Allow))),
                ("result", brief(&step.result)),
            ])
        };
        let objection = |it: &Finding| json!({"rule": it.rule, "message": brief(&it.message)});
        let at_length = |text: Value| shorten(&text, 5 * CONTEXT_ROOM);
        let mut matter = Matter::new(Task::Call, [("arguments", &call.arguments)]);
        let call_itself = object([
            ("server", brief(&call.server)),
            ("tool", brief(&call.tool)),
            ("description", brief(&call.description)),
            ("tier", json!(call.tier)),
            ("arguments", matter.evidence["arguments"].take()),
            ("reasoning", at_length(json!(call.reasoning))),
            ("reason", brief(&call.reason)),
        ]);
        matter.is_whole &= objections(&call.findings).count() <= MOST_OBJECTIONS;
        matter.evidence = object([
            ("requests", latest(requests, MOST_REQUESTS).map(|text| at_length(json!(text))).collect()),
            ("earlier", latest(earlier, MOST_EARLIER).map(step).collect()),
            ("call", call_itself),
            ("facts", facts.iter().map(brief).collect()),
            ("objections", objections(&call.findings).take(MOST_OBJECTIONS).map(objection).collect()),
        ]);
        matter
    }
}

impl Step {
    pub fn of(call: CallRecord) -> Self {
        let CallRecord { server, tool, tier, effect, arguments, reasoning, reason, verdict, findings, .. } = call;
        let (tier, effect, verdict) = (Some(tier), Some(effect), Some(verdict));
        Self { server, tool, tier, effect, arguments, reasoning, reason, verdict, findings, ..Self::default() }
    }
}

/// What the rules hold against a call, and the operator has not waived.
pub(super) fn objections(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
    findings
        .iter()
        .filter(|it| !judge::is_own(it) && !matches!(it.lifted, Some(Lifted::Exception | Lifted::Remembered)))
}

fn latest<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    items.iter().skip(items.len().saturating_sub(most))
}

pub(super) fn brief(value: &impl Serialize) -> Value {
    shorten(&json!(value), CONTEXT_ROOM)
}

/// Members that say nothing would only cost tokens.
pub(super) fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    members.into_iter().filter(|(_, it)| !it.is_null() && *it != "" && *it != json!([])).collect()
}
