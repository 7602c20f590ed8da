//! The loopback listener that sends the browser to the provider, and to which it comes back (RFC 8252).

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::timeout;
use url::Url;

use super::browser::Failed;
use crate::tasks::race;
use crate::{Error, Result};

const USER_PATIENCE: Duration = Duration::from_mins(5);
const VISIT_PATIENCE: Duration = Duration::from_secs(10);
/// Browsers send every cookie that any program on this machine has set.
const LONGEST_REQUEST: u64 = 256 << 10;
const CALLBACK: &str = "/callback";

type Query = HashMap<String, String>;

pub(super) struct Redirect {
    listener: std::net::TcpListener,
    address: SocketAddr,
    /// Unguessable, since the page that it leads to reveals the `state`.
    start_path: String,
}

struct Site {
    start_path: String,
    page: Url,
    state: String,
}

impl Redirect {
    pub(super) fn listen(port: Option<u16>) -> Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).map_err(cannot_listen)?;
        let address = listener.set_nonblocking(true).and_then(|()| listener.local_addr()).map_err(cannot_listen)?;
        Ok(Self { listener, address, start_path: format!("/start/{}", super::random()?) })
    }

    /// Where the provider sends the browser.
    pub(super) fn uri(&self) -> String {
        format!("http://{}{CALLBACK}", self.address)
    }

    /// Where the user starts. No text of the server's is in it.
    pub(super) fn start(&self) -> String {
        format!("http://{}{}", self.address, self.start_path)
    }

    /// Leads the browser to `page`, and waits for it to come back with `state`. Other visitors change nothing.
    pub(super) async fn answer(self, page: Url, state: String, browser: Option<Failed>) -> Result<Query> {
        let listener = TcpListener::from_std(self.listener).map_err(cannot_listen)?;
        let (site, (answered, mut answers)) =
            (Arc::new(Site { start_path: self.start_path, page, state }), mpsc::channel(1));
        // Side by side, since a browser opens connections that it never uses.
        let accepting = async {
            loop {
                let (site, answered) = (site.clone(), answered.clone());
                let stream = listener.accept().await.map_err(cannot_listen)?.0;
                tokio::spawn(timeout(VISIT_PATIENCE, async move { answered.try_send(site.serve(stream).await?).ok() }));
            }
        };
        let browser_fails = async {
            if async { browser?.await.ok() }.await.is_none() {
                std::future::pending::<()>().await;
            }
            Err("the browser could not be opened".into())
        };
        let answer = async { Ok(answers.recv().await.unwrap_or_default()) };
        let outcome = timeout(USER_PATIENCE, race(answer, race(accepting, browser_fails))).await;
        outcome.unwrap_or_else(|_| Err("it was not completed within five minutes".into()))
    }
}

impl Site {
    async fn serve(self: Arc<Self>, mut stream: TcpStream) -> Option<Query> {
        let mut lines = BufReader::new((&mut stream).take(LONGEST_REQUEST)).split(b'\n');
        let request = String::from_utf8(lines.next_segment().await.ok()??).ok()?;
        // Closing with unread headers would reset the connection, and the browser would show an error.
        while !lines.next_segment().await.ok()??.trim_ascii().is_empty() {}
        let target = request.strip_prefix("GET ")?.split(' ').next()?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query: Query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let is_answer = path == CALLBACK && query.get("state") == Some(&self.state);
        let (status, text) = match is_answer {
            true => ("200 OK".into(), "Callgate has the provider's answer. You can close this tab."),
            false if path == self.start_path => (format!("302 Found\r\nLocation: {}", self.page), ""),
            false => ("400 Bad Request".into(), "This is not the sign-in that Callgate is waiting for."),
        };
        let headers = "Content-Type: text/plain\r\nCache-Control: no-store\r\nConnection: close";
        let response = format!("HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{text}", text.len());
        let _ = stream.write_all(response.as_bytes()).await;
        is_answer.then_some(query)
    }
}

fn cannot_listen(error: io::Error) -> Error {
    format!("Callgate cannot listen for the browser's answer: {error}").into()
}
