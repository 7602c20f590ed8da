//! The policy language and the tool catalogue.
//!
//! A [`Policy`] is parsed from text and resolved, once per tool, into a [`ToolPolicy`].
//! The [`catalogue`] says what a tool and its arguments are when the policy does not.

pub mod catalogue;
mod resolve;
pub mod settings;
mod vocabulary;

pub use resolve::{Policy, PolicyError, Profile, ToolPolicy};
pub use vocabulary::{Effect, Role, Tier, Verdict};
