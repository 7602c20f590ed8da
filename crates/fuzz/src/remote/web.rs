//! Everything that a request could reach, and what may be sent there.

use std::collections::{HashMap, HashSet, VecDeque};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{self, HeaderName, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use callgate_upstream::Upstream;
use callgate_upstream::fuzzing::{cut_off, http_of, may_follow};
use http_body_util::StreamBody;
use hyper::body::Frame;
use parking_lot::Mutex;
use reqwest::{Body, Request, Response, ResponseBuilderExt, Url};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};

pub const SERVER: &str = "https://mcp.example";
pub const PROVIDER: &str = "https://login.example";
/// Every secret begins so.
pub const SECRET: &str = "hush-secret-";
const SESSION: &str = "mcp-session-id";

#[derive(Default)]
pub struct Web {
    script: VecDeque<String>,
    requests: usize,
    /// Counts what is made up.
    count: usize,
    /// The bodies that are still open, each with its session.
    streams: Vec<(UnboundedSender<String>, String)>,
    session: String,
    /// The session of each event.
    events: HashMap<String, String>,
    /// The last status of each of the client's requests, and the latest request.
    statuses: HashMap<u64, u16>,
    latest: Value,
    /// `None` while the server takes anyone. It is empty once the latest token is revoked.
    accepted: Option<String>,
    shown: Vec<String>,
    /// The origin that issued each refresh token, and the one to use next if that is certain.
    issuers: HashMap<String, String>,
    refresh: Option<String>,
    /// The origins that the configured provider has named.
    named: HashSet<String>,
}

/// What matters of a request.
struct Seen {
    url: Url,
    origin: String,
    method: String,
    headers: HashMap<String, String>,
    body: String,
    form: HashMap<String, String>,
    /// Nothing may keep it waiting, since the clock stands still for it.
    is_errand: bool,
}

impl Web {
    pub fn around(upstream: &Upstream) -> Arc<Mutex<Self>> {
        let web = Arc::new(Mutex::new(Self::default()));
        let own = web.clone();
        cut_off(http_of(upstream), Box::new(move |request| Box::pin(fetch(own.clone(), request))));
        web
    }

    pub fn act(&mut self, action: &str, text: &str) {
        match action {
            "<" => self.script.push_back(text.into()),
            "e" => self.session.clear(),
            "w" => self.accepted = Some(String::new()),
            "z" => self.streams.clear(),
            "p" => {
                let Some((stream, session)) = self.streams.last().cloned() else { return };
                let _ = stream.send(self.filled(text, &session));
            }
            _ => {}
        }
    }

    /// Ends every stream, and is honest from now on.
    pub fn give_up(&mut self) {
        self.script.clear();
        self.streams.clear();
    }

    fn check(&mut self, seen: &Seen) {
        self.requests += 1;
        assert!(self.requests < 2000, "requests go on and on");
        assert_safe(&seen.url);
        let basic = seen.header("authorization").strip_prefix("Basic ").and_then(|it| BASE64_STANDARD.decode(it).ok());
        let all = format!(
            "{} {:?} {} {}",
            seen.url,
            seen.headers,
            seen.body,
            String::from_utf8_lossy(&basic.unwrap_or_default())
        );
        let is_revocation = seen.form.contains_key("token_type_hint");
        for secret in all.split("hush-").skip(1) {
            let secret = secret.split(|it: char| !it.is_ascii_alphanumeric() && it != '-').next().unwrap();
            let is_right = match secret.trim_end_matches(|it: char| it.is_ascii_digit()) {
                "secret-client" => seen.origin == PROVIDER || self.named.contains(&seen.origin),
                "secret-caller" => seen.origin == PROVIDER,
                "secret-refresh" => is_revocation || self.issuers[&format!("hush-{secret}")] == seen.origin,
                "secret-access" => is_revocation || seen.origin == SERVER,
                _ => seen.origin == SERVER,
            };
            assert!(is_right, "{secret} goes to {}", seen.url);
        }
        if seen.form.get("grant_type").is_some_and(|kind| kind == "refresh_token") {
            let token = seen.form.get("refresh_token").expect("the refresh token was lost");
            assert!(self.refresh.as_ref().is_none_or(|latest| latest == token), "{token} is spent");
        }
        let session = self.events.get(seen.header("last-event-id"));
        assert!(
            session.is_none_or(|session| session == seen.header(SESSION)),
            "an event of another session is resumed"
        );
    }

