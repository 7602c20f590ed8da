//! The policy language and the tool catalogue.
//!
//! A [`Policy`] is parsed from text and resolved, once per tool, into a [`ToolPolicy`].
//! The [`catalogue`] says what a tool and its arguments are when the policy does not.

pub mod catalogue;
pub mod condition;
mod diagnostic;
mod guidance;
pub mod language;
pub mod lint;
mod load;
mod resolve;
pub mod settings;
#[cfg(test)]
mod tests;
mod transcript;
mod vocabulary;

pub use diagnostic::{Diagnostic, PolicyError};
pub use language::{Identity, Profile, Risk, json_schema};
pub use load::Policy;
pub use resolve::{Allowance, ToolPolicy};
pub use transcript::Transcripts;
pub use vocabulary::{Effect, Role, Tier, Verdict};
