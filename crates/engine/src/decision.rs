//! The decision on one call.

use callgate_policy::{Policy, Verdict};

use crate::event::{Body, CallRecord, Seq};
use crate::reach::Reach;
use crate::{Call, Case, Charge, Conversation, Event, Facts, Finding, Inquiry, Key, Lifted, Need, Rule, Standing};
use crate::{breaker, declared, definitions, flow, guards, screen, sequences};

#[expect(clippy::large_enum_variant, reason = "the large variant is the common one")]
pub enum Outcome {
    Decided(Decision),
    /// Fetch these and decide again.
    Needs(Vec<Need>),
}

/// The verdict on a call, and all that recording and running it takes.
#[derive(Debug)]
pub struct Decision {
    pub record: CallRecord,
    /// What the call costs if it runs.
    pub charges: Vec<Charge>,
    /// The fingerprints for the call's event.
    pub prints: Vec<u8>,
    /// What [`flow::Reading`] needs to know of this call when its result arrives.
    pub origin: flow::Origin,
    pub reach: Reach,
    /// The unanswered question that already asks about exactly this.
    pub open_question: Option<Seq>,
}

/// What a decision rests on, besides the call.
#[derive(Clone, Copy)]
pub struct Grounds<'a> {
    pub policy: &'a Policy,
    pub key: &'a Key,
    pub conversation: &'a Conversation,
    pub standing: &'a Standing,
    pub facts: &'a Facts,
    /// Findings from outside the engine, such as a changed pin. They are lifted like any other.
    pub given: &'a [Finding],
}

/// Runs every check on `call`. The strictest finding wins.
pub fn decide(grounds: Grounds<'_>, call: Call<'_>) -> Outcome {
    let Grounds { policy, key, conversation, standing, facts, given } = grounds;
    let arguments = call.tool.profile.arguments(call.arguments);
    let case = Case { call, arguments: &arguments, conversation, policy, key };
    let (mut inquiry, mut findings) = (Inquiry::new(facts), given.to_vec());

    let declared::Spending { tally, charges } = declared::check(&case, &mut inquiry, &mut findings);
    let reach = guards::check(&case, &mut inquiry, &mut findings);
    if !inquiry.is_settled() {
        return Outcome::Needs(inquiry.into_needs());
    }
    screen::check_outgoing(&case, &reach, &mut findings);
    let (prints, origin) = flow::check(&case, &reach, &mut findings);
    let marks = sequences::check(&case, &reach, &mut findings);
    let digest = call.digest(key);
    breaker::check(&case, &digest, &mut findings);

    let question = conversation.questions.about(&digest);
    let question = question.filter(|question| question.is_live(call.at, policy.settings.approvals.expiry_seconds));
    let approval = question.filter(|question| question.approved == Some(true));
    let settle = |findings: &mut [Finding]| {
        declared::lift(&call.tool.policy, findings);
        for finding in findings.iter_mut() {
            mask(key, finding);
            finding.lifted = finding.lifted.or_else(|| match finding.verdict {
                Verdict::Allow => None,
                Verdict::Challenge if call.reason.is_some() => Some(Lifted::ReasonGiven),
                Verdict::Challenge | Verdict::Ask if approval.is_some_and(|approval| approval.shows(finding)) => {
                    Some(Lifted::Approved)
                }
                _ => standing.lifts(&call, finding),
            });
        }
    };
    settle(&mut findings);

    // A name lookup can itself carry data out, so only a call that is otherwise clean gets one.
    if strictest(&findings) == Verdict::Allow {
        let settled = findings.len();
        guards::check_addresses(&case, &reach, &mut inquiry, &mut findings);
        if !inquiry.is_settled() {
            return Outcome::Needs(inquiry.into_needs());
        }
        settle(&mut findings[settled..]);
    }

    let verdict = strictest(&findings);
    let open_question = question.filter(|question| {
        verdict == Verdict::Ask && question.approved.is_none() && findings.iter().all(|finding| question.shows(finding))
    });
    let record = CallRecord {
        server: call.tool.server.clone(),
        tool: screen::mask_text(key, &call.tool.name).into_owned(),
        tier: call.tool.profile.tier,
        effect: call.tool.profile.effect,
        user: call.caller.user.clone(),
        arguments: screen::mask_arguments(&case),
        digest,
        verdict,
        findings,
        facts: facts.clone(),
        tally,
        marks,
        reason: call.reason.map(|reason| screen::mask_text(key, reason).into_owned()),
        approval: approval.filter(|_| verdict == Verdict::Allow).map(|approval| approval.seq),
        host_id: None,
        cumulative: breaker::is_cumulative(&case),
    };
    let charges = if verdict == Verdict::Allow { charges } else { Vec::new() };
    let open_question = open_question.map(|question| question.seq);
    Outcome::Decided(Decision { record, charges, prints, origin, reach, open_question })
}

/// Findings quote arguments, and go to the log and the agent.
fn mask(key: &Key, finding: &mut Finding) {
    for text in [Some(&mut finding.message), finding.value.as_mut(), finding.remedy.as_mut()].into_iter().flatten() {
        *text = screen::mask_text(key, text).into_owned();
    }
}

/// The verdict that `findings` impose together.
pub fn strictest(findings: &[Finding]) -> Verdict {
    findings.iter().map(Finding::enforced).max().unwrap_or(Verdict::Allow)
}

impl Decision {
    /// The event that records this decision.
    pub fn into_event(self, at: crate::Timestamp) -> Event {
        Event { at, body: Body::Call(self.record), prints: self.prints }
    }
}

/// Every built-in rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let guards = [guards::RULES, guards::shell::RULES];
    let others =
        [flow::RULES, sequences::RULES, breaker::RULES, screen::RULES, definitions::RULES, crate::integrity::RULES];
    [declared::RULES].into_iter().chain(guards).chain(others).flatten().copied()
}
