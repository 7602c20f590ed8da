//! `callgate alerts`

use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use callgate_gate::Gate;
use callgate_monitor::alerts::{self, Delivery, Queue};
use serde_json::json;

use crate::context::ReportArgs;
use crate::output::{self, Format, say};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    common: ReportArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Send a test alert, and say whether it arrived
    Test {
        /// The receiver's name in the policy [default: all]
        receiver: Option<String>,
        #[command(flatten)]
        common: ReportArgs,
    },
    /// Try now to send what waits, and what was given up on
    Retry(ReportArgs),
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.action {
        None => show(&args.common.policy.open()?, args.common.format).map(|_| ExitCode::SUCCESS),
        Some(Action::Test { receiver, common }) => test(&common.policy.open()?, receiver.as_deref(), common.format),
        Some(Action::Retry(common)) => {
            let gate = common.policy.open()?;
            gate.with_log(|store| Queue(store).retry_all(gate.now()))?;
            alerts::deliver_due(&gate);
            show(&gate, common.format).map(output::status)
        }
    }
}

/// Returns whether the queue is empty.
fn show(gate: &Gate, format: Format) -> Result<bool> {
    let (waiting, failed) = gate.with_log(|store| Ok((Queue(store).waiting()?, Queue(store).failed()?)))?;
    let all = waiting.iter().map(|it| (it, Some(it.due))).chain(failed.iter().map(|it| (it, None)));
    if format == Format::Json {
        let describe = |(Delivery { id, receiver, attempts, error, message, .. }, due): (&Delivery, Option<i64>)| {
            json!({"id": id, "receiver": receiver, "state": if due.is_some() { "waiting" } else { "failed" },
                   "attempts": attempts, "next_attempt": due.map(output::iso_time), "error": error, "alert": message})
        };
        output::json(&all.map(describe).collect::<Vec<_>>());
        return Ok(waiting.is_empty() && failed.is_empty());
    }
    for (Delivery { receiver, attempts, error, message, .. }, due) in all {
        say!("{}  {:<8}  {}", output::local_time(message.at), message.severity.to_string(), message.title);
        let next = due.map_or("given up".into(), |due| format!("next at {}", output::local_time(due)));
        let error = error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        say!("  to {receiver}, attempts: {attempts}, {next}{error}");
    }
    say!("{} waiting, {} given up on. {}", waiting.len(), failed.len(), receivers(gate));
    Ok(waiting.is_empty() && failed.is_empty())
}

fn test(gate: &Gate, wanted: Option<&str>, format: Format) -> Result<ExitCode> {
    let policy = gate.policy();
    let all = &policy.settings.monitor.alerts;
    ensure!(!all.is_empty(), "there is nobody to alert; add a receiver under `monitor.alerts` in the policy");
    if let Some(unknown) = wanted.filter(|name| !all.contains_key(*name)) {
        bail!("there is no receiver `{unknown}`. {}", receivers(gate));
    }
    let chosen = all.iter().filter(|(name, _)| wanted.is_none_or(|wanted| wanted == *name));
    let errors: Vec<_> = chosen.map(|(name, receiver)| (name, alerts::send_test(gate, receiver).err())).collect();
    match format {
        Format::Json => {
            let describe =
                |(name, error): &(_, Option<_>)| json!({"receiver": name, "sent": error.is_none(), "error": error});
            output::json(&errors.iter().map(describe).collect::<Vec<_>>());
        }
        Format::Text => errors.iter().for_each(|(name, error)| match error {
            None => say!("{name}: sent"),
            Some(error) => say!("{name}: not sent, because {error}"),
        }),
    }
    Ok(output::status(errors.iter().all(|(_, error)| error.is_none())))
}

fn receivers(gate: &Gate) -> String {
    let names: Vec<_> = gate.policy().settings.monitor.alerts.keys().cloned().collect();
    format!("Receivers under `monitor.alerts`: {}.", if names.is_empty() { "none".into() } else { names.join(", ") })
}
