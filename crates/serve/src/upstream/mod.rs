//! The servers behind the gateway, and one peer's way to each.

mod channel;
mod shared;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use callgate_gate::{Gate, Server};
use callgate_policy::settings::serve;
use callgate_proxy::{Inlet, Outlet, ServerCommand, ServerProcess, SharedServer};
use callgate_upstream::{Connection, User};
use futures_util::future::join_all;
use parking_lot::Mutex;

pub(crate) use channel::{Channel, Client};
use shared::{SharedProcess, Tenant};

/// How an upstream is reached.
pub enum Target {
    Remote(callgate_upstream::Options),
    Local {
        command: ServerCommand,
        variables: Vec<(String, String)>,
        /// One process serves all callers.
        is_shared: bool,
    },
}

pub(crate) struct Upstream {
    gate: Arc<Gate>,
    /// Its tools are vetted and compiled once for all peers.
    server: SharedServer,
    reach: Reach,
    was_withholding: AtomicBool,
    /// The names that had to be changed for merging, by kind and merged name.
    pub(crate) aliases: Mutex<HashMap<(&'static str, String), String>>,
}

enum Reach {
    Remote(Arc<callgate_upstream::Upstream>),
    Own(Program),
    /// A process keeps to one generation of the protocol, so each has its own.
    Shared(Program, Mutex<[Option<Arc<SharedProcess>>; 2]>),
}

/// Prepares a process whose messages go to the inlet.
pub type Program = Box<dyn Fn(Weak<dyn Inlet>) -> Arc<dyn Process> + Send + Sync>;

/// A local server, which starts with its first message and ends when it is dropped.
pub trait Process: Outlet {
    /// Blocks until it has ended.
    fn stop(&self);
}

impl Process for ServerProcess {
    fn stop(&self) {
        Self::stop(self);
    }
}

/// What carries one peer's messages to an upstream.
enum Link {
    Remote(Arc<Connection>),
    Own(Arc<dyn Process>),
    Shared(Arc<Tenant>),
}

impl Upstream {
    /// The `given` upstream, or else those of the policy.
    pub(crate) fn all(gate: &Arc<Gate>, given: Option<Target>) -> Result<Vec<Arc<Self>>, String> {
        if let Some(target) = given {
            return Ok(vec![Self::new(gate, target)?]);
        }
        let listed = &gate.policy().settings.serve.upstreams;
        if listed.is_empty() {
            return Err("there is nothing to serve: give --url, a command after `--`, or `serve.upstreams`".into());
        }
        let new = |(name, entry): (&String, _)| {
            Self::new(gate, Target::listed(name, entry)).map_err(|cause| format!("the upstream `{name}`: {cause}"))
        };
        listed.iter().map(new).collect()
    }

    fn new(gate: &Arc<Gate>, target: Target) -> Result<Arc<Self>, String> {
        Ok(match target {
            Target::Remote(options) => {
                let remote = callgate_upstream::Upstream::new(gate.clone(), options, tokio::runtime::Handle::current());
                let remote = remote.map_err(|cause| cause.to_string())?;
                Self::reached(gate, remote.describe(), Reach::Remote(remote))
            }
            Target::Local { command, variables, is_shared } => {
                let (server, own) = (command.describe(gate), gate.clone());
                server.preview_with(command.previewer(&variables));
                let program =
                    move |inlet| ServerProcess::new(own.clone(), command.clone(), variables.clone(), inlet) as _;
                Self::local(gate, server, Box::new(program), is_shared)
            }
        })
    }

    pub(crate) fn local(gate: &Arc<Gate>, server: Server, program: Program, is_shared: bool) -> Arc<Self> {
        Self::reached(
            gate,
            server,
            if is_shared { Reach::Shared(program, Mutex::default()) } else { Reach::Own(program) },
        )
    }

    fn reached(gate: &Arc<Gate>, server: Server, reach: Reach) -> Arc<Self> {
        let server = SharedServer::new(server, matches!(reach, Reach::Own(_)));
        let (was_withholding, aliases) = Default::default();
        Arc::new(Self { gate: gate.clone(), server, reach, was_withholding, aliases })
    }

    pub(crate) fn name(&self) -> &str {
        &self.server.server().name
    }

    /// Whether each peer gets a process of its own.
    pub(crate) fn starts_process(&self) -> bool {
        matches!(self.reach, Reach::Own(_))
    }

    /// Whether a person has accepted anything since this was last asked.
    pub(crate) fn has_let_in(&self) -> bool {
        let server = self.server.server();
        let is_accepted = server.withholds_any() && self.gate.reconsider(server).unwrap_or_default();
        // A call to a withheld tool may have been the first to learn of the acceptance.
        let withholds = server.withholds_any();
        (self.was_withholding.swap(withholds, Ordering::Relaxed) && !withholds) || is_accepted
    }

    /// Waits for nothing. A process that cannot start closes `inlet` with the cause.
    fn link(&self, is_session: bool, inlet: Weak<dyn Inlet>) -> Link {
        match &self.reach {
            Reach::Remote(remote) => {
                let connection = remote.connect(User { name: self.gate.local_user(), token: None });
                connection.deliver_to(inlet);
                Link::Remote(connection)
            }
            Reach::Own(program) => Link::Own(program(inlet)),
            Reach::Shared(program, processes) => {
                let slot = &mut processes.lock()[usize::from(is_session)];
                slot.take_if(|process| process.has_ended());
                let start = || SharedProcess::new(program);
                Link::Shared(slot.get_or_insert_with(start).join(inlet))
            }
        }
    }

    /// Ends the processes that belong to no peer.
    pub(crate) async fn close(&self) {
        let Reach::Shared(_, processes) = &self.reach else { return };
        let processes = std::mem::take(&mut *processes.lock());
        join_all(processes.iter().flatten().map(|shared| stop(shared.process()))).await;
    }
}

impl Target {
    fn listed(name: &str, entry: &serve::Upstream) -> Self {
        let (name, mut words) = (Some(name.to_owned()), entry.command.iter().map(Into::into));
        let Some(url) = entry.url.clone() else {
            let command = ServerCommand { name, program: words.next().unwrap_or_default(), arguments: words.collect() };
            return Self::Local {
                command,
                variables: entry.env.clone().into_iter().collect(),
                is_shared: entry.shared,
            };
        };
        let headers = entry.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        Self::Remote(callgate_upstream::Options { url, name, headers, ..Default::default() })
    }
}

impl Link {
    fn outlet(&self) -> Arc<dyn Outlet> {
        match self {
            Self::Remote(connection) => connection.clone(),
            Self::Own(process) => process.clone(),
            Self::Shared(tenant) => tenant.clone(),
        }
    }

    async fn close(&self) {
        match self {
            Self::Remote(connection) => connection.end().await,
            Self::Own(process) => stop(process).await,
            Self::Shared(tenant) => tenant.leave(),
        }
    }
}

async fn stop(process: &Arc<dyn Process>) {
    let process = process.clone();
    let _ = tokio::task::spawn_blocking(move || process.stop()).await;
}
