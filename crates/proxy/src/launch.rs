//! Starts a server's command, confined and with its credentials.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use callgate_detect::path::{Place, Protection, places, protection};
use callgate_gate::Gate;
use callgate_policy::language::List;
use callgate_policy::settings::sandbox::{Credential, Sandbox};
use callgate_sandbox::{Confinement, Launch, LaunchError, Limits, Watching};

use crate::credentials::fetch;
use crate::watch::Watcher;

/// How a stdio server is started, and what the user calls it.
#[derive(Debug, Clone)]
pub struct ServerCommand {
    pub name: Option<String>,
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

impl ServerCommand {
    /// Starts the server in place of this process: in its folder, and with its signals.
    pub(crate) fn start_watched(&self, gate: &Gate) -> Result<(callgate_sandbox::Server, Watcher), LaunchError> {
        self.spawn(gate, Launch::new(&self.program, &self.arguments))
    }

    /// Starts the server as an entry of a host's config describes it.
    pub fn start_in(
        &self,
        gate: &Gate,
        directory: &Path,
        variables: &[(String, String)],
    ) -> Result<callgate_sandbox::Server, LaunchError> {
        Ok(self.spawn(gate, Launch { directory: Some(absolute(directory)), ..self.detached(variables) })?.0)
    }

    /// Starts the server as one of several, whose end is the gateway's to decide.
    pub(crate) fn start_for_gateway(
        &self,
        gate: &Gate,
        variables: &[(String, String)],
    ) -> Result<(callgate_sandbox::Server, Watcher), LaunchError> {
        self.spawn(gate, self.detached(variables))
    }

    fn detached(&self, variables: &[(String, String)]) -> Launch {
        let variables = variables.iter().map(|(name, value)| (name.into(), Some(value.into()))).collect();
        Launch { variables, relay_signals: false, ..Launch::new(&self.program, &self.arguments) }
    }

