//! `callgate label` and `labels`

use std::process::ExitCode;

use anyhow::{Result, ensure};
use callgate_engine::event::Label;
use callgate_gate::GateError;
use callgate_store::EventId;
use callgate_tuning::{Proposal, labels, propose};

use crate::commands::policy::{self, Report};
use crate::context::{self, PolicyArgs};
use crate::output::{self, Format, say};
use crate::person::Person;

#[derive(clap::Args)]
pub struct Args {
    /// The id of a call in the log
    id: EventId,
    #[arg(value_enum)]
    label: Choice,
    /// Why, for whoever reads the label later
    #[arg(long, default_value = "", hide_default_value = true)]
    note: String,
    /// Only show the proposal. This needs no person at a terminal
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    policy: PolicyArgs,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Choice {
    /// The call was fine, and should not have been held
    FalseAlarm,
    /// The call should have been held
    Miss,
    /// The verdict was right
    Correct,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let label = match args.label {
        Choice::FalseAlarm => Label::FalseAlarm,
        Choice::Miss => Label::Miss,
        Choice::Correct => Label::Correct,
    };
    let gate = args.policy.open()?;
    if args.dry_run {
        return Ok(policy::show(&propose(&gate, args.id, label)?, args.format));
    }
    ensure!(args.format == Format::Text, "`--format json` goes with --dry-run");
    // A label moves the trust score's weights, so an agent must not give one.
    let person = Person::find(&gate)?;
    gate.label(args.id, label, &args.note, &person.name())?;
    say!("Call {} is labelled `{label}`.\n", args.id);
    match propose(&gate, args.id, label) {
        Ok(proposal) => {
            policy::show_lines(&proposal.lines());
            if !proposal.is_empty() && person.confirms("Make this change?")? {
                proposal.apply()?;
                say!("The policy is changed.");
            }
        }
        Err(GateError::Inapplicable(why)) => say!("There is no change to propose: {why}."),
        Err(error) => return Err(error.into()),
    }
    Ok(ExitCode::SUCCESS)
}

pub fn export() -> Result<ExitCode> {
    labels::export(&context::records()?, |labelled| output::json(&labelled))?;
    Ok(ExitCode::SUCCESS)
}

impl Report for Proposal {
    fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.summary.clone()];
        lines.extend((self.from != self.to).then(|| format!("The call then gets `{}`, not `{}`.", self.to, self.from)));
        lines.extend(self.notes.iter().cloned());
        lines.push(String::new());
        lines.extend(self.diff.lines().map(String::from));
        lines
    }
}
