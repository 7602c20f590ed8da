//! `callgate judge`

mod measure;
mod review;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use callgate_store::EventId;

use crate::context::ReportArgs;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Measure the judge's accuracy on labelled calls
    Measure {
        /// JSON Lines, one labelled call each
        file: PathBuf,
        #[command(flatten)]
        common: ReportArgs,
    },
    /// Review the newest definition of each tool, and each server's instructions
    Tools(Scope),
    /// Review results against what their servers were seen to do
    Results {
        /// The ids of results, or of their calls [default: the latest 20 with anything observed]
        ids: Vec<EventId>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Review how definitions and results have changed since they were first seen
    Drift(Scope),
}

#[derive(clap::Args)]
pub struct Scope {
    /// Only this server
    #[arg(long)]
    server: Option<String>,
    #[command(flatten)]
    common: ReportArgs,
}

pub fn run(command: Command) -> Result<ExitCode> {
    let common = match &command {
        Command::Measure { common, .. } => common,
        Command::Tools(scope) | Command::Results { scope, .. } | Command::Drift(scope) => &scope.common,
    };
    let gate = common.policy.open()?;
    ensure!(gate.policy().settings.judge.is_on(), "the policy names no judge; add `judge: {{url: URL, model: NAME}}`");
    let subjects = match &command {
        Command::Measure { file, .. } => return measure::run(&gate, file, common.format),
        Command::Tools(scope) => review::definitions(&gate.open_log()?, scope)?,
        Command::Results { ids, scope } => review::results(&gate.open_log()?, ids, scope)?,
        Command::Drift(scope) => review::drift(&gate.open_log()?, scope)?,
    };
    review::run(&gate, &subjects, common.format)
}
