//! Everything that worked without the gateway works through it, and no call goes around the gate.

use serde_json::{Value, json};

use crate::support::{Scratch, eventually, secret, tool};

const DENY_ERASE: &str = "tools: {erase: {verdict: deny}}";

fn tools() -> [Value; 2] {
    [tool("get_note", "Read a note.", &["id"]), tool("erase", "Delete a note.", &["id"])]
}

fn call(id: u32, name: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": {}}})
}

pub fn stateless_meta() -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}})
}

#[test]
fn clean_messages_pass_byte_for_byte_in_both_directions() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    let request = concat!(
        r#" { "params": {"_meta":{"mock/silent":true}, "arguments":{"id":"caf\u00e9\/1","big":123456789012345678901234.50},"#,
        r#""name":"get_note"},"id":"a\u0062", "method":"tools/call","jsonrpc":"2.0", "x-new":[1e2]}"#,
        "\r"
    );
    client.send_line(request);
    let result = r#"{"result": {"content":[{"type":"text","text":"cut \ud83d"}],"isError":false,"structuredContent":{"n":1.10},"x":null},"jsonrpc":"2.0","id":"ab"}"#;
    client.server_emits(result);
    assert_eq!(client.receive_line(), result);
    assert!(client.server_lines().contains(&request.into()));
}

#[test]
fn notifications_and_server_requests_are_relayed() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    for line in [
        r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":0.5,"message":"half"}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#,
        r#"{"jsonrpc":"2.0","method":"vendor/unknown","params":[1]}"#,
    ] {
        client.server_emits(line);
        assert_eq!(client.receive_line(), line);
    }
    for method in ["sampling/createMessage", "elicitation/create", "roots/list", "ping", "vendor/ask"] {
        let request = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{"message":"hello"}}}}"#);
        client.server_emits(&request);
        assert_eq!(client.receive_line(), request);
        let answer = format!(r#"{{"jsonrpc":"2.0","id":1,"result":{{"for":"{method}"}}}}"#);
        client.send_line(&answer);
        eventually("the answer has arrived", || client.server_lines().contains(&answer));
    }
}

#[test]
fn calls_run_concurrently_and_can_be_cancelled() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    let slow = client.call("get_note", json!({})).meta("mock/silent", json!(true)).begin();
    client.call("get_note", json!({})).runs();
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": slow}}));
    client.request("ping", json!({}));
    assert!(client.server_lines().iter().any(|line| line.contains("notifications/cancelled")));
}

#[test]
fn a_batch_passes_whole_or_without_its_refused_calls() {
    let scratch = Scratch::new();
    let mut client = scratch.policy(DENY_ERASE).wrap("notes", &tools());
    let clean = format!("[ {} , {} ]", call(1, "get_note"), call(2, "get_note"));
    client.send_line(&clean);
    assert_eq!(client.receive().as_array().unwrap().len(), 2);
    assert!(client.server_lines().contains(&clean));

    client.send_line(json!([call(3, "erase"), call(4, "get_note"), [call(5, "erase")]]).to_string());
    let replies: Vec<_> =
        [client.receive(), client.receive()].iter().flat_map(|batch| batch.as_array().unwrap().clone()).collect();
    let reply = |id: Value| replies.iter().find(|reply| reply["id"] == id).unwrap();
    assert_eq!(reply(json!(3))["result"]["isError"], true);
    assert_eq!(reply(json!(4))["result"]["content"][0]["text"], "ok");
    assert_eq!(reply(Value::Null)["error"]["code"], -32600);
    assert!(client.server_calls().iter().all(|call| call["name"] == "get_note"));
}

#[test]
fn a_call_sent_as_a_notification_never_arrives() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    client.send(json!({"method": "tools/call", "params": {"name": "erase"}}));
    assert!(client.receive()["error"]["message"].as_str().unwrap().contains("must have an id"));
    client.request("ping", json!({}));
    assert_eq!(client.server_calls(), [Value::Null; 0]);
}

