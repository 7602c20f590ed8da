//! A `tools/call` request, as read from the client.

use std::sync::Arc;

use callgate_gate::{Party, Request};
use callgate_protocol::reply::{self, Code};
use callgate_protocol::{Document, Edits, Id, Json, reject_other_case};
use serde_json::Value;

use super::client::{CONVERSATION, without_own_meta};
use super::route::Route;
use super::served::{Speaker, Visitor};
use super::{Relay, Side};
use crate::Context;

const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const APPROVAL: &str = "callgate/approval";
const PARENT: &str = "callgate/parent";
const USER_MESSAGES: &str = "callgate/userMessages";
const REASONING: &str = "callgate/reasoning";
const CONFIDENCE: &str = "callgate/confidence";

/// The form in which a client expects to hear that its call failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Session,
    /// It asked for a task, and cannot read a tool result in its place.
    Task,
    Stateless,
}

impl Dialect {
    pub(super) fn refusal(self, id: &Id, text: &str) -> String {
        match self {
            Self::Task => reply::error(Some(id), Code::Refused, text),
            _ => reply::tool_error(id, text, self == Self::Stateless),
        }
    }

    /// A refusal with the facts about its `approval` beside the text, for the program around the model.
    pub(super) fn notice(self, id: &Id, text: &str, approval: Value) -> String {
        if self == Self::Task {
            return self.refusal(id, text);
        }
        let mut result = reply::tool_failure(text, self == Self::Stateless);
        result["_meta"] = Value::from_iter([(APPROVAL, approval)]);
        reply::result(id, &result)
    }
}

/// A `tools/call` request.
pub(super) struct ToolCall<'d> {
    pub(super) id: Id,
    pub(super) json: Json<'d>,
    pub(super) params: Json<'d>,
    pub(super) meta: Option<Json<'d>>,
    pub(super) tool: &'d str,
    pub(super) arguments: Value,
    pub(super) speaker: Speaker,
    parent: Option<String>,
    reason: Option<String>,
    confidence: Option<f64>,
    messages: Vec<&'d str>,
    pub(super) dialect: Dialect,
    pub(super) edits: Edits,
}

impl<'d> ToolCall<'d> {
    pub(super) fn read(
        relay: &Relay,
        json: Json<'d>,
        id: &Id,
        visitor: Option<&Arc<dyn Visitor>>,
    ) -> Result<Self, String> {
        let params = json.get("params").filter(|params| params.is_object()).ok_or("a tool call needs `params`")?;
        let keys = params.members().map(|(key, _)| key);
        reject_other_case(keys, &["name", "arguments", "_meta", "task", "requestState", "inputResponses"])
            .map_err(|invalid| invalid.to_string())?;
        let tool = params.text("name").ok_or("a tool call needs a `name`")?;
        let (meta, mut edits) = (params.get("_meta"), without_own_meta(Some(params)));
        let (mut arguments, mut reason) = (serde_json::Map::new(), None);
        if let Some(given) = params.get("arguments").filter(|given| !given.is_null()) {
            let Value::Object(members) = given.to_value() else { return Err("`arguments` must be an object".into()) };
            arguments = members;
            if let Some(value) = arguments.shift_remove(Request::REASON) {
                reason = value.as_str().map(str::trim).filter(|reason| !reason.is_empty()).map(String::from);
                edits.retain_members(given, |key| key != Request::REASON);
            }
        }
        let own = |key| meta.and_then(|meta| meta.get(key)).filter(|value| !value.is_null());
        if let Some(key) = [CONVERSATION, PARENT, REASONING]
            .into_iter()
            .find(|key| own(key).is_some_and(|name| name.as_str().is_none()))
        {
            return Err(format!("`{key}` must be a string"));
        }
        let messages = match own(USER_MESSAGES) {
            Some(list) => list.items().map(Json::as_str).collect::<Option<_>>().filter(|_| list.is_array()),
            None => Some(Vec::new()),
        };
        let messages = messages.ok_or_else(|| format!("`{USER_MESSAGES}` must be a list of strings"))?;
        let confidence = own(CONFIDENCE).map(|given| {
            let number = given.to_value().as_f64().filter(|number| (0.0..=1.0).contains(number));
            number.ok_or_else(|| format!("`{CONFIDENCE}` must be a number from 0 to 1"))
        });
        let dialect = match (own(PROTOCOL_VERSION), params.get("task")) {
            (Some(_), _) => Dialect::Stateless,
            (None, Some(task)) if task.is_object() => Dialect::Task,
            _ => Dialect::Session,
        };
        Ok(Self {
            id: id.clone(),
            json,
            params,
            meta,
            tool,
            arguments: arguments.into(),
            speaker: relay.speaker(visitor, meta),
            parent: own(PARENT).and_then(Json::as_str).filter(|it| !it.is_empty()).map(|it| relay.conversation(it)),
            reason,
            confidence: confidence.transpose()?,
            messages,
            dialect,
            edits,
        })
    }

    pub(super) fn request<'a>(&'a self, relay: &'a Relay) -> Request<'a> {
        let name = |key| self.meta.and_then(|meta| meta.text(key)).filter(|name| !name.is_empty());
        let party = Party { parent: self.parent.as_deref(), ..self.speaker.party(&relay.host) };
        let request = Request::new(party, &relay.server, self.tool, &self.arguments);
        let (reasoning, confidence) = (name(REASONING), self.confidence);
        let visitor = self.speaker.visitor.as_deref();
        Request {
            reason: self.reason.as_deref(),
            reasoning,
            confidence,
            messages: &self.messages,
            vouches: self.messages.is_empty() || visitor.is_none_or(Visitor::vouches),
            traceparent: name("traceparent").or_else(|| visitor?.traceparent()),
            ..request
        }
    }

    /// For the messages that the relay sends because of this call.
    pub(super) fn context(&self) -> Context<'_> {
        Context { visitor: self.speaker.visitor.as_ref(), during: Some(&self.id), is_streamed: false }
    }
}

/// A call that is handed to another thread.
pub(super) struct Parked {
    id: Id,
    source: String,
    visitor: Option<Arc<dyn Visitor>>,
}

impl Parked {
    pub(super) fn of(call: &ToolCall<'_>) -> Self {
        Self { id: call.id.clone(), source: call.json.source().into(), visitor: call.speaker.visitor.clone() }
    }

    /// It was read once already, so reading it again cannot fail.
    pub(super) fn resume(self, relay: &Relay, work: impl FnOnce(ToolCall<'_>, &mut Route<'_>)) {
        if let Ok(document) = Document::parse(self.source.as_bytes(), usize::MAX)
            && let Ok(call) = ToolCall::read(relay, document.root(), &self.id, self.visitor.as_ref())
        {
            let context = Context { visitor: self.visitor.as_ref(), ..Context::default() };
            let route = &mut Route::single(relay, Side::Client, None).within(context);
            relay.contain(Side::Client, self.source.as_bytes(), || work(call, route));
        }
    }
}
