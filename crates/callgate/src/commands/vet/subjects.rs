//! The servers that `scan` and `tools` look at, wherever their tools come from.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use callgate_engine::Timestamp;
use callgate_engine::text::{excerpt, visible};
use callgate_gate::{Change, Gate};
use callgate_hosts::{Machine, Transport, servers_in, trial};
use callgate_proxy::ServerCommand;
use callgate_proxy::client::{Client, Listing};
use callgate_store::Pin;

use super::saved;
use crate::context::PolicyArgs;
use crate::output;

const STARTED_AT_ONCE: usize = 16;
const REMOTE: &str = "it is remote, and no network is used; save its tool list instead";

#[derive(clap::Args)]
pub struct SubjectArgs {
    /// A saved tool list, a host's config, or the name of a server seen before [default: all servers seen before]
    #[arg(value_name = "FILE|SERVER")]
    sources: Vec<PathBuf>,
    /// Run the commands in a host's config, confined, to list their tools
    #[arg(long)]
    start: bool,
    /// The name of the one server, in place of its package's or file's
    #[arg(long)]
    name: Option<String>,
    /// How long a server gets to start, and again to list its tools
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = output::duration)]
    timeout: Timestamp,
    #[command(flatten)]
    pub policy: PolicyArgs,
    /// A server's command
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub struct Subject {
    pub name: String,
    /// The file that lists its tools or its command.
    pub file: Option<PathBuf>,
    pub outcome: Outcome,
}

pub enum Outcome {
    Listed(Listing),
    /// It was left out on purpose, for this reason.
    Skipped(&'static str),
    Failed(String),
}

impl Subject {
    pub fn listing(&self) -> Option<&Listing> {
        if let Outcome::Listed(listing) = &self.outcome { Some(listing) } else { None }
    }

    /// Why its tools are not known.
    pub fn gap(&self) -> Option<&str> {
        match &self.outcome {
            Outcome::Listed(_) => None,
            Outcome::Skipped(reason) => Some(reason),
            Outcome::Failed(cause) => Some(cause),
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed(_))
    }
}

/// A server that must run before its tools are known.
struct Start {
    command: ServerCommand,
    file: Option<PathBuf>,
    directory: PathBuf,
    variables: Vec<(String, String)>,
}

#[derive(Default)]
struct Found {
    subjects: Vec<Subject>,
    starts: Vec<Start>,
}

impl SubjectArgs {
    /// Every source is read before any server is started.
    pub fn gather(&self, gate: &Gate) -> Result<Vec<Subject>> {
        let mut found = Found::default();
        for source in &self.sources {
            self.read(gate, source, &mut found)?;
        }
        if let Some((program, arguments)) = self.command.split_first() {
            let command =
                ServerCommand { name: self.name.clone(), program: program.clone(), arguments: arguments.into() };
            found.starts.push(Start { command, file: None, directory: ".".into(), variables: Vec::new() });
        } else if self.sources.is_empty() {
            found.subjects = pinned(gate)?;
            ensure!(!found.subjects.is_empty(), "no server has been seen yet; give a file, or a command after `--`");
        } else if let Some(name) = &self.name {
            let ([only], []) = (&mut found.subjects[..], &found.starts[..]) else {
                bail!("--name is for one saved list or one command")
            };
            only.name.clone_from(name);
        }
        let patience = Duration::from_millis(self.timeout.unsigned_abs());
        for batch in found.starts.chunks(STARTED_AT_ONCE) {
            thread::scope(|scope| {
                let listings: Vec<_> =
                    batch.iter().map(|start| scope.spawn(move || start.list(gate, patience))).collect();
                for (start, listing) in batch.iter().zip(listings) {
                    let outcome = match listing.join().unwrap_or_else(|_| Err(anyhow!("listing it failed"))) {
                        Ok(listing) => Outcome::Listed(listing),
                        Err(cause) => Outcome::Failed(excerpt(&gate.mask(&cause.to_string()), 300).into()),
                    };
                    found.subjects.push(Subject { name: start.command.name(), file: start.file.clone(), outcome });
                }
            });
        }
        Ok(found.subjects)
    }