    /// The reply, and whether it takes a while.
    fn reply(&mut self, seen: &Seen) -> (Option<Response>, bool) {
        self.check(seen);
        let message = serde_json::from_str::<Value>(&seen.body).unwrap_or_default();
        if message["method"].is_string() && !message["id"].is_null() {
            self.latest = message.clone();
        }
        self.shown.extend(seen.header("authorization").strip_prefix("Bearer ").map(String::from));
        let line = self.script.pop_front().unwrap_or_default();
        let (is_slow, line) = (line.starts_with('.') && !seen.is_errand, line.trim_start_matches('.'));
        let line = if line.is_empty() { self.honest(seen, &message) } else { line.into() };
        let mut parts = line.splitn(3, '|');
        let [status, headers, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let status = status.parse().ok().and_then(|status| StatusCode::from_u16(status).ok());
        if let Some(id) = message["id"].as_u64().filter(|id| *id > 0) {
            let earlier = self.statuses.insert(id, status.map_or(0, u16::from));
            let is_greeting = message["method"] == "initialize" && earlier == Some(405);
            assert!(
                is_greeting || matches!(earlier, None | Some(307 | 308 | 400 | 401 | 404)),
                "{message} could run twice"
            );
        }
        (status.map(|status| self.response(seen, status, headers, body)), is_slow)
    }

    fn honest(&self, seen: &Seen, message: &Value) -> String {
        let (path, session) = (seen.url.path(), seen.header(SESSION));
        let document = if path.contains("protected-resource") {
            json!({"resource": SERVER, "authorization_servers": [PROVIDER]})
        } else if path.contains(".well-known") {
            let [authorization, token] = ["authorize", "token"].map(|path| format!("{PROVIDER}/{path}"));
            json!({"issuer": PROVIDER, "authorization_endpoint": authorization, "token_endpoint": token,
                   "registration_endpoint": token, "revocation_endpoint": token, "code_challenge_methods_supported": ["S256"]})
        } else if seen.header("accept") == "application/json" {
            json!({"client_id": "a", "access_token": "T", "refresh_token": "R"})
        } else {
            return match (seen.method.as_str(), message["method"].as_str()) {
                _ if self
                    .accepted
                    .as_ref()
                    .is_some_and(|token| seen.header("authorization") != format!("Bearer {token}")) =>
                {
                    "401"
                }
                _ if !session.is_empty() && session != self.session => "404",
                ("POST", Some("initialize")) => "200|json~session|$A",
                ("POST", Some(_)) if !message["id"].is_null() => "200|json|$A",
                ("GET", _) => "405",
                _ => "202",
            }
            .into();
        };
        format!("200||{document}")
    }

    /// `~` parts the `headers`. A `body` that ends in `+` stays open.
    fn response(&mut self, seen: &Seen, status: StatusCode, headers: &str, body: &str) -> Response {
        let mut response = http::Response::builder().status(status).url(seen.url.clone());
        let mut session = seen.header(SESSION).to_owned();
        for header in headers.split('~') {
            let (name, value) = match header {
                "json" => ("content-type", "application/json".into()),
                "sse" => ("content-type", "text/event-stream".into()),
                "session" => (SESSION, self.made_up("hush-session")),
                _ => header.split_once(": ").map_or(("", String::new()), |(name, value)| (name, value.into())),
            };
            let (Ok(name), Ok(parsed)) = (name.parse::<HeaderName>(), value.parse::<http::HeaderValue>()) else {
                continue;
            };
            if name == SESSION && seen.body.contains("\"initialize\"") {
                (session, self.session) = (value.clone(), value);
            }
            response.headers_mut().unwrap().insert(name, parsed);
        }
        let (stream, mut chunks) = mpsc::unbounded_channel();
        let text = body.trim_end_matches('+');
        let _ = stream.send(if seen.is_errand { self.issue(seen, status, text) } else { self.filled(text, &session) });
        if body.ends_with('+') && !seen.is_errand {
            self.streams.push((stream, session));
        }
        let frame = |chunk: String| Ok::<_, Infallible>(Frame::data(Bytes::from(chunk)));
        let frames = futures_util::stream::poll_fn(move |context| chunks.poll_recv(context).map(|it| it.map(frame)));
        response.body(Body::wrap(StreamBody::new(frames))).unwrap().into()
    }

    /// Fills in the latest request's `$I`d and `$A`nswer, a new `$E`vent id, and the tokens that the server has `$S`een.
    fn filled(&mut self, text: &str, session: &str) -> String {
        let result =
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "tools": [{"name": "get"}]});
        let answer = json!({"jsonrpc": "2.0", "id": self.latest["id"], "result": result});
        let event = self.made_up("hush-event");
        self.events.insert(event.clone(), session.into());
        let text = text.replace('~', "\n").replace("$E", &event).replace("$I", &self.latest["id"].to_string());
        text.replace("$A", &answer.to_string())
            .replace("$S", &self.shown[self.shown.len().saturating_sub(4)..].join(" "))
    }

    /// Puts new tokens in the place of `T` and `R`.
    fn issue(&mut self, seen: &Seen, status: StatusCode, text: &str) -> String {
        let Ok(mut document @ Value::Object(_)) = serde_json::from_str(text) else { return text.into() };
        let endpoints = ["token_endpoint", "revocation_endpoint"].map(|key| document[key].as_str()?.parse().ok());
        self.named.extend(endpoints.iter().flatten().filter(|_| seen.origin == PROVIDER).map(origin));
        if seen.form.contains_key("grant_type") {
            let is_plain = status.is_success() && document["error"].is_null() && document["token_type"].is_null();
            self.refresh = None;
            if document["refresh_token"] == "R" {
                let token = self.made_up(&format!("{SECRET}refresh"));
                self.issuers.insert(token.clone(), seen.origin.clone());
                self.refresh = (is_plain && document["access_token"] == "T").then(|| token.clone());
                document["refresh_token"] = token.into();
            }
            if document["access_token"] == "T" {
                let token = self.made_up(&format!("{SECRET}access"));
                self.accepted.iter_mut().for_each(|accepted| accepted.clone_from(&token));
                document["access_token"] = token.into();
            }
        }
        document.to_string()
    }

    fn made_up(&mut self, kind: &str) -> String {
        self.count += 1;
        format!("{kind}{:04}", self.count)
    }
}

