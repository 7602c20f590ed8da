//! The entries of the audit log. Their JSON form is a stored format: fields may be added, never changed.

use std::fmt;

use callgate_policy::{Effect, Tier, Verdict};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{Facts, Finding};

/// Milliseconds since the Unix epoch.
pub type Timestamp = i64;

/// An event's position in its conversation, from 1.
pub type Seq = u64;

/// One thing that happened in a conversation. No field holds a secret.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub at: Timestamp,
    pub body: Body,
    /// Keyed fingerprints of the values that the event brought into the conversation; see [`crate::flow`].
    pub prints: Vec<u8>,
}

impl Event {
    /// The size of the parts that can be large.
    pub fn bytes(&self) -> usize {
        let texts = match &self.body {
            Body::Request(request) => request.text.len(),
            Body::Call(call) => value_bytes(&call.arguments),
            Body::Result(result) => result.texts.iter().map(String::len).sum(),
            _ => 0,
        };
        texts + self.prints.len()
    }
}

fn value_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| size_of::<Value>() + value_bytes(item)).sum(),
        Value::Object(members) => members.values().map(|member| size_of::<Value>() + value_bytes(member)).sum(),
        _ => 0,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", tag = "event", rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "the large variant is the common one")]
pub enum Body {
    Request(Request),
    Call(CallRecord),
    Result(ResultRecord),
    Answer(Answer),
    /// A message from the client that could not be read.
    Malformed {
        cause: String,
    },
    /// Another conversation handed work to this one. Its taint is inherited, and none of its vouching.
    Delegated {
        from: String,
    },
    /// Calls of this conversation cannot be told from those of another, whose taint is therefore inherited.
    Adjoined {
        with: String,
    },
    /// Earlier events are gone or unreadable, so nothing about a value's origin can be ruled out.
    Forgotten {
        cause: String,
    },
    /// A hook saw the agent make a call that a wrapped server will decide, which tells that server whose call it is.
    Announced {
        digest: String,
    },
    /// An unnamed conversation was idle for so long that its counters start afresh.
    Idle,
    /// A person lifted a quarantine.
    Released {
        by: String,
    },
    /// A person ended the conversation; whatever follows starts afresh.
    Ended {
        by: String,
    },
    /// A person decided something that holds for every conversation.
    Order {
        order: Order,
        by: String,
    },
    /// The tombstone of an erased conversation.
    Erased {
        conversation: i64,
        events: u64,
        last_hash: String,
        cause: String,
    },
}

impl Body {
    pub fn findings(&self) -> &[Finding] {
        match self {
            Self::Call(CallRecord { findings, .. }) | Self::Result(ResultRecord { findings, .. }) => findings,
            _ => &[],
        }
    }
}

impl Serialize for Body {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, output)
    }
}

/// The derived code buffers a whole event to find its tag. We write the tag first, so the common kinds need no buffer.
impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct TagFirst;
        impl<'de> Visitor<'de> for TagFirst {
            type Value = Body;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an event")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Body, A::Error> {
                let (key, tag): (String, Value) = map.next_entry()?.ok_or_else(|| Error::missing_field("event"))?;
                let rest = MapAccessDeserializer::new(map);
                match (key.as_str(), tag.as_str()) {
                    ("event", Some("request")) => Request::deserialize(rest).map(Body::Request),
                    ("event", Some("call")) => CallRecord::deserialize(rest).map(Body::Call),
                    ("event", Some("result")) => ResultRecord::deserialize(rest).map(Body::Result),
                    _ => {
                        let members = [(key, tag)].into_iter().chain(Map::deserialize(rest)?);
                        Body::deserialize(Value::Object(members.collect())).map_err(Error::custom)
                    }
                }
            }
        }
        input.deserialize_map(TagFirst)
    }
}

/// A standing decision by a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// Do not ask about this destination for this tool again.
    Remember(Remembered),
    Forget(Remembered),
    /// Record findings without enforcing them until this time.
    Pause {
        until: Timestamp,
    },
    /// Refuse every call until `Resume`.
    Stop {
        reason: String,
    },
    Resume,
    /// A project's policy file with this content may loosen the user's.
    Trust {
        file: String,
        digest: String,
    },
    /// These definitions of a server were accepted.
    Pin {
        server: String,
        items: Vec<String>,
    },
    /// What a person thinks of the decision on the call with this id.
    Label {
        call: i64,
        label: Label,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        note: String,
    },
    Score(crate::trust::Order),
}

/// A person's judgement of a decision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Label {
    /// The call was fine, and should not have been held.
    FalseAlarm,
    /// The call should have been held.
    Miss,
    Correct,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A destination that one user's tool may use without a question.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Remembered {
    pub user: String,
    pub server: String,
    pub tool: String,
    pub destination: String,
}

