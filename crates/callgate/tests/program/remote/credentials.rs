//! Credentials that reach the server and nobody else.

use serde_json::json;

use super::mock::{Mock, json_response, response};
use super::{assert_holds, call, session};
use crate::support::{Scratch, tool};

fn policy(scratch: &Scratch, server: &Mock, remote: &str, tools: &str) {
    let origin = &server.origin;
    scratch.policy(&format!("servers: {{far: {{remote: {{origin: '{origin}', {remote}}}, tools: {{{tools}}}}}}}"));
}

#[test]
fn secrets_in_the_url_and_headers_are_never_shown_or_stored() {
    let server = Mock::start(|request| match request.tool() {
        "get_echo" => {
            let echo = [request.header("authorization"), request.header("x-zone"), &request.field("api_key")].join(" ");
            Some(json_response(200, request.answer(&echo)))
        }
        "get_error" => Some(response(500, "", &request.target)),
        "get_hangup" => Some(String::new()),
        _ => None,
    });
    let (scratch, [in_path, in_query, in_header]) =
        (Scratch::new(), ["Path", "Query", "Header"].map(|it| format!("in{it}7x4q")));
    let url = format!("{}/s/{in_path}/mcp?api_key={in_query}", server.origin);
    let headers = ["--header", "Authorization: Bearer ${PASS}", "--header", "X-Zone: ${ZONE}"];
    let mut client = session(&scratch, &url, &headers, &[("PASS", &in_header), ("ZONE", "north-east")]);
    assert_eq!(call(&mut client, "get_echo"), "Bearer [credential PASS] north-east [credential api_key]");
    let shown = call(&mut client, "get_error") + &call(&mut client, "get_hangup") + &client.stderr();
    client.close();
    assert_eq!(server.bearers()[0], format!("Bearer {in_header}"));
    assert!(scratch.state_holds("/s/…/mcp"));
    for secret in [in_path, in_query, in_header] {
        assert!(!shown.contains(&secret) && !scratch.state_holds(&secret), "{secret}: {shown}");
    }
}

#[test]
fn a_rejected_token_is_read_again_from_its_file_which_no_call_may_read() {
    let is_stale = |request: &super::mock::Request| {
        request.tool() == "get_more" && request.header("authorization") != "Bearer two"
    };
    let (server, scratch) = (Mock::start(move |it| is_stale(it).then(|| response(401, "", ""))), Scratch::new());
    scratch.write("home/token", "one\r\n");
    policy(&scratch, &server, "token: {file: ~/token}, headers: {X-A: {env: A}, X-B: {command: [echo, b]}}", "");
    let mut client = session(&scratch, &server.url, &[], &[("A", "a")]);
    assert_holds(call(&mut client, "get_more"), "does not accept the credentials");
    scratch.write("home/token", "two");
    assert_eq!(call(&mut client, "get_more"), "ok");
    assert!(server.seen(|it| [it.header("x-a"), it.header("x-b")] != ["a", "b"]).is_empty());
    let mut files = scratch.wrap("files", &[tool("read_file", "Read a file.", &["path"])]);
    files.call("read_file", json!({"path": "~/token"})).asks("path.own-files");
}

#[test]
fn credentials_need_their_origin_and_a_trusted_policy() {
    let (server, other, scratch) = (Mock::start(|_| None), Mock::start(|_| None), Scratch::new());
    let start = || scratch.run(&["wrap", "--name", "far", "--url", &other.url]).exits(2);
    scratch.policy("remote: {token: {env: A}}");
    start().says("set `remote.origin`");
    policy(&scratch, &server, "token: {env: A}", "");
    start().says("is not http://127.0.0.1");

    scratch.policy("{}");
    scratch
        .write("project/.callgate/policy.yaml", format!("remote: {{origin: '{}', token: {{env: A}}}}", other.origin));
    assert_eq!(call(&mut session(&scratch, &other.url, &[], &[("A", "a")]), "get_more"), "ok");
    assert_eq!(other.bearers(), [""]);
}

#[test]
fn a_command_makes_a_token_for_each_user_and_tool_which_is_kept_until_it_expires() {
    let (server, scratch) = (Mock::start(|_| None), Scratch::new());
    let script = r#"echo >>"made-$CALLGATE_TOOL"; life=600; [ "$CALLGATE_TOOL" = get_brief ] && life=0
        printf '{"access_token": "%s/%s/%s/%s", "expires_in": %s}' "$CALLGATE_USER" "$CALLGATE_TOOL" "$CALLGATE_SCOPES" \
            $(wc -l <"made-$CALLGATE_TOOL") $life"#;
    scratch.write("project/mint", script);
    policy(
        &scratch,
        &server,
        "scoped: {command: [sh, mint]}, scopes: read",
        "get_all: {remote: {scopes: [read, all]}}",
    );
    let text = std::fs::read_to_string(scratch.state.join("policy.yaml")).unwrap();
    scratch.policy(&format!("caller: {{user: ana}}\n{text}"));
    let mut client = session(&scratch, &server.url, &[], &[]);
    for tool in ["get_one", "get_all", "get_one", "get_brief", "get_brief"] {
        assert_eq!(call(&mut client, tool), "ok");
    }
    let expected = ["get_one/read/1", "get_all/read all/1", "get_one/read/1", "get_brief/read/1", "get_brief/read/2"];
    assert_eq!(server.bearers(), expected.map(|token| format!("Bearer ana/{token}")));
}

#[test]
fn a_token_exchange_keeps_the_subject_s_token_from_the_server() {
    let provider = Mock::start(|request| match request.field("scope").as_str() {
        "admin" => Some(json_response(400, json!({"error": "invalid_scope", "error_description": request.body}))),
        scope => Some(json_response(200, json!({"access_token": format!("for-{scope}"), "token_type": "Bearer"}))),
    });
    let (server, scratch) = (Mock::start(|_| None), Scratch::new());
    let exchange =
        format!("token_url: '{}', client_id: gw, client_secret: {{env: B}}, subject: {{env: A}}", provider.url);
    policy(
        &scratch,
        &server,
        &format!("scoped: {{exchange: {{{exchange}}}}}, scopes: read"),
        "get_all: {remote: {scopes: admin}}",
    );
    let mut client = session(&scratch, &server.url, &[], &[("A", "of-the-user"), ("B", "pw")]);
    assert_eq!([call(&mut client, "get_one"), call(&mut client, "get_one")], ["ok", "ok"]);
    let refused = call(&mut client, "get_all");
    assert!(refused.contains("invalid_scope") && !refused.contains("of-the-user"), "{refused}");
    assert_eq!(server.bearers(), ["Bearer for-read", "Bearer for-read"]);

    let asked = provider.seen(|_| true);
    assert_eq!(asked.len(), 3, "one for the session, and one for each tool");
    let fields = ["grant_type", "subject_token", "resource"].map(|name| asked[1].field(name));
    assert_eq!(fields, ["urn:ietf:params:oauth:grant-type:token-exchange", "of-the-user", &server.url]);
    assert_eq!(asked[1].header("authorization"), "Basic Z3c6cHc=");
}
