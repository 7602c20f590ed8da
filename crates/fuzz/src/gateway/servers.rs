//! The servers behind the gateway, and what they may be sent.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};

use callgate_protocol::{Document, Frame};
use callgate_proxy::{Context, Inlet, Outlet};
use callgate_serve::fuzzing::{Process, Program};
use serde_json::{Value, json};

use super::client::{Client, Request};
use super::numbers_after;

pub const NAMES: [&str; 3] = [WITH_SESSIONS, SHARED, STATELESS];
const WITH_SESSIONS: &str = "old";
/// It speaks both generations.
const SHARED: &str = "shared";
const STATELESS: &str = "new";

pub struct Servers {
    /// Even greetings and lists wait for their answers.
    pub is_slow: bool,
    /// One has sent what could pass for any answer.
    pub has_lied: bool,
    lines: Receiver<(Arc<Run>, String)>,
    /// Each with the peer whose requests it has got.
    runs: Vec<(Arc<Run>, Option<Client>)>,
    held: Vec<Held>,
}

struct Run {
    name: &'static str,
    inlet: Weak<dyn Inlet>,
    has_ended: AtomicBool,
}

struct Stub(Arc<Run>, Sender<(Arc<Run>, String)>);

struct Held {
    run: Arc<Run>,
    request: Value,
    echo: String,
    is_answered: bool,
}

impl Servers {
    pub fn new() -> (Self, Vec<(&'static str, Program, bool)>) {
        let (sender, lines) = mpsc::channel();
        let upstreams = NAMES.map(|name| {
            let sender = sender.clone();
            let program: Program = Box::new(move |inlet| {
                Arc::new(Stub(Arc::new(Run { name, inlet, has_ended: false.into() }), sender.clone()))
            });
            (name, program, name == SHARED)
        });
        (Self { is_slow: false, has_lied: false, lines, runs: Vec::new(), held: Vec::new() }, upstreams.into())
    }

    pub fn running(&self, with_shared: bool) -> usize {
        let is_running = |run: &Run| !run.has_ended.load(Ordering::Relaxed) && (with_shared || run.name != SHARED);
        self.runs.iter().filter(|(run, _)| is_running(run)).count()
    }

    /// Takes in what has come, and says how much that was.
    pub fn listen(&mut self, requests: &mut [Request]) -> usize {
        let lines = Vec::from_iter(self.lines.try_iter());
        lines.iter().for_each(|(run, line)| self.take(run, line.trim_end(), requests));
        lines.len()
    }

    fn take(&mut self, run: &Arc<Run>, line: &str, requests: &mut [Request]) {
        let request = Document::parse(line.as_bytes(), 512).expect(line).root().to_value();
        assert!(!line.contains(['\n', '\r']), "{line:?} is several lines");
        assert!(request["method"] != "tools/call" || request["params"]["name"] != "forbidden", "{line} is denied");
        if !self.runs.iter().any(|(known, _)| Arc::ptr_eq(known, run)) {
            self.runs.push((run.clone(), None));
        }
        let mark = numbers_after("mark", line).next();
        if let Some(sent) = mark.map(|mark| &mut requests[mark]) {
            assert!(self.has_lied || sent.server == run.name, "{line} is another server's");
            let is_repeated = std::mem::replace(&mut sent.has_arrived, true);
            assert!(
                !is_repeated || self.has_lied || request["params"]["requestState"].is_string(),
                "{line} came twice"
            );
            let (_, peer) = self.runs.iter_mut().find(|(known, _)| Arc::ptr_eq(known, run)).unwrap();
            assert!(run.name == SHARED || *peer.get_or_insert(sent.client.clone()) == sent.client);
        }
        if request.get("id").is_some() && request["method"].is_string() {
            let echo = mark.map(|mark| format!("echo{mark}.")).unwrap_or_default();
            let mut held = Held { run: run.clone(), request, echo, is_answered: false };
            match mark.is_some() || self.is_slow || held.request["method"] == "subscriptions/listen" {
                true => self.held.push(held),
                false => held.answer(None),
            }
        }
    }

    /// `which` counts back through the requests that were held, or through the processes.
    pub fn act(&mut self, action: u8, which: usize, text: &str) {
        let run = self.runs.iter().nth_back(which).map(|(run, _)| run);
        match (action, run, self.held.iter_mut().nth_back(which)) {
            (b'h', ..) if self.is_slow => self.answer_all(),
            (b'h', ..) => self.is_slow = true,
            (b'k', Some(run), _) => run.end(),
            (b'l', Some(run), _) => run.say(&json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})),
            (b'!', Some(run), _) => {
                self.has_lied = true;
                run.say(&text);
            }
            (b'w', _, Some(held)) => {
                self.has_lied = true;
                held.run.say(&json!({"jsonrpc": "2.0", "id": held.request["id"].to_string(), "result": {}}));
            }
            (b'a', _, Some(held)) => held.answer(None),
            (b'i', _, Some(held)) => {
                let asked = json!({"k": {"method": "roots/list", "params": {"note": held.echo}}});
                held.answer(Some(json!({"resultType": "input_required", "requestState": "s", "inputRequests": asked})));
            }
            (b'n', _, Some(held)) => held.tell(None, "notifications/progress"),
            (b'm', _, Some(held)) => held.tell(None, "notifications/message"),
            (b'u', _, Some(held)) => held.tell(None, "notifications/resources/updated"),
            (b'q', _, Some(held)) => held.tell(Some(text.len()), "roots/list"),
            _ => {}
        }
    }

    pub fn answer_all(&mut self) {
        self.is_slow = false;
        self.held.iter_mut().for_each(|held| held.answer(None));
    }
}

