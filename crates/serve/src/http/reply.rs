//! Replies: one message, a stream of them, or a refusal.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use callgate_protocol::Id;
use callgate_protocol::reply::{self, Code};
use tokio::time::{Instant, timeout};

use crate::peer::{Event, NoPeer, Reader, Wish};
use crate::visitor::Visit;

pub(super) const JSON: &str = "application/json";
pub(super) const EVENT_STREAM: &str = "text/event-stream";

/// A silent stream gets a comment this often, or proxies would close it. Its caller is checked again as often.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// In a session, a reply that takes longer becomes a stream, because only that can be resumed.
const QUICK_ANSWER: Duration = Duration::from_secs(1);
/// A streamed answer up to this size goes out in one piece, and is not kept for resuming.
const SMALL_ANSWER: usize = 16 << 10;
/// How soon a client should come back for a broken stream.
const RETRY: Duration = Duration::from_secs(1);

/// The reply to requests that have been handed on.
pub(super) struct Reply {
    reader: Reader,
    visit: Arc<Visit>,
    /// Set for a stateless request.
    wish: Option<Wish>,
    /// The client takes an event with no data, which tells it how to resume.
    primes: bool,
    is_batch: bool,
    checked: Instant,
}

impl Reply {
    pub(super) fn in_session(reader: Reader, visit: &Arc<Visit>, primes: bool, is_batch: bool) -> Self {
        Self { reader, visit: visit.clone(), wish: None, primes, is_batch, checked: Instant::now() }
    }

    pub(super) fn stateless(reader: Reader, visit: &Arc<Visit>, wish: Wish) -> Self {
        Self { wish: Some(wish), ..Self::in_session(reader, visit, false, false) }
    }

    /// Waits until the form of the reply is known: it is the upstream's where possible. Also says if it is an error.
    pub(super) async fn begin(self) -> (Response, bool) {
        let patience = if self.wish.is_some() { KEEP_ALIVE } else { QUICK_ANSWER };
        let _ = timeout(patience, self.reader.ready()).await;
        let Some(answer) = self.reader.sole_answer().filter(|_| !self.is_batch) else { return (self.stream(), false) };
        let failed = answer.error.is_some();
        let response = if self.wish.is_some() || !answer.is_streamed {
            let status = answer.error.filter(|_| self.wish.is_some()).map_or(StatusCode::OK, status_of);
            self.reader.finish();
            (status, [(CONTENT_TYPE, HeaderValue::from_static(JSON))], answer.message).into_response()
        } else if answer.message.len() <= SMALL_ANSWER {
            self.reader.finish();
            events([self.opening(), self.event(1, &answer.message)].concat().into())
        } else {
            self.stream()
        };
        (response, failed)
    }

    pub(super) fn stream(self) -> Response {
        let opening = Some(self.opening());
        events(Body::from_stream(futures_util::stream::unfold((self, opening), |(mut reply, opening)| async move {
            let chunk = match opening.filter(|opening| !opening.is_empty()) {
                Some(opening) => opening,
                None => reply.next().await?,
            };
            Some((Ok::<_, Infallible>(chunk), (reply, None)))
        })))
    }

    async fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            let event = timeout(KEEP_ALIVE, self.reader.next()).await;
            // A call that was allowed gets its answer. What has no end must not outlive its caller's right to it.
            if self.reader.is_endless() && self.checked.elapsed() >= KEEP_ALIVE {
                self.visit.is_still_valid().await.then_some(())?;
                self.checked = Instant::now();
            }
            match event {
                Ok(Some(Event::Message(index, message))) => return Some(self.event(index, &message)),
                Ok(Some(Event::Pause(retry))) if self.primes => {
                    self.reader.leave();
                    return Some(format!("retry: {}\n\n", retry.as_millis()).into());
                }
                Ok(Some(Event::Pause(_))) => {}
                Ok(None) => return None,
                Err(_silence) => return Some(b":\n\n".into()),
            }
        }
    }

    fn opening(&self) -> Vec<u8> {
        match self.primes {
            true => format!("id: {}\nretry: {}\ndata: \n\n", self.reader.event_id(0), RETRY.as_millis()).into(),
            // Some clients show no headers before the first byte of the body.
            false if self.reader.is_endless() => b":\n\n".into(),
            false => Vec::new(),
        }
    }

    fn event(&self, index: u64, message: &[u8]) -> Vec<u8> {
        let id = if self.wish.is_some() { String::new() } else { format!("id: {}\n", self.reader.event_id(index)) };
        [b"event: message\n", id.as_bytes(), b"data: ", message, b"\n\n"].concat()
    }
}

fn events(body: Body) -> Response {
    let mut response = Response::new(body);
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// The stateless revision ties statuses to errors. A server with sessions only says -32000 or -32600, with 400.
fn status_of(code: i64) -> StatusCode {
    match code {
        -32601 => StatusCode::NOT_FOUND,
        -32700 | -32600 | -32000 | -32022..=-32020 => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

/// A request that reaches no upstream.
pub(crate) struct Refusal {
    status: StatusCode,
    code: Code,
    id: Option<Box<Id>>,
    text: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, cause: &str) -> Self {
        let code = if status.is_server_error() { Code::Internal } else { Code::InvalidRequest };
        Self { status, code, id: None, text: format!("Callgate refused this request, because {cause}.") }
    }

    pub(super) fn unavailable(cause: &str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }

    pub(super) fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub(super) fn answering(self, id: Option<&Id>) -> Self {
        Self { id: id.cloned().map(Box::new), ..self }
    }
}

impl From<NoPeer> for Refusal {
    fn from(cause: NoPeer) -> Self {
        match cause {
            NoPeer::Full(setting) => Self::unavailable(&format!("the gateway is at its limit (serve.{setting})")),
            NoPeer::NoRandomness => Self::unavailable("the system gives no random numbers"),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = reply::error(self.id.as_deref(), self.code, &self.text);
        let retry = (self.status == StatusCode::SERVICE_UNAVAILABLE).then_some([(RETRY_AFTER, "1")]);
        (self.status, retry, [(CONTENT_TYPE, JSON)], body).into_response()
    }
}
