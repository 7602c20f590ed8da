//! A loaded policy, and what it says about one tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalogue::Overrides;
use crate::settings::Settings;

/// The defaults that a policy starts from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    /// Irreversible calls ask only on a finding.
    #[default]
    Balanced,
    /// Asks before every irreversible call, masks personal data and refuses tools that the policy does not name.
    Strict,
    /// Records what would have happened and stops nothing.
    Shadow,
}

/// A checked policy. The default is what applies with no policy file.
#[derive(Debug, Default)]
pub struct Policy {
    pub settings: crate::settings::general::General,
}

/// Everything that a policy says about one tool.
#[derive(Debug, Clone, Default)]
pub struct ToolPolicy {
    pub profile: Profile,
    pub overrides: Overrides,
    pub settings: Settings,
}

/// Why a policy was rejected, with file, line and a suggestion.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(String);

impl Policy {
    /// Parses the text of `file`, applying the overrides for `environment`.
    pub fn parse(file: &str, _text: &str, _environment: Option<&str>) -> Result<Self, PolicyError> {
        Err(PolicyError(format!("{file}: policy files are not supported yet")))
    }

    /// What applies to `tool` of `server`. Resolve once and keep the result.
    pub fn for_tool(&self, _server: &str, _tool: &str) -> ToolPolicy {
        ToolPolicy::default()
    }

    /// What applies to `server` outside any one tool.
    pub fn for_server(&self, _server: &str) -> Settings {
        Settings::default()
    }
}
