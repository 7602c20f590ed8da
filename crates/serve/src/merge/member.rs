//! One upstream of a merged peer: greeted when it is first needed, and again after it has failed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use callgate_protocol::{Edits, Id, Json, Kind, Message, reply};
use callgate_proxy::{Context, Outlet, Visitor};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use crate::json::{self, ACKNOWLEDGED, CANCELLED};
use crate::peer::Mailbox;
use crate::upstream::{Channel, Client, Upstream};

/// A first start may have to download the server.
const GREETING_PATIENCE: Duration = Duration::from_secs(60);
/// After a failure, the requests of this long fail alike.
const FAILURE_LIFE: Duration = Duration::from_secs(1);
const OWN_ID: &str = "callgate-merge-";

pub(super) struct Member {
    pub(super) upstream: Arc<Upstream>,
    client: Client,
    mailbox: Arc<Mailbox>,
    live: Mutex<Option<Arc<Live>>>,
    /// Held while it is greeted. It has the last failure.
    greeting: tokio::sync::Mutex<Option<(Instant, String)>>,
    /// The client has got a list without it.
    pub(super) is_missed: AtomicBool,
    is_closed: watch::Sender<bool>,
}

/// A member that has answered its greeting.
pub(super) struct Live {
    pub(super) channel: Channel,
    tap: Arc<Tap>,
    /// The result of the greeting.
    pub(super) about: Value,
}

/// Takes the answers to the merger's own requests out of what a relay sends to the client.
struct Tap {
    name: String,
    mailbox: Arc<Mailbox>,
    count: AtomicU64,
    own: Mutex<HashMap<Id, oneshot::Sender<Result<String, String>>>>,
    /// The client's subscriptions, which outlive any one member.
    subscriptions: Mutex<HashSet<Id>>,
}

impl Member {
    pub(super) fn new(upstream: Arc<Upstream>, client: Client, mailbox: Arc<Mailbox>) -> Arc<Self> {
        let (live, greeting, is_missed, is_closed) = Default::default();
        Arc::new(Self { upstream, client, mailbox, live, greeting, is_missed, is_closed })
    }

    pub(super) fn name(&self) -> &str {
        self.upstream.name()
    }

    pub(super) fn live(&self) -> Option<Arc<Live>> {
        self.live.lock().clone().filter(|live| !live.channel.is_closed())
    }

    /// Greets it with `params` unless it is live. That goes on even if the caller stops waiting, but not past the
    /// end of its peer, after which its process would count against no limit.
    pub(super) async fn connect(
        self: &Arc<Self>,
        params: &str,
        visitor: &Arc<dyn Visitor>,
    ) -> Result<Arc<Live>, String> {
        if let Some(live) = self.live() {
            return Ok(live);
        }
        let (member, params, visitor) = (self.clone(), params.to_owned(), visitor.clone());
        let greeting = tokio::spawn(async move {
            let mut is_closed = member.is_closed.subscribe();
            tokio::select! {
                biased;
                _ = is_closed.wait_for(|is_closed| *is_closed) => Err("It was disconnected.".into()),
                outcome = member.greet_once(&params, &visitor) => outcome,
            }
        });
        greeting.await.unwrap_or_else(|_| Err("Callgate failed; see its stderr.".into()))
    }

    /// Requests that come together share one greeting.
    async fn greet_once(&self, params: &str, visitor: &Arc<dyn Visitor>) -> Result<Arc<Live>, String> {
        let mut failure = self.greeting.lock().await;
        match (self.live(), &*failure) {
            (Some(live), _) => Ok(live),
            (_, Some((at, cause))) if at.elapsed() < FAILURE_LIFE => Err(cause.clone()),
            _ => self.greet(params, visitor).await.inspect_err(|it| *failure = Some((Instant::now(), it.clone()))),
        }
    }

    async fn greet(&self, params: &str, visitor: &Arc<dyn Visitor>) -> Result<Arc<Live>, String> {
        let (count, own, subscriptions) = Default::default();
        let tap = Arc::new(Tap { name: self.name().into(), mailbox: self.mailbox.clone(), count, own, subscriptions });
        let channel = Channel::bridged(&self.upstream, &self.client, tap.clone());
        let mut live = Live { channel, tap, about: Value::Null };
        let method = if self.client.is_session { "initialize" } else { "server/discover" };
        let result = tokio::time::timeout(GREETING_PATIENCE, live.ask(method, params, visitor)).await;
        let result = result.map_err(|_| "It did not answer in time.")??;
        live.about = json::read(result, |result| result.to_value()).unwrap_or_default();
        if self.client.is_session {
            live.channel.send(&reply::notification("notifications/initialized", &json!({})), visitor);
        }
        let (live, mut slot) = (Arc::new(live), self.live.lock());
        *slot = Some(live.clone()).filter(|_| !*self.is_closed.borrow());
        drop(slot);
        if self.is_missed.swap(false, Ordering::Relaxed) {
            ["tools", "prompts", "resources"]
                .iter()
                .filter(|it| live.offers(it))
                .for_each(|it| self.mailbox.announce(it));
        }
        Ok(live)
    }

