//! One process for all callers. Only what surely belongs to one of them is passed to it, and the rest is dropped.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use callgate_protocol::reply::{self, Code};
use callgate_protocol::{Edits, Frame, Id, Json, Kind, Message};
use callgate_proxy::watch::Watcher;
use callgate_proxy::{Context, Inlet, Outlet};
use parking_lot::Mutex;
use serde_json::json;

use super::{Process, Program};
use crate::json::{self, CANCELLED, LAST_SESSION_REVISION, SESSION_REVISIONS, SUBSCRIPTION};

/// These would show one caller what another has begun, or change what all of them get.
const UNSHARABLE: [&str; 3] = ["tasks/list", "resources/subscribe", "resources/unsubscribe"];

pub(super) struct SharedProcess {
    process: Arc<dyn Process>,
    watcher: OnceLock<Arc<Watcher>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    count: i128,
    tenants: HashMap<i128, Weak<dyn Inlet>>,
    /// By the id that the process sees, which is also the progress token that it sees.
    open: HashMap<Id, Open>,
    greeting: Greeting,
    has_ended: bool,
}

#[derive(Clone)]
struct Open {
    tenant: i128,
    id: Id,
    token: Option<String>,
    /// The revision that it offers, if it is an `initialize`.
    revision: Option<&'static str>,
}

/// The process is initialized once, and its answer serves every session.
#[derive(Default)]
enum Greeting {
    #[default]
    Due,
    Asked(Id, Vec<Open>),
    Given(String),
}

/// One peer's share.
pub(super) struct Tenant {
    shared: Arc<SharedProcess>,
    number: i128,
}

impl SharedProcess {
    pub(super) fn new(program: &Program) -> Arc<Self> {
        Arc::new_cyclic(|own: &Weak<Self>| Self {
            process: program(own.clone()),
            watcher: OnceLock::new(),
            state: Mutex::default(),
        })
    }

    pub(super) fn join(self: &Arc<Self>, inlet: Weak<dyn Inlet>) -> Arc<Tenant> {
        let mut state = self.state.lock();
        let number = state.next();
        state.tenants.insert(number, inlet.clone());
        let has_ended = state.has_ended;
        drop(state);
        // The others may have been told a moment ago.
        inlet.upgrade().filter(|_| has_ended).inspect(|inlet| inlet.close("ended"));
        Arc::new(Tenant { shared: self.clone(), number })
    }

    pub(super) fn process(&self) -> &Arc<dyn Process> {
        &self.process
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().has_ended
    }

    fn take_from(&self, tenant: i128, message: Json<'_>) {
        let Ok(Kind::Request { id, method, params }) = Message::read(message).map(|message| message.kind) else {
            return;
        };
        let Some(id) = id else {
            let cancelled = params.and_then(|params| Id::of(params.get("requestId")?)).filter(|_| method == CANCELLED);
            return cancelled.into_iter().for_each(|id| self.cancel(|open| open.tenant == tenant && open.id == id));
        };
        let token = json::at(message, &["params", "_meta", "progressToken"]);
        let offered = params.and_then(|params| params.text("protocolVersion")).filter(|_| method == "initialize");
        let revision = SESSION_REVISIONS.into_iter().find(|known| Some(*known) == offered);
        let open = Open { tenant, id, token: token.map(|token| token.source().into()), revision };
        match method {
            "initialize" => self.greet(open),
            "logging/setLevel" => self.deliver(tenant, &json::result(&open.id, "{}"), None),
            _ if UNSHARABLE.contains(&method) => {
                let text = "This server is shared between callers, so Callgate does not pass this request on.";
                self.deliver(tenant, &reply::error(Some(&open.id), Code::MethodNotFound, text), None);
            }
            _ => {
                let (mut state, mut edits) = (self.state.lock(), Edits::default());
                let new = Id::Number(state.next());
                message.get("id").into_iter().chain(token).for_each(|place| edits.replace(place, new.to_string()));
                state.open.insert(new, open);
                drop(state);
                self.process.send(edits.apply(message).as_bytes());
            }
        }
    }

    /// It is told of no capability, since a request of its own could be meant for any client.
    fn greet(&self, open: Open) {
        let mut state = self.state.lock();
        let new = Id::Number(state.next());
        match &mut state.greeting {
            Greeting::Asked(_, waiting) => waiting.push(open),
            Greeting::Given(result) => {
                let answer = json::read(&*result, |result| json::result(&open.id, &open.edits(result).apply(result)));
                drop(state);
                answer.inspect(|answer| self.deliver(open.tenant, answer, None));
            }
            Greeting::Due => {
                let params =
                    json!({"protocolVersion": LAST_SESSION_REVISION, "capabilities": {}, "clientInfo": json::about()});
                state.greeting = Greeting::Asked(new.clone(), vec![open]);
                drop(state);
                self.process.send(reply::request(&new, "initialize", &params).as_bytes());
            }
        }
    }

