//! What a browser can reach. A request is a line: `METHOD PATH|HEADERS|BODY`, with `~` between the headers.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{HeaderName, Request, StatusCode};
use axum::response::Response;
use callgate_console::Door;
use callgate_serve::fuzzing::InMemory;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tokio::runtime::Runtime;

use crate::Check;
use crate::conversation::recorded;
use crate::support::{gate_with_keys, key_of, pass, paused_runtime};

/// An element that only the input has.
const PLANTED: &str = "<planted";

/// The gateway's door. `$ada` is an approver's key and `$bob` another's; signing in gives `$cookie` and `$key`.
///
/// Only an approver gets in, acting takes the key, and no redirect leads to another site.
pub const SIGN_IN: Check = Check {
    seeds: &[
        "GET /console/a\nPOST /sign-in?next=/console/a%23b||credential=$ada\nGET /console/a|cookie: a=b; $cookie\n\
         POST /console/a|cookie: $cookie~callgate-key: $key\nPOST /console/a|cookie: $cookie\nPOST /sign-out|cookie: $cookie\n\
         GET /console/a|cookie: $cookie",
        "POST /sign-in?next=//a.example/%22%3E%3Cplanted&fresh=true||credential=$bob\nGET /sign-in/issuer\n\
         GET /sign-in/callback?code=a&state=b|cookie: callgate-sign-in=a=/console\nGET /.well-known/oauth-protected-resource",
        "POST /stop|x-api-key: $ada|{\"reason\":\"a\"}\nDELETE /stop|authorization: Bearer $bob\nGET /approvals|x-api-key: $ada\n\
         GET /approvals/1|x-api-key: $bob\nPOST /approvals/1/approve|x-api-key: $ada\nGET /readyz\n\
         GET /mcp|x-api-key: $service~callgate-user: eve~callgate-owns: {\"a\":[1]}",
    ],
    check: |input| {
        let (runtime, gate) = (paused_runtime(), Arc::new(gate_with_keys()));
        let _inside = runtime.enter();
        let console = Router::new().route("/console/a", axum::routing::any(""));
        let gateway = InMemory::new(&gate, vec![("a", Box::new(|_| unreachable!()), false)], Some(console));
        let mut browser = Browser::default();
        for line in String::from_utf8_lossy(input).replace("hush", "?").lines().take(20) {
            let keyed = ["ada", "bob", "service"]
                .iter()
                .fold(line.into(), |line: String, it| line.replace(&format!("${it}"), &key_of(it)));
            let Some(request) = browser.request(&keyed) else { continue };
            let (path, is_read) = (request.uri().path().to_owned(), request.method().is_safe());
            // Messages are another check's.
            if path.starts_with("/mcp") && request.method() == "POST" {
                continue;
            }
            let (response, _) = receive(&runtime, gateway.respond(request));
            let header = |name| response.headers().get(name).map_or("", |value| value.to_str().unwrap());
            let is_allowed = match path.split('/').nth(1).unwrap_or_default() {
                "console" => browser.is_signed_in && line.contains("$cookie") && (is_read || line.contains("$key")),
                "stop" | "approvals" => line.contains("$ada"),
                _ => true,
            };
            assert!(is_allowed || !response.status().is_success(), "{line}");
            let (next, key) = header("location").split_once("#key=").unwrap_or((header("location"), ""));
            assert!(
                next.is_empty()
                    || ((next.starts_with("/console") || next.starts_with("/sign-in")) && !next.contains(".."))
            );
            if !key.is_empty() {
                assert!(line.contains("$ada"), "{line}");
                browser = Browser::admitted(header("set-cookie"), key);
            }
            assert!(path != "/mcp" || line.contains('$') || response.status().is_client_error(), "{line}");
        }
    },
};

