use std::io::{Read, Write};

use super::{first_line, shell};
use crate::linux::procfs;
use crate::{Launch, LaunchError, Server, host};

/// Prints the id of a process that left its parent and its session, and ignores SIGTERM.
const DAEMON: &str = r#"(setsid sh -c 'trap "" TERM; echo $$; exec sleep 60' &)"#;

#[test]
fn pipes_and_exit_codes_pass_through() {
    let mut server = shell("read word; echo got $word; exit 7").spawn().unwrap();
    server.stdin.write_all(b"this\n").unwrap();
    assert_eq!(first_line(&mut server), "got this");
    assert_eq!(server.process.wait(), 7);
    assert_eq!(shell("kill -USR2 $$").spawn().unwrap().process.wait(), 128 + libc::SIGUSR2);
}

#[test]
fn a_program_that_cannot_start_is_named() {
    let start = |program: &str| Launch { program: program.into(), ..shell("") }.spawn().unwrap_err();
    assert!(matches!(start("no-such-server"), LaunchError::NotFound { program } if program == "no-such-server"));
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    assert!(start(path).to_string().starts_with(&format!("cannot start `{path}`: Permission denied")));
}

#[test]
fn a_daemon_ends_with_the_server() {
    let mut server = shell(&format!("{DAEMON}; read _; exit 3")).spawn().unwrap();
    let daemon = first_line(&mut server).parse().unwrap();
    assert!(procfs::stat(daemon).is_some());
    drop(server.stdin);
    assert_eq!(server.process.wait(), 3);
    assert!(procfs::stat(daemon).is_none());
}

#[test]
fn the_tree_ends_when_the_gateway_lets_go() {
    let mut server = shell(&format!("{DAEMON}; sleep 600")).spawn().unwrap();
    first_line(&mut server);
    drop(server.process);
    let start = std::time::Instant::now();
    server.stdout.read_to_end(&mut Vec::new()).unwrap();
    assert!(start.elapsed().as_secs() < 50, "the daemon held the pipe until it ended by itself");
}

#[test]
fn shutting_down_escalates() {
    for (script, code) in [("cat", 0), ("exec sleep 60", 143), ("trap '' TERM; exec sleep 60", 137)] {
        let Server { stdin, process, .. } = shell(script).spawn().unwrap();
        drop(stdin);
        process.shut_down();
        assert_eq!(process.wait(), code, "{script}");
    }
}

#[test]
fn the_host_is_a_running_ancestor() {
    let found = host::host_process();
    assert!(host::ancestors().contains(&found));
    assert!(host::is_running(found.pid, found.started));
    assert!(!host::is_running(found.pid, found.started ^ 1));
    assert_eq!(host::user_name(), first_line(&mut shell("id -run").spawn().unwrap()));
}
