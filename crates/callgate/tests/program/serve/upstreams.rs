//! Upstreams over HTTP, and TLS toward callers.

use serde_json::json;

use super::support::{HANDSHAKE, Served};
use crate::remote::mock::Mock;
use crate::remote::sdk::Sdk;
use crate::support::{Ran, Scratch, eventually};

#[test]
fn every_http_transport_is_relayed_with_its_questions() {
    for kind in ["stream", "json", "sse"] {
        let scratch = Scratch::new();
        let server = Sdk::start(&scratch, kind);
        let served = Served::start(&scratch, &["--url", &server.url]);
        let client = served.stateless().capable_of(json!({"elicitation": {}})).initialized();
        let result = client.call("get_text", json!({"text": "é\r\nline", "times": 40_000}));
        assert_eq!(result["content"][0]["text"], "é\r\nline".repeat(40_000), "{kind}");
        if kind != "json" {
            let mut reply = client.begin("tools/call", json!({"name": "get_colour", "arguments": {}}));
            let question = reply.message().unwrap();
            assert_eq!(question["params"]["message"], "Which colour?", "{kind}");
            client.post(json!({"id": question["id"], "result": {"action": "accept", "content": {"colour": "teal"}}}));
            assert_eq!(reply.answer()["result"]["content"][0]["text"], "teal");
        }
    }
}

#[test]
fn sessions_share_one_listing_and_each_ends_its_own_upstream_session() {
    let (scratch, server) = (Scratch::new(), Mock::start(|_| None));
    let mut served = Served::start(&scratch, &["--url", &server.url]);
    let clients = [(); 3].map(|()| served.client());
    for client in &clients {
        assert_eq!(client.call("write_file", json!({"path": 7}))["isError"], true);
    }
    assert_eq!(server.seen(|it| it.json["method"] == "tools/list").len(), 1);
    served.terminate();
    assert_eq!((served.wait(), server.seen(|it| it.method == "DELETE").len()), (Some(0), 3));
}

#[test]
fn tls_is_served_with_the_given_certificate() {
    let (scratch, server) = (Scratch::new(), Mock::start(|_| None));
    make_certificate(&scratch, "key.pem");
    let wrong =
        ["serve", "--listen", "0", "--url", &server.url, "--tls-certificate", "cert.pem", "--tls-key", "cert.pem"];
    scratch.run(&wrong).exits(2).says("no unencrypted private key");

    let served =
        Served::start(scratch.policy("serve: {tls: {certificate: cert.pem, key: key.pem}}"), &["--url", &server.url]);
    let curl = |scheme| {
        let url = format!("{scheme}://{}/healthz", served.address);
        Ran::from(scratch.command("curl").args(["-qfsS", "--cacert", "cert.pem", &url]).output().unwrap())
    };
    curl("https").succeeds().says("ok");
    assert_ne!(curl("http").code, Some(0));
}

#[test]
fn a_local_upstream_cannot_read_the_key_from_the_command_line() {
    if !crate::sandbox::is_supported() {
        return;
    }
    let scratch = Scratch::new();
    make_certificate(&scratch, "plain.txt");
    let seen = scratch.write("home/.cache/seen", "");
    let copy = format!("cat plain.txt cert.pem >> '{}'", seen.display());
    let served =
        Served::start(&scratch, &["--tls-certificate", "cert.pem", "--tls-key", "plain.txt", "--", "sh", "-c", &copy]);
    let params = json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let opening = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}).to_string();
    let mut curl = scratch.command("curl");
    curl.args(["-qs", "--max-time", "60", "--cacert", "cert.pem", "-H", "content-type: application/json"]);
    curl.args(["-H", "accept: application/json, text/event-stream", "-d", &opening, &served.url]).output().unwrap();
    let seen = || std::fs::read_to_string(&seen).unwrap();
    eventually("the upstream has run", || seen().contains("CERTIFICATE"));
    assert!(!seen().contains("PRIVATE"));
}

pub fn make_certificate(scratch: &Scratch, key: &str) {
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1 -out cert.pem \
                -addext subjectAltName=IP:127.0.0.1 -keyout";
    Ran::from(scratch.command("openssl").args(make.split_whitespace()).arg(key).output().unwrap()).succeeds();
}
