//! The `callgate` program: a thin front for the gate.

mod commands;
mod context;
mod output;
mod person;

use std::process::ExitCode;

use callgate_gate::GateError;
use clap::Parser;

/// A security gateway between AI agents and their MCP tools.
#[derive(Parser)]
#[command(version, after_help = "Exit codes: 0 fine, 1 findings or a failed check, 2 wrong usage or config.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    callgate_sandbox::run_helper_if_asked();
    Cli::parse().command.run().unwrap_or_else(|error| {
        // Many errors already quote their cause.
        let told = |text: String, cause: String| if text.contains(&cause) { text } else { format!("{text}: {cause}") };
        output::warn(&error.chain().map(ToString::to_string).reduce(told).unwrap_or_default());
        let is_failed_check = matches!(error.downcast_ref(), Some(GateError::Inapplicable(_) | GateError::Log(_)));
        if is_failed_check || error.is::<person::NoPerson>() { ExitCode::FAILURE } else { ExitCode::from(2) }
    })
}
