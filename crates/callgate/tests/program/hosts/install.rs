use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{mock_entry, read};
use crate::support::{Ran, Scratch, secret};

const DESKTOP: &str = "home/.config/Claude/claude_desktop_config.json";

fn desktop_entry(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_str::<Value>(&read(scratch, DESKTOP)).unwrap()["mcpServers"][name].take()
}

#[cfg(target_os = "linux")]
#[test]
fn every_host_is_found_guarded_and_restored() {
    let scratch = Scratch::new();
    let entry = mock_entry(&scratch);
    let listing =
        |table: &str| format!("{:#}\n", json!({table: {"files": entry, "far": {"url": "https://far.example/mcp"}}}));
    let files = [
        ("home/.claude.json", listing("mcpServers")),
        (DESKTOP, listing("mcpServers")),
        (
            "home/.codex/config.toml",
            format!("[mcp_servers.files]\ncommand = {}\nargs = {}\n", entry["command"], entry["args"]),
        ),
        ("home/.copilot/mcp-config.json", listing("mcpServers")),
        ("home/.cursor/mcp.json", listing("mcpServers")),
        ("home/.gemini/settings.json", listing("mcpServers")),
        ("home/.config/Code/User/mcp.json", listing("servers")),
        ("home/.codeium/windsurf/mcp_config.json", listing("mcpServers")),
        ("home/.config/zed/settings.json", listing("context_servers")),
    ];
    files.iter().for_each(|(path, text)| drop(scratch.write(path, text)));
    let untouched = || files.iter().all(|(path, text)| read(&scratch, path) == *text);

    scratch.run(&["install", "--dry-run"]).succeeds().says("\"wrap\"").says("Would protect Zed");
    assert!(untouched() && !scratch.state.exists());

    let ran =
        scratch.run(&["install", "--yes"]).succeeds().says("`far` is unguarded").says("`far` is guarded by hook alone");
    assert_eq!(ran.says("/hooks").stdout.matches("server `files` is wrapped").count(), files.len());
    assert_eq!(read(&scratch, "home/.cache/server.log").matches("\"initialize\"").count(), files.len());
    let wrapped = desktop_entry(&scratch, "files");
    let program = Path::new(wrapped["command"].as_str().unwrap());
    assert!(program.is_absolute() && program.is_file());
    assert_eq!(
        wrapped["args"].as_array().unwrap()[..5],
        [json!("wrap"), json!("--name"), json!("files"), json!("--"), entry["command"].clone()]
    );
    assert_eq!(wrapped["env"], json!({"CALLGATE_HOME": scratch.state}));
    scratch.run(&["install"]).succeeds().says("No file needs a change");

    scratch.run(&["uninstall"]).succeeds();
    assert!(untouched() && !scratch.home.join(".claude").exists() && !scratch.home.join(".cursor/hooks.json").exists());
}

#[test]
fn nothing_changes_without_a_yes() {
    let scratch = Scratch::new();
    let settings = scratch.write("home/.gemini/settings.json", "");
    scratch.run(&["install"]).exits(2).says("--yes");
    scratch.at_terminal(&["install"], "n\n").exits(1);
    assert_eq!(fs::read_to_string(&settings).unwrap(), "");
    scratch.at_terminal(&["install"], "y\n").succeeds();
    assert!(fs::read_to_string(&settings).unwrap().contains("hook gemini"));
}

#[test]
fn a_broken_file_is_named_and_the_rest_is_done() {
    let scratch = Scratch::new();
    scratch.write("home/.cursor/mcp.json", "{\n  \"mcpServers\": {");
    scratch.run(&["install", "--yes"]).exits(1).says("mcp.json: line 2");
    assert_eq!(read(&scratch, "home/.cursor/mcp.json"), "{\n  \"mcpServers\": {");
    assert!(read(&scratch, "home/.cursor/hooks.json").contains("failClosed"));
}

#[cfg(target_os = "linux")]
#[test]
fn an_entry_that_wrapping_breaks_is_put_back() {
    let scratch = Scratch::new();
    let servers = json!({"files": mock_entry(&scratch), "absent": {"command": "/nowhere/server"}});
    scratch.write(DESKTOP, json!({"mcpServers": servers}).to_string());
    scratch.policy("profile: [");
    scratch.run(&["install", "--yes"]).exits(1).says("put back").says("`absent` does not start from here");
    assert_eq!(desktop_entry(&scratch, "files"), servers["files"]);
    assert_eq!(desktop_entry(&scratch, "absent")["args"][0], "wrap");
}

#[test]
fn no_secret_is_shown() {
    let scratch = Scratch::new();
    let entry = json!({"command": "server", "args": ["--key", secret()], "env": {"PHRASE": "open sesame"}});
    scratch.write("home/.cursor/mcp.json", json!({"mcpServers": {"a": entry}}).to_string());
    let Ran { stdout, .. } = scratch.run(&["install", "--dry-run"]).succeeds().says("--key");
    assert!(!stdout.contains(&secret()) && !stdout.contains("sesame"), "{stdout}");
}

#[test]
fn a_project_is_guarded_apart_from_the_user() {
    let scratch = Scratch::new();
    let listing = json!({"mcpServers": {"files": {"command": "server"}}}).to_string();
    for path in ["project/.cursor/mcp.json", "home/.cursor/mcp.json"] {
        scratch.write(path, &listing);
    }
    for args in [["init", "-q"], ["add", ".cursor"]] {
        Ran::from(scratch.command("git").args(args).output().unwrap()).succeeds();
    }
    scratch.run(&["install", "--project", "--yes", "--no-trial"]).succeeds().says("do not commit");
    assert!(read(&scratch, "project/.cursor/mcp.json").contains("wrap"));
    assert_eq!(read(&scratch, "home/.cursor/mcp.json"), listing);
    scratch.run(&["uninstall"]).succeeds();
    assert_eq!(read(&scratch, "project/.cursor/mcp.json"), listing);
}
