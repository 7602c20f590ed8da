//! Hands on what the server sent, and answers for it when it has failed.

use std::borrow::Cow;
use std::sync::Arc;

use callgate_policy::settings::general::Limits;
use callgate_protocol::reply::{self, Code};
use callgate_protocol::{Document, Edits, Frame, Id, Json, Kind, Message, Remains};
use callgate_proxy::{Context, Inlet};
use serde_json::{Value, json};

use super::request::Failure;
use super::{Exchange, Link, Outcome};
use crate::credentials::Grant;

impl Link {
    pub(super) fn limits(&self) -> Limits {
        self.upstream.gate.policy().settings.limits
    }

    /// Takes in one body or event, which came in reply to a request with `grant`.
    pub(super) fn receive(&self, mut data: Vec<u8>, grant: &Arc<Grant>, context: Context<'_>) {
        // Between JSON's tokens a line break is a space. To a host on stdio it would start another message.
        if memchr::memchr2(b'\n', b'\r', &data).is_some() {
            data.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
        }
        let data = self.without_secrets(data, grant);
        let line = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&data).trim_ascii();
        match Document::parse(line, self.limits().nesting) {
            Ok(document) if document.root().is_array() => {
                document.root().items().for_each(|json| self.take_in(json, context))
            }
            Ok(document) => self.take_in(document.root(), context),
            Err(_) => self.refer(&Remains::of(line), Frame::Line(line)),
        }
    }

    /// The server could repeat those of `grant`, and any that it was shown before.
    pub(super) fn without_secrets(&self, mut data: Vec<u8>, grant: &Arc<Grant>) -> Vec<u8> {
        let shown = self.state.lock().shown.clone();
        for grant in shown.iter().filter(|other| !Arc::ptr_eq(other, grant)).chain([grant]) {
            if let Cow::Owned(clean) = grant.secrets.remove_from(&data) {
                data = clean;
            }
        }
        data
    }

    pub(super) fn receive_remains(&self, remains: Vec<Remains>) {
        self.refer(&remains, Frame::TooLarge(remains.clone()));
    }

    fn take_in(&self, json: Json<'_>, context: Context<'_>) {
        let source = json.source().as_bytes();
        let (id, body, failed) = match Message::read(json).map(|message| message.kind) {
            Ok(Kind::Response { id: Some(id), body, failed }) => (id, body, failed),
            Ok(_) => return self.deliver(source, context),
            Err(_) => return self.refer(&Remains::of(source), Frame::Line(source)),
        };
        let Some(exchange) = self.claim_by_id(&id) else { return self.deliver(source, context) };
        let edits = if failed { Edits::default() } else { self.learn_from(&exchange, body) };
        if !exchange.is_own {
            self.deliver(edits.apply(json).as_bytes(), context);
        }
        let is_refused = failed && exchange.is_own;
        self.settle(&exchange, if is_refused { Outcome::Failed("it refused".into()) } else { Outcome::Done });
    }

    fn learn_from(&self, exchange: &Exchange, result: Json<'_>) -> Edits {
        let message = &exchange.message;
        if message.is_initialize() {
            let session = &mut self.state.lock().session;
            session.version = result.text("protocolVersion").and_then(|version| version.parse().ok());
            session.has_tools = result.get("capabilities").and_then(|offered| offered.get("tools")).is_some();
        }
        let tools = result.get("tools").filter(|_| message.method == "tools/list");
        let Some(tools) = tools else { return Edits::default() };
        let (edits, invalid) = self.upstream.mirrors.write().learn(tools, self.limits().tools);
        if message.stateless.is_none() {
            return Edits::default();
        }
        if invalid > 0 {
            let name = &self.upstream.name;
            self.upstream
                .gate
                .notify(&format!("left out {invalid} of the tools of `{name}` for an invalid `x-mcp-header`"));
        }
        edits
    }

    /// Leaves an unreadable message to the relay, which tells whoever waits for it why it was dropped.
    fn refer(&self, remains: &[Remains], frame: Frame<'_>) {
        let ids = remains
            .iter()
            .filter(|remains| remains.is_response && remains.is_protocol)
            .filter_map(|remains| remains.id.as_ref());
        let answered: Vec<_> = ids.filter_map(|id| self.claim_by_id(id)).collect();
        self.inlet().inspect(|inlet| inlet.receive(frame, Context::default()));
        answered.iter().for_each(|exchange| self.settle(exchange, Outcome::Failed("its answer is unreadable".into())));
    }

    fn claim_by_id(&self, id: &Id) -> Option<Arc<Exchange>> {
        let requests = &mut self.state.lock().requests;
        requests.remove(id).or_else(|| requests.remove(&id.twin()?))
    }

    /// Ends an exchange that is still open. A request is answered with the cause.
    pub(super) fn fail(&self, exchange: &Arc<Exchange>, failure: Failure) {
        let name = &self.upstream.name;
        match &exchange.message.id {
            Some(_) if !self.claim(exchange) => return,
            _ if exchange.is_own => {}
            Some(id) => {
                // A client tells the protocol's generations apart by the server's own error.
                let own = if let Failure::Refused { body, .. } = &failure { error_in(body) } else { None };
                let text = format!("Callgate got no answer from the server `{name}`: {failure}.");
                let answer = match own {
                    Some(error) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#),
                    None => reply::error(Some(id), Code::Internal, &text),
                };
                self.deliver(answer.as_bytes(), Context::default());
            }
            None => self.upstream.gate.notify(&format!("a message did not reach `{name}`: {failure}")),
        }
        self.settle(exchange, Outcome::Failed(failure.to_string().into()));
    }

    pub(super) fn deliver(&self, line: &[u8], context: Context<'_>) {
        self.inlet().inspect(|inlet| inlet.receive(Frame::Line(line), context));
    }

    pub(super) fn inlet(&self) -> Option<Arc<dyn Inlet>> {
        self.inlet.get()?.upgrade()
    }
}

/// The JSON-RPC error in the body of an HTTP error. Its id is of no use, since servers often refuse before they read it.
pub(super) fn error_in(body: &[u8]) -> Option<Value> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let error = &body["error"];
    (body["jsonrpc"] == json!("2.0") && error["code"].is_i64() && error["message"].is_string()).then(|| error.clone())
}
