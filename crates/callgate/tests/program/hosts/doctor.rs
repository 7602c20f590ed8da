use std::fs;

use serde_json::{Value, json};

use super::{mock_entry, read};
use crate::replicas::postgres;
use crate::support::{PROGRAM, Ran, Scratch, secret};

const GEMINI: &str = "home/.gemini/settings.json";

fn installed() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(GEMINI, json!({"mcpServers": {"files": mock_entry(&scratch)}}).to_string());
    scratch.run(&["install", "--yes", "--no-trial"]).succeeds();
    scratch
}

fn edit(scratch: &Scratch, change: impl FnOnce(&mut Value)) {
    let mut settings = serde_json::from_str(&read(scratch, GEMINI)).unwrap();
    change(&mut settings);
    scratch.write(GEMINI, settings.to_string());
}

#[test]
fn every_protection_is_proven_and_nothing_is_left_waiting() {
    let scratch = installed();
    scratch.run(&["install", "--yes", "--host", "claude-code", "--host", "cursor", "--host", "copilot"]).succeeds();
    let ran = scratch
        .run(&["doctor"])
        .succeeds()
        .says("refused to read an SSH key")
        .says("masked a secret")
        .says("attachments");
    assert_eq!(ran.stdout.matches("let an ordinary one pass").count(), 4, "{ran:#?}");
    if callgate_sandbox::system_support().files {
        ran.says("kept from Callgate's own files");
    }
    assert_eq!(scratch.run(&["doctor", "--format", "json"]).json()["ok"], true);
    assert!(!scratch.run(&["approvals"]).stdout.contains("probe"));
    scratch.run(&["policy", "learn"]).exits(1).says("no such calls");
    scratch.at_terminal(&["pause", "1m"], "y\n").succeeds();
    scratch.run(&["doctor"]).exits(1).says("paused").says("let a command pass");
}

#[test]
fn a_host_that_was_never_guarded_fails() {
    let scratch = Scratch::new();
    scratch.write(GEMINI, json!({"mcpServers": {"files": {"command": "server"}}}).to_string());
    scratch.run(&["doctor"]).exits(1).says("`files` is unguarded").says("callgate install");
}

#[test]
fn servers_added_or_changed_since_install_are_reported() {
    let scratch = installed();
    edit(&scratch, |settings| {
        settings["mcpServers"]["extra"] = json!({"command": "server"});
        settings["mcpServers"]["files"]["env"]["KEY"] = secret().into();
    });
    let ran = scratch.run(&["doctor"]).exits(1).says("was added since install").says("has changed since install");
    assert!(!ran.stdout.contains(&secret()));
    scratch.run(&["install", "--yes", "--no-trial"]).succeeds();
    scratch.run(&["doctor"]).succeeds();
}

#[test]
fn a_hook_that_does_not_bite_fails() {
    let scratch = installed();
    let installed = read(&scratch, GEMINI);
    for (member, value, complaint) in [
        ("/hooks/BeforeTool/0/hooks/0/command", json!("true hook gemini --home x"), "let a command pass"),
        ("/hooks/BeforeTool/0/hooks/0/command", json!("echo hook gemini --home x"), "without recording"),
        ("/hooks/AfterTool", json!([]), "lost its hooks for AfterTool"),
    ] {
        edit(&scratch, |settings| *settings.pointer_mut(member).unwrap() = value);
        scratch.run(&["doctor"]).exits(1).says(complaint);
        scratch.write(GEMINI, &installed);
    }
    edit(&scratch, |settings| settings["hooksConfig"] = json!({"enabled": false}));
    scratch.run(&["doctor"]).exits(1).says("turns the hooks off");
}

#[test]
fn a_policy_that_does_not_bite_fails() {
    let scratch = installed();
    scratch.policy("profile: shadow").run(&["doctor"]).exits(1).says("`wrap` let a call read an SSH key");
    scratch.policy("profile: [").run(&["doctor"]).exits(1).says("the policy does not load");
}

#[test]
fn a_missing_program_fails_and_codex_stays_closed() {
    let scratch = Scratch::new();
    scratch.run(&["install", "--yes", "--host", "codex"]).succeeds();
    scratch.run(&["doctor"]).exits(1).says("which you have not trusted");
    let file = scratch.home.join(".codex/hooks.json");
    let events = ["session_start", "session_end", "user_prompt_submit", "pre_tool_use", "post_tool_use"];
    let records = events.map(|event| format!("[hooks.state.'{}:{event}:0:0']\ntrusted_hash = 'x'\n", file.display()));
    scratch.write("home/.codex/config.toml", records.concat());
    scratch.run(&["doctor"]).succeeds();

    let gone = fs::read_to_string(&file).unwrap().replace("callgate hook", "gone hook");
    fs::write(&file, &gone).unwrap();
    scratch.run(&["doctor"]).exits(1).says("its hook does not run");
    let hooks: Value = serde_json::from_str(&gone).unwrap();
    let command = hooks["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    assert_eq!(scratch.command("sh").args(["-c", command]).output().unwrap().status.code(), Some(2));
}

#[test]
fn a_projects_own_commands_are_never_run() {
    let scratch = Scratch::new();
    let hooks = json!({"version": 1, "hooks": {"preToolUse": [{"command": "touch ran # hook cursor --home x"}]}});
    scratch.write("home/.cursor/mcp.json", "");
    scratch.write("project/.cursor/hooks.json", hooks.to_string());
    scratch.run(&["doctor"]).exits(1).says("`install` did not write");
    assert!(!scratch.project.join("ran").exists());
}

#[test]
fn a_project_that_turns_the_users_hooks_off_is_reported() {
    let scratch = Scratch::new();
    scratch.run(&["install", "--yes", "--host", "claude-code"]).succeeds();
    scratch.write("project/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    scratch.run(&["doctor"]).exits(1).says("turns the hooks off");
}

#[test]
fn the_probe_of_wrap_stays_out_of_a_shared_log() {
    let (scratch, store) = (Scratch::new(), postgres::Server::shared().database());
    let run = |arguments: &[&str]| {
        let mut command = scratch.command(PROGRAM);
        command.env("CALLGATE_STORE", &store).env("CALLGATE_KEY", "k".repeat(32)).args(arguments);
        Ran::from(command.output().unwrap())
    };
    run(&["doctor"]).says("`wrap` refused to read an SSH key");
    assert!(!run(&["log", "--format", "json"]).succeeds().stdout.contains("id_callgate_probe"));
}
