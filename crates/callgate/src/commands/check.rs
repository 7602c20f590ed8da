//! `callgate check`

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use callgate_gate::{Host, Party, Request};
use callgate_policy::Verdict;
use callgate_protocol::Document;
use callgate_store::Pin;

use super::{explain, orders};
use crate::context::{self, PolicyArgs};
use crate::output::{self, Format, say};

#[derive(clap::Args)]
pub struct Args {
    /// The tool's name
    tool: String,
    /// Its arguments, as a JSON object, or - to read them from standard input
    #[arg(default_value = "{}")]
    arguments: String,
    /// The tool's server [default: the one that has listed it]
    #[arg(long)]
    server: Option<String>,
    /// Decide as in this conversation: its name, or the id of one of its events [default: a new one]
    #[arg(long)]
    conversation: Option<String>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let gate = args.policy.open()?;
    let limits = &gate.policy().settings.limits;
    let mut text = args.arguments;
    if text == "-" {
        let input = io::stdin().take((limits.message_bytes as u64).saturating_add(1));
        text = io::read_to_string(input).context("cannot read the arguments")?;
        ensure!(text.len() <= limits.message_bytes, "the arguments are larger than `limits.message_bytes`");
    }
    let arguments = Document::parse(text.trim_start_matches('\u{feff}').trim().as_bytes(), limits.nesting);
    let arguments = arguments.context("cannot read the arguments")?.root().to_value();
    ensure!(arguments.is_object(), "the arguments must be a JSON object");

    let mut pins = gate.with_log(|store| store.pins_of_item(&Pin::tool_item(&args.tool)))?;
    pins.retain(|pin| pin.accepted && args.server.as_ref().is_none_or(|name| *name == pin.server));
    let mut newest: BTreeMap<_, _> = pins.into_iter().map(|pin| (pin.server, pin.content)).collect();
    let names: Vec<_> = newest.keys().map(String::as_str).collect();
    ensure!(names.len() <= 1, "several servers have this tool; choose one with --server: {}", names.join(", "));
    let (name, definition) = newest.pop_first().unzip();
    let name = name.or(args.server).unwrap_or_else(|| "unknown".into());
    let server = gate.server(&name, &name, &[]);
    server.define(definition);

    let (host, conversation) =
        (Host::default(), args.conversation.map(|id| orders::conversation(&gate, &id)).transpose()?);
    let party = Party { conversation: conversation.as_deref(), ..Party::of(&host) };
    let call = gate.rehearse(Request::new(party, &server, &args.tool, &arguments))?;
    if args.format == Format::Json {
        output::json(&call);
    } else {
        explain::show_call(&call);
        if !server.lists(&args.tool) {
            say!("\nNo server has listed this tool yet, so it was placed by its name alone.");
        }
    }
    context::leave_to_exit(&gate);
    Ok(output::status(call.verdict == Verdict::Allow))
}
