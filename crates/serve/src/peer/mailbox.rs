//! Finds the reply in which each message for a peer belongs.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use callgate_gate::Gate;
use callgate_protocol::reply::{self, Code};
use callgate_protocol::{Edits, Id, Json, Kind, Message};
use callgate_proxy::{Context, Outlet};
use parking_lot::Mutex;

use super::stream::{Arrival, Backlog, Reader, Stream};
use crate::json::{self, LISTEN, SUBSCRIPTION};

/// A caller's streams may together hold this many messages of the largest size.
const BACKLOG_MESSAGES: usize = 4;
/// Past this many, a session's streams are looked through for those that can go.
const FEW_STREAMS: usize = 64;
/// A server need never answer a cancelled request, so past this many they are forgotten.
const MOST_CANCELLED: usize = 1024;

pub(crate) struct Mailbox {
    gate: Arc<Gate>,
    backlog: Backlog,
    /// A session's own stream. A stateless caller has none.
    own: Option<Arc<Stream>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    count: u64,
    /// By the id that the upstream sees.
    open: HashMap<Id, Awaited>,
    /// A session's cancelled requests. A late answer to one must not pass for that of a new one with its id.
    cancelled: HashSet<Id>,
    resumable: HashMap<u64, Arc<Stream>>,
    sweep_at: usize,
}

struct Awaited {
    stream: Arc<Stream>,
    /// The client's own id, if the upstream sees another.
    id: Option<Id>,
    /// The progress token that the upstream sees.
    token: Option<Id>,
    /// The client's own, if that is another.
    own_token: Option<Id>,
}

impl Mailbox {
    pub(super) fn new(gate: Arc<Gate>, backlog: Backlog, is_session: bool) -> Arc<Self> {
        let own = is_session.then(|| Stream::new(0, 1, true, true, backlog.clone()));
        Arc::new(Self { gate, backlog, own, state: Mutex::default() })
    }

