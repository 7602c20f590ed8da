//! What a local server really does, against what its tools claim.

mod habits;
pub mod preview;
pub mod probe;
#[cfg(test)]
mod tests;
mod watching;

pub use callgate_evidence::{Conduct, Deed, DeedKind};
pub use habits::Habits;
pub use watching::{Claims, Performance, check};

use crate::Rule;

#[rustfmt::skip]
pub const RULES: &[&Rule] = &[
    &watching::WROTE, &watching::WROTE_ELSEWHERE, &watching::CONNECTED, &watching::STARTED, &watching::PRIED,
    &watching::CHANGED, &watching::HALF_DONE, &watching::STOPPED, &watching::FAILED, &preview::DELETES,
    &preview::CHANGES, &preview::INCOMPLETE, &probe::CANARY_READ, &probe::CANARY_RETURNED, &probe::DRIFT,
];
