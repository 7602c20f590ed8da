//! Provenance and data flow: who chose a call's values, and what data leaves.

use callgate_detect::content::Scan;
use serde::{Deserialize, Serialize};

use crate::event::{Event, Seq};
use crate::reach::Reach;
use crate::{Case, Finding, Key, Rule};

pub const RULES: &[&Rule] = &[];

/// Where the values of a conversation came from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Memory {}

impl Memory {
    pub fn absorb(&mut self, _seq: Seq, _event: &Event) {}

    /// Takes on the taint of `other` and none of its vouching.
    pub fn inherit(&mut self, _other: &Memory) {}

    /// Whether the user typed `value` or a person approved it.
    pub fn vouches_for(&self, _key: &Key, _value: &str) -> bool {
        false
    }
}

/// The resource that a result comes from.
#[derive(Debug, Clone, Default)]
pub struct Origin {}

impl Origin {
    /// For text that answers no call: a resource, a prompt or a sampling request.
    pub fn of_server(_server: &str, _resource: &str, _settings: &callgate_policy::settings::flow::Flow) -> Self {
        Self {}
    }
}

/// Checks a call. Returns the fingerprints for its event, and the origin of its result.
pub fn check(_case: &Case<'_>, _reach: &Reach, _findings: &mut Vec<Finding>) -> (Vec<u8>, Origin) {
    (Vec::new(), Origin {})
}

/// The fingerprints for a message to the agent, from its unmasked `text`.
pub fn request_prints(_key: &Key, _text: &str, _vouches: bool) -> Vec<u8> {
    Vec::new()
}

/// The values in a result. It does not depend on the scan, so that the two can run side by side.
#[derive(Debug)]
pub struct Reading {}

impl Reading {
    /// `texts` are the result's text blocks, and its structured content as JSON text.
    pub fn of(_key: &Key, _origin: &Origin, _texts: &[&str]) -> Self {
        Self {}
    }

    /// The fingerprints for the result's event. `scans` has one entry for each of the `texts`.
    pub fn into_prints(self, _key: &Key, _origin: &Origin, _texts: &[&str], _scans: &[Scan]) -> Vec<u8> {
        Vec::new()
    }
}
