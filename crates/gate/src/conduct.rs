//! What a local server really does: judged after a call, and previewed before one.

use callgate_engine::conduct::preview::{self, Effects};
use callgate_engine::conduct::{self, Claims, Conduct, Performance};
use callgate_engine::screen::Part;
use callgate_engine::{Decision, Fact, Finding, Tool, Workspace};
use callgate_policy::Verdict;
use serde_json::Value;

use crate::server::Tools;
use crate::{Gate, Output, Request, Server, Sighting, Ticket};

/// Runs a call on a throwaway copy. Gives `None` for a call of a kind that it cannot run, and otherwise the effects
/// with secrets masked, or the cause of a failure.
pub type Previewer = dyn Fn(&Gate, &Tool, &Value, &Workspace) -> Option<Result<Effects, String>> + Send + Sync;

impl Server {
    pub fn preview_with(&self, previewer: Box<Previewer>) {
        let _ = self.previewer.set(previewer);
    }

    /// The findings on what this server did during the call of `ticket`, which gave `output`.
    pub fn review(&self, ticket: &Ticket, conduct: &Conduct, output: Output<'_>) -> Vec<Finding> {
        let tool = &ticket.0.tools.tool;
        let mut habits = self.habits.lock();
        habits.begin(tool, conduct, output.interim);
        let mut findings = Vec::new();
        if !conduct.deeds.is_empty() && is_sampled(tool) {
            let claims = self.state.lock().tools.get(&tool.name).map(|listed| Claims::of(&listed.definition));
            let failure = output.failed.then(|| output.parts.iter().map(|Part { text, .. }| *text).collect::<String>());
            let (reach, workspace) = (&ticket.0.reach, &self.workspace());
            let call =
                Performance { tool, claims: claims.unwrap_or_default(), reach, workspace, failure: failure.as_deref() };
            findings = conduct::check(&call, conduct, &habits);
        }
        habits.end(tool, conduct, output.failed);
        findings
    }
}

/// Chosen at random, so that a server cannot count its way past the comparison.
fn is_sampled(tool: &Tool) -> bool {
    let sample = tool.policy.settings.sandbox.sample.as_ref();
    sample
        .filter(|sample| sample.tools.iter().any(|pattern| pattern.matches(&tool.name)))
        .is_none_or(|sample| getrandom::u32().map_or(true, |number| number % sample.one_in == 0))
}

impl Tools {
    /// The tools whose policy requires a preflight.
    fn with_preflight(&self) -> impl Iterator<Item = &Tool> {
        [&self.tool].into_iter().chain(&self.tightened).filter(|tool| preview::is_required(&tool.policy, &tool.name))
    }

    /// Whether this decision must wait for a preview.
    pub(crate) fn wants_preview(&self, request: &Request<'_>, decision: &Decision, is_dry: bool) -> bool {
        let (verdict, reach) = (decision.record.verdict, &decision.reach);
        let is_new_question = verdict == Verdict::Ask && decision.open_question.is_none() && !is_dry;
        let is_local = !reach.runs.is_empty() || (self.tool.profile.tier.writes() && !reach.files.is_empty());
        let is_on = self.tool.policy.settings.sandbox.preview.unwrap_or(request.sighting == Sighting::Inline);
        (is_new_question && is_local && is_on && request.server.previewer.get().is_some())
            || (verdict <= Verdict::Ask && self.with_preflight().next().is_some())
    }

    /// The outcome to record, and the findings of the preflight if the policy requires one.
    pub(crate) fn preview(&self, gate: &Gate, request: &Request<'_>, is_dry: bool) -> (Option<Fact>, Vec<Finding>) {
        let previewer = request.server.previewer.get().filter(|_| !is_dry);
        let outcome = previewer.and_then(|run| run(gate, &self.tool, request.arguments, &request.server.workspace()));
        let seen = outcome.as_ref().map_or(Err("it cannot be run on a copy"), |it| it.as_ref().map_err(String::as_str));
        let mut findings = Vec::new();
        self.with_preflight().for_each(|tool| Finding::merge(&mut findings, preview::preflight(&tool.policy, seen)));
        (outcome.map(|outcome| outcome.map_or_else(Fact::Failed, Fact::Effects)), findings)
    }
}
