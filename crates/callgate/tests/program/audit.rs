//! Every decision is on the record before it takes effect.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{PROGRAM, Ran, Scratch, eventually, secret, tool};

fn tools() -> [Value; 3] {
    [
        tool("get_note", "Read a note.", &["id"]),
        tool("save_note", "Create a note.", &["body"]),
        tool("erase", "Delete a note.", &["id"]),
    ]
}

#[test]
fn log_explain_and_check_agree_with_enforcement() {
    let scratch = Scratch::new();
    let mut client = scratch.policy("tools: {erase: {verdict: deny}}").wrap("notes", &tools());
    client.call("get_note", json!({"id": "1"})).runs();
    client.call("erase", json!({"id": "1"})).refused("callgate explain 3");

    let [denied] = &scratch.log(&["--verdict", "deny"])[..] else { panic!("one call was denied") };
    let rule = denied["findings"][0]["rule"].as_str().unwrap();
    for (filter, count) in [
        (&["--tool", "get_note"], 2),
        (&["--rule", rule], 1),
        (&["--server", "other"], 0),
        (&["-n", "2"], 2),
        (&["--since", "1h"], 3),
    ] {
        assert_eq!(scratch.log(filter).len(), count, "{filter:?}");
    }
    scratch.run(&["explain", "3"]).succeeds().says("deny: erase on notes").says(rule);
    scratch.run(&["explain", "99"]).exits(1).says("no event 99");
    let checked = scratch.run(&["check", "erase", r#"{"id":"1"}"#, "--format", "json"]).exits(1).json();
    assert_eq!(checked["findings"], denied["findings"]);
    let input = fs::File::open(scratch.write("arguments", "\u{feff}{\"id\": \"1\"}\r\n")).unwrap();
    let piped = scratch.command(PROGRAM).args(["check", "erase", "-", "--format", "json"]).stdin(input).output();
    assert_eq!(Ran::from(piped.unwrap()).exits(1).json()["digest"], checked["digest"]);
    scratch.run(&["check", "get_note"]).succeeds();
    scratch.run(&["check", "get_note", "{"]).exits(2).says("not valid JSON");
    assert_eq!(scratch.log(&[]).len(), 3);
}

#[test]
fn log_follows() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    let mut follower = scratch.command(PROGRAM).args(["log", "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    for id in ["first", "second"] {
        client.call("get_note", json!({"id": id})).runs();
        assert!(lines.next().unwrap().unwrap().contains(id));
    }
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

#[test]
fn killing_the_gateway_loses_no_forwarded_write() {
    let scratch = Scratch::new();
    for round in 0..5 {
        let mut client = scratch.wrap("notes", &tools());
        for index in 0..300 {
            client.call("save_note", json!({"body": format!("note {round} {index}")})).begin();
        }
        eventually("some calls have arrived", || client.server_lines().len() > 10 + 20 * round);
        client.process.kill().and_then(|()| client.process.wait()).unwrap();
        let forwarded = client.server_calls();
        let recorded: Vec<_> =
            scratch.log(&["--verdict", "allow"]).into_iter().map(|event| event["arguments"].clone()).collect();
        assert!(forwarded.iter().all(|call| recorded.contains(&call["arguments"])));
    }
    scratch.run(&["audit", "verify"]).succeeds();
}

#[test]
fn many_processes_share_one_log() {
    let scratch = Scratch::new();
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            scope.spawn(|| {
                let mut client = scratch.wrap(name, &tools());
                for index in 0..25 {
                    client.call("get_note", json!({})).runs();
                    client.call("save_note", json!({"body": index.to_string()})).runs();
                }
            });
        }
    });
    let report = scratch.run(&["audit", "verify", "--format", "json"]).succeeds().json();
    assert_eq!((&report["events"], &report["conversations"]), (&json!(400), &json!(1)));
}

#[test]
fn verify_finds_an_altered_event() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    client.call("get_note", json!({"id": "original"})).runs();
    client.close();
    let log = rusqlite::Connection::open(scratch.state.join("log.db")).unwrap();
    log.execute_batch("UPDATE events SET body = replace(body, 'original', 'forged')").unwrap();
    scratch.run(&["audit", "verify"]).exits(1).says("event 1 of conversation 3 was altered");
}

#[test]
fn erasure_needs_a_person_and_keeps_the_log_valid() {
    let scratch = Scratch::new();
    let mut client = scratch.policy("caller: {user: ada}").wrap("notes", &tools());
    for name in ["kept", "gone"] {
        client
            .call("get_note", json!({"id": format!("{name}-note")}))
            .meta("callgate/conversation", json!(name))
            .runs();
    }
    scratch.run(&["audit", "erase", "--conversation", "gone"]).exits(1);
    scratch.at_terminal(&["audit", "erase", "--conversation", "gone"], "y\n").succeeds();
    assert!(scratch.state_holds("kept-note") && !scratch.state_holds("gone-note"));
    client.call("get_note", json!({})).meta("callgate/conversation", json!("gone")).runs();
    assert_eq!(scratch.log(&["--conversation", "gone"])[0]["event"], "forgotten");

    scratch.at_terminal(&["audit", "erase", "--user", "ada"], "y\n").succeeds();
    assert_eq!(scratch.run(&["audit", "verify", "--format", "json"]).succeeds().json()["erased_conversations"], 3);
}

#[test]
fn without_the_log_calls_are_refused_with_the_cause() {
    let scratch = Scratch::new();
    let log = scratch
        .write("state/log.db", "This is not a database, and long enough to be read as the header of one.".repeat(9));
    let mut client = scratch.wrap("notes", &tools());
    client.call("get_note", json!({})).refused("not a database");
    fs::remove_file(&log).unwrap();
    client.call("save_note", json!({})).runs();
    fs::remove_file(&log).unwrap();
    client.call("save_note", json!({})).refused("deleted or replaced");
    client.call("get_note", json!({})).refused("deleted or replaced");
}

#[test]
fn a_read_that_is_never_answered_is_recorded() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    client.call("get_note", json!({})).runs();
    client.call("get_note", json!({"id": "unanswered"})).meta("mock/silent", json!(true)).begin();
    eventually("the call is in the log", || scratch.log(&[]).iter().any(|it| it["arguments"]["id"] == "unanswered"));
}

#[test]
fn losing_the_queue_loses_no_later_event() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    for round in 0..5 {
        client.call("get_note", json!({})).runs();
        fs::write(scratch.state.join("log.db-queue"), "").unwrap();
        let id = json!(format!("later {round}"));
        client.call("get_note", json!({"id": id})).runs();
        assert!(scratch.log(&[]).iter().any(|event| event["arguments"]["id"] == id));
    }
    scratch.run(&["audit", "verify"]).succeeds();
}

#[test]
fn the_state_is_private_and_holds_no_secret_or_result() {
    use std::os::unix::fs::PermissionsExt;
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &tools());
    client.user_says(&format!("My key is {}.", secret()));
    let arguments = json!({"body": secret(), secret(): 1, "callgate_reason": secret()});
    client
        .call("save_note", arguments)
        .meta("callgate/conversation", json!(secret()))
        .returning("a private result")
        .send();
    client.call("read_file", json!({"path": format!("notes/{}.txt", secret())})).send();
    assert!(scratch.state_holds("real-path"));
    assert!(
        scratch.state_holds("My key is") && !scratch.state_holds(&secret()) && !scratch.state_holds("a private result")
    );
    for path in fs::read_dir(&scratch.state).unwrap().map(|entry| entry.unwrap().path()).chain([scratch.state.clone()])
    {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}
