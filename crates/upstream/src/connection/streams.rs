//! Reads what the server sends: a reply, its resumptions, and the stream that belongs to no request.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use callgate_protocol::Id;
use callgate_proxy::Context;
use reqwest::StatusCode;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::events::{Bookmark, Event, Events};
use super::request::{EVENT_STREAM, Failure, Reply, of_session};
use super::session::Session;
use super::{Exchange, Link};
use crate::tasks::race;
use crate::{Error, Result, address, http};

const USUAL_RETRY: Duration = Duration::from_millis(500);
const SHORTEST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// A request is given up after so many resumptions in a row that brought nothing.
const MOST_SETBACKS: u32 = 4;
/// A stream that lasted this long was healthy, even if silent: a tool may run for hours.
const HEALTHY_STREAM: Duration = Duration::from_secs(5);
const ENDPOINT_PATIENCE: Duration = Duration::from_secs(10);

/// A session of the HTTP+SSE transport, which lasts as long as its one stream.
#[derive(Clone)]
pub(super) struct Older {
    pub(super) endpoint: Url,
    /// Its sender is dropped with the stream.
    alive: watch::Receiver<()>,
}

impl Older {
    pub(super) fn has_ended(&self) -> bool {
        self.alive.has_changed().is_err()
    }
}

struct Stream {
    reply: Reply,
    events: Events,
    ready: VecDeque<Event>,
}

impl Stream {
    fn new(reply: Reply, bookmark: &Bookmark) -> Self {
        let mut events = Events::default();
        events.bookmark.clone_from(bookmark);
        Self { reply, events, ready: VecDeque::new() }
    }

    async fn next(&mut self, link: &Link) -> Result<Event> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Ok(event);
            }
            let chunk = self.reply.response.chunk().await?.ok_or("it closed the stream before it answered")?;
            self.ready.extend(self.events.feed(&chunk, link.limits().message_bytes));
        }
    }

    /// Delivers every event, and returns why there are no more.
    async fn follow(&mut self, link: &Link, during: Option<&Id>) -> Error {
        let context = Context { during, is_streamed: true, visitor: None };
        loop {
            match self.next(link).await {
                Ok(Event::Message(data)) => link.receive(data, &self.reply.grant, context),
                Ok(Event::TooLarge(remains)) => link.receive_remains(remains),
                Ok(Event::Endpoint(_)) => {}
                Err(cause) => return cause,
            }
        }
    }
}

/// Where a stream stopped, and how long to wait before it is opened again.
#[derive(Default)]
struct Resumption {
    bookmark: Bookmark,
    setbacks: u32,
}

impl Resumption {
    async fn follow(&mut self, reply: Reply, link: &Link, during: Option<&Id>) -> Error {
        let (mut stream, since) = (Stream::new(reply, &self.bookmark), Instant::now());
        let cause = stream.follow(link, during).await;
        if stream.events.bookmark.last_id != self.bookmark.last_id || since.elapsed() >= HEALTHY_STREAM {
            self.setbacks = 0;
        }
        self.bookmark = stream.events.bookmark;
        cause
    }

    async fn pause(&mut self) {
        let retry = self.bookmark.retry.unwrap_or(USUAL_RETRY).max(SHORTEST_RETRY);
        sleep(retry.saturating_mul(1 << self.setbacks.min(12)).min(LONGEST_RETRY)).await;
        self.setbacks = self.setbacks.saturating_add(1);
    }
}

impl Link {
    /// Returns once nothing more can come for `exchange`.
    pub(super) async fn read_reply(&self, reply: Reply, exchange: &Exchange, session: &Session) -> Result<()> {
        if exchange.message.id.is_none() {
            return Ok(());
        }
        if let Some(older) = &session.older {
            drop(reply);
            let answered = async { Some(exchange.ended().await) };
            let ended = async { older.alive.clone().changed().await.ok().and(None) };
            let cause = "its stream ended before it answered. The request may have been carried out";
            return race(answered, ended).await.map(drop).ok_or(cause.into());
        }
        if http::has_type(&reply.response, EVENT_STREAM) {
            return self.follow_to_answer(reply, exchange, session).await;
        }
        if reply.response.status() != StatusCode::ACCEPTED && !http::has_type(&reply.response, "application/json") {
            return Err(
                "its reply is neither JSON nor an event stream, so the URL may not be that of an MCP server".into()
            );
        }
        let context = Context { during: exchange.message.id.as_ref(), ..Context::default() };
        self.receive(http::body(reply.response, self.limits().message_bytes).await?, &reply.grant, context);
        Ok(())
    }

    /// In a session, a broken stream cancels nothing: the answer may still come on its resumption.
    async fn follow_to_answer(&self, reply: Reply, exchange: &Exchange, session: &Session) -> Result<()> {
        let (during, mut resumption) = (exchange.message.id.as_ref(), Resumption::default());
        let mut cause = resumption.follow(reply, self, during).await;
        while exchange.is_open()
            && exchange.message.stateless.is_none()
            && !resumption.bookmark.last_id.is_empty()
            && resumption.setbacks < MOST_SETBACKS
        {
            if let Some(((inlet, id), retry)) = self.inlet().zip(during).zip(resumption.bookmark.retry) {
                inlet.pause(id, retry);
            }
            resumption.pause().await;
            match self.get(session, &resumption.bookmark.last_id, exchange.purpose()).await {
                Ok(reply) => cause = resumption.follow(reply, self, during).await,
                Err(failure) if failure.may_pass() => {}
                Err(_) => break,
            }
        }
        Err(format!("{cause}. The request may have been carried out").into())
    }

    /// Keeps the session's own stream open, if the server offers one.
    pub(super) async fn listen(self: Arc<Self>, session: Session) {
        let mut resumption = Resumption::default();
        loop {
            match self.get(&session, &resumption.bookmark.last_id, of_session(&self.user())).await {
                Ok(reply) => drop(resumption.follow(reply, &self, None).await),
                Err(failure) if failure.may_pass() => {}
                // It may only have forgotten that event.
                Err(_) if !resumption.bookmark.last_id.is_empty() => resumption.bookmark.last_id.clear(),
                Err(_) => return,
            }
            resumption.pause().await;
        }
    }

    /// Opens a session of the HTTP+SSE transport, if the server speaks that.
    pub(super) async fn open_older(self: &Arc<Self>, initialize: &Exchange) -> Result<Option<Older>> {
        let mut stream = match self.get(&Session::default(), b"", initialize.purpose()).await {
            Ok(reply) => Stream::new(reply, &Bookmark::default()),
            Err(Failure::Refused { .. }) => return Ok(None),
            Err(Failure::Barred(cause) | Failure::Other(cause)) => return Err(cause),
        };
        let Ok(Ok(Event::Endpoint(endpoint))) = timeout(ENDPOINT_PATIENCE, stream.next(self)).await else {
            return Ok(None);
        };
        let own = &self.upstream.address.url;
        let endpoint = str::from_utf8(&endpoint).ok().and_then(|endpoint| own.join(endpoint).ok());
        let endpoint = endpoint
            .filter(|endpoint| endpoint.origin() == own.origin() && !address::has_user(endpoint))
            .ok_or("it asks for messages to be sent to another origin, where its credentials must not go")?;
        let (link, (life, alive)) = (self.clone(), watch::channel(()));
        self.keep_listener(async move {
            stream.follow(&link, None).await;
            drop(life);
        });
        Ok(Some(Older { endpoint, alive }))
    }
}
