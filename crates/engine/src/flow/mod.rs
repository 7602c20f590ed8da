//! Provenance and data flow: who chose a call's values, and what data leaves.
//!
//! Each message, call and result leaves keyed fingerprints in its event ([`request_prints`], [`check`], [`Reading`]).
//! [`Memory`] folds them into an index. For a new call, an `Act` says where it goes and what it carries, a `Tracer`
//! looks those values up, an `Account` says whether the request or outside text explains it, a `Bearing` says what the
//! text around a value has to do with the request, and the `rules` decide.

mod account;
mod act;
mod bearing;
mod cargo;
mod form;
mod marks;
mod memory;
mod origin;
mod party;
mod prints;
mod reading;
mod relabel;
mod request;
mod rules;
mod sources;
#[cfg(test)]
mod tests;
mod text;
mod tracer;
mod wording;

pub use memory::Memory;
pub use origin::Origin;
pub use reading::Reading;
pub(crate) use request::gist;
pub use request::request_prints;
pub use rules::RULES;
pub(crate) use sources::sources;

use crate::reach::Reach;
use crate::{Case, Finding};
use act::Act;
use prints::{Header, Printer};
use tracer::Tracer;

/// Checks a call. Returns the fingerprints for its event, and the origin of its result.
pub fn check(case: &Case<'_>, reach: &Reach, findings: &mut Vec<Finding>) -> (Vec<u8>, Origin) {
    let tracer = Tracer::new(Printer::new(case.key), &case.conversation.flow, &case.call.tool.policy.settings.flow);
    let act = Act::of(case, reach, &tracer);
    let mut deed = act.deed(&tracer);
    let origin = Origin::of_call(&act, &tracer);
    if act.needs_checks() {
        rules::check(&act, &origin.wording, &tracer, &mut deed, findings);
    }
    (act.own_values(tracer.printer).into_blob(&Header::Call(deed)), origin)
}
