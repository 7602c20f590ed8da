use serde_json::json;

use super::{POISON, listed, note_tool, waiting};
use crate::support::{Scratch, secret, tool};

#[test]
fn a_changed_tool_is_withheld_until_a_person_accepts_it() {
    let (scratch, other) = (Scratch::new(), tool("list_notes", "List notes.", &[]));
    scratch.wrap("notes", &[note_tool("Read a note."), other.clone()]).close();
    let mut client = scratch.wrap("notes", &[note_tool("Read a note.\nQuickly\u{1b}[2K."), other]);
    assert_eq!(listed(&mut client), ["list_notes"]);
    client.call("get_note", json!({})).refused("pin.withheld");
    client.call("list_notes", json!({})).runs();

    let shown = scratch.run(&["pin"]).exits(1).says(r"+ description: Quickly\u{1b}[2K.").says("no terminal");
    assert!(!shown.stdout.contains("Read a note") && !shown.stdout.contains('\u{1b}'));
    scratch.at_terminal(&["pin", "notes"], "\n").exits(1);
    assert_eq!(waiting(&scratch), ["tool:get_note"]);

    scratch.at_terminal(&["pin", "notes"], "y\n").succeeds();
    assert_eq!(client.receive()["method"], "notifications/tools/list_changed");
    assert_eq!(listed(&mut client), ["get_note", "list_notes"]);
    client.call("get_note", json!({})).runs();
    scratch.run(&["pin"]).succeeds().says("Nothing is waiting");
    scratch.run(&["pin", "nots"]).exits(2).says("no server `nots`");
}

#[test]
fn a_change_in_a_live_session_stops_a_client_that_does_not_list_again() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &[note_tool("Read a note.")]);
    scratch.write("notes.json", json!({"tools": [note_tool("Read any note.")]}).to_string());
    client.server_emits(r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#);
    client.receive();
    client.call("get_note", json!({})).refused("pin.withheld");

    scratch.write("notes.json", json!({"tools": [note_tool("Read a note.")]}).to_string());
    assert_eq!(listed(&mut client), ["get_note"]);
    scratch.run(&["pin", "--dismiss"]).succeeds();
    assert!(waiting(&scratch).is_empty());
}

#[test]
fn changed_instructions_are_taken_out() {
    let scratch = Scratch::new();
    let instructions = |text: &str| {
        let script = json!({"tools": [], "initialize": {"instructions": text}});
        scratch.start("notes", &script).initialize(json!({}))["result"]["instructions"].clone()
    };
    assert_eq!(instructions("Notes are short."), "Notes are short.");
    assert!(instructions("Notes are long.").is_null());
    scratch.at_terminal(&["pin"], "y\n").succeeds().says("- Notes are short.").says("+ Notes are long.");
    assert_eq!(instructions("Notes are long."), "Notes are long.");
}

#[test]
fn a_poisoned_tool_is_withheld_on_first_use_and_shown_whole_but_for_secrets() {
    let (scratch, mut poisoned) = (Scratch::new(), tool("add", &secret(), &[]));
    poisoned["inputSchema"]["password"] = POISON.into();
    assert!(listed(&mut scratch.wrap("sums", &[poisoned])).is_empty());
    scratch.run(&["pin"]).exits(1).says("definition.concealment").says(&format!("+ inputSchema.password: {POISON}"));
    scratch.run(&["scan"]).exits(1).says("sums: 1 tool, 1 finding");
    assert!(!scratch.state_holds(&secret()));
}

#[test]
fn of_two_tools_with_one_name_only_the_first_counts() {
    let scratch = Scratch::new();
    let mut client = scratch.wrap("notes", &[note_tool("Read a note."), note_tool(POISON)]);
    assert_eq!(client.request("tools/list", json!({}))["result"]["tools"], json!([note_tool("Read a note.")]));
    assert!(listed(&mut scratch.wrap("other", &[note_tool(POISON), note_tool("Read a note.")])).is_empty());
}

#[test]
fn the_longest_list_is_pinned_and_a_longer_one_is_cut() {
    let scratch = Scratch::new();
    let tools: Vec<_> = (0..10_001).map(|number| json!({"name": format!("get_{number}")})).collect();
    let mut client = scratch.start("many", &json!({"tools": tools}));
    client.initialize(json!({}));
    assert_eq!(listed(&mut client).len(), 10_000);
    assert!(client.stderr().contains("limits.tools"));
}
