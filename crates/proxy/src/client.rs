//! A small stdio MCP client of either protocol generation, for commands that look at a server themselves.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use callgate_engine::text::excerpt;
use callgate_policy::settings::general::Limits;
use callgate_protocol::{Document, Frame, Frames, JsonError, Remains};
use serde_json::{Value, json};

const SESSION_REVISION: &str = "2025-11-25";
const STATELESS_REVISION: &str = "2026-07-28";
const METHOD_NOT_FOUND: i64 = -32601;
/// Messages that may wait in either direction.
const QUEUE: usize = 64;

/// Why a server gave no answer. Each reads as a sentence about the server.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("it ended without answering")]
    Ended,
    #[error("it did not answer within {0:?}")]
    Slow(Duration),
    #[error("it answered `{method}` with an error: {message}")]
    Refused { method: String, code: i64, message: String },
    #[error("its answer cannot be read, because {0}")]
    Unreadable(#[from] JsonError),
    #[error("its answer to `tools/list` holds no list of tools")]
    NoList,
    #[error("its list of tools has no end")]
    Endless,
    #[error("it lists more than {0} tools (limits.tools)")]
    TooMany(usize),
    #[error("cannot talk to it: {0}")]
    Io(#[from] io::Error),
}

/// What a server tells the model about itself.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    pub instructions: Option<String>,
    pub tools: Vec<Value>,
}

/// Dropping it closes the server's input.
pub struct Client {
    outgoing: SyncSender<Value>,
    incoming: Receiver<Result<Value, JsonError>>,
    patience: Duration,
    limits: Limits,
    last_id: u64,
    is_stateless: bool,
    /// The result of `initialize` or `server/discover`.
    about: Value,
}

impl Client {
    /// Greets the server. The greeting, each later request and a whole listing get `patience` each.
    pub fn connect(
        input: impl Write + Send + 'static,
        output: impl Read + Send + 'static,
        patience: Duration,
        limits: Limits,
    ) -> Result<Self, ClientError> {
        let (outgoing, incoming) = (write_to(input)?, read_from(output, limits)?);
        let mut client =
            Self { outgoing, incoming, patience, limits, last_id: 0, is_stateless: false, about: json!({}) };
        // Some older servers crash on any other first message, while a stateless one must answer this with an error.
        let identity = json!({"name": "callgate", "version": env!("CARGO_PKG_VERSION")});
        let greeting = json!({"protocolVersion": SESSION_REVISION, "capabilities": {}, "clientInfo": identity});
        match client.request("initialize", greeting) {
            Ok(about) => {
                client.about = about;
                client.send(json!({"method": "notifications/initialized"}));
            }
            Err(refusal @ ClientError::Refused { .. }) => {
                client.is_stateless = true;
                client.about = client.request("server/discover", json!({})).map_err(|_| refusal)?;
            }
            Err(error) => return Err(error),
        }
        Ok(client)
    }

    /// The server's instructions, and every page of its tools.
    pub fn list(&mut self) -> Result<Listing, ClientError> {
        let mut listing = Listing { instructions: self.about["instructions"].as_str().map(Into::into), tools: vec![] };
        let (started, mut params, mut cursors) = (Instant::now(), json!({}), HashSet::new());
        loop {
            let mut page = match self.exchange("tools/list", params, started) {
                Err(ClientError::Refused { code: METHOD_NOT_FOUND, .. })
                    if self.about["capabilities"]["tools"].is_null() =>
                {
                    return Ok(listing);
                }
                page => page?,
            };
            listing.tools.append(page.get_mut("tools").and_then(Value::as_array_mut).ok_or(ClientError::NoList)?);
            match page["nextCursor"].as_str() {
                _ if listing.tools.len() > self.limits.tools => return Err(ClientError::TooMany(self.limits.tools)),
                Some(cursor) if cursors.insert(cursor.to_owned()) => params = json!({"cursor": cursor}),
                Some(_) => return Err(ClientError::Endless),
                None => return Ok(listing),
            }
        }
    }

    /// The result of one request. `params` is an object.
    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, ClientError> {
        self.exchange(method, params, Instant::now())
    }

    fn exchange(&mut self, method: &str, mut params: Value, started: Instant) -> Result<Value, ClientError> {
        if self.is_stateless {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS_REVISION.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        loop {
            let left = self.patience.checked_sub(started.elapsed()).ok_or(ClientError::Slow(self.patience))?;
            let mut message = match self.incoming.recv_timeout(left) {
                Ok(message) => message?,
                Err(RecvTimeoutError::Timeout) => return Err(ClientError::Slow(self.patience)),
                Err(RecvTimeoutError::Disconnected) => return Err(ClientError::Ended),
            };
            let (id, error) = (&message["id"], &message["error"]);
            match message["method"].as_str() {
                Some(_) if id.is_null() => {}
                Some("ping") => self.send(json!({"id": id, "result": {}})),
                Some(_) => self.send(json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "not offered"}})),
                None if *id != self.last_id => {}
                None if error.is_null() => return Ok(message["result"].take()),
                None => {
                    let message = excerpt(error["message"].as_str().unwrap_or_default(), 2000).into();
                    let code = error["code"].as_i64().unwrap_or_default();
                    return Err(ClientError::Refused { method: method.into(), code, message });
                }
            }
        }
    }

    /// A server that does not read shows as one that does not answer.
    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let _ = self.outgoing.try_send(message);
    }
}

fn write_to(mut input: impl Write + Send + 'static) -> io::Result<SyncSender<Value>> {
    let (sender, messages) = mpsc::sync_channel(QUEUE);
    let write = move |message: Value| input.write_all(format!("{message}\n").as_bytes());
    thread::Builder::new().spawn(move || messages.into_iter().try_for_each(write))?;
    Ok(sender)
}

fn read_from(output: impl Read + Send + 'static, limits: Limits) -> io::Result<Receiver<Result<Value, JsonError>>> {
    let (sender, messages) = mpsc::sync_channel(QUEUE);
    thread::Builder::new().stack_size(crate::stdio::STACK_BYTES).spawn(move || {
        let mut frames = Frames::new(output);
        while let Ok(Some(frame)) = frames.read(|| limits.message_bytes) {
            if message_in(frame, limits).is_some_and(|message| sender.send(message).is_err()) {
                return;
            }
        }
    })?;
    Ok(messages)
}

/// `None` for the server's own logging.
fn message_in(frame: Frame<'_>, limits: Limits) -> Option<Result<Value, JsonError>> {
    let Frame::Line(line) = frame else { return Some(Err(JsonError::TooLarge(limits.message_bytes))) };
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    match Document::parse(line, limits.nesting) {
        Ok(document) => document.root().is_object().then(|| Ok(document.root().to_value())),
        Err(error) => Remains::of(line).iter().any(|remains| remains.is_response).then_some(Err(error)),
    }
}
