//! An HTTP server on the loopback that answers as a test tells it to, and remembers what it was sent.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::support::tool;

pub struct Mock {
    pub origin: String,
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub target: String,
    headers: HashMap<String, String>,
    pub body: String,
    /// The body, if it is JSON.
    pub json: Value,
}

impl Mock {
    /// `answer` gives the whole response, or leaves it to an ordinary MCP server.
    pub fn start(answer: impl Fn(&Request) -> Option<String> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let (seen, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let mock = Self { url: format!("{origin}/mcp"), origin, seen: seen.clone() };
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, answer) = (seen.clone(), answer.clone());
                thread::spawn(move || {
                    let request = Request::read(&stream)?;
                    seen.lock().unwrap().push(request.clone());
                    stream.write_all(answer(&request).unwrap_or_else(|| request.usual()).as_bytes()).ok()
                });
            }
        });
        mock
    }

    pub fn seen(&self, is_wanted: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.seen.lock().unwrap().iter().filter(|request| is_wanted(request)).cloned().collect()
    }

    /// The `Authorization` of each tool call.
    pub fn bearers(&self) -> Vec<String> {
        self.seen(|it| !it.tool().is_empty()).iter().map(|it| it.header("authorization").into()).collect()
    }
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut words = head.first()?.split(' ').map(String::from);
        let pairs = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, String> = pairs.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
        let (length, mut body) = (headers.get("content-length").map_or(0, |it| it.parse().unwrap()), String::new());
        reader.take(length).read_to_string(&mut body).ok()?;
        let json = serde_json::from_str(&body).unwrap_or_default();
        Some(Self { method: words.next()?, target: words.next()?, headers, body, json })
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn tool(&self) -> &str {
        self.json["params"]["name"].as_str().unwrap_or_default()
    }

    /// A field of its form, or of its query.
    pub fn field(&self, name: &str) -> String {
        let form = self.target.split_once('?').map_or(self.body.as_str(), |(_, query)| query);
        url::form_urlencoded::parse(form.as_bytes()).find(|(key, _)| key == name).unwrap_or_default().1.into()
    }

    /// The JSON-RPC answer with this text.
    pub fn answer(&self, text: &str) -> Value {
        json!({"jsonrpc": "2.0", "result": {"content": [{"type": "text", "text": text}]}, "id": self.json["id"]})
    }

    fn usual(&self) -> String {
        let result = match self.json["method"].as_str() {
            _ if self.method != "POST" => return response(405, "", ""),
            _ if self.json["id"].is_null() => return response(202, "", ""),
            Some("initialize") => json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}),
            Some("tools/list") => json!({"tools": [tool("write_file", "Write a file.", &["path", "content"])]}),
            _ => self.answer("ok")["result"].take(),
        };
        let answer = json!({"jsonrpc": "2.0", "id": self.json["id"], "result": result});
        response(200, "Content-Type: application/json\r\nMcp-Session-Id: s1", answer)
    }
}

pub fn response(status: u16, headers: &str, body: impl ToString) -> String {
    let end = if headers.is_empty() { "" } else { "\r\n" };
    format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}{end}\r\n{}", body.to_string())
}

pub fn json_response(status: u16, body: impl ToString) -> String {
    response(status, "Content-Type: Application/JSON; charset=utf-8", body)
}

pub fn events(body: impl ToString) -> String {
    response(200, "Content-Type: text/event-stream", body)
}
