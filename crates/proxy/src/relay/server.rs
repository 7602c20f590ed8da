//! Messages from the server.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use callgate_gate::{Refusal, Ticket};
use callgate_protocol::reply::{self, Code};
use callgate_protocol::{Edits, Id, Json, Kind, Message, Remains, reject_other_case};

use super::content::Content;
use super::route::Route;
use super::state::{Relayed, Round, Running, Stage, keep_latest};
use super::tool_call::Dialect;
use super::{Relay, Side};

/// The fields of a result that the relay vets by name.
const VETTED_FIELDS: [&str; 2] = ["tools", "instructions"];

/// These notifications are many and reach no model, so they are masked but not recorded.
const SIGNALS: [&str; 5] = [
    "notifications/progress",
    "notifications/message",
    "notifications/cancelled",
    "notifications/resources/updated",
    "notifications/subscriptions/acknowledged",
];

impl Relay {
    pub(super) fn on_server_message(self: &Arc<Self>, message: &Message<'_>, route: &mut Route<'_>) {
        match &message.kind {
            Kind::Response { id: Some(id), body, failed } => {
                self.on_server_response(message, id, *body, *failed, route)
            }
            Kind::Response { id: None, body, .. } => route.pass(self.mask(*body).apply(message.json)),
            Kind::Request { id: Some(id), method, params } => {
                self.on_server_request(message, id, method, *params, route)
            }
            Kind::Request { id: None, method, params } => self.on_server_notification(message, method, *params, route),
        }
    }

    fn on_server_response(
        self: &Arc<Self>,
        message: &Message<'_>,
        id: &Id,
        body: Json<'_>,
        failed: bool,
        route: &mut Route<'_>,
    ) {
        let mut state = self.state.lock();
        let closed = state.close(id);
        if !matches!(closed, Some((_, Stage::Running(_)))) {
            self.watcher.get().inspect(|watcher| watcher.catch_up());
        }
        let Some((id, stage)) = closed else {
            let own = state.own.remove(&(Side::Server, id.clone()));
            drop(state);
            return match own {
                Some(own) if !failed => drop(own.send(body.to_value())),
                Some(_) => {}
                None => self.gate.notify("dropped an answer from the server, because no request has its id"),
            };
        };
        drop(state);
        let (dialect, screened) = match stage {
            Stage::Running(call) => (call.dialect, self.on_result(call, body, failed)),
            Stage::Relayed(request) => (Dialect::Task, self.on_answer(&request, body, failed)),
            Stage::Waiting => return,
        };
        route.pass(match screened {
            Ok(edits) => edits.apply(message.json),
            Err(text) => Cow::Owned(dialect.refusal(&id, &text)),
        });
        self.settled.notify_all();
    }

    fn on_result(&self, mut call: Box<Running>, result: Json<'_>, failed: bool) -> Result<Edits, String> {
        let kind = result.text("resultType").filter(|_| !failed);
        let task =
            result.get("task").or(Some(result).filter(|_| kind == Some("task"))).and_then(|task| task.text("taskId"));
        let interim = task.is_some() || kind == Some("input_required");
        let conduct = call.watched.take().map(crate::watch::Watched::finish);
        let edits = Content::of(result)
            .screen(&self.gate, &call.ticket, conduct.as_ref().map(|conduct| (&*self.server, conduct)), failed, interim)
            .map_err(|refusal| refusal.for_agent())?;
        if let Some(task) = task {
            self.note_task(task);
            keep_latest(&mut self.state.lock().tasks, (task.into(), call.ticket), self.limit());
        } else if interim {
            let round =
                Round { call, request_state: result.text("requestState").map(String::from), since: Instant::now() };
            keep_latest(&mut self.state.lock().rounds, round, self.limit());
        }
        Ok(edits)
    }

