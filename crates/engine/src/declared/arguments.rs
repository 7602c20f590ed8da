//! The limits that a policy puts on single arguments.

use std::borrow::Cow;

use callgate_detect::content;
use callgate_policy::language::{ArgumentPath, Constraint, Hop, fold};
use callgate_policy::{Role, ToolPolicy, Verdict};
use serde_json::Value;

use super::normalize::{each_form, number, text_of};
use crate::{Caller, Case, Finding, Rule};

pub(super) static MISSING: Rule = Rule {
    name: "argument.missing",
    verdict: Verdict::Deny,
    summary: "An argument that the policy marks as `required` is absent.",
    rationale: "Limits only see what is sent. Without the argument the server would pick a value of its own.",
};

pub(super) static NOT_ALLOWED: Rule = Rule {
    name: "argument.not-allowed",
    verdict: Verdict::Deny,
    summary: "A value matches none of its argument's `allow` and `allow_regex` patterns.",
    rationale: "The whole value must match, after normalisation. In a list, every item must.",
};

pub(super) static DENIED: Rule = Rule {
    name: "argument.denied",
    verdict: Verdict::Deny,
    summary: "A value matches one of its argument's `deny` or `deny_regex` patterns.",
    rationale: "Both the value as sent and its normal form are compared, so normalising never hides a match.",
};

pub(super) static LENGTH: Rule = Rule {
    name: "argument.length",
    verdict: Verdict::Deny,
    summary: "A value is shorter or longer than the policy allows, or an argument holds too many values.",
    rationale: "Length limits how much one call can carry. It is counted in characters, after normalisation.",
};

pub(super) static BOUNDS: Rule = Rule {
    name: "argument.bounds",
    verdict: Verdict::Deny,
    summary: "A value is outside its argument's `min` and `max`, or is no number.",
    rationale: "A number sent as a string is checked as a number. Anything else cannot be shown to be in bounds.",
};

pub(super) static NOT_OWNED: Rule = Rule {
    name: "argument.not-owned",
    verdict: Verdict::Deny,
    summary: "A value that must belong to the caller does not.",
    rationale: "The model chooses the account id, so it is checked against the caller's identity.",
};

/// Past this many findings on one argument, a last one without a value stands for the rest.
const MOST_FINDINGS: usize = 16;
/// A longer value is not quoted at all: cut short, a secret in it could escape masking.
const LONGEST_QUOTE: usize = 300;

pub(super) fn check(case: &Case<'_>, arguments: &Value, findings: &mut Vec<Finding>) {
    for (path, constraint) in &case.call.tool.policy.arguments {
        let first = findings.len();
        check_one(case, path, constraint, arguments, findings);
        for finding in &mut findings[first..] {
            finding.verdict = constraint.verdict.unwrap_or(finding.verdict);
        }
    }
}

fn check_one(
    case: &Case<'_>,
    path: &ArgumentPath,
    limits: &Constraint,
    arguments: &Value,
    findings: &mut Vec<Finding>,
) {
    let (mut values, mut broken) = (0, 0);
    let mut unlisted: Vec<&Rule> = Vec::new();
    let visit = if limits.grants() { ArgumentPath::visit_whole } else { ArgumentPath::visit };
    visit(path, arguments, &mut |way, value| {
        let sent = text_of(value);
        let is_changed = limits.normalize.is_some();
        let sent_denied = is_changed.then(|| denial(limits, &sent)).flatten();
        each_form(&sent, limits.normalize.as_deref().unwrap_or_default(), &mut |text| {
            values += 1;
            let denied = sent_denied.clone().or_else(|| denial(limits, text));
            let breaches = [
                (&DENIED, denied),
                (&NOT_ALLOWED, exclusion(limits, text)),
                (&LENGTH, bad_length(limits, text)),
                (&BOUNDS, out_of_bounds(limits, text)),
                (&NOT_OWNED, foreign(limits, case.call.caller, text)),
            ];
            for (rule, why) in breaches.into_iter().filter_map(|(rule, why)| Some((rule, why?))) {
                broken += 1;
                if broken <= MOST_FINDINGS {
                    // Once normalised, a secret would no longer be recognised and masked.
                    let has_secret = is_changed && !content::scan(&sent).secrets.is_empty();
                    findings.push(describe(case, rule, way, Some(text).filter(|_| !has_secret), &why));
                } else if !unlisted.iter().any(|listed| listed.name == rule.name) {
                    unlisted.push(rule);
                    findings.push(rule.finding(format!("A further value of `{path}` {why}.")));
                }
            }
        });
    });
    if values == 0 && limits.required == Some(true) {
        findings.push(MISSING.finding(format!("The policy requires the argument `{path}`.")));
    }
    if let Some(most) = limits.max_items.filter(|&most| values > most) {
        findings.push(LENGTH.finding(format!("`{path}` holds {values} values; the policy allows {most}.")));
    }
}

