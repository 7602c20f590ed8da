//! The decision on one call.

use callgate_policy::{Policy, Verdict};

use crate::event::{CallRecord, Seq};
use crate::reach::Reach;
use crate::{Call, Case, Charge, Conversation, Facts, Finding, Inquiry, Key, Lifted, Need, Rule, Standing, Tool};
use crate::{approvals, breaker, declared, definitions, flow, guards, judge, screen, sequences, trust};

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
    /// The values that name the records which the call is about.
    pub targets: Vec<String>,
    /// The unanswered question that already asks about exactly this.
    pub open_question: Option<Seq>,
    /// The judge is due and has not been heard. This tells it where the call's values came from.
    pub for_judge: Option<Vec<String>>,
}

/// What a decision rests on, besides the call.
#[derive(Clone, Copy)]
pub struct Grounds<'a> {
    pub policy: &'a Policy,
    /// A second policy that the call must pass as well, and the tool under it.
    pub tightening: Option<(&'a Policy, &'a Tool)>,
    pub key: &'a Key,
    pub conversation: &'a Conversation,
    pub standing: &'a Standing,
    pub facts: &'a Facts,
    /// Findings from outside the engine, such as a changed pin. They are lifted like any other.
    pub given: &'a [Finding],
}

/// What the log knows of a call that is decided again.
#[derive(Clone, Copy)]
pub struct Precedent<'a> {
    pub digest: &'a str,
    /// Groups of rules whose findings are all among the given ones, because they saw what the log has masked.
    pub settled: &'a [&'a str],
}

impl Precedent<'_> {
    pub fn settles(&self, finding: &Finding) -> bool {
        finding.rule.split_once('.').is_some_and(|(group, _)| self.settled.contains(&group))
    }
}

/// Runs every check on `call`. The strictest finding wins.
pub fn decide(grounds: Grounds<'_>, call: Call<'_>) -> Outcome {
    hear(grounds, call, None)
}

/// As [`decide`], for a recorded call. The log has its arguments and facts, so they are left out.
pub fn decide_again(grounds: Grounds<'_>, call: Call<'_>, precedent: Precedent<'_>) -> Outcome {
    hear(grounds, call, Some(precedent))
}

fn hear(grounds: Grounds<'_>, call: Call<'_>, recorded: Option<Precedent<'_>>) -> Outcome {
    let Grounds { policy, tightening, key, conversation, standing, facts, given } = grounds;
    let (mut inquiry, digest) = (Inquiry::new(facts), recorded.map_or_else(|| call.digest(key), |it| it.digest.into()));
    let known = Precedent { digest: &digest, settled: recorded.map_or(&[], |it| it.settled) };
    let arguments = call.tool.profile.arguments(call.arguments);
    let case = Case { call, arguments: &arguments, conversation, policy, key };
    let Some(Examined { mut findings, mut spending, reach, prints, origin, marks, mut score }) =
        examine(&case, known, standing, given, &mut inquiry)
    else {
        return Outcome::Needs(inquiry.into_needs());
    };
    if let Some((policy, tool)) = tightening {
        let arguments = tool.profile.arguments(call.arguments);
        let case = Case { call: Call { tool, ..call }, arguments: &arguments, policy, ..case };
        let settled: Vec<_> = given.iter().filter(|finding| known.settles(finding)).cloned().collect();
        let Some(stricter) = examine(&case, known, standing, &settled, &mut inquiry) else {
            return Outcome::Needs(inquiry.into_needs());
        };
        Finding::merge(&mut findings, stricter.findings);
        spending.merge(stricter.spending, grounds.policy);
    }

    let question = conversation.questions.about(&digest).filter(|question| question.is_live(call.at));
    let approval = question.filter(|question| question.approved == Some(true));
    let settle = |findings: &mut [Finding]| {
        for finding in findings.iter_mut() {
            finding.rewrite(|text| without_credentials(&case, text));
            finding.mask(key);
            finding.lifted = finding.lifted.or_else(|| match finding.verdict {
                Verdict::Allow => None,
                Verdict::Challenge if call.reason.is_some() => Some(Lifted::ReasonGiven),
                Verdict::Challenge | Verdict::Ask
                    if approval.is_some_and(|approval| trust::is_own(finding) || approval.shows(finding)) =>
                {
                    Some(Lifted::Approved)
                }
                _ => standing.lifts(&call, finding),
            });
        }
    };
    settle(&mut findings);
    findings.extend(standing.stopped.as_ref().map(crate::Stop::finding));

    // A name lookup can itself carry data out, so only a call that is otherwise clean gets one.
    let mut is_looked_up = false;
    let mut look_up = |findings: &mut Vec<Finding>| {
        if !is_looked_up && strictest(findings) == Verdict::Allow {
            let settled = findings.len();
            guards::check_addresses(&case, &reach, &mut inquiry, findings);
            declared::lift(&call.tool.policy, &mut findings[settled..]);
            settle(&mut findings[settled..]);
            is_looked_up = true;
        }
    };
    look_up(&mut findings);
    let is_judged = judge::is_due(&case, score.as_ref(), question, &findings);
    let judgement = is_judged.then(|| facts.judgement()).flatten();
    if let Some(judgement) = judgement {
        let settled = findings.len();
        judge::weigh(&case, judgement, question, &mut findings);
        declared::lift(&call.tool.policy, &mut findings[settled..]);
        settle(&mut findings[settled..]);
        // A call that the judge has cleared is clean only now.
        look_up(&mut findings);
    }
    if !inquiry.is_settled() {
        return Outcome::Needs(inquiry.into_needs());
    }

    if strictest(&findings) <= Verdict::Ask {
        approvals::demand_second_person(&grounds, &case, question, approval, &mut findings);
        judge::defer_to_second_person(&mut findings);
    }

    let verdict = strictest(&findings);
    let expiry_seconds = (verdict == Verdict::Ask).then(|| approvals::expiry_seconds(&case, &findings));
    let open_question = question.filter(|question| {
        verdict == Verdict::Ask
            && question.approved.is_none()
            && findings
                .iter()
                .all(|finding| question.shows(finding) || (trust::is_own(finding) && finding.verdict < Verdict::Ask))
    });
    for doubt in score.iter_mut().flat_map(|score| &mut score.doubts) {
        doubt.text = screen::mask_text(key, &without_credentials(&case, &doubt.text)).into_owned();
    }
    let reasoning = call.reasoning.map(|reasoning| {
        trust::kept_reasoning(&screen::mask_request(key, &without_credentials(&case, reasoning))).to_owned()
    });
    let is_low = findings.iter().any(trust::is_own);
    let record = CallRecord {
        server: call.tool.server.clone(),
        tool: screen::mask_text(key, &call.tool.name).into_owned(),
        tier: call.tool.profile.tier,
        effect: call.tool.profile.effect,
        risk: call.tool.policy.risk,
        user: call.caller.user.clone(),
        arguments: if recorded.is_none() { screen::mask_arguments(&case) } else { serde_json::Value::Null },
        digest,
        verdict,
        findings,
        facts: if recorded.is_none() { facts.masked(key).abridged(score.as_ref(), is_low) } else { Facts::default() },
        circumstances: Default::default(),
        tally: spending.tally,
        marks,
        reason: call.reason.map(|reason| screen::mask_request(key, reason).into_owned()),
        approval: approval.filter(|_| verdict == Verdict::Allow).map(|approval| approval.seq),
        expiry_seconds,
        host_id: None,
        cumulative: breaker::is_cumulative(&case),
        trust: score,
        judge: judgement.cloned(),
        reasoning,
        confidence: call.confidence.filter(|confidence| confidence.is_finite()),
        micros: 0,
        traceparent: None,
        service: call.caller.service.clone(),
    };
    let open_question = open_question.map(|question| question.seq);
    let for_judge = (is_judged && judgement.is_none() && verdict <= Verdict::Ask).then(|| flow::sources(&case));
    let (charges, targets) = (spending.charges, crate::reach::targets(&arguments));
    Outcome::Decided(Decision { record, charges, prints, origin, reach, targets, open_question, for_judge })
}

