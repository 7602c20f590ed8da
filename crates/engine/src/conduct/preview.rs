//! What a call did on a throwaway copy, and the policy's preflight, which decides on that.

use callgate_policy::{ToolPolicy, Verdict};
use serde::{Deserialize, Serialize};

use super::Deed;
use crate::text::{excerpt, visible};
use crate::{Finding, Rule};

pub static DELETES: Rule = Rule {
    name: "preflight.deletes",
    verdict: Verdict::Ask,
    summary: "On a throwaway copy, the call deleted more files than `sandbox.preflight.max_deleted`.",
    rationale: "A script or a tool can delete what its arguments never name. Caches do not count.",
};

pub static CHANGES: Rule = Rule {
    name: "preflight.changes",
    verdict: Verdict::Ask,
    summary: "On a throwaway copy, the call created or changed more files than `sandbox.preflight.max_changed`.",
    rationale: "A pattern that matches too much shows only when it runs.",
};

pub static INCOMPLETE: Rule = Rule {
    name: "preflight.incomplete",
    verdict: Verdict::Ask,
    summary: "The policy requires a preflight, and it could not run, or not to its end.",
    rationale: "A call that needs the network or more time may do more for real than it did on the copy.",
};

/// The outcome of a preview. The lists are cut short; the counts are not.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effects {
    pub created: usize,
    pub changed: usize,
    pub deleted: usize,
    /// Caches, and new logs and temporary files, which are not listed.
    pub minor: usize,
    pub files: Vec<FileEffect>,
    /// The programs that it started, and all that it was kept from.
    pub deeds: Vec<Deed>,
    /// One sentence for each reason why the real call may do more.
    pub incomplete: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEffect {
    /// `delete`, `change` or `create`.
    pub verb: String,
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

impl Effects {
    /// For a person: the summary, what is unsure, then the details, so that cutting the end loses least.
    pub fn lines(&self) -> Vec<String> {
        let Self { created, changed, deleted, minor, .. } = self;
        let besides =
            if *minor > 0 { format!(", besides {minor} caches, logs and temporary files") } else { String::new() };
        let mut lines =
            vec![format!("On a copy, it deleted {deleted}, changed {changed} and created {created}{besides}.")];
        lines.extend(self.incomplete.iter().map(|why| format!("This preview is incomplete. {why}")));
        lines.extend(self.files.iter().map(|file| format!("{} {}", file.verb, file.path)));
        let unlisted = (created + changed + deleted).saturating_sub(self.files.len());
        lines.extend((unlisted > 0).then(|| format!("and {unlisted} more")));
        lines.extend(self.deeds.iter().map(Deed::to_string));
        for (path, diff) in self.files.iter().filter_map(|file| Some((&file.path, file.diff.as_ref()?))) {
            lines.push(format!("in {path}:"));
            lines.extend(diff.lines().map(|line| format!("  {}", excerpt(line, 200))));
        }
        lines.iter().map(|line| visible(line).into_owned()).collect()
    }
}

/// Whether the policy requires a preflight for this tool.
pub fn is_required(policy: &ToolPolicy, tool: &str) -> bool {
    policy.settings.sandbox.preflight.as_ref().is_some_and(|preflight| {
        preflight.tools.iter().any(|pattern| pattern.matches(tool))
            || preflight.risk.is_some_and(|lowest| policy.risk >= Some(lowest))
    })
}

/// The findings of a required preflight. `outcome` holds the cause if there was no preview.
pub fn preflight(policy: &ToolPolicy, outcome: Result<&Effects, &str>) -> Vec<Finding> {
    let Some(limits) = &policy.settings.sandbox.preflight else { return Vec::new() };
    let effects = match outcome {
        Ok(effects) => effects,
        Err(cause) => {
            return vec![INCOMPLETE.finding(format!("The policy requires a preview of this call, but {cause}."))];
        }
    };
    let mut findings = Vec::new();
    for (rule, verb, count, most) in [
        (&DELETES, "deleted", effects.deleted, Some(limits.max_deleted)),
        (&CHANGES, "created or changed", effects.created + effects.changed, limits.max_changed),
    ] {
        if let Some(most) = most.filter(|most| count > *most) {
            findings.push(
                rule.finding(format!(
                    "On a copy, this call {verb} {count} files and folders; the policy allows {most}."
                )),
            );
        }
    }
    if !effects.incomplete.is_empty() {
        findings.push(INCOMPLETE.finding("The policy requires a preview of this call, and it was incomplete."));
    }
    findings
}
