//! One comparison of what a server offers with its pins.

use callgate_engine::text::excerpt;
use callgate_engine::{Finding, Key, declared, integrity, screen, strictest};
use callgate_policy::Verdict;
use callgate_store::Pin;
use serde_json::Value;

use crate::{Gate, Result, Server};

pub(super) struct Vetting<'a> {
    gate: &'a Gate,
    key: &'a Key,
    server: &'a Server,
    /// The items that are offered as they were accepted.
    unchanged: Vec<String>,
    new: Vec<Pin>,
}

/// A version of an item that is not accepted.
pub(super) struct Offer {
    item: String,
    digest: String,
    pub(super) content: Value,
    /// Another version is.
    pub(super) is_change: bool,
}

impl<'a> Vetting<'a> {
    pub(super) fn new(gate: &'a Gate, server: &'a Server) -> Result<Self> {
        Ok(Self { gate, key: gate.key()?, server, unchanged: Vec::new(), new: Vec::new() })
    }

    /// Returns what must be [judged](Self::judge), unless this very content is accepted.
    pub(super) fn compare(&mut self, item: String, content: Value) -> Result<Option<Offer>> {
        let digest = self.key.digest(&[], &content);
        let accepted = self.gate.with_log(|store| store.accepted_digests(&self.server.identity, &item))?;
        if accepted.contains(&digest) {
            self.unchanged.push(item);
            return Ok(None);
        }
        Ok(Some(Offer { item, digest, content, is_change: !accepted.is_empty() }))
    }

    /// `findings` are those of the scan.
    pub(super) fn judge(&mut self, mut findings: Vec<Finding>, offer: Offer) {
        let Offer { item, digest, content, is_change } = offer;
        findings.extend(match (item.as_str(), is_change) {
            (Pin::LAUNCH, true) => Some(integrity::LAUNCH_CHANGED.finding("Another version of the server is running.")),
            (Pin::PROGRAM, true) => {
                Some(integrity::LAUNCH_CHANGED.finding("Another program is running under this name."))
            }
            (Pin::LAUNCH | Pin::PROGRAM, false) => None,
            (_, true) => Some(integrity::DEFINITION_CHANGED.finding("It has changed since it was pinned.")),
            // What an upgrade adds is part of what the person accepts.
            (_, false) => self
                .server
                .withholds_all()
                .then(|| integrity::LAUNCH_CHANGED.finding("It comes with the changed server.")),
        });
        findings.iter_mut().for_each(|finding| finding.mask(self.key));
        // What only an exception or shadowing lets through is not accepted, so it is withheld once they are gone.
        let accepted = findings.iter().all(|finding| finding.verdict < Verdict::Ask);
        let (identity, server) = (self.server.identity.clone(), self.server.name.clone());
        let content = masked(self.key, &content);
        let mut pin = Pin { identity, server, item, digest, accepted, seen: self.gate.now(), content, findings };
        if !accepted {
            let policy = self.gate.policy().for_tool(&pin.server, pin.tool().unwrap_or_default());
            declared::lift(&policy, &mut pin.findings);
        }
        self.new.push(pin);
    }

    pub(super) fn save(self) -> Result<()> {
        let (mut state, mut newly_withheld) = (self.server.state.lock(), Vec::new());
        for item in &self.unchanged {
            state.withheld.remove(item);
        }
        for pin in &self.new {
            if strictest(&pin.findings) < Verdict::Ask {
                state.withheld.remove(&pin.item);
            } else if state.withheld.insert(pin.item.clone(), pin.digest.clone()).is_none() {
                newly_withheld.push(super::review::subject(pin));
            }
        }
        drop(state);
        if !newly_withheld.is_empty() {
            let (server, items) = (&self.server.name, newly_withheld.join(", "));
            let items = excerpt(&items, 300);
            self.gate.notify(&format!("withholding from `{server}`: {items}. Review with `callgate pin {server}`."));
        }
        if self.new.is_empty() { Ok(()) } else { self.gate.with_log(|store| store.save_pins(&self.new)) }
    }
}

/// Only the secrets themselves are masked. Masking a whole field for its name would hide text from the reviewer.
fn masked(key: &Key, value: &Value) -> Value {
    match value {
        Value::String(text) => screen::mask_text(key, text).into(),
        Value::Array(items) => items.iter().map(|item| masked(key, item)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (screen::mask_text(key, name), masked(key, member))).collect()
        }
        other => other.clone(),
    }
}
