//! A server behind the gate: its tools, and the folders that it works in.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};

use callgate_detect::path;
use callgate_engine::{Caller, Finding, Tool, Workspace, declared, integrity};
use callgate_policy::settings::sandbox::Credential;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::home::real;
use crate::{Gate, Rulebook};

/// A source of tools.
pub struct Server {
    /// What policies, the log and people call it.
    pub name: String,
    /// What its pins are kept under.
    pub identity: String,
    /// Everything about how it was started. It is only ever hashed.
    pub instance: String,
    /// It runs on another machine, whose files are not ours to look at.
    pub is_remote: bool,
    /// The folders that it was started on.
    folders: Vec<String>,
    pub(crate) state: Mutex<State>,
    pub(crate) habits: Mutex<callgate_engine::conduct::Habits>,
    pub(crate) previewer: OnceLock<Box<crate::Previewer>>,
}

pub(crate) struct State {
    pub(crate) tools: HashMap<String, Listed>,
    /// The digest of each item that awaits a person's acceptance.
    pub(crate) withheld: HashMap<String, String>,
    workspace: Arc<Workspace>,
}

pub(crate) struct Listed {
    pub(crate) definition: Value,
    compiled: Option<Arc<Tools>>,
}

impl Listed {
    pub(crate) fn new(definition: Value) -> Self {
        Self { definition, compiled: None }
    }
}

/// One tool under each policy of a rulebook.
pub(crate) struct Tools {
    pub(crate) rulebook: Arc<Rulebook>,
    pub(crate) tool: Tool,
    pub(crate) tightened: Option<Tool>,
    /// `None` if the tool has only a name.
    pub(crate) definition: Option<Value>,
    pub(crate) digest: OnceLock<String>,
    /// The store has the definition and the project's policy.
    pub(crate) exhibited: Once,
}

impl Tools {
    pub(crate) fn new(rulebook: Arc<Rulebook>, server: &Server, definition: &Value) -> Arc<Self> {
        let under = |policy| {
            let mut tool = Tool { instance: server.instance.clone(), ..Tool::new(policy, &server.name, definition) };
            tool.profile.elsewhere = server.is_remote;
            tool
        };
        let (tool, tightened) = (under(&rulebook.policy), rulebook.tightening.as_ref().map(under));
        let definition = definition.as_object().filter(|fields| fields.len() > 1).map(|_| definition.clone());
        Arc::new(Self { tool, tightened, rulebook, definition, digest: OnceLock::new(), exhibited: Once::new() })
    }
}

impl Gate {
    /// A server with no tools listed yet, started on `folders`.
    pub fn server(&self, name: &str, identity: &str, folders: &[PathBuf]) -> Server {
        let policy_files = self.policy_files().into_iter().flat_map(<[&Path; 2]>::from);
        let mut workspace = Workspace {
            home: std::env::home_dir().map(|home| real(&home)).unwrap_or_default(),
            directory: real(&self.directory),
            roots: Vec::new(),
            own_files: self.home.iter().map(|home| home.folder()).chain(policy_files).map(real).collect(),
        };
        for credential in self.policy().credentials() {
            if let Credential::File(file) = credential {
                workspace.own_files.push(real(path::absolute(file, &workspace.home, &workspace.directory).as_ref()));
            }
        }
        let state = State { tools: HashMap::default(), withheld: HashMap::default(), workspace: Arc::new(workspace) };
        let folders = folders.iter().map(|folder| real(folder)).collect();
        let server = Server {
            name: name.into(),
            identity: identity.into(),
            instance: String::new(),
            is_remote: false,
            folders,
            state: Mutex::new(state),
            habits: Mutex::default(),
            previewer: Default::default(),
        };
        server.set_roots(&[]);
        server
    }
}

impl Server {
    /// Sets the folders that the client says it works in.
    pub fn set_roots(&self, roots: &[PathBuf]) {
        let mut state = self.state.lock();
        let workspace = Arc::make_mut(&mut state.workspace);
        workspace.roots = self.folders.iter().cloned().chain(roots.iter().map(|root| real(root))).collect();
        if workspace.roots.is_empty() {
            workspace.roots.push(workspace.directory.clone());
        }
    }

    /// Sets where relative paths start, when that is not the project itself.
    pub fn set_directory(&self, directory: &Path) {
        Arc::make_mut(&mut self.state.lock().workspace).directory = real(directory);
    }

    /// Takes `definitions` as they are, with no vetting: for tools that are the caller's own, or already pinned.
    pub fn define(&self, definitions: impl IntoIterator<Item = Value>) {
        let mut state = self.state.lock();
        for definition in definitions {
            state.tools.insert(definition["name"].as_str().unwrap_or_default().into(), Listed::new(definition));
        }
    }

    /// Whether the server has listed this tool.
    pub fn lists(&self, tool: &str) -> bool {
        self.state.lock().tools.contains_key(tool)
    }

    /// Lends the definition of a tool that it has listed.
    pub fn with_definition<T>(&self, tool: &str, read: impl FnOnce(&Value) -> T) -> Option<T> {
        self.state.lock().tools.get(tool).map(|listed| read(&listed.definition))
    }

    /// Whether any call of `tool` by `caller` could run. `None` is the local user.
    pub fn offers(&self, rulebook: &Arc<Rulebook>, tool: &str, caller: Option<&Caller>) -> bool {
        let (tools, caller) = (self.compiled(rulebook.clone(), tool), caller.unwrap_or(&rulebook.caller));
        [&tools.tool].into_iter().chain(&tools.tightened).all(|tool| declared::may_use(tool, caller))
    }

    pub fn workspace(&self) -> Arc<Workspace> {
        self.state.lock().workspace.clone()
    }

    /// The tool under the policies now in force, and the finding that it is withheld, if it is.
    pub(crate) fn tool(&self, gate: &Gate, name: &str) -> (Arc<Tools>, Vec<Finding>) {
        let rulebook = gate.rulebook();
        let withheld = self.withholds(name) && (gate.reconsider(self).is_err() || self.withholds(name));
        let withheld = withheld.then(|| {
            let remedy = format!("Review it with `callgate pin {}`.", self.name);
            let message = "This tool is withheld until a person accepts what the server has changed or declared.";
            integrity::WITHHELD.finding(message).with_remedy(remedy)
        });
        (self.compiled(rulebook, name), withheld.into_iter().collect())
    }

    fn compiled(&self, rulebook: Arc<Rulebook>, name: &str) -> Arc<Tools> {
        match self.state.lock().tools.get_mut(name) {
            Some(Listed { compiled: Some(tools), .. }) if Arc::ptr_eq(&tools.rulebook, &rulebook) => tools.clone(),
            Some(listed) => listed.compiled.insert(Tools::new(rulebook, self, &listed.definition)).clone(),
            None => Tools::new(rulebook, self, &json!({"name": name})),
        }
    }
}
