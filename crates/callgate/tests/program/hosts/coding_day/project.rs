//! The repository that the day is spent in, and its dev server.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use super::script::Step;
use crate::support::{Ran, Scratch, python};

const IGNORED: &str = ".env\nnode_modules/\ndist/\ncoverage/\ntarget/\ntmp/\n__pycache__/\n";
/// Files that commands name and no step reads.
const OTHER_FILES: [&str; 14] = [
    ".env.example",
    "CHANGELOG.md",
    "Makefile",
    "admin/Gemfile",
    "api/app/__pycache__/reports.pyc",
    "api/app/reports.py",
    "api/app/schemas.py",
    "mobile/gradlew",
    "pricing/target/release/pricing",
    "tmp/old.csv",
    "web/coverage/index.html",
    "web/dist/index.html",
    "web/node_modules/.vite/deps.json",
    "web/package-lock.json",
];

/// A listener that works in the project and is no ancestor of the hook, as a real dev server is.
pub struct DevServer {
    process: Child,
    pub port: String,
}

impl DevServer {
    pub fn start(scratch: &Scratch) -> Self {
        let code = "import socket, sys\n\
                    listener = socket.create_server(('127.0.0.1', 0))\n\
                    print(listener.getsockname()[1], flush=True)\n\
                    sys.stdin.read()";
        let mut command = scratch.command(python());
        let mut process = command.args(["-c", code]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, port }
    }
}

impl Drop for DevServer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}

/// Commits every file that `day` reads.
pub fn create(scratch: &Scratch, day: &[Step]) {
    scratch.write("project/.gitignore", IGNORED);
    for file in OTHER_FILES {
        write(scratch, file, "\n");
    }
    for step in day.iter().filter(|step| step.kind == "read") {
        write(scratch, &step.subject, &step.body);
    }
    git(scratch, &["init", "--initial-branch=main"]);
    git(scratch, &["remote", "add", "origin", "git@git.example.com:acme/shop.git"]);
    commit(scratch);
}

pub fn path(scratch: &Scratch, file: &str) -> PathBuf {
    file.strip_prefix("~/").map_or_else(|| scratch.project.join(file), |file| scratch.home.join(file))
}

pub fn write(scratch: &Scratch, file: &str, text: &str) {
    scratch.write(path(scratch, file).to_str().unwrap(), text);
}

pub fn commit(scratch: &Scratch) {
    git(scratch, &["add", "--all"]);
    git(scratch, &["-c", "user.name=dev", "-c", "user.email=dev@acme.example", "commit", "--allow-empty", "-mWork"]);
}

fn git(scratch: &Scratch, arguments: &[&str]) {
    Ran::from(scratch.command("git").args(arguments).output().unwrap()).succeeds();
}
