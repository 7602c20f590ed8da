//! The narrowest policy change that a labelled decision calls for, and the test that keeps the case.

mod change;
mod kept;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::path::PathBuf;
use std::{fs, io};

use callgate_engine::event::{CallRecord, Label};
use callgate_gate::Gate;
use callgate_policy::Verdict;
use callgate_store::EventId;
use serde::Serialize;
use serde_json::Value;

use crate::context::Context;
use crate::replay::{Candidate, Lack, Replay};
use crate::{Error, Result, Subject, inapplicable, yaml};
use change::Change;

/// How many earlier calls a kept test can draw on.
const MOST_EARLIER: usize = 64;

/// An edit of the user's policy. It has been tried on the recorded call, and its test has been run.
#[derive(Debug, Clone, Serialize)]
pub struct Proposal {
    pub call: EventId,
    pub summary: String,
    /// The recorded verdict.
    pub from: Verdict,
    /// The verdict of the same call, in its conversation, under the edited policy.
    pub to: Verdict,
    /// The YAML to add. It is empty if the policy needs no change.
    pub change: String,
    /// The YAML of the kept test. It is empty if no test can stand for the case; a note says why.
    pub test: String,
    pub notes: Vec<String>,
    pub file: PathBuf,
    /// Of the whole file, in unified form.
    pub diff: String,
    #[serde(skip)]
    before: String,
    #[serde(skip)]
    after: String,
}

/// The recorded call under some policy.
struct Trial {
    record: CallRecord,
    /// The top-level arguments that say where the call goes or what it acts on.
    aims: Vec<String>,
    lacks: Vec<Lack>,
}

struct Case<'a> {
    gate: &'a Gate,
    context: Context,
    policy: Candidate,
}

/// What to do about the call `id`, which a person gave this `label`. Nothing is written.
pub fn propose(gate: &Gate, id: EventId, label: Label) -> Result<Proposal> {
    let Some((file, _)) = gate.policy_files() else { return inapplicable("this gate has no policy file to change") };
    let case = Case { gate, context: Context::of(&gate.open_log()?, id, MOST_EARLIER)?, policy: Candidate::of(gate)? };
    let Change { change, text, trial, summary, mut notes } = match label {
        Label::FalseAlarm => change::lift(&case)?,
        Label::Miss => change::hold(&case)?,
        Label::Correct => change::keep(&case)?,
    };
    notes.extend(trial.lacks.iter().map(|lack| format!("The log lacks {}.", lack.explain())));

    let (mut after, mut test) = (text, String::new());
    match kept::find(&case, label, &after, &trial.record, !change.is_empty())? {
        Ok(tests) if tests.is_null() => notes.push("The policy already keeps this case as a test.".into()),
        Ok(tests) => (after, test) = (case.add(&after, &["tests"], &tests)?, fragment(&["tests"], &tests)),
        Err(why) => notes.push(format!("No test is kept: {why}.")),
    }
    if test.contains(&crate::probe::secret()) {
        notes.push("The key in the test is made up, and stands for the secret in the call.".into());
    }
    let (before, name) = (case.policy.text, file.display().to_string());
    Ok(Proposal {
        call: id,
        summary,
        from: case.context.call.verdict,
        to: trial.record.verdict,
        change,
        test,
        notes,
        file: file.into(),
        diff: format!("--- {name}\n+++ {name}\n{}", callgate_gate::diff::unified(&before, &after, 3)),
        before,
        after,
    })
}

impl Proposal {
    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    /// Edits the policy file, in one step.
    pub fn apply(&self) -> Result<()> {
        let failed = |cause| Error::File { path: self.file.clone(), cause };
        let now = if self.file.exists() { fs::read_to_string(&self.file).map_err(failed)? } else { String::new() };
        if now != self.before {
            return inapplicable("the policy has changed since this was proposed");
        }
        self.write().map_err(failed)
    }

    fn write(&self) -> io::Result<()> {
        // A policy that is a link into a folder of dotfiles stays one.
        let file = PathBuf::from(Gate::real_path(&self.file.to_string_lossy()));
        let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
        draft.write_all(self.after.as_bytes())?;
        if let Ok(old) = fs::metadata(&file) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(&file).map(drop).map_err(io::Error::from)
    }
}

impl Case<'_> {
    /// Decides the call again, in its conversation, under the policy `text`.
    fn trial(&self, text: &str) -> Result<Trial> {
        let mut trial = None;
        Replay::new(self.gate, self.candidate(text))?.run_up_to(&self.context.entry, |retrial| {
            let aims = change::aims(retrial.tool, &retrial.recorded.arguments);
            trial = Some(Trial { record: retrial.replayed.clone(), aims, lacks: retrial.lacks.into() });
        })?;
        trial.map_or_else(|| inapplicable("the call has left the log"), Ok)
    }

    fn candidate(&self, text: &str) -> Candidate {
        Candidate { text: text.into(), ..self.policy.clone() }
    }

    /// What `policy test` would run on, were the policy `text`.
    fn subject(&self, text: &str) -> Result<Subject> {
        let live = self.gate.rulebook();
        let rulebook = self.candidate(text).rulebook(live.layers.clone(), live.project_text.as_deref())?;
        Ok(Subject { rulebook: rulebook.into(), ..Subject::of(self.gate)? })
    }

    fn add(&self, text: &str, path: &[&str], addition: &Value) -> Result<String> {
        let loads = |text: &String| self.candidate(text).rulebook(Default::default(), None).is_ok();
        match yaml::add(text, path, addition).filter(loads) {
            Some(text) => Ok(text),
            None => inapplicable(format!("the policy's layout has no room for this:\n{}", fragment(path, addition))),
        }
    }
}

/// `addition` under the keys of `path`, as a policy of its own.
fn fragment(path: &[&str], addition: &Value) -> String {
    let keys = path.iter().enumerate().map(|(depth, key)| format!("{}{key}:\n", "  ".repeat(depth)));
    keys.chain(yaml::block(addition).iter().map(|line| format!("{}{line}\n", "  ".repeat(path.len())))).collect()
}
