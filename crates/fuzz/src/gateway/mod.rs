//! The HTTP gateway between two callers and three servers, all in memory and on a clock that the input moves.

mod client;
mod servers;

use std::sync::Arc;
use std::time::Duration;

use callgate_gate::Gate;
use callgate_serve::fuzzing::InMemory;
use serde_json::json;
use tokio::runtime::Runtime;

use crate::Check;
use crate::support::{eventually, gate_with_keys, pass, paused_runtime};
use client::{Client, Exchange, Request};
use servers::Servers;

/// As in the policy of [`gate_with_keys`].
const MOST_PROCESSES: usize = 6;

/// A step a line: a letter, and digits that choose among clients, requests and so on, the latest being 0.
///
/// Each request is answered once, with its own answer. Nothing of one peer's reaches another. A request reaches only
/// the server that it names, once, and never if it is denied. No process and no memory outlasts its session.
pub const GATEWAY: Check = Check {
    seeds: &[
        // Merged, in a session: names, resources, questions and batches.
        "o00\nr0600\nr0000get\nn0\nq0\ny\na0\nr0021get\ni0\ny\na0\nr0212x\nm0\na0\nb01\na1\na0\nr0000forbidden\nr0420x\nr0800",
        "o00\nr0100odd_name-#\nr0310get\nr0700\nr0;00\ng0\nl0\nk0\nr0101get\nt2\nr0900\nd0\nr0100get",
        // Merged, with no session.
        "s00\ns20\nr0:00\nr0500x\nr0000get\nq0\ny\nr2010get\nn0\nl0\nu0\na0\na0\nr0220x\ni0\ny\nx0",
        // One shared server, and callers who count alike.
        "o02\no22\ns12\ns32\nr0100get\nr2100get\nr1100get\nr1100get\nr3500x\nn0\nn1\nn3\nm4\nq2\nc4\nw1\nf2\nr2400x\nd2\nk0",
        // Streams that break and are resumed, and sessions that give way.
        "o01\nr0200x\nn0\nx0\nn0\na0\ne0\nr0201x\nt2\nx0\nt9\ne0\no01\no01\no01\nt2\no01\no23\nr2000get",
        // Servers that are slow to greet.
        "h\no00\nt1\ns20\nr2600\nt2\nt5\nh\nt4\nr0600\nr2600",
        r#"o01
p0{"jsonrpc":"2.0","id":"z","method":"tools/call","params":{"name":"forbidden"}}
p0[{"jsonrpc":"2.0","method":"notifications/roots/list_changed"},{"jsonrpc":"2.0","id":1,"result":{}}]
r0100get
!0[{"jsonrpc":"2.0","id":1,"result":{"_meta":{}}},{"jsonrpc":"2.0","id":2,"error":{"code":-32601},"ID":1}]"#,
        // An id that is used again after it was cancelled.
        "o01\nr0100get\nc0\nr0100get\nr0102get\na0",
        // Clients that leave while their servers are greeted.
        "h\no00\nx0\no00\nx0\no00\nx0\no00\nx0",
    ],
    check: |input| {
        let (runtime, gate) = (paused_runtime(), Arc::new(gate_with_keys()));
        let _inside = runtime.enter();
        let mut world = World::new(&runtime, &gate);
        // Only the harness may write the words by which it follows a request.
        let script = String::from_utf8_lossy(input).replace("mark", "?").replace("echo", "?");
        script.lines().take(60).for_each(|step| world.step(step));
        world.finish();
        eventually("something still holds the gate", || {
            pass(&runtime, Duration::from_secs(100));
            Arc::strong_count(&gate) == 1
        });
    },
};

struct World<'r> {
    runtime: &'r Runtime,
    gateway: Arc<InMemory>,
    servers: Servers,
    /// The first two are one caller's. The last is a service's.
    clients: [Client; 4],
    /// By their marks.
    requests: Vec<Request>,
    exchanges: Vec<Exchange>,
}

impl<'r> World<'r> {
    fn new(runtime: &'r Runtime, gate: &Arc<Gate>) -> Self {
        let (servers, upstreams) = Servers::new();
        let (gateway, clients) = (Arc::new(InMemory::new(gate, upstreams, None)), std::array::from_fn(Client::new));
        Self { runtime, gateway, servers, clients, requests: Vec::new(), exchanges: Vec::new() }
    }

