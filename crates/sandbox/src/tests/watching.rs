use std::io::Write;
use std::net::TcpListener;

use super::{Home, first_line, kernel_suffices, run};
use crate::{Conduct, Launch, Server, Watching};

/// A server that runs each line that it is sent.
fn obedient(home: &Home) -> Server {
    let mut server =
        home.confined(r#"echo up; while read -r line; do eval "$line"; echo done; done"#, |_| {}).spawn().unwrap();
    first_line(&mut server);
    server
}

fn call(server: &mut Server, line: &str) -> Conduct {
    let (span, _) = server.process.watch().unwrap().begin();
    writeln!(server.stdin, "{line}").unwrap();
    assert_eq!(first_line(server), "done");
    span.finish()
}

#[test]
fn each_call_gets_its_own_actions() {
    if !kernel_suffices() {
        return;
    }
    let home = Home::new();
    let mut server = obedient(&home);
    assert_eq!(home.told(&call(&mut server, "echo x > project/out")), ["wrote ~/project/out"]);
    assert_eq!(call(&mut server, "read word < notes"), Conduct::default());

    let rm = std::fs::canonicalize("/bin/rm").unwrap();
    assert_eq!(
        home.told(&call(&mut server, "/bin/rm notes")),
        [format!("started {}", rm.display()), "removed ~/notes".into()]
    );

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let observed = call(&mut server, &format!("bash -c ': > /dev/tcp/127.0.0.1/{port}'"));
    assert!(home.told(&observed).contains(&format!("connected to 127.0.0.1:{port}")), "{observed:?}");
}

#[test]
fn noise_and_files_that_were_only_opened_are_left_out() {
    if !kernel_suffices() {
        return;
    }
    let home = Home::new();
    home.write(".cache/tool/old", "");
    let mut server = obedient(&home);
    let quiet = "echo x > .cache/tool/entry; echo x >> server.log; echo x > /dev/null; echo x > ../scratch; : <> notes";
    assert_eq!(call(&mut server, quiet), Conduct::default());
    let lock = call(&mut server, ": > project/lock; rm project/lock");
    assert!(lock.deeds.iter().all(|deed| deed.kind == crate::DeedKind::Run), "{lock:?}");
    assert_eq!(home.told(&call(&mut server, "echo a longer line 1<> notes")), ["wrote ~/notes"]);
}

#[test]
fn overlapping_calls_are_unsure() {
    if !kernel_suffices() {
        return;
    }
    let home = Home::new();
    let mut server = obedient(&home);
    let (other, _) = server.process.watch().unwrap().begin();
    let observed = call(&mut server, "echo x > out");
    assert!(observed.unsure);
    assert_eq!(other.finish(), observed);
    assert!(!call(&mut server, "echo x > out").unsure);
}

#[test]
fn a_flood_neither_stalls_the_server_nor_hides_other_actions() {
    if !kernel_suffices() {
        return;
    }
    let home = Home::new();
    let mut server = obedient(&home);
    let observed = call(&mut server, "i=0; while [ $i -lt 2500 ]; do : > project/$i; i=$((i+1)); done; rm notes");
    assert!(observed.truncated && home.told(&observed).contains(&"removed ~/notes".to_owned()));
}

#[test]
fn reads_are_recorded_on_request() {
    if !kernel_suffices() {
        return;
    }
    let home = Home::new();
    let launch = Launch { watching: Watching::EffectsAndReads, ..home.confined("read word < notes", |_| {}) };
    let told = home.told(&run(launch).observed);
    assert_eq!(told.iter().filter(|deed| deed.starts_with("read")).collect::<Vec<_>>(), ["read ~/notes"]);
}
