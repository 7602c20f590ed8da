//! Reads policy files and lays them over each other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_saphyr::{Location, Spanned};

use crate::diagnostic::{Fault, Source};
use crate::language::scope::{Document, Scope, ToolEntry};
use crate::language::{Entries, Example, Exception, Identity, NamePattern, OrVerdict, Profile, Rule, Selector};
use crate::settings::general::{Approvals, General};
use crate::transcript::{self, Recorded};
use crate::{PolicyError, Transcripts};

/// Checking an unused environment costs as much as all settings, so a file with thousands could outlast a hook's time.
const MOST_CHECKED_ENVIRONMENTS: usize = 16;

/// A checked policy. The default is what applies with no policy file.
#[derive(Debug, Default)]
pub struct Policy {
    pub settings: General,
    /// The profile outside any server.
    pub profile: Profile,
    /// The local user, where no transport establishes a caller.
    pub caller: Identity,
    pub examples: Entries<String, Example>,
    /// The names under `environments`.
    pub environments: Vec<String>,
    /// The environment that it was loaded for.
    pub environment: Option<String>,
    /// From wide to narrow.
    pub(crate) entries: Vec<Entry>,
    /// By name.
    pub(crate) rules: Vec<Spanned<Arc<Rule>>>,
    pub(crate) exceptions: Vec<Spanned<Exception>>,
}

/// The top level, or one entry under `servers` or `tools`.
#[derive(Debug)]
pub(crate) struct Entry {
    pub server: Option<Spanned<NamePattern>>,
    pub tool: Option<Spanned<NamePattern>>,
    pub scope: Scope,
}

/// The layers read so far.
#[derive(Default)]
struct Stack {
    policy: Policy,
    /// The position of each entry, by its patterns.
    positions: HashMap<[Option<NamePattern>; 2], usize>,
    rules: BTreeMap<String, Spanned<Arc<Rule>>>,
    /// The keys set in each section that is merged key by key.
    sections: HashMap<&'static str, Map<String, Value>>,
}

impl Policy {
    /// Parses the text of `file`, applying the overrides for `environment`.
    pub fn parse(file: &str, text: &str, environment: Option<&str>) -> Result<Self, PolicyError> {
        Self::parse_layers(&[(file, text)], environment)
    }

    /// Parses `(file, text)` pairs. Each is laid over those before it, key by key, so it can also loosen them.
    pub fn parse_layers(layers: &[(&str, &str)], environment: Option<&str>) -> Result<Self, PolicyError> {
        Self::parse_layers_with(layers, environment, None)
    }

    /// As [`parse_layers`](Self::parse_layers), without reading again a text of which there is a transcript.
    pub fn parse_layers_with(
        layers: &[(&str, &str)],
        environment: Option<&str>,
        transcripts: Option<&dyn Transcripts>,
    ) -> Result<Self, PolicyError> {
        let mut stack = Stack::default();
        let mut offering = None;
        for &(file, text) in layers {
            let source = Source::new(file, text);
            // A file can raise the limit for itself, but only one that mentions it is worth reading to find out.
            if !text.contains("policy_bytes") {
                stack.check_size(source)?;
            }
            let mut document = recall_or_read(source, transcripts)?;
            let environments = std::mem::take(&mut document.environments);
            stack.push(document, source)?;
            let sections = if environments.0.is_empty() { HashMap::default() } else { stack.sections.clone() };
            for (index, (name, changes)) in environments.0.into_iter().enumerate() {
                if let Some((inner, _)) = changes.environments.0.first() {
                    return Err(source.reject(Some(inner.referenced), Fault::new("environments cannot be nested")));
                }
                // One that is not in use is checked all the same, so that its faults do not wait for production.
                if environment == Some(&name.value) {
                    stack.push(changes, source)?;
                } else if index < MOST_CHECKED_ENVIRONMENTS {
                    Stack { sections: sections.clone(), ..Stack::default() }.push(changes, source)?;
                }
                offering = Some((source, name.referenced));
                stack.policy.environments.push(name.value);
            }
            stack.check_size(source)?;
        }
        // A misspelt `production` must not quietly drop its restrictions.
        let known = || stack.policy.environments.iter().map(String::as_str);
        if let Some((wanted, (source, at))) = environment.zip(offering)
            && !known().any(|name| name == wanted)
        {
            return Err(source.reject(Some(at), Fault::unknown("environment", wanted, known())));
        }
        Ok(Self { environment: environment.map(String::from), ..stack.finish() })
    }

