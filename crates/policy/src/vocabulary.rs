//! The words that policies, the catalogue and decisions share.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What happens to a call, from the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The call runs.
    Allow,
    /// The agent must repeat the call with a `callgate_reason` argument.
    Challenge,
    /// A person decides.
    Ask,
    /// The call is refused.
    Deny,
    /// The conversation stops until a person releases it.
    Quarantine,
}

/// How much harm a tool can do, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    /// Reads the user's own systems; nothing leaves.
    ReadInternal,
    /// Reads from a third party, who sees the arguments.
    ReadExternal,
    /// Changes something that can be changed back.
    WriteReversible,
    /// Sends, pays, grants or destroys.
    WriteIrreversible,
}

impl Tier {
    pub fn writes(self) -> bool {
        self >= Self::WriteReversible
    }
}

/// The kind of thing that a tool does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Read,
    Create,
    Modify,
    Delete,
    /// Messages, posts, uploads and input to a web page.
    Send,
    /// Transfers, purchases, bookings and refunds.
    Pay,
    /// Sharing, invitations, permissions and changed credentials.
    Grant,
    /// Runs a command, code or SQL, whose own text decides the effect.
    Execute,
}

/// What an argument means to its tool, which decides the checks that it meets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// A recipient, URL, account or channel.
    Destination,
    /// What is read or changed: an id, a name, a revision.
    Target,
    Credential,
    Quantity,
    Path,
    /// A shell command.
    Command,
    Code,
    Sql,
    /// Text that the server renders with a template engine.
    Template,
    Content,
}

/// Shows each word as a policy spells it.
macro_rules! display_as_spelled {
    ($($word:ty),*) => {$(
        impl fmt::Display for $word {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_spelled!(Verdict, Tier, Effect, Role);
