//! The lines that build and install. They take minutes and use the package registries, so `scripts/test-installs`
//! runs them, one test at a time.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::page::Page;
use crate::console::support::between;
use crate::remote::mock::Mock;
use crate::serve::support::Served;
use crate::support::{PROGRAM, Ran, python, repository, skip};

#[test]
#[ignore = "scripts/test-installs runs it"]
fn packages() {
    let mut page = Page::of("packages");
    let (root, clone) = (page.scratch.root.clone(), commit_working_tree());
    // Cargo describes this package in variables, which would make a build from here start afresh.
    let is_own =
        |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_", "CALLGATE_", "OUT_DIR"].iter().any(|it| name.starts_with(it));
    page.scratch.variables = env::vars().filter(|(name, _)| !is_own(name) && name != "CARGO").collect();
    page.set("CARGO_TARGET_DIR", target().display()).swap("URL", format!("file://{}", clone.display()));

    page.set("CARGO_INSTALL_ROOT", root.join("cargo").display());
    page.swap("--release", "").swap("cargo install", "cargo install --debug");
    run_in(&mut page, repository(), "-- demo").says("REFUSED");
    for line in ["--path", "cargo install --locked --git"] {
        run_in(&mut page, repository(), line);
        works(&page, python(), &[], &root.join("cargo/bin/callgate"));
        fs::remove_dir_all(root.join("cargo")).unwrap();
    }

    // Beside the program, the library gets the same features in its dependencies as in the tests, and so their build.
    page.swap("cargo run", "cargo build -p callgate").swap("cargo doc", "cargo doc --lib --no-deps -p callgate");
    for (example, said) in [("agent", "The user says no."), ("rmcp", "Callgate refused")] {
        run_in(&mut page, repository(), &format!("--example {example}"));
        finish(&mut page.scratch.command(target().join("debug/examples").join(example))).says(said);
    }
    run_in(page.set("BROWSER", "cat"), repository(), "cargo doc").says("the same gate as");

    let project = page.scratch.project.clone();
    finish(&mut page.shell("cargo init --vcs none"));
    run_in(&mut page, &project, "cargo add --git");
    run_in(&mut page, &project, "cargo add");
    finish(&mut page.shell("cargo generate-lockfile && grep -A9 'name = \"project\"' Cargo.lock"))
        .says("callgate-embed");

    python_packages(&mut page, &clone);
}

/// These are packed from a clone, of what the tests' own build has compiled.
fn python_packages(page: &mut Page, clone: &Path) {
    let (root, tools) = (page.scratch.root.clone(), repository().join("tests/installs/.venv/bin"));
    let (bin, project) = (root.join("venv/bin"), page.scratch.project.clone());
    finish(page.scratch.command(python()).args(["-m", "venv"]).arg(root.join("venv")));
    page.set("PATH", format!("{}:{}:{}", bin.display(), tools.display(), env::var("PATH").unwrap()));
    page.set("CARGO", repository().join("scripts/cargo-for-tests").display());
    page.set("MATURIN_PEP517_ARGS", "--profile dev --compression-method stored");
    for name in ["PIP_CACHE_DIR", "PIPX_HOME", "PIPX_BIN_DIR", "PIPX_MAN_DIR", "UV_CACHE_DIR", "UV_TOOL_DIR"] {
        page.set(name, root.join(name).display());
    }

    // An older pip takes no URL without a host.
    page.swap("URL", format!("file://localhost{}", clone.display()));
    run_in(page, &project, "pip install \"callgate @");
    works(page, "python", &["--module"], &bin.join("callgate"));
    let import = |page: &Page| page.shell("python -c 'import callgate.langchain, callgate.mcp'").output().unwrap();
    Ran::from(import(page)).exits(1).says("langchain");
    run_in(page, &project, "callgate[langchain,mcp]");
    Ran::from(import(page)).succeeds();

    run_in(page.swap("pip wheel", format!("pip wheel --wheel-dir {project:?}")), clone, "pip wheel");
    page.swap("WHEEL", "./callgate-*.whl");
    run_in(page, &project, "pipx install");
    works(page, "python", &[], &root.join("PIPX_BIN_DIR/callgate"));
    run_in(page, &project, "uvx").says("REFUSED");
}

