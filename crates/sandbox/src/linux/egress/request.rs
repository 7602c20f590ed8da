//! Reads the head of a request to the proxy.

use std::io::{BufRead, Read};

use super::hosts;

const MAX_HEAD: u64 = 64 << 10;

pub(super) struct Request {
    pub(super) host: String,
    pub(super) port: u16,
    /// The head to send on; `None` for a tunnel.
    pub(super) head: Option<Vec<u8>>,
}

pub(super) fn read_request(client: &mut impl BufRead) -> Option<Request> {
    let mut limited = client.take(MAX_HEAD);
    let mut next_line = || {
        let mut line = Vec::new();
        limited.read_until(b'\n', &mut line).ok()?;
        line.ends_with(b"\n").then_some(line)
    };
    let first = String::from_utf8(next_line()?).ok()?;
    let mut headers = Vec::new();
    while let Some(line) = Some(next_line()?).filter(|line| !line.trim_ascii().is_empty()) {
        let lower = line.to_ascii_lowercase();
        if !lower.starts_with(b"proxy-") && !lower.starts_with(b"connection:") {
            headers.extend(line);
        }
    }
    let [method, target, version] = first.split_ascii_whitespace().collect::<Vec<_>>().try_into().ok()?;
    if method == "CONNECT" {
        let (host, port) = hosts::split_port(target)?;
        return Some(Request { host, port: port?, head: None });
    }
    let address = target.strip_prefix("http://")?;
    let (authority, path) = address.split_at(address.find(['/', '?']).unwrap_or(address.len()));
    let (host, port) = hosts::split_port(authority)?;
    let first = format!("{method} /{} {version}\r\n", path.strip_prefix('/').unwrap_or(path));
    // One request a connection: the client's next may be for another host.
    let head = [first.as_bytes(), &headers, b"Connection: close\r\n\r\n"].concat();
    Some(Request { host, port: port.unwrap_or(80), head: Some(head) })
}
