//! `wrap --url` and `login`, against servers on this machine's loopback.

mod credentials;
mod failures;
mod install;
pub mod mock;
pub mod sdk;
pub mod sign_in;

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::{Client, PROGRAM, Scratch};

/// Starts `callgate wrap --name far --url URL`, with more `options` and `variables`.
fn wrap(scratch: &Scratch, url: &str, options: &[&str], variables: &[(&str, &str)]) -> Client {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    let log = scratch.write(&format!("wrap-{}.log", STARTED.fetch_add(1, Ordering::Relaxed)), "");
    let mut command = scratch.command(PROGRAM);
    Client::start(command.args(["wrap", "--name", "far", "--url", url]).args(options).envs(variables.to_vec()), log)
}

/// As [`wrap`], with a session open.
#[track_caller]
fn session(scratch: &Scratch, url: &str, options: &[&str], variables: &[(&str, &str)]) -> Client {
    let mut client = wrap(scratch, url, options, variables);
    let reply = client.initialize(json!({"elicitation": {}}));
    assert!(reply["result"].is_object(), "{reply}\n{}", client.stderr());
    client
}

/// The message of the error with which a new `wrap` answers `initialize`.
#[track_caller]
fn refusal(mut client: Client) -> String {
    client.initialize(json!({}))["error"]["message"].as_str().unwrap().into()
}

/// The text or error that a call of `tool` comes back with.
fn call(client: &mut Client, tool: &str) -> String {
    client.call(tool, json!({})).send().text
}

/// `params` as the stateless revision sends them.
fn stateless(mut params: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    params
}

#[track_caller]
fn assert_holds(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