    fn read(&self, gate: &Gate, source: &Path, found: &mut Found) -> Result<()> {
        if !source.exists() || source.is_dir() {
            let known = pinned(gate)?.into_iter().find(|subject| Path::new(&subject.name) == source);
            let unknown = || format!("`{}` is neither a file nor a server seen before", source.display());
            found.subjects.push(known.with_context(unknown)?);
            return Ok(());
        }
        // Only a file can be read twice, and a pipe holds no config.
        let config = if source.is_file() { servers_in(source) } else { Ok(Vec::new()) };
        let is_startable = |entry: &callgate_hosts::Server| entry.transport != Transport::Unknown;
        match config {
            Ok(entries) if entries.iter().any(is_startable) => self.read_config(source, entries, found),
            Err(error) if source.extension().is_some_and(|ending| ending == "toml") => Err(error.into()),
            _ => {
                let subject =
                    |(name, listing)| Subject { name, file: Some(source.into()), outcome: Outcome::Listed(listing) };
                found.subjects.extend(saved::read(source)?.into_iter().map(subject));
                Ok(())
            }
        }
    }

    fn read_config(&self, file: &Path, entries: Vec<callgate_hosts::Server>, found: &mut Found) -> Result<()> {
        let (machine, mut names) = (Machine::current().context("there is no home folder")?, Vec::new());
        for entry in entries {
            let folder = std::path::absolute(entry.project().unwrap_or(Path::new(".")))?;
            let launch = match &entry.transport {
                _ if !entry.enabled => Err("it is turned off"),
                Transport::Remote { .. } => Err(REMOTE),
                Transport::Stdio(launch) if launch.wraps_url() => Err(REMOTE),
                Transport::Unknown => Err("its entry has no command"),
                Transport::Stdio(launch) => {
                    trial::expanded(&machine, &launch.unwrapped().unwrap_or(launch.clone()), &folder)
                        .ok_or("its entry uses a variable that only its host can fill in")
                }
            };
            let (name, file) = (entry.name, Some(file.into()));
            match launch {
                Ok(launch) => {
                    names.push(visible(&name).into_owned());
                    let arguments = launch.args.into_iter().map(Into::into).collect();
                    let command = ServerCommand { name: Some(name), program: launch.command.into(), arguments };
                    let directory = folder.join(launch.cwd.unwrap_or_default());
                    found.starts.push(Start { command, file, directory, variables: launch.env.into_iter().collect() });
                }
                Err(reason) => found.subjects.push(Subject { name, file, outcome: Outcome::Skipped(reason) }),
            }
        }
        ensure!(
            self.start || names.is_empty(),
            "{} is a host's config, and listing its servers ({}) means running their commands. Read them, then add --start",
            file.display(),
            names.join(", ")
        );
        Ok(())
    }
}

impl Start {
    fn list(&self, gate: &Gate, patience: Duration) -> Result<Listing> {
        let server = self.command.start_in(gate, &self.directory, &self.variables)?;
        let listing = Client::connect(server.stdin, server.stdout, patience, gate.policy().settings.limits)?.list()?;
        server.process.shut_down();
        Ok(listing)
    }
}

/// The servers seen so far, with what they offer but is withheld in place of what it would replace.
fn pinned(gate: &Gate) -> Result<Vec<Subject>> {
    let mut servers = BTreeMap::<_, Listing>::new();
    for (name, tools) in gate.pinned_tools()? {
        servers.entry(name).or_default().tools = tools;
    }
    for review in gate.reviews()? {
        let listing = servers.entry(review.server).or_default();
        let replaced: HashSet<_> = review.changes.iter().filter_map(|change| change.pin.tool()).collect();
        listing.tools.retain(|tool| tool["name"].as_str().is_none_or(|name| !replaced.contains(name)));
        for Change { pin, .. } in review.changes {
            if pin.item == Pin::INSTRUCTIONS {
                listing.instructions = pin.content.as_str().map(Into::into);
            } else if pin.tool().is_some() {
                listing.tools.push(pin.content);
            }
        }
    }
    let subject = |(name, listing)| Subject { name, file: None, outcome: Outcome::Listed(listing) };
    Ok(servers.into_iter().map(subject).collect())
}
