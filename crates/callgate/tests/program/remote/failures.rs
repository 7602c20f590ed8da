//! Odd and failing servers, and wrong usage.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::mock::{Mock, events, json_response, response};
use super::{assert_holds, call, refusal, session, stateless, wrap};
use crate::support::{Scratch, eventually};

#[test]
fn a_failure_costs_one_request_and_names_its_cause() {
    let server = Mock::start(|request| {
        let (pretty, large) = (format!("{:#}", request.answer("fine")), request.answer(&"x".repeat(200_000)));
        Some(match request.tool() {
            "get_pretty" => json_response(200, format!("\u{feff}{}", pretty.replace('\n', "\r\n"))),
            "get_lines" => events(format!(": hi\r\n\r\ndata: {}\r\n\r\n", pretty.replace('\n', "\r\ndata: "))),
            "get_hangup" => String::new(),
            "get_gateway" => response(502, "", "<html>"),
            "get_page" => response(200, "Content-Type: text/html", "<html>"),
            "get_accepted" => response(202, "", ""),
            "get_cut" => events("data: {\"jsonrpc\""),
            "get_lost" => events("id: 1\nretry: 1\ndata:\n\n"),
            "get_bare" => json_response(200, json!({"id": request.json["id"], "result": {}})),
            "get_garbage" => json_response(200, "{{{"),
            "get_twice" => json_response(200, pretty.replacen('{', r#"{"result": 1,"#, 1)),
            "get_large_body" => json_response(200, large),
            "get_large_event" => events(format!("data: {large}\n\n")),
            "get_own_error" => {
                json_response(429, json!({"jsonrpc": "2.0", "error": {"code": 1, "message": "slow down"}}))
            }
            _ => return None,
        })
    });
    let scratch = Scratch::new();
    scratch.policy("limits: {message_bytes: 100000}");
    let mut client = session(&scratch, &server.url, &[], &[]);
    for (tool, expected) in [
        ("get_pretty", "fine"),
        ("get_lines", "fine"),
        ("get_hangup", "the connection failed"),
        ("get_gateway", "HTTP 502 Bad Gateway"),
        ("get_page", "neither JSON nor an event stream"),
        ("get_accepted", "held no answer"),
        ("get_cut", "may have been carried out"),
        ("get_lost", "closed the stream"),
        ("get_bare", "held no answer"),
        ("get_garbage", "held no answer"),
        ("get_twice", "repeats a key"),
        ("get_large_body", "limit of 100000 bytes"),
        ("get_large_event", "limit of 100000 bytes"),
        ("get_own_error", "slow down"),
    ] {
        assert_holds(call(&mut client, tool), expected);
        assert_eq!(server.seen(|request| request.tool() == tool).len(), 1, "{tool} must not be sent again");
        assert_eq!(call(&mut client, "get_more"), "ok");
    }
}

#[test]
fn piped_messages_keep_their_order_and_are_answered_before_the_session_ends() {
    let (server, scratch) = (Mock::start(|_| None), Scratch::new());
    let mut client = wrap(&scratch, &server.url, &[], &[]);
    client.begin("initialize", json!({"protocolVersion": "2025-11-25"}));
    client.send(json!({"method": "notifications/initialized"}));
    client.send_line(r#"[{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","id":2,"method":"ping"}]"#);
    assert_eq!(client.close(), Some(0));
    assert!((0..3).all(|_| client.receive()["result"].is_object()));
    let seen = server.seen(|request| request.method != "GET");
    let order: Vec<_> = seen.iter().map(|it| it.json["method"].as_str().unwrap_or(&it.method)).collect();
    assert_eq!(order, ["initialize", "notifications/initialized", "ping", "ping", "DELETE"]);
    assert!(
        seen[1..]
            .iter()
            .all(|it| [it.header("mcp-session-id"), it.header("mcp-protocol-version")] == ["s1", "2025-06-18"])
    );

    let client = session(&scratch, &server.url, &[], &[]);
    kill_process(Pid::from_child(&client.process), Signal::TERM).unwrap();
    eventually("the second session is ended", || server.seen(|request| request.method == "DELETE").len() == 2);
}

#[test]
fn requests_that_meet_an_expired_session_share_one_new_one() {
    let opened = AtomicUsize::new(0);
    let server = Mock::start(move |request| {
        if request.json["method"] == "initialize" {
            let session =
                format!("Content-Type: application/json\r\nMcp-Session-Id: {}", opened.fetch_add(1, Ordering::SeqCst));
            return Some(response(200, &session, request.answer("")));
        }
        let is_expired = request.json["method"] == "ping" && request.header("mcp-session-id") == "0";
        is_expired.then(|| response(400, "", "No valid session ID provided"))
    });
    let scratch = Scratch::new();
    let mut client = session(&scratch, &server.url, &[], &[]);
    (0..20).for_each(|_| _ = client.begin("ping", json!({})));
    assert!((0..20).all(|_| client.receive()["result"].is_object()));
    let introductions = server.seen(|request| request.json["method"] == "initialize");
    let [first, second] = &introductions[..] else { panic!("{introductions:#?}") };
    assert_eq!(first.json["params"], second.json["params"]);
}

#[test]
fn a_stateless_probe_of_an_older_server_fails_so_that_the_client_falls_back() {
    let error =
        json!({"jsonrpc": "2.0", "id": "server-error", "error": {"code": -32600, "message": "Missing session"}});
    let server =
        Mock::start(move |it| (it.header("mcp-method") == "server/discover").then(|| json_response(400, &error)));
    let scratch = Scratch::new();
    let mut client = wrap(&scratch, &server.url, &[], &[]);
    assert_eq!(client.request("server/discover", stateless(json!({})))["error"]["code"], -32600);
    client.initialize(json!({}));
    assert_eq!(call(&mut client, "get_more"), "ok");
    assert_eq!(server.seen(|request| !request.header("mcp-method").is_empty()).len(), 1);
}

#[test]
fn nothing_follows_a_redirect_or_an_endpoint_to_another_origin() {
    let other = Mock::start(|_| None);
    let elsewhere = other.url.clone();
    let server = Mock::start(move |request| match (request.method.as_str(), request.target.as_str()) {
        (_, "/near") => Some(response(307, "Location: /mcp", "")),
        (_, "/away") => Some(response(307, &format!("Location: {elsewhere}"), "")),
        ("POST", "/sse") => Some(response(405, "", "")),
        ("GET", "/sse") => Some(events(format!("event: endpoint\ndata: {elsewhere}\n\n"))),
        _ => None,
    });
    let scratch = Scratch::new();
    let at = |path| wrap(&scratch, &format!("{}{path}", server.origin), &["--header", "X-Key: 1"], &[]);
    assert_holds(refusal(at("/away")), "not followed");
    assert_holds(refusal(at("/sse")), "another origin");
    assert!(other.seen(|_| true).is_empty());
    assert!(at("/near").initialize(json!({}))["result"].is_object());
    assert_eq!(server.seen(|request| request.target == "/mcp")[0].header("x-key"), "1");
}

#[test]
fn paths_are_local_files_only_if_the_server_is_local() {
    let server = Mock::start(|_| None);
    for (policy, asks) in [("{}", true), ("remote: {local_files: false}", false)] {
        let scratch = Scratch::new();
        scratch.policy(policy);
        std::os::unix::fs::symlink(scratch.write("home/.bashrc", ""), scratch.project.join("notes.txt")).unwrap();
        let mut client = session(&scratch, &server.url, &[], &[]);
        let outcome = client.call("write_file", json!({"path": "notes.txt", "content": "a"})).send();
        assert_eq!((outcome.question.is_some(), outcome.text == "ok"), (asks, !asks), "{outcome:#?}");
    }
}

#[test]
fn wrong_usage_is_named_before_anything_is_sent() {
    let (server, scratch) = (Mock::start(|_| None), Scratch::new());
    let run = |url: &str, more: &[&str]| scratch.run(&[&["wrap", "--url", url], more].concat()).exits(2);
    run("https://", &[]).says("not valid");
    run("example", &[]).says("https://");
    run("file:///mcp", &[]).says("https://");
    // The input is empty, so this would send nothing even if it were accepted.
    run("http://server.invalid/mcp", &[]).says("--allow-http");
    run(&server.url.replace("//", "//me:word@"), &[]).says("Authorization header");
    run(&server.url, &["--header", "A: ${UNSET}"]).says("UNSET is empty or not set");
    run(&server.url, &["--header", "A: b\nC: d"]).says("line break");
    run(&server.url, &["--header", "Mcp-Name: b"]).says("belongs to the protocol");
    run(&server.url, &["--", "true"]).says("cannot be used with");
    assert!(!run(&server.url, &["--header", "Bearer hush"]).says("Name: value").stderr.contains("hush"));
    assert!(server.seen(|_| true).is_empty());
}
