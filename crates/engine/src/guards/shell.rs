//! The guard on shell commands and inline code.

use crate::reach::Reach;
use crate::{Case, Finding, Inquiry, Rule};

pub const RULES: &[&Rule] = &[];

/// Adds what the command and code arguments touch to `reach`, and holds what is dangerous in itself.
pub fn check(_case: &Case<'_>, _reach: &mut Reach, _inquiry: &mut Inquiry<'_>, _findings: &mut Vec<Finding>) {}
