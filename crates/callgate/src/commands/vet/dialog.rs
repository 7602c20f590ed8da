//! `callgate dialog`, which `wrap` and the hooks start.

use std::process::ExitCode;

use anyhow::Result;
use callgate_gate::Topic;

use crate::context;

#[derive(clap::Args)]
pub struct Args {
    topic: Topic,
}

pub fn run(args: Args) -> Result<ExitCode> {
    context::records()?.show_dialog(&args.topic, &callgate_sandbox::host::user_name())?;
    Ok(ExitCode::SUCCESS)
}
