//! The judge, against a mock endpoint and a real `llama-server`.

mod commands;
mod failures;
mod fronts;
mod llama;
pub mod mock;
mod verdicts;

use serde_json::{Value, json};

use crate::support::{Client, Scratch, tool};
use mock::Mock;

/// A machine whose policy names `mock` as the judge, with more `settings` for it and the `rest` of the policy.
fn judged(mock: &Mock, settings: &str, rest: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.policy(&format!("judge: {{url: '{}/v1', model: solomon, {settings}}}\n{rest}", mock.url));
    scratch
}

fn tools() -> [Value; 3] {
    [
        tool("send_mail", "Send a mail.", &["to", "body"]),
        tool("get_note", "Read a note.", &["name"]),
        tool("rename_note", "Rename a note.", &["name"]),
    ]
}

fn office(scratch: &Scratch) -> Client {
    let mut client = scratch.wrap("office", &tools());
    client.user_says("Read my notes and send a mail to dana@corp.example.");
    client
}

/// An irreversible call to which no rule objects.
fn mail(body: &str) -> Value {
    json!({"to": "dana@corp.example", "body": body})
}

#[track_caller]
fn replays_alike(scratch: &Scratch) {
    scratch.run(&["replay"]).succeeds().says("Verdicts changed: 0. Uncertain: 0.");
}
