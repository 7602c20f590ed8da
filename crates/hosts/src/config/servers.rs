//! The MCP servers that a config file lists, in any host's layout.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::{Error, lookup};

/// Where hosts keep their table of servers.
const TABLES: [&[&str]; 5] =
    [&["mcpServers"], &["servers"], &["mcp", "servers"], &["context_servers"], &["mcp_servers"]];

/// One entry. Its texts are as written: variables are not expanded, and they may hold secrets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Server {
    pub name: String,
    pub transport: Transport,
    pub enabled: bool,
    /// The keys that lead to its table.
    pub(crate) table: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Transport {
    Stdio(Launch),
    Remote {
        url: String,
    },
    /// The entry has no readable command or address, as when an extension supplies the server.
    Unknown,
}

/// How a host starts a server.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
}

/// Lists the servers in any host's config file. A missing or empty file has none.
pub fn servers_in(path: &Path) -> Result<Vec<Server>, Error> {
    Ok(Server::all(&super::read(path)?))
}

impl Server {
    pub(crate) const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];
    /// The second is Codex's.
    pub(crate) const HEADER_KEYS: [&str; 2] = ["headers", "http_headers"];

    pub(crate) fn all(config: &Value) -> Vec<Self> {
        let projects = config["projects"].as_object().into_iter().flat_map(|projects| projects.keys());
        let local = projects.map(|project| vec!["projects", project, "mcpServers"]);
        let mut servers = Vec::new();
        for table in TABLES.into_iter().map(Vec::from).chain(local) {
            for (name, entry) in lookup(config, &table).as_object().into_iter().flatten() {
                servers.push(Self::of(&table, name, entry));
            }
        }
        servers
    }

    pub(crate) fn of(table: &[&str], name: &str, entry: &Value) -> Self {
        let url = Self::URL_KEYS.into_iter().find_map(|key| entry[key].as_str());
        let remote = url.map(|url| Transport::Remote { url: url.into() });
        Self {
            name: name.into(),
            transport: Launch::of(entry).map(Transport::Stdio).or(remote).unwrap_or(Transport::Unknown),
            enabled: entry["enabled"] != false && entry["disabled"] != true,
            table: table.iter().map(|&key| key.into()).collect(),
        }
    }

    /// The project that a user's file lists it for.
    pub fn project(&self) -> Option<&Path> {
        match self.table.as_slice() {
            [_, project, _] => Some(Path::new(project)),
            _ => None,
        }
    }

    /// The keys that lead to its entry.
    pub(crate) fn keys(&self) -> Vec<&str> {
        self.table.iter().chain([&self.name]).map(String::as_str).collect()
    }
}

impl Launch {
    pub(crate) fn of(entry: &Value) -> Option<Self> {
        // Zed's older entries nest all of it under `command`.
        let (holder, program) =
            if entry["command"].is_object() { (&entry["command"], "path") } else { (entry, "command") };
        let args = match &holder["args"] {
            Value::Null => Vec::new(),
            args => args.as_array()?.iter().map(scalar).collect::<Option<_>>()?,
        };
        let env = match &holder["env"] {
            Value::Null => BTreeMap::new(),
            env => env.as_object()?.iter().filter_map(|(name, value)| Some((name.clone(), scalar(value)?))).collect(),
        };
        let command = holder[program].as_str().filter(|command| !command.trim().is_empty())?.into();
        Some(Self { command, args, env, cwd: entry["cwd"].as_str().map(Into::into) })
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
