//! The server lives and dies with the gateway.

use std::fs;

use serde_json::json;

use crate::support::{Client, PROGRAM, Scratch, eventually, tool};

#[test]
fn stderr_and_the_exit_code_pass_through() {
    let ran = Scratch::new().run(&["wrap", "--", "sh", "-c", "echo from the server >&2; exit 7"]).exits(7);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("", "from the server\n"));
}

#[test]
fn a_missing_program_or_a_broken_policy_is_named() {
    let scratch = Scratch::new();
    scratch.run(&["wrap", "--", "no-such-server"]).exits(2).says("no-such-server");
    scratch.run(&["wrap", "--policy", "absent.yaml", "--", "true"]).exits(2).says("absent.yaml");
    scratch.policy("profile: strcit").run(&["wrap", "--", "true"]).exits(2).says("policy.yaml:1");
}

#[test]
fn when_the_server_dies_every_waiting_call_is_told() {
    let scratch = Scratch::new();
    let mut client = scratch
        .policy("tools: {erase: {verdict: ask}}")
        .wrap("notes", &[tool("get_note", "", &[]), tool("erase", "", &[])]);
    let asked = client.call("erase", json!({})).begin();
    assert_eq!(client.receive()["method"], "elicitation/create");
    let running = client.call("get_note", json!({})).meta("mock/silent", json!(true)).begin();
    client.send(json!({"method": "mock/exit", "params": {"code": 3}}));
    let mut told: Vec<_> = [client.receive(), client.receive()]
        .map(|reply| {
            assert!(reply["error"]["message"].as_str().unwrap().contains("exited with code 3"), "{reply}");
            reply["id"].as_u64().unwrap()
        })
        .into();
    told.sort_unstable();
    assert_eq!((told, client.close()), (vec![asked, running], Some(3)));
}

#[test]
fn calls_piped_in_ahead_of_the_end_of_input_are_answered() {
    let scratch = Scratch::new();
    let mut client = scratch.start("notes", &json!({"tools": [tool("get_note", "", &[])]}));
    client.call("get_note", json!({})).begin();
    assert_eq!(client.close(), Some(0));
    assert_eq!(client.receive()["result"]["content"][0]["text"], "ok");
}

#[test]
#[cfg(target_os = "linux")]
fn the_whole_process_tree_ends_however_the_gateway_does() {
    use rustix::process::{Pid, Signal, kill_process};

    for (index, signal) in [Some(Signal::KILL), Some(Signal::TERM), None].into_iter().enumerate() {
        let scratch = Scratch::new();
        // The length of the sleep tells these processes from all others.
        let marker = format!("600.{}{index}", std::process::id());
        let sleepers = || {
            let commands =
                fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
            commands.filter(|command| *command == format!("sleep\0{marker}\0").into_bytes()).count()
        };
        let script = format!("(setsid sleep {marker} &); trap '' TERM; sleep {marker}");
        let mut client = Client::start(
            scratch.command(PROGRAM).args(["wrap", "--", "sh", "-c", &script]),
            scratch.root.join("unused"),
        );
        eventually("the server has started both", || sleepers() == 2);
        match signal {
            Some(signal) => kill_process(Pid::from_child(&client.process), signal).unwrap(),
            None => drop(client.close()),
        }
        eventually("both have ended", || sleepers() == 0);
    }
}

#[test]
fn the_demo_shows_each_outcome() {
    let ran = Scratch::new().run(&["demo"]).succeeds().says("The log is intact");
    let outcomes = ran.stdout.split_whitespace().filter(|word| ["ALLOWED", "ASKED", "REFUSED"].contains(word));
    assert_eq!(outcomes.collect::<Vec<_>>(), ["ALLOWED", "ALLOWED", "ALLOWED", "ASKED", "REFUSED"]);
}