    /// Whether the policy has a rule of its own with this name.
    pub fn has_rule(&self, name: &str) -> bool {
        self.rules.binary_search_by(|rule| rule.value.name.as_str().cmp(name)).is_ok()
    }

    /// The names of the policy's own rules.
    pub fn rule_names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| rule.value.name.as_str())
    }
}

fn recall_or_read(source: Source<'_>, transcripts: Option<&dyn Transcripts>) -> Result<Document, PolicyError> {
    let kept = transcripts.and_then(|kept| kept.find(source.file, source.text));
    if let Some(document) = kept.and_then(|kept| transcript::play::<Option<Document>>(&kept)) {
        return Ok(document.unwrap_or_default());
    }
    let Recorded::<Option<Document>>(document, transcript) = read(source)?;
    transcripts.inspect(|kept| kept.keep(source.file, source.text, &transcript));
    Ok(document.unwrap_or_default())
}

fn read<T: DeserializeOwned>(source: Source<'_>) -> Result<T, PolicyError> {
    let options = serde_saphyr::options! {
        // `when: !has(args.x)` is a tag to YAML, and would leave the condition empty.
        reject_unsupported_tags: true,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 250_000 },
        budget: serde_saphyr::budget! {
            max_events: source.text.len().max(1_000_000),
            max_nodes: source.text.len().max(1_000_000),
            // Sharing one anchor among hundreds of tools is ordinary; the totals still stop an alias bomb.
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(source.text, options).map_err(|error| source.reject_yaml(&error))
}

impl Stack {
    fn check_size(&self, source: Source<'_>) -> Result<(), PolicyError> {
        let (size, limit) = (source.text.len(), self.policy.settings.limits.policy_bytes);
        if size <= limit {
            return Ok(());
        }
        let fault = Fault::new(format!("the policy has {size} bytes, and the limit is {limit}"));
        Err(source.reject(None, fault.help("shorten it, or raise `limits.policy_bytes`")))
    }

    fn push(&mut self, mut document: Document, source: Source<'_>) -> Result<(), PolicyError> {
        let sandbox = document.sandbox.take();
        self.add(None, None, document.take_scope(sandbox), source)?;
        self.add_tools(None, document.tools, source)?;
        for (name, entry) in document.servers.0 {
            let scope = match entry {
                OrVerdict::Verdict(verdict) => Scope::of_verdict(verdict),
                OrVerdict::Entry(mut entry) => {
                    self.add_tools(Some(&name), std::mem::take(&mut entry.tools), source)?;
                    let sandbox = entry.sandbox.take();
                    entry.take_scope(sandbox)
                }
            };
            self.add(Some(name), None, scope, source)?;
        }
        for (name, mut rule) in document.rules.0 {
            rule.name.clone_from(&name.value);
            rule.validate().map_err(|fault| source.reject(Some(name.referenced), fault))?;
            self.rules.insert(name.value, Spanned::new(Arc::from(rule), name.referenced, name.defined));
        }
        self.policy.exceptions.extend(document.exceptions.unwrap_or_default());
        let replaced: HashSet<_> = document.tests.iter().map(|(name, _)| name).collect();
        self.policy.examples.0.retain(|(name, _)| !replaced.contains(&name.value));
        self.policy.examples.0.extend(document.tests.0);

        document.caller.iter().for_each(|caller| self.policy.caller.apply(caller));
        self.policy.settings = General {
            limits: self.merge("limits", document.limits.0, source)?,
            audit: self.merge("audit", document.audit.0, source)?,
            approvals: self.merge("approvals", document.approvals.0, source)?,
            breaker: self.merge("breaker", document.breaker.0, source)?,
            auth: self.merge("auth", document.auth.0, source)?,
            judge: self.merge("judge", document.judge.0, source)?,
            monitor: self.merge("monitor", document.monitor.0, source)?,
            serve: self.merge("serve", document.serve.0, source)?,
            trust: self.merge("trust", document.trust.0, source)?,
        };
        validate_settings(&self.policy.settings).map_err(|fault| source.reject(None, fault))
    }

    fn add_tools(
        &mut self,
        server: Option<&Spanned<NamePattern>>,
        tools: Entries<NamePattern, OrVerdict<ToolEntry>>,
        source: Source<'_>,
    ) -> Result<(), PolicyError> {
        tools.0.into_iter().try_for_each(|(name, entry)| {
            let scope = match entry {
                OrVerdict::Verdict(verdict) => Scope::of_verdict(verdict),
                OrVerdict::Entry(mut entry) => entry.take_scope(None),
            };
            self.add(server.cloned(), Some(name), scope, source)
        })
    }

    fn add(
        &mut self,
        server: Option<Spanned<NamePattern>>,
        tool: Option<Spanned<NamePattern>>,
        scope: Scope,
        source: Source<'_>,
    ) -> Result<(), PolicyError> {
        for (path, constraint) in &scope.arguments.0 {
            constraint.validate().map_err(|fault| source.reject(Some(path.referenced), fault))?;
        }
        let entries = &mut self.policy.entries;
        let patterns = [&server, &tool].map(|name| name.as_ref().map(|name| name.value.clone()));
        let position = *self.positions.entry(patterns).or_insert(entries.len());
        match entries.get_mut(position) {
            Some(entry) => entry.scope.overlay(scope),
            None => entries.push(Entry { server, tool, scope }),
        }
        Ok(())
    }

    fn merge<T: DeserializeOwned>(
        &mut self,
        section: &'static str,
        keys: Map<String, Value>,
        source: Source<'_>,
    ) -> Result<T, PolicyError> {
        let merged = self.sections.entry(section).or_default();
        merged.extend(keys);
        T::deserialize(&*merged).map_err(|error| source.reject(None, Fault::new(format!("under `{section}`: {error}"))))
    }

    fn finish(self) -> Policy {
        let mut policy = Policy { rules: self.rules.into_values().collect(), ..self.policy };
        policy.entries.sort_by(|a, b| a.narrowness().cmp(&b.narrowness()));
        for entry in &mut policy.entries {
            // The sort is stable, so of two equal patterns the later layer's stays last.
            entry.scope.overrides.0.sort_by(|(a, _), (b, _)| a.value.narrowness().cmp(&b.value.narrowness()));
        }
        policy.profile = policy.entries.first().and_then(|top| top.scope.profile).unwrap_or_default();
        policy
    }
}

impl Entry {
    /// `None` for the top level.
    pub fn place(&self) -> Option<Location> {
        self.tool.as_ref().or(self.server.as_ref()).map(|name| name.referenced)
    }

    pub fn selector(&self) -> Selector<'_> {
        let [server, tool] = [&self.server, &self.tool].map(|name| name.as_ref().map(|name| &name.value));
        Selector::of_names(server, tool)
    }

    fn narrowness(&self) -> impl Ord + '_ {
        [&self.tool, &self.server].map(|name| name.as_ref().map(|name| name.value.narrowness()))
    }
}

fn validate_settings(settings: &General) -> Result<(), Fault> {
    let General { limits, approvals, auth, judge, monitor, serve, trust, .. } = settings;
    for outcome in [auth.validate(), judge.validate(), monitor.validate(), serve.validate(), trust.validate()] {
        outcome.map_err(Fault::new)?;
    }
    if !(1..=Approvals::LONGEST_EXPIRY).contains(&approvals.expiry_seconds) {
        return Err(Fault::new(format!("`approvals.expiry_seconds` must be from 1 to {}", Approvals::LONGEST_EXPIRY)));
    }
    if !(8..=512).contains(&limits.nesting) {
        return Err(Fault::new("`limits.nesting` must be from 8 to 512"));
    }
    let sizes =
        [("message_bytes", limits.message_bytes), ("calls_in_flight", limits.calls_in_flight), ("tools", limits.tools)];
    match sizes.iter().find(|(_, size)| *size == 0) {
        Some((name, _)) => Err(Fault::new(format!("`limits.{name}` is 0, so nothing could pass"))),
        None => Ok(()),
    }
}