    fn cancel(&self, mut is_meant: impl FnMut(&Open) -> bool) {
        let cancelled: Vec<_> = self.state.lock().open.extract_if(|_, open| is_meant(open)).collect();
        cancelled.iter().for_each(|(id, _)| self.process.send(json::cancellation(id).as_bytes()));
    }

    fn on_answer(&self, message: Json<'_>, id: &Id, body: Json<'_>, failed: bool) {
        let mut state = self.state.lock();
        let mut waiting: Vec<_> = state.open.remove(id).into_iter().collect();
        if let Greeting::Asked(asked, sessions) = &mut state.greeting
            && asked == id
        {
            waiting = std::mem::take(sessions);
            state.greeting = if failed { Greeting::Due } else { Greeting::Given(body.source().into()) };
            if !failed {
                self.process.send(reply::notification("notifications/initialized", &json!({})).as_bytes());
            }
        }
        drop(state);
        for open in waiting {
            let mut edits = open.edits(body);
            let places = message.get("id").into_iter().chain(json::at(body, &["_meta", SUBSCRIPTION]));
            places.for_each(|place| edits.replace(place, open.id.to_string()));
            self.deliver(open.tenant, &edits.apply(message), None);
        }
    }

    fn on_notification(&self, message: Json<'_>, method: &str) {
        let token = json::at(message, &["params", "progressToken"]).filter(|_| method == "notifications/progress");
        let Some(place) = token.or_else(|| json::at(message, &["params", "_meta", SUBSCRIPTION])) else {
            let inlets = if method.ends_with("/list_changed") { self.inlets() } else { Vec::new() };
            return inlets
                .iter()
                .for_each(|it| it.receive(Frame::Line(message.source().as_bytes()), Context::default()));
        };
        let Some(open) = Id::of(place).and_then(|id| self.state.lock().open.get(&id).cloned()) else { return };
        let Some(original) = (if token.is_some() { open.token } else { Some(open.id.to_string()) }) else { return };
        let mut edits = Edits::default();
        edits.replace(place, original);
        self.deliver(open.tenant, &edits.apply(message), Some(&open.id));
    }

    fn deliver(&self, tenant: i128, line: &str, during: Option<&Id>) {
        let inlet = self.state.lock().tenants.get(&tenant).and_then(Weak::upgrade);
        inlet.inspect(|inlet| inlet.receive(Frame::Line(line.as_bytes()), Context { during, ..Context::default() }));
    }

    fn inlets(&self) -> Vec<Arc<dyn Inlet>> {
        self.state.lock().tenants.values().filter_map(Weak::upgrade).collect()
    }
}

impl Inlet for SharedProcess {
    fn receive(&self, frame: Frame<'_>, _: Context<'_>) {
        json::take_from_server(frame, &mut |Message { json, kind }| match kind {
            Kind::Response { id, body, failed } => id.iter().for_each(|id| self.on_answer(*json, id, *body, *failed)),
            Kind::Request { id: None, method, .. } => self.on_notification(*json, method),
            Kind::Request { id: Some(id), method, .. } => {
                self.process.send(json::answer_for_client(id, method).as_bytes());
            }
        });
    }

    fn watch(&self, watcher: &Arc<Watcher>) {
        let _ = self.watcher.set(watcher.clone());
        self.inlets().iter().for_each(|inlet| inlet.watch(watcher));
    }

    fn close(&self, cause: &str) {
        self.state.lock().has_ended = true;
        self.inlets().iter().for_each(|inlet| inlet.close(cause));
    }
}

impl Open {
    /// A client hangs up on a greeting in a later revision than it offered.
    fn edits(&self, result: Json<'_>) -> Edits {
        let mut edits = Edits::default();
        if let Some((offered, given)) = self.revision.zip(result.get("protocolVersion"))
            && given.as_str() > Some(offered)
        {
            edits.replace_text(given, offered);
        }
        edits
    }
}

impl State {
    fn next(&mut self) -> i128 {
        self.count += 1;
        self.count
    }
}

impl Tenant {
    /// For a tenant that has joined a running process.
    pub(super) fn share_watcher(&self) {
        let inlet = self.shared.state.lock().tenants.get(&self.number).and_then(Weak::upgrade);
        inlet.zip(self.shared.watcher.get()).inspect(|(inlet, watcher)| inlet.watch(watcher));
    }

    pub(super) fn leave(&self) {
        self.shared.state.lock().tenants.remove(&self.number);
        self.shared.cancel(|open| open.tenant == self.number);
    }
}

impl Outlet for Tenant {
    fn send(&self, line: &[u8]) {
        json::read(line, |message| self.shared.take_from(self.number, message));
    }

    fn send_later(&self, line: String) {
        self.send(line.as_bytes());
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        self.leave();
    }
}
