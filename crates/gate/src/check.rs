//! The gate's entrances for a call.

use std::sync::Arc;

use callgate_engine::event::CallRecord;
use callgate_policy::catalogue::listed_bytes;
use callgate_policy::settings::general::Limits;
use serde_json::Value;

use crate::hearing::{Hearing, Progress};
use crate::{Gate, GateError, Party, Permit, Refusal, Result, Ruling, Server, Ticket};

/// One tool call.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub party: Party<'a>,
    pub server: &'a Server,
    pub tool: &'a str,
    /// An object, without [`REASON`](Self::REASON).
    pub arguments: &'a Value,
    pub reason: Option<&'a str>,
    /// What the agent said or thought on its way to this call. It can only count against the call.
    pub reasoning: Option<&'a str>,
    /// How sure the agent is, from 0 to 1. It can only count against the call.
    pub confidence: Option<f64>,
    /// The user's messages so far, if the client supplies them.
    pub messages: &'a [&'a str],
    /// Whoever wrote `messages` may vouch for the values in them.
    pub vouches: bool,
    /// The W3C trace context that the client sent.
    pub traceparent: Option<&'a str>,
    pub sighting: Sighting<'a>,
}

/// How the gate comes to see a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sighting<'a> {
    /// On its only way to the tool.
    Inline,
    /// From a hook, which may fire twice. Some hosts give the call an id.
    Hook(Option<&'a str>),
}

impl<'a> Request<'a> {
    /// The argument with which an agent answers a challenge. It is recorded and not forwarded.
    pub const REASON: &'static str = "callgate_reason";

    pub fn new(party: Party<'a>, server: &'a Server, tool: &'a str, arguments: &'a Value) -> Self {
        Self {
            party,
            server,
            tool,
            arguments,
            reason: None,
            reasoning: None,
            confidence: None,
            messages: &[],
            vouches: true,
            traceparent: None,
            sighting: Sighting::Inline,
        }
    }
}

impl Gate {
    /// Decides a call and records the decision. It may wait for a name lookup or a walk over a folder.
    pub fn check(&self, request: Request<'_>) -> Ruling {
        self.hear(request).and_then(|mut hearing| hearing.run(Hearing::record)).unwrap_or_else(failed)
    }

    /// As [`check`](Self::check), but gives up instead of waiting, with no decision recorded.
    pub fn check_at_once(&self, request: Request<'_>) -> Option<Ruling> {
        self.hear(request)
            .and_then(|mut hearing| hearing.run_at_once(Hearing::record))
            .map_or_else(|cause| Some(failed(cause)), Progress::concluded)
    }

    /// Lets a call go on for which the server asked for more input. `None` if it must be decided again, because its
    /// conversation was stopped, all calls were, its tool withheld, or the policy edited.
    pub fn extend(&self, server: &Server, ticket: &Ticket) -> Option<Permit> {
        let (tools, withheld) = server.tool(self, &ticket.0.tools.tool.name);
        let is_free = self.with_state(&ticket.0.conversation.name, |state| state.breaker.quarantine.is_none()).ok()?;
        let is_free = is_free && !self.is_stopped().ok()?;
        let is_unchanged = withheld.is_empty() && Arc::ptr_eq(&tools.rulebook, &ticket.0.tools.rulebook);
        (is_free && is_unchanged).then(|| Permit { restored: None, ticket: ticket.clone() })
    }

    /// What the log and its questions know exactly this call by.
    pub fn digest(&self, request: Request<'_>) -> Result<String> {
        let Request { party, server, tool, arguments, .. } = request;
        let (tools, workspace) = (server.tool(self, tool).0, server.workspace());
        let call = callgate_engine::Call::new(&tools.tool, arguments, party.caller(&tools.rulebook), &workspace, 0);
        Ok(call.digest(self.key()?))
    }

    /// Decides a call as its conversation stands, and records nothing.
    pub fn rehearse(&self, request: Request<'_>) -> Result<CallRecord> {
        let mut hearing = self.hear(request)?;
        hearing.dry = true;
        hearing.run(|_, _, _, decision| Ok(Some(decision.record)))
    }

    /// For a hook that learns the result of a call which another process decided.
    ///
    /// `prompter` names a host that puts an `ask` to the person itself, and reports a result only if they approved.
    pub fn resume(&self, request: Request<'_>, prompter: Option<&str>) -> Result<Ticket> {
        let mut hearing = self.hear(request)?;
        hearing.ran = true;
        hearing.run(|hearing, ledger, conversation, decision| hearing.resume(ledger, conversation, decision, prompter))
    }

    fn hear<'a>(&'a self, request: Request<'a>) -> Result<Hearing<'a>> {
        // A lowered limit on messages is not meant to refuse a short list.
        let (size, usual) = (listed_bytes(request.arguments), Limits::default().message_bytes);
        if size > usual && size > self.policy().settings.limits.message_bytes {
            return Err(GateError::Inapplicable(
                "its arguments hold too many values to check (limits.message_bytes)".into(),
            ));
        }
        Ok(Hearing::new(self, request))
    }
}

fn failed(cause: GateError) -> Ruling {
    Ruling::Refuse(Refusal::Failure { cause, ran: false })
}
