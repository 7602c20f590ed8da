//! The user's browser. It visits only the loopback listener of the sign-in, and takes the provider's part itself.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use callgate_upstream::{Result, Upstream};
use reqwest::Url;

use super::web::{SECRET, assert_safe};

/// `visits` is the query that the provider adds, and after a `|` what a stranger sends first.
pub fn sign_in(upstream: &Upstream, visits: &str) -> Result<()> {
    let (query, stray) = visits.split_once('|').unwrap_or((visits, ""));
    let query = query.replace(|it: char| !it.is_ascii_graphic(), "");
    let browse = |start: Url| {
        let visit = |request: String| {
            let (mut stream, mut reply) =
                (TcpStream::connect(("127.0.0.1", start.port().unwrap())).unwrap(), String::new());
            let _ =
                stream.write_all((request + "\r\n\r\n").as_bytes()).and_then(|()| stream.read_to_string(&mut reply));
            reply
        };
        let to_stranger = visit(stray.into());
        let redirect = visit(format!("GET {} HTTP/1.1", start.path()));
        let page: Url = redirect.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap().parse().unwrap();
        let (_, state) = page.query_pairs().filter(|(name, _)| name == "state").last().unwrap();
        visit(format!("GET /callback?{query}&state={state} HTTP/1.1"));

        assert!(to_stranger.is_empty() || to_stranger.starts_with("HTTP/1.1 400"), "{to_stranger}");
        assert!(!page.as_str().contains(SECRET), "{page}");
        assert_safe(&page);
    };
    thread::scope(|scope| {
        upstream.login(&["more".into()], |_, start| {
            let start = start.parse().unwrap();
            scope.spawn(|| browse(start));
        })
    })
}
