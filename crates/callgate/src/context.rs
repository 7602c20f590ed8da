//! Opens the gate as this process's surroundings describe it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use callgate_gate::{Gate, Home, Host, Options};
use callgate_sandbox::host::{self, HostProcess};

use crate::output::{self, Format};

// The options that choose the policy.
#[derive(clap::Args, Default, Clone)]
pub struct PolicyArgs {
    /// Use this policy file in place of your own
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Apply the policy's overrides for this environment
    #[arg(long, value_name = "NAME", env = "CALLGATE_ENVIRONMENT")]
    pub environment: Option<String>,
}

// The options of a command that reports on what a policy sets up.
#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl PolicyArgs {
    pub fn open(&self) -> Result<Gate> {
        open(self.options()?)
    }

    /// For a command that needs to change the home or the project before it opens the gate.
    pub fn options(&self) -> Result<Options> {
        Ok(Options {
            home: Home::locate()?,
            policy: self.policy.clone(),
            environment: self.environment.clone(),
            directory: std::env::current_dir().context("cannot find the current folder")?,
            user: host::user_name(),
            notify: Box::new(output::warn),
        })
    }
}

/// The gate that decides calls, with the models that its policy names.
pub fn open(options: Options) -> Result<Gate> {
    let gate = Gate::open(options)?;
    gate.embed_with(Box::new(callgate_models::embed::Embeddings::default()));
    gate.judge_with(Box::new(callgate_models::judge::Endpoint::default()));
    Ok(gate)
}

/// The gate for a command that decides no call, and so must work while the policy is broken.
pub fn records() -> Result<Gate> {
    let options = PolicyArgs::default().options()?;
    let (delegate, gate) = (crate::commands::monitor::delegate(&options), Gate::open_for_records(options));
    // Answers and orders raise alerts too.
    gate.set_observer(delegate);
    Ok(gate)
}

/// For a process that is about to end: freeing a large policy rule by rule would only delay that.
pub fn leave_to_exit(gate: &Gate) {
    std::mem::forget(gate.policy());
}

/// The agent host above this process.
pub fn host() -> Host {
    let own = host::host_process().key();
    let ancestors = host::ancestors().iter().map(HostProcess::key).skip_while(|key| *key != own).skip(1).collect();
    Host { key: own, ancestors }
}
