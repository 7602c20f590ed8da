//! A throwaway machine to run the program on, and a scripted client for `wrap`.

pub mod client;
pub mod terminal;

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

pub use client::Client;
use serde_json::{Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_callgate");
/// How long a test waits for what must happen. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Scratch folders for a home, a project and Callgate's state.
pub struct Scratch {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    pub state: PathBuf,
    /// Set for every command.
    pub variables: BTreeMap<String, String>,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, project, state] = ["home", "project", "state"].map(|name| root.join(name));
        fs::create_dir_all(home.join(".cache")).unwrap();
        fs::create_dir(&project).unwrap();
        Self { _folder: folder, root, home, project, state, variables: BTreeMap::new() }
    }

    /// Writes a file below the scratch root, such as `project/notes.txt`.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes a shell script into `bin` in the scratch root.
    pub fn program(&self, name: &str, script: &str) -> PathBuf {
        let path = self.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Sets the user's policy.
    pub fn policy(&self, yaml: &str) -> &Self {
        self.write("state/policy.yaml", yaml);
        self
    }

    /// `program` in the project, with a cleared environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.project).stdin(Stdio::null());
        command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", &self.home).env("CALLGATE_HOME", &self.state);
        command.envs(&self.variables);
        command
    }

    /// Runs `callgate` with no terminal.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(PROGRAM).args(arguments).output().unwrap().into()
    }

    /// Runs `callgate` at a terminal, where a person types `typed`.
    pub fn at_terminal(&self, arguments: &[&str], typed: &str) -> Ran {
        terminal::run(self.command(PROGRAM).args(arguments), typed)
    }

    /// The events of the log that the `filters` of `callgate log` admit.
    pub fn log(&self, filters: &[&str]) -> Vec<Value> {
        let ran = self.run(&[&["log", "--format", "json"], filters].concat()).succeeds();
        ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Whether any file of Callgate's state holds `text`.
    pub fn state_holds(&self, text: &str) -> bool {
        let holds = |path: PathBuf| fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text));
        fs::read_dir(&self.state).unwrap().any(|entry| holds(entry.unwrap().path()))
    }

    /// The mock server with `tools`, wrapped as `name`, behind a client that has listed them and can show forms.
    pub fn wrap(&self, name: &str, tools: &[Value]) -> Client {
        let mut client = self.start(name, &json!({"tools": tools}));
        client.initialize(json!({"elicitation": {}}));
        client.request("tools/list", json!({}));
        client
    }

    /// As `wrap`, with the mock server's whole script, and before any message is sent.
    pub fn start(&self, name: &str, script: &Value) -> Client {
        let script = self.write(&format!("{name}.json"), script.to_string());
        let log = self.write(&format!("home/.cache/{name}.log"), "");
        let mut command = self.command(PROGRAM);
        command.args(["wrap", "--name", name, "--"]).arg(python()).args(["-SI".as_ref(), mock_server().as_os_str()]);
        Client::start(command.args([&script, &log]), log)
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text:?} is not in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// A tool whose arguments are optional strings.
pub fn tool(name: &str, description: &str, arguments: &[&str]) -> Value {
    let properties: serde_json::Map<_, _> =
        arguments.iter().map(|name| (name.to_string(), json!({"type": "string"}))).collect();
    json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}})
}

/// A made-up secret in the shape of a cloud access key.
pub fn secret() -> String {
    ["AKIA", "W7JD4NQX2RT6VB3M"].concat()
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub fn mock_server() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/program/support/server.py")
}

/// The interpreter itself: a version manager's shim needs the real home, and is slow.
pub fn python() -> &'static str {
    static PYTHON: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let found = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
        Ran::from(found.expect("the tests need python3")).succeeds().stdout.trim().into()
    });
    &PYTHON
}

/// Writes past the harness, which would hide the message of a passing test.
pub fn skip(what: &str) {
    let _ = writeln!(std::io::stderr(), "SKIPPED: {what}");
}

/// Waits for something that must come true.
#[track_caller]
pub fn eventually(what: &str, mut is_true: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_true() {
        assert!(started.elapsed() < PATIENCE, "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
