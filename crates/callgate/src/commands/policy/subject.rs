//! The policy and the tools that a command is about.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use callgate_gate::{Gate, Rulebook};
use serde_json::Value;

use crate::context::PolicyArgs;
use crate::output::Format;

#[derive(clap::Args)]
pub struct SubjectArgs {
    /// The policy file [default: your own, and the project's]
    #[arg(conflicts_with = "policy")]
    file: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    /// A saved `tools/list` result; SERVER defaults to the file's name [default: the tools of all servers seen so far]
    #[arg(long, value_name = "[SERVER=]FILE")]
    tools: Vec<String>,
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

pub struct Subject {
    pub rulebook: Arc<Rulebook>,
    /// The policy files that exist, the user's first.
    pub files: Vec<PathBuf>,
    /// Each known tool's server and definition.
    pub tools: Vec<(String, Value)>,
    pub directory: PathBuf,
}

impl SubjectArgs {
    pub fn open(&self) -> Result<Subject> {
        let mut options = self.policy.options()?;
        options.policy = options.policy.or(self.file.clone());
        let directory = options.directory.clone();
        let gate = Gate::open(options)?;

        let servers = match self.tools.as_slice() {
            [] => gate.pinned_tools()?,
            sources => sources.iter().map(|source| read_tools(source)).collect::<Result<_>>()?,
        };
        let with_server = |(server, tools): (String, Vec<_>)| tools.into_iter().map(move |tool| (server.clone(), tool));
        let files = gate.policy_files().into_iter().flat_map(<[&Path; 2]>::from).filter(|file| file.exists());
        let files = files.map(PathBuf::from).collect();
        Ok(Subject {
            rulebook: gate.rulebook(),
            files,
            tools: servers.into_iter().flat_map(with_server).collect(),
            directory,
        })
    }
}

fn read_tools(source: &str) -> Result<(String, Vec<Value>)> {
    let (server, file) = match source.split_once('=').filter(|_| !Path::new(source).exists()) {
        Some((server, file)) => (server.into(), Path::new(file)),
        None => (Path::new(source).file_stem().unwrap_or_default().to_string_lossy().into(), Path::new(source)),
    };
    let read = || -> Result<_> {
        let listing: Value = serde_json::from_str(fs::read_to_string(file)?.trim_start_matches('\u{feff}'))?;
        let tools = ["", "/tools", "/result/tools"].iter().find_map(|place| listing.pointer(place)?.as_array());
        let tools = tools.filter(|tools| tools.iter().all(|tool| tool["name"].is_string()));
        tools.cloned().context("it is neither a `tools/list` result nor a list of tools")
    };
    Ok((server, read().with_context(|| format!("cannot read the tools in {}", file.display()))?))
}
