//! A reader who follows the examples of one page on a throwaway machine.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, io, thread};

use serde_json::{Value, json};

use super::examples::{Example, examples};
use crate::serve::support::{Served, mock_command};
use crate::support::{Client, PROGRAM, Ran, Scratch, eventually, repository, terminal, tool};

/// Its methods name an example by some of its text, and use it up. None may be left when the page is dropped.
pub struct Page {
    pub scratch: Scratch,
    left: Vec<Example>,
    swaps: Vec<(String, String)>,
}

impl Page {
    /// The examples of the test with this `name`.
    pub fn of(name: &str) -> Self {
        let left = examples().into_iter().filter(|example| example.test() == name).collect();
        let mut page = Self { scratch: Scratch::new(), left, swaps: Vec::new() };
        let bin = page.scratch.root.join("bin");
        page.set("PATH", format!("{}:{}", bin.display(), env::var("PATH").unwrap()));

        // The launchers fetch nothing: a reference server is the installed one, and any other package is the mock.
        let tools = json!({"tools": [tool("get_note", "Read a note.", &["id"])]});
        let (mock, packages) = (mock_command(&page.scratch, "launched", &tools), repository().join("tests/interop"));
        let mock = format!("exec '{}'", mock.join("' '"));
        let real = format!(r#"package=$2; shift 2; exec node {packages:?}/node_modules/"$package"/dist/index.js "$@""#);
        page.scratch.program("npx", &format!("case $2 in @modelcontextprotocol/*) {real};; esac; {mock}"));
        page.scratch.program("uvx", &mock);
        symlink(PROGRAM, bin.join("callgate")).unwrap();
        page
    }

    /// From now on `actual` stands where an example has `written`.
    pub fn swap(&mut self, written: &str, actual: impl ToString) -> &mut Self {
        self.swaps.push((written.into(), actual.to_string()));
        self
    }

    /// Sets a variable for all that runs from now on.
    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.scratch.variables.insert(name.into(), value.to_string());
        self
    }

    /// The first example that holds `part`, with the swaps made.
    #[track_caller]
    pub fn take(&mut self, part: &str) -> Example {
        let place = self.left.iter().position(|example| example.text.contains(part));
        let example = self.left.remove(place.unwrap_or_else(|| panic!("no example is left that holds {part:?}")));
        Example { text: self.swapped(&example.text), shown: self.swapped(&example.shown), ..example }
    }

    /// For a machine that lacks what the rest needs, and has said so.
    pub fn skip_rest(&mut self) {
        self.left.clear();
    }

    /// Runs a command line with no terminal. It must print what the page shows.
    #[track_caller]
    pub fn run(&mut self, part: &str) -> Ran {
        let example = self.take(part);
        printed(self.shell(&example.text).output().unwrap().into(), &example.shown)
    }

    /// As [`run`](Self::run), at a terminal where a person says yes.
    #[track_caller]
    pub fn confirm(&mut self, part: &str) -> Ran {
        let example = self.take(part);
        printed(terminal::run(&mut self.shell(&example.text), "y\n"), &example.shown)
    }

    /// Starts a command that runs until it is ended, and waits for what the page shows.
    #[track_caller]
    pub fn start(&mut self, part: &str) -> Running {
        let example = self.take(part);
        let (process, mut terminal) = terminal::start(&mut self.shell(&format!("exec {}", example.text)));
        let screen = self.scratch.write(&format!("screen-{}", self.left.len()), "");
        let mut copy = File::options().append(true).open(&screen).unwrap();
        thread::spawn(move || io::copy(&mut terminal, &mut copy));
        let mut running = Running { process, screen };
        running.shows(&example.shown);
        running
    }

    /// Starts a line of `callgate serve`, on a free port.
    #[track_caller]
    pub fn serve(&mut self, part: &str) -> Served {
        let line = self.take(part).text.replace("callgate serve", "exec callgate serve --listen 0");
        Served::spawn(&self.scratch, self.shell(&line).stdout(Stdio::null()))
    }

    /// Makes a policy the user's, with `more` after it.
    #[track_caller]
    pub fn policy(&mut self, part: &str, more: &str) -> &Scratch {
        let policy = self.take(part).text + more;
        self.scratch.policy(local(&policy))
    }

    /// Starts the server of a host's config as the host would.
    #[track_caller]
    pub fn host(&mut self, name: &str) -> Client {
        let entry = serde_json::from_str::<Value>(local(&self.take("mcpServers").text)).unwrap();
        let entry = &entry["mcpServers"][name];
        let mut command = self.scratch.command(entry["command"].as_str().unwrap());
        command.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
        self.connect(&mut command)
    }

    /// A client of the `wrap` that `command` starts.
    pub fn connect(&self, command: &mut Command) -> Client {
        let mut client = Client::start(command, self.scratch.write("unused.log", ""));
        assert!(client.initialize(json!({}))["result"].is_object(), "{}", client.stderr());
        client
    }

