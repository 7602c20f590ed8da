//! `callgate wrap`

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use callgate_proxy::{ServerCommand, stdio};
use callgate_upstream::{Options, Upstream};

use crate::context::{self, PolicyArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The server's name in policies and the log [default: its package, program or host]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    policy: PolicyArgs,
    /// A remote server's URL, in place of a command
    #[arg(long, conflicts_with = "command")]
    url: Option<String>,
    /// A header for the remote server, such as 'Authorization: Bearer ${TOKEN}'
    #[arg(long = "header", value_name = "NAME: VALUE", conflicts_with = "command")]
    headers: Vec<String>,
    /// Allow plain HTTP to another machine
    #[arg(long, conflicts_with = "command")]
    allow_http: bool,
    /// The server's command
    #[arg(required_unless_present = "url", trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let gate = Arc::new(args.policy.open()?);
    if let Some(url) = args.url {
        let Args { name, headers, allow_http, .. } = args;
        let options = Options { url, name, headers, allow_http, opens_browser: true };
        callgate_upstream::wrap(&Upstream::new(gate, options, callgate_upstream::runtime()?)?, context::host())?;
        return Ok(ExitCode::SUCCESS);
    }
    let command = ServerCommand { name: args.name, program: args.command.remove(0), arguments: args.command };
    std::process::exit(stdio::wrap(gate, context::host(), &command)?)
}
