//! Tools that a policy leaves out, or rates unlike their peers.

use std::collections::BTreeMap;

use super::{Kind, Report, Severity, Tool};
use crate::catalogue::{Overrides, ToolProfile};
use crate::diagnostic::Fault;
use crate::language::fold;
use crate::{Policy, Profile};

pub(super) fn check_uncovered(policy: &Policy, tools: &[Tool<'_>], report: &mut Report<'_>) {
    let mut uncovered: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for tool in tools {
        let mut entries = policy.entries.iter().filter(|entry| entry.matches(tool.server, Some(tool.name)));
        let has_entry = entries.any(|entry| entry.tool.is_some() || entry.scope.verdict.is_some());
        if !has_entry && !tool.policy.rules.iter().any(|rule| tool.is_selected(rule.selector())) {
            let fate = match tool.policy.default {
                _ if tool.policy.profile == Profile::Strict => "the strict profile refuses them".into(),
                Some(verdict) => format!("they get the default, `{verdict}`"),
                None => "the built-in checks still apply".into(),
            };
            uncovered.entry((tool.server, fate)).or_default().push(tool);
        }
    }
    for ((server, fate), mut tools) in uncovered {
        const LISTED: usize = 12;
        tools.sort_by_key(|tool| std::cmp::Reverse(tool.profile.tier));
        let mut names: Vec<_> =
            tools.iter().take(LISTED).map(|tool| format!("`{}` ({})", tool.name, tool.profile.tier)).collect();
        names.extend((tools.len() > LISTED).then(|| format!("and {} more", tools.len() - LISTED)));
        let fault = Fault::new(format!("no entry or rule covers these tools of `{server}`: {}", names.join(", ")));
        report.add(Severity::Note, Kind::Uncovered, None, fault.help(fate));
    }
}

/// An agent that is refused one tool reaches for its twin, so twins should be rated alike.
pub(super) fn check_tiers(policy: &Policy, tools: &[Tool<'_>], report: &mut Report<'_>) {
    let inferred = |tool: &Tool<'_>| ToolProfile::of(tool.server, tool.definition, &Overrides::default()).effect;
    let effects: Vec<_> = tools.iter().map(inferred).collect();
    for (tool, effect) in tools.iter().zip(&effects).filter(|(tool, _)| tool.policy.overrides.tier.is_some()) {
        let mut differing = tools.iter().zip(&effects).filter(|(other, _)| other.profile.tier != tool.profile.tier);
        let Some((twin, _)) = differing.find(|(other, its)| are_twins(tool.name, other.name, effect == *its)) else {
            continue;
        };
        let rating = |tool: &Tool<'_>| format!("`{}` of `{}` is {}", tool.name, tool.server, tool.profile.tier);
        let fault = Fault::new(format!("{}, but the similar {}", rating(tool), rating(twin)));
        let entry =
            policy.entries.iter().rfind(|it| it.scope.tier.is_some() && it.matches(tool.server, Some(tool.name)));
        let severity =
            if tool.profile.tier.max(twin.profile.tier).writes() { Severity::Warning } else { Severity::Note };
        let at = entry.and_then(|entry| entry.place());
        report.add(severity, Kind::InconsistentTier, at, fault.help("give both the same `tier`"));
    }
}

/// The same name, or the same effect with nearly the same name or on the same object.
fn are_twins(one: &str, other: &str, same_effect: bool) -> bool {
    let (one, other) = (fold(one), fold(other));
    let same_object = || one.split_once(['_', '-']).zip(other.split_once(['_', '-'])).is_some_and(|(a, b)| a.1 == b.1);
    one == other || same_effect && (same_object() || strsim::normalized_levenshtein(&one, &other) >= 0.7)
}
