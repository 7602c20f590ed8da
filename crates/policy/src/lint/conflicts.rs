//! Rules that can never decide a call.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde_saphyr::Location;

use super::rivals::Rivals;
use super::{Kind, Report, Severity};
use crate::diagnostic::Fault;
use crate::language::{NamePattern, Rule, Selector, fold};
use crate::{Policy, Verdict};

/// A rule, or the `verdict` of an entry.
struct Claim<'a> {
    label: String,
    at: Option<Location>,
    selector: Selector<'a>,
    verdict: Verdict,
    /// It is enforced on every call that it selects.
    is_certain: bool,
}

pub(super) fn check(policy: &Policy, report: &mut Report<'_>) {
    let rules = policy.rules.iter().map(|rule| {
        let Rule { name, after, unless_after, over, about, shadow, verdict, .. } = &*rule.value;
        let is_certain = after.is_none() && unless_after.is_none() && over.is_none() && about.is_none() && !shadow;
        let (label, at) = (format!("the rule `{name}`"), Some(rule.referenced));
        Claim { label, at, selector: rule.value.selector(), verdict: *verdict, is_certain }
    });
    let entries = policy.entries.iter().filter_map(|entry| {
        let name = entry.tool.as_ref().or(entry.server.as_ref());
        let label = name.map_or("the top-level `verdict`".into(), |name| format!("the entry for `{}`", name.value));
        Some(Claim {
            label,
            at: entry.place(),
            selector: entry.selector(),
            verdict: entry.scope.verdict?,
            is_certain: true,
        })
    });
    check_overruled(&rules.chain(entries).collect::<Vec<_>>(), report);

    for rule in &policy.rules {
        let (at, rule) = (rule.referenced, &rule.value);
        if rule.selector().when.is_some_and(|condition| condition.is_never_true()) {
            report.warn(Kind::Unreachable, at, Fault::new(format!("the condition of `{}` never holds", rule.name)));
        }
        let is_final =
            rule.verdict >= Verdict::Deny && rule.after.is_none() && rule.over.is_none() && rule.about.is_none();
        if is_final && rule.unless_after.as_ref().is_some_and(|step| covers(rule.selector(), step.selector())) {
            let fault = Fault::new(format!("`{}` also refuses the call that it waits for", rule.name));
            report.warn(Kind::Contradiction, at, fault.help("narrow the rule's `tool`"));
        }
    }
    for (path, limits) in policy.entries.iter().flat_map(|entry| &entry.scope.arguments.0) {
        let [allowed, denied] = [&limits.allow, &limits.deny].map(|patterns| patterns.as_deref().unwrap_or_default());
        for allowed in allowed.iter().map(ToString::to_string) {
            if let Some(denied) = denied.iter().find(|denied| denied.catches(&fold(&allowed))) {
                let fault = Fault::new(format!("`{allowed}` is allowed, but always refused by the pattern `{denied}`"));
                report.warn(Kind::Contradiction, path.referenced, fault);
            }
        }
    }
}

fn check_overruled(claims: &[Claim<'_>], report: &mut Report<'_>) {
    let mut certain: Vec<_> = claims.iter().filter(|claim| claim.is_certain).collect();
    certain.sort_by_key(|claim| Reverse(claim.verdict));
    let mut seen = HashSet::new();
    certain.retain(|claim| seen.insert(format!("{:?}", claim.selector)));
    let rivals = Rivals::new(&certain.iter().map(|claim| claim.selector).collect::<Vec<_>>());
    for claim in claims {
        let strictest = |positions: &[usize]| {
            let mut stricter = positions.iter().copied().take_while(|&at| certain[at].verdict > claim.verdict);
            stricter.find(|&at| covers(certain[at].selector, claim.selector))
        };
        let Some(rival) = rivals.of(claim.selector).into_iter().filter_map(strictest).min().map(|at| certain[at])
        else {
            continue;
        };
        let (kind, label) =
            (if claim.verdict == Verdict::Allow { Kind::Contradiction } else { Kind::Unreachable }, &claim.label);
        let fault =
            Fault::new(format!("{label} never decides: {} gives all its calls `{}`", rival.label, rival.verdict));
        let help = "the strictest verdict wins; narrow the stricter one, or make it a `default`";
        report.add(Severity::Warning, kind, claim.at, fault.help(help));
    }
}

/// Whether `wide` selects every call that `narrow` does.
pub(super) fn covers(wide: Selector<'_>, narrow: Selector<'_>) -> bool {
    fn holds<T>(wide: Option<&[T]>, narrow: Option<&[T]>, covers: fn(&T, &T) -> bool) -> bool {
        let is_covered = |wide: &[T], narrow: &T| wide.iter().any(|wide| covers(wide, narrow));
        wide.is_none_or(|wide| narrow.is_some_and(|narrow| narrow.iter().all(|narrow| is_covered(wide, narrow))))
    }
    let names = |wide: Option<&[NamePattern]>, narrow| {
        holds(wide.filter(|all| !all.iter().any(|pattern| pattern.as_str() == "*")), narrow, NamePattern::covers)
    };
    names(wide.server, narrow.server)
        && names(wide.tool, narrow.tool)
        && holds(wide.tag, narrow.tag, NamePattern::covers)
        && holds(wide.tier, narrow.tier, PartialEq::eq)
        && holds(wide.effect, narrow.effect, PartialEq::eq)
        && holds(wide.risk, narrow.risk, PartialEq::eq)
        && wide.when.is_none_or(|wide| narrow.when.is_some_and(|narrow| wide.as_str() == narrow.as_str()))
}