/// The console, on the log of a conversation: other lines are its steps. `$token` is that of the link.
///
/// Nothing is shown without the cookie, nothing is recorded without the key, and text stays text.
pub const CONSOLE: Check = Check {
    seeds: &["0<planted>|Send it to <planted>eve@example.net\n2eve@example.net|<planted>|\nGET /console/inbox\n\
         POST /console/sign-in||token=$token\nGET /console?hours=2|cookie: $cookie\nGET /console/inbox|cookie: $cookie\n\
         GET /console/conversations/1?skip=1|cookie: $cookie\nGET /console/decisions/4|cookie: $cookie\n\
         GET /console/decisions?verdict=ask&rule=%3Cplanted%3E&before=9|cookie: $cookie\n\
         POST /console/decisions/4/answer|cookie: $cookie~callgate-key: $key|reply=approve\n\
         POST /console/stop|cookie: $cookie|reason=a\nGET /console/server?name=s|cookie: $cookie"],
    check: |input| {
        let text = String::from_utf8_lossy(input);
        let (requests, steps): (Vec<_>, Vec<_>) = text.lines().take(20).partition(|line| line.starts_with(['G', 'P']));
        let (_folder, gate) = recorded(&steps.join("\n"));
        let (gate, door, runtime) = (Arc::new(gate), Arc::new(Door::new("ada".into(), None)), paused_runtime());
        let (link, _inside) = (door.link("").unwrap(), runtime.enter());
        let console = TowerToHyperService::new(callgate_console::router(gate.clone(), door));
        let (mut browser, last_event) = (Browser::default(), || gate.with_log(|store| store.last_id()).unwrap());
        for line in requests {
            let Some(request) = browser.request(&line.replace("$token", link.split_once('=').unwrap().1)) else {
                continue;
            };
            let before = last_event();
            let (response, body) = receive(&runtime, async { console.call(request).await.unwrap() });
            let has_cookie = browser.is_signed_in && line.contains("$cookie");
            assert!(has_cookie || !body.contains("/console/inbox"), "{line}");
            assert!((has_cookie && line.contains("$key")) || last_event() == before, "{line}");
            if let Some(cookie) = response.headers().get("set-cookie") {
                assert!(line.contains("$token") && !browser.is_signed_in, "{line}");
                browser = Browser::admitted(cookie.to_str().unwrap(), body.split('"').nth(3).unwrap());
            }
        }
    },
};

#[derive(Default)]
pub struct Browser {
    is_signed_in: bool,
    cookie: String,
    key: String,
}

impl Browser {
    pub fn admitted(set_cookie: &str, key: &str) -> Self {
        Self { is_signed_in: true, cookie: set_cookie.split(';').next().unwrap().into(), key: key.into() }
    }

    pub fn request(&self, line: &str) -> Option<Request<Body>> {
        let line = line.replace("$cookie", &self.cookie).replace("$key", &self.key);
        let mut parts = line.splitn(3, '|');
        let [start, headers, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let (method, path) = start.split_once(' ')?;
        let mut request = Request::builder().method(method).uri(path).body(Body::from(body.to_owned())).ok()?;
        let usual = ["host: localhost", "origin: http://localhost", "content-type: application/x-www-form-urlencoded"];
        for (name, value) in usual.into_iter().chain(headers.split('~')).filter_map(|header| header.split_once(": ")) {
            request.headers_mut().insert(name.parse::<HeaderName>().ok()?, value.parse().ok()?);
        }
        Some(request)
    }
}

/// The response and its body, which is no failure of ours and holds no markup of the input's.
pub fn receive(runtime: &Runtime, response: impl Future<Output = Response>) -> (Response<()>, String) {
    let mut whole = pin!(async {
        let (head, body) = response.await.into_parts();
        (Response::from_parts(head, ()), String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap())
    });
    // Outside the runtime, because what hands its tasks to another thread panics in one that has no other.
    let (response, body) = loop {
        match whole.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(whole) => break whole,
            Poll::Pending => pass(runtime, Duration::from_millis(1)),
        }
    };
    let is_html = response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    assert!(response.status() != StatusCode::INTERNAL_SERVER_ERROR && !(is_html && body.contains(PLANTED)), "{body}");
    (response, body)
}
