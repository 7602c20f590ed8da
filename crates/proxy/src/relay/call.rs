//! Tool calls. There is one way from here to the server, and it takes a permit.

use std::sync::Arc;

use callgate_gate::{Party, Permit, Request, Ruling};
use callgate_protocol::reply::{self, Code};
use callgate_protocol::{Document, Edits, Id, Json, Message, reject_other_case};
use serde_json::Value;

use super::client::{CONVERSATION, without_own_meta};
use super::route::Route;
use super::state::{Running, Stage};
use super::{Relay, Side};

pub(super) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const PARENT: &str = "callgate/parent";
const USER_MESSAGES: &str = "callgate/userMessages";

/// The form in which a client expects to hear that its call failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Session,
    /// It asked for a task, and cannot read a tool result in its place.
    Task,
    Stateless,
}

impl Dialect {
    pub(super) fn refusal(self, id: &Id, text: &str) -> String {
        match self {
            Self::Task => reply::error(Some(id), Code::Refused, text),
            _ => reply::tool_error(id, text, self == Self::Stateless),
        }
    }
}

/// A `tools/call` request.
pub(super) struct ToolCall<'d> {
    pub(super) id: Id,
    json: Json<'d>,
    pub(super) params: Json<'d>,
    pub(super) meta: Option<Json<'d>>,
    pub(super) tool: &'d str,
    pub(super) arguments: Value,
    reason: Option<String>,
    messages: Vec<&'d str>,
    pub(super) dialect: Dialect,
    pub(super) edits: Edits,
}

impl<'d> ToolCall<'d> {
    fn read(json: Json<'d>, id: &Id) -> Result<Self, String> {
        let params = json.get("params").filter(|params| params.is_object()).ok_or("a tool call needs `params`")?;
        let keys = params.members().map(|(key, _)| key);
        reject_other_case(keys, &["name", "arguments", "_meta", "task", "requestState", "inputResponses"])
            .map_err(|invalid| invalid.to_string())?;
        let tool = params.text("name").ok_or("a tool call needs a `name`")?;
        let (meta, mut edits) = (params.get("_meta"), without_own_meta(Some(params)));
        let (mut arguments, mut reason) = (serde_json::Map::new(), None);
        if let Some(given) = params.get("arguments").filter(|given| !given.is_null()) {
            let Value::Object(members) = given.to_value() else { return Err("`arguments` must be an object".into()) };
            arguments = members;
            if let Some(value) = arguments.shift_remove(Request::REASON) {
                reason = value.as_str().map(str::trim).filter(|reason| !reason.is_empty()).map(String::from);
                edits.retain_members(given, |key| key != Request::REASON);
            }
        }
        let own = |key| meta.and_then(|meta| meta.get(key)).filter(|value| !value.is_null());
        if let Some(key) =
            [CONVERSATION, PARENT].into_iter().find(|key| own(key).is_some_and(|name| name.as_str().is_none()))
        {
            return Err(format!("`{key}` must be a string"));
        }
        let messages = match own(USER_MESSAGES) {
            Some(list) => list.items().map(Json::as_str).collect::<Option<_>>().filter(|_| list.is_array()),
            None => Some(Vec::new()),
        };
        let messages = messages.ok_or_else(|| format!("`{USER_MESSAGES}` must be a list of strings"))?;
        let dialect = match (own(PROTOCOL_VERSION), params.get("task")) {
            (Some(_), _) => Dialect::Stateless,
            (None, Some(task)) if task.is_object() => Dialect::Task,
            _ => Dialect::Session,
        };
        Ok(Self {
            id: id.clone(),
            json,
            params,
            meta,
            tool,
            arguments: arguments.into(),
            reason,
            messages,
            dialect,
            edits,
        })
    }

    fn request<'a>(&'a self, relay: &'a Relay) -> Request<'a> {
        let name = |key| self.meta.and_then(|meta| meta.text(key)).filter(|name| !name.is_empty());
        let party = Party { conversation: name(CONVERSATION), parent: name(PARENT), ..Party::of(&relay.host) };
        let request = Request::new(party, &relay.server, self.tool, &self.arguments);
        Request { reason: self.reason.as_deref(), messages: &self.messages, ..request }
    }
}

impl Relay {
    pub(super) fn on_call(self: &Arc<Self>, message: &Message<'_>, id: &Id, route: &mut Route<'_>) {
        let call = match ToolCall::read(message.json, id) {
            Ok(call) => call,
            Err(cause) => return self.refuse_request(Some(id.clone()), Code::InvalidParams, &cause, route),
        };
        let admitted = self.state.lock().admit(id, Stage::Waiting, self.limit());
        if let Err(cause) = admitted {
            return route.answer(reply::error(Some(id), Code::Internal, &cause));
        }
        if let Some((permit, restored)) = self.continuation(&call) {
            return self.forward(call, permit, restored, route);
        }
        // Only this thread may go on at once, so whatever could wait is left to another.
        let is_prompt = !self.needs_listing(call.tool) && !call.answers_question();
        let ruling = is_prompt.then(|| self.gate.check_at_once(call.request(self))).flatten();
        let waiting = match ruling {
            Some(Ruling::Ask(held)) if self.waits_for_answer(&call) => Some(Ruling::Ask(held)),
            Some(ruling) => return self.conclude(call, ruling, route),
            None => None,
        };
        let (source, id) = (message.json.source().to_owned(), id.clone());
        let started = self.spawn(move |relay| {
            if let Ok(document) = Document::parse(source.as_bytes(), usize::MAX)
                && let Ok(call) = ToolCall::read(document.root(), &id)
            {
                relay.decide_patiently(call, waiting);
            }
        });
        if !started {
            self.turn_down(&call, "Callgate could not start a thread for this call.", route);
        }
    }

