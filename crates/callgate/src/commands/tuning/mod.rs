//! Trying out and improving a policy.

mod label;
mod redteam;
mod replay;

use std::process::ExitCode;

use anyhow::Result;
pub use replay::progress_bar;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Decide the recorded calls again under a candidate policy, and list the verdicts that change
    Replay(replay::Args),
    /// Run a candidate policy beside the live one, and show where they differ as calls arrive
    Shadow(replay::ShadowArgs),
    /// Mark a decision as a false alarm, a miss or correct, and get the policy change that it calls for
    Label(label::Args),
    /// Export the labelled decisions as JSON Lines
    Labels,
    /// Drill the policy with made-up attacks on your own tools, and their harmless twins
    Redteam(redteam::Args),
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Replay(args) => replay::run(&args),
        Command::Shadow(args) => replay::shadow(&args),
        Command::Label(args) => label::run(&args),
        Command::Redteam(args) => redteam::run(&args),
        Command::Labels => label::export(),
    }
}
