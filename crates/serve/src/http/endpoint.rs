//! `/mcp` and `/mcp/NAME`: Streamable HTTP, with sessions and without.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{ACCEPT, ALLOW, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use callgate_protocol::reply::Code;
use callgate_protocol::{Document, Id, JsonError, Kind, Message, Remains};

use super::body;
use super::envelope::{self, VERSION_HEADER};
use super::reply::{EVENT_STREAM, JSON, Refusal, Reply};
use crate::gateway::Gateway;
use crate::json::{self, LAST_SESSION_REVISION, SESSION_REVISIONS, VERSION};
use crate::peer::{Endpoint, Peer};
use crate::visitor::Visit;

const SESSION_ID: &str = "mcp-session-id";

pub(super) async fn respond(gateway: &Arc<Gateway>, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let visit = match Visit::of(gateway, head.headers).await {
        Ok(visit) => visit,
        Err(response) => return Ok(response),
    };
    let endpoint = match head.uri.path().trim_start_matches("/mcp/").trim_end_matches('/') {
        "" | "/mcp" if gateway.upstreams.len() > 1 => Some(Endpoint::Merged),
        "" | "/mcp" => Some(Endpoint::One(0)),
        name => gateway.upstreams.iter().position(|upstream| upstream.name() == name).map(Endpoint::One),
    };
    let endpoint = endpoint.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "no upstream has that name"))?;
    let call = Call { gateway, endpoint, visit };
    match head.method {
        Method::POST => call.post(body).await,
        Method::GET if call.has_sessions() => call.listen(),
        Method::DELETE if call.has_sessions() => {
            gateway.peers.end(&*call.session()?);
            Ok(StatusCode::OK.into_response())
        }
        _ => {
            let allowed = if call.has_sessions() { "GET, POST, DELETE" } else { "POST" };
            Ok((StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, allowed)]).into_response())
        }
    }
}

/// One HTTP request of a known caller.
struct Call<'a> {
    gateway: &'a Arc<Gateway>,
    endpoint: Endpoint,
    visit: Arc<Visit>,
}