fn describe(case: &Case<'_>, rule: &Rule, way: &[Hop<'_>], text: Option<&str>, why: &str) -> Finding {
    let place = way.iter().map(Hop::to_string).collect::<Vec<_>>().join(".");
    let is_secret =
        case.arguments.iter().any(|argument| argument.role == Role::Credential && argument.path.starts_with(&place));
    let place = if place.len() <= LONGEST_QUOTE { &place } else { "…" };
    let Some(text) = text.filter(|text| !is_secret && text.len() <= LONGEST_QUOTE) else {
        return rule.finding(format!("The argument `{place}` {why}."));
    };
    rule.finding(format!("The argument `{place}` is `{text}`, which {why}.")).about(text)
}

fn denial(limits: &Constraint, text: &str) -> Option<String> {
    let pattern = limits.deny.as_deref().and_then(|patterns| {
        // Servers trim what they are given, so a space must not hide a value.
        let folded = fold(text);
        patterns.iter().find(|pattern| pattern.catches(&folded) || pattern.catches(folded.trim()))
    });
    let mut expressions = limits.deny_regex.as_deref().unwrap_or_default().iter();
    let found = pattern
        .map(ToString::to_string)
        .or_else(|| Some(expressions.find(|it| it.finds(text) != Some(false))?.to_string()));
    Some(format!("matches the denied pattern `{}`", found?))
}

fn exclusion(limits: &Constraint, text: &str) -> Option<String> {
    let admitted = (limits.allow.is_none() && limits.allow_regex.is_none())
        || limits.allow.as_deref().unwrap_or_default().iter().any(|pattern| pattern.admits(text))
        || limits.allow_regex.as_deref().unwrap_or_default().iter().any(|it| it.spans(text) == Some(true));
    (!admitted).then(|| "is not among the values that the policy allows".into())
}

fn bad_length(limits: &Constraint, text: &str) -> Option<String> {
    limits.min_length.or(limits.max_length)?;
    let length = text.chars().count();
    match (limits.min_length, limits.max_length) {
        (Some(min), _) if length < min => Some(format!("has {length} characters where the policy requires {min}")),
        (_, Some(max)) if length > max => Some(format!("has {length} characters where the policy allows {max}")),
        _ => None,
    }
}

fn out_of_bounds(limits: &Constraint, text: &str) -> Option<String> {
    limits.min.or(limits.max)?;
    match (number(text), limits.min, limits.max) {
        (None, ..) => Some("is not a plain number".into()),
        (Some(number), Some(min), _) if number < min => Some(format!("is below the minimum of {min}")),
        (Some(number), _, Some(max)) if number > max => Some(format!("is above the maximum of {max}")),
        _ => None,
    }
}

fn foreign(limits: &Constraint, caller: &Caller, text: &str) -> Option<String> {
    let kind = limits.owned.as_ref()?;
    let own = caller.owns.get(kind).into_iter().flatten().chain((kind == "user").then_some(&caller.user));
    let mut owned = false;
    for own in own.filter(|own| !own.is_empty()) {
        each_form(own, limits.normalize.as_deref().unwrap_or_default(), &mut |own| owned |= own == text);
    }
    (!owned).then(|| format!("is not the caller's own {kind}"))
}

/// The arguments as conditions see them: normalised, and with bounded numbers as numbers.
pub(super) fn normalized<'a>(policy: &ToolPolicy, arguments: &'a Value) -> Cow<'a, Value> {
    let mut changed = Cow::Borrowed(arguments);
    for (path, limits) in &policy.arguments {
        let (steps, is_number) = (limits.normalize.as_deref().unwrap_or_default(), limits.min.or(limits.max).is_some());
        if steps.is_empty() && !is_number {
            continue;
        }
        path.visit(arguments, &mut |way, value| {
            let Some(sent) = value.as_str() else { return };
            let mut forms = Vec::new();
            each_form(sent, steps, &mut |text| forms.push(text.to_owned()));
            let text = forms.join(",");
            let place = way.iter().try_fold(changed.to_mut(), |value, hop| match *hop {
                Hop::Key(key) => value.get_mut(key),
                Hop::Index(index) => value.get_mut(index),
            });
            if let Some(place) = place {
                *place = is_number.then(|| super::schema::as_scalar(&text)).flatten().unwrap_or(Value::String(text));
            }
        });
    }
    changed
}
