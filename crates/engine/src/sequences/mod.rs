//! Built-in rules on runs of calls that are harmless one by one.

use serde::{Deserialize, Serialize};

use crate::event::{Event, Seq};
use crate::reach::Reach;
use crate::{Case, Finding, Rule};

pub const RULES: &[&Rule] = &[];

/// What these rules remember of one call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {}

impl Marks {
    pub fn is_empty(&self) -> bool {
        true
    }
}

/// The marks of a conversation's calls so far.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trail {}

impl Trail {
    pub fn absorb(&mut self, _seq: Seq, _event: &Event) {}
}

pub fn check(_case: &Case<'_>, _reach: &Reach, _findings: &mut Vec<Finding>) -> Marks {
    Marks {}
}
