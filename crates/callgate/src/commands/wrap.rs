//! `callgate wrap`

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use callgate_proxy::{ServerCommand, stdio};

use crate::context::{self, PolicyArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The server's name in policies and the log [default: its package or program]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    policy: PolicyArgs,
    /// The server's command
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let command = ServerCommand { name: args.name, program: args.command.remove(0), arguments: args.command };
    std::process::exit(stdio::wrap(Arc::new(args.policy.open()?), context::host(), &command)?)
}
