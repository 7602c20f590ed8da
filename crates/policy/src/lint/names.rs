//! Names of rules, servers, tools, tags and arguments that refer to nothing.

use std::collections::BTreeSet;

use serde_json::Value;
use serde_saphyr::Location;

use super::{Kind, Report, Severity, Tool};
use crate::Policy;
use crate::catalogue::HOST;
use crate::diagnostic::Fault;
use crate::language::{Cost, NamePattern, Selector, fold};

pub(super) fn check(
    policy: &Policy,
    below: &Policy,
    rules: &BTreeSet<&str>,
    tools: &[Tool<'_>],
    report: &mut Report<'_>,
) {
    for entry in &policy.entries {
        for (rule, _) in &entry.scope.overrides.0 {
            check_among("rule", &rule.value, rules, rule.referenced, report);
        }
        if let Some(place) = entry.tool.as_ref().or(entry.server.as_ref()) {
            let at = entry.server.as_ref().unwrap_or(place).referenced;
            check_tools(entry.selector(), tools, [at, place.referenced], report);
        }
        let matched: Vec<_> = tools.iter().filter(|tool| entry.matches(tool.server, Some(tool.name))).collect();
        for (path, _) in &entry.scope.arguments.0 {
            check_argument(path.value.as_str(), &matched, Some(path.referenced), report);
        }
        if let Some(Cost::Argument(path)) = &entry.scope.cost {
            check_argument(path.as_str(), &matched, entry.place(), report);
        }
    }
    for exception in &policy.exceptions {
        let (at, exception) = (exception.referenced, &exception.value);
        check_among("rule", &exception.rule, rules, at, report);
        check_tools(Selector::of_names(exception.server.as_ref(), exception.tool.as_ref()), tools, [at; 2], report);
    }

    let scopes = || policy.entries.iter().chain(&below.entries).map(|entry| &entry.scope);
    let tags = scopes().flat_map(|scope| scope.tags.as_deref().unwrap_or_default()).map(String::as_str).collect();
    for rule in &policy.rules {
        let at = rule.referenced;
        for selector in rule.value.selectors() {
            check_tools(selector, tools, [at; 2], report);
            selector.tag.unwrap_or_default().iter().for_each(|tag| check_among("tag", tag, &tags, at, report));
            check_condition(selector, tools, at, report);
            if let Some(levels) = selector.risk
                && !scopes().any(|scope| scope.risk.is_some_and(|risk| levels.contains(&risk)))
            {
                report.warn(
                    Kind::Unreachable,
                    at,
                    Fault::new("no entry gives a tool this `risk`, so the rule never applies"),
                );
            }
        }
    }
}

fn check_among(kind: &str, pattern: &NamePattern, known: &BTreeSet<&str>, at: Location, report: &mut Report<'_>) {
    if !known.contains(pattern.as_str()) && !known.iter().any(|name| pattern.matches(name)) {
        report.warn(Kind::UnknownName, at, Fault::unknown(kind, pattern.as_str(), known.iter().copied()));
    }
}

/// A name that is far from every known one may belong to a server that has not run yet, so it is only noted.
fn check_tools(
    selector: Selector<'_>,
    tools: &[Tool<'_>],
    [server_at, tool_at]: [Location; 2],
    report: &mut Report<'_>,
) {
    let mut check = |kind, patterns: Option<&[NamePattern]>, known: Vec<&str>, at, is_complete: bool| {
        let unknown =
            patterns.unwrap_or_default().iter().filter(|pattern| !known.iter().any(|name| pattern.matches(name)));
        for pattern in unknown.filter(|_| !known.is_empty()) {
            let fault = Fault::unknown(kind, pattern.as_str(), known.iter().copied());
            let is_slip = pattern.is_exact() && (is_complete || fault.is_near_miss());
            report.add(if is_slip { Severity::Warning } else { Severity::Note }, Kind::UnknownName, Some(at), fault);
        }
    };
    let servers = tools.iter().map(|tool| tool.server).chain(tools.first().map(|_| HOST));
    check("server", selector.server, servers.collect(), server_at, false);
    let is_served = |tool: &&Tool<'_>| selector.server.is_none_or(|all| all.iter().any(|it| it.matches(tool.server)));
    let is_one_server = matches!(selector.server, Some([server]) if server.is_exact());
    check(
        "tool",
        selector.tool,
        tools.iter().filter(is_served).map(|tool| tool.name).collect(),
        tool_at,
        is_one_server,
    );
}

fn check_condition(selector: Selector<'_>, tools: &[Tool<'_>], at: Location, report: &mut Report<'_>) {
    let Some(condition) = selector.when else { return };
    let matched: Vec<_> = tools.iter().filter(|tool| tool.is_selected(selector)).collect();
    for (name, is_tested) in condition.arguments() {
        // A condition that looks at the tool may already keep to the ones that have the argument.
        if !check_argument(name, &matched, Some(at), report) || is_tested || condition.reads("tool") {
            continue;
        }
        let is_required = |tool: &Tool<'_>| {
            let mut required = tool.definition["inputSchema"]["required"].as_array().into_iter().flatten();
            required.any(|key| key.as_str().is_some_and(|key| fold(key) == fold(name)))
        };
        let victim = match matched.iter().find(|tool| !is_required(tool)) {
            Some(tool) => format!("a call of `{}`", tool.name),
            None if matched.is_empty() && selector.tool.is_none() && selector.tag.is_none() => "any call".into(),
            None => continue,
        };
        let fault = Fault::new(format!("the condition fails on {victim} that has no `{name}`, which denies the call"));
        report.warn(Kind::UnguardedArgument, at, fault.help(format!("start it with `has(args.{name}) &&`")));
    }
}

/// Whether `path` may exist. A schema that lists no properties rules nothing out.
fn check_argument(path: &str, tools: &[&Tool<'_>], at: Option<Location>, report: &mut Report<'_>) -> bool {
    let schemas = || tools.iter().map(|tool| &tool.definition["inputSchema"]);
    if tools.is_empty() || schemas().any(|schema| !schema["properties"].is_object()) {
        return true;
    }
    let mut declared = BTreeSet::new();
    schemas().for_each(|schema| collect_properties(schema, &mut declared));
    let is_declared = |key: &str| declared.iter().any(|name| fold(name) == fold(key));
    let mut keys =
        path.split('.').enumerate().filter(|(_, key)| !key.starts_with(|c: char| c == '*' || c.is_ascii_digit()));
    let Some((depth, key)) = keys.find(|(_, key)| !is_declared(key)).filter(|_| !is_declared(path)) else {
        return true;
    };
    let fault = Fault::unknown("argument", key, declared);
    // Objects further down are often free-form.
    let severity = if depth == 0 || fault.is_near_miss() { Severity::Warning } else { Severity::Note };
    report.add(severity, Kind::UnknownName, at, fault);
    false
}

fn collect_properties<'a>(schema: &'a Value, names: &mut BTreeSet<&'a str>) {
    names.extend(schema["properties"].as_object().into_iter().flat_map(|members| members.keys()).map(String::as_str));
    let inner = schema.as_object().into_iter().flat_map(|members| members.values());
    inner.chain(schema.as_array().into_iter().flatten()).for_each(|inner| collect_properties(inner, names));
}
