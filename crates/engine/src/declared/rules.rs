//! The policy's own rules, and what happens to a call that none of them matches.

use std::cell::OnceCell;

use callgate_policy::condition::{Bindings, ToolView};
use callgate_policy::language::{self, Override, Selector};
use callgate_policy::{Profile, Risk, Tier, Verdict};
use serde_json::Value;

use super::history::{Order, Tally, step_name};
use crate::{Case, Finding, Lifted, Rule, Tool};

pub(super) static VERDICT: Rule = Rule {
    name: "policy.verdict",
    verdict: Verdict::Deny,
    summary: "The policy gives every call of this tool or server a `verdict`.",
    rationale: "The finding has that verdict. Where several entries give one, the strictest holds.",
};

pub(super) static DEFAULT: Rule = Rule {
    name: "policy.default",
    verdict: Verdict::Deny,
    summary: "No `allow`, `challenge` or `ask` rule matches the call, and the policy sets a `default`.",
    rationale: "The finding has that verdict. This is how a policy lists what is allowed and refuses the rest.",
};

pub(super) static UNNAMED_TOOL: Rule = Rule {
    name: "policy.unnamed-tool",
    verdict: Verdict::Deny,
    summary: "Under the `strict` profile, the policy does not name the tool.",
    rationale: "A server update can add tools that nobody has reviewed. An entry under `tools` names one, and so \
                does a matching `allow`, `challenge` or `ask` rule.",
};

pub(super) static IRREVERSIBLE: Rule = Rule {
    name: "policy.irreversible",
    verdict: Verdict::Ask,
    summary: "Under the `strict` profile, the call cannot be undone.",
    rationale: "A person sees every send, payment, grant and deletion, unless an `allow` rule matches it.",
};

pub(super) static CRITICAL: Rule = Rule {
    name: "policy.critical",
    verdict: Verdict::Ask,
    summary: "The policy rates the tool's `risk` as `critical`.",
    rationale: "A person sees every such call, unless an `allow` rule matches it.",
};

pub(super) static ERROR: Rule = Rule {
    name: "policy.error",
    verdict: Verdict::Deny,
    summary: "A rule's condition cannot be evaluated for this call.",
    rationale: "Skipping the rule would let an agent get past it with an argument of the wrong type.",
};

/// Evaluates selectors against one call.
struct Matcher<'a> {
    case: &'a Case<'a>,
    arguments: &'a Value,
    /// Built for the first condition.
    bindings: OnceCell<Result<Bindings, String>>,
}

pub(super) fn check(case: &Case<'_>, arguments: &Value, tally: &mut Tally, findings: &mut Vec<Finding>) {
    let (tool, policy) = (case.call.tool, &case.call.tool.policy);
    let matcher = Matcher { case, arguments, bindings: OnceCell::new() };

    // The most lenient verdict among the enforced rules that match.
    let mut mildest = policy.verdicts.iter().copied().min();
    if let Some(verdict) = policy.verdicts.iter().copied().max().filter(|&verdict| verdict != Verdict::Allow) {
        findings.push(Finding::new(VERDICT.name, verdict, format!("{}.", pronounce(verdict, &tool.name))));
    }
    for rule in &policy.rules {
        let outcome = matcher.judge(rule, tally);
        if matches!(outcome, Ok(None)) {
            continue;
        }
        let change = policy.override_for(&rule.name, rule.verdict);
        let is_shadow = change.map_or(rule.shadow, |change| change == Override::Shadow);
        let finding = match outcome {
            Ok(message) => {
                if !is_shadow {
                    mildest = Some(mildest.map_or(rule.verdict, |mildest| mildest.min(rule.verdict)));
                }
                Finding::new(&rule.name, rule.verdict, message.unwrap_or_default())
            }
            Err(cause) => {
                ERROR.finding(format!("The rule `{}` cannot be evaluated: {cause}.", rule.name)).about(&rule.name)
            }
        };
        findings.push(Finding { lifted: is_shadow.then_some(Lifted::Shadow), ..finding });
    }
    fall_back(tool, mildest, findings);

    // In doubt a call counts as the step that restricts later ones, and not as the step that unlocks them.
    let triggers = policy.triggers.iter().map(|rule| (Order::After, rule, &rule.after));
    let unlocks = policy.unlocks.iter().map(|rule| (Order::UnlessAfter, rule, &rule.unless_after));
    for (order, rule, earlier) in triggers.chain(unlocks) {
        let in_doubt = (order == Order::After) != (rule.verdict == Verdict::Allow);
        if earlier.as_ref().is_some_and(|earlier| matcher.selects(earlier.selector()).unwrap_or(in_doubt)) {
            tally.steps.push(step_name(order, &rule.name));
        }
    }
}

