//! Not written yet.

use std::process::ExitCode;

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct InstallArgs {}

pub fn install(_args: InstallArgs) -> Result<ExitCode> {
    bail!("this command is not written yet")
}

#[derive(clap::Args)]
pub struct UninstallArgs {}

pub fn uninstall(_args: UninstallArgs) -> Result<ExitCode> {
    bail!("this command is not written yet")
}
