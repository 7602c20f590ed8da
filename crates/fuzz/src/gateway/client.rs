//! The gateway's clients, and what they may be sent.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use axum::body::{Body, HttpBody};
use axum::http::{self, StatusCode};
use axum::response::Response;
use callgate_protocol::Document;
use callgate_serve::fuzzing::InMemory;
use serde_json::{Value, json};

use super::numbers_after;
use super::servers::NAMES;
use crate::support::key_of;

const STATELESS: &str = "2026-07-28";
/// The first four carry a mark, which their server repeats.
#[rustfmt::skip]
const METHODS: [&str; 12] = [
    "tools/call", "prompts/get", "resources/read", "completion/complete", "resources/subscribe", "subscriptions/listen",
    "tools/list", "resources/list", "logging/setLevel", "ping", "server/discover", "prompts/list",
];

/// Clients that are equal are one peer to the gateway.
#[derive(Clone, Debug, PartialEq)]
pub struct Client {
    caller: &'static str,
    /// `None` is the merged endpoint.
    server: Option<&'static str>,
    /// `None` is stateless. It is empty before `initialize`.
    session: Option<String>,
}

#[derive(Debug)]
pub struct Request {
    pub client: Client,
    pub message: Value,
    pub server: &'static str,
    pub has_arrived: bool,
    pub is_cancelled: bool,
    mark: usize,
    is_answered: bool,
}

/// One HTTP request and its reply.
pub struct Exchange {
    client: Client,
    stage: Stage,
    /// The marks of its requests.
    marks: Vec<usize>,
    is_intrusion: bool,
    /// It was hung up on, or refused as a whole.
    is_over: bool,
    opened: Option<String>,
    last_event: Option<String>,
    questions: Vec<Value>,
}

enum Stage {
    Unsent(Box<http::Request<Body>>),
    Sent(Pin<Box<dyn Future<Output = Response>>>),
    Read(Body),
    Ended,
}

impl Client {
    pub fn new(number: usize) -> Self {
        Self { caller: ["ada", "ada", "bob", "service"][number], server: None, session: None }
    }

    pub fn at(&self, endpoint: usize, session: Option<&str>) -> Self {
        let server = (endpoint % 4).checked_sub(1).map(|index| NAMES[index]);
        Self { caller: self.caller, server, session: session.map(String::from) }
    }

    pub fn post(&self, requests: &[Request]) -> Exchange {
        let body = match requests {
            [request] => request.message.clone(),
            batch => batch.iter().map(|request| request.message.clone()).collect(),
        };
        let marks = requests.iter().map(|request| request.mark).collect();
        Exchange { marks, ..self.exchange("POST", None, &body.to_string()) }
    }

    pub fn intrude_on(&self, other: &Self) -> Exchange {
        Exchange { is_intrusion: true, ..Self { caller: self.caller, ..other.clone() }.exchange("GET", None, "") }
    }

    pub fn exchange(&self, method: &str, last_event: Option<&str>, body: &str) -> Exchange {
        let message = serde_json::from_str::<Value>(body).unwrap_or_default();
        let subject = ["name", "uri"].into_iter().find_map(|key| message["params"][key].as_str());
        let (end_user, version) = ((self.caller == "service").then_some("eve"), self.session.is_none());
        let headers = [
            ("host", Some("localhost")),
            ("content-type", Some("application/json")),
            ("x-api-key", Some(&key_of(self.caller))),
            ("callgate-user", end_user),
            ("callgate-conversation", end_user),
            ("mcp-session-id", self.session.as_deref().filter(|id| !id.is_empty())),
            ("mcp-protocol-version", Some(if version { STATELESS } else { "2025-11-25" })),
            ("mcp-method", message["method"].as_str()),
            ("mcp-name", subject),
            ("last-event-id", last_event),
        ];
        let request = http::Request::builder().method(method).uri(format!("/mcp/{}", self.server.unwrap_or_default()));
        let mut request = request.body(Body::from(body.to_owned())).unwrap();
        for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?.parse().ok()?))) {
            request.headers_mut().insert(name, value);
        }
        let (marks, is_intrusion, is_over, opened, last_event, questions) = Default::default();
        let (client, stage) = (self.clone(), Stage::Unsent(request.into()));
        Exchange { client, stage, marks, is_intrusion, is_over, opened, last_event, questions }
    }
}

impl Request {
    /// A `#` in `name` stands for the hash in the one name that merging has to mend.
    pub fn new(client: &Client, mark: usize, (method, server, id): (usize, usize, usize), name: &str) -> Self {
        let (method, server) = (method % METHODS.len(), client.server.unwrap_or(NAMES[server % NAMES.len()]));
        let id = [json!(1), json!(2), json!("1"), json!(3), json!("a:1"), json!(100 + mark)][id % 6].clone();
        let uri = format!("{server}://{name}");
        let name = name.replace('#', &blake3::hash(b"odd name").to_hex()[..8]);
        let name = if client.server.is_some() { name } else { format!("{server}__{name}") };
        let mut params = match method {
            0 | 1 => json!({"name": name}),
            2 | 4 => json!({"uri": uri}),
            3 => json!({"ref": {"type": "ref/prompt", "name": name}}),
            5 => json!({"notifications": {"toolsListChanged": true, "resourceSubscriptions": [uri]}}),
            _ => json!({}),
        };
        if method < 4 {
            params["arguments"] = json!({"note": format!("mark{mark}.")});
        }
        params["_meta"] = json!({"progressToken": id});
        if client.session.is_none() {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({"roots": {}});
        }
        let message = json!({"jsonrpc": "2.0", "id": id, "method": METHODS[method], "params": params});
        let (has_arrived, is_cancelled, is_answered) = Default::default();
        Self { client: client.clone(), message, server, has_arrived, is_cancelled, mark, is_answered }
    }

