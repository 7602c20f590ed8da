//! A remote server and its provider of sign-ins. Both are in memory: no request leaves, whatever its address.

mod browser;
mod web;

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use callgate_protocol::{Document, Frame, Id, Kind, Message, Remains};
use callgate_proxy::{Context, Inlet, Outlet};
use callgate_upstream::{Options, Upstream, User, is_exposed};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::Check;
use crate::support::{gate, gate_in, idle_runtime, pass, paused_runtime};
use web::{PROVIDER, SECRET, SERVER, Web};

/// A step a line. The first chooses the credentials. A line that starts with `<` is the reply to the next request that
/// has none yet, as `STATUS|HEADERS|BODY`; other requests get an honest one.
///
/// Each request is answered, and is sent again only if it cannot have run. Each secret goes only to its own origin, and
/// none reaches the client. An event is resumed only in its own session. Nothing outlasts the connection.
pub const SESSIONS: Check = Check {
    seeds: &[
        "0\ni\nn\nl\nc\ne\n<.\nc\nc\nt1\n<400||no session\nc\n<0\nc\n<307|location: /other\nc\n<302|location: https://b.example\nc",
        "0\ni\n<202\n<200|sse|id: $E~retry: 9~data: {}~~+\nn\n<200|sse|id: $E~data:~~\n<503\n<200|sse|data: $A~~\nc\nt3\nz\nt2",
        "0\n<405\n<200|sse|event: endpoint~data: /messages?s=1~~+\n<202\ni\npdata: $A~~\n<202\nc\nx\n<202\nc\nz\nc",
        "0\n<200|sse|data: {\"jsonrpc\":\"2.0\",\"id\":\"q\",\"method\":\"ping\"}~~+\ns\nr\nx\n<200|json|[$A,{\"jsonrpc\":\"2.0\",\"id\":$I}]\ns",
        "0\nw\nc\nLcode=a|GET /callback?code=b&state=c HTTP/1.1\ni\nw\nc\nw\n<\n<400||{\"error\":\"invalid_grant\"}\nc\nF",
        r#"0
<401|www-authenticate: Bearer scope="a", resource_metadata="https://mcp.example/about"
<200||{"resource":"https://mcp.example/","authorization_servers":["https://b.example/t"],"scopes_supported":["a"]}
<200||{"issuer":"https://b.example/t","authorization_endpoint":"https://b.example/a?x=1","token_endpoint":"https://c.example/t","registration_endpoint":"https://b.example/r","revocation_endpoint":"https://b.example/v","code_challenge_methods_supported":["S256"],"token_endpoint_auth_methods_supported":["client_secret_post"],"scopes_supported":["offline_access"],"authorization_response_iss_parameter_supported":true}
<201||{"client_id":"a","client_secret":"b"}
<200||{"access_token":"T","refresh_token":"R","token_type":"Bearer","expires_in":"0"}
Lcode=a&iss=https://b.example/t
c
<403|www-authenticate: Bearer error="insufficient_scope", scope="b"
c
F"#,
        "1\nLcode=a\nw\n<200|json|{\"jsonrpc\":\"2.0\",\"id\":$I,\"result\":\"$S\"}\nc\nc\nLerror=access_denied\nF",
        "2\nw\ni\nc\nw\nc\n<500||{\"error\":\"server_error\"}\nl",
        // A stream that begins after its session has been replaced.
        "0\ni\n<.200|sse|id: $E~data:~~\nc\ne\nc\nt1",
        // A refresh that brings no new refresh token.
        "0\nLcode=a\nw\n<\n<200||{\"access_token\":\"T\",\"refresh_token\":\"\"}\nc\nw\nc",
        // An error that repeats an earlier token.
        "2\ni\n<\n<500||{\"jsonrpc\":\"2.0\",\"error\":{\"code\":1,\"message\":\"$S\"}}\nc",
    ],
    check: |input| {
        // Only the harness may write a secret.
        let script = String::from_utf8_lossy(input).replace("hush", "?");
        let (mut steps, folder, runtime) = (script.lines().take(60), tempfile::tempdir().unwrap(), paused_runtime());
        let file = folder.path().join("secret");
        fs::write(&file, format!("{SECRET}client")).unwrap();
        let (secret, token_url) = (json!({"file": file}), format!("{PROVIDER}/token"));
        let mut remote = match steps.next() {
            Some("1") => json!({"oauth": {"client_id": "a", "client_secret": secret, "issuer": PROVIDER}}),
            Some("2") => {
                json!({"scoped": {"exchange": {"token_url": token_url, "client_id": "a", "client_secret": secret}}})
            }
            _ => json!({}),
        };
        remote["origin"] = SERVER.into();
        let policy = json!({"limits": {"message_bytes": 1024}, "servers": {"far": {"remote": remote}}});
        let (url, headers) = (format!("{SERVER}/mcp?key={SECRET}url"), vec![format!("X-Api-Key: {SECRET}header")]);
        let options = Options { url, name: Some("far".into()), headers, ..Options::default() };
        let gate = Arc::new(gate_in(folder.path(), &policy.to_string()));
        let upstream = Upstream::new(gate, options, runtime.handle().clone()).unwrap();
        let (web, client) = (Web::around(&upstream), Arc::new(Client::default()));
        let connection = upstream.connect(User { name: "ada".into(), token: Some(format!("{SECRET}caller")) });
        connection.deliver_to(Arc::downgrade(&client) as _);

        for step in steps {
            let (action, rest) = step.split_at(step.ceil_char_boundary(1));
            let own = upstream.clone();
            let errand = |work: Box<dyn FnOnce() -> _ + Send>| {
                let outcome: callgate_upstream::Result<()> = runtime.block_on(runtime.spawn_blocking(work)).unwrap();
                assert!(!format!("{outcome:?}").contains(SECRET), "{outcome:?}");
            };
            match action {
                "L" => {
                    let visits = rest.to_owned();
                    errand(Box::new(move || browser::sign_in(&own, &visits)));
                }
                "F" => errand(Box::new(move || own.forget().map(drop))),
                "t" => pass(&runtime, Duration::from_secs(1 << (rest.parse().unwrap_or(0_u8) % 8))),
                _ => match client.message(action) {
                    Some(message) => connection.send(message.to_string().as_bytes()),
                    None => web.lock().act(action, rest),
                },
            }
            pass(&runtime, Duration::from_millis(1));
        }

        let is_answered = || client.0.lock().answers.values().all(|answers| *answers > 0);
        assert!(
            (0..200).any(|_| {
                web.lock().give_up();
                pass(&runtime, Duration::from_secs(60));
                is_answered()
            }),
            "a request got no answer"
        );
        drop(connection);
        pass(&runtime, Duration::from_secs(60));
        assert_eq!(Arc::strong_count(&upstream), 1, "a task outlasts its connection");
    },
};