/// A denial never replaces these, so that adding one can never grant anything.
fn fall_back(tool: &Tool, mildest: Option<Verdict>, findings: &mut Vec<Finding>) {
    let (policy, name) = (&tool.policy, &tool.name);
    let is_strict = policy.profile == Profile::Strict;
    if mildest.is_none_or(|verdict| verdict > Verdict::Ask) {
        if let Some(verdict) = policy.default.filter(|&verdict| verdict != Verdict::Allow) {
            let finding = Finding::new(DEFAULT.name, verdict, format!("No rule allows this call of `{name}`."));
            findings.push(finding.with_remedy("Add a rule with `verdict: allow` for such calls to the policy."));
        }
        if is_strict && !policy.named {
            let finding = UNNAMED_TOOL.finding(format!("The policy is strict and does not name `{name}`."));
            findings.push(finding.with_remedy(format!("Add `{name}:` under `tools` in the policy.")));
        }
    }
    if mildest != Some(Verdict::Allow) {
        if is_strict && tool.profile.tier == Tier::WriteIrreversible {
            findings.push(IRREVERSIBLE.finding(format!("The policy is strict, and `{name}` cannot be undone.")));
        }
        if policy.risk == Some(Risk::Critical) {
            findings.push(CRITICAL.finding(format!("The policy rates `{name}` as a critical risk.")));
        }
    }
}

impl Matcher<'_> {
    /// The message of `rule`, if all of it holds.
    fn judge(&self, rule: &language::Rule, tally: &mut Tally) -> Result<Option<String>, String> {
        if !self.selects(rule.selector())? {
            return Ok(None);
        }
        let (history, now, name) = (&self.case.conversation.history, self.case.call.at, &rule.name);
        // What was forgotten may have happened, which must only ever restrict.
        let seen = |order, earlier| {
            let restricts = (order == Order::After) != (rule.verdict == Verdict::Allow);
            history.has_seen(order, name, earlier, now) || (history.forgotten && restricts)
        };
        let mut reasons = Vec::from_iter(rule.selector().when.map(|when| format!("when `{}`", when.as_str().trim())));
        if let Some(earlier) = &rule.after {
            if !seen(Order::After, earlier) {
                return Ok(None);
            }
            reasons.push(format!("after {earlier}"));
        }
        if let Some(earlier) = &rule.unless_after {
            if seen(Order::UnlessAfter, earlier) {
                return Ok(None);
            }
            reasons.push(format!("unless it follows {earlier}"));
        }
        if let Some(topics) = &rule.about {
            let Some(topic) = topics.iter().find(|topic| history.mentions(topic)) else { return Ok(None) };
            reasons.push(format!("while the request is about `{topic}`"));
        }
        if let Some(limit) = rule.over {
            tally.counted.insert(name.clone(), limit.period.map(|period| period.milliseconds));
            if !history.has_reached(name, limit, now) {
                return Ok(None);
            }
            let period = limit.period.map_or("one conversation".into(), |period| period.to_string());
            reasons.push(format!("beyond {} such calls in {period}", limit.calls));
        }
        Ok(Some(rule.message.clone().unwrap_or_else(|| {
            let sentence = format!("{} {}", pronounce(rule.verdict, &self.case.call.tool.name), reasons.join(", "));
            format!("{}.", sentence.trim_end())
        })))
    }

    fn selects(&self, selector: Selector<'_>) -> Result<bool, String> {
        let profile = &self.case.call.tool.profile;
        match selector.when {
            _ if !selector.fits(profile.tier, profile.effect) => Ok(false),
            Some(condition) => condition.holds(self.bindings.get_or_init(|| self.bind()).as_ref()?),
            None => Ok(true),
        }
    }

    fn bind(&self) -> Result<Bindings, String> {
        let (call, Tool { name, server, profile, policy, .. }) = (self.case.call, self.case.call.tool);
        let (tier, effect) = (profile.tier, profile.effect);
        let view = ToolView { name, server, tier, effect, risk: policy.risk, tags: &policy.tags };
        let arguments = super::arguments::normalized(policy, self.arguments);
        Bindings::new(&policy.spellings, &arguments, &view, call.caller, call.at)
    }
}

fn pronounce(verdict: Verdict, tool: &str) -> String {
    let verb = match verdict {
        Verdict::Allow => "allows",
        Verdict::Challenge => "wants a reason for",
        Verdict::Ask => "asks before",
        Verdict::Deny => "refuses",
        Verdict::Quarantine => "stops the conversation at",
    };
    format!("The policy {verb} `{tool}`")
}
