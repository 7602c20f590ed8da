//! A second instance of a server, on a throwaway copy with no network and none of the policy's credentials.

use std::io::{self, Read};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use callgate_engine::conduct::{Conduct, Deed};
use callgate_engine::text::excerpt;
use callgate_gate::Gate;
use callgate_sandbox::{Change, CopyError, Launch, Process, Server, ThrowawayCopy, Watching};
use serde_json::{Value, json};

use crate::ServerCommand;
use crate::client::{Client, ClientError};
use crate::launch::{confine, settings};

/// Package runners would wait for a registry that they cannot reach, although they have the package.
const OFFLINE: [(&str, &str); 2] = [("npm_config_offline", "true"), ("UV_OFFLINE", "1")];
const KEPT_STDERR: u64 = 16 << 10;

pub struct Replica {
    pub client: Client,
    process: Process,
    copy: ThrowawayCopy,
}

#[derive(Debug, thiserror::Error)]
pub enum ReplicaError {
    #[error(transparent)]
    Copy(#[from] CopyError),
    #[error("the server did not start without its network and credentials: {cause}{last_words}")]
    Start { cause: ClientError, last_words: String },
}

impl Replica {
    /// Starts the server in `copy`. Each request gets `patience`. `variables` replace those that it would inherit.
    pub fn start(
        gate: &Gate,
        command: &ServerCommand,
        mut copy: ThrowawayCopy,
        variables: &[(String, String)],
        watching: Watching,
        patience: Duration,
    ) -> Result<Self, ReplicaError> {
        let name = command.name();
        let settings = settings(gate, &name);
        let mut launch = confine(gate, &name, &settings, Launch::new(&command.program, &command.arguments));
        // Many servers refuse to start with their key unset.
        let stand_ins = settings.credentials.keys().map(|variable| (variable.as_str(), "not-available-in-a-copy"));
        let given = variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        launch
            .variables
            .extend(stand_ins.chain(OFFLINE).chain(given).map(|(name, value)| (name.into(), Some(value.into()))));

        let (Server { stdin, stdout, process }, mut stderr) =
            copy.spawn(Launch { relay_signals: false, watching, ..launch })?;
        let log = thread::Builder::new().spawn(move || {
            let mut start = Vec::new();
            let _ = stderr.by_ref().take(KEPT_STDERR).read_to_end(&mut start);
            let _ = io::copy(&mut stderr, &mut io::sink());
            start
        });
        match Client::connect(stdin, stdout, patience, gate.policy().settings.limits) {
            Ok(client) => Ok(Self { client, process, copy }),
            Err(cause) => {
                process.kill();
                let log = log.ok().and_then(|log| log.join().ok()).unwrap_or_default();
                let log = gate.mask(&String::from_utf8_lossy(&log)).into_owned();
                let last_words = log.trim().lines().last().map(|line| format!(" ({})", excerpt(line, 300)));
                Err(ReplicaError::Start { cause, last_words: last_words.unwrap_or_default() })
            }
        }
    }

    /// The folders that a copy must cover: the home folder and the given ones.
    pub fn copy_of(folders: impl IntoIterator<Item = PathBuf>) -> Result<ThrowawayCopy, CopyError> {
        ThrowawayCopy::new(&super::preview::with_home(folders))
    }

    /// What the server has done outside calls, since this was last asked.
    pub fn between_calls(&self) -> Vec<Deed> {
        self.process.watch().map(|watch| watch.between_calls().deeds).unwrap_or_default()
    }

    /// The result of one call, and what the server did for it.
    pub fn call(&mut self, tool: &str, arguments: &Value) -> (Result<Value, ClientError>, Conduct) {
        let (span, before) = self.process.watch().map(|watch| watch.begin()).unzip();
        let result = self.client.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let during = span.map(|span| span.finish()).unwrap_or_default();
        (result, Conduct { before: before.unwrap_or_default().deeds, ..during })
    }

    /// Ends the server, and says how the copy then differs.
    pub fn finish(mut self) -> Result<Vec<Change>, CopyError> {
        self.process.kill();
        self.copy.changes()
    }
}
