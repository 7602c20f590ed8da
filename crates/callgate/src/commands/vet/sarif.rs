//! A scan as a SARIF 2.1.0 log.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use callgate_engine::text::visible;
use callgate_engine::{Rule, definitions};
use callgate_policy::Verdict;
use serde_json::{Value, json};

use super::scan::{Hit, Report};
use super::subjects::Subject;

pub fn log(reports: &[Report<'_>]) -> Value {
    let (mut results, mut lines) = (Vec::new(), HashMap::new());
    for Report { subject, hits } in reports.iter().filter(|report| !report.hits.is_empty()) {
        let lines = lines.entry(&subject.file).or_insert_with(|| first_lines(subject.file.as_deref()));
        results.extend(hits.iter().map(|hit| result(subject, hit, lines)));
    }
    let subjects = || reports.iter().map(|report| report.subject);
    let gap = |subject: &Subject| {
        let level = if subject.has_failed() { "error" } else { "warning" };
        Some(
            json!({"level": level, "message": message(&format!("{} was not scanned: {}", subject.name, subject.gap()?))}),
        )
    };
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Callgate",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": definitions::RULES.iter().map(|definition| rule(definition)).collect::<Vec<_>>(),
            }},
            "invocations": [{
                "executionSuccessful": !subjects().any(Subject::has_failed),
                "toolExecutionNotifications": subjects().filter_map(gap).collect::<Vec<_>>(),
            }],
            "results": results,
        }],
    })
}

fn rule(rule: &Rule) -> Value {
    json!({
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.rationale},
        "defaultConfiguration": {"level": level(rule.verdict)},
    })
}

fn result(subject: &Subject, hit: &Hit, lines: &HashMap<String, usize>) -> Value {
    let name = format!("{}/{}", subject.name, hit.place());
    let mut location =
        json!({"logicalLocations": [{"name": hit.place(), "fullyQualifiedName": name, "kind": "function"}]});
    if let Some(file) = &subject.file {
        let line = lines.get(hit.place()).or(lines.get(&subject.name)).unwrap_or(&1);
        location["physicalLocation"] = json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line}});
    }
    let mut result = json!({
        "ruleId": hit.finding.rule,
        "level": level(hit.finding.verdict),
        "message": message(&format!("{name}: {}", hit.finding.message)),
        "locations": [location],
    });
    if hit.finding.lifted.is_some() {
        result["suppressions"] = json!([{"kind": "external", "justification": "An exception in the policy."}]);
    }
    result
}

fn level(verdict: Verdict) -> &'static str {
    if verdict >= Verdict::Ask { "error" } else { "note" }
}

/// SARIF reads brackets in a message as links, and braces as arguments.
fn message(text: &str) -> Value {
    let text = visible(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn uri(file: &Path) -> String {
    let path = file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).into(),
        false => format!("%{byte:02X}"),
    };
    let escaped: String = path.trim_start_matches("./").bytes().map(escape).collect();
    if file.is_absolute() { format!("file:///{}", escaped.trim_start_matches('/')) } else { escaped }
}

/// The line on which each quoted word of `file` first stands.
fn first_lines(file: Option<&Path>) -> HashMap<String, usize> {
    let text = file.filter(|file| file.is_file()).and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
    let mut lines = HashMap::new();
    for (line, number) in text.lines().zip(1..) {
        for word in line.split('"').skip(1).filter(|word| !word.contains(' ')) {
            lines.entry(word.into()).or_insert(number);
        }
    }
    lines
}
