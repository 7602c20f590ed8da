//! What the gate answers to a call.

use std::sync::Arc;

use callgate_engine::event::{CallRecord, Seq};
use callgate_engine::{Finding, Timestamp, flow};
use callgate_store::EventId;
use serde_json::Value;

use crate::GateError;
use crate::ledger::Owned;
use crate::overlap::Position;
use crate::restore::Place;
use crate::server::Tools;

#[must_use]
pub enum Ruling {
    Run(Permit),
    /// A person must decide. Once they approve, the same call runs.
    Ask(Box<Held>),
    Refuse(Refusal),
}

/// A recorded call that did not run.
#[derive(Debug, Clone)]
pub struct Held {
    pub id: EventId,
    pub conversation: String,
    pub seq: Seq,
    pub at: Timestamp,
    pub call: CallRecord,
}

/// Why a call does not run, or its result is not delivered.
#[derive(Debug)]
pub enum Refusal {
    /// The verdict is `challenge`, `deny` or `quarantine`.
    Call(Box<Held>),
    /// The call has run, but its result is withheld.
    Result { id: EventId, findings: Vec<Finding> },
    /// The gate could not do its job.
    Failure { cause: GateError, ran: bool },
}

/// Leave to run one call. Only the gate makes one, and forwarding uses it up.
///
/// ```compile_fail
/// fn twice(permit: callgate_gate::Permit) {
///     permit.forward(|_, _| ());
///     permit.forward(|_, _| ());
/// }
/// ```
#[must_use]
pub struct Permit {
    pub(crate) restored: Option<Value>,
    pub(crate) ticket: Ticket,
}

impl Permit {
    /// Runs `send`, which hands the call over.
    ///
    /// `send` gets the arguments to use in place of the agent's, if masked secrets were restored in them, and the
    /// ticket with which to screen the result.
    pub fn forward<T>(self, send: impl FnOnce(Option<Value>, Ticket) -> T) -> T {
        send(self.restored, self.ticket)
    }
}

/// Where a coming result is from.
#[derive(Clone)]
pub struct Ticket(pub(crate) Arc<Source>);

pub(crate) struct Source {
    pub(crate) conversation: Owned,
    /// `None` for text that answers no call.
    pub(crate) call: Option<Position>,
    pub(crate) tools: Arc<Tools>,
    pub(crate) origin: flow::Origin,
    pub(crate) places: Vec<Place>,
    /// The secrets that were restored in the call.
    pub(crate) restored: Vec<String>,
    pub(crate) reach: callgate_engine::reach::Reach,
    /// It does not come from a hook.
    pub(crate) is_inline: bool,
    /// A hook that fires twice has already recorded this result.
    pub(crate) repeated: bool,
}