    fn decide_patiently(self: &Arc<Self>, mut call: ToolCall<'_>, mut ruling: Option<Ruling>) {
        let route = &mut Route::single(self, Side::Client, None);
        if let Some(rejection) = self.take_answer(&mut call) {
            return self.turn_down(&call, &rejection, route);
        }
        self.list_tools_for(&call);
        loop {
            if ruling.is_none() && self.is_cancelled(&call.id) {
                return self.settle(&call.id, None, route);
            }
            match ruling.take().unwrap_or_else(|| self.gate.check(call.request(self))) {
                Ruling::Ask(held) if self.waits_for_answer(&call) => {
                    if let Err(refusal) = self.wait_for_answer(&held, &call.id) {
                        return self.turn_down(&call, &refusal, route);
                    }
                }
                ruling => return self.conclude(call, ruling, route),
            }
        }
    }

    fn conclude(&self, call: ToolCall<'_>, ruling: Ruling, route: &mut Route<'_>) {
        match ruling {
            Ruling::Run(permit) => self.forward(call, permit, None, route),
            Ruling::Refuse(refusal) => self.turn_down(&call, &self.gate.refuse_with_dialog(&refusal), route),
            Ruling::Ask(held) => match self.input_required(&call, &held) {
                Some(question) => self.settle(&call.id, Some(question), route),
                None => self.turn_down(&call, &self.gate.ask_in_dialog(&held), route),
            },
        }
    }

    fn forward(&self, call: ToolCall<'_>, permit: Permit, restored_before: Option<Value>, route: &mut Route<'_>) {
        let ToolCall { id, json, params, tool, arguments, dialect, mut edits, .. } = call;
        permit.forward(|restored, ticket| {
            let restored = restored.or(restored_before);
            if let Some((written, restored)) = params.get("arguments").zip(restored.as_ref()) {
                replace_changed_strings(written, restored, &mut edits);
            }
            let watched = self.watcher.get().and_then(crate::watch::Watcher::begin);
            let running = Running { ticket, tool: tool.into(), arguments, restored, dialect, watched };
            let mut state = self.state.lock();
            // It is gone if the server has ended meanwhile, and the client has been told.
            let Some(open) = state.open.get_mut(&id) else { return };
            open.stage = Stage::Running(Box::new(running));
            drop(state);
            route.pass(edits.apply(json));
        });
        self.settled.notify_all();
    }

    /// A retry that carries the input which the server asked for is the same call, already decided and counted.
    fn continuation(&self, call: &ToolCall<'_>) -> Option<(Permit, Option<Value>)> {
        let (request_state, responses) = (call.params.text("requestState"), call.params.get("inputResponses"));
        if request_state.is_none() && responses.is_none() {
            return None;
        }
        let mut state = self.state.lock();
        let index = state.rounds.iter().position(|round| {
            round.call.tool == call.tool
                && round.call.arguments == call.arguments
                && round.request_state.as_deref() == request_state
        })?;
        let round = state.rounds.remove(index)?;
        drop(state);
        responses.into_iter().flat_map(Json::members).for_each(|(_, response)| self.take_roots(response));
        let is_live = round.since.elapsed().as_secs() < self.gate.policy().settings.approvals.expiry_seconds.into();
        Some((self.gate.extend(&round.call.ticket).filter(|_| is_live)?, round.call.restored))
    }

    pub(super) fn is_cancelled(&self, id: &Id) -> bool {
        self.state.lock().open.get(id).is_none_or(|open| open.cancelled)
    }

    fn turn_down(&self, call: &ToolCall<'_>, text: &str, route: &mut Route<'_>) {
        self.settle(&call.id, Some(call.dialect.refusal(&call.id, text)), route);
    }

    /// Ends a call that never reached the server.
    fn settle(&self, id: &Id, answer: Option<String>, route: &mut Route<'_>) {
        let open = self.state.lock().open.remove(id);
        if let Some(answer) = answer.filter(|_| open.is_some_and(|open| !open.cancelled)) {
            route.answer(answer);
        }
        self.settled.notify_all();
    }
}

/// Numbers and spacing stay as the client wrote them.
fn replace_changed_strings(written: Json<'_>, wanted: &Value, edits: &mut Edits) {
    if let Some(text) = wanted.as_str().filter(|text| written.as_str().is_some_and(|before| before != *text)) {
        edits.replace_text(written, text);
    }
    written.items().enumerate().for_each(|(index, item)| replace_changed_strings(item, &wanted[index], edits));
    written.members().for_each(|(key, member)| replace_changed_strings(member, &wanted[key], edits));
}
