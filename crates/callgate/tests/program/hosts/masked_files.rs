//! An agent rewrites a file in which it has seen a placeholder for a secret.

use serde_json::{Value, json};

use super::agent::{Agent, Decision};
use super::events;
use crate::support::{Scratch, secret};

/// The arguments with which to write back a file that Claude Code has read, with a line added.
fn read_and_extend(scratch: &Scratch) -> Value {
    let (agent, text) = (Agent::new(scratch, "claude-code"), format!("key={}\n", secret()));
    let (read, file) = (agent.tool("Read"), scratch.write("project/app.conf", &text));
    let reply = agent.after(read, &json!({"file_path": file}), json!({"type": "text", "file": {"content": text}}));
    assert!(reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap().contains("old_string"));
    let masked = reply["hookSpecificOutput"]["updatedToolOutput"]["file"]["content"].as_str().unwrap();
    json!({"file_path": file, "content": format!("{masked}port=1\n")})
}

/// Claude Code's whole reply, were the secret put back into `arguments` and nothing decided for it.
fn restoring(arguments: &Value) -> Value {
    let input = json!({"file_path": arguments["file_path"], "content": format!("key={}\nport=1\n", secret())});
    json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": input}})
}

#[test]
fn claude_code_gets_the_secret_back_but_only_for_its_own_file() {
    let scratch = Scratch::new();
    let (agent, mut arguments) = (Agent::new(&scratch, "claude-code"), read_and_extend(&scratch));
    let reply = agent.fire("PreToolUse", json!({"tool_name": "Write", "tool_input": arguments}));
    assert_eq!(reply, restoring(&arguments));
    // The host reports the result with the new arguments.
    let written = &reply["hookSpecificOutput"]["updatedInput"];
    let shown = agent.after(agent.tool("Write"), written, json!({"type": "update", "content": written["content"]}));
    assert_eq!(shown["hookSpecificOutput"]["updatedToolOutput"]["content"], arguments["content"]);
    assert!(events(&scratch, "result").pop().unwrap()["call"].is_number());
    assert!(!scratch.state_holds(&secret()));

    arguments["file_path"] = json!(scratch.project.join("public.txt"));
    assert!(matches!(agent.before(agent.tool("Write"), &arguments), Decision::Deny(_)));
}

#[test]
fn other_hosts_are_told_how_to_go_on() {
    for (dialect, tool) in [("gemini", "write_file"), ("cursor", "Write"), ("copilot", "create")] {
        let scratch = Scratch::new();
        let agent = Agent::new(&scratch, dialect);
        let decision = agent.before(agent.tool(tool), &read_and_extend(&scratch));
        assert!(matches!(&decision, Decision::Deny(reason) if reason.contains("small edits")), "{decision:?}");
        assert_eq!(events(&scratch, "result").pop().unwrap()["failed"], true);
    }
}

#[test]
fn a_yes_at_the_hosts_prompt_cannot_write_the_placeholder() {
    let scratch = Scratch::new();
    scratch.policy("servers: {host: {tools: {Write: {verdict: ask}}}}");
    let (agent, arguments) = (Agent::new(&scratch, "claude-code"), read_and_extend(&scratch));
    let Decision::Deny(reason) = agent.before(agent.tool("Write"), &arguments) else { panic!("the host was to ask") };
    let id = reason.split_once("callgate approve ").unwrap().1.split_once('`').unwrap().0;
    // Until then, a terminal below this process would be the agent's.
    agent.fire("SessionEnd", json!({}));
    scratch.at_terminal(&["approve", id], "y\n").succeeds();
    assert_eq!(agent.fire("PreToolUse", json!({"tool_name": "Write", "tool_input": arguments})), restoring(&arguments));
}
