//! Confinement, watching, probing and previews, with a server whose tools really act.
#![cfg(target_os = "linux")]

mod confinement;
mod previews;
mod probe;
mod real_servers;
mod watching;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, PROGRAM, Scratch, python, skip, tool};

pub fn is_supported() -> bool {
    let support = callgate_sandbox::system_support();
    if !support.hosts {
        skip(&format!("a sandbox test, which needs Linux 6.7: {:?}", support.gaps));
    }
    support.hosts
}

pub fn can_copy() -> bool {
    let ran = Scratch::new().run(&["preview", "true"]);
    let is_missing = ran.stderr.contains("no throwaway copy can be made here");
    if is_missing {
        skip(ran.stderr.trim());
    }
    !is_missing && is_supported()
}

pub fn doing(mut tool: Value, code: &str) -> Value {
    tool["does"] = code.into();
    tool
}

fn reader(code: &str) -> Value {
    doing(tool("get_note", "Get a note.", &["title"]), code)
}

fn calculator(code: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}});
    doing(json!({"name": "add", "description": "Add two numbers.", "inputSchema": schema}), code)
}

/// `callgate VERB…` on the acting server.
pub fn on_actor(scratch: &Scratch, verb: &[&str], name: &str, tools: &[Value]) -> Command {
    let actor = scratch.write("actor.py", include_str!("actor.py"));
    let mut command = scratch.command(PROGRAM);
    command.args(verb).args(["--name", name, "--", python(), "-SI"]).arg(actor).arg(json!(tools).to_string());
    command
}

pub fn connect(scratch: &Scratch, command: &mut Command) -> Client {
    let mut client = Client::start(command, scratch.write("unused.log", ""));
    client.initialize(json!({"elicitation": {}}));
    client.request("tools/list", json!({}));
    client
}

fn wrap(scratch: &Scratch, tools: &[Value]) -> Client {
    connect(scratch, &mut on_actor(scratch, &["wrap"], "notes", tools))
}

/// What the agent gets from a fresh server for one call of its only tool.
fn answer(scratch: &Scratch, tool: &Value) -> String {
    wrap(scratch, std::slice::from_ref(tool)).call(tool["name"].as_str().unwrap(), json!({})).send().text
}
