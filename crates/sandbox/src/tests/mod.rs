//! Tests on the real kernel. They touch only scratch files and loopback listeners of their own.

mod files;
mod lifecycle;
mod narrowing;
mod previews;
mod watching;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Conduct, Confinement, Launch, Server, Watch, Watching, system_support};

#[test]
fn everything_holds_for_an_ordinary_user_too() {
    const NOBODY: u32 = 65534;
    if !rustix::process::geteuid().is_root() {
        return skip("the run as root; only an ordinary user is tested");
    }
    // A copy, because the user may not be able to enter the folder of the test binary.
    let reachable = tempfile::tempdir().unwrap();
    let program = reachable.path().join("tests");
    assert!(
        std::process::Command::new("cp")
            .arg(std::env::current_exe().unwrap())
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let mut tests = std::process::Command::new(program);
    tests.args(["--skip", "ordinary_user", "--skip", "lifecycle"]).uid(NOBODY).gid(NOBODY);
    let output = tests.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").output().unwrap();
    let _ = std::io::stderr().write_all(&output.stderr);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

/// Writes past the harness, which would hide the message of a passing test.
fn skip(what: &str) {
    let _ = writeln!(std::io::stderr(), "SKIPPED: {what}");
}

fn kernel_suffices() -> bool {
    let support = system_support();
    if !support.hosts {
        skip(&format!("a sandbox test, which needs Linux 6.7 with Landlock: {:?}", support.gaps));
    }
    support.hosts
}

fn shell(script: &str) -> Launch {
    Launch { relay_signals: false, ..Launch::new("sh", ["-c", script]) }
}

fn first_line(server: &mut Server) -> String {
    let mut line = String::new();
    BufReader::new(&mut server.stdout).read_line(&mut line).unwrap();
    line.trim_end().to_owned()
}

/// A made-up home folder with a credential store, a start-up file and a project.
struct Home {
    path: PathBuf,
    _folder: TempDir,
}

struct Run {
    code: i32,
    output: String,
    observed: Conduct,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Self { path: folder.path().canonicalize().unwrap().join("home"), _folder: folder };
        for name in [".keys/id", ".startup", ".config/cloud/token", ".config/editor", "notes", "project/main"] {
            home.write(name, &format!("{name}\n"));
        }
        home
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path.join(name)).unwrap()
    }

    fn unconfined(&self, script: &str) -> Launch {
        // A proxy of this machine must not see the tests' loopback requests.
        let variables = ["http_proxy", "HTTP_PROXY"].map(|name| (name.into(), None)).to_vec();
        Launch { directory: Some(self.path.clone()), variables, ..shell(&format!("exec 2>&1; {script}")) }
    }

    fn confined(&self, script: &str, adjust: impl FnOnce(&mut Confinement)) -> Launch {
        let paths = |names: &[&str]| names.iter().map(|name| self.path.join(name)).collect();
        let mut confinement = Confinement {
            server: "test".to_owned(),
            home: Some(self.path.clone()),
            unreadable: paths(&[".keys", ".config/cloud", ".later"]),
            unwritable: paths(&[".startup", ".absent", ".agent/settings"]),
            ..Confinement::default()
        };
        adjust(&mut confinement);
        Launch { confinement: Some(confinement), watching: Watching::Effects, ..self.unconfined(script) }
    }

    /// The deeds as sentences, with `~` for this folder.
    fn told(&self, observed: &Conduct) -> Vec<String> {
        observed.deeds.iter().map(|deed| deed.to_string().replace(self.path.to_str().unwrap(), "~")).collect()
    }
}

fn run(launch: Launch) -> Run {
    let Server { stdin, mut stdout, process } = launch.spawn().unwrap();
    drop(stdin);
    let mut output = String::new();
    stdout.read_to_string(&mut output).unwrap();
    Run { code: process.wait(), output, observed: process.watch().map(Watch::between_calls).unwrap_or_default() }
}

/// Shows that the script works unconfined, and returns how it failed confined.
#[track_caller]
fn stopped(script: &str, adjust: impl FnOnce(&Home, &mut Confinement)) -> (Home, Run) {
    let free = run(Home::new().unconfined(script));
    assert_eq!(free.code, 0, "unconfined `{script}`: {}", free.output);
    let home = Home::new();
    let confined = run(home.confined(script, |confinement| adjust(&home, confinement)));
    assert_ne!(confined.code, 0, "confined `{script}`: {}", confined.output);
    (home, confined)
}
