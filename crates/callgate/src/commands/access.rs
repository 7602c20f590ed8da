//! `callgate key` and `stop`

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use callgate_sandbox::host::user_name;
use serde_json::json;

use super::orders::confirmed;
use crate::context;
use crate::output::{self, Format, say};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make an API key for `serve`
    Key(KeyArgs),
    /// Refuse every call of every gateway, wrapped server and hook on this log
    Stop(StopArgs),
}

#[derive(clap::Args)]
pub struct KeyArgs {
    /// Its name in the policy, which is also its user unless the policy gives another
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// Why; agents are told
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
    /// Let calls run again
    #[arg(long, conflicts_with = "reason")]
    resume: bool,
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Key(args) => key(args),
        Command::Stop(args) => stop(args),
    }
}

fn key(KeyArgs { name, format }: KeyArgs) -> Result<ExitCode> {
    let (key, hash) = callgate_serve::access::new_key().map_err(|cause| anyhow!("cannot make a key: {cause}"))?;
    match format {
        Format::Json => output::json(&json!({"name": name, "key": key, "hash": hash.to_string()})),
        Format::Text => say!(
            "Give this key to its holder. It is stored nowhere.\n\n  {key}\n\nAdd this to the gateway's policy:\n\n\
             auth:\n  keys:\n    {}: {{hash: \"{hash}\"}}",
            json!(name)
        ),
    }
    Ok(ExitCode::SUCCESS)
}

/// A script may stop everything. Only a person may undo that.
fn stop(args: StopArgs) -> Result<ExitCode> {
    let gate = context::records()?;
    if !args.resume {
        gate.stop(&args.reason, &user_name())?;
        say!("All calls are refused until `callgate stop --resume`.");
    } else if let Some(stop) = gate.standing()?.stopped {
        let question = format!("{} stopped all calls at {}. Let them run again?", stop.by, output::local_time(stop.at));
        return confirmed(&gate, &question, "Calls run again.", |by| gate.resume_calls(by));
    } else {
        say!("Calls are not stopped.");
    }
    Ok(ExitCode::SUCCESS)
}
