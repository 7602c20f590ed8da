//! Questions to a person, and the single use of each approval.

use callgate_policy::Verdict;
use serde::{Deserialize, Serialize};

use crate::event::{Body, Event, Seq};
use crate::{Finding, Timestamp};

/// The oldest question is dropped past this many. Its call is then asked about again.
const MOST_QUESTIONS: usize = 1024;

/// A call whose verdict was `ask` and that has not run yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub seq: Seq,
    digest: String,
    /// The rule and value of each finding that the person is shown.
    shown: Vec<(String, Option<String>)>,
    /// When it was asked or, later, answered.
    since: Timestamp,
    expiry_seconds: u32,
    pub approved: Option<bool>,
}

impl Question {
    /// A clock that was set back does not stretch the time either.
    pub fn is_live(&self, now: Timestamp) -> bool {
        now.abs_diff(self.since) < u64::from(self.expiry_seconds) * 1000
    }

    /// Whether the person was shown `finding`. A retry that brings a new finding is a new question.
    pub(crate) fn shows(&self, finding: &Finding) -> bool {
        self.shown.iter().any(|(rule, value)| *rule == finding.rule && *value == finding.value)
    }

    /// The values that the person was asked about.
    pub(crate) fn values(&self) -> impl Iterator<Item = &String> {
        self.shown.iter().filter_map(|(_, value)| value.as_ref())
    }
}

/// The questions of one conversation, at most one for each exact call.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Questions(Vec<Question>);

impl Questions {
    pub fn get(&self, seq: Seq) -> Option<&Question> {
        self.0.iter().find(|question| question.seq == seq)
    }

    pub fn about(&self, digest: &str) -> Option<&Question> {
        self.0.iter().find(|question| question.digest == digest)
    }

    pub(crate) fn absorb(&mut self, seq: Seq, event: &Event) {
        match &event.body {
            Body::Call(call) if call.verdict == Verdict::Ask => {
                self.0.retain(|question| question.digest != call.digest);
                if self.0.len() == MOST_QUESTIONS {
                    self.0.remove(0);
                }
                let shown = call.findings.iter().map(|finding| (finding.rule.clone(), finding.value.clone())).collect();
                let (digest, expiry_seconds) = (call.digest.clone(), call.expiry_seconds.unwrap_or_default());
                self.0.push(Question { seq, digest, shown, since: event.at, expiry_seconds, approved: None });
            }
            Body::Call(call) if call.verdict == Verdict::Allow => {
                self.0.retain(|question| question.digest != call.digest);
            }
            Body::Answer(answer) => {
                if let Some(question) = self.0.iter_mut().find(|question| question.seq == answer.question) {
                    (question.approved, question.since) = (Some(answer.approved), event.at);
                }
            }
            _ => {}
        }
    }
}