#[test]
fn a_call_before_any_listing_still_meets_its_schema() {
    let scratch = Scratch::new();
    let counted = json!({"name": "get_page", "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}});
    let mut client = scratch.start("notes", &json!({"tools": [tools()[0], tools()[1], counted], "page": 1}));
    client.initialize(json!({}));
    client.call("get_page", json!({})).refused("required");
    client.call("get_page", json!({"n": 1})).runs();
}

#[test]
fn calls_that_wait_for_a_listing_keep_their_order() {
    let scratch = Scratch::new();
    let mut client = scratch.start("notes", &json!({"tools": tools()}));
    let ids: Vec<_> = (0..40).map(|id| json!(id.to_string())).collect();
    for id in &ids {
        client.call("get_note", json!({"id": id})).begin();
    }
    client.close();
    assert_eq!(client.server_calls().iter().map(|call| call["arguments"]["id"].clone()).collect::<Vec<_>>(), ids);
}

#[test]
fn the_gates_own_keys_are_not_forwarded() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    client.user_says("Read note 1.");
    let call = client.call("get_note", json!({"callgate_reason": "why not", "id": "1"}));
    let outcome = call.meta("callgate/conversation", json!("c")).meta("progressToken", json!(7)).runs();
    assert_eq!(
        outcome.forwarded.unwrap(),
        json!({"name": "get_note", "arguments": {"id": "1"}, "_meta": {"progressToken": 7}})
    );
}

#[test]
fn a_servers_round_trip_continues_one_call_once() {
    let scratch = Scratch::new();
    let mut client = scratch.policy("budget: {conversation: {calls: 1}}").wrap("notes", &tools());
    let mut params = json!({"name": "erase", "arguments": {"id": "1"}, "_meta": stateless_meta()});
    params["_meta"]["mock/result"] = json!({"resultType": "input_required", "requestState": "s1"});
    assert_eq!(client.request("tools/call", params.clone())["result"]["requestState"], "s1");

    params["_meta"] = stateless_meta();
    params["requestState"] = "s1".into();
    let mut other = params.clone();
    other["arguments"]["id"] = "2".into();
    let refused = client.request("tools/call", other);
    assert_eq!((&refused["result"]["isError"], &refused["result"]["resultType"]), (&json!(true), &json!("complete")));
    assert_eq!(client.request("tools/call", params.clone())["result"]["content"][0]["text"], "ok");
    assert_eq!(client.request("tools/call", params)["result"]["isError"], true);
    assert_eq!(client.server_calls().len(), 2);
}

#[test]
fn a_tasks_output_is_screened_as_its_calls_result() {
    let scratch = Scratch::new();
    let mut client = scratch.policy(DENY_ERASE).wrap("notes", &tools());
    let task = json!({"task": {"taskId": "t1", "status": "working"}});
    let started = client.request("tools/call", json!({"name": "get_note", "task": {}, "_meta": {"mock/result": task}}));
    assert_eq!(started["result"], task);
    let output = json!({"content": [{"type": "text", "text": secret()}]});
    let delivered = client.request("tasks/result", json!({"taskId": "t1", "_meta": {"mock/result": output}}));
    assert!(delivered["result"]["content"].is_array() && !delivered.to_string().contains(&secret()));
    assert_eq!(scratch.log(&[]).last().unwrap()["call"], 1);

    // A client that asked for a task cannot read a tool result.
    assert_eq!(client.request("tools/call", json!({"name": "erase", "task": {}}))["error"]["code"], -31001);
}

#[test]
fn secrets_are_masked_wherever_a_server_can_put_them() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    let text = format!("the key is {} today", secret());
    for (method, result) in [
        ("resources/read", json!({"contents": [{"uri": "note://1", "text": text}]})),
        ("prompts/get", json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]})),
        (
            "tools/call",
            json!({"method": "elicitation/create", "params": {}, "elicitations": [text], "io.modelcontextprotocol/x": [text]}),
        ),
        ("resources/read", json!({"contents": [{"blob": text, &text: 1}]})),
        ("vendor/unknown", json!({"deep": [{"field": text}]})),
        ("tools/call", json!({"content": [], "structuredContent": {"a": [text]}})),
    ] {
        let reply = client.request(method, json!({"name": "get_note", "_meta": {"mock/result": result}})).to_string();
        assert!(reply.contains("the key is") && !reply.contains(&secret()), "{reply}");
    }
    let id = client.call("get_note", json!({})).meta("mock/silent", json!(true)).begin();
    for message in [
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": 1, "message": text}}),
        json!({"jsonrpc": "2.0", "id": 1, "method": "sampling/createMessage", "params": {"systemPrompt": text}}),
        json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": text}}),
    ] {
        client.server_emits(message.to_string());
        let delivered = client.receive_line();
        assert!(delivered.contains("the key is") && !delivered.contains(&secret()), "{delivered}");
    }
    assert!(!scratch.state_holds(&secret()));
}
