//! Each transport, against servers made with the official Python SDK.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::json;

use super::{assert_holds, call, refusal, session, stateless, wrap};
use crate::support::{Scratch, eventually, repository, secret};

pub struct Sdk {
    process: Child,
    pub url: String,
    requests: PathBuf,
}

impl Sdk {
    pub fn start(scratch: &Scratch, kind: &str) -> Self {
        Self::on_port(scratch, kind, "0")
    }

    fn on_port(scratch: &Scratch, kind: &str, port: &str) -> Self {
        let requests = scratch.write("requests", "");
        let mut command = scratch.command(repository().join("tests/interop/.venv/bin/python"));
        command.arg(repository().join("crates/callgate/tests/program/remote/server.py")).args([kind, port]);
        let mut process = command.arg(&scratch.root).stdout(Stdio::piped()).spawn().expect("run scripts/test first");
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url, requests }
    }

    fn restart(self, scratch: &Scratch, kind: &str) -> Self {
        let port = self.url.split([':', '/']).nth(4).unwrap().to_owned();
        drop(self);
        Self::on_port(scratch, kind, &port)
    }

    /// How often it has noted exactly this line.
    pub fn saw(&self, line: &str) -> usize {
        fs::read_to_string(&self.requests).unwrap().lines().filter(|noted| *noted == line).count()
    }
}

impl Drop for Sdk {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn every_transport_passes_the_gate_and_outlives_a_restart() {
    for kind in ["stream", "json", "sse"] {
        let scratch = Scratch::new();
        scratch.policy("tools: {get_weather: deny}");
        let server = Sdk::start(&scratch, kind);
        let mut client = session(&scratch, &server.url, &[], &[]);
        let mut text =
            |text: &str, times: usize| client.call("get_text", json!({"text": text, "times": times})).send().text;
        assert_eq!(text("é\r\nline\u{2028}", 40_000), "é\r\nline\u{2028}".repeat(40_000), "{kind}");
        let masked = text(&format!("key {}", secret()), 1);
        assert!(masked.starts_with("key ") && !masked.contains(&secret()), "{masked}");
        client.call("get_weather", json!({"region": "north"})).refused("get_weather");
        if kind != "json" {
            let asked = client.call("get_colour", json!({})).accepting(json!({"colour": "teal"})).send();
            assert_eq!((asked.question.as_deref(), asked.text.as_str()), (Some("Which colour?"), "teal"));
        }

        let server = server.restart(&scratch, kind);
        assert_eq!(call(&mut client, "get_text"), "ok", "{kind}");
        assert_eq!(client.close(), Some(0));
        assert_eq!(server.saw("DELETE /mcp"), usize::from(kind != "sse"));
    }
}

#[test]
fn a_closed_stream_is_resumed_and_the_session_s_own_stream_is_read() {
    let scratch = Scratch::new();
    let server = Sdk::start(&scratch, "resumable");
    let mut client = session(&scratch, &server.url, &[], &[]);
    eventually("the session's stream is open", || server.saw("GET /mcp") == 1);
    client.call("get_later", json!({})).begin();
    let both = client.receive_line() + &client.receive_line();
    assert_holds(&both, "\"later\"");
    assert_holds(&both, "notifications/resources/list_changed");
    assert_eq!(server.saw("GET /mcp resumed"), 1);
}

#[test]
fn stateless_requests_carry_their_headers_and_both_generations_cancel() {
    let scratch = Scratch::new();
    let server = Sdk::start(&scratch, "stream");
    let mut client = wrap(&scratch, &server.url, &[], &[]);
    assert_holds(&client.request("server/discover", stateless(json!({})))["result"], "2026-07-28");
    for region in ["north", " Zürich\n"] {
        let params = json!({"name": "get_weather", "arguments": {"region": region}});
        let reply = client.request("tools/call", stateless(params));
        assert_eq!(reply["result"]["content"][0]["text"], format!("sun in {region}"), "{reply}");
    }
    assert_eq!(client.request("no/such", stateless(json!({})))["error"]["code"], -32601);

    let params = json!({"name": "get_nothing", "arguments": {}});
    let in_session = session(&scratch, &server.url, &[], &[]);
    for (count, mut client, params) in [(1, client, stateless(params.clone())), (2, in_session, params)] {
        let id = client.begin("tools/call", params);
        eventually("the tool runs", || server.saw("started") == count);
        client.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
        eventually("the tool is cancelled", || server.saw("cancelled") == count);
        assert_eq!(client.close(), Some(0));
    }
}

#[test]
fn tls_needs_a_certificate_that_the_system_trusts() {
    let (scratch, other) = (Scratch::new(), Scratch::new());
    let (server, _stranger) = (Sdk::start(&scratch, "tls"), Sdk::start(&other, "tls"));
    let [own, foreign] = [&scratch, &other].map(|it| it.root.join("cert.pem").display().to_string());
    assert_holds(refusal(wrap(&scratch, &server.url, &[], &[("SSL_CERT_FILE", &foreign)])), "certificate");
    assert_eq!(call(&mut session(&scratch, &server.url, &[], &[("SSL_CERT_FILE", &own)]), "get_text"), "ok");
}
