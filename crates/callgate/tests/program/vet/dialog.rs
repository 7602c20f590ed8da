//! Real zenity on a display of the test's own.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{listed, note_tool, waiting};
use crate::support::{Client, PROGRAM, Scratch, eventually, mock_server, python, skip, tool};

const ASK: &str = "tools: {erase: {verdict: ask}}\n";
pub const SHOWING: &str = "A dialog on the user's screen";
// What xdotool does for each answer: a place in the window, and a click or key there.
pub const AGREE: &str = "630 415 click 1";
const REFUSE: &str = "540 415 click 1";
const ENTER: &str = "300 200 key Return";

pub struct Screen {
    server: Child,
    pub display: String,
}

impl Screen {
    pub fn new() -> Option<Self> {
        if !["zenity", "Xvfb", "xdotool"].iter().all(|program| Path::new("/usr/bin").join(program).exists()) {
            skip("the dialog tests need zenity, Xvfb and xdotool");
            return None;
        }
        let mut command = Command::new("/usr/bin/Xvfb");
        command.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "800x600x24"]);
        let (mut server, mut number) =
            (command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(), String::new());
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut number).unwrap();
        assert!(!number.is_empty(), "Xvfb did not start");
        Some(Self { server, display: format!(":{}", number.trim()) })
    }

    /// A client that cannot show forms.
    fn wrap(&self, scratch: &Scratch, tools: &[Value]) -> Client {
        let script = scratch.write("script.json", json!({"tools": tools}).to_string());
        let (log, mut command) = (scratch.write("home/.cache/mock.log", ""), scratch.command(PROGRAM));
        command.env("DISPLAY", &self.display).env("LANG", "C.UTF-8").args(["wrap", "--name", "notes", "--", python()]);
        let mut client = Client::start(command.args([&mock_server(), &script, &log]), log);
        client.initialize(json!({}));
        client
    }

    fn xdotool(&self, arguments: &str) -> String {
        let output = Command::new("/usr/bin/xdotool").env("DISPLAY", &self.display).args(arguments.split(' ')).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    fn windows(&self) -> Vec<String> {
        self.xdotool("search --onlyvisible --name ^Callgate$").lines().map(String::from).collect()
    }

    fn only_window(&self) -> String {
        let mut windows = Vec::new();
        eventually("a dialog shows", || {
            windows = self.windows();
            !windows.is_empty()
        });
        assert_eq!(windows.len(), 1);
        windows.remove(0)
    }

    /// Answers the dialog, and waits until `is_done`.
    pub fn press(&self, gesture: &str, is_done: impl FnMut() -> bool) {
        let window = self.only_window();
        self.xdotool(&format!("mousemove --window {window} {gesture}"));
        eventually("the answer is recorded", is_done);
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // Asked to end, it removes its socket.
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.server),
            rustix::process::Signal::TERM,
        );
        let _ = self.server.wait();
    }
}

fn erase() -> [Value; 1] {
    [tool("erase", "Delete a note.", &["id"])]
}

#[test]
fn dialogs_come_one_at_a_time_and_their_answers_serve_the_retry() {
    let (Some(screen), scratch) = (Screen::new(), Scratch::new()) else { return };
    let mut client = screen.wrap(scratch.policy(ASK), &erase());
    let questions = || crate::approval::waiting(&scratch);
    client.call("erase", json!({"id": "<b>1</b>"})).refused(SHOWING);
    screen.only_window();
    client.call("erase", json!({"id": "<b>1</b>"})).refused(SHOWING);
    client.call("erase", json!({"id": "2"})).refused(SHOWING);
    screen.press(AGREE, || questions().len() == 1);
    client.call("erase", json!({"id": "<b>1</b>"})).runs();
    screen.press(REFUSE, || questions().is_empty());

    client.call("erase", json!({"id": "2"})).refused(SHOWING);
    screen.press(ENTER, || questions().is_empty());
    client.call("erase", json!({"id": "2"})).refused(SHOWING);
    screen.only_window();
    scratch.run(&["reject", &questions()[0]]).succeeds();
    eventually("the dialog has closed", || screen.windows().is_empty());
}

#[test]
fn a_dialog_lifts_a_quarantine_and_accepts_an_upgrade() {
    let (Some(screen), scratch) = (Screen::new(), Scratch::new()) else { return };
    let tools = |description| [erase()[0].clone(), note_tool(description)];
    let mut client = screen.wrap(scratch.policy("tools: {erase: {verdict: quarantine}}"), &tools("Read a note."));
    client.call("erase", json!({})).refused(SHOWING);
    client.call("get_note", json!({})).refused(SHOWING);
    screen.press(AGREE, || scratch.run(&["log", "--format", "json"]).stdout.contains("in a dialog"));
    client.call("get_note", json!({})).runs();

    let mut client = screen.wrap(&scratch, &tools("Read any note."));
    assert_eq!(listed(&mut client), ["erase"]);
    screen.press(AGREE, || waiting(&scratch).is_empty());
    client.call("get_note", json!({})).runs();
}

#[test]
fn there_is_no_dialog_without_a_display_or_against_the_policy() {
    let (Some(screen), scratch) = (Screen::new(), Scratch::new()) else { return };
    let headless = scratch.policy(ASK).start("notes", &json!({"tools": erase()}));
    let has_none =
        |mut client: Client| !client.call("erase", json!({})).refused("callgate approve").text.contains(SHOWING);
    assert!(has_none(headless));
    assert!(has_none(screen.wrap(scratch.policy(&format!("{ASK}approvals: {{dialog: false}}")), &erase())));
}
