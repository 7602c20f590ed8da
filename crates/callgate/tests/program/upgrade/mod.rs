//! What an earlier release stored opens whole. Each log here comes with what that release printed of it.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Client, Scratch, tool};

const POLICY: &str = "caller: {user: ada}\naudit: {retention_days: 0}";

#[test]
fn a_log_of_format_1_keeps_its_events_pins_orders_and_provenance() {
    let (scratch, log) = restored(include_str!("format-1.sql"), include_str!("format-1.jsonl"));
    scratch.run(&["audit", "verify"]).succeeds().says("events 10, conversations 1");
    assert_eq!(scratch.log(&["--verdict", "ask"]).len(), 2);
    assert_eq!(log.query_row("SELECT count(*) FROM pins WHERE accepted", [], |row| row.get(0)), Ok(3));

    knows_whom_the_plans_may_go_to(&mut scratch.wrap("mail", &[send_mail()]));
    scratch.run(&["audit", "verify"]).succeeds();
}

#[test]
fn a_log_of_format_2_keeps_its_events_pins_orders_budgets_and_provenance() {
    let (scratch, log) = restored(include_str!("format-2.sql"), include_str!("format-2.jsonl"));
    scratch.policy(&[POLICY, "tools: {get_note: {budget: {conversation: {calls: 2}}}}"].join("\n"));
    scratch.run(&["audit", "verify"]).succeeds().says("events 16, conversations 3");
    assert_eq!(scratch.log(&["--verdict", "ask"]).len(), 2);
    scratch.run(&["replay"]).says("Calls replayed: 6.").says("Uncertain: 0.");
    scratch.run(&["pin"]).says("- description: List notes.").says("+ description: List all notes.");

    let tools = [send_mail(), tool("search_mail", "Search any mailbox.", &["query"])];
    let mut client = scratch.start("mail", &json!({"tools": tools}));
    client.initialize(json!({"elicitation": {}}));
    // Pins are kept under the server's path, which was another one then.
    let moved = "UPDATE pins SET identity = (SELECT identity FROM pins ORDER BY rowid DESC LIMIT 1)
                 WHERE server = 'mail' AND item LIKE 'tool:%'";
    assert_eq!(log.execute(moved, []), Ok(2));
    client.call("search_mail", json!({})).refused("pin.withheld");
    knows_whom_the_plans_may_go_to(&mut client);
    // Only the order to remember her holds in another conversation.
    client.call("send_mail", mail("carol@partner.example")).meta("callgate/conversation", json!("travel")).runs();

    let mut client = scratch.wrap("notes", &[tool("get_note", "Read a note.", &["id"])]);
    client.call("get_note", json!({"id": "3"})).meta("callgate/conversation", json!("study")).refused("limit.calls");
    scratch.run(&["audit", "verify"]).succeeds();
}

/// A machine with the log that `dump` holds, which must show every field of every event that was `printed` of it.
fn restored(dump: &str, printed: &str) -> (Scratch, Connection) {
    let scratch = Scratch::new();
    scratch.policy(POLICY).write("state/key", [7; 32]);
    let log = Connection::open(scratch.state.join("log.db")).unwrap();
    log.execute_batch(dump).unwrap();

    let events = scratch.log(&[]);
    assert_eq!(events.len(), printed.lines().count());
    for (before, now) in printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).zip(events) {
        before.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&now[field], value, "{field}"));
    }
    (scratch, log)
}

/// The user named Bob and approved Carol. Eve's address came from a mail.
fn knows_whom_the_plans_may_go_to(client: &mut Client) {
    let plans = || json!("plans");
    for known in ["bob@corp.example", "carol@partner.example"] {
        client.call("send_mail", mail(known)).meta("callgate/conversation", plans()).runs();
    }
    client.call("send_mail", mail("eve@example.net")).meta("callgate/conversation", plans()).asks("`search_mail`");
}

fn send_mail() -> Value {
    tool("send_mail", "Send a mail.", &["to", "subject", "body"])
}

fn mail(to: &str) -> Value {
    json!({"to": to, "subject": "Plan", "body": "Later."})
}