    /// A block of text is what `actual` holds.
    #[track_caller]
    pub fn shows(&mut self, part: &str, actual: &str) {
        let shown = self.take(part).text;
        assert!(holds(actual, &shown), "{actual}\ndoes not hold\n{shown}");
    }

    /// A block of JSON is a part of `actual`. Under the `varying` keys only the types must agree.
    #[track_caller]
    pub fn shows_json(&mut self, part: &str, actual: &Value, varying: &[&str]) {
        let shown = serde_json::from_str(&self.take(part).text).unwrap();
        assert!(fits(&shown, actual, varying), "{actual}\ndoes not hold\n{shown}");
    }

    #[track_caller]
    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.scratch.command("sh");
        command.args(["-ec", local(line)]);
        command
    }

    /// In one pass, so that no swap applies to what another has put in.
    fn swapped(&self, mut rest: &str) -> String {
        let mut text = String::new();
        while let Some(first) = rest.chars().next() {
            let swap = self.swaps.iter().rfind(|(written, _)| rest.starts_with(written));
            let kept = &rest[..first.len_utf8()];
            let (written, actual) = swap.map_or((kept, kept), |(written, actual)| (written, actual));
            text += actual;
            rest = &rest[written.len()..];
        }
        text
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        assert!(self.left.is_empty() || thread::panicking(), "nothing ran these examples: {:#?}", self.left);
    }
}

/// A command at a terminal. Dropping it kills it.
pub struct Running {
    process: Child,
    screen: PathBuf,
}

impl Running {
    /// Waits until the screen holds `text`, and returns all that is on it.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> String {
        let screen = || String::from_utf8_lossy(&fs::read(&self.screen).unwrap()).into_owned();
        eventually(&format!("it shows {text:?}"), || {
            assert!(self.process.try_wait().unwrap().is_none(), "it has ended");
            holds(&screen(), text)
        });
        screen()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if thread::panicking() {
            eprintln!("its screen:\n{}", fs::read_to_string(&self.screen).unwrap_or_default());
        }
    }
}

/// Refuses text that could lead to another machine.
#[track_caller]
fn local(text: &str) -> &str {
    // The gateway's own name and an allowed origin are only compared.
    const HOSTS: [&str; 5] = ["127.0.0.1", "localhost", "", "gate.example.com", "chat.example.com"];
    for rest in text.split("://").skip(1) {
        let authority = rest.split(|c: char| c.is_whitespace() || "/'\"},".contains(c)).next().unwrap();
        let host = authority.rsplit('@').next().unwrap().split(':').next().unwrap();
        assert!(HOSTS.contains(&host), "a mock must take the place of {host} in:\n{text}");
    }
    assert!(!text.contains("0.0.0.0"), "this must listen on the loopback:\n{text}");
    text
}

#[track_caller]
fn printed(ran: Ran, shown: &str) -> Ran {
    assert!(holds(&ran.stdout, shown), "{ran:#?}\ndoes not print\n{shown}");
    ran
}

/// Spacing does not count, and `…` stands for anything.
fn holds(actual: &str, shown: &str) -> bool {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let actual = words(actual);
    shown.split('…').try_fold(&*actual, |rest, piece| Some(rest.split_once(&words(piece))?.1)).is_some()
}

fn fits(shown: &Value, actual: &Value, varying: &[&str]) -> bool {
    match (shown, actual) {
        (Value::Object(shown), Value::Object(actual)) => shown.iter().all(|(key, shown)| {
            actual.get(key).is_some_and(|actual| match varying.contains(&key.as_str()) {
                true => std::mem::discriminant(shown) == std::mem::discriminant(actual),
                false => fits(shown, actual, varying),
            })
        }),
        (Value::Array(shown), Value::Array(actual)) => {
            shown.len() == actual.len() && shown.iter().zip(actual).all(|(one, other)| fits(one, other, varying))
        }
        _ => shown == actual || (shown == "…" && actual.is_string()),
    }
}

#[test]
#[should_panic(expected = "nothing ran these examples")]
fn an_example_that_is_left_out_fails_its_test() {
    Page::of("drills").take("callgate redteam");
}

#[test]
#[should_panic(expected = "a mock must take the place of mcp.example.com")]
fn an_outside_address_is_never_used() {
    local("callgate serve --url https://mcp.example.com/mcp");
}

#[test]
fn other_output_than_the_page_shows_is_noticed() {
    assert!(holds("a  b\r\nc d", "a b … d") && !holds("a b c d", "a c") && !holds("a b c d", "c … a"));
    let shown = json!({"id": 1, "list": [{"a": "…", "b": 2}]});
    let has = |id: Value, item: Value| fits(&shown, &json!({"id": id, "list": [item], "more": 0}), &["id"]);
    assert!(has(json!(7), json!({"a": "x", "b": 2})) && !has(json!("7"), json!({"a": "x", "b": 2})));
    assert!(!has(json!(7), json!({"a": "x", "b": 3})) && !has(json!(7), json!({"b": 2})));
}