impl Held {
    fn answer(&mut self, result: Option<Value>) {
        let (name, method) = (self.run.name, self.request["method"].as_str().unwrap());
        let offers = json!({"tools": {"listChanged": true}, "prompts": {}, "resources": {}, "logging": {}});
        let named = json!([{"name": "get"}, {"name": "odd name"}, {"name": "forbidden"}]);
        let result = result.unwrap_or_else(|| match method {
            "initialize" => json!({"protocolVersion": "2025-11-25", "capabilities": offers, "instructions": "Hi"}),
            "server/discover" => json!({"supportedVersions": ["2026-07-28"], "capabilities": offers}),
            "tools/list" => json!({"tools": named}),
            "prompts/list" => json!({"prompts": named, "nextCursor": "again"}),
            "resources/list" => json!({"resources": [{"uri": format!("{name}://x")}]}),
            "resources/templates/list" => json!({"resourceTemplates": [{"uriTemplate": format!("{name}://{{a}}")}]}),
            _ => json!({"content": [{"type": "text", "text": self.echo}]}),
        });
        let (key, body) = match (name, method) {
            (WITH_SESSIONS, "server/discover") | (STATELESS, "initialize") => ("error", json!({"code": -32601})),
            _ => ("result", result),
        };
        if !std::mem::replace(&mut self.is_answered, true) {
            self.run.say(&json!({"jsonrpc": "2.0", "id": self.request["id"], key: body}));
        }
    }

    fn tell(&self, id: Option<usize>, method: &str) {
        let token = &self.request["params"]["_meta"]["progressToken"];
        let mut params = json!({"progressToken": token, "message": self.echo, "uri": format!("{}://x", self.run.name)});
        if self.request["method"] == "subscriptions/listen" {
            params["_meta"] = json!({"io.modelcontextprotocol/subscriptionId": self.request["id"]});
        }
        let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        id.inspect(|id| message["id"] = json!(id));
        self.run.say(&message);
    }
}

impl Run {
    fn say(&self, line: &impl ToString) {
        let inlet = self.inlet.upgrade().filter(|_| !self.has_ended.load(Ordering::Relaxed));
        inlet.inspect(|inlet| inlet.receive(Frame::Line(line.to_string().as_bytes()), Context::default()));
    }

    fn end(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
        self.inlet.upgrade().inspect(|inlet| inlet.close("exited"));
    }
}

impl Outlet for Stub {
    fn send(&self, line: &[u8]) {
        self.send_later(String::from_utf8(line.into()).unwrap());
    }

    fn send_later(&self, line: String) {
        let _ = self.1.send((self.0.clone(), line));
    }
}

impl Process for Stub {
    fn stop(&self) {
        self.0.end();
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        self.0.has_ended.store(true, Ordering::Relaxed);
    }
}
