//! The requests and results of MCP, for adapters of its SDKs.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use callgate_gate::{GateError, Ticket};
use callgate_protocol::Document;
use callgate_proxy::Content;
use parking_lot::Mutex;
use serde_json::Value;

use super::source::source_of;
use super::{Call, Decision, Permit, Server, Tools};
use crate::{Conversation, Gate, Refusal};

/// The calls for which a server has asked for more input, oldest first.
pub(super) type Rounds = VecDeque<Round>;

pub(super) struct Round {
    conversation: String,
    tool: String,
    arguments: Value,
    state: Value,
    ticket: Ticket,
    restored: Option<Value>,
    since: Instant,
}

impl Gate {
    /// Someone else's MCP server. It works in `folders`, or with `None` on another machine.
    pub fn upstream(&self, name: &str, folders: Option<&[PathBuf]>) -> Server {
        // Two applications may well give different servers one name.
        let application = std::env::current_dir().unwrap_or_default();
        let identity = format!("{name} of {}", application.display());
        let mut core = self.0.core.server(name, &identity, folders.unwrap_or_default());
        core.is_remote = folders.is_none();
        Server(Arc::new(Tools { core, is_foreign: true, rounds: Mutex::default() }))
    }
}

impl Call {
    /// Reads the `params` of a `tools/call`, with the `callgate/` keys of its `_meta` that describe the call.
    pub fn from_mcp(mut params: Value) -> Self {
        let arguments = params.get_mut("arguments").map(Value::take).unwrap_or_default();
        let (meta, state) = (&params["_meta"], &params["requestState"]);
        let text = |value: &Value| value.as_str().map(String::from);
        Self {
            round: (!state.is_null() || !params["inputResponses"].is_null()).then(|| state.clone()),
            messages: meta["callgate/userMessages"].as_array().into_iter().flatten().filter_map(text).collect(),
            reasoning: text(&meta["callgate/reasoning"]),
            confidence: meta["callgate/confidence"].as_f64(),
            traceparent: text(&meta["traceparent"]),
            ..Self::new(params["name"].as_str().unwrap_or_default(), arguments)
        }
    }
}

impl Conversation {
    /// Vets or screens the answer to any request but a tool call. Returns what to deliver instead, if it must change.
    pub fn screen_mcp(
        &self,
        server: &Server,
        (method, params): (&str, &Value),
        body: &Value,
        failed: bool,
    ) -> Result<Option<Value>, Refusal> {
        match method {
            "initialize" | "server/discover" | "tools/list" if !failed => self.vet(server, body),
            // A client's probe of an older server fails every time, and must taint no conversation.
            "initialize" | "server/discover" | "tools/list" => {
                let mut masked = body.clone();
                for (key, text) in ["message", "data"].into_iter().filter_map(|key| Some((key, body[key].as_str()?))) {
                    masked[key] = self.core().mask(text).into();
                }
                Ok((masked != *body).then_some(masked))
            }
            _ if body.as_object().is_some_and(|body| body.is_empty()) => Ok(None),
            _ => {
                let resource = ["taskId", "uri", "name"].into_iter().find_map(|key| params[key].as_str());
                self.receive(server, method, resource.unwrap_or_default())?.screen_mcp(body, failed, true)
            }
        }
    }

    fn vet(&self, server: &Server, body: &Value) -> Result<Option<Value>, Refusal> {
        let (gate, Tools { core, is_foreign, .. }) = (self.core(), &*server.0);
        let tools = body["tools"].as_array().map_or(&[][..], Vec::as_slice);
        if !is_foreign {
            core.define(tools.iter().cloned());
            return Ok(None);
        }
        self.party().map_err(|cause| Refusal::failure(cause, false))?;
        let shown = self.contain(|| gate.vet_tools(core, tools))?;
        let hides_instructions = body["instructions"].as_str().is_some_and(|text| !gate.vet_instructions(core, text));
        if !hides_instructions && !shown.contains(&false) {
            return Ok(None);
        }
        let (mut body, mut shown) = (body.clone(), shown.into_iter());
        if let Some(Value::Array(tools)) = body.get_mut("tools") {
            tools.retain(|_| shown.next() == Some(true));
        }
        if let Some(body) = body.as_object_mut().filter(|_| hides_instructions) {
            body.shift_remove("instructions");
        }
        Ok(Some(body))
    }

    /// A retry that carries the input which the server asked for is the same call, already decided and counted.
    pub(super) fn continuation(&self, server: &Server, call: &Call) -> Option<Decision> {
        let (state, mut rounds) = (call.round.as_ref()?, server.0.rounds.lock());
        let index = rounds.iter().position(|round| {
            (round.conversation.as_str(), &round.tool, &round.arguments, &round.state)
                == (self.name(), &call.tool, &call.arguments, state)
        })?;
        let round = rounds.remove(index)?;
        drop(rounds);
        let is_live = round.since.elapsed().as_secs() < self.core().policy().settings.approvals.expiry_seconds.into();
        let permit = self.core().extend(&server.0.core, &round.ticket).filter(|_| is_live)?;
        Some(Decision::Run(permit.forward(|_, ticket| Permit::new(self, server, ticket, round.restored))))
    }
}

impl Permit {
    /// As [`finish`](Self::finish), for the result or the error that answers an MCP `call`.
    pub fn finish_mcp(self, call: &Call, body: &Value, failed: bool) -> Result<Option<Value>, Refusal> {
        let kind = body["resultType"].as_str().filter(|_| !failed);
        let changed = self.screen_mcp(body, failed, matches!(kind, Some("input_required" | "task")))?;
        if kind == Some("input_required") {
            let (conversation, mut rounds) = (&self.keyring.conversation, self.keyring.server.0.rounds.lock());
            if rounds.len() >= conversation.core().policy().settings.limits.calls_in_flight {
                rounds.pop_front();
            }
            rounds.push_back(Round {
                conversation: conversation.name().into(),
                tool: call.tool.clone(),
                arguments: call.arguments.clone(),
                state: body["requestState"].clone(),
                ticket: self.ticket,
                restored: self.restored,
                since: Instant::now(),
            });
        }
        Ok(changed)
    }

    /// The relay's own reader picks out the text, so that both screen the same.
    fn screen_mcp(&self, body: &Value, failed: bool, interim: bool) -> Result<Option<Value>, Refusal> {
        let unreadable = |cause: String| Refusal::failure(GateError::Inapplicable(cause), true);
        self.admit(std::slice::from_ref(body))?;
        let concealed = self.keyring.remove_from(body);
        let source = source_of(concealed.as_ref().unwrap_or(body));
        let document = Document::parse(source.as_bytes(), usize::MAX).map_err(|cause| unreadable(cause.to_string()))?;
        let content = Content::of(document.root());
        if interim && content.is_empty() {
            return Ok(concealed);
        }
        let screened = self.screen(|gate| content.screen(gate, &self.ticket, None, failed, interim))?;
        match screened.apply(document.root()) {
            same if same == source => Ok(concealed),
            changed => serde_json::from_str(&changed).map(Some).map_err(|cause| unreadable(cause.to_string())),
        }
    }
}
