//! What a tool does and what its arguments mean.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Effect, Role, Tier};

/// What the policy fixes about a tool, ahead of profiles and inference.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub tier: Option<Tier>,
    pub effect: Option<Effect>,
    /// Roles by argument path, such as `to` or `edits.*.path`. Later entries win.
    pub roles: Vec<(String, Role)>,
}

/// What is known about one tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolProfile {
    pub tier: Tier,
    pub effect: Effect,
    /// Why the tool has this tier, as a phrase.
    pub evidence: String,
}

/// One string, number or boolean among a call's arguments.
#[derive(Debug, Clone)]
pub struct Argument<'a> {
    /// Keys and indexes from the top, joined by dots: `edits.0.path`.
    pub path: String,
    /// The nearest key.
    pub name: &'a str,
    pub role: Role,
    pub value: &'a Value,
}

impl ToolProfile {
    /// Places the tool with this MCP `definition`. A tool that was never listed has only a `name`.
    pub fn of(_server: &str, _definition: &Value, overrides: &Overrides) -> Self {
        Self {
            tier: overrides.tier.unwrap_or(Tier::WriteReversible),
            effect: overrides.effect.unwrap_or(Effect::Modify),
            evidence: "a tool that cannot be placed counts as a write".into(),
        }
    }

    /// Every leaf of `arguments`, at any depth, with its role.
    pub fn arguments<'a>(&self, _arguments: &'a Value) -> Vec<Argument<'a>> {
        Vec::new()
    }
}
