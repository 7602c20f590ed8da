//! One party to the gateway: a session, or all stateless requests of one caller. Peers share no messages.

mod mailbox;
mod registry;
mod stream;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use callgate_protocol::{Id, Kind, Message};
use callgate_proxy::Visitor;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::gateway::Gateway;
use crate::json::{self, CANCELLED};
use crate::merge::Merger;
use crate::upstream::{Channel, Client, Upstream};
use crate::visitor::Visit;
pub(crate) use mailbox::Mailbox;
pub(crate) use registry::{NoPeer, Peers};
pub(crate) use stream::{Event, Reader};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Endpoint {
    /// The upstream at this position, as it is.
    One(usize),
    Merged,
}

pub(crate) struct Peer {
    /// A session's id.
    pub(crate) key: String,
    pub(crate) mailbox: Arc<Mailbox>,
    /// The caller and its end user.
    owner: String,
    endpoint: Endpoint,
    backend: Backend,
    seen: Mutex<Instant>,
}

enum Backend {
    One(Channel),
    Merged(Arc<Merger>),
}

/// A stateless client's wish for an answer. Dropping it before that has come cancels the request.
pub(crate) struct Wish {
    peer: Arc<Peer>,
    id: Id,
    visitor: Arc<dyn Visitor>,
}

impl Peer {
    fn open(gateway: &Gateway, key: String, endpoint: Endpoint, client: Client, mailbox: Arc<Mailbox>) -> Self {
        let owner = client.host.key.clone();
        let backend = match endpoint {
            Endpoint::One(index) => {
                let paused = mailbox.clone();
                let on_pause = Box::new(move |request: &Id, retry| paused.pause(request, retry));
                Backend::One(Channel::transparent(&gateway.upstreams[index], &client, mailbox.clone(), on_pause))
            }
            Endpoint::Merged => Backend::Merged(Merger::new(gateway, client, mailbox.clone())),
        };
        Self { key, mailbox, owner, endpoint, backend, seen: Mutex::new(Instant::now()) }
    }

    /// Hands on a session's messages. Returns the stream of their answers, if any is a request.
    pub(crate) fn receive(&self, messages: &[Message<'_>], visit: &Arc<Visit>) -> Result<Option<Reader>, &'static str> {
        let requests = messages.iter().filter_map(|message| match &message.kind {
            Kind::Request { id, .. } => Some((id.as_ref()?, message.json)),
            Kind::Response { .. } => None,
        });
        let (requests, visitor): (Vec<_>, Arc<dyn Visitor>) = (requests.collect(), visit.clone());
        let reader = (!requests.is_empty()).then(|| self.mailbox.expect(&requests)).transpose()?;
        for Message { json, kind } in messages {
            if let Kind::Request { id: None, method: CANCELLED, params: Some(params) } = kind {
                params.get("requestId").and_then(Id::of).map(|id| self.mailbox.cancel(&id));
            }
            self.forward(json.source(), &visitor);
        }
        Ok(reader)
    }

    pub(crate) fn receive_stateless(
        self: Arc<Self>,
        message: &Message<'_>,
        visit: &Arc<Visit>,
    ) -> Option<(Reader, Wish)> {
        let visitor: Arc<dyn Visitor> = visit.clone();
        let Kind::Request { id: Some(id), .. } = &message.kind else {
            self.forward(message.json.source(), &visitor);
            return None;
        };
        let (reader, id, request) = self.mailbox.expect_stateless(id, message.json);
        self.forward(&request, &visitor);
        Some((reader, Wish { peer: self, id, visitor }))
    }

    fn forward(&self, message: &str, visitor: &Arc<dyn Visitor>) {
        // To a server on stdio, a line break between tokens would start another message.
        let line = if message.contains('\n') { Cow::Owned(message.replace('\n', " ")) } else { message.into() };
        match &self.backend {
            Backend::One(channel) => channel.send(&line, visitor),
            Backend::Merged(merger) => merger.receive(&line, visitor),
        }
    }

    /// A person has accepted tools of `upstream` that were withheld.
    pub(crate) fn announce_tools(&self, upstream: &Upstream) {
        if !matches!(&self.backend, Backend::One(channel) if channel.name() != upstream.name()) {
            self.mailbox.announce("tools");
        }
    }

    /// `None` while a client is connected.
    fn idle_for(&self) -> Option<Duration> {
        let mut seen = self.seen.lock();
        if self.mailbox.is_read() {
            *seen = Instant::now();
            return None;
        }
        Some(seen.elapsed())
    }

    /// Whether its one server's process has ended.
    fn is_orphaned(&self) -> bool {
        matches!(&self.backend, Backend::One(channel) if channel.is_closed())
    }

    fn tend(&self) {
        self.mailbox.sweep();
        if let Backend::Merged(merger) = &self.backend {
            merger.revive();
        }
    }

    /// Fails what is open because of `cause`, and returns once the upstreams know.
    pub(crate) async fn close(&self, cause: &str) {
        self.mailbox.close(&format!("This request got no answer, because {cause}. It may have been carried out."));
        match &self.backend {
            Backend::One(channel) => channel.close().await,
            Backend::Merged(merger) => merger.close().await,
        }
    }
}

impl Drop for Wish {
    fn drop(&mut self) {
        if self.peer.mailbox.cancel(&self.id) {
            self.peer.forward(&json::cancellation(&self.id), &self.visitor);
        }
    }
}
