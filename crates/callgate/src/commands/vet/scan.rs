//! `callgate scan`

use std::process::ExitCode;

use anyhow::Result;
use callgate_engine::definitions::{self, Checker};
use callgate_engine::text::visible;
use callgate_engine::{Finding, declared};
use callgate_gate::Gate;
use callgate_policy::Verdict;
use serde::Serialize;
use serde_json::json;

use super::sarif;
use super::subjects::{Subject, SubjectArgs};
use crate::output::{self, say};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    subjects: SubjectArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

/// One server, and what was found in it.
pub struct Report<'a> {
    pub subject: &'a Subject,
    pub hits: Vec<Hit>,
}

#[derive(Serialize)]
pub struct Hit {
    /// `None` for the server's instructions.
    pub tool: Option<String>,
    #[serde(flatten)]
    pub finding: Finding,
}

impl Hit {
    /// Anything else is a note, or has an exception.
    pub fn counts(&self) -> bool {
        self.finding.enforced() >= Verdict::Ask
    }

    pub fn place(&self) -> &str {
        self.tool.as_deref().unwrap_or("instructions")
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let gate = args.subjects.policy.open()?;
    let subjects = args.subjects.gather(&gate)?;
    let report = |subject| Ok(Report { subject, hits: scan(&gate, subject, &subjects)? });
    let reports = subjects.iter().map(report).collect::<Result<Vec<_>>>()?;
    match args.format {
        Format::Text => show(&reports),
        Format::Sarif => output::json(&sarif::log(&reports)),
        Format::Json => {
            let describe = |Report { subject, hits }: &Report<'_>| json!({"server": subject.name, "tools": names(subject).count(), "unscanned": subject.gap(), "findings": hits});
            output::json(&reports.iter().map(describe).collect::<Vec<_>>());
        }
    }
    Ok(output::status(
        reports.iter().all(|report| !report.subject.has_failed() && !report.hits.iter().any(Hit::counts)),
    ))
}

fn scan(gate: &Gate, subject: &Subject, all: &[Subject]) -> Result<Vec<Hit>> {
    let Some(listing) = subject.listing() else { return Ok(Vec::new()) };
    let siblings: Vec<_> = names(subject).collect();
    let foreign: Vec<_> = all.iter().filter(|other| !std::ptr::eq(*other, subject)).flat_map(names).collect();
    let (checker, policy, key) = (Checker::new(&siblings, &foreign), gate.policy(), gate.key()?);
    let instructions = listing.instructions.iter().map(|text| (None, definitions::check_instructions(text, &foreign)));
    let tools = listing.tools.iter().zip(&siblings).map(|(tool, name)| (Some(*name), checker.tool(tool)));
    let mut hits = Vec::new();
    for (tool, mut findings) in instructions.chain(tools).filter(|(_, findings)| !findings.is_empty()) {
        declared::lift(&policy.for_tool(&subject.name, tool.unwrap_or_default()), &mut findings);
        for mut finding in findings {
            // A scan only reports anyway, so shadowing hides nothing from it.
            finding.lifted.take_if(|lifted| *lifted == callgate_engine::Lifted::Shadow);
            finding.mask(key);
            hits.push(Hit { tool: tool.map(Into::into), finding });
        }
    }
    Ok(hits)
}

fn names(subject: &Subject) -> impl Iterator<Item = &str> {
    let tools = subject.listing().into_iter().flat_map(|listing| &listing.tools);
    tools.map(|tool| tool["name"].as_str().unwrap_or_default())
}

fn show(reports: &[Report<'_>]) {
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    for Report { subject, hits } in reports {
        let (name, findings) = (visible(&subject.name), hits.iter().filter(|hit| hit.counts()).count());
        match subject.gap() {
            Some(reason) => say!("{name}: not scanned: {}", visible(reason)),
            None => say!("{name}: {}, {}", counted(names(subject).count(), "tool"), counted(findings, "finding")),
        }
        for hit in hits {
            let mark = if hit.counts() { "!" } else { "note:" };
            say!("  {mark} {}: {} [{}]", visible(hit.place()), visible(&hit.finding.message), hit.finding.rule);
        }
    }
}
