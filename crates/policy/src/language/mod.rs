//! A policy as it is written. The comments on these types are the help that editors show.

/// Copies each of the optional fields that `$later` sets.
macro_rules! overlay_set {
    ($own:ident, $later:ident: $($field:ident),*) => {{$(
        if $later.$field.is_some() {
            $own.$field.clone_from(&$later.$field);
        }
    )*}};
}

mod argument;
mod example;
mod limit;
mod pattern;
mod rule;
pub(crate) mod scope;
mod shapes;

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};

pub use argument::{ArgumentPath, Constraint, Hop, Normalization};
pub use example::{Example, ExampleCall};
pub use limit::{Amounts, Budget, Cost, Count, Money, Period, Rate};
pub use pattern::{Expression, NamePattern, ValuePattern, fold};
pub use rule::{Earlier, Exception, Override, Rule, Selector};
pub use shapes::{Entries, List};
pub(crate) use shapes::{OrVerdict, filled};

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

/// How much is at stake in a tool. Calls of a critical tool ask.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Risk {
    Low,
    Medium,
    High,
    Critical,
}

/// Who the local user is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Identity {
    pub user: Option<String>,
    pub scopes: Vec<String>,
    pub context: Vec<String>,
    pub owns: BTreeMap<String, Vec<String>>,
}

/// Who is calling.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CallerEntry {
    /// The default is the name of the account that runs Callgate.
    user: Option<String>,
    /// The permissions that the user holds.
    scopes: Option<List<String>>,
    /// Flags that the deployment sets, such as `change-window`.
    context: Option<List<String>>,
    /// The user's own resources by kind, such as `account`.
    owns: Entries<String, List<String>>,
}

impl Identity {
    /// Replaces what `entry` sets.
    pub fn apply(&mut self, entry: &CallerEntry) {
        overlay_set!(self, entry: user);
        entry.scopes.iter().for_each(|scopes| self.scopes.clone_from(&scopes.0));
        entry.context.iter().for_each(|flags| self.context.clone_from(&flags.0));
        self.owns.extend(entry.owns.iter().map(|(kind, own)| (kind.clone(), own.to_vec())));
    }
}

/// The JSON Schema of a policy file, for editors.
pub fn json_schema() -> serde_json::Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<scope::Document>().to_value()
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
