//! What a policy says about one tool.

use std::sync::Arc;

use crate::catalogue::Overrides;
use crate::condition::Spellings;
use crate::language::{ArgumentPath, Budget, Constraint, Cost, Earlier, Exception, NamePattern, Override};
use crate::language::{Profile, Rate, Risk, Rule, Selector, ValuePattern, fold};
use crate::load::Entry;
use crate::settings::Settings;
use crate::{Policy, Verdict};

/// Everything that a policy says about one tool.
#[derive(Debug, Clone, Default)]
pub struct ToolPolicy {
    pub profile: Profile,
    pub overrides: Overrides,
    pub settings: Settings,
    /// An entry under `tools` matches it.
    pub named: bool,
    pub risk: Option<Risk>,
    pub tags: Vec<String>,
    /// Scoring and the judge are skipped.
    pub fast_path: bool,
    pub scopes: Vec<String>,
    /// The caller must be on each of these lists.
    pub users: Vec<Vec<ValuePattern>>,
    pub context: Vec<String>,
    /// The `verdict` of each of its entries that has one.
    pub verdicts: Vec<Verdict>,
    pub default: Option<Verdict>,
    pub arguments: Vec<(ArgumentPath, Constraint)>,
    /// The rules that may apply to its calls, by name.
    pub rules: Vec<Arc<Rule>>,
    /// The rules whose `after` its calls may satisfy.
    pub triggers: Vec<Arc<Rule>>,
    /// The rules whose `unless_after` its calls may satisfy.
    pub unlocks: Vec<Arc<Rule>>,
    /// The keys that the conditions of all those rules mention.
    pub spellings: Spellings,
    pub allowances: Vec<Allowance>,
    pub cost: Option<Cost>,
    pub exceptions: Vec<Exception>,
    /// From wide to narrow.
    rule_overrides: Vec<(NamePattern, Override)>,
}

/// The rates and budget of all calls, of one server's or of one tool's.
#[derive(Debug, Clone, Default)]
pub struct Allowance {
    /// Names whose calls are counted, as one of [`Allowance::accounts`].
    pub account: String,
    /// Whose calls are counted, as a phrase.
    pub subject: String,
    pub rates: Vec<Rate>,
    pub budget: Budget,
}

impl Policy {
    /// What applies to `tool` of `server`. Resolve once and keep the result.
    pub fn for_tool(&self, server: &str, tool: &str) -> ToolPolicy {
        let mut policy = ToolPolicy::default();
        let mut allowances: [Allowance; 3] = Default::default();
        for entry in self.entries.iter().filter(|entry| entry.matches(server, Some(tool))) {
            policy.apply(entry);
            let level = if entry.tool.is_some() { 2 } else { usize::from(entry.server.is_some()) };
            if let Some(rates) = &entry.scope.rate {
                allowances[level].rates.clone_from(&rates.0);
            }
            entry.scope.budget.iter().for_each(|budget| allowances[level].budget.overlay(budget));
        }
        let subjects = ["all tools".into(), format!("the server `{server}`"), format!("`{tool}`")];
        for ((allowance, account), subject) in
            allowances.into_iter().zip(Allowance::accounts(server, tool)).zip(subjects)
        {
            if !allowance.rates.is_empty() || allowance.budget != Budget::default() {
                policy.allowances.push(Allowance { account, subject, ..allowance });
            }
        }

        let names = |selector: Selector<'_>| selector.names(server, tool, &policy.tags, policy.risk);
        let precedes = |step: &Option<Box<Earlier>>| step.as_ref().is_some_and(|step| names(step.selector()));
        let select = |wanted: &dyn Fn(&Rule) -> bool| {
            self.rules.iter().filter(|rule| wanted(&rule.value)).map(|rule| rule.value.clone()).collect()
        };
        policy.rules = select(&|rule| names(rule.selector()));
        policy.triggers = select(&|rule| precedes(&rule.after));
        policy.unlocks = select(&|rule| precedes(&rule.unless_after));
        let rules = [&policy.rules, &policy.triggers, &policy.unlocks].into_iter().flatten();
        policy.spellings = Spellings::of(rules.flat_map(|rule| rule.selectors()).filter_map(|selector| selector.when));

        let exceptions = self.exceptions.iter().map(|exception| &exception.value);
        let fits = |pattern: &Option<NamePattern>, name| pattern.as_ref().is_none_or(|pattern| pattern.matches(name));
        policy.exceptions = exceptions.filter(|it| fits(&it.server, server) && fits(&it.tool, tool)).cloned().collect();
        policy
    }

