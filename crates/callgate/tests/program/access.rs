//! Callers and approvers of the real `serve`.

mod approvers;
mod browser;
mod callers;
mod stop;
pub mod tokens;

use std::cell::OnceCell;

use serde_json::{Value, json};

use crate::remote::mock::{Mock, json_response};
use crate::serve::support::{Client, HANDSHAKE, Served, key, key_entry};
use crate::support::{Ran, Scratch, eventually, tool};

const TOOLS: [&str; 3] = ["get_note", "get_balance", "erase"];
/// With characters that must be encoded for the token endpoint.
const CLIENT_SECRET: &str = "made up: 100%";

/// A gateway before a mock server.
struct Team {
    /// They come first, so that they end while their folder is still there.
    replicas: Vec<Served>,
    scratch: Scratch,
    upstream: Mock,
    /// The first replica's.
    origin: String,
}

fn keys(names: &[&str]) -> String {
    format!("{{{}}}", names.iter().map(|name| key_entry(name, "")).collect::<Vec<_>>().join(", "))
}

impl Team {
    fn start(policy: &str) -> Self {
        let upstream = Mock::start(|request| {
            let tools = TOOLS.map(|name| tool(name, "Works on a record.", &["id"]));
            let result = match request.json["method"].as_str()? {
                "initialize" => {
                    let about = json!({"name": "records", "version": "1"});
                    json!({"protocolVersion": HANDSHAKE, "capabilities": {"tools": {}}, "serverInfo": about})
                }
                "tools/list" => json!({"tools": tools}),
                _ => return None,
            };
            Some(json_response(200, json!({"jsonrpc": "2.0", "id": request.json["id"], "result": result})))
        });
        let mut team = Self { scratch: Scratch::new(), upstream, replicas: Vec::new(), origin: String::new() };
        team.scratch.policy(policy);
        team.origin = team.add_replica();
        team
    }

    /// Starts another gateway on the same log, and returns its origin.
    fn add_replica(&mut self) -> String {
        let mut command = Served::command(&self.scratch);
        command.args(["--url", &self.upstream.url]).env("CLIENT_SECRET", CLIENT_SECRET);
        let replica = Served::spawn(&self.scratch, &mut command);
        let origin = replica.url.trim_end_matches("/mcp").into();
        self.replicas.push(replica);
        origin
    }

    /// `target` is a path of the first replica, or a URL.
    fn curl(&self, target: &str, options: &[&str]) -> Answer {
        let url = if target.starts_with('/') { format!("{}{target}", self.origin) } else { target.into() };
        let mut curl = self.scratch.command("curl");
        let ran = Ran::from(curl.args(["-qisS", "--max-time", "60"]).args(options).arg(url).output().unwrap());
        let ran = ran.succeeds();
        let (head, body) = ran.stdout.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn send(&self, method: &str, target: &str, credential: &str) -> Answer {
        self.curl(target, &["-X", method, "-H", &format!("Authorization: Bearer {credential}")])
    }

    fn agent(&self, credential: &str) -> Agent<'_> {
        self.agent_at(0, credential)
    }

    fn agent_at(&self, replica: usize, credential: &str) -> Agent<'_> {
        Agent { team: self, client: self.replicas[replica].stateless().bearing(credential), session: OnceCell::new() }
    }

    fn forwarded(&self, tool: &str) -> usize {
        self.upstream.seen(|request| request.tool() == tool).len()
    }

    fn eventually_answers(&self, credential: &str, status: u16) {
        eventually(&format!("the answer is {status}"), || self.agent(credential).initialize().status == status);
    }
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Answer {
    #[track_caller]
    fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(self.head.contains(text) || self.body.contains(text), "{text:?} is not in {self:#?}");
        self
    }

    fn header(&self, name: &str) -> &str {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(own, _)| own.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:#?}"))
    }
}

/// An MCP client, which opens a session for its first call.
struct Agent<'a> {
    team: &'a Team,
    client: Client,
    session: OnceCell<Client>,
}

impl Agent<'_> {
    fn with(self, header: &str) -> Self {
        let (name, value) = header.split_once(": ").unwrap();
        Self { client: self.client.with(name, value), ..self }
    }

    fn with_forms(self) -> Self {
        Self { client: self.client.capable_of(json!({"elicitation": {}})), ..self }
    }

    fn stateless(self) -> Self {
        Self { session: self.client.clone().into(), ..self }
    }

    /// Its first request.
    fn initialize(&self) -> Answer {
        let about = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": about});
        let mut response = self.client.post(json!({"id": 0, "method": "initialize", "params": params}));
        let head = response.header("www-authenticate").unwrap_or_default();
        Answer { status: response.status, head, body: response.message().unwrap_or_default().to_string() }
    }

    /// The answer to a call, or the form that comes in its place.
    fn call(&self, tool: &str, id: &str) -> Answer {
        let client = self.session.get_or_init(|| self.client.initialized());
        let mut response = client.begin("tools/call", json!({"name": tool, "arguments": {"id": id}}));
        Answer { status: response.status, head: String::new(), body: response.message().unwrap().to_string() }
    }

    #[track_caller]
    fn runs(&self, tool: &str, id: &str) {
        let (before, answer) = (self.team.forwarded(tool), self.call(tool, id));
        assert_eq!(self.team.forwarded(tool), before + 1, "{answer:#?}");
    }

    #[track_caller]
    fn refused(&self, tool: &str, id: &str, text: &str) -> Answer {
        let (before, answer) = (self.team.forwarded(tool), self.call(tool, id));
        assert_eq!(self.team.forwarded(tool), before, "{answer:#?}");
        answer.says(text)
    }

    /// Returns the path of the question.
    #[track_caller]
    fn held(&self, tool: &str, id: &str) -> String {
        let notice = self.refused(tool, id, "for an approver").json()["result"]["_meta"]["callgate/approval"].take();
        format!("/approvals/{}", notice["id"].as_i64().unwrap())
    }
}
