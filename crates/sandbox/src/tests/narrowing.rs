use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, UdpSocket};

use super::{Home, kernel_suffices, run, stopped};
use crate::{Confinement, Limits};

/// Serves `reply` to every request, on a loopback port.
fn web_server(reply: String) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = write!(client, "HTTP/1.0 {reply}");
        }
    });
    port
}

fn python(code: &str) -> String {
    format!("python3 -SI -c 'import socket, os, urllib.request as web; {code}'")
}

#[test]
fn folders_narrow_reading_writing_and_listing() {
    if !kernel_suffices() {
        return;
    }
    let narrow =
        |home: &Home, confinement: &mut Confinement| confinement.folders = Some(vec![home.path.join("project")]);
    for (script, denial) in [("cat notes", "read ~/notes"), ("echo x > new", "write ~/new"), ("ls", "read ~")] {
        let (home, run) = stopped(script, narrow);
        assert!(home.told(&run.observed).contains(&format!("tried to {denial}")), "{script}: {:?}", run.observed);
    }
    let home = Home::new();
    let script = "cd project && cp main $TMPDIR/copy && mv $TMPDIR/copy . && ls 2>/dev/null";
    assert_eq!(run(home.confined(script, |confinement| narrow(&home, confinement))).output, "copy\nmain\n");
}

#[test]
fn variables_are_narrowed_and_added() {
    let home = Home::new();
    let mut launch = home.confined("env | cut -d= -f1 | sort", |confinement| confinement.variables = Some(Vec::new()));
    launch.variables = vec![("GIVEN".into(), Some("1".into())), ("HOME".into(), None)];
    let confinement = launch.confinement.clone().unwrap();
    let output = run(launch).output;
    let extra: Vec<_> = output.lines().filter(|name| !confinement.keeps_variable(name) || *name == "HOME").collect();
    assert_eq!(extra.into_iter().filter(|name| !["PWD", "SHLVL", "_"].contains(name)).collect::<Vec<_>>(), ["GIVEN"]);
}

#[test]
fn only_listed_hosts_are_reached() {
    if !kernel_suffices() {
        return;
    }
    let other = web_server("200 OK\r\n\r\nother".to_owned());
    let listed = web_server("200 OK\r\n\r\nlisted".to_owned());
    let redirect = web_server(format!("302 Found\r\nLocation: http://localhost:{other}/\r\n\r\n"));
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let hosts = |confinement: &mut Confinement| {
        confinement.hosts = Some(vec![format!("localhost:{listed}"), format!("localhost:{redirect}")]);
    };

    let allowed = python(&format!(
        r#"print(web.urlopen("http://localhost:{listed}").read()); socket.create_connection(("127.0.0.1", {listed}))
from http.client import HTTPConnection as Tunnel
t = Tunnel(os.environ["HTTPS_PROXY"][7:]); t.set_tunnel("localhost", {listed}); t.request("GET", "/"); print(t.getresponse().read())"#
    ));
    assert_eq!(run(Home::new().confined(&allowed, hosts)).output, "b'listed'\nb'listed'\n");

    for (code, target) in [
        (format!(r#"web.urlopen("http://localhost:{other}")"#), format!("localhost:{other}")),
        (format!(r#"web.urlopen("http://localhost:{redirect}")"#), format!("localhost:{other}")),
        (format!(r#"socket.socket().connect(("127.0.0.1", {other}))"#), format!("127.0.0.1:{other}")),
        (
            format!(r#"socket.socket(2, 2).sendto(b"x", ("127.0.0.1", {}))"#, datagrams.local_addr().unwrap().port()),
            "a name server or other datagram service".to_owned(),
        ),
    ] {
        let (_, run) = stopped(&python(&code), |_, confinement| hosts(confinement));
        assert!(run.observed.deeds.iter().any(|it| it.denied && it.target == target), "{code}: {:?}", run.observed);
    }
}

#[test]
fn limits_hold() {
    if !kernel_suffices() {
        return;
    }
    let limited = |script: &str, limits| stopped(script, |_, confinement| confinement.limits = limits).1;
    let memory =
        limited(&python("bytearray(200 << 20)"), Limits { memory_bytes: Some(100 << 20), ..Limits::default() });
    assert!(memory.output.contains("MemoryError"), "{}", memory.output);
    let forks = limited("for i in 1 2 3 4 5; do sleep 60 & done", Limits { processes: Some(3), ..Limits::default() });
    assert!(forks.observed.deeds.iter().any(|deed| deed.denied && deed.target == "more processes"));
    let launch = Home::new().confined("ulimit -Ht", |confinement| confinement.limits.cpu_seconds = Some(9));
    assert_eq!(run(crate::Launch { directory: None, ..launch }).output, "9\n");
}
