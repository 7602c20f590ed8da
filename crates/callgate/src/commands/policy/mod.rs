//! `callgate policy`

mod check;
mod learn;
mod subject;

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use callgate_gate::GateError;
use callgate_tuning::{Subject, examples, graph};

use super::orders;
use crate::context::PolicyArgs;
use crate::output::{self, Format, say};
pub use subject::SubjectArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// Find unknown names, rules that never decide, and tools that are left out
    Check(SubjectArgs),
    /// Run the examples that the policy keeps under `tests`
    Test(SubjectArgs),
    /// Show the paths from sensitive sources to dangerous sinks, and which are gated
    Graph {
        #[command(flatten)]
        subject: SubjectArgs,
        /// Print a Mermaid diagram
        #[arg(long, conflicts_with = "format")]
        mermaid: bool,
    },
    /// Write the least-privilege policy for the work in the log
    Learn(learn::Args),
    /// Print the JSON Schema of a policy file, for editors
    Schema {
        /// The schema is JSON either way; `json` puts it on one line
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Let this project's policy, as it is now, loosen your own
    Trust(PolicyArgs),
}

/// What a command has to tell.
pub trait Report: serde::Serialize {
    /// Each is shown as one line, whatever it holds.
    fn lines(&self) -> Vec<String>;

    fn is_fine(&self) -> bool {
        true
    }
}

impl Report for graph::Graph {
    fn lines(&self) -> Vec<String> {
        self.lines()
    }
}

impl Report for examples::Results {
    fn lines(&self) -> Vec<String> {
        self.lines()
    }

    fn is_fine(&self) -> bool {
        self.failed == 0
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Check(args) => check::run(&args),
        Command::Test(args) => Ok(show(&examples::run(&args.open()?)?, args.format)),
        Command::Graph { subject, mermaid: false } => Ok(show(&graph::draw(&subject.open()?)?, subject.format)),
        Command::Graph { subject, mermaid: true } => {
            say!("{}", graph::draw(&subject.open()?)?.mermaid().join("\n"));
            Ok(ExitCode::SUCCESS)
        }
        Command::Schema { format } => {
            let schema = callgate_policy::json_schema();
            if format == Format::Json {
                output::json(&schema)
            } else {
                say!("{schema:#}")
            }
            Ok(ExitCode::SUCCESS)
        }
        Command::Learn(args) => learn::run(&args),
        Command::Trust(args) => trust(&args),
    }
}

pub fn show(report: &impl Report, format: Format) -> ExitCode {
    match format {
        Format::Json => output::json(report),
        Format::Text => show_lines(&report.lines()),
    }
    output::status(report.is_fine())
}

pub fn show_lines(lines: &[String]) {
    lines.iter().for_each(|line| say!("{}", callgate_engine::text::visible(line)));
}

fn trust(args: &PolicyArgs) -> Result<ExitCode> {
    let gate = args.open()?;
    let (_, file) = gate.policy_files().context("there is no project here")?;
    ensure!(file.exists(), "this project has no policy of its own ({})", file.display());
    let shown = fs::read_to_string(file)?;
    say!("{}\n", shown.replace("\r\n", "\n").trim_end());
    let question = format!("Let {}, as shown above, loosen your own policy?", file.display());
    orders::confirmed(&gate, &question, "Trusted until the file changes.", |by| {
        // The agent may be running while the person reads.
        if fs::read_to_string(file).ok() != Some(shown) {
            return Err(GateError::Inapplicable("the file changed while you were reading it".into()));
        }
        gate.trust_project_policy(by).map(drop)
    })
}
