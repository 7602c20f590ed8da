//! `callgate audit`

use std::process::ExitCode;

use anyhow::Result;
use callgate_gate::GateError;

use super::orders;
use crate::context;
use crate::output::{self, Format, say};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Check that no event was altered or removed
    Verify {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Erase whole conversations, leaving a tombstone for each
    #[command(group = clap::ArgGroup::new("whose").required(true))]
    Erase {
        /// The conversation's name, or the id of one of its events
        #[arg(long, group = "whose")]
        conversation: Option<String>,
        /// Every conversation of this user
        #[arg(long, group = "whose")]
        user: Option<String>,
    },
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Verify { format } => verify(format),
        Command::Erase { conversation, user } => erase(conversation, user),
    }
}

fn verify(format: Format) -> Result<ExitCode> {
    let report = context::records()?.open_log()?.verify().map_err(GateError::Log)?;
    if format == Format::Json {
        output::json(&report);
    } else {
        report.problems.iter().for_each(|problem| say!("Problem: {problem}"));
        let state = if report.problems.is_empty() { "intact" } else { "NOT intact" };
        say!(
            "The log is {state}: events {}, conversations {}, erased conversations {}.",
            report.events,
            report.conversations,
            report.erased_conversations
        );
        report.head.iter().for_each(|head| say!("Newest event: {head}"));
    }
    Ok(output::status(report.problems.is_empty()))
}

fn erase(conversation: Option<String>, user: Option<String>) -> Result<ExitCode> {
    let gate = context::records()?;
    let (store, name) = (gate.open_log()?, conversation.map(|id| orders::conversation(&gate, &id)).transpose()?);
    let mut chosen = store.conversations()?;
    chosen.retain(|row| Some(&row.name) == name.as_ref() || Some(&row.user) == user.as_ref());
    if chosen.is_empty() {
        return Err(GateError::Inapplicable("there is no such conversation".into()).into());
    }
    let events: u64 = chosen.iter().map(|row| row.events).sum();
    let question = format!("Erase this for good (conversations {}, events {events})?", chosen.len());
    orders::confirmed(&gate, &question, "Erased.", |by| {
        let kept: Vec<_> =
            store.erase(chosen, &format!("ordered by {by}"), gate.now())?.into_iter().map(|row| row.name).collect();
        let refusal = || GateError::Inapplicable(format!("kept, because they are in quarantine: {}", kept.join(", ")));
        kept.is_empty().then_some(()).ok_or_else(refusal)
    })
}
