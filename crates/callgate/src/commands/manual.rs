//! Shell completions and the man pages.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::Cli;
use crate::output::print_lines;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the script that completes Callgate's commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man {
        /// Write it into this folder instead, with one more page for each command
        #[arg(long, value_name = "FOLDER")]
        into: Option<PathBuf>,
    },
}

pub fn run(command: Command) -> Result<ExitCode> {
    let (mut program, mut text) = (Cli::command(), Vec::new());
    match command {
        Command::Completions { shell } => clap_complete::generate(shell, &mut program, "callgate", &mut text),
        Command::Man { into: None } => {
            clap_mangen::Man::new(program.disable_help_subcommand(true)).render(&mut text)?
        }
        Command::Man { into: Some(folder) } => {
            let written = fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(program, &folder));
            written.with_context(|| format!("cannot write into {}", folder.display()))?;
            return Ok(ExitCode::SUCCESS);
        }
    }
    print_lines(String::from_utf8(text)?.trim_end());
    Ok(ExitCode::SUCCESS)
}
