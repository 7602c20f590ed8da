//! Not written yet.

use std::process::ExitCode;

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct ScanArgs {}

pub fn scan(_args: ScanArgs) -> Result<ExitCode> {
    bail!("this command is not written yet")
}

#[derive(clap::Args)]
pub struct ToolsArgs {}

pub fn tools(_args: ToolsArgs) -> Result<ExitCode> {
    bail!("this command is not written yet")
}

#[derive(clap::Args)]
pub struct PinArgs {}

pub fn pin(_args: PinArgs) -> Result<ExitCode> {
    bail!("this command is not written yet")
}