/// A URL, and a header a line. No secret in them is ever shown, and plain HTTP stays on this machine.
pub const OPTIONS: Check = Check {
    seeds: &[
        "https://a.example:8443/v2/Zk3q9/mcp?a=b&\nX-Key: Bearer \nAccept: a",
        "http://localhost/${UNSET_NAME}?\n",
    ],
    check: |input| {
        let (text, runtime) = (String::from_utf8_lossy(input).replace("hush", "?"), idle_runtime());
        let mut lines = text.lines();
        let url = format!("{}?&token={SECRET}", lines.next().unwrap_or_default());
        let headers = lines.map(|line| format!("{line} {SECRET}")).collect();
        let options = Options { url: url.clone(), headers, ..Options::default() };
        let shown = match Upstream::new(Arc::new(gate()), options, runtime.handle().clone()) {
            Ok(upstream) => {
                assert!(url.contains("${") || !is_exposed(&url.parse().unwrap()), "{url}");
                upstream.name().into()
            }
            Err(error) => error.to_string(),
        };
        assert!(!shown.contains(SECRET), "{shown}");
    },
};

#[derive(Default)]
struct Client(Mutex<Requests>);

#[derive(Default)]
struct Requests {
    count: i128,
    /// How many each request has got, unless it was cancelled.
    answers: HashMap<Id, usize>,
}

impl Client {
    fn message(&self, action: &str) -> Option<Value> {
        let mut requests = self.0.lock();
        let (latest, stateless) = (requests.count, json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"}));
        let (method, params) = match action {
            "i" => ("initialize", json!({"protocolVersion": "2025-11-25"})),
            "l" => ("tools/list", json!({})),
            "c" => ("tools/call", json!({"name": "get"})),
            "s" => ("tools/call", json!({"name": "get", "arguments": {"a": "b"}, "_meta": stateless})),
            "n" => ("notifications/initialized", json!({})),
            "x" => {
                requests.answers.remove(&Id::Number(latest));
                ("notifications/cancelled", json!({"requestId": latest}))
            }
            "r" => return Some(json!({"jsonrpc": "2.0", "id": "q", "result": {}})),
            _ => return None,
        };
        let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        if !method.starts_with("notifications/") {
            (requests.count, message["id"]) = (latest + 1, json!(latest + 1));
            requests.answers.insert(Id::Number(latest + 1), 0);
        }
        Some(message)
    }
}

impl Inlet for Client {
    fn receive(&self, frame: Frame<'_>, _: Context<'_>) {
        // The relay answers for what it cannot read.
        let lost = |remains: Vec<Remains>| {
            Vec::from_iter(remains.into_iter().filter_map(|it| it.id.filter(|_| it.is_response && it.is_protocol)))
        };
        let (ids, text) = match frame {
            Frame::TooLarge(remains) => (lost(remains), "".into()),
            Frame::Line(line) => {
                let document = Document::parse(line, 128);
                let ids = match document.as_ref().map(|document| Message::read(document.root()).map(|it| it.kind)) {
                    Ok(Ok(Kind::Response { id, .. })) => Vec::from_iter(id),
                    Ok(Ok(_)) => Vec::new(),
                    _ => lost(Remains::of(line)),
                };
                (ids, String::from_utf8_lossy(line))
            }
        };
        assert!(!text.contains(SECRET) && !text.contains(['\n', '\r']), "{text}");
        for id in ids.iter().flat_map(|id| [Some(id.clone()), id.twin()]).flatten() {
            if let Some(answers) = self.0.lock().answers.get_mut(&id) {
                // A server may repeat itself, which the relay sees to.
                assert!(*answers == 0 || !text.contains("no answer from the server `far`"), "{text} is one too many");
                *answers += 1;
            }
        }
    }

    fn close(&self, _: &str) {}
}
