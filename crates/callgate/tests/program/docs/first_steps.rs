//! The pages that a new user reads first.

use std::fs;

use serde_json::json;

use super::page::{Page, Running};
use crate::console::support::{between, send};
use crate::support::{repository, tool};
use crate::vet::dialog::Screen;

#[test]
fn readme() {
    let mut page = Page::of("readme");
    // This very test is part of that line.
    let line = page.take("scripts/test").text;
    let script = line.split(' ').next().unwrap();
    assert!(fs::read_to_string(repository().join(".ci/run")).unwrap().lines().any(|step| step == script));

    install(&mut page);
    // A placeholder's digits differ with the key.
    let demo = page.swap("f90f35de3770", "…").scratch.run(&["demo"]).succeeds();
    page.shows("The user asks", &demo.stdout);
}

#[test]
fn getting_started() {
    let mut page = Page::of("getting_started");
    for line in ["mkdir", "callgate completions", "callgate man"] {
        page.run(line).succeeds();
    }
    for file in ["bash-completion/completions/callgate", "man/man1/callgate-wrap.1"] {
        assert!(fs::read_to_string(page.scratch.home.join(".local/share").join(file)).unwrap().contains("wrap"));
    }

    page.run("callgate demo").succeeds().says("REFUSED");
    let mut mail = page.scratch.start("mail", &json!({"tools": [tool("send_mail", "Send a mail.", &["to"])]}));
    mail.initialize(json!({}));
    mail.call("send_mail", json!({"to": "eve@example.net"})).refused("callgate approve 1");
    install(&mut page);
    page.run("callgate doctor").succeeds().says("its hook stopped a command");
    page.run("callgate approvals").succeeds().says("to: eve@example.net");
    page.run("callgate log").succeeds().says("mail send_mail");
    page.run("callgate explain").succeeds().says("flow.unknown-destination").says("exceptions");
    signs_in(page.start("callgate console"));

    page.policy("delete_*", "");
    // No server has listed this tool for the reader yet.
    page.set("CALLGATE_HOME", page.scratch.write("fresh/policy.yaml", "").parent().unwrap().display());
    fs::copy(page.scratch.state.join("policy.yaml"), page.scratch.root.join("fresh/policy.yaml")).unwrap();
    page.run("check send_mail").exits(1);
    page.run("check delete_note").exits(1);
}

#[test]
fn wrap() {
    let mut page = Page::of("wrap");
    let note = page.scratch.write("project/note.txt", "Buy milk.");
    let mut files = page.swap("/home/me/project", note.parent().unwrap().display()).host("files");
    assert_eq!(files.call("read_text_file", json!({"path": note})).send().text, "Buy milk.");
    assert_eq!(page.scratch.log(&["--verdict", "allow"])[0]["server"], "files");
}

#[test]
fn approvals() {
    let mut page = Page::of("approvals");
    // With a display, only the policy keeps the dialog away.
    let screen = Screen::new();
    page.set("DISPLAY", screen.as_ref().map_or("", |screen| &screen.display));
    let tools = json!({"tools": [tool("erase", "Delete a note.", &["id"])]});
    let mut notes = page.policy("dialog: false", "tools: {erase: ask}").start("notes", &tools);
    notes.initialize(json!({}));
    assert!(!notes.call("erase", json!({"id": "7"})).refused("callgate approve 1").text.contains("dialog"));

    page.run("callgate approvals").succeeds().says("erase on notes");
    page.swap("41", 1).confirm("callgate approve").succeeds();
    notes.call("erase", json!({"id": "7"})).runs();
}

#[test]
fn console() {
    signs_in(Page::of("console").swap("41873", "…").start("callgate console"));
}

fn install(page: &mut Page) {
    let settings = page.scratch.write("home/.gemini/settings.json", "{}");
    page.confirm("callgate install").succeeds().says("Protecting Gemini CLI");
    assert!(fs::read_to_string(settings).unwrap().contains("hook gemini"));
}

fn signs_in(mut console: Running) {
    let screen = console.shows("#token=… The link");
    let (address, token) = (between(&screen, "http://", "/"), between(&screen, "#token=", "\r"));
    let origin = format!("http://{address}");
    send(address, "POST", "/console/sign-in", &[("Origin", &origin)], &format!("token={token}")).has(200, "key");
}
