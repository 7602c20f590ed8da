//! `callgate preview`

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use callgate_engine::Workspace;
use callgate_proxy::watch::{effects_of, preview_command};
use serde_json::json;

use crate::context::PolicyArgs;
use crate::output::{self, Format, say};
use crate::person::Person;

#[derive(clap::Args)]
pub struct Args {
    /// Afterwards, offer to apply the changes to the real files
    #[arg(long, conflicts_with = "format")]
    apply: bool,
    /// Stop the command after this long
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    policy: PolicyArgs,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let gate = args.policy.open()?;
    // Otherwise an agent's shell could run any command through here, unjudged.
    let person = args.apply.then(|| Person::find(&gate)).transpose()?;
    let workspace = Workspace { directory: std::env::current_dir()?.to_string_lossy().into(), ..Workspace::default() };
    let preview = preview_command(&gate, "preview", &args.command, &workspace, Duration::from_secs(args.seconds))?;
    let effects = effects_of(&gate, &preview.changes, &preview.deeds, &preview.incomplete);
    let (stdout, stderr) = (gate.mask(&preview.stdout), gate.mask(&preview.stderr));
    if args.format == Format::Json {
        output::json(&json!({"exit_code": preview.exit_code, "stdout": stdout, "stderr": stderr, "effects": effects}));
    } else {
        [stdout, stderr].iter().filter(|text| !text.is_empty()).for_each(|text| say!("{}\n", text.trim_end()));
        say!("{}", effects.lines().join("\n"));
    }
    if let Some(person) = person.filter(|_| !preview.changes.is_empty()) {
        if !person.confirms("Apply these changes?")? {
            say!("Discarded.");
        } else if let Err(error) = preview.commit() {
            output::warn(&error.to_string());
            return Ok(ExitCode::FAILURE);
        } else {
            say!("Applied.");
        }
    }
    Ok(output::status(effects.incomplete.is_empty()))
}
