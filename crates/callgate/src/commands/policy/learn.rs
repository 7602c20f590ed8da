//! `policy learn`

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use callgate_policy::Verdict;
use callgate_tuning::learn::learn;

use crate::commands::selection::SelectionArgs;
use crate::commands::tuning::progress_bar;
use crate::context::PolicyArgs;
use crate::output::{self, Format, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Refuse what lies outside the work, in place of asking about it
    #[arg(long)]
    deny: bool,
    /// Write the policy to this new file [default: print it]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (gate, otherwise) = (args.policy.open()?, if args.deny { Verdict::Deny } else { Verdict::Ask });
    let learned = learn(&gate, &args.selection.resolve(&gate)?, otherwise, progress_bar())?;
    if let Some(file) = &args.output {
        let written = File::create_new(file).and_then(|mut new| new.write_all(learned.policy.as_bytes()));
        written.with_context(|| format!("cannot create {}", file.display()))?;
    }
    if args.format == Format::Json {
        output::json(&learned);
        return Ok(ExitCode::SUCCESS);
    }
    if args.output.is_none() {
        say!("{}", learned.policy.trim_end());
    }
    let mut lines = vec![format!("Calls learned from: {}. Left out: {}.", learned.calls, learned.left_out)];
    if learned.check.differences.is_empty() {
        lines.push("Replayed under the new policy, each of them keeps its verdict.".into());
    } else {
        lines.push("Replayed under the new policy, these do not pass:".into());
        lines.extend(learned.check.lines().iter().map(|line| callgate_engine::text::visible(line).into_owned()));
    }
    output::warn(&lines.join("\n"));
    Ok(ExitCode::SUCCESS)
}
