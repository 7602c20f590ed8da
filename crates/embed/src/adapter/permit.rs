//! A call that may run, and the way of its result.

use std::borrow::Cow;
use std::sync::Arc;

use callgate_engine::screen::Part;
use callgate_gate::{GateError, Output, Ticket};
use parking_lot::Mutex;
use serde_json::Value;

use super::call::within_limits;
use super::source::source_of;
use super::{Keyring, Server};
use crate::{CallError, Conversation, Error, Refusal, Untrusted};

/// Leave to run one call. Screening its result uses it up.
#[must_use]
pub struct Permit {
    /// The arguments to run with in place of the agent's, if masked secrets were put back in them.
    pub restored: Option<Value>,
    pub(super) ticket: Ticket,
    pub(super) keyring: Arc<Keyring>,
}

impl Permit {
    pub(super) fn new(conversation: &Conversation, server: &Server, ticket: Ticket, restored: Option<Value>) -> Self {
        let keyring = Keyring { conversation: conversation.clone(), server: server.clone(), lent: Mutex::default() };
        Self { restored, ticket, keyring: Arc::new(keyring) }
    }

    /// As [`Checked::credential`](crate::Checked::credential).
    pub fn credential(&self, name: &str) -> Result<String, Error> {
        self.keyring.fetch(name)
    }

    /// Takes a secret that the tool got some other way out of the result.
    pub fn conceal(&self, name: &str, secret: &str) {
        self.keyring.lent.lock().push((name.into(), secret.into()));
    }

    /// Screens and records the result. Returns, for each of its `parts`, what to deliver instead if it must change.
    pub fn finish(self, parts: &[Value], failed: bool) -> Result<Vec<Option<Value>>, Refusal> {
        self.admit(parts)?;
        let mut changed: Vec<_> = parts.iter().map(|part| self.keyring.remove_from(part)).collect();
        let values = || parts.iter().zip(&changed).map(|(part, changed)| changed.as_ref().unwrap_or(part));
        let texts: Vec<_> = values().map(|it| it.as_str().map_or_else(|| source_of(it).into(), Cow::from)).collect();
        let parts: Vec<_> = values().zip(&texts).map(|(value, text)| Part { text, json: !value.is_string() }).collect();
        let output = Output { parts: &parts, failed, ..Output::default() };
        let screened = self.screen(|gate| gate.screen(&self.ticket, output))?;
        let forms: Vec<_> = parts.iter().map(|part| part.json).collect();
        for ((changed, text), is_json) in changed.iter_mut().zip(screened).zip(forms) {
            let Some(text) = text else { continue };
            *changed = Some(is_json.then(|| serde_json::from_str(&text).ok()).flatten().unwrap_or(Value::String(text)));
        }
        Ok(changed)
    }

    /// Screens and records the message with which the tool failed.
    pub fn fail(self, message: String) -> CallError {
        match self.finish(&[message.as_str().into()], true).map(|mut changed| changed.pop().flatten()) {
            Ok(Some(Value::String(changed))) => CallError::Failed(Untrusted::new(changed)),
            Ok(_) => CallError::Failed(Untrusted::new(message)),
            Err(refusal) => refusal.into(),
        }
    }

    pub(crate) fn keyring(&self) -> Arc<Keyring> {
        self.keyring.clone()
    }

    pub(super) fn admit(&self, parts: &[Value]) -> Result<(), Refusal> {
        let conversation = &self.keyring.conversation;
        let admitted = conversation.party().and_then(|_| {
            within_limits(parts, &conversation.core().policy().settings.limits).map_err(GateError::Inapplicable)
        });
        admitted.map_err(|cause| Refusal::failure(cause, true))
    }

    pub(super) fn screen<T>(
        &self,
        screen: impl FnOnce(&callgate_gate::Gate) -> Result<T, callgate_gate::Refusal>,
    ) -> Result<T, Refusal> {
        let (conversation, gate) = (&self.keyring.conversation, self.keyring.conversation.core());
        let screened = conversation.contain(|| screen(gate)).map_err(|refusal| Refusal { ran: true, ..refusal })?;
        screened.map_err(|refusal| Refusal::of(refusal, gate))
    }
}