/// A message to the agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// With secrets masked.
    pub text: String,
    /// The user wrote it. A machine-written prompt vouches for nothing.
    pub vouches: bool,
    /// Tells a message that a client repeats from a new one.
    #[serde(default)]
    pub digest: u64,
}

/// A call and the decision on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    pub server: String,
    pub tool: String,
    pub tier: Tier,
    pub effect: Effect,
    /// How the policy rates the tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk: Option<callgate_policy::language::Risk>,
    pub user: String,
    /// With secrets masked.
    pub arguments: Value,
    /// Identifies the exact call: a keyed hash of server, tool and unmasked arguments.
    pub digest: String,
    /// `Allow` means that the call was forwarded.
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Facts::is_empty")]
    pub facts: Facts,
    /// What the policy's budgets and sequence rules count it as.
    #[serde(default, skip_serializing_if = "crate::declared::Tally::is_empty")]
    pub tally: crate::declared::Tally,
    /// What the built-in sequence rules remember of it.
    #[serde(default, skip_serializing_if = "crate::sequences::Marks::is_empty")]
    pub marks: crate::sequences::Marks,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The question whose approval this call spent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Seq>,
    /// For an `ask`: the seconds for which it can be answered, and then for which the approval can be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry_seconds: Option<u32>,
    /// The host's own id for the call, by which a hook that fires twice is recognised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_id: Option<String>,
    /// Making the same call again would repeat its effect on someone else: a second mail, a second payment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cumulative: bool,
    /// What deciding it again takes.
    #[serde(default, skip_serializing_if = "crate::circumstances::Circumstances::is_empty")]
    pub circumstances: crate::circumstances::Circumstances,
    /// `None` if the call was not scored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust: Option<crate::trust::Score>,
    /// `None` if the judge was not consulted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<crate::judge::Judgement>,
    /// What the agent said on its way to the call, with secrets masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// How sure the agent said it was, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// How long the decision took. 0 if that is not known.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub micros: u32,
    /// The W3C trace context that the client sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// The service that called on the user's behalf.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl CallRecord {
    /// Turns the record of `question` into that of the call which its approval lets run.
    pub fn approve(&mut self, question: Seq) {
        (self.verdict, self.approval, self.expiry_seconds) = (Verdict::Allow, Some(question), None);
        for finding in self.findings.iter_mut().filter(|finding| finding.enforced() > Verdict::Allow) {
            finding.lifted = Some(crate::Lifted::Approved);
        }
    }
}

/// Something that a server gave to the agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ResultRecord {
    /// The call that it answers. Resources, prompts and sampling requests answer none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Seq>,
    pub server: String,
    /// The tool, or else the MCP method.
    pub source: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// The size of its text.
    pub bytes: u64,
    /// The time that screening it took, in microseconds. 0 is unknown.
    #[serde(default)]
    pub micros: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The kinds of personal data in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Its masked text, if the policy keeps results.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub texts: Vec<String>,
    /// What a local server really did.
    #[serde(default, skip_serializing_if = "crate::conduct::Conduct::is_empty")]
    pub conduct: crate::conduct::Conduct,
}

/// A person's answer to a call whose verdict was `ask`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub question: Seq,
    pub approved: bool,
    /// Who answered, and where.
    pub by: String,
    /// It is an authenticated approver's no, which the caller cannot overrule.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub veto: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_reads_the_same_wherever_its_tag_stands() {
        for stored in [
            r#"{"event":"request","text":"Hello","vouches":true,"digest":18446744073709551615}"#,
            r#"{"event":"call","server":"s","tool":"t","tier":"read-internal","effect":"read","user":"u","arguments":{"event":"result","n":0.1},"digest":"d","verdict":"allow"}"#,
            r#"{"event":"result","call":1,"server":"s","source":"t","bytes":3,"micros":0}"#,
            r#"{"event":"order","order":{"pause":{"until":-1}},"by":"ada"}"#,
            r#"{"event":"idle"}"#,
        ] {
            let body: Body = serde_json::from_str(stored).unwrap();
            assert_eq!(serde_json::to_string(&body).unwrap(), stored);
            let members: Map<_, _> = serde_json::from_str(stored).unwrap();
            assert_eq!(serde_json::from_value::<Body>(members.into_iter().rev().collect()).unwrap(), body);
        }
        for damaged in ["{}", "[]", r#"{"event":"call"}"#, r#"{"event":"other"}"#, r#"{"kind":"idle"}"#] {
            assert!(serde_json::from_str::<Body>(damaged).is_err(), "{damaged}");
        }
    }
}