impl Call<'_> {
    async fn post(&self, body: Body) -> Result<Response, Refusal> {
        let headers = &self.visit.headers;
        // A page can send the other types to any origin without asking.
        if !headers.get(CONTENT_TYPE).is_some_and(|value| media_types(value).any(|it| it.eq_ignore_ascii_case(JSON))) {
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "its Content-Type must be application/json"));
        }
        accepts(headers, &[JSON, EVENT_STREAM])?;
        let mut body = body::read(self.gateway, body).await?;
        let reply = self.take_in(&mut body)?;
        drop(body);
        let Some((reply, opened)) = reply else { return Ok(StatusCode::ACCEPTED.into_response()) };
        let (mut response, failed) = reply.begin().await;
        match opened {
            Some(opening) if failed => drop(opening),
            Some(opening) => drop(opening.keep().map(|id| response.headers_mut().insert(SESSION_ID, id))),
            None => {}
        }
        Ok(response)
    }

    /// Hands the body's messages on. Returns the reply to come, if any is a request, and the session that they open.
    fn take_in(&self, body: &mut [u8]) -> Result<Option<(Reply, Option<Opening>)>, Refusal> {
        let limits = self.gateway.gate.policy().settings.limits;
        // Between tokens the two mean the same, and within a string neither is allowed.
        body.iter_mut().for_each(|byte| *byte = if *byte == b'\r' { b'\n' } else { *byte });
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
        let malformed = |code, cause: String| {
            self.visit.note_malformed(&cause);
            let id = Remains::of(body).into_iter().next().filter(|it| !it.is_response && body.starts_with(b"{"));
            Refusal::new(StatusCode::BAD_REQUEST, &cause).with_code(code).answering(id.and_then(|it| it.id).as_ref())
        };
        let document = Document::parse(body, limits.nesting).map_err(|error| match error {
            JsonError::Encoding | JsonError::Syntax(_) => malformed(Code::Parse, error.to_string()),
            _ => malformed(Code::InvalidRequest, error.to_string()),
        })?;
        let messages = json::messages(document.root()).take(limits.calls_in_flight.saturating_add(1));
        let messages = messages.map(Message::read).collect::<Result<Vec<_>, _>>();
        let messages = messages.map_err(|invalid| malformed(Code::InvalidRequest, invalid.to_string()))?;
        if !(1..=limits.calls_in_flight).contains(&messages.len()) {
            let cause = format!("a batch has from 1 to {} messages (limits.calls_in_flight)", limits.calls_in_flight);
            return Err(malformed(Code::InvalidRequest, cause));
        }
        let only = messages.first().filter(|_| !document.root().is_array());
        self.deliver(&messages, only).map_err(|refusal| refusal.answering(only.and_then(request_id)))
    }

    fn deliver(
        &self,
        messages: &[Message<'_>],
        only: Option<&Message<'_>>,
    ) -> Result<Option<(Reply, Option<Opening>)>, Refusal> {
        if self.gateway.is_draining() && messages.iter().any(|message| request_id(message).is_some()) {
            return Err(Refusal::unavailable("the gateway is stopping"));
        }
        for message in messages {
            self.visit.admit(message).map_err(|cause| Refusal::new(StatusCode::BAD_REQUEST, cause))?;
        }
        let in_session = self.visit.headers.contains_key(SESSION_ID);
        let field = |path| only.and_then(|message| json::at(message.json, path));
        if !self.has_sessions() || (!in_session && field(&["params", "_meta", VERSION]).is_some()) {
            return Ok(self.deliver_stateless(only)?.map(|reply| (reply, None)));
        }
        let is_initialize = |message: &Message<'_>| message.json.text("method") == Some("initialize");
        let (peer, opening) = match only.filter(|message| is_initialize(message) && request_id(message).is_some()) {
            Some(_) => {
                let peer = self.gateway.peers.open_session(self.gateway, self.endpoint, &self.visit)?;
                (peer.clone(), Some(Opening(self.gateway.clone(), Some(peer))))
            }
            None if messages.iter().any(is_initialize) => {
                return Err(Refusal::new(StatusCode::BAD_REQUEST, "`initialize` must be a request of its own"));
            }
            None => (self.session()?, None),
        };
        let offered = field(&["params", "protocolVersion"]).and_then(|version| version.as_str());
        let version = offered.filter(|_| opening.is_some()).or(self.header(VERSION_HEADER));
        let primes = version >= Some(LAST_SESSION_REVISION);
        let reader =
            peer.receive(messages, &self.visit).map_err(|cause| Refusal::new(StatusCode::BAD_REQUEST, cause))?;
        Ok(reader.map(|reader| (Reply::in_session(reader, &self.visit, primes, only.is_none()), opening)))
    }

    fn deliver_stateless(&self, only: Option<&Message<'_>>) -> Result<Option<Reply>, Refusal> {
        let Some(message @ Message { kind: Kind::Request { id, method, params }, .. }) = only else {
            let cause = "in this revision a body is one request or notification";
            return Err(Refusal::new(StatusCode::BAD_REQUEST, cause));
        };
        if id.is_some() {
            envelope::check(&self.visit.headers, method, *params)?;
        } else if *method == json::CANCELLED {
            // Closing a stream cancels its request. An id could as well be that of the caller's other client.
            return Ok(None);
        }
        if *method == "initialize" {
            let cause = "this revision has no `initialize`";
            return Err(Refusal::new(StatusCode::NOT_FOUND, cause).with_code(Code::MethodNotFound));
        }
        let peer = self.gateway.peers.stateless(self.gateway, self.endpoint, &self.visit)?;
        Ok(peer
            .receive_stateless(message, &self.visit)
            .map(|(reader, wish)| Reply::stateless(reader, &self.visit, wish)))
    }

    /// Opens the session's own stream, or resumes any of its streams.
    fn listen(&self) -> Result<Response, Refusal> {
        accepts(&self.visit.headers, &[EVENT_STREAM])?;
        let peer = self.session()?;
        let reader = match self.header("last-event-id") {
            Some(id) => peer.mailbox.resume(id),
            None => peer.mailbox.listen(),
        };
        let reader =
            reader.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, "that stream can no longer be resumed"))?;
        Ok(Reply::in_session(reader, &self.visit, false, false).stream())
    }

    /// Another caller's session looks like one that does not exist.
    fn session(&self) -> Result<Arc<Peer>, Refusal> {
        let missing = || Refusal::new(StatusCode::BAD_REQUEST, "it has no Mcp-Session-Id; send `initialize` first");
        let peer = self.gateway.peers.session(self.header(SESSION_ID).ok_or_else(missing)?, self.endpoint, &self.visit);
        peer.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "its session has ended; send `initialize` again"))
    }

    /// Whether the revision in the header is one with sessions. Early ones send no such header.
    fn has_sessions(&self) -> bool {
        self.visit.headers.get(VERSION_HEADER).is_none_or(|given| SESSION_REVISIONS.iter().any(|known| given == known))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.visit.headers.get(name)?.to_str().ok()
    }
}

/// A new session, which ends again unless its client learns of it.
struct Opening(Arc<Gateway>, Option<Arc<Peer>>);

impl Opening {
    fn keep(mut self) -> Option<HeaderValue> {
        self.1.take()?.key.parse().ok()
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        self.1.iter().for_each(|peer| self.0.peers.end(peer));
    }
}

fn request_id<'m>(message: &'m Message<'_>) -> Option<&'m Id> {
    if let Kind::Request { id, .. } = &message.kind { id.as_ref() } else { None }
}

pub(crate) fn accepts(headers: &HeaderMap, needed: &[&str]) -> Result<(), Refusal> {
    let covers = |offer: &str, wanted: &str| {
        offer == "*/*"
            || offer.eq_ignore_ascii_case(wanted)
            || offer.strip_suffix('*').is_some_and(|it| wanted.starts_with(it))
    };
    let is_accepted = |wanted: &&str| headers.get_all(ACCEPT).iter().flat_map(media_types).any(|it| covers(it, wanted));
    if !headers.contains_key(ACCEPT) || needed.iter().all(is_accepted) {
        return Ok(());
    }
    Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, &format!("it must accept {}", needed.join(" and "))))
}

fn media_types(value: &HeaderValue) -> impl Iterator<Item = &str> {
    value.to_str().unwrap_or_default().split(',').filter_map(|item| item.split(';').next()).map(str::trim)
}
