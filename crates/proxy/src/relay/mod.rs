//! One client joined to one server, with the gate between them.
//!
//! Messages are handled on the thread that read them. Only a call that has to wait, for a person, a listing or a slow
//! fact, gets a thread of its own.

mod ask;
mod call;
mod client;
mod content;
mod faults;
mod listing;
mod route;
mod served;
mod server;
mod state;
mod tool_call;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use callgate_gate::{Gate, Host, Server};
use callgate_policy::settings::general::Limits;
use callgate_protocol::reply::{self, Code};
use callgate_protocol::{Document, Frame, Json, JsonError, Message, Remains};
use parking_lot::{Condvar, Mutex};

use crate::watch::Watcher;
use crate::{Context, Outlet};
pub use client::CONVERSATION;
pub use content::Content;
use route::Route;
pub use served::{SharedServer, Visitor, conversation_of};
use state::{Stage, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Client,
    Server,
}

pub struct Relay {
    gate: Arc<Gate>,
    server: Arc<Server>,
    /// Set inside a gateway.
    shared: Option<SharedServer>,
    host: Host,
    to_client: Arc<dyn Outlet>,
    to_server: Arc<dyn Outlet>,
    state: Mutex<State>,
    /// Signalled when a request leaves a stage, once the client has gone.
    settled: Condvar,
    /// Set for a local server.
    watcher: std::sync::OnceLock<Arc<Watcher>>,
}

impl Relay {
    pub fn new(
        gate: Arc<Gate>,
        server: Server,
        host: Host,
        to_client: Arc<dyn Outlet>,
        to_server: Arc<dyn Outlet>,
    ) -> Arc<Self> {
        Self::with(gate, Arc::new(server), None, host, to_client, to_server)
    }

    fn with(
        gate: Arc<Gate>,
        server: Arc<Server>,
        shared: Option<SharedServer>,
        host: Host,
        to_client: Arc<dyn Outlet>,
        to_server: Arc<dyn Outlet>,
    ) -> Arc<Self> {
        let (state, settled, watcher) = Default::default();
        Arc::new(Self { gate, server, shared, host, to_client, to_server, state, settled, watcher })
    }

    /// For a local server: records what it really does.
    pub fn watch(&self, watcher: Arc<Watcher>) {
        let _ = self.watcher.set(watcher);
    }

    /// Handles one line from `side`. Whatever is wrong with it costs that line alone.
    pub fn receive(self: &Arc<Self>, side: Side, frame: Frame<'_>) {
        self.receive_within(side, frame, Context::default());
    }

    /// As [`receive`](Self::receive), for a transport that keeps callers and requests apart.
    pub fn receive_within(self: &Arc<Self>, side: Side, frame: Frame<'_>, context: Context<'_>) {
        let limits = self.gate.policy().settings.limits;
        let line = match frame {
            Frame::Line(line) => line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line),
            Frame::TooLarge(remains) => {
                return self.unreadable(side, b"", remains, &JsonError::TooLarge(limits.message_bytes));
            }
        };
        self.contain(side, line, || self.read(side, line, limits, context));
        self.contain(side, b"", || self.gate.catch_up());
    }

    fn read(self: &Arc<Self>, side: Side, line: &[u8], limits: Limits, context: Context<'_>) {
        let watcher = self.watcher.get().filter(|_| side == Side::Server);
        let line = &*watcher.map_or(Cow::Borrowed(line), |watcher| watcher.secrets.remove_from(line));
        if line.trim_ascii().is_empty() {
            return;
        }
        let document = match Document::parse(line.trim_ascii(), limits.nesting) {
            Ok(document) => document,
            Err(error) => return self.unreadable(side, line, Remains::of(line), &error),
        };
        let root = document.root();
        let size = root.items().count();
        if size > limits.calls_in_flight {
            let cause =
                format!("it is a batch of more than {} messages (limits.calls_in_flight)", limits.calls_in_flight);
            let remains = if side == Side::Client { vec![Remains::request(None)] } else { Remains::of(line) };
            self.refuse(side, line, remains, Code::InvalidRequest, &cause, &mut Route::single(self, side, None));
        } else if size > 0 {
            let mut route = Route::batch(self, side, line).within(context);
            root.items().for_each(|json| self.dispatch(side, json, &mut route));
            route.finish(size);
        } else {
            self.dispatch(side, root, &mut Route::single(self, side, Some(line)).within(context));
        }
    }

    fn dispatch(self: &Arc<Self>, side: Side, json: Json<'_>, route: &mut Route<'_>) {
        match (Message::read(json), side) {
            (Ok(message), Side::Client) => self.on_client_message(&message, route),
            (Ok(message), Side::Server) => self.on_server_message(&message, route),
            (Err(invalid), _) => {
                let source = json.source().as_bytes();
                let remains = if json.is_object() { Remains::of(source) } else { vec![Remains::default()] };
                self.refuse(side, source, remains, Code::InvalidRequest, &invalid.to_string(), route);
            }
        }
    }

    /// The client sends no more. Returns once every call that it made has reached the server or been answered.
    pub fn client_closed(&self, patience: Duration) {
        let mut state = self.state.lock();
        state.client_gone = true;
        state.own.retain(|(side, _), _| *side != Side::Client);
        let undecided = |state: &mut State| state.open.values().any(|open| matches!(open.stage, Stage::Waiting));
        self.settled.wait_while_for(&mut state, undecided, patience);
    }

    /// After [`client_closed`](Self::client_closed): waits for the results of the calls that still run.
    pub fn finish_calls(&self, patience: Duration) {
        let running = |state: &mut State| {
            state.open.values().any(|open| !open.cancelled && matches!(open.stage, Stage::Running(_)))
        };
        self.settled.wait_while_for(&mut self.state.lock(), running, patience);
    }

    /// The server answers no more, for the reason given. Every request that waits for it fails now.
    pub fn server_closed(&self, cause: &str) {
        let text = format!("The server `{}` {cause} before it answered.", self.server.name);
        let mut state = self.state.lock();
        state.server_gone = Some(text.clone());
        state.own.clear();
        let open = std::mem::take(&mut state.open);
        drop(state);
        for (id, _) in open.into_iter().filter(|(_, open)| !open.cancelled) {
            self.to_client.send(reply::error(Some(&id), Code::Internal, &text).as_bytes());
        }
        self.settled.notify_all();
    }

    fn outlet(&self, side: Side) -> &dyn Outlet {
        match side {
            Side::Client => &*self.to_client,
            Side::Server => &*self.to_server,
        }
    }

    /// Runs `work` on a thread of its own. Returns whether one could be started.
    fn spawn(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) -> bool {
        let relay = self.clone();
        std::thread::Builder::new().stack_size(crate::stdio::STACK_BYTES).spawn(move || work(&relay)).is_ok()
    }
}
