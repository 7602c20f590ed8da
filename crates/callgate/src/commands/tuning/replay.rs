//! `callgate replay` and `shadow`

use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use callgate_gate::Gate;
use callgate_tuning::replay::{Candidate, Difference, Progress, Replay, Report, Retrial};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::commands::policy;
use crate::commands::selection::SelectionArgs;
use crate::context::{self, PolicyArgs};
use crate::output::{self, Format};

/// How often a shadow looks for new calls.
const PACE: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    trial: Trial,
    /// List at most this many calls; the totals count them all
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

#[derive(clap::Args)]
pub struct ShadowArgs {
    #[command(flatten)]
    trial: Trial,
}

#[derive(clap::Args)]
struct Trial {
    #[command(flatten)]
    candidate: PolicyArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(Args { trial, limit }: &Args) -> Result<ExitCode> {
    let (gate, mut report) = (context::records()?, Report::new(*limit));
    let selection = trial.selection.resolve(&gate)?;
    Replay::new(&gate, trial.candidate(&gate)?)?.run(progress_bar(), |retrial| {
        if selection.admits(retrial) {
            report.add(retrial);
        }
    })?;
    Ok(policy::show(&report, trial.format))
}

/// Follows the log, so the candidate can neither delay a call nor change its verdict.
pub fn shadow(ShadowArgs { trial }: &ShadowArgs) -> Result<ExitCode> {
    ensure!(trial.candidate.policy.is_some(), "name the candidate with --policy FILE");
    let gate = context::records()?;
    let selection = trial.selection.resolve(&gate)?;
    let known = if selection.since.is_some() { 0 } else { gate.with_log(|store| store.last_id())? };
    let show = |retrial: &Retrial<'_>| {
        let Some(difference) = Difference::of(retrial).filter(|it| it.id > known && selection.admits(retrial)) else {
            return;
        };
        match trial.format {
            Format::Json => output::json(&difference),
            Format::Text => policy::show_lines(&difference.lines()),
        }
    };
    let mut replay = Replay::new(&gate, trial.candidate(&gate)?)?;
    replay.run(progress_bar(), show)?;
    output::warn("the candidate runs in shadow; its differences appear here until you press Ctrl-C");
    loop {
        replay.catch_up(show)?;
        thread::sleep(PACE);
    }
}

/// Draws on stderr, if that is a terminal, and goes away when it is dropped.
pub fn progress_bar() -> impl FnMut(Progress) {
    let style = ProgressStyle::with_template("{wide_bar} {percent}% of {human_len} events, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let bar = bar.with_finish(ProgressFinish::AndClear);
    move |Progress { done, total }| {
        bar.set_length(total.unsigned_abs());
        bar.set_position(done.unsigned_abs());
    }
}

impl Trial {
    fn candidate(&self, gate: &Gate) -> Result<Candidate> {
        let own = Candidate { environment: self.candidate.environment.clone(), ..Candidate::of(gate)? };
        Ok(match &self.candidate.policy {
            Some(file) => own.read(file)?,
            None => own,
        })
    }
}

impl policy::Report for Report {
    fn lines(&self) -> Vec<String> {
        self.lines()
    }

    fn is_fine(&self) -> bool {
        self.changed == 0
    }
}