    /// The answer to anything but a tool call. Unknown methods are screened like the known ones.
    fn on_answer(self: &Arc<Self>, request: &Relayed, body: Json<'_>, failed: bool) -> Result<Edits, String> {
        let mut edits = Edits::default();
        match request.method.as_str() {
            "initialize" | "server/discover" | "tools/list" if failed => edits = self.mask(body),
            "initialize" | "server/discover" | "tools/list" => {
                reject_other_case(body.members().map(|(key, _)| key), &VETTED_FIELDS)
                    .map_err(|invalid| format!("Callgate dropped the server's answer, because {invalid}."))?;
                self.vet_instructions(body, &mut edits);
                self.vet_tools(body, &request.speaker, &mut edits);
            }
            method => {
                let is_done = method == "tasks/result" || body.get("result").is_some();
                edits = self.screen_unasked(request, body, failed, !is_done).map_err(|refusal| refusal.for_agent())?;
                if method == "tasks/list" {
                    self.vet_tasks(body, &request.speaker, &mut edits);
                }
            }
        }
        Ok(edits)
    }

    fn on_server_request(
        &self,
        message: &Message<'_>,
        id: &Id,
        method: &str,
        params: Option<Json<'_>>,
        route: &mut Route<'_>,
    ) {
        let state = self.state.lock();
        let fault = match state.is_open(Side::Server, id) {
            true => Some("its id is still in use"),
            false => (state.server_open.len() >= self.limit()).then_some("too many of its requests are open"),
        };
        drop(state);
        if let Some(cause) = fault {
            let remains = vec![Remains::request(Some(id.clone()))];
            return self.refuse(Side::Server, method.as_bytes(), remains, Code::InvalidRequest, cause, route);
        }
        // A form is for the person, not the model, and its sign-in links must work.
        let screened = match params.filter(|_| method != "elicitation/create") {
            Some(params) => self.screen_unasked(&self.unasked(method, params), params, false, true),
            None => Ok(Edits::default()),
        };
        match screened {
            Ok(edits) => {
                self.state.lock().server_open.insert(id.clone(), method == "roots/list");
                route.pass(edits.apply(message.json));
            }
            Err(refusal) => route.answer(reply::error(Some(id), Code::Refused, &refusal.for_agent())),
        }
    }

    fn on_server_notification(
        &self,
        message: &Message<'_>,
        method: &str,
        params: Option<Json<'_>>,
        route: &mut Route<'_>,
    ) {
        if method == "notifications/tools/list_changed" {
            self.set_listed(false);
        }
        let Some(params) = params else { return route.pass(Cow::Borrowed(message.json.source())) };
        if let Some(id) = params.get("requestId").filter(|_| method == "notifications/cancelled").and_then(Id::of) {
            self.state.lock().server_open.remove(&id);
        }
        let screened = match SIGNALS.contains(&method) || method.ends_with("/list_changed") {
            true => Ok(self.mask(params)),
            false => self.screen_unasked(&self.unasked(method, params), params, false, params.get("result").is_none()),
        };
        match screened {
            Ok(edits) => route.pass(edits.apply(message.json)),
            Err(refusal) => self.gate.notify(&refusal.for_agent()),
        }
    }

    /// Screens text that is not the direct result of a call. A task's is still counted as its call's.
    fn screen_unasked(&self, request: &Relayed, body: Json<'_>, failed: bool, interim: bool) -> Result<Edits, Refusal> {
        let content = Content::of(body);
        if content.is_empty() {
            return Ok(Edits::default());
        }
        let ticket = match self.task_ticket(request) {
            Some(ticket) => ticket,
            None => {
                let party = request.speaker.party(&self.host);
                let ticket = self.gate.receive(party, &self.server, &request.method, &request.subject);
                ticket.map_err(|cause| Refusal::Failure { cause, ran: false })?
            }
        };
        content.screen(&self.gate, &ticket, None, failed, interim)
    }

    fn task_ticket(&self, request: &Relayed) -> Option<Ticket> {
        let state = self.state.lock();
        let task = state.tasks.iter().rfind(|(task, _)| request.method.contains("tasks") && *task == request.subject);
        task.map(|(_, ticket)| ticket.clone())
    }

    fn mask(&self, body: Json<'_>) -> Edits {
        Content::of(body).mask(&self.gate)
    }

    fn unasked(&self, method: &str, params: Json<'_>) -> Relayed {
        let speaker = self.state.lock().latest.clone();
        Relayed { method: method.into(), subject: params.text("taskId").unwrap_or_default().into(), speaker }
    }
}