    /// Whether it has failed, and not within `pause`.
    pub(super) fn is_due(&self, pause: Duration) -> bool {
        self.greeting.try_lock().is_ok_and(|failure| failure.as_ref().is_some_and(|(at, _)| at.elapsed() > pause))
    }

    pub(super) async fn close(&self) {
        self.is_closed.send_replace(true);
        let live = self.live.lock().take();
        if let Some(live) = live {
            live.channel.close().await;
        }
    }
}

impl Live {
    pub(super) fn offers(&self, capability: &str) -> bool {
        self.about["capabilities"][capability].is_object()
    }

    /// Returns the result's JSON, or the error's message. Dropping it cancels the request.
    pub(super) async fn ask(&self, method: &str, params: &str, visitor: &Arc<dyn Visitor>) -> Result<String, String> {
        struct Asking<'a>(&'a Live, Id, &'a Arc<dyn Visitor>);
        impl Drop for Asking<'_> {
            fn drop(&mut self) {
                let is_open = self.0.tap.own.lock().remove(&self.1).is_some();
                is_open.then(|| self.0.channel.send(&json::cancellation(&self.1), self.2));
            }
        }
        let id = Id::Text(format!("{OWN_ID}{}", self.tap.count.fetch_add(1, Ordering::Relaxed)));
        let (sender, answer) = oneshot::channel();
        self.tap.own.lock().insert(id.clone(), sender);
        let asking = Asking(self, id, visitor);
        self.channel.send(&json::request(&asking.1, method, params), visitor);
        answer.await.unwrap_or_else(|_| Err("It was disconnected.".into()))
    }

    /// Passes on the client's `subscriptions/listen`, whose beginning and end are the merger's to tell.
    pub(super) fn subscribe(&self, id: &Id, request: &str, visitor: &Arc<dyn Visitor>) {
        let mut subscriptions = self.tap.subscriptions.lock();
        subscriptions.retain(|id| self.tap.mailbox.awaits(id));
        subscriptions.insert(id.clone());
        drop(subscriptions);
        self.channel.send(request, visitor);
    }
}

/// The member and its own id in the id of a server's request, as the client got it.
pub(super) fn split_id(id: &Id) -> Option<(&str, Id)> {
    let Id::Text(text) = id else { return None };
    let (name, own) = text.split_once(':')?;
    Some((name, json::read(own, Id::of)??))
}

impl Outlet for Tap {
    fn send(&self, line: &[u8]) {
        self.send_within(line, Context::default());
    }

    fn send_later(&self, line: String) {
        self.send(line.as_bytes());
    }

    fn send_within(&self, line: &[u8], context: Context<'_>) {
        json::read(line, |root| json::messages(root).flat_map(Message::read).for_each(|it| self.take(&it, context)));
    }
}

impl Tap {
    fn take(&self, message: &Message<'_>, context: Context<'_>) {
        let server_id = match &message.kind {
            Kind::Response { id: Some(id), body, failed } => {
                let own = self.own.lock().remove(id);
                if let Some(own) = own {
                    let cause = || body.text("message").unwrap_or("It refused.").to_owned();
                    return drop(own.send(if *failed { Err(cause()) } else { Ok(body.source().into()) }));
                }
                if self.subscriptions.lock().contains(id) {
                    return;
                }
                None
            }
            Kind::Response { .. } | Kind::Request { method: ACKNOWLEDGED, .. } => return,
            Kind::Request { id: Some(_), .. } => message.json.get("id"),
            Kind::Request { method, .. } => {
                json::at(message.json, &["params", "requestId"]).filter(|_| *method == CANCELLED)
            }
        };
        // Every server counts its own requests from 1.
        let mut edits = Edits::default();
        server_id.inspect(|id: &Json<'_>| edits.replace_text(*id, &format!("{}:{}", self.name, id.source())));
        self.mailbox.send_within(edits.apply(message.json).as_bytes(), context);
    }
}
