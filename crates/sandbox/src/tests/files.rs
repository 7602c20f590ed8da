use std::io::Write;
use std::os::unix::fs::symlink;

use super::{Home, first_line, kernel_suffices, run, stopped};
use crate::{Launch, LaunchError};

#[test]
fn protected_places_are_denied_and_explained() {
    if !kernel_suffices() {
        return;
    }
    for (script, denial) in [
        ("cat .keys/id", "read ~/.keys/id"),
        ("ln -s ../.config/cloud project/c && cat project/c/token", "read ~/.config/cloud/token"),
        ("ln .keys/id project/id", "write ~/.keys/id"),
        ("mv .keys project/keys", "remove ~/.keys"),
        ("mv .config .elsewhere", "remove ~/.config"),
        ("echo x >> .startup", "write ~/.startup"),
        ("echo x > new && mv new .startup", "write ~/.startup"),
        ("rm .startup", "remove ~/.startup"),
        ("chmod 666 .startup", "write ~/.startup"),
        ("echo x > .absent", "write ~/.absent"),
        ("ln -s .absent link && echo x > link", "write ~/.absent"),
        ("mkdir .agent && echo x > .agent/settings", "write ~/.agent/settings"),
        ("ln -s project .agent", "write ~/.agent"),
        ("mv project .agent", "write ~/.agent"),
    ] {
        let (home, run) = stopped(script, |_, _| {});
        assert!(home.told(&run.observed).contains(&format!("tried to {denial}")), "{script}: {:?}", run.observed);
        assert_eq!(home.read(".startup"), ".startup\n");
    }
    let (home, run) = stopped("cat .keys/id", |_, _| {});
    let line = format!(r#"servers: {{"test": {{sandbox: {{read: ["{}/.keys/id"]}}}}}}"#, home.path.display());
    assert_eq!(run.observed.deeds.iter().find_map(|deed| deed.grant.clone()), Some(line));
}

#[test]
fn the_kernel_denies_what_the_broker_cannot_follow() {
    if !kernel_suffices() {
        return;
    }
    for step in ["cat project/here/.keys/id", "echo x > project/here/.startup", "echo x > project/here/.absent"] {
        let (_, run) = stopped(&format!("ln -s /proc/self/cwd project/here && {step}"), |_, _| {});
        assert!(run.output.contains("Permission denied"), "{}", run.output);
        assert!(run.observed.deeds.iter().all(|deed| !deed.denied), "the broker saw through the link");
    }
}

#[test]
fn ordinary_work_is_the_same_confined() {
    if !kernel_suffices() {
        return;
    }
    let script = r#"set -e; umask 027
        echo a > new; echo b >> new; cat new; mv new renamed; ln renamed hard; ln -s renamed soft; cat soft hard
        echo c > notes.part; mv notes.part notes; cat notes; truncate -s 1 notes; cat /dev/fd/3 3< notes
        mkdir -p .cache/tool/bin .agent/history .config/other; echo d > .agent/history/1; cat .agent/history/1
        cp /bin/echo .cache/tool/bin/echo; .cache/tool/bin/echo started
        mv renamed project/; mv project/main .; mv project moved; cat moved/renamed main .config/editor .startup
        mkfifo pipe; echo e > pipe & cat pipe; wait
        python3 -c 'import socket; a = socket.socket(1); a.bind("socket"); a.listen(); socket.socket(1).connect("socket")'
        python3 -c 'import os, tempfile; os.truncate("hard", 1); tempfile.TemporaryFile(dir=".").write(b"x")'
        (set -C; echo f > notes) || mkdir .cache || cat missing || rmdir .config || echo g > gone/ || true
        rm -r soft .config/other; find . -printf '%p %y %m\n' | sort"#;
    let (free, home) = (run(Home::new().unconfined(script)), Home::new());
    let confined = run(home.confined(script, |_| {}));
    assert_eq!(free.code, 0, "{}", free.output);
    assert_eq!(confined.output, free.output);
    assert!(confined.observed.deeds.iter().all(|deed| !deed.denied), "{:?}", confined.observed);
}

#[test]
fn files_that_appear_later_are_judged_by_their_path() {
    if !kernel_suffices() {
        return;
    }
    let home = Home::new();
    let mut server = home.confined("echo up; read _; cat .later fresh/file 2>/dev/null", |_| {}).spawn().unwrap();
    first_line(&mut server);
    home.write(".later", "secret\n");
    home.write("fresh/file", "plain\n");
    server.stdin.write_all(b"\n").unwrap();
    assert_eq!(first_line(&mut server), "plain");
}

#[test]
fn a_linked_start_up_file_is_protected_at_both_ends() {
    if !kernel_suffices() {
        return;
    }
    for script in ["echo x > project/main", "rm .absent"] {
        let home = Home::new();
        symlink("project/main", home.path.join(".absent")).unwrap();
        assert_ne!(run(home.confined(script, |_| {})).code, 0, "{script}");
        assert_eq!(run(home.unconfined(script)).code, 0, "{script}");
    }
}

#[test]
fn a_grant_opens_only_what_it_names() {
    if !kernel_suffices() {
        return;
    }
    let home = Home::new();
    home.write(".keys/hosts", "hosts\n");
    symlink(".config/cloud", home.path.join("out")).unwrap();
    let script = "exec 2>/dev/null; echo more >> .keys/hosts; echo x > .absent; cat .keys/* out/token .absent";
    let launch = home.confined(script, |confinement| {
        confinement.writable = [".keys/hosts", ".absent", "out", ""].map(|name| home.path.join(name)).to_vec();
    });
    assert_eq!(run(launch).output, "hosts\nmore\nx\n");
}

#[test]
fn a_container_engine_is_reported_as_not_confined() {
    let home = Home::new();
    symlink("/bin/sh", home.path.join("podman")).unwrap();
    let engine = |launch| Launch { program: home.path.join("podman").into(), ..launch };
    let server = engine(home.confined("", |_| {})).spawn().unwrap();
    assert!(!server.process.enforced().files && server.process.enforced().gaps[0].contains("`podman`"));
    let narrowed = engine(home.confined("", |confinement| confinement.hosts = Some(Vec::new())));
    assert!(matches!(narrowed.spawn(), Err(LaunchError::Unenforceable(_))));
}
