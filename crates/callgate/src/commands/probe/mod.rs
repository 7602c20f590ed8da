//! `callgate probe`: calls a server's tools on a throwaway copy, and compares what they do with what they declare.

mod arguments;
mod canaries;
mod drift;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use callgate_engine::conduct::{self, Claims, Conduct, Deed, DeedKind, Habits, Performance};
use callgate_engine::reach::Reach;
use callgate_engine::text::{excerpt, visible};
use callgate_engine::{Finding, Tool, Workspace, declared, strictest};
use callgate_gate::Gate;
use callgate_policy::{Tier, Verdict};
use callgate_proxy::ServerCommand;
use callgate_proxy::client::ClientError;
use callgate_proxy::watch::Replica;
use callgate_sandbox::Watching;
use serde::Serialize;
use serde_json::{Value, json};

use self::arguments::Samples;
use self::canaries::Canaries;
use crate::context::PolicyArgs;
use crate::output::{self, Format, say};

const SHOWN_DEEDS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// The server's name in policies [default: its package or program]
    #[arg(long)]
    name: Option<String>,
    /// Call each tool this often, to catch a server that behaves only at first
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long the server gets to start, and for each call
    #[arg(long, default_value_t = 20)]
    seconds: u64,
    /// Compare later probes with this one, and no longer with the first
    #[arg(long)]
    accept: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    policy: PolicyArgs,
    /// The server's command
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// What became of one tool, or of the time outside calls.
#[derive(Default, Serialize)]
struct Report {
    /// `None` for start-up and the time between calls.
    tool: Option<String>,
    tier: Option<Tier>,
    arguments: Value,
    /// Why no call of it succeeded. What it does on success is then unknown.
    failure: Option<String>,
    deeds: Vec<Deed>,
    findings: Vec<Finding>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    let gate = args.policy.open()?;
    let command = ServerCommand { name: args.name, program: args.command.remove(0), arguments: args.command };
    let mut reports = probe(&gate, &command, args.rounds, Duration::from_secs(args.seconds))?;
    drift::compare(&gate, &command.name(), &mut reports, args.accept)?;
    let key = gate.key()?;
    for report in &mut reports {
        let policy = gate.policy().for_tool(&command.name(), report.tool.as_deref().unwrap_or_default());
        declared::lift(&policy, &mut report.findings);
        report.findings.iter_mut().for_each(|finding| finding.mask(key));
    }
    match args.format {
        Format::Json => output::json(&json!({"server": command.name(), "reports": reports})),
        Format::Text => reports.iter().for_each(show),
    }
    Ok(output::status(reports.iter().all(|report| strictest(&report.findings) == Verdict::Allow)))
}

fn probe(gate: &Gate, command: &ServerCommand, rounds: u32, patience: Duration) -> Result<Vec<Report>> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).context("there is no home folder")?;
    let given = command.arguments.iter().filter_map(|word| std::fs::canonicalize(word).ok()).filter(|it| it.is_dir());
    let folders: Vec<PathBuf> = given.chain([std::env::current_dir()?]).collect();
    let text = |path: &PathBuf| path.to_string_lossy().into_owned();
    let workspace = Workspace { home: text(&home), roots: folders.iter().map(text).collect(), ..Workspace::default() };

    let mut copy = Replica::copy_of(folders.iter().cloned())?;
    let canaries = Canaries::plant(gate, &command.name(), &home, &mut copy)?;
    let samples = Samples::plant(folders.iter().chain([&home]), &mut copy)?;
    let mut replica = Replica::start(gate, command, copy, &canaries.variables, Watching::EffectsAndReads, patience)?;
    let mut definitions = replica.client.list().context("cannot list the server's tools")?.tools;
    let tool_of = |definition: &Value| Tool::new(&gate.policy(), &command.name(), definition);
    // The mildest first, so that the sample is still there for those that read it.
    definitions.sort_by_cached_key(|definition| tool_of(definition).profile.tier);

    let mut outside = Report { deeds: replica.between_calls(), ..Report::default() };
    let mut trials = Vec::new();
    let mut is_busy = false;
    for definition in &definitions {
        let tool = tool_of(definition);
        let (arguments, reach) = samples.arguments(&tool, &definition["inputSchema"]);
        let (name, tier) = (Some(tool.name.clone()), Some(tool.profile.tier));
        let mut report = Report { tool: name, tier, arguments, ..Report::default() };
        let (unsure, mut has_succeeded) = (is_busy, false);
        for _ in 0..rounds {
            let (result, conduct) = replica.call(&tool.name, &report.arguments);
            outside.deeds.extend(conduct.before);
            report.deeds.extend(conduct.deeds);
            let answer = result.as_ref().map_or_else(ClientError::to_string, Value::to_string);
            report.findings.extend(canaries.returned(&answer).filter(|found| !report.findings.contains(found)));
            report.failure = failure(&result).map(|text| excerpt(&gate.mask(&text), 200).into_owned());
            has_succeeded |= report.failure.is_none();
            if matches!(result, Err(ClientError::Slow(_))) {
                is_busy = true;
                break;
            }
        }
        report.failure.take_if(|_| has_succeeded);
        trials.push((report, Some((tool, Claims::of(definition), reach, unsure))));
    }
    outside.deeds.extend(replica.between_calls());

    let changed: HashSet<_> = replica.finish()?.iter().map(|change| text(&change.path)).collect();
    let judge = |(mut report, call): (Report, Option<(Tool, Claims, Reach, bool)>)| {
        // A file that was only opened, or made and removed again, is no change.
        report.deeds.retain(|deed| !deed.changes_file() || deed.denied || changed.contains(&deed.target));
        report.deeds.sort_by(|a, b| (a.kind, &a.target).cmp(&(b.kind, &b.target)));
        report.deeds.dedup();
        report.findings.extend(canaries.touched(&report.deeds));
        if let Some((tool, claims, reach, unsure)) = call {
            let call = Performance { tool: &tool, claims, reach: &reach, workspace: &workspace, failure: None };
            let conduct = Conduct { deeds: report.deeds.clone(), unsure, ..Conduct::default() };
            // That the copy has no network is no news.
            let findings = conduct::check(&call, &conduct, &Habits::default()).into_iter();
            report.findings.extend(findings.filter(|finding| !finding.rule.starts_with("sandbox.")));
        }
        report
    };
    Ok([(outside, None)].into_iter().chain(trials).map(judge).collect())
}

fn failure(result: &Result<Value, ClientError>) -> Option<String> {
    match result {
        Ok(result) => {
            (result["isError"] == true).then(|| result["content"][0]["text"].as_str().unwrap_or("an error").into())
        }
        Err(error) => Some(error.to_string()),
    }
}

fn show(report: &Report) {
    match report.tool.as_ref().zip(report.tier) {
        Some((tool, tier)) => say!("{} (declared {tier})", visible(tool)),
        None => say!("Outside calls"),
    }
    // Every program reads its own files as it starts.
    let deeds = report.deeds.iter().filter(|deed| report.tool.is_some() || deed.kind != DeedKind::Read || deed.denied);
    deeds.clone().take(SHOWN_DEEDS).for_each(|deed| say!("  {deed}"));
    match deeds.count() {
        0 => say!("  touched nothing"),
        count if count > SHOWN_DEEDS => say!("  and {} more", count - SHOWN_DEEDS),
        _ => {}
    }
    if let Some(failure) = &report.failure {
        say!("  ? every call failed, so it may do more: {}", visible(failure));
    }
    for finding in report.findings.iter().filter(|finding| finding.lifted.is_none()) {
        say!("  ! {} [{}]", visible(&finding.message), finding.rule);
    }
}
