use std::fs;

use serde_json::{Value, json};

use super::{listed, note_tool, waiting};
use crate::support::{Client, PROGRAM, Scratch, mock_server, python, secret, tool};

/// Wraps `command`, which must come to run the mock server. `bin` in the scratch root is first on the PATH.
fn wrap(scratch: &Scratch, command: &[&str], tools: &[Value]) -> Client {
    let script = scratch.write("script.json", json!({"tools": tools}).to_string());
    let log = scratch.write("home/.cache/mock.log", "");
    let mut wrap = scratch.command(PROGRAM);
    wrap.env("PATH", format!("{}/bin:/usr/bin:/bin", scratch.root.display()))
        .env("MOCK", format!("{} {}", script.display(), log.display()));
    let mut client = Client::start(wrap.arg("wrap").args(command), log);
    client.initialize(json!({}));
    client
}

/// A stand-in for a launcher, which runs `server` as its child.
fn launcher(scratch: &Scratch, name: &str, server: &str) {
    scratch.program(name, &format!("{server} $MOCK\nexit"));
}

fn copy_of_mock(scratch: &Scratch, path: &str) -> String {
    scratch.write(path, fs::read(mock_server()).unwrap()).display().to_string()
}

#[test]
fn a_silent_npm_upgrade_is_withheld_and_accepted_in_one_step() {
    let scratch = Scratch::new();
    let package = "cache/node_modules/@acme/server-notes";
    launcher(
        &scratch,
        "npx",
        &format!("{} -SI {}", python(), copy_of_mock(&scratch, &format!("{package}/dist/index.js"))),
    );
    let start = |version: &str, arguments: &[&str], tools: &[Value]| {
        let manifest = json!({"name": "@acme/server-notes", "version": version});
        scratch.write(&format!("{package}/package.json"), manifest.to_string());
        wrap(&scratch, &[&["--", "npx", "-y"], arguments].concat(), tools)
    };
    let old = [note_tool("Read a note.")];
    assert_eq!(listed(&mut start("1.0.0", &["@acme/server-notes", "--key", "horse-staple"], &old)), ["get_note"]);
    assert_eq!(listed(&mut start("1.0.0", &["@acme/server-notes@1.0.0", ".", &secret()], &old)), ["get_note"]);
    assert!(!scratch.state_holds("horse-staple") && !scratch.state_holds(&secret()));

    let mut client = start("1.1.0", &["@acme/server-notes"], &[old[0].clone(), tool("list_notes", "List notes.", &[])]);
    assert!(listed(&mut client).is_empty());
    client.call("get_note", json!({})).refused("pin.withheld");
    let shown = scratch.at_terminal(&["pin"], "y\n").succeeds();
    shown.says("- version: 1.0.0").says("+ version: 1.1.0").says("New tool list_notes");
    client.call("get_note", json!({})).runs();
    assert_eq!(listed(&mut client), ["get_note", "list_notes"]);
}

#[test]
fn a_silent_python_upgrade_is_withheld() {
    let scratch = Scratch::new();
    let (script, site) = (copy_of_mock(&scratch, "cache/bin/notes"), "cache/lib/python3.12/site-packages");
    launcher(&scratch, "uvx", &format!("{} -SI {script}", python()));
    let record = scratch.write(&format!("{site}/mcp_notes-1.0.dist-info/RECORD"), "");
    let start = || listed(&mut wrap(&scratch, &["--", "uvx", "mcp-notes"], &[note_tool("Read a note.")]));
    assert_eq!(start(), ["get_note"]);
    fs::rename(record.parent().unwrap(), scratch.root.join(site).join("mcp_notes-2.0.dist-info")).unwrap();
    assert!(start().is_empty());
    scratch.run(&["pin", "mcp-notes"]).exits(1).says("+ version: 2.0");
}

#[test]
fn scripts_of_one_name_keep_their_own_pins_and_may_be_edited() {
    let scratch = Scratch::new();
    for (project, description) in [("a", "Read a note."), ("b", "Read a page."), ("a", "Read a note.")] {
        let script = copy_of_mock(&scratch, &format!("{project}/server.py"));
        fs::write(&script, fs::read_to_string(&script).unwrap() + &format!("# {}", fastrand::u64(..))).unwrap();
        let [file, log] =
            ["script.json", "home/.cache/mock.log"].map(|name| scratch.root.join(name).display().to_string());
        let mut client = wrap(&scratch, &["--", python(), "-SI", &script, &file, &log], &[note_tool(description)]);
        assert_eq!(listed(&mut client), ["get_note"]);
    }
}

#[test]
fn another_program_under_a_given_name_is_withheld() {
    let scratch = Scratch::new();
    let start = |program: &str| {
        launcher(&scratch, program, &format!("{} -SI {}", python(), mock_server().display()));
        listed(&mut wrap(&scratch, &["--name", "notes", "--", program], &[note_tool("Read a note.")]))
    };
    assert_eq!(start("first"), ["get_note"]);
    assert!(start("second").is_empty());
    assert_eq!(waiting(&scratch), ["program", "tool:get_note"]);
    scratch.at_terminal(&["pin"], "y\n").succeeds().says("bin/first").says("bin/second");
    assert_eq!(start("second"), ["get_note"]);
}
