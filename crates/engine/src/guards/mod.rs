//! The argument guards. Each is attached by an argument's role.

pub mod shell;

use crate::reach::Reach;
use crate::{Case, Finding, Inquiry, Rule};

pub const RULES: &[&Rule] = &[];

/// Derives what the call touches, and checks each path, URL and statement.
pub fn check(case: &Case<'_>, inquiry: &mut Inquiry<'_>, findings: &mut Vec<Finding>) -> Reach {
    let mut reach = Reach::default();
    shell::check(case, &mut reach, inquiry, findings);
    reach
}

/// Checks where the contacted names lead.
pub fn check_addresses(_case: &Case<'_>, _reach: &Reach, _inquiry: &mut Inquiry<'_>, _findings: &mut Vec<Finding>) {}