    pub fn is_on_its_way(&self) -> bool {
        self.message["method"] == METHODS[0] && !self.has_arrived && !self.is_answered
    }
}

impl Exchange {
    pub fn send(&mut self, gateway: &Arc<InMemory>) {
        if let Stage::Unsent(request) = std::mem::replace(&mut self.stage, Stage::Ended) {
            let gateway = gateway.clone();
            self.stage = Stage::Sent(Box::pin(async move { gateway.respond(*request).await }));
        }
    }

    pub fn hang_up(&mut self) {
        (self.stage, self.is_over) = (Stage::Ended, true);
    }

    pub fn resume(&mut self, gateway: &Arc<InMemory>) {
        if self.last_event.is_some() && self.client.session.as_ref().is_some_and(|id| !id.is_empty()) {
            (self.stage, self.is_over) = (self.client.exchange("GET", self.last_event.as_deref(), "").stage, false);
            self.send(gateway);
        }
    }

    pub fn opened(&self) -> Option<Client> {
        Some(Client { session: Some(self.opened.clone()?), ..self.client.clone() })
    }

    pub fn is_owed_an_answer(&self, requests: &[Request]) -> bool {
        let is_open = |it: &Request| !it.is_answered && !it.is_cancelled && it.message["method"] != METHODS[5];
        !self.is_over && self.marks.iter().any(|mark| is_open(&requests[*mark]))
    }

    /// In a session by a response, and else by repeating the request.
    pub fn answer_questions(&mut self, requests: &mut [Request]) -> Vec<Self> {
        let answer = |question: Value| {
            if self.client.session.is_some() {
                let response = json!({"jsonrpc": "2.0", "id": question["id"], "result": {"roots": []}});
                return Some(self.client.exchange("POST", None, &response.to_string()));
            }
            let asked = question["result"]["inputRequests"].as_object()?.keys();
            let request = &mut requests[self.marks.pop()?];
            request.message["params"]["inputResponses"] = asked.map(|key| (key, json!({"roots": []}))).collect();
            request.message["params"]["requestState"] =
                question["result"]["requestState"].as_str().unwrap_or("").into();
            request.is_answered = false;
            Some(self.client.post(std::slice::from_ref(request)))
        };
        std::mem::take(&mut self.questions).into_iter().filter_map(answer).collect()
    }

    /// Takes in what has come, and says how much that was.
    pub fn listen(&mut self, requests: &mut [Request], are_servers_honest: bool) -> usize {
        let mut context = Context::from_waker(Waker::noop());
        for count in 0.. {
            match &mut self.stage {
                Stage::Sent(reply) => match reply.as_mut().poll(&mut context) {
                    Poll::Ready(response) => self.begin(response),
                    Poll::Pending => return count,
                },
                Stage::Read(body) => match Pin::new(body).poll_frame(&mut context) {
                    Poll::Ready(Some(frame)) => {
                        let chunk = frame.unwrap().into_data().unwrap();
                        str::from_utf8(&chunk)
                            .unwrap()
                            .lines()
                            .for_each(|it| self.take(it, requests, are_servers_honest));
                    }
                    Poll::Ready(None) => self.stage = Stage::Ended,
                    Poll::Pending => return count,
                },
                Stage::Unsent(_) | Stage::Ended => return count,
            }
        }
        unreachable!()
    }

    fn begin(&mut self, response: Response) {
        assert!(!self.is_intrusion || response.status().is_client_error(), "another caller's session was open");
        assert_ne!(response.status(), StatusCode::INTERNAL_SERVER_ERROR);
        self.is_over = !response.status().is_success();
        self.opened = response.headers().get("mcp-session-id").map(|id| id.to_str().unwrap().into());
        self.stage = Stage::Read(response.into_body());
    }

    /// `line` is a whole body, or a field of an event.
    fn take(&mut self, line: &str, requests: &mut [Request], are_servers_honest: bool) {
        let text = match line.split_once(':') {
            Some(("id", id)) => return self.last_event = Some(id.trim().into()),
            None if line.is_empty() => return,
            Some(("" | "event" | "retry", _) | ("data", " ")) => return,
            Some(("data", text)) => text,
            _ => line,
        };
        assert!(!text.contains('\r'), "{text:?} would end its event early");
        let message = Document::parse(text.trim().as_bytes(), 512).expect(text).root().to_value();
        let echoes = || numbers_after("echo", text);
        assert!(echoes().all(|mark| requests[mark].client == self.client), "{text} is another peer's");
        let is_response = message.get("method").is_none();
        let is_question = message["result"]["resultType"] == "input_required";
        if is_question || (!is_response && message.get("id").is_some()) {
            self.questions.push(message.clone());
        }
        if is_response && !self.marks.is_empty() && !self.is_over {
            let is_meant = |mark: &&usize| !are_servers_honest || requests[**mark].message["id"] == message["id"];
            let mark = self.marks.iter().filter(is_meant).find(|mark| !requests[**mark].is_answered);
            let mark = *mark.unwrap_or_else(|| panic!("{text} answers nothing that is open"));
            // Over stdio a question names no call, so that of a cancelled one can pass for the caller's next.
            assert!(
                !are_servers_honest || is_question || echoes().all(|echo| echo == mark),
                "{text} is another request's"
            );
            requests[mark].is_answered = true;
        }
    }
}
