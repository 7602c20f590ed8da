//! Questions to a person, and the single use of each approval.

use callgate_policy::Verdict;
use callgate_policy::language::{List, NamePattern};
use serde::{Deserialize, Serialize};

use crate::event::{Body, Event, Seq};
use crate::{Case, Finding, Grounds, Lifted, Rule, Timestamp, declared};

pub const RULES: &[&Rule] = &[&SECOND_PERSON, &crate::standing::STOPPED];

pub static SECOND_PERSON: Rule = Rule {
    name: "access.second-person",
    verdict: Verdict::Ask,
    summary: "An entry under `auth.second_person` matches the call, or an approver has rejected it before.",
    rationale: "Only an authenticated approver other than the caller can let it run. No form, terminal, pause or \
                remembered destination stands in for one.",
};

/// The oldest question is dropped past this many. Its call is then asked about again.
const MOST_QUESTIONS: usize = 1024;

/// Adds a finding for each demand for a second person. It runs last, because a demand can depend on any other finding.
pub(crate) fn demand_second_person(
    grounds: &Grounds<'_>,
    case: &Case<'_>,
    question: Option<&Question>,
    approval: Option<&Question>,
    findings: &mut Vec<Finding>,
) {
    // What a person has lifted still counts, or the caller could lift it and so need nobody else.
    let asks =
        |it: &&Finding| it.verdict == Verdict::Ask && !matches!(it.lifted, Some(Lifted::Exception | Lifted::Shadow));
    let mut demanded = Vec::new();
    for (policy, tool) in [(case.policy, case.call.tool)].into_iter().chain(grounds.tightening) {
        let first = demanded.len();
        for (name, demand) in &policy.settings.auth.second_person {
            if selects(&demand.server, [&tool.server])
                && selects(&demand.tool, [&tool.name])
                && selects(&demand.tag, &tool.policy.tags)
                && selects(&demand.rule, findings.iter().filter(asks).map(|finding| &finding.rule))
            {
                let message =
                    format!("The policy's `{name}` wants this call approved by someone other than its caller.");
                let remedy = format!("Narrow `auth.second_person.{name}` in the policy.");
                demanded.push(SECOND_PERSON.finding(message).about(name).with_remedy(remedy));
            }
        }
        declared::lift(&tool.policy, &mut demanded[first..]);
    }
    if question.is_some_and(|question| question.is_vetoed) && findings.iter().any(|finding| asks(&finding)) {
        demanded.push(SECOND_PERSON.finding("An approver has rejected this call, so only an approver can let it run."));
    }
    for mut finding in demanded {
        let is_approved = finding.verdict == Verdict::Ask && approval.is_some_and(|approval| approval.shows(&finding));
        finding.lifted = finding.lifted.or(is_approved.then_some(Lifted::Approved));
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
}

/// A key that is left out restricts nothing.
fn selects<'a>(patterns: &Option<List<NamePattern>>, names: impl IntoIterator<Item = &'a String>) -> bool {
    patterns.as_ref().is_none_or(|patterns| names.into_iter().any(|name| patterns.iter().any(|it| it.matches(name))))
}

/// How long a question lasts. An approver who is not at the agent's side needs longer.
pub(crate) fn expiry_seconds(case: &Case<'_>, findings: &[Finding]) -> u32 {
    let settings = &case.policy.settings;
    let is_far = case.call.caller.is_remote || findings.iter().any(|finding| finding.rule == SECOND_PERSON.name);
    if is_far { settings.auth.expiry_seconds } else { settings.approvals.expiry_seconds }
}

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
    /// An approver has rejected its call, now or when it was last asked about.
    pub is_vetoed: bool,
}

impl Question {
    /// A clock that was set back does not stretch the time either.
    pub fn is_live(&self, now: Timestamp) -> bool {
        now.abs_diff(self.since) < u64::from(self.expiry_seconds) * 1000
    }

    /// Until when it can be answered or, once it is, its approval used.
    pub fn expires_at(&self) -> Timestamp {
        self.since + Timestamp::from(self.expiry_seconds) * 1000
    }

    /// Whether the person was shown `finding`. A retry that brings a new finding is a new question.
    pub(crate) fn shows(&self, finding: &Finding) -> bool {
        self.shown.iter().any(|(rule, value)| *rule == finding.rule && *value == finding.value)
    }

    pub(crate) fn cites(&self, rules: &[&Rule]) -> bool {
        self.shown.iter().any(|(shown, _)| rules.iter().any(|rule| rule.name == shown))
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

    pub fn absorb(&mut self, seq: Seq, event: &Event) {
        match &event.body {
            Body::Call(call) if call.verdict == Verdict::Ask => {
                let is_vetoed = self.about(&call.digest).is_some_and(|last| last.is_vetoed && last.is_live(event.at));
                self.0.retain(|question| question.digest != call.digest);
                if self.0.len() == MOST_QUESTIONS {
                    self.0.remove(0);
                }
                let shown = call.findings.iter().map(|finding| (finding.rule.clone(), finding.value.clone())).collect();
                let (digest, expiry_seconds) = (call.digest.clone(), call.expiry_seconds.unwrap_or_default());
                self.0.push(Question {
                    seq,
                    digest,
                    shown,
                    since: event.at,
                    expiry_seconds,
                    approved: None,
                    is_vetoed,
                });
            }
            Body::Call(call) if call.verdict == Verdict::Allow => {
                self.0.retain(|question| question.digest != call.digest);
            }
            Body::Answer(answer) => {
                if let Some(question) = self.0.iter_mut().find(|question| question.seq == answer.question) {
                    (question.approved, question.since) = (Some(answer.approved), event.at);
                    question.is_vetoed |= answer.veto;
                }
            }
            _ => {}
        }
    }
}
