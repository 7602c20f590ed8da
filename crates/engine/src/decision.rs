//! The decision on one call.

use callgate_policy::{Policy, Verdict};

use crate::{Call, Case, Charge, Conversation, Facts, Finding, Inquiry, Key, Need, Rule};
use crate::{declared, definitions, flow, guards, screen, sequences};

pub enum Outcome {
    Decided(Decision),
    /// Fetch these and decide again.
    Needs(Vec<Need>),
}

#[derive(Debug)]
pub struct Decision {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    pub charges: Vec<Charge>,
    pub tally: declared::Tally,
    pub marks: sequences::Marks,
    /// The fingerprints for the call's event.
    pub prints: Vec<u8>,
    /// What [`flow::Reading`] needs to know of this call when its result arrives.
    pub origin: flow::Origin,
}

/// Runs every check on `call`. The strictest finding wins.
pub fn decide(policy: &Policy, key: &Key, conversation: &Conversation, call: Call<'_>, facts: &Facts) -> Outcome {
    let arguments = call.tool.profile.arguments(call.arguments);
    let case = Case { call, arguments: &arguments, conversation, policy, key };
    let (mut inquiry, mut findings) = (Inquiry::new(facts), Vec::new());

    let spending = declared::check(&case, &mut inquiry, &mut findings);
    let reach = guards::check(&case, &mut inquiry, &mut findings);
    if !inquiry.is_settled() {
        return Outcome::Needs(inquiry.into_needs());
    }
    screen::check_outgoing(&case, &reach, &mut findings);
    let (prints, origin) = flow::check(&case, &reach, &mut findings);
    let marks = sequences::check(&case, &reach, &mut findings);
    declared::lift(&call.tool.policy, &mut findings);

    // A name lookup can itself carry data out, so only a call that is otherwise clean gets one.
    if strictest(&findings) == Verdict::Allow {
        guards::check_addresses(&case, &reach, &mut inquiry, &mut findings);
        if !inquiry.is_settled() {
            return Outcome::Needs(inquiry.into_needs());
        }
        declared::lift(&call.tool.policy, &mut findings);
    }
    let declared::Spending { tally, charges } = spending;
    Outcome::Decided(Decision { verdict: strictest(&findings), findings, charges, tally, marks, prints, origin })
}

fn strictest(findings: &[Finding]) -> Verdict {
    findings.iter().map(Finding::enforced).max().unwrap_or(Verdict::Allow)
}

/// Every built-in rule.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    [
        declared::RULES,
        guards::RULES,
        guards::shell::RULES,
        flow::RULES,
        sequences::RULES,
        screen::RULES,
        definitions::RULES,
    ]
    .into_iter()
    .flatten()
    .copied()
}
