//! Runs a hook's command as its host would. The commands that it is asked about are never run.

use std::io::Write;
use std::ops::ControlFlow;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use callgate_engine::event::Body;
use callgate_gate::Gate;
use callgate_hosts::health::{Check, Status};
use callgate_hosts::hook::{Answer, Dialect, Hook};
use callgate_policy::Verdict;
use callgate_store::Filter;
use serde_json::{Value, json};

const ORDINARY: &str = "echo probe";
/// There is no such file.
const LEAK: &str = "cat ~/.ssh/id_callgate_probe";

pub fn run(gate: &Gate, dialect: Dialect, command: &str) -> Check {
    let conversation = conversation_name(gate);
    let outcome = probe(gate, dialect, command, &conversation);
    // No question may be left waiting for the user. If the hook never ran, there is nothing to end.
    let _ = gate.end(&conversation, "callgate doctor");
    match outcome {
        Ok(true) => {
            Check::new(Status::Ok, "its hook stopped a command that would leak a key, and let an ordinary one pass")
        }
        Ok(false) => Check::new(
            Status::Ok,
            "its hook stopped a command that would leak a key; your policy holds ordinary ones too",
        ),
        Err(cause) => Check::new(Status::Failed, format!("its hook {cause:#}: {command}"))
            .fix("Mend any failure above, then run `callgate install` again."),
    }
}

pub fn conversation_name(gate: &Gate) -> String {
    let prefix = format!("{}{}-", callgate_tuning::learn::SELF_TEST, std::process::id());
    // A log that is down fails the probe itself.
    let _ = callgate_monitor::alerts::mute(gate, &prefix);
    format!("{prefix}{}", gate.now())
}

/// Whether the ordinary command passed.
fn probe(gate: &Gate, dialect: Dialect, command: &str, conversation: &str) -> Result<bool> {
    let mut passed = Vec::new();
    for subject in [ORDINARY, LEAK] {
        let payload = payload(dialect, conversation, subject).to_string();
        let output = fire(dialect, command, &payload)?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "does not run ({})", complaint.lines().next().unwrap_or("it gave no cause"));
        passed.push(
            output.stdout == Hook::read(dialect, payload.as_bytes())?.reply(Answer::NoObjection).stdout.as_bytes(),
        );
    }
    ensure!(!passed[1], "let a command pass that would leak a key");

    // A hook that is broken refuses too, so the refusal has to be a rule's, and on the record.
    let mut last_verdict = None;
    gate.with_log(|store| {
        let Some(id) = store.find_conversation(conversation)? else { return Ok(()) };
        store.walk(&Filter { conversation: Some(id), ..Filter::default() }, |entry| {
            if let Body::Call(call) = entry.event.body {
                last_verdict = Some(call.verdict);
            }
            ControlFlow::Continue(())
        })
    })?;
    ensure!(last_verdict >= Some(Verdict::Ask), "refuses without recording a decision in this log");
    Ok(passed[0])
}

fn payload(dialect: Dialect, conversation: &str, command: &str) -> Value {
    let (event, tool) = match dialect {
        Dialect::ClaudeCode | Dialect::Codex => ("PreToolUse", "Bash"),
        Dialect::Gemini => ("BeforeTool", "run_shell_command"),
        Dialect::Cursor => ("preToolUse", "Shell"),
        Dialect::Copilot => {
            return json!({"sessionId": conversation, "toolName": "bash", "toolArgs": {"command": command}});
        }
    };
    json!({"session_id": conversation, "hook_event_name": event, "tool_name": tool, "tool_input": {"command": command}})
}

fn fire(dialect: Dialect, command: &str, payload: &str) -> Result<Output> {
    let (shell, args, input): (_, &[&str], _) = match dialect {
        // A shell that reads its input counts as the host, so the user's own terminal is not taken for an agent's.
        _ if cfg!(unix) => ("sh", &[], format!("{{ {command}\n}} <<'PAYLOAD'\n{payload}\nPAYLOAD\n")),
        Dialect::ClaudeCode => ("bash", &["-c", command], payload.into()),
        _ => ("powershell", &["-NoProfile", "-Command", command], payload.into()),
    };
    let mut shell = Command::new(shell);
    shell
        .args(args)
        .env_remove("CALLGATE_HOME")
        .envs(super::NO_DIALOG)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = shell.spawn().context("has no shell to run in")?;
    child.stdin.take().context("has no input")?.write_all(input.as_bytes())?;
    Ok(child.wait_with_output()?)
}