    /// Opens one stream for the answers to a session's `requests`.
    pub(super) fn expect(&self, requests: &[(&Id, Json<'_>)]) -> Result<Reader, &'static str> {
        let mut state = self.state.lock();
        let is_repeated = |index: usize, id: &Id| requests[..index].iter().any(|(earlier, _)| *earlier == id);
        let is_in_use = |id: &Id| state.open.contains_key(id) || state.cancelled.contains(id);
        if requests.iter().enumerate().any(|(index, (id, _))| is_in_use(id) || is_repeated(index, id)) {
            return Err("its id is still in use");
        }
        if state.resumable.len() >= state.sweep_at {
            state.sweep();
        }
        state.count += 1;
        let stream = Stream::new(state.count, requests.len(), false, true, self.backlog.clone());
        for (id, request) in requests {
            let awaited = Awaited {
                stream: stream.clone(),
                id: None,
                token: token_of(*request).and_then(Id::of),
                own_token: None,
            };
            state.open.insert((*id).clone(), awaited);
        }
        state.resumable.insert(stream.number, stream.clone());
        Ok(stream.read(None))
    }

    /// Opens the stream for a stateless request, and gives that a new id: the caller's clients all count from 1.
    /// So does its progress token, if that is in use.
    pub(super) fn expect_stateless(&self, id: &Id, request: Json<'_>) -> (Reader, Id, String) {
        let (token, is_endless) = (token_of(request), request.text("method") == Some(LISTEN));
        let mut state = self.state.lock();
        state.count += 1;
        let (stream, new) =
            (Stream::new(0, 1, is_endless, false, self.backlog.clone()), Id::Number(state.count.into()));
        let reader = stream.read(None);
        let (mut edits, mut sent) = (Edits::default(), token.and_then(Id::of));
        let own_token = sent.take_if(|token| state.with_token(token).is_some());
        if let Some(place) = token.filter(|_| own_token.is_some()) {
            edits.replace(place, sent.insert(Id::Text(format!("callgate-progress-{new}"))).to_string());
        }
        state.open.insert(new.clone(), Awaited { stream, id: Some(id.clone()), token: sent, own_token });
        drop(state);
        request.get("id").inspect(|place| edits.replace(*place, new.to_string()));
        (reader, new, edits.apply(request).into_owned())
    }

    /// Gives up a request. Returns whether it was open.
    pub(super) fn cancel(&self, id: &Id) -> bool {
        let mut state = self.state.lock();
        let Some(awaited) = state.open.remove(id) else { return false };
        if self.own.is_some() {
            if state.cancelled.len() >= MOST_CANCELLED {
                state.cancelled.clear();
            }
            state.cancelled.insert(id.clone());
        }
        drop(state);
        awaited.stream.give_up();
        true
    }

    pub(crate) fn awaits(&self, id: &Id) -> bool {
        self.state.lock().open.contains_key(id)
    }

    /// Reads the session's own stream, in place of any earlier reader: that one's connection may be dead unnoticed.
    pub(crate) fn listen(&self) -> Option<Reader> {
        Some(self.own.as_ref()?.read(None))
    }

    pub(crate) fn resume(&self, last_event: &str) -> Option<Reader> {
        let (number, index) = last_event.split_once('-')?;
        let stream = match number.parse().ok()? {
            0 => self.own.clone(),
            number => self.state.lock().resumable.get(&number).cloned(),
        };
        Some(stream?.read(Some(index.parse().ok()?)))
    }

    /// Tells a session's client that this list has changed. A stateless one lists again when its copy expires.
    pub(crate) fn announce(&self, list: &str) {
        if self.own.is_some() {
            self.send(
                reply::notification(&format!("notifications/{list}/list_changed"), &serde_json::json!({})).as_bytes(),
            );
        }
    }

    pub(super) fn pause(&self, request: &Id, retry: Duration) {
        self.state.lock().open.get(request).inspect(|awaited| awaited.stream.pause(retry));
    }

    /// Whether a request is open that will come to an end.
    pub(crate) fn is_busy(&self) -> bool {
        self.state.lock().open.values().any(|awaited| !awaited.stream.is_endless)
    }

    /// Whether a client is connected to any of its streams.
    pub(super) fn is_read(&self) -> bool {
        self.own.iter().chain(self.state.lock().open.values().map(|it| &it.stream)).any(|stream| stream.is_read())
    }

    pub(super) fn sweep(&self) {
        self.state.lock().sweep();
    }

    /// Fails every open request with `text`, and ends every stream.
    pub(super) fn close(&self, text: &str) {
        let open: Vec<_> = self.state.lock().open.keys().cloned().collect();
        open.iter().for_each(|id| self.send(reply::error(Some(id), Code::Internal, text).as_bytes()));
        self.own.iter().for_each(|stream| stream.give_up());
    }

    fn answer(&self, message: Json<'_>, id: &Id, body: Json<'_>, failed: bool, is_streamed: bool) {
        let mut state = self.state.lock();
        if !state.cancelled.is_empty() && state.cancelled.remove(id) {
            return;
        }
        let awaited = state.open.remove_entry(id).or_else(|| state.open.remove_entry(&id.twin()?));
        drop(state);
        let Some((id, Awaited { stream, id: own_id, .. })) = awaited else { return };
        let mut edits = Edits::default();
        if let Some(own_id) = &own_id {
            let places = message.get("id").into_iter().chain(json::at(body, &["_meta", SUBSCRIPTION]));
            places.for_each(|place| edits.replace(place, own_id.to_string()));
        }
        let error = failed.then(|| body.get("code").and_then(|code| code.source().parse().ok()).unwrap_or_default());
        let line = match self.is_full(message) {
            false => edits.apply(message),
            true => {
                let text =
                    "The request was carried out, but its caller has left too many replies unread to get this one.";
                Cow::Owned(reply::error(Some(&own_id.unwrap_or(id)), Code::Internal, text))
            }
        };
        stream.push(line.into_owned().into(), Some(Arrival { error, is_streamed }));
    }

    /// A notification, or a request of the server's.
    fn tell(&self, message: Json<'_>, method: &str, params: Option<Json<'_>>, during: Option<&Id>) {
        let token =
            params.and_then(|params| params.get("progressToken")).filter(|_| method == "notifications/progress");
        let subscription = params.and_then(|params| json::at(params, &["_meta", SUBSCRIPTION]));
        let (state, mut edits) = (self.state.lock(), Edits::default());
        let stream = match (&self.own, token.or(subscription)) {
            (Some(own), _) => Some(state.stream_in_session(method, token.and_then(Id::of), during).unwrap_or(own)),
            (None, Some(place)) => Id::of(place).and_then(|id| {
                let awaited = if token.is_some() { state.with_token(&id) } else { state.open.get(&id) }?;
                let own = if token.is_some() { &awaited.own_token } else { &awaited.id };
                own.iter().for_each(|own| edits.replace(place, own.to_string()));
                Some(&awaited.stream)
            }),
            // What could belong to any of several requests is dropped, since they may be different clients'.
            (None, None) if method == "notifications/message" || during.is_some() => {
                during.map_or_else(|| state.only_call(), |id| state.open.get(id)).map(|awaited| &awaited.stream)
            }
            (None, None) => None,
        };
        let stream = stream.cloned();
        drop(state);
        if let Some(stream) = stream.filter(|_| !self.is_full(message)) {
            stream.push(edits.apply(message).into_owned().into(), None);
        }
    }

    fn is_full(&self, message: Json<'_>) -> bool {
        let room = self.gate.policy().settings.limits.message_bytes.max(16 << 20).saturating_mul(BACKLOG_MESSAGES);
        self.backlog.load(Ordering::Relaxed) + message.source().len() > room
    }
}

impl Outlet for Mailbox {
    fn send(&self, line: &[u8]) {
        self.send_within(line, Context::default());
    }

    fn send_later(&self, line: String) {
        self.send(line.as_bytes());
    }

    fn send_within(&self, line: &[u8], context: Context<'_>) {
        json::read(line, |root| {
            for Message { json, kind } in json::messages(root).flat_map(Message::read) {
                match kind {
                    Kind::Response { id, body, failed } => {
                        id.iter().for_each(|id| self.answer(json, id, body, failed, context.is_streamed));
                    }
                    Kind::Request { method, params, .. } => self.tell(json, method, params, context.during),
                }
            }
        });
    }
}

impl State {
    /// `None` is the session's own stream. A stdio server does not say which request a message belongs to.
    fn stream_in_session(&self, method: &str, token: Option<Id>, during: Option<&Id>) -> Option<&Arc<Stream>> {
        let open = self.open.values();
        let awaited = match (during, token) {
            (Some(id), _) => self.open.get(id),
            (None, Some(token)) => self.with_token(&token),
            (None, None) if method.ends_with("/list_changed") || method == "notifications/resources/updated" => None,
            // Not every client opens the session's own stream, but each reads its replies.
            (None, None) => open.filter(|awaited| awaited.stream.is_read()).max_by_key(|it| it.stream.number),
        };
        awaited.map(|awaited| &awaited.stream)
    }

    fn with_token(&self, token: &Id) -> Option<&Awaited> {
        self.open.values().find(|awaited| awaited.token.as_ref() == Some(token))
    }

    fn only_call(&self) -> Option<&Awaited> {
        let mut calls = self.open.values().filter(|awaited| !awaited.stream.is_endless);
        calls.next().filter(|_| calls.next().is_none())
    }

    fn sweep(&mut self) {
        self.resumable.retain(|_, stream| stream.is_of_use());
        self.sweep_at = FEW_STREAMS.max(self.resumable.len() * 2);
    }
}

fn token_of(request: Json<'_>) -> Option<Json<'_>> {
    json::at(request, &["params", "_meta", "progressToken"])
}
