//! The policy under trial, and each recorded tool under it.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::{fs, io};

use callgate_engine::circumstances::{Layers, Setting};
use callgate_engine::{Tool, Workspace};
use callgate_gate::{EXHIBITS, Gate, Rulebook};
use callgate_policy::ToolPolicy;
use callgate_store::Store;
use foldhash::HashMap;
use serde_json::{Value, json};

use super::Lack;
use crate::{Error, Result};

/// Past this many, the tools are placed afresh, so that made-up names cannot fill the memory.
const MOST_PLACED: usize = 16_384;

/// A policy in place of the user's own. The projects' policies lie over it as they did at the time.
#[derive(Debug, Clone, Default)]
pub struct Candidate {
    /// What errors call it.
    pub name: String,
    pub text: String,
    /// In place of the environment that each call was made in.
    pub environment: Option<String>,
    /// The local user, unless the policy names another.
    pub user: String,
}

impl Candidate {
    /// The file that `gate` takes as the user's policy. With none, the defaults.
    pub fn of(gate: &Gate) -> Result<Self> {
        let file = gate.policy_files().map(|(own, _)| own).filter(|file| file.exists());
        let empty = Self { user: gate.rulebook().caller.user.clone(), ..Self::default() };
        file.map_or(Ok(empty.clone()), |file| empty.read(file))
    }

    /// The same with the content of `file`.
    pub fn read(self, file: &Path) -> Result<Self> {
        let read = || match fs::metadata(file)?.is_file() {
            true => fs::read_to_string(file),
            false => Err(io::Error::other("it is not a regular file")),
        };
        let text = read().map_err(|cause| Error::File { path: file.into(), cause })?;
        Ok(Self { name: file.display().to_string(), text, ..self })
    }

    pub(crate) fn rulebook(&self, mut layers: Layers, project: Option<&str>) -> Result<Rulebook> {
        layers.environment = self.environment.clone().or(layers.environment);
        let project = project.map(|text| ("a project's recorded policy", text));
        Ok(Rulebook::layered(Some((&self.name, &self.text)), project, layers, &self.user, None)?)
    }
}

/// A recorded tool under the candidate.
pub(super) struct Placed {
    pub(super) rulebook: Rc<Rulebook>,
    pub(super) tool: Tool,
    pub(super) tightened: Option<Tool>,
    /// What the live policy says of the tool.
    pub(super) live: ToolPolicy,
    /// Both give it the same tier, roles and flow settings.
    pub(super) reads_alike: bool,
    pub(super) is_listed: bool,
    /// What the log lacks for any call of it.
    pub(super) lacks: Vec<Lack>,
}

impl Placed {
    pub(super) fn tools(&self) -> impl Iterator<Item = &Tool> {
        [&self.tool].into_iter().chain(&self.tightened)
    }
}

pub(super) struct Bench {
    candidate: Candidate,
    live: Arc<Rulebook>,
    /// Each with whether the log has the project's policy.
    rulebooks: HashMap<Layers, (Rc<Rulebook>, bool)>,
    /// By a hash of all that they depend on, so that finding one allocates nothing.
    placed: HashMap<u64, Rc<Placed>>,
    hasher: foldhash::quality::RandomState,
    /// Stand in where an older log has no circumstances.
    pinned: BTreeMap<String, Vec<Value>>,
    pub(super) usual_workspace: Workspace,
}

impl Bench {
    pub(super) fn new(gate: &Gate, candidate: Candidate) -> Result<Self> {
        // A broken candidate is reported also if the log is empty.
        candidate.rulebook(Layers::default(), None)?;
        Ok(Self {
            candidate,
            live: gate.rulebook(),
            rulebooks: HashMap::default(),
            placed: HashMap::default(),
            hasher: Default::default(),
            pinned: gate.pinned_tools()?.into_iter().collect(),
            usual_workspace: (*gate.server("", "", &[]).workspace()).clone(),
        })
    }

    /// `digest` names the tool's definition, if it had one.
    pub(super) fn place(
        &mut self,
        store: &Store,
        setting: Option<&Setting>,
        server: &str,
        name: &str,
        digest: &str,
    ) -> Result<Rc<Placed>> {
        let hash = self.hasher.hash_one((setting.map(|it| (&it.layers, it.remote)), server, name, digest));
        if let Some(placed) = self.placed.get(&hash) {
            return Ok(placed.clone());
        }
        let (rulebook, is_whole) = self.rulebook(store, setting.map_or(&self.live.layers, |it| &it.layers).clone())?;
        let mut lacks = Vec::from_iter((!is_whole).then_some(Lack::ProjectPolicy));
        let kept = if digest.is_empty() { None } else { store.record::<Value>(EXHIBITS, digest)? };
        let is_lost = kept.is_none() && !digest.is_empty();
        lacks.extend(is_lost.then_some(Lack::Definition));
        let pinned = || self.pinned.get(server)?.iter().find(|tool| tool["name"] == name).cloned();
        let definition = kept.or_else(|| (is_lost || setting.is_none()).then(pinned)?);
        let is_listed = definition.is_some();
        let definition = definition.unwrap_or_else(|| json!({"name": name}));

        let under = |policy| {
            let mut tool = Tool::new(policy, server, &definition);
            tool.profile.elsewhere = setting.is_some_and(|setting| setting.remote);
            tool
        };
        let (tool, tightened) = (under(&rulebook.policy), rulebook.tightening.as_ref().map(under));
        let live = self.live.policy.for_tool(server, name);
        let is_comparable = rulebook.layers == self.live.layers;
        lacks.extend((is_comparable && tool.policy.settings.results != live.settings.results).then_some(Lack::Results));
        let reads_alike = tool.policy.overrides == live.overrides && tool.policy.settings.flow == live.settings.flow;
        if self.placed.len() == MOST_PLACED {
            self.placed.clear();
        }
        Ok(self
            .placed
            .entry(hash)
            .or_insert(Rc::new(Placed { rulebook, tool, tightened, live, reads_alike, is_listed, lacks }))
            .clone())
    }

    fn rulebook(&mut self, store: &Store, layers: Layers) -> Result<(Rc<Rulebook>, bool)> {
        if let Some(known) = self.rulebooks.get(&layers) {
            return Ok(known.clone());
        }
        let text = match &layers.project {
            Some(_) if layers.project == self.live.layers.project => self.live.project_text.clone(),
            Some(digest) => store.record::<String>(EXHIBITS, digest)?,
            None => None,
        };
        let with_project = text.and_then(|text| self.candidate.rulebook(layers.clone(), Some(&text)).ok());
        let is_whole = with_project.is_some() || layers.project.is_none();
        let rulebook = with_project.map_or_else(|| self.candidate.rulebook(layers.clone(), None), Ok)?;
        Ok(self.rulebooks.entry(layers).or_insert((Rc::new(rulebook), is_whole)).clone())
    }
}
