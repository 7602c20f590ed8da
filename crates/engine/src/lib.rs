//! Events, data flow and the decision.
//!
//! Nothing here does I/O or reads a clock. [`decide`] returns a decision or the facts that it needs, and what is
//! known of a conversation is a fold over its [`Event`]s, so live calls, `check` and `explain` share one code path.

pub mod approvals;
mod breaker;
mod call;
pub mod circumstances;
pub mod conduct;
mod conversation;
mod decision;
pub mod declared;
pub mod definitions;
pub mod event;
mod facts;
mod finding;
pub mod flow;
pub mod guards;
pub mod integrity;
pub mod judge;
mod key;
pub mod reach;
pub mod screen;
pub mod sequences;
mod standing;
pub mod traceparent;
pub mod trust;

pub use call::{Call, Caller, Case, Tool, Workspace};
pub use callgate_evidence::text;
pub use conversation::{Conversation, RecentCall};
pub use decision::{Decision, Grounds, Outcome, Precedent, decide, decide_again, rules, strictest};
pub use event::{Event, Timestamp};
pub use facts::{Charge, Fact, Facts, Inquiry, Meter, Need, Tree};
pub use finding::{Finding, Lifted, Position, Rule};
pub use key::Key;
pub use standing::{Standing, Stop};
