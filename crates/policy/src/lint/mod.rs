//! Finds what is valid in a policy and still unlikely to be meant.

mod conflicts;
mod coverage;
mod names;
mod rivals;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use serde_saphyr::Location;

use crate::catalogue::ToolProfile;
use crate::diagnostic::{Fault, Source};
use crate::language::Selector;
use crate::{Diagnostic, Policy, PolicyError, ToolPolicy};

/// One doubt about a policy.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Lint {
    pub severity: Severity,
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// The policy does not do what it says.
    Warning,
    /// It may well be meant.
    Note,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    UnknownName,
    UnguardedArgument,
    Unreachable,
    Contradiction,
    Uncovered,
    InconsistentTier,
}

/// What a policy's names are checked against.
#[derive(Debug, Clone, Copy)]
pub struct Known<'a> {
    /// The names of the built-in rules.
    pub rules: &'a [&'a str],
    /// The user's policy, whose rules, tags and risk levels a project's may refer to.
    pub below: &'a Policy,
    /// Each tool's server and MCP definition.
    pub tools: &'a [(String, Value)],
}

/// A known tool under the policy in question.
struct Tool<'a> {
    server: &'a str,
    name: &'a str,
    definition: &'a Value,
    policy: ToolPolicy,
    profile: ToolProfile,
}

struct Report<'a> {
    source: Source<'a>,
    lines: Vec<&'a str>,
    lints: BTreeSet<Lint>,
}

/// Checks `file` as it stands and in each of its environments.
pub fn check(file: &str, text: &str, known: Known<'_>) -> Result<Vec<Lint>, PolicyError> {
    let source = Source::new(file, text);
    let mut report = Report { source, lines: source.text.lines().collect(), lints: BTreeSet::new() };
    let base = Policy::parse(file, text, None)?;
    let variants = base.environments.iter().map(|name| Policy::parse(file, text, Some(name)));
    let variants = variants.collect::<Result<Vec<_>, _>>()?;
    let policies = || std::iter::once(&base).chain(&variants);

    let own_rules = policies().chain([known.below]).flat_map(Policy::rule_names);
    let rules: BTreeSet<&str> = known.rules.iter().copied().chain(own_rules).collect();
    for (index, policy) in policies().enumerate() {
        let tools: Vec<_> =
            known.tools.iter().map(|(server, definition)| Tool::new(policy, server, definition)).collect();
        names::check(policy, known.below, &rules, &tools, &mut report);
        conflicts::check(policy, &mut report);
        coverage::check_tiers(policy, &tools, &mut report);
        if index == 0 {
            coverage::check_uncovered(policy, &tools, &mut report);
        }
    }
    if base.settings.judge.model.is_some() && !policies().chain([known.below]).any(|it| it.settings.judge.is_on()) {
        report.add(Severity::Warning, Kind::Unreachable, None, Fault::new("`judge` has no `url`, so it is off"));
    }
    Ok(report.lints.into_iter().collect())
}

impl<'a> Tool<'a> {
    fn new(policy: &Policy, server: &'a str, definition: &'a Value) -> Self {
        let name = definition["name"].as_str().unwrap_or_default();
        let policy = policy.for_tool(server, name);
        Self { server, name, definition, profile: ToolProfile::of(server, definition, &policy.overrides), policy }
    }

    fn is_selected(&self, selector: Selector<'_>) -> bool {
        selector.names(self.server, self.name, &self.policy.tags, self.policy.risk)
            && selector.fits(self.profile.tier, self.profile.effect)
    }
}

impl Report<'_> {
    fn add(&mut self, severity: Severity, kind: Kind, at: Option<Location>, fault: Fault) {
        let line = at.and_then(|at| self.lines.get((at.line() as usize).checked_sub(1)?));
        self.lints.insert(Lint { severity, kind, diagnostic: self.source.locate(at, line.copied(), fault) });
    }

    fn warn(&mut self, kind: Kind, at: Location, fault: Fault) {
        self.add(Severity::Warning, kind, Some(at), fault);
    }
}
