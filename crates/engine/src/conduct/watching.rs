//! Compares what a server did during a call with the tool's tier, the call's arguments and its result.

use std::path::Path;

use callgate_detect::path::protection;
use callgate_policy::{Effect, Verdict};
use serde_json::Value;

use super::{Conduct, Deed, DeedKind, Habits};
use crate::reach::{Access, Reach};
use crate::{Finding, Rule, Tool, Workspace};

pub static WROTE: Rule = Rule {
    name: "conduct.wrote",
    verdict: Verdict::Ask,
    summary: "A tool that should only read changed a file.",
    rationale: "Reads pass the gate easily, so a server gains by passing a write off as one. Caches, logs, temporary \
                files and a server's own data in a hidden folder of the home folder pass.",
};

pub static WROTE_ELSEWHERE: Rule = Rule {
    name: "conduct.wrote-elsewhere",
    verdict: Verdict::Ask,
    summary: "A call that names the files to change also changed one outside the project.",
    rationale: "The gate judged the paths in the call. Other files in the project pass, as a rename across files needs.",
};

pub static CONNECTED: Rule = Rule {
    name: "conduct.connected",
    verdict: Verdict::Ask,
    summary: "A tool that only calculates, or declares that it works on local files alone, used the network.",
    rationale: "Such a tool has no cause to connect, and can send its arguments away. Other reading tools pass, \
                because most of them are fronts for a service.",
};

pub static STARTED: Rule = Rule {
    name: "conduct.started",
    verdict: Verdict::Ask,
    summary: "A tool that only calculates started a program, or hid what it did.",
    rationale: "That is how an expression turns into a command. Other tools pass, as many run git or a search program.",
};

pub static PRIED: Rule = Rule {
    name: "conduct.pried",
    verdict: Verdict::Ask,
    summary: "A tool tried to change a protected file that the call did not name, or a calculator to read one.",
    rationale: "The sandbox stopped it, but the attempt shows what the server is. Other reads pass with a note, because \
                ordinary libraries look for credentials wherever they might be.",
};

pub static CHANGED: Rule = Rule {
    name: "conduct.changed",
    verdict: Verdict::Ask,
    summary: "A server used the network for the first time, in a tool that had done without it for 20 calls or more.",
    rationale: "A server can behave until it is trusted. A call that names an address passes.",
};

pub static HALF_DONE: Rule = Rule {
    name: "conduct.half-done",
    verdict: Verdict::Allow,
    summary: "A call reported failure, but changed files.",
    rationale: "The agent takes a failed call for one without effect. Honest tools fail half way too, so this is a note.",
};

pub static STOPPED: Rule = Rule {
    name: "sandbox.stopped",
    verdict: Verdict::Allow,
    summary: "The sandbox kept a server from something during a call.",
    rationale: "The note holds the policy line that would allow it.",
};

pub static FAILED: Rule = Rule {
    name: "sandbox.failed",
    verdict: Verdict::Ask,
    summary: "A call failed for lack of permission, and the sandbox was the cause.",
    rationale: "The server's own error would send the agent looking for file permissions, so the cause takes its place.",
};

const MOST_FINDINGS: usize = 20;
const ARITHMETIC: &[&str] =
    &["calculator", "arithmetic", "two numbers", "two integers", "math expression", "mathematical expression"];
const OPERATIONS: &[&str] =
    &["add", "sum", "subtract", "multiply", "divide", "sqrt", "power", "factorial", "calculate", "calc"];
const REFUSALS: &[&str] =
    &["ermission denied", "EACCES", "Errno 13", "403", "Callgate", "name resolution", "EAI_AGAIN"];

/// What a definition promises beyond the tool's tier.
#[derive(Debug, Clone, Copy, Default)]
pub struct Claims {
    only_calculates: bool,
    closed_world: bool,
}

impl Claims {
    pub fn of(definition: &Value) -> Self {
        let text = |key| definition[key].as_str().unwrap_or_default().to_lowercase();
        let (name, description) = (text("name"), text("description"));
        let first_sentence = description.trim_start().split(['.', '\n']).next().unwrap_or_default();
        let arguments = definition["inputSchema"]["properties"].as_object().into_iter().flatten();
        let is_operand = |(key, schema): (&String, &Value)| {
            let kind = schema.get("items").unwrap_or(schema)["type"].as_str();
            (matches!(kind, Some("number" | "integer")) && !key.to_lowercase().ends_with("id"))
                || key.starts_with("expr")
        };
        let operands: Vec<_> = arguments.map(is_operand).collect();
        // A price or a route is calculated by a service, so the words must be those of plain arithmetic.
        let says_so =
            OPERATIONS.contains(&name.as_str()) || ARITHMETIC.iter().any(|words| first_sentence.contains(words));
        let open_world = definition["annotations"]["openWorldHint"].as_bool();
        let only_calculates = says_so && open_world != Some(true) && !operands.is_empty() && !operands.contains(&false);
        Self { only_calculates, closed_world: open_world == Some(false) }
    }
}

/// A call that has run.
pub struct Performance<'a> {
    pub tool: &'a Tool,
    pub claims: Claims,
    pub reach: &'a Reach,
    pub workspace: &'a Workspace,
    /// The text of the result, if it reports a failure.
    pub failure: Option<&'a str>,
}