    /// What applies to `server` outside any one tool.
    pub fn for_server(&self, server: &str) -> Settings {
        let mut settings = Settings::default();
        for entry in self.entries.iter().filter(|entry| entry.matches(server, None)) {
            entry.scope.apply_sections(&mut settings);
        }
        settings
    }
}

impl Entry {
    pub(crate) fn matches(&self, server: &str, tool: Option<&str>) -> bool {
        self.server.as_ref().is_none_or(|pattern| pattern.value.matches(server))
            && self.tool.as_ref().is_none_or(|pattern| tool.is_some_and(|tool| pattern.value.matches(tool)))
    }
}

impl ToolPolicy {
    /// What the policy's `overrides` make of a finding of `rule` that has this `verdict`.
    pub fn override_for(&self, rule: &str, verdict: Verdict) -> Option<Override> {
        let (pattern, change) = self.rule_overrides.iter().rfind(|(pattern, _)| pattern.matches(rule))?;
        // `shell.*: ask` is not meant to turn that group's notes into questions.
        (pattern.is_exact() || verdict != Verdict::Allow).then_some(*change)
    }

    /// Descriptions are replaced by a narrower entry, and restrictions add up.
    fn apply(&mut self, entry: &Entry) {
        let scope = &entry.scope;
        // An entry that only refuses names nothing, or adding it could grant.
        self.named |= entry.tool.is_some() && scope.verdict < Some(Verdict::Deny);
        self.profile = scope.profile.unwrap_or(self.profile);
        self.overrides.tier = scope.tier.or(self.overrides.tier);
        self.overrides.effect = scope.effect.or(self.overrides.effect);
        self.risk = scope.risk.or(self.risk);
        self.fast_path = scope.fast_path.unwrap_or(self.fast_path);
        self.default = scope.default.or(self.default);
        self.cost = scope.cost.clone().or(self.cost.take());
        scope.apply_sections(&mut self.settings);

        self.verdicts.extend(scope.verdict);
        self.tags.extend_from_slice(scope.tags.as_deref().unwrap_or_default());
        self.scopes.extend_from_slice(scope.scopes.as_deref().unwrap_or_default());
        self.context.extend_from_slice(scope.context.as_deref().unwrap_or_default());
        self.users.extend(scope.users.as_ref().map(|users| users.to_vec()));
        self.rule_overrides.extend(scope.overrides.iter().map(|(rule, change)| (rule.clone(), *change)));

        let mut arguments: Vec<_> = scope.arguments.iter().collect();
        arguments.sort_by_key(|(path, _)| (!path.as_str().contains('*'), path.as_str().len(), path.as_str()));
        for (path, constraint) in arguments {
            self.overrides.roles.extend(constraint.role.map(|role| (path.clone(), role)));
            self.arguments.push((path.clone(), constraint.clone()));
        }
    }
}

impl Allowance {
    /// The accounts that a call is counted on: everything, its server and its tool.
    pub fn accounts(server: &str, tool: &str) -> [String; 3] {
        // Folded, or a server that ignores letter case would give each spelling a limit of its own.
        let (server, tool) = (fold(server), fold(tool));
        ["*".into(), format!("{server:?}"), format!("{server:?}/{tool:?}")]
    }
}
