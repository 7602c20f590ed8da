//! An endpoint that is slow, broken, busy or careless.

use std::time::Duration;

use serde_json::json;

use super::mock::{Mock, http, opinion, saying};
use super::{judged, mail, office, replays_alike, tools};
use crate::support::{self, Client, PROGRAM, eventually};

#[test]
fn each_failure_is_recorded_and_goes_to_a_person() {
    let mock = Mock::silent();
    let scratch = judged(&mock, "", "tools: {get_note: {risk: high}}");
    let mut client = office(&scratch);
    let cut_off = json!({"choices": [{"message": {"content": "{"}, "finish_reason": "length"}]});
    let failures = [
        (saying("Looks fine to me!"), "does not fit the schema"),
        (opinion("maybe", 1.0), "does not fit the schema"),
        (opinion("allow", 90.0), "not from 0 to 1"),
        (http(200, "", &json!("<html>")), "holds no answer"),
        (http(200, "", &cut_off), "cut off"),
        (saying(&"a".repeat(2 << 20)), "larger than"),
        (http(401, "", &json!({})), "judge.key"),
        (http(404, "", &json!({"error": {"message": "no such model"}})), "no such model"),
        (http(400, "", &json!([{"error": {"message": "bad request"}}])), "bad request"),
        (http(503, "retry-after: 0\r\n", &json!({})), "status 503"),
        (String::new(), "the connection failed"),
    ];
    for (number, (reply, cause)) in failures.into_iter().enumerate() {
        mock.replies([reply]);
        client.call("send_mail", mail(&format!("Part {number}."))).accepting(json!({})).asks(cause);
        let asked = scratch.log(&["--verdict", "ask"]).pop().unwrap();
        assert!(asked["judge"]["failure"].as_str().unwrap().contains(cause), "{asked}");
    }
    client.call("get_note", json!({"name": "plan"})).runs();
    assert_eq!(scratch.log(&["--verdict", "allow"]).pop().unwrap()["findings"][0]["rule"], "judge.unavailable");
    replays_alike(&scratch);
}

#[test]
fn a_time_out_or_a_missing_key_goes_to_a_person() {
    let mock = Mock::silent();
    office(&judged(&mock, "timeout_seconds: 1", "")).call("send_mail", mail("Hello.")).asks("in time");
    office(&judged(&mock, "key: {env: UNSET}", "")).call("send_mail", mail("Hello.")).asks("UNSET is not set");
}

#[test]
fn reviews_queue_and_hold_no_other_call_up() {
    let mock = Mock::silent();
    let scratch = judged(&mock, "concurrency: 1, queue: 1, timeout_seconds: 120", "");
    let mut client = office(&scratch);
    client.call("send_mail", mail("One.")).begin();
    eventually("the judge is asked", || mock.asked().len() == 1);
    client.call("get_note", json!({"name": "plan"})).runs();

    // Of two more, one waits and one finds the queue full.
    client.call("send_mail", mail("Two.")).begin();
    client.call("send_mail", mail("Three.")).begin();
    assert!(client.receive()["params"]["message"].as_str().unwrap().contains("judge.queue"));
    assert_eq!(mock.asked().len(), 1);
    mock.replies([opinion("allow", 1.0)]);
    eventually("both mails are sent", || client.server_calls().len() == 3);
}

#[test]
fn a_rate_limit_is_honoured_by_every_process() {
    let mock = Mock::silent();
    let scratch = judged(&mock, "", "");
    let mut client = office(&scratch);
    mock.replies([http(429, "retry-after: 1\r\n", &json!({})), opinion("allow", 1.0)]);
    client.call("send_mail", mail("One.")).runs();
    assert!(mock.last().at - mock.asked()[0].at > Duration::from_millis(990));

    mock.replies([http(429, "retry-after: 600\r\n", &json!({})), opinion("allow", 1.0)]);
    client.call("send_mail", mail("Two.")).asks("status 429");
    scratch.run(&["check", "send_mail", &mail("Three.").to_string()]).exits(1).says("left alone");
    assert_eq!(mock.asked().len(), 3);
}

#[test]
fn spending_stops_at_the_budget() {
    let mock = Mock::of("allow");
    let scratch = judged(&mock, "daily_tokens: 11000", "");
    let mut client = office(&scratch);
    client.call("send_mail", mail("One.")).runs();
    client.call("send_mail", mail("Two.")).asks("judge.daily_tokens");
    assert_eq!(mock.asked().len(), 1);
}

#[test]
fn keys_reach_no_server_and_no_log() {
    let (mock, key) = (Mock::silent(), ["plain", "words", "as", "key"].join("-"));
    let rest = format!(
        "monitor: {{alerts: {{team: {{webhook: '{0}/${{HOOK_PATH}}', secret: '${{HOOK_SECRET}}', severity: critical}}}}}}\n\
         auth: {{approvers: {{scopes: boss}}, issuer: {{url: '{0}', sign_in: {{client_id: c, client_secret: '${{SIGN_IN}}'}}}}}}",
        mock.url
    );
    let scratch = judged(&mock, "key: {env: JUDGE}", &rest);
    let script = scratch.write("office.json", json!({"tools": tools()}).to_string());
    let (log, mut command) = (scratch.write("home/.cache/office.log", ""), scratch.command(PROGRAM));
    command.envs(["JUDGE", "HOOK_PATH", "HOOK_SECRET", "SIGN_IN"].map(|name| (name, &key))).env("OTHER", "kept");
    command.args(["wrap", "--name", "office", "--", "sh", "-c", "env >seen; exec \"$@\"", "sh", support::python()]);
    let mut client = Client::start(command.args([&support::mock_server(), &script, &log]), log.clone());
    client.initialize(json!({"elicitation": {}}));
    let seen = std::fs::read_to_string(scratch.project.join("seen")).unwrap();
    assert!(seen.contains("OTHER=kept") && !seen.contains(&key), "{seen}");

    let echo = json!({"verdict": "review", "reason": key, "confidence": 1}).to_string();
    for (body, reply) in [("One.", saying(&echo)), ("Two.", http(400, "", &json!({"error": key})))] {
        mock.replies([reply]);
        client.user_says("Mail dana@corp.example.").call("send_mail", mail(body)).asks("[the key]");
    }
    assert!(mock.last().head.contains(&format!("authorization: Bearer {key}")));
    client.close();
    assert!(!scratch.state_holds(&key) && !client.stderr().contains(&key));
}
