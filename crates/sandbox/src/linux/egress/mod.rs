//! The HTTP proxy through which a server reaches its listed hosts.
//!
//! It resolves each name itself and connects to the address that it checked, so neither a redirect nor a name
//! that changes its address leads anywhere else.

mod hosts;
mod request;

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

pub use hosts::HostList;
use request::{Request, read_request};

use super::reporter::{Remedy, Reporter};
use crate::DeedKind::Connect;

const PATIENCE: Duration = Duration::from_secs(30);

/// Starts the proxy and points `command` at it. Where there is no loopback interface, there is no network either.
pub fn start(hosts: Arc<HostList>, reporter: Arc<Reporter>, command: &mut Command) -> Option<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?;
    let address = listener.local_addr().ok()?;
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"] {
        command.env(name, format!("http://{address}"));
    }
    command.env_remove("NO_PROXY").env_remove("no_proxy").env("NODE_USE_ENV_PROXY", "1");
    let accept = move || {
        for client in listener.incoming() {
            let (hosts, reporter) = (hosts.clone(), reporter.clone());
            match client {
                Ok(client) => drop(thread::Builder::new().spawn(move || serve(&client, &hosts, &reporter))),
                // Out of descriptors, most likely, until some connection ends.
                Err(_) => thread::sleep(Duration::from_millis(50)),
            }
        }
    };
    thread::Builder::new().spawn(accept).ok().map(|_| address)
}

fn serve(mut client: &TcpStream, hosts: &HostList, reporter: &Reporter) -> io::Result<()> {
    let mut from_client = BufReader::new(client);
    client.set_read_timeout(Some(PATIENCE))?;
    let Some(request) = read_request(&mut from_client) else {
        return refuse(client, "400 Bad Request", "expected CONNECT or an http:// address");
    };
    client.set_read_timeout(None)?;
    let Request { host, port, head } = request;
    let name = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    // Even looking a name up would tell its owner something.
    if !hosts.lists_name(&host, port) {
        reporter.denied(Connect, name.clone(), Remedy::List("hosts"));
        return refuse(client, "403 Forbidden", &format!("{name} is not among this server's hosts"));
    }
    let resolved = (host.as_str(), port).to_socket_addrs().into_iter().flatten();
    let (allowed, private): (Vec<_>, Vec<_>) = resolved.partition(|address| hosts.may_resolve_to(*address));
    if let ([], [address, ..]) = (allowed.as_slice(), private.as_slice()) {
        reporter.denied(Connect, address.to_string(), Remedy::List("hosts"));
        return refuse(client, "403 Forbidden", &format!("{name} leads to a private address that is not listed"));
    }
    reporter.did(Connect, name.clone());
    let Some(upstream) = allowed.iter().find_map(|address| TcpStream::connect_timeout(address, PATIENCE).ok()) else {
        return refuse(client, "502 Bad Gateway", &format!("cannot reach {name}"));
    };
    client.set_nodelay(true)?;
    upstream.set_nodelay(true)?;
    match head {
        Some(head) => (&upstream).write_all(&head)?,
        None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
    }
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || pump(&upstream, client))?;
        pump(from_client, &upstream);
        Ok(())
    })
}

fn refuse(mut client: &TcpStream, status: &str, reason: &str) -> io::Result<()> {
    let body = format!("Callgate: {reason}.\n");
    client.write_all(
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
    )
}

fn pump(mut from: impl Read, mut to: &TcpStream) {
    let ending = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
    let _ = to.shutdown(ending);
}