/// What the checks make of a call under one policy.
struct Examined {
    findings: Vec<Finding>,
    spending: declared::Spending,
    reach: Reach,
    prints: Vec<u8>,
    origin: flow::Origin,
    marks: sequences::Marks,
    score: Option<trust::Score>,
}

/// `None` if `inquiry` is left with open questions.
fn examine(
    case: &Case<'_>,
    known: Precedent<'_>,
    standing: &Standing,
    given: &[Finding],
    inquiry: &mut Inquiry<'_>,
) -> Option<Examined> {
    let (mut findings, digest) = (given.to_vec(), known.digest);
    let spending = declared::check(case, inquiry, &mut findings);
    let reach = guards::check(case, inquiry, &mut findings);
    if !inquiry.is_settled() {
        return None;
    }
    screen::check_outgoing(case, &reach, &mut findings);
    let (prints, origin) = flow::check(case, &reach, &mut findings);
    let marks = sequences::check(case, &reach, &mut findings);
    findings.extract_if(given.len().., |finding| known.settles(finding)).for_each(drop);
    breaker::check(case, digest, &mut findings);
    declared::lift(&case.call.tool.policy, &mut findings);
    let ruled = findings.len();
    let score = trust::check(case, digest, &standing.trust, inquiry, &mut findings);
    declared::lift(&case.call.tool.policy, &mut findings[ruled..]);
    inquiry.is_settled().then_some(Examined { findings, spending, reach, prints, origin, marks, score })
}

/// A finding may quote a password, which has no shape for masking to know it by.
fn without_credentials(case: &Case<'_>, text: &str) -> String {
    const SHORTEST: usize = 4;
    let credentials = screen::credential_values(case).into_iter().filter(|value| value.len() >= SHORTEST).take(16);
    credentials.fold(text.into(), |text, credential| text.replace(credential, "(a credential)"))
}

/// The verdict that `findings` impose together.
pub fn strictest(findings: &[Finding]) -> Verdict {
    findings.iter().map(Finding::enforced).max().unwrap_or(Verdict::Allow)
}

/// Every built-in rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let guards = [guards::RULES, guards::shell::RULES];
    let others =
        [flow::RULES, sequences::RULES, breaker::RULES, screen::RULES, definitions::RULES, crate::integrity::RULES];
    [declared::RULES, approvals::RULES, crate::conduct::RULES, trust::RULES, judge::RULES]
        .into_iter()
        .chain(guards)
        .chain(others)
        .flatten()
        .copied()
}
