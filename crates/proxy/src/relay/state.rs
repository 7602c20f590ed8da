//! What a relay remembers between messages: the requests that are open, in each direction.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use callgate_gate::Ticket;
use callgate_protocol::{Id, reply};
use foldhash::HashMap;
use serde_json::Value;

use super::ask::Asked;
use super::served::Speaker;
use super::{Relay, Side};
use crate::Context;

#[derive(Default)]
pub(super) struct State {
    /// The client's requests.
    pub(super) open: HashMap<Id, Open>,
    /// The server's requests, and whether each asks for the client's roots.
    pub(super) server_open: HashMap<Id, bool>,
    /// The relay's own requests, by the side that must answer. Each gets the result, or is dropped on an error.
    pub(super) own: HashMap<(Side, Id), Sender<Value>>,
    /// Calls that the server answered with a request for input, and that the client may continue once.
    pub(super) rounds: VecDeque<Round>,
    /// Questions sent to a stateless client, by their `requestState`.
    pub(super) asked: VecDeque<Asked>,
    /// The questions for which the client shows a form now, each with the latest call that waits for it.
    pub(super) forms: HashMap<i64, Id>,
    /// The calls that wait for the relay's own listing, while a thread attends to them.
    pub(super) queued: Option<VecDeque<super::tool_call::Parked>>,
    /// The call behind each task.
    pub(super) tasks: VecDeque<(String, Ticket)>,
    /// What the client declared in `initialize`.
    pub(super) capabilities: Value,
    pub(super) listed_at: Option<Instant>,
    /// Calls wait for a listing, however recent the last one is.
    pub(super) must_list: bool,
    /// Whose call came last. What a server says unasked counts as part of that conversation.
    pub(super) latest: Speaker,
    pub(super) watches_pins: bool,
    pub(super) client_gone: bool,
    pub(super) server_gone: Option<String>,
}

pub(super) struct Open {
    pub(super) stage: Stage,
    /// It is kept, since an answer may still come and must be screened.
    pub(super) cancelled: bool,
}

pub(super) enum Stage {
    /// A call that has not reached the server.
    Waiting,
    Running(Box<Running>),
    /// Any other request.
    Relayed(Relayed),
}

pub(super) struct Running {
    pub(super) ticket: Ticket,
    pub(super) tool: String,
    pub(super) conversation: Option<String>,
    pub(super) arguments: Value,
    pub(super) restored: Option<Value>,
    pub(super) dialect: super::tool_call::Dialect,
    pub(super) watched: Option<crate::watch::Watched>,
}

pub(super) struct Relayed {
    pub(super) method: String,
    /// The resource, prompt or task that it is about.
    pub(super) subject: String,
    pub(super) speaker: Speaker,
}

pub(super) struct Round {
    pub(super) call: Box<Running>,
    pub(super) request_state: Option<String>,
    pub(super) since: Instant,
}

impl State {
    /// Opens a request of the client's, or says why it cannot be.
    pub(super) fn admit(&mut self, id: &Id, stage: Stage, limit: usize) -> Result<(), String> {
        if let Some(cause) = &self.server_gone {
            return Err(cause.clone());
        }
        if self.open.len() >= limit {
            self.open.retain(|_, open| !open.cancelled || matches!(open.stage, Stage::Waiting));
        }
        if self.open.len() >= limit {
            return Err(format!("Callgate refused this request: {limit} are open already (limits.calls_in_flight)."));
        }
        self.open.insert(id.clone(), Open { stage, cancelled: false });
        Ok(())
    }

    /// Whether `side` has an open request with this id.
    pub(super) fn is_open(&self, side: Side, id: &Id) -> bool {
        match side {
            Side::Client => self.open.contains_key(id),
            Side::Server => self.server_open.contains_key(id),
        }
    }

    /// Closes the request that the server's answer is for. It cannot answer one that it never got.
    pub(super) fn close(&mut self, id: &Id) -> Option<(Id, Stage)> {
        let is_sent = |id: &Id| self.open.get(id).is_some_and(|open| !matches!(open.stage, Stage::Waiting));
        let id = Some(id.clone()).filter(is_sent).or_else(|| id.twin().filter(is_sent))?;
        self.open.remove_entry(&id).map(|(id, open)| (id, open.stage))
    }

    /// Closes the request whose answer from `side` was unreadable. Returns its id, if a peer waits for it.
    pub(super) fn abandon(&mut self, side: Side, id: &Id) -> Option<Id> {
        self.own.remove(&(side, id.clone()));
        match side {
            Side::Client => self.server_open.remove_entry(id).map(|(id, _)| id),
            Side::Server => self.close(id).map(|(id, _)| id),
        }
    }
}

/// Adds to a queue of things that a peer may never come back for.
pub(super) fn keep_latest<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    while queue.len() >= limit.max(1) {
        queue.pop_front();
    }
    queue.push_back(item);
}

/// A name that no peer can guess, so that neither can answer, or pose, a question that is meant for the other.
pub(super) fn unguessable() -> String {
    format!("callgate-{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1))
}

impl Relay {
    /// Sends a request of the relay's own. The receiver disconnects if that fails or the peer goes away.
    pub(super) fn request(
        &self,
        to: Side,
        method: &str,
        params: &Value,
        context: Context<'_>,
    ) -> (Id, Receiver<Value>) {
        let (id, (sender, receiver)) = (Id::Text(unguessable()), mpsc::channel());
        let mut state = self.state.lock();
        if state.server_gone.is_none() && !(to == Side::Client && state.client_gone) {
            state.own.insert((to, id.clone()), sender);
            drop(state);
            self.outlet(to).send_within(reply::request(&id, method, params).as_bytes(), context);
        }
        (id, receiver)
    }

    /// The most things of one kind that are kept open.
    pub(super) fn limit(&self) -> usize {
        self.gate.policy().settings.limits.calls_in_flight
    }
}
