//! The HTTP client. Its errors never hold a URL, and it follows a redirect only within one origin.

use std::pin::Pin;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Method, Request, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use tokio::runtime::Handle;
use url::Url;

use crate::address::{has_user, is_loopback};
use crate::{Error, Result};

const CONNECT_PATIENCE: Duration = Duration::from_secs(20);
/// For metadata and tokens. A tool may take as long as it likes.
pub(crate) const ERRAND_PATIENCE: Duration = Duration::from_secs(30);
/// The most that is read of metadata, tokens and error pages.
pub(crate) const SMALL_BODY: usize = 1 << 20;
const MOST_REDIRECTS: usize = 5;

/// Answers requests in the place of the network.
pub type StandIn = Box<dyn Fn(Request) -> Pin<Box<dyn Future<Output = Result<Response>> + Send>> + Send + Sync>;

pub struct Http {
    pub runtime: Handle,
    /// By whether the peer is this machine, and whether it takes TLS. Each is built on first use.
    clients: [[OnceLock<Result<Client>>; 2]; 2],
    pub(crate) stand_in: OnceLock<StandIn>,
}

impl Http {
    pub fn new(runtime: Handle) -> Self {
        Self { runtime, clients: Default::default(), stand_in: OnceLock::new() }
    }

    pub fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let (is_local, is_secure) = (is_loopback(url), url.scheme() == "https" && self.stand_in.get().is_none());
        let client = self.clients[usize::from(is_local)][usize::from(is_secure)].get_or_init(|| {
            // This fails only if a provider is installed already.
            #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller to build")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let redirect = |it: Attempt<'_>| {
                if may_follow(it.status(), it.previous(), it.url()) { it.follow() } else { it.stop() }
            };
            let builder = Client::builder()
                .user_agent(concat!("callgate/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_PATIENCE)
                .redirect(Policy::custom(redirect))
                .referer(false);
            let builder = if is_local { builder.no_proxy() } else { builder };
            // Reading the system's certificates takes a while, and a bare container has none.
            Ok(if is_secure { builder } else { builder.tls_certs_only([]) }.build()?)
        });
        Ok(client.as_ref().map_err(Error::clone)?.request(method, url.clone()))
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response> {
        match self.stand_in.get() {
            Some(stand_in) => stand_in(request.build()?).await,
            None => Ok(request.send().await?),
        }
    }

    /// Waits for a small answer, on a thread that may block. A body that is not JSON reads as null.
    pub fn errand(&self, request: RequestBuilder) -> Result<(StatusCode, Value)> {
        self.runtime.block_on(async {
            let response = self.send(request.header("accept", "application/json").timeout(ERRAND_PATIENCE)).await?;
            let status = response.status();
            Ok((status, serde_json::from_slice(&body(response, SMALL_BODY).await?).unwrap_or_default()))
        })
    }
}

/// The other kinds of redirect would turn a POST into a GET.
pub fn may_follow(status: StatusCode, previous: &[Url], next: &Url) -> bool {
    let keeps_method = matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = previous.iter().all(|earlier| earlier.origin() == next.origin());
    keeps_method && stays && !has_user(next) && previous.len() <= MOST_REDIRECTS
}

pub(crate) async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(format!("its answer is larger than the limit of {limit} bytes").into());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub(crate) fn has_type(response: &Response, wanted: &str) -> bool {
    let declared = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    declared.is_some_and(|declared| declared.trim().eq_ignore_ascii_case(wanted))
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let what = match error.is_connect() || error.is_builder() {
            true => "no connection could be made",
            false => "the connection failed on the way",
        };
        Self(format!("{what} ({cause})"))
    }
}