/// Buildah stands in for Docker, and runs the image in a chroot. The program of these tests stands in for the first
/// stage, and a Debian made by `debootstrap` for the base image.
#[test]
#[ignore = "scripts/test-installs runs it"]
fn container() {
    let (mut page, server) = (Page::of("container"), Mock::start(|_| None));
    if !rustix::process::geteuid().is_root() {
        skip("the container, which needs root");
        return page.skip_rest();
    }
    let root = page.scratch.root.clone();
    let storage = format!(
        "[storage]\ndriver = 'overlay'\ngraphroot = '{0}/images'\nrunroot = '{0}/run'\n\
         [storage.options.overlay]\nskip_mount_home = 'true'",
        root.display()
    );
    let storage = page.scratch.write("storage.conf", storage);
    page.set("CONTAINERS_STORAGE_CONF", storage.display()).set("BUILDAH_ISOLATION", "chroot");
    let recipe = fs::read_to_string(repository().join("Containerfile")).unwrap();
    let base = recipe.lines().rev().find_map(|line| line.strip_prefix("FROM ")).unwrap();
    let debian = target().join("test-debian");
    finish(
        &mut page
            .shell(&format!("c=$(buildah from scratch); buildah add $c {debian:?} /; buildah commit --rm $c {base}")),
    );
    let built = page.scratch.write("stage/source/target/release/callgate", "");
    finish(&mut page.shell(&format!("strip -o {built:?} {PROGRAM:?}; chmod +x {built:?}")));
    let build = format!("buildah build --pull-never --build-context build={:?}", root.join("stage"));
    run_in(page.swap("docker build", build), repository(), "docker build");

    let made = finish(&mut docker_run(&mut page, "key ada")).stdout;
    let (lines, key) = (&made[made.find("auth:").unwrap()..], format!("cgk_{}", between(&made, "cgk_", "\n")));
    let policy = format!("{lines}serve: {{upstreams: {{tickets: {{url: '{}'}}}}}}", server.url);
    page.scratch.write("project/config/policy.yaml", policy);
    let mut command = docker_run(&mut page, "docker run -d");
    let mut served = Served::spawn(&page.scratch, &mut command);
    let gateway = Gateway(Pid::from_raw(between(&served.stderr(), "process ", "\n").parse().unwrap()).unwrap());
    assert_eq!([served.get("/readyz").status, served.get("/mcp").status], [200, 401]);
    assert_eq!(served.stateless().bearing(&key).initialized().call("get_note", json!({}))["content"][0]["text"], "ok");
    drop(gateway);
    assert_eq!(served.wait(), Some(0));

    finish(&mut page.shell("find .. -name log.db -printf '%P of %U\n'")).says("volumes/callgate/log.db of 10001");
}

/// The process inside the container. Dropping it does what `docker stop` does.
struct Gateway(Pid);

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::TERM);
    }
}

/// What a line of `docker run` asks for, but on a free port of the loopback.
fn docker_run(page: &mut Page, part: &str) -> Command {
    let line = page.take(part).text.replace("docker run", r"printf '%s\n'");
    let words = finish(&mut page.shell(&line)).stdout;
    let (mut words, mut options, mut ports) = (words.lines(), Vec::new(), Vec::new());
    let image = loop {
        match words.next().unwrap() {
            "--rm" | "-d" => {}
            "--stop-timeout" => drop(words.next()),
            "-p" => ports.extend(words.next().unwrap().split(':').nth(1)),
            "-v" => options.push(words.next().unwrap().to_owned()),
            // The image's user could write nowhere else.
            "--read-only" => options.extend(["/tmp", "/var/tmp"].map(|folder| format!("empty:{folder}:ro"))),
            option if option.starts_with('-') => panic!("nothing stands in for `docker run {option}`"),
            image => break image,
        }
    };
    let buildah = |arguments: &[&str]| finish(page.scratch.command("buildah").args(arguments));
    let config = buildah(&["inspect", "--type", "image", image]).json()["OCIv1"]["config"].take();
    let list = |value: &Value| serde_json::from_value::<Vec<String>>(value.clone()).unwrap();
    let given: Vec<_> = words.map(String::from).collect();
    let mut arguments = if given.is_empty() { list(&config["Cmd"]) } else { given };
    for port in ports {
        *arguments.iter_mut().find(|word| **word == format!("0.0.0.0:{port}")).unwrap() = "127.0.0.1:0".into();
    }
    assert!(!arguments.concat().contains("0.0.0.0"), "it listens on a port that is not published");

    let (container, mut command) = (buildah(&["from", "--pull-never", image]).stdout, page.scratch.command("buildah"));
    command.arg("run");
    for volume in options {
        let (source, place) = volume.split_once(':').unwrap();
        let folder = page.scratch.root.join("volumes").join(source);
        // A named volume starts as a copy of the image's folder, with its owner.
        if !folder.exists() {
            let inside = buildah(&["mount", container.trim()]).stdout.trim().to_owned() + place.trim_end_matches(":ro");
            finish(&mut page.shell(&format!("mkdir -p ../volumes; cp -a {inside:?} {folder:?}")));
            buildah(&["umount", container.trim()]);
        }
        // Buildah may otherwise mount a volume of its own there in place of this one.
        if config["Volumes"].get(place).is_some() {
            buildah(&["config", "--volume", &format!("{place}-"), container.trim()]);
        }
        command.args(["-v", &format!("{}:{place}", folder.display())]);
    }
    command.args([container.trim(), "--", "sh", "-c", r#"echo "process $$" >&2; exec "$@""#, "sh"]);
    command.args(list(&config["Entrypoint"])).args(arguments);
    command
}

/// A repository of the files as they are now. Its place is fixed, so that cargo keeps one copy of it.
fn commit_working_tree() -> PathBuf {
    let clone = target().join("test-clone");
    let script = r#"rm -rf "$0"; git init -q "$0"; git --git-dir "$0/.git" --work-tree . add -A
        cd "$0"; git -c user.name=Test -c user.email=test@example.com commit -qm Test; git checkout -q ."#;
    finish(Command::new("sh").current_dir(repository()).args(["-ec", script]).arg(&clone));
    clone
}

fn target() -> &'static Path {
    Path::new(PROGRAM).ancestors().nth(2).unwrap()
}

#[track_caller]
fn run_in(page: &mut Page, folder: &Path, part: &str) -> Ran {
    let line = page.take(part).text;
    finish(page.shell(&line).current_dir(folder))
}

/// The installed `program` runs the demo and wraps a server.
#[track_caller]
fn works(page: &Page, python: &str, options: &[&str], program: &Path) {
    finish(page.scratch.command(python).arg(repository().join("python/tests/installed.py")).args(options).arg(program));
}

#[track_caller]
fn finish(command: &mut Command) -> Ran {
    Ran::from(command.output().unwrap()).succeeds()
}
