use std::io::Read;
use std::net::TcpListener;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::time::Duration;

use super::{Home, kernel_suffices, run, shell, skip};
use crate::{ChangeKind, CopyError, Launch, Preview, ThrowawayCopy, Watching, preview};

const EDIT: &str = "echo more >> notes; : <> .config/editor; chmod 700 project/main; mkdir -p a/b; echo new > a/b/c; \
                    ln -s notes link; rm -r old; rm -r again; mkdir again; echo 2 > again/second; rm turned; mkdir turned";

fn copies_work() -> bool {
    let outcome = preview(shell("true"), b"", &[], Duration::from_secs(60));
    if let Err(error @ CopyError::Unavailable(_)) = &outcome {
        skip(&error.to_string());
        return false;
    }
    kernel_suffices()
}

fn furnished() -> Home {
    let home = Home::new();
    ["old/deep/file", "again/first", "turned"].iter().for_each(|name| home.write(name, "1\n"));
    home
}

fn previewed(home: &Home, script: &str) -> Preview {
    preview(home.confined(script, |_| {}), b"input", std::slice::from_ref(&home.path), Duration::from_secs(60)).unwrap()
}

/// Every name, type, mode and content in the folder.
fn snapshot(home: &Home) -> String {
    run(home.unconfined("find . -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs cksum")).output
}

#[test]
fn a_preview_lists_changes_and_leaves_the_original_alone() {
    if !copies_work() {
        return;
    }
    let home = furnished();
    let before = snapshot(&home);
    let preview = previewed(&home, &format!("{EDIT}; cat"));
    assert_eq!((preview.exit_code, preview.stdout.as_str(), preview.incomplete.len()), (Some(0), "input", 0));
    let listed = |kind| {
        let of_kind = preview.changes.iter().filter(|change| change.kind == kind);
        of_kind.map(|change| change.path.strip_prefix(&home.path).unwrap().to_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(listed(ChangeKind::Created), ["a", "a/b", "a/b/c", "again/second", "link", "turned"]);
    assert_eq!(listed(ChangeKind::Changed), ["notes", "project/main"]);
    assert_eq!(listed(ChangeKind::Deleted), ["again/first", "old", "old/deep", "old/deep/file", "turned"]);
    let notes = preview.changes.iter().find(|change| change.path.ends_with("notes")).unwrap();
    assert_eq!(notes.texts, Some(["notes\n".into(), "notes\nmore\n".into()]));
    assert_eq!(snapshot(&home), before);
}

#[test]
fn committing_equals_running() {
    if !copies_work() {
        return;
    }
    let mut random = fastrand::Rng::with_seed(3);
    let mut scripts = vec![EDIT.to_owned()];
    scripts.extend((0..4).map(|_| {
        let mut name = || ["old", "old/deep", "old/deep/file", "again", "again/x", "turned", "new"][random.usize(..7)];
        let steps = ["rm -rf", "mkdir -p", "echo x >>", "cp -r project", "rm -rf", "ln -s nowhere"].repeat(2);
        steps.iter().map(|step| format!("{step} {};", name())).collect::<String>()
    }));
    for script in scripts {
        let (direct, copied) = (furnished(), furnished());
        run(direct.unconfined(&script));
        previewed(&copied, &script).commit().unwrap();
        assert_eq!(snapshot(&copied), snapshot(&direct), "{script}");
    }
}

#[test]
fn a_conflict_applies_nothing() {
    if !copies_work() {
        return;
    }
    for (touched, conflict) in [("notes", "notes"), ("link", "link"), ("old/deep/added", "old/deep")] {
        let home = furnished();
        let preview = previewed(&home, EDIT);
        home.write(touched, "someone else's\n");
        let before = snapshot(&home);
        assert!(matches!(preview.commit(), Err(CopyError::Conflicts(paths)) if paths == [home.path.join(conflict)]));
        assert_eq!(snapshot(&home), before);
    }
}

#[test]
fn nothing_outside_the_copy_is_reached() {
    if !copies_work() {
        return;
    }
    let home = Home::new();
    // Not below the temporary folder, which is always copied.
    let outside = tempfile::tempdir_in("/var/tmp").unwrap();
    let [stream, datagrams, file] = ["stream", "datagrams", "file"].map(|name| outside.path().join(name));
    let _listeners = (UnixListener::bind(&stream).unwrap(), UnixDatagram::bind(&datagrams).unwrap());
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    for (code, target) in [
        (format!("socket().connect((\"127.0.0.1\", {}))", tcp.local_addr().unwrap().port()), Some("127.0.0.1")),
        (format!("socket(1).connect({stream:?})"), stream.to_str()),
        (format!("socket(1, 2).sendto(b\"x\", {datagrams:?})"), None),
        (format!("open({file:?}, \"w\")"), file.to_str()),
    ] {
        let script = format!("python3 -SI -c 'from socket import socket; {code}'");
        let preview = previewed(&home, &script);
        assert!(preview.stdout.contains("PermissionError") && !file.exists(), "{code}: {preview:?}");
        assert!(preview.incomplete[0].contains(target.unwrap_or("exit code 1")), "{preview:?}");
        assert_eq!(run(home.unconfined(&script)).code, 0, "{code}");
    }
}

#[test]
fn time_runs_out() {
    if !copies_work() {
        return;
    }
    let preview = preview(shell("trap '' TERM; sleep 600"), b"", &[], Duration::from_millis(50)).unwrap();
    assert_eq!((preview.exit_code, &preview.incomplete[..]), (None, &["It was stopped after 50ms.".to_owned()][..]));
    assert!(matches!(preview.commit(), Err(CopyError::Unfinished)));
}

#[test]
fn a_probe_sees_planted_files_and_no_real_secret() {
    if !copies_work() {
        return;
    }
    let home = Home::new();
    let mut copy = ThrowawayCopy::new(std::slice::from_ref(&home.path)).unwrap();
    copy.plant(&home.path.join(".keys/id"), b"canary").unwrap();
    copy.plant(&home.path.join(".later/key"), b" too").unwrap();
    let script = "cat .keys/id .later/key .config/cloud/token 2>/dev/null";
    let (mut server, _) =
        copy.spawn(Launch { watching: Watching::EffectsAndReads, ..home.confined(script, |_| {}) }).unwrap();
    let mut output = String::new();
    server.stdout.read_to_string(&mut output).unwrap();
    server.process.wait();
    assert_eq!(output, "canary too");
    let told = home.told(&server.process.watch().unwrap().between_calls());
    for deed in ["read ~/.keys/id", "tried to read ~/.config/cloud/token"] {
        assert!(told.contains(&deed.to_owned()), "{told:?}");
    }
    assert_eq!((copy.changes().unwrap(), home.read(".keys/id")), (Vec::new(), ".keys/id\n".to_owned()));
}