    fn spawn(&self, gate: &Gate, launch: Launch) -> Result<(callgate_sandbox::Server, Watcher), LaunchError> {
        let name = self.name();
        let settings = settings(gate, &name);
        let mut launch = confine(gate, &name, &settings, launch);
        let mut credentials = Vec::new();
        for (variable, source) in &settings.credentials {
            let secret =
                fetch(source, &[]).map_err(|cause| LaunchError::Credential { variable: variable.clone(), cause })?;
            launch.variables.push((variable.into(), Some(secret.clone().into())));
            credentials.push((variable.clone(), secret));
        }
        launch.confinement.take_if(|_| settings.enabled == Some(false));
        let server = launch.spawn()?;
        for gap in &server.process.enforced().gaps {
            gate.notify(&format!("`{name}` is not fully confined: {gap}"));
        }
        let watcher = Watcher::new(server.process.watch().cloned(), &credentials);
        Ok((server, watcher))
    }
}

/// Puts a launch under `settings`, with no credential of any server.
pub(crate) fn confine(gate: &Gate, server: &str, settings: &Sandbox, mut launch: Launch) -> Launch {
    let mut confinement = confinement(gate, server, settings, &launch);
    for credential in gate.policy().credentials() {
        match credential {
            Credential::Env(source) => launch.variables.insert(0, (source.into(), None)),
            Credential::File(source) => confinement.unreadable.push(expand(source)),
            Credential::Command(_) => {}
        }
    }
    launch.variables.splice(..0, gate.policy().own_variables().map(|name| (name.into(), None)));
    confinement.unreadable.extend(gate.secret_files().iter().map(absolute));
    if settings.ssh_agent == Some(false) {
        launch.variables.push(("SSH_AUTH_SOCK".into(), None));
    }
    Launch { confinement: Some(confinement), watching: Watching::Effects, ..launch }
}

fn confinement(gate: &Gate, server: &str, settings: &Sandbox, launch: &Launch) -> Confinement {
    let paths = |list: &List<String>| list.iter().map(|path| expand(path)).collect();
    let mut confinement = Confinement {
        server: server.into(),
        home: env::home_dir(),
        scratch: gate.home().map(|state| state.folder().into()),
        unreadable: paths(&settings.protect),
        readable: paths(&settings.read),
        writable: paths(&settings.write),
        folders: settings.folders.as_ref().map(paths),
        variables: settings.variables.as_deref().map(<[_]>::to_vec),
        hosts: settings.hosts.as_deref().map(<[_]>::to_vec),
        limits: Limits {
            memory_bytes: settings.max_memory_mib.map(|mib| u64::from(mib.get()) << 20),
            processes: settings.max_processes.map(Into::into),
            cpu_seconds: settings.max_cpu_seconds.map(|seconds| seconds.get().into()),
        },
        ..Confinement::default()
    };
    confinement.unreadable.extend(confinement.scratch.clone());
    confinement.unwritable.extend(gate.policy_files().into_iter().flat_map(<[&Path; 2]>::from).map(absolute));

    let home = confinement.home.clone().unwrap_or_default();
    let directory = launch.directory.clone().unwrap_or_else(|| absolute("."));
    let given = launch.arguments.iter().map(|word| absolute(directory.join(word))).filter(|path| path.is_dir());
    let folders = given.chain([directory.clone()]);
    let projects = folders.filter(|folder| *folder != home).flat_map(|folder| in_project(&folder, &home));
    let usual = places(&home.to_string_lossy());
    for grants in [&mut confinement.readable, &mut confinement.writable] {
        let parts: Vec<_> = grants.iter().flat_map(|granted| parts_of(granted, &usual)).collect();
        grants.extend(parts);
    }
    for Place { path, protection } in usual.into_iter().chain(projects).chain(disks()) {
        if protection.covers_reading() { &mut confinement.unreadable } else { &mut confinement.unwritable }
            .push(path.into());
    }

    // What is no secret in a credential store stays readable: `known_hosts`, public keys, `config` and its parts.
    let in_ssh = entries(&home.join(".ssh")).chain([".ssh/known_hosts", ".aws/config"].map(|name| home.join(name)));
    let (secret, public): (Vec<_>, _) = in_ssh.partition(|path| {
        kind(path, &home).is_none_or(Protection::covers_reading)
            && !path.ends_with("config.d")
            && !path.ends_with("conf.d")
    });
    confinement.readable.extend(public);
    let is_open = settings.folders.is_none() && settings.hosts.is_none() && settings.variables.is_none();
    if settings.ssh_agent.unwrap_or(is_open) && env::var_os("SSH_AUTH_SOCK").is_none_or(|socket| socket.is_empty()) {
        let is_key =
            |path: &PathBuf| path.to_string_lossy().contains("/.ssh/id_") || path.with_added_extension("pub").exists();
        confinement.ssh_keys = secret.into_iter().filter(is_key).collect();
    }
    confinement
}

/// The user's settings for a server, with whatever an untrusted project's policy restricts further.
pub(crate) fn settings(gate: &Gate, server: &str) -> Sandbox {
    let rulebook = gate.rulebook();
    let mut settings = rulebook.policy.for_server(server).sandbox;
    rulebook.tightening.iter().for_each(|project| settings.tighten(project.for_server(server).sandbox));
    settings
}

/// Whoever grants a protected place such as `~/.aws` means all of it, also what is listed again inside.
fn parts_of<'a>(granted: &'a Path, places: &'a [Place]) -> impl Iterator<Item = PathBuf> + 'a {
    let kind = places.iter().find(|place| Path::new(&place.path) == granted).map(|place| place.protection);
    let alike = places.iter().filter(move |place| Some(place.protection) == kind).map(|it| PathBuf::from(&it.path));
    alike.filter(move |path| path != granted && path.starts_with(granted))
}

/// The places that are protected in any folder, as far as ordinary work in a project allows.
fn in_project(folder: &Path, home: &Path) -> Vec<Place> {
    let (folder, exists) = (folder.to_string_lossy(), |place: &Place| Path::new(&place.path).exists());
    let mut all = places(&folder);
    all.retain(|place| place.path.starts_with(&*folder) && kind(place.path.as_ref(), home).is_some());
    all.retain(|place| match place.protection {
        // Git writes its settings to track a branch, and its hooks to make a repository.
        Protection::GitControl => place.path.ends_with("hooks") && exists(place),
        // Beside an unreadable path, a program that is built later could not start.
        protection => !protection.covers_reading() || (protection != Protection::Own && exists(place)),
    });
    all
}

/// Through a disk's device, root could read any file.
fn disks() -> Vec<Place> {
    if callgate_sandbox::host::user_name() != "root" {
        return Vec::new();
    }
    let place = |path: PathBuf| Some(Place { protection: kind(&path, Path::new(""))?, path: path.to_str()?.into() });
    entries(Path::new("/dev")).filter_map(place).collect()
}

fn kind(path: &Path, home: &Path) -> Option<Protection> {
    protection(&path.to_string_lossy(), &home.to_string_lossy())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(crate) fn expand(path: &str) -> PathBuf {
    let in_home = Path::new(path).strip_prefix("~").ok().zip(env::home_dir());
    in_home.map_or_else(|| absolute(path), |(rest, home)| home.join(rest))
}

fn absolute(path: impl AsRef<Path>) -> PathBuf {
    std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().into())
}
