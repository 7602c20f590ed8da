//! Tool calls. There is one way from here to the server, and it takes a permit.

use std::collections::VecDeque;
use std::sync::Arc;

use callgate_gate::{Held, Permit, Ruling};
use callgate_protocol::reply::{self, Code};
use callgate_protocol::{Edits, Id, Json, Message};
use serde_json::Value;

use super::Relay;
use super::route::Route;
use super::state::{Running, Stage};
use super::tool_call::{Dialect, Parked, ToolCall};

const NO_THREAD: &str = "Callgate could not start a thread for this call.";

impl Relay {
    pub(super) fn on_call(self: &Arc<Self>, message: &Message<'_>, id: &Id, route: &mut Route<'_>) {
        let call = match ToolCall::read(self, message.json, id, route.context.visitor) {
            Ok(call) => call,
            Err(cause) => return self.refuse_request(Some(id.clone()), Code::InvalidParams, &cause, route),
        };
        let admitted = self.state.lock().admit(id, Stage::Waiting, self.limit());
        if let Err(cause) = admitted {
            return route.answer(reply::error(Some(id), Code::Internal, &cause));
        }
        // Calls that wait only for a listing keep their order, as they would at a server that is sent them directly.
        let needs_listing = self.needs_listing(call.tool);
        let mut state = self.state.lock();
        if self.is_served() {
            state.latest = call.speaker.clone();
        }
        // Over HTTP calls have no order, and a busy caller would never leave the queue.
        if !needs_listing && (state.queued.is_none() || self.is_served()) {
            drop(state);
            return self.decide(call, route);
        }
        let is_first = state.queued.is_none();
        state.queued.get_or_insert_default().push_back(Parked::of(&call));
        drop(state);
        if is_first && !self.spawn(Self::list_and_decide) {
            self.state.lock().queued = None;
            self.turn_down(&call, NO_THREAD, route);
        }
    }

    fn list_and_decide(self: &Arc<Self>) {
        loop {
            let mut state = self.state.lock();
            let Some(parked) = state.queued.as_mut().and_then(VecDeque::pop_front) else { return state.queued = None };
            drop(state);
            parked.resume(self, |call, route| {
                self.list_tools_for(&call);
                self.decide(call, route);
            });
        }
    }

    /// Other messages wait for this thread, so whatever could take long is left to another.
    fn decide(self: &Arc<Self>, call: ToolCall<'_>, route: &mut Route<'_>) {
        if let Some(cause) = self.header_mismatch(&call) {
            let text = format!("Callgate refused this request, because {cause}.");
            return self.settle(&call.id, Some(reply::error(Some(&call.id), Code::HeaderMismatch, &text)), route);
        }
        if let Some((permit, restored)) = self.continuation(&call) {
            return self.forward(call, permit, restored, route);
        }
        let ruling = (!call.answers_question()).then(|| self.gate.check_at_once(call.request(self))).flatten();
        let waiting = match ruling {
            Some(Ruling::Ask(held)) if self.waits_for_answer(&call, &held) => Some(Ruling::Ask(held)),
            Some(ruling) => return self.conclude(call, ruling, route),
            None => None,
        };
        let parked = Parked::of(&call);
        if !self.spawn(move |relay| parked.resume(relay, |call, route| relay.decide_patiently(call, waiting, route))) {
            self.turn_down(&call, NO_THREAD, route);
        }
    }

    fn decide_patiently(self: &Arc<Self>, mut call: ToolCall<'_>, mut ruling: Option<Ruling>, route: &mut Route<'_>) {
        if let Some(rejection) = self.take_answer(&mut call) {
            return self.turn_down(&call, &rejection, route);
        }
        loop {
            if ruling.is_none() && self.is_cancelled(&call.id) {
                return self.settle(&call.id, None, route);
            }
            match ruling.take().unwrap_or_else(|| self.gate.check(call.request(self))) {
                Ruling::Ask(held) if self.waits_for_answer(&call, &held) => {
                    if let Err(refusal) = self.wait_for_answer(&held, &call) {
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
            Ruling::Refuse(refusal) if self.is_served() => self.turn_down(&call, &refusal.for_agent(), route),
            Ruling::Refuse(refusal) => self.turn_down(&call, &self.gate.refuse_with_dialog(&refusal), route),
            Ruling::Ask(held) => {
                let answer = self.input_required(&call, &held).unwrap_or_else(|| self.ask_elsewhere(&call, &held));
                self.settle(&call.id, Some(answer), route);
            }
        }
    }

    /// The answer to a call whose client cannot put the question.
    fn ask_elsewhere(&self, call: &ToolCall<'_>, held: &Held) -> String {
        match call.speaker.visitor.as_ref().map(|visitor| visitor.notice(held)) {
            Some((text, approval)) => call.dialect.notice(&call.id, &text, approval),
            None => call.dialect.refusal(&call.id, &self.gate.ask_in_dialog(held)),
        }
    }

    /// Only here is the tool's schema sure to be known.
    fn header_mismatch(&self, call: &ToolCall<'_>) -> Option<String> {
        let visitor = call.speaker.visitor.as_ref().filter(|_| call.dialect == Dialect::Stateless)?;
        let compare = |tool: &Value| visitor.mismatch(&tool["inputSchema"], call.params.get("arguments"));
        self.server.with_definition(call.tool, compare)?
    }

    fn forward(&self, call: ToolCall<'_>, permit: Permit, restored_before: Option<Value>, route: &mut Route<'_>) {
        let ToolCall { id, json, params, tool, arguments, speaker, dialect, mut edits, .. } = call;
        permit.forward(|restored, ticket| {
            let restored = restored.or(restored_before);
            if let Some((written, restored)) = params.get("arguments").zip(restored.as_ref()) {
                replace_changed_strings(written, restored, &mut edits);
            }
            let watched = self.watcher.get().and_then(|watcher| watcher.begin());
            let conversation = speaker.conversation;
            let running = Running { ticket, tool: tool.into(), conversation, arguments, restored, dialect, watched };
            let mut state = self.state.lock();
            // It may have been cancelled meanwhile, or failed because the server ended.
            let Some(open) = state.open.get_mut(&id).filter(|open| !open.cancelled) else {
                state.open.remove(&id);
                return;
            };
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
                && round.call.conversation == call.speaker.conversation
                && round.call.arguments == call.arguments
                && round.request_state.as_deref() == request_state
        })?;
        let round = state.rounds.remove(index)?;
        drop(state);
        responses.into_iter().flat_map(Json::members).for_each(|(_, response)| self.take_roots(response));
        let is_live = round.since.elapsed().as_secs() < self.gate.policy().settings.approvals.expiry_seconds.into();
        Some((self.gate.extend(&self.server, &round.call.ticket).filter(|_| is_live)?, round.call.restored))
    }

    pub(super) fn is_cancelled(&self, id: &Id) -> bool {
        self.state.lock().open.get(id).is_none_or(|open| open.cancelled)
    }

    fn turn_down(&self, call: &ToolCall<'_>, text: &str, route: &mut Route<'_>) {
        self.settle(&call.id, Some(call.dialect.refusal(&call.id, text)), route);
    }

    /// Ends a call that never reached the server.
    pub(super) fn settle(&self, id: &Id, answer: Option<String>, route: &mut Route<'_>) {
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
