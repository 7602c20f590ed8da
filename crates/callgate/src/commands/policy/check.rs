//! `policy check`

use std::fs;
use std::process::ExitCode;

use anyhow::Result;
use callgate_gate::GateError;
use callgate_policy::lint::{self, Known, Lint, Severity};
use serde::Serialize;
use serde_json::json;

use super::{Report, Subject, SubjectArgs};
use crate::output::{self, Format};

#[derive(Serialize)]
struct Review {
    valid: bool,
    files: Vec<String>,
    /// How many tools the names were checked against.
    tools: usize,
    findings: Vec<Lint>,
}

pub fn run(args: &SubjectArgs) -> Result<ExitCode> {
    let review = args.open().and_then(|subject| review(&subject)).inspect_err(|error| {
        // An editor or a CI job wants the place of a fault as data too.
        if let (Format::Json, Some(GateError::Policy(fault))) = (args.format, error.downcast_ref()) {
            output::json(&json!({ "valid": false, "error": fault.0 }));
        }
    })?;
    Ok(super::show(&review, args.format))
}

fn review(subject: &Subject) -> Result<Review> {
    let rules: Vec<_> = callgate_engine::rules().map(|rule| rule.name).collect();
    let files: Vec<_> = subject.files.iter().map(|file| file.display().to_string()).collect();
    let mut findings = Vec::new();
    for (path, name) in subject.files.iter().zip(&files) {
        let known = Known { rules: &rules, below: &subject.rulebook.policy, tools: &subject.tools };
        findings.extend(lint::check(name, &fs::read_to_string(path)?, known).map_err(GateError::Policy)?);
    }
    Ok(Review { valid: true, files, tools: subject.tools.len(), findings })
}

impl Review {
    fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|lint| lint.severity == severity).count()
    }
}

impl Report for Review {
    fn lines(&self) -> Vec<String> {
        if self.files.is_empty() {
            return vec!["There is no policy file, so the defaults apply.".into()];
        }
        let mut lines = Vec::new();
        for Lint { severity, diagnostic, .. } in &self.findings {
            let label = if *severity == Severity::Warning { "warning" } else { "note" };
            lines.extend(format!("{label}: {diagnostic}\n").split('\n').map(String::from));
        }
        let (warnings, notes) = (self.count(Severity::Warning), self.count(Severity::Note));
        lines.push(format!("{}: valid. Warnings: {warnings}. Notes: {notes}.", self.files.join(", ")));
        if self.tools == 0 {
            lines.push("No server has listed its tools yet, so their names were not checked; see --tools.".into());
        }
        lines
    }

    fn is_fine(&self) -> bool {
        self.count(Severity::Warning) == 0
    }
}
