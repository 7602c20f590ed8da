//! Reports, metrics and alerts.

mod alerts;
mod metrics;
mod report;

use std::path::Path;
use std::process::{self, ExitCode};
use std::sync::Arc;
use std::{env, io};

use anyhow::Result;
use callgate_gate::{Gate, Options};
use callgate_monitor::Delegate;
use callgate_store::EventId;

use crate::context::PolicyArgs;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Summarise a day or a week
    Report(report::Args),
    /// Print the log's metrics, or serve them to Prometheus
    Metrics(metrics::Args),
    /// Show the alerts that have not arrived, or send a test alert
    Alerts(alerts::Args),
    #[command(hide = true)]
    Errand(ErrandArgs),
}

#[derive(clap::Args)]
pub struct ErrandArgs {
    #[command(flatten)]
    policy: PolicyArgs,
    traced: Option<EventId>,
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Report(args) => report::run(args),
        Command::Metrics(args) => metrics::run(args),
        Command::Alerts(args) => alerts::run(args),
        Command::Errand(args) => {
            callgate_monitor::run_errand(&args.policy.open()?, args.traced);
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Sends alerts and traces from another run of this program, which opens the gate that `options` describe.
pub fn delegate(options: &Options) -> Arc<Delegate> {
    let Options { home, policy, environment, directory, .. } = options;
    let (home, policy, environment, directory) = (home.clone(), policy.clone(), environment.clone(), directory.clone());
    Delegate::new(move || -> io::Result<_> {
        let mut command = process::Command::new(env::current_exe()?);
        // A host may name a project that is gone.
        let directory = Some(directory.as_path()).filter(|directory| directory.is_dir());
        command.arg("errand").env("CALLGATE_HOME", home.folder()).current_dir(directory.unwrap_or(Path::new(".")));
        if let Some(policy) = &policy {
            command.arg("--policy").arg(std::path::absolute(policy)?);
        }
        command.envs(environment.iter().map(|name| ("CALLGATE_ENVIRONMENT", name)));
        Ok(command)
    })
}

/// Runs `work` with a monitor on the gate, then hands the alerts that still wait to a process that can stay.
pub fn monitored<T>(options: Options, work: impl FnOnce(Arc<Gate>) -> Result<T>) -> Result<T> {
    let delegate = delegate(&options);
    let gate = Arc::new(crate::context::open(options)?);
    let monitor = callgate_monitor::Monitor::start(&gate);
    let outcome = work(gate.clone());
    monitor.finish();
    delegate.hand_over_waiting(&gate);
    outcome
}