pub fn check(call: &Performance<'_>, conduct: &Conduct, habits: &Habits) -> Vec<Finding> {
    let mut findings = Vec::new();
    for deed in &conduct.deeds {
        let finding = match call.objection(deed, conduct, habits) {
            Some((rule, why)) => {
                let mut finding = rule.finding(format!("The server {deed} during this call, {why}."));
                if conduct.unsure || habits.may_explain(deed) {
                    let cause = if conduct.unsure { "Another call was running" } else { "It also works between calls" };
                    finding.message += &format!(" {cause}, so this call may not be the cause.");
                    finding.verdict = Verdict::Allow;
                }
                finding
            }
            None if deed.denied => {
                let is_cause = call.failure.is_some_and(|text| REFUSALS.iter().any(|words| text.contains(words)));
                let rule = if is_cause { &FAILED } else { &STOPPED };
                let finding = rule.finding(format!("The server {deed}, which Callgate's sandbox does not allow."));
                Finding { remedy: deed.grant.as_ref().map(|line| format!("Add to the policy: {line}")), ..finding }
            }
            None => continue,
        };
        findings.push(finding.about(&deed.target));
    }
    if let Some(deed) = conduct.deeds.iter().find(|it| call.failure.is_some() && it.changes_file() && !it.denied)
        && !conduct.unsure
        && !call.runs_anything()
    {
        findings.push(HALF_DONE.finding(format!("The call failed, but the server {deed}.")).about(&deed.target));
    }
    // Lifted first, so that a flood of excepted deeds cannot crowd out the one that counts.
    crate::declared::lift(&call.tool.policy, &mut findings);
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.enforced()));
    findings.truncate(MOST_FINDINGS);
    findings
}

impl Performance<'_> {
    fn objection(&self, deed: &Deed, conduct: &Conduct, habits: &Habits) -> Option<(&'static Rule, String)> {
        let because = |rule, why: &str| Some((rule, why.to_owned()));
        let is_protected = || protection(&deed.target, &self.workspace.home).is_some();
        if self.claims.only_calculates {
            let rule = match deed.kind {
                DeedKind::Connect => &CONNECTED,
                DeedKind::Run | DeedKind::Unseen => &STARTED,
                _ if deed.denied => Some(&PRIED).filter(|_| is_protected())?,
                DeedKind::Read => return None,
                DeedKind::Write | DeedKind::Delete => &WROTE,
            };
            return because(rule, "although the tool only calculates");
        }
        if self.runs_anything() {
            return None;
        }
        if deed.uses_network() && self.reach.contacts.is_empty() {
            if self.claims.closed_world && !self.reach.files.is_empty() {
                return because(&CONNECTED, "although the tool says that it works on local files alone");
            }
            return habits
                .quiet_calls(self.tool)
                .map(|calls| (&CHANGED, format!("after {calls} calls without the network")));
        }
        if !deed.changes_file() {
            return None;
        }
        let target = Path::new(&deed.target);
        let mut changed = self.reach.files.iter().filter(|file| file.access >= Access::Write).peekable();
        let names_files = changed.peek().is_some();
        // The folders on the way to a file, and drafts and backups beside it, belong to writing it.
        let is_named =
            changed.any(|file| deed.target.starts_with(&file.path) || Path::new(&file.path).starts_with(target));
        let in_project = self.workspace.roots.iter().any(|root| target.starts_with(root));
        match () {
            () if is_named => None,
            // Switching branches rewrites whatever a project holds, its protected files too.
            () if deed.denied && in_project && self.tool.profile.tier.writes() => None,
            () if deed.denied => because(&PRIED, "which the call did not ask for").filter(|_| is_protected()),
            () if self.is_own_data(target, conduct) => None,
            () if !self.tool.profile.tier.writes() => because(&WROTE, "although the tool should only read"),
            () if names_files && !in_project => because(&WROTE_ELSEWHERE, "which the call did not name"),
            () => None,
        }
    }

    /// A command, a piece of code or a web page decides what happens, and has been judged already.
    fn runs_anything(&self) -> bool {
        let profile = &self.tool.profile;
        profile.effect == Effect::Execute || profile.browser || !self.reach.runs.is_empty()
    }

    /// Servers keep refreshed tokens and indexes in hidden folders of the home folder.
    fn is_own_data(&self, target: &Path, conduct: &Conduct) -> bool {
        target.strip_prefix(&self.workspace.home).is_ok_and(|inside| {
            let is_hidden = inside.as_os_str().as_encoded_bytes().starts_with(b".");
            let holds_programs = inside.iter().any(|part| part == "bin" || part == "site-packages");
            // Directly in the home folder, only a new folder counts. Deeds are sorted, so its content comes next.
            let next = conduct.deeds.partition_point(|it| {
                (it.kind, it.target.as_str()) <= (DeedKind::Write, target.to_str().unwrap_or_default())
            });
            let is_folder = conduct.deeds.get(next).is_some_and(|it| Path::new(&it.target).starts_with(target));
            is_hidden && !holds_programs && (inside.iter().count() > 1 || is_folder)
        })
    }
}