    fn step(&mut self, step: &str) {
        let digit = |at: usize| step.as_bytes().get(at).map_or(0, |byte| usize::from(byte.wrapping_sub(b'0')));
        let (which, text) = (digit(1), |from: usize| step.get(from..).unwrap_or_default());
        let client = self.clients[which % 4].clone();
        let earlier = self.exchanges.len().checked_sub(which + 1);
        match (step.bytes().next().unwrap_or_default(), earlier) {
            (b'o', _) => self.open_session(which % 4, digit(2)),
            (b's', _) => self.clients[which % 4] = client.at(digit(2), None),
            (b'r', _) => self.ask(&client, &[(digit(2), digit(3), digit(4))], text(5)),
            (b'b', _) => self.ask(&client, &[(1, digit(2), 3), (2, digit(3), 4)], "get"),
            (b'g', _) => self.start(client.exchange("GET", None, "")),
            (b'd', _) => self.start(client.exchange("DELETE", None, "")),
            (b'f', _) => self.start(client.intrude_on(&self.clients[(which + 2) % 4])),
            (b'p', _) => {
                // It may cancel any of them.
                self.requests.iter_mut().filter(|it| it.client == client).for_each(|it| it.is_cancelled = true);
                self.start(client.exchange("POST", None, text(2)));
            }
            (b'c', _) => self.cancel(which),
            (b'x', Some(earlier)) => self.exchanges[earlier].hang_up(),
            (b'e', Some(earlier)) => self.exchanges[earlier].resume(&self.gateway),
            (b'y', _) => self.answer_questions(),
            (b't', _) => self.wait(1 << (which % 12)),
            (action, _) => self.servers.act(action, which, text(2)),
        }
        self.settle();
        assert!(self.servers.running(false) <= MOST_PROCESSES);
    }

    fn open_session(&mut self, client: usize, endpoint: usize) {
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {"roots": {}}});
        let greeting = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        self.start(self.clients[client].at(endpoint, Some("")).exchange("POST", None, &greeting.to_string()));
        self.settle();
        if let Some(session) = self.exchanges.last().and_then(Exchange::opened) {
            let ready = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
            self.start(session.exchange("POST", None, ready));
            self.clients[client] = session;
        }
    }

    /// Each of the `choices` is a method, a server and an id.
    fn ask(&mut self, client: &Client, choices: &[(usize, usize, usize)], name: &str) {
        let first = self.requests.len();
        self.requests.extend((first..).zip(choices).map(|(mark, choice)| Request::new(client, mark, *choice, name)));
        self.start(client.post(&self.requests[first..]));
        // A tool call may wait for a listing on a thread of its own.
        for _ in 0..8 {
            self.settle();
            if self.requests[first].is_on_its_way() && !self.servers.is_slow {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
    }

    fn cancel(&mut self, which: usize) {
        let Some(Request { client, message, .. }) = self.requests.iter().nth_back(which) else { return };
        let (client, id) = (client.clone(), message["id"].clone());
        let meant = self.requests.iter_mut().filter(|it| it.client == client && it.message["id"] == id);
        meant.for_each(|request| request.is_cancelled = true);
        let notice = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
        self.start(client.exchange("POST", None, &notice.to_string()));
    }

    fn answer_questions(&mut self) {
        let answers = self.exchanges.iter_mut().flat_map(|exchange| exchange.answer_questions(&mut self.requests));
        Vec::from_iter(answers).into_iter().for_each(|answer| self.start(answer));
    }

    fn start(&mut self, mut exchange: Exchange) {
        exchange.send(&self.gateway);
        self.exchanges.push(exchange);
    }

    fn wait(&mut self, seconds: u64) {
        pass(self.runtime, Duration::from_secs(seconds));
        self.gateway.tend();
    }

    /// Runs until everyone waits.
    fn settle(&mut self) {
        let mut quiet_rounds = 0;
        for _ in 0..2000 {
            let is_honest = !self.servers.has_lied;
            let heard = self.exchanges.iter_mut().map(|it| it.listen(&mut self.requests, is_honest)).sum::<usize>();
            pass(self.runtime, Duration::from_millis(1));
            quiet_rounds = if heard + self.servers.listen(&mut self.requests) == 0 { quiet_rounds + 1 } else { 0 };
            if quiet_rounds == 2 {
                return;
            }
        }
        panic!("messages go round and round");
    }

    fn finish(mut self) {
        eventually("a request got no answer", || {
            self.servers.answer_all();
            self.answer_questions();
            self.settle();
            self.exchanges.iter().all(|exchange| !exchange.is_owed_an_answer(&self.requests))
        });
        self.exchanges.clear();
        self.wait(10_000);
        self.settle();
        assert_eq!(self.servers.running(false), 0, "a process outlasts its session");
        self.runtime.block_on(self.gateway.close());
        assert_eq!(self.servers.running(true), 0, "a process outlasts the gateway");
    }
}

/// The numbers that follow `word` in `text`.
fn numbers_after<'t>(word: &'t str, text: &'t str) -> impl Iterator<Item = usize> {
    text.split(word).skip(1).filter_map(|rest| rest.split_once('.')?.0.parse().ok())
}
