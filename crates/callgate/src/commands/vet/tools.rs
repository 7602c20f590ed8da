//! `callgate tools`

use std::process::ExitCode;

use anyhow::Result;
use callgate_engine::Tool;
use callgate_engine::text::visible;
use serde_json::{Value, json};

use super::subjects::SubjectArgs;
use crate::output::{self, Format, say};

/// A longer name is not padded to, so that one cannot push every other line apart.
const WIDEST_COLUMN: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    subjects: SubjectArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let gate = args.subjects.policy.open()?;
    let (subjects, rulebook) = (args.subjects.gather(&gate)?, gate.rulebook());
    let mut described = Vec::new();
    for subject in &subjects {
        if let Some(reason) = subject.gap() {
            output::warn(&format!("`{}` is not listed: {}", visible(&subject.name), visible(reason)));
        }
        for definition in subject.listing().iter().flat_map(|listing| &listing.tools) {
            let tool = Tool::new(&rulebook.policy, &subject.name, definition);
            // The project's policy is applied as well, so it is shown where it sees the tool differently.
            let tightened = rulebook.tightening.as_ref().map(|policy| Tool::new(policy, &subject.name, definition));
            let tightened = tightened.filter(|other| describe(other) != describe(&tool));
            if args.format == Format::Json {
                let mut entry = describe(&tool);
                tightened.iter().for_each(|other| entry["project"] = describe(other));
                described.push(entry);
            } else {
                show(&tool, "");
                tightened.iter().for_each(|other| show(other, ", under the project's policy"));
            }
        }
    }
    if args.format == Format::Json {
        output::json(&described);
    }
    Ok(output::status(!subjects.iter().any(|subject| subject.has_failed())))
}

fn describe(tool: &Tool) -> Value {
    let Tool { server, name, profile, .. } = tool;
    json!({"server": server, "tool": name, "tier": profile.tier, "effect": profile.effect, "reason": profile.evidence,
           "arguments": profile.declared()})
}

fn show(tool: &Tool, qualifier: &str) {
    let (profile, title) = (&tool.profile, format!("{} on {}{qualifier}", tool.name, tool.server));
    say!("{}: {}, {} ({})", visible(&title), profile.tier, profile.effect, visible(&profile.evidence));
    let arguments = profile.declared();
    let width = arguments.iter().map(|argument| argument.path.chars().count()).max().unwrap_or(0).min(WIDEST_COLUMN);
    for argument in arguments {
        say!("  {:width$}  {:11}  {}", visible(&argument.path), argument.role.to_string(), visible(&argument.reason));
    }
}
