#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use callgate_engine::Tree;
use tempfile::TempDir;

use super::*;

struct Scratch {
    _folder: TempDir,
    root: String,
}

impl Scratch {
    fn with(files: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let scratch = Self { root: text(&folder.path().canonicalize().unwrap()), _folder: folder };
        files.iter().for_each(|name| scratch.write(name, "one\n"));
        scratch
    }

    fn at(&self, name: &str) -> String {
        format!("{}/{name}", self.root)
    }

    fn write(&self, name: &str, content: &str) {
        fs::create_dir_all(Path::new(&self.at(name)).parent().unwrap()).unwrap();
        fs::write(self.at(name), content).unwrap();
    }

    fn git(&self, words: &[&str]) {
        let mut git = Command::new("git");
        git.current_dir(&self.root).env("HOME", &self.root).args([
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.com",
        ]);
        assert!(git.args(words).output().unwrap().status.success(), "git {words:?}");
    }

    fn commit_all(&self) {
        [&["init"][..], &["add", "."], &["commit", "-m", "start"]].into_iter().for_each(|words| self.git(words));
    }

    fn ask(&self, need: fn(String) -> Need, name: &str) -> Fact {
        fetch(&need(self.at(name)), &Workspace::default())
    }

    fn tree(&self, name: &str) -> Tree {
        let Fact::Tree(tree) = self.ask(Need::Tree, name) else { panic!("no tree for {name}") };
        tree
    }
}

#[test]
fn links_are_followed_also_to_what_does_not_exist() {
    let scratch = Scratch::with(&["a/b/file"]);
    for (target, link) in [("a/b", "deep"), ("a/new", "dangling"), ("circle", "circle")] {
        symlink(target, scratch.at(link)).unwrap();
    }
    for (path, real) in [("deep/../x/y", "a/x/y"), ("dangling", "a/new"), ("missing/../deep/file", "a/b/file")] {
        assert_eq!(scratch.ask(Need::RealPath, path), Fact::Path(scratch.at(real)));
    }
    assert!(matches!(scratch.ask(Need::RealPath, "circle"), Fact::Failed(_)));
}

#[test]
fn patterns_match_as_in_a_shell_and_as_with_find() {
    let scratch = Scratch::with(&["a.o", ".b.o", "sub/c.o", "sub/d.c"]);
    symlink("sub", scratch.at("link")).unwrap();
    for (pattern, wanted) in [
        ("*.o", &["a.o"][..]),
        (".*", &[".b.o"]),
        ("l*/.", &["sub/"]),
        ("l*/?.c", &["sub/d.c"]),
        ("**/*.o", &[".b.o", "a.o", "sub/c.o"]),
    ] {
        let Fact::Paths(mut found) = scratch.ask(Need::Glob, pattern) else { panic!("{pattern}") };
        found.sort();
        assert_eq!(found, wanted.iter().map(|name| scratch.at(name)).collect::<Vec<_>>(), "{pattern}");
    }
}

#[test]
fn git_tells_work_from_output() {
    let scratch = Scratch::with(&["src/kept", "src/edited", "gen/out"]);
    scratch.write(".gitignore", "gen/\n");
    scratch.commit_all();
    scratch.write("src/edited", "two\n");
    scratch.write("src/new file", "");
    let (changed, untracked) = (vec![scratch.at("src/edited")], vec![scratch.at("src/new file")]);
    assert_eq!(scratch.ask(Need::Uncommitted, "src"), Fact::Uncommitted { changed, untracked });
    assert_eq!((scratch.tree("src").items, scratch.tree("src").ignored, scratch.tree("none").items), (4, false, 0));
    assert!(scratch.tree("gen").ignored && scratch.tree(".").repository);
}

#[test]
fn git_runs_no_program_that_the_repository_names() {
    let scratch = Scratch::with(&["file"]);
    scratch.write(".gitattributes", "file filter=a=b\n");
    scratch.commit_all();
    scratch.git(&["config", "filter.a=b.clean", "touch filtered; cat"]);
    scratch.git(&["config", "core.fsmonitor", "touch monitored; false"]);
    scratch.write("file", "two\n");
    let ran = || ["filtered", "monitored"].map(|name| Path::new(&scratch.at(name)).exists());

    let changed = vec![scratch.at("file")];
    assert_eq!(scratch.ask(Need::Uncommitted, "file"), Fact::Uncommitted { changed, untracked: Vec::new() });
    assert_eq!(ran(), [false, false]);
    scratch.git(&["status"]);
    assert_eq!(ran(), [true, true]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_port_is_the_projects_only_if_a_process_in_it_listens() {
    let (project, other) = (Scratch::with(&[]), Scratch::with(&[]));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let need = Need::ProjectListens(port);
    let is_free = |port| fetch(&Need::PortIsFree(port), &Workspace::default());
    assert_eq!([port, 0].map(is_free), [Fact::Flag(false), Fact::Flag(true)]);
    let socket = std::os::fd::OwnedFd::from(listener);
    let mut server = Command::new("sleep").arg("60").current_dir(&project.root).stdin(socket).spawn().unwrap();
    let answers = [&project, &other].map(|scratch| {
        fetch(&need, &Workspace { home: other.at("home"), roots: vec![scratch.at("")], ..Workspace::default() })
    });
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!(answers, [Fact::Flag(true), Fact::Flag(false)]);
}