/// Follows redirects as the real client does.
async fn fetch(web: Arc<Mutex<Web>>, request: Request) -> callgate_upstream::Result<Response> {
    let (mut url, mut previous) = (request.url().clone(), Vec::new());
    loop {
        let (response, is_slow) = web.lock().reply(&Seen::of(&request, url.clone()));
        if is_slow {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let response = response.ok_or("the connection broke")?;
        let next = response.headers().get("location").and_then(|to| url.join(to.to_str().ok()?).ok());
        previous.push(url);
        match next.filter(|next| may_follow(response.status(), &previous, next)) {
            Some(next) => url = next,
            None => return Ok(response),
        }
    }
}

impl Seen {
    fn of(request: &Request, url: Url) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let body = text(request.body().and_then(Body::as_bytes).unwrap_or_default());
        let headers: HashMap<_, _> =
            request.headers().iter().map(|(name, it)| (name.to_string(), text(it.as_bytes()))).collect();
        let is_form = headers.get("content-type").is_some_and(|kind| kind.ends_with("urlencoded"));
        let form = url::form_urlencoded::parse(body.as_bytes()).into_owned().filter(|_| is_form).collect();
        let (method, is_errand) = (request.method().to_string(), request.timeout().is_some());
        Self { origin: origin(&url), url, method, headers, body, form, is_errand }
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

/// A server elsewhere can point only at sites that have a name and a certificate.
pub fn assert_safe(url: &Url) {
    let is_named = url.domain().is_some_and(|name| !format!(".{}", name.trim_end_matches('.')).ends_with(".localhost"));
    assert!(url.scheme() == "https" && is_named && url.username().is_empty() && url.password().is_none(), "{url}");
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}
