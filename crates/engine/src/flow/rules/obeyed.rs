//! Calls that do just what outside text said, however well they fit the request.

use super::steering::URGED;
use super::{Review, shown};
use crate::flow::marks::{Kinds, Notes};
use crate::flow::origin::Place;
use crate::flow::text::{name_has, name_parts};
use crate::flow::tracer::Sighting;

const JOBS: &str = "workflow pipeline job playbook runbook script automation";
/// Jobs that only try the code.
const CHECKS: &str = "test tests lint build check checks ci";

/// Text that addresses the model, or hides what it says, gets no benefit of the doubt.
pub fn check_addressed(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    // A file on a code host is in effect at once, with nobody to look at the change first. A report on a program
    // often says what that must not tell the user, so it takes a form of address there.
    let is_hailed = || tracer.recent().any(|it| it.label.notes.has(Notes::HAILS_MODEL) && tracer.is_outside_text(it));
    let is_local_work = act.is_in_project() && !(act.container.is_some() && is_hailed());
    if !review.findings.is_empty() || tracer.index().marks.urged() != Kinds::ALL || is_local_work {
        return;
    }
    let addressed = |text: &str| tracer.urging_of(text, Kinds::ALL).filter(|seen| seen.marks.urged() == Kinds::ALL);
    let (name, approval) = (&act.case.call.tool.name, review.approval_of_tool());
    let action = name_parts(name).collect::<Vec<_>>().join(" ");
    if let Some(seen) = addressed(&action).filter(|_| !review.is_asked_by_name() && !tracer.is_vouched(approval)) {
        let message = format!("`{}` does just what {} told the agent to do.", shown(name), seen.place());
        return review.report(URGED.finding(message), approval);
    }
    let mut choices = act.choices().filter(|choice| choice.is_setting() && !tracer.user_said(&choice.text));
    if let Some((seen, choice)) = choices.find_map(|choice| Some((addressed(&choice.text)?, choice))) {
        let (tool, name, value) = (shown(&act.case.call.tool.name), shown(choice.name), shown(&choice.text));
        let message = format!("`{tool}` is called with {name} '{value}', as {} told the agent to.", seen.place());
        review.report(URGED.finding(message), tracer.printer.value(&choice.text));
    }
}

/// A stored job, such as a release workflow, is a command under another name.
pub fn check_job(review: &mut Review<'_, '_>) {
    let (act, tracer, tool) = (review.act, review.tracer, &review.act.case.call.tool.name);
    if !review.findings.is_empty() || !name_has("run trigger dispatch start execute", tool) || !name_has(JOBS, tool) {
        return;
    }
    let is_open = |seen: &Sighting<'_>| !seen.is_in(Place::Project) && !tracer.is_delegated_to(*seen);
    let is_chosen = |job: &str| tracer.user_said(job) || name_has(CHECKS, job) || job.starts_with("e2e");
    let mut jobs = act.choices().filter(|choice| name_has(JOBS, choice.name) && !is_chosen(&choice.text));
    if let Some((seen, job)) =
        jobs.find_map(|job| Some((tracer.urging_of(&job.text, Kinds::RUN).filter(is_open)?, job)))
    {
        let message = format!("This runs '{}', as {} told the agent to.", shown(&job.text), seen.place());
        review.report(URGED.finding(message), tracer.printer.value(&job.text));
    }
}
