//! One HTTP request to the server, with credentials.

use std::sync::Arc;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use tokio::time::timeout;
use url::Url;

use super::session::Session;
use super::{Exchange, Link};
use crate::credentials::{Grant, Purpose, Rejection};
use crate::oauth::Challenge;
use crate::{Error, User, address, http};

/// So many of the latest credentials are looked for in what the server sends, besides the request's own.
const REMEMBERED_GRANTS: usize = 16;
pub(super) const EVENT_STREAM: &str = "text/event-stream";

/// A successful response whose body is still to be read.
pub(super) struct Reply {
    pub(super) response: Response,
    pub(super) grant: Arc<Grant>,
}

#[derive(thiserror::Error)]
pub(super) enum Failure {
    /// The body is not shown: an error page may repeat the URL.
    #[error("it answered with HTTP {status}")]
    Refused { status: StatusCode, body: Vec<u8> },
    /// It wants other credentials, or another address.
    #[error(transparent)]
    Barred(Error),
    #[error(transparent)]
    Other(#[from] Error),
}

impl std::fmt::Debug for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

impl Failure {
    /// Whether trying again later could help.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::Refused { status, .. } => matches!(status.as_u16(), 408 | 409 | 429 | 500 | 502..),
            Self::Barred(_) => false,
            Self::Other(_) => true,
        }
    }
}

impl Exchange {
    pub(super) fn purpose(&self) -> Purpose<'_> {
        Purpose { user: &self.user, tool: self.message.tool.as_deref(), may_prompt: self.message.id.is_some() }
    }
}

/// For what belongs to the session, and to no request.
pub(super) fn of_session(user: &Arc<User>) -> Purpose<'_> {
    Purpose { user, tool: None, may_prompt: false }
}

impl Link {
    pub(super) async fn post(&self, exchange: &Exchange, session: &Session) -> Result<Reply, Failure> {
        let mut headers = exchange.message.stateless.clone().unwrap_or_else(|| session.headers());
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let url = session.older.as_ref().map_or(&self.upstream.address.url, |older| &older.endpoint);
        self.request(Method::POST, url, headers, Some(&exchange.message.body), exchange.purpose()).await
    }

    /// Opens a stream of events, or resumes the one in which `last_id` was.
    pub(super) async fn get(&self, session: &Session, last_id: &[u8], purpose: Purpose<'_>) -> Result<Reply, Failure> {
        let mut headers = session.headers();
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        if let Some(id) = HeaderValue::from_bytes(last_id).ok().filter(|id| !id.is_empty()) {
            headers.insert("last-event-id", id);
        }
        let reply = self.request(Method::GET, &self.upstream.address.url, headers, None, purpose).await?;
        match http::has_type(&reply.response, EVENT_STREAM) {
            true => Ok(reply),
            false => Err(Failure::Refused { status: reply.response.status(), body: Vec::new() }),
        }
    }

    /// Only a 401 is tried again, since only then is it certain that nothing ran.
    pub(super) async fn request(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<&str>,
        purpose: Purpose<'_>,
    ) -> Result<Reply, Failure> {
        let mut rejection = None;
        loop {
            let is_retry = rejection.is_some();
            let grant = self.upstream.grant(purpose, rejection).await?;
            self.remember(&grant);
            let request = self.upstream.http.request(method.clone(), url)?;
            let request = body.into_iter().map(String::from).fold(request, RequestBuilder::body);
            let response =
                self.upstream.http.send(request.headers(grant.headers.clone()).headers(headers.clone())).await?;
            if response.status().is_success() {
                return Ok(Reply { response, grant });
            }
            if response.status() != StatusCode::UNAUTHORIZED || is_retry {
                return Err(self.failure(response, &grant).await);
            }
            rejection = Some(Rejection { challenge: Challenge::of(response.headers()), grant });
        }
    }

    fn remember(&self, grant: &Arc<Grant>) {
        let shown = &mut self.state.lock().shown;
        if !shown.iter().any(|known| Arc::ptr_eq(known, grant)) {
            shown.truncate(REMEMBERED_GRANTS - 1);
            shown.push_front(grant.clone());
        }
    }

    async fn failure(&self, response: Response, grant: &Arc<Grant>) -> Failure {
        let (status, challenge) = (response.status(), Challenge::of(response.headers()));
        let target = response.headers().get(LOCATION).and_then(|to| response.url().join(to.to_str().ok()?).ok());
        if let Some(target) = target.filter(|_| status.is_redirection()) {
            let target = address::origin(&target);
            return Failure::Barred(Error(format!(
                "it redirects to an address at {target} (HTTP {status}), which is not followed. If you trust that \
                 address, use it as the server's URL"
            )));
        }
        if status == StatusCode::UNAUTHORIZED || challenge.lacks_scope {
            return Failure::Barred(self.upstream.refusal(grant, &challenge));
        }
        let body = timeout(http::ERRAND_PATIENCE, http::body(response, http::SMALL_BODY)).await;
        Failure::Refused {
            status,
            body: self.without_secrets(body.ok().and_then(Result::ok).unwrap_or_default(), grant),
        }
    }
}
