//! Rules that can never decide a call.

use std::collections::HashMap;

use serde_saphyr::Location;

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
    // Only a claim with the same condition or none, and the same tool or a pattern, can cover another.
    let only_tool = |claim: &Claim<'_>| match claim.selector.tool {
        Some([tool]) if !tool.as_str().contains(['*', '{']) => Some(fold(tool.as_str()).into_owned()),
        _ => None,
    };
    let mut rivals: HashMap<_, Vec<_>> = HashMap::new();
    for claim in claims.iter().filter(|claim| claim.is_certain) {
        rivals.entry((claim.selector.when.map(|when| when.as_str()), only_tool(claim))).or_default().push(claim);
    }
    for claim in claims {
        let (when, tool) = (claim.selector.when.map(|when| when.as_str()), only_tool(claim));
        let groups = [(when, tool.clone()), (None, tool), (when, None), (None, None)];
        let mut rivals = groups.iter().filter_map(|group| rivals.get(group)).flatten();
        let Some(rival) = rivals.find(|rival| rival.verdict > claim.verdict && covers(rival.selector, claim.selector))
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
fn covers(wide: Selector<'_>, narrow: Selector<'_>) -> bool {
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
