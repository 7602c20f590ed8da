//! Plans the edits that put Callgate into hosts' files, and those that take it out.

mod hook_entries;
mod plan;
mod program;
mod receipts;
mod remote;
mod removal;
#[cfg(test)]
mod tests;
mod wrapping;

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

pub use hook_entries::Handler;
pub use plan::{Edit, Plan};
pub use program::Program;
pub use receipts::Receipts;
pub use removal::uninstall;
pub use wrapping::HOME_VARIABLE;

use crate::config::{self, Cause, Change, Document, file, lookup};
use crate::health::TRUST_IN_CODEX;
use crate::{Holds, Host, Launch, Server, Site, Transport};

/// What `install` would do.
#[derive(Debug)]
pub struct Installation {
    pub plan: Plan,
    pub servers: Vec<Outcome>,
    /// The sites that have Callgate's hooks afterwards.
    pub hooked: Vec<Site>,
    /// What the user has to know or do, by host.
    pub advice: Vec<(Host, String)>,
}

/// What becomes of one server.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub site: Site,
    /// As it was found.
    pub server: Server,
    pub standing: Standing,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// This plan makes the host start it like so.
    Wrapped(Launch),
    AlreadyWrapped,
    /// It is left as it is, for this reason. Only the host's hooks can guard it.
    Bare(&'static str),
}

/// Plans to wrap the servers of `sites` and to add hooks. The servers in `failed` did not start when wrapped.
pub fn install(sites: &[Site], program: &Program, receipts: Receipts, failed: &[Outcome]) -> Installation {
    let installation =
        Installation { plan: Plan::new(receipts), servers: Vec::new(), hooked: Vec::new(), advice: Vec::new() };
    let mut planner = Planner { installation, program, failed };
    for site in sites {
        match (site.holds, local_override(site, sites)) {
            (Holds::Hooks, _) => planner.add_hooks(site),
            (Holds::Switches, _) => {}
            (_, Some(local)) => planner.override_servers(site, local, sites),
            (_, None) => planner.wrap_servers(site),
        }
    }
    planner.installation.plan.receipts.commands.insert(program.path.clone());
    planner.installation.advise(sites);
    planner.installation.write_receipts(sites);
    planner.installation
}

/// Why an entry cannot be wrapped, if it cannot.
pub fn obstacle(config: &Value, server: &Server) -> Option<&'static str> {
    match &server.transport {
        Transport::Remote { url } => remote::obstacle(lookup(config, &server.keys()), url),
        Transport::Unknown => Some("its entry has no readable command"),
        Transport::Stdio(launch) if launch.wrap_options().is_some() => None,
        Transport::Stdio(_) if lookup(config, &server.keys())["sandboxEnabled"] == true => {
            Some("the host's sandbox would keep Callgate from its log")
        }
        Transport::Stdio(launch) => {
            let first_word = launch.command.split_once(' ').map(|(first_word, _)| first_word);
            let is_command_line = first_word.is_some_and(|word| !word.contains(['/', '\\', '$']));
            is_command_line.then_some("its command holds arguments; move them to `args`")
        }
    }
}

struct Planner<'a> {
    installation: Installation,
    program: &'a Program,
    failed: &'a [Outcome],
}

impl Planner<'_> {
    fn add_hooks(&mut self, site: &Site) {
        let Some(dialect) = site.host.dialect() else { return };
        let added = self.installation.plan.edit(site, |document, _| hook_entries::add(document, dialect, self.program));
        let Some(handlers) = added else { return };
        self.installation.plan.receipts.commands.extend(handlers.into_iter().map(|handler| handler.command));
        self.installation.hooked.push(site.clone());
    }

    fn wrap_servers(&mut self, site: &Site) {
        let (program, failed, reported) = (self.program, self.failed, &self.installation.servers);
        let outcomes = self.installation.plan.edit(site, |document, _| {
            let config = document.value();
            let is_new = |server: &Server| !reported.iter().any(|old| old.concerns(site, server));
            let servers = Server::all(&config).into_iter().filter(|server| site.covers(server) && is_new(server));
            servers.map(|server| guard(document, &config, site, server, program, failed)).collect::<Result<Vec<_>, _>>()
        });
        self.installation.servers.extend(outcomes.into_iter().flatten());
    }

    /// Leaves the tracked file of `site` alone, and lists wrapped copies of its servers in `local`.
    fn override_servers(&mut self, site: &Site, local: &Site, sites: &[Site]) {
        let Some(shared) = self.installation.plan.edit(site, |document, _| Ok(document.value())) else { return };
        let Some(project) = local.project.as_deref().and_then(Path::to_str) else { return };
        let project = if cfg!(windows) { project.replace('\\', "/") } else { project.into() };
        let table = ["projects", &project, "mcpServers"];
        let settings = sites.iter().find(|other| other.host == site.host && other.holds == Holds::Hooks);
        let settings = settings.and_then(|settings| config::read(&settings.path).ok()).unwrap_or_default();
        let (program, failed) = (self.program, self.failed);

        let outcomes = self.installation.plan.edit(local, |document, receipt| {
            let (state, mut outcomes) = (document.value(), Vec::new());
            // The copies are made afresh, so that they follow the tracked file.
            let stale = receipt.overrides.extract_if(.., |keys| keys.starts_with(&owned(&table)));
            for keys in stale.collect::<Vec<_>>() {
                document.change(&keys.iter().map(String::as_str).collect::<Vec<_>>(), Change::Remove)?;
            }
            for server in Server::all(&shared) {
                let entry = lookup(&shared, &server.keys());
                let copy = Server::of(&table, &server.name, entry);
                let declined = [&settings, lookup(&state, &table[..2])].iter().any(|choices| {
                    choices["disabledMcpjsonServers"]
                        .as_array()
                        .is_some_and(|names| names.contains(&server.name.as_str().into()))
                });
                if declined || !lookup(&document.value(), &copy.keys()).is_null() {
                    continue;
                }
                let before = lookup(&state, &copy.keys()).clone();
                document.change(&copy.keys(), Change::Set(entry))?;
                let mut outcome = guard(document, &document.value(), local, copy, program, failed)?;
                let keys = outcome.server.keys();
                if !matches!(outcome.standing, Standing::Wrapped(_)) {
                    document.change(&keys, Change::Remove)?;
                    hook_entries::prune(document, &state, &table)?;
                } else {
                    receipt.overrides.insert(owned(&keys));
                    if *lookup(&document.value(), &keys) == before {
                        outcome.standing = Standing::AlreadyWrapped;
                    }
                }
                outcomes.push(outcome);
            }
            Ok(outcomes)
        });
        self.installation.servers.extend(outcomes.into_iter().flatten());
    }
}

/// Wraps one server, unless something stands in the way.
fn guard(
    document: &mut Document,
    config: &Value,
    site: &Site,
    server: Server,
    program: &Program,
    failed: &[Outcome],
) -> Result<Outcome, Cause> {
    let has_failed = failed.iter().any(|failed| failed.concerns(site, &server));
    let standing = match (&server.transport, obstacle(config, &server)) {
        (Transport::Remote { .. }, _) if has_failed => {
            Standing::Bare("it is remote, and did not answer through Callgate")
        }
        _ if has_failed => Standing::Bare("it starts on its own but not behind Callgate, so its entry was put back"),
        (Transport::Stdio(launch), None) if launch.wrap_options().is_some() && !launch.is_pinned() => {
            Standing::AlreadyWrapped
        }
        (Transport::Stdio(launch), None) => match wrapping::wrap(document, config, &server, launch, program)? {
            wrapped if wrapped == *launch => Standing::AlreadyWrapped,
            wrapped => Standing::Wrapped(wrapped),
        },
        (Transport::Remote { url }, None) => {
            let launch = remote::convert(document, config, &server, url)?;
            Standing::Wrapped(wrapping::wrap(document, config, &server, &launch, program)?)
        }
        (_, reason) => Standing::Bare(reason.unwrap_or_default()),
    };
    Ok(Outcome { site: site.clone(), server, standing })
}

impl Outcome {
    fn concerns(&self, site: &Site, server: &Server) -> bool {
        self.site.path == site.path && self.server.keys() == server.keys()
    }
}

impl Installation {
    fn advise(&mut self, sites: &[Site]) {
        for site in sites {
            if !self.plan.changes().any(|edit| edit.path == site.path) {
                continue;
            }
            let path = site.path.display();
            let in_project = site.project.as_ref().is_some_and(|project| site.path.starts_with(project));
            // Only a file in a repository that git does not ignore gives this exit code.
            let tracked = (in_project && git(&["check-ignore"], &site.path) == Some(1)).then(|| {
                format!("git does not ignore {path}, which names this machine's paths: do not commit the change.")
            });
            let untrusted = (site.host == Host::Codex && site.holds == Holds::Hooks)
                .then(|| format!("Codex skips new hooks until you trust them. {TRUST_IN_CODEX}"));
            for advice in [tracked, untrusted].into_iter().flatten().map(|advice| (site.host, advice)) {
                if !self.advice.contains(&advice) {
                    self.advice.push(advice);
                }
            }
        }
    }

    fn write_receipts(&mut self, sites: &[Site]) {
        let Plan { edits, receipts, problems } = &mut self.plan;
        receipts.sites.extend(sites.iter().cloned());
        for (real, edit) in edits {
            let Some(receipt) = receipts.files.get_mut(real) else { continue };
            if edit.before != receipt.written {
                let sharing: Vec<_> = receipts.sites.iter().filter(|site| file::resolve(&site.path) == *real).collect();
                if let Err(cause) = removal::renew_backup(receipt, edit.before.as_deref(), &sharing) {
                    problems.push(cause.at(&edit.path));
                    edit.after.clone_from(&edit.before);
                    continue;
                }
            }
            if edit.before.is_none() {
                receipt.made_folder =
                    real.ancestors().skip(1).take_while(|folder| !folder.exists()).last().map(Into::into);
            }
            receipt.written.clone_from(&edit.after);
        }
    }
}

/// The private list that can stand in for `site`, if git tracks its file.
fn local_override<'a>(site: &Site, sites: &'a [Site]) -> Option<&'a Site> {
    // The host files that list under the top folder of the repository.
    let is_top = site.holds == Holds::Servers && site.project.as_ref()?.join(".git").exists();
    let local = sites.iter().find(|other| other.host == site.host && other.holds == Holds::LocalServers)?;
    (is_top && git(&["ls-files", "--error-unmatch"], &site.path) == Some(0)).then_some(local)
}

/// The exit code with which git answers a question about the file at `path`.
fn git(question: &[&str], path: &Path) -> Option<i32> {
    let folder = path.ancestors().skip(1).find(|folder| folder.is_dir())?;
    let mut git = Command::new("git");
    // A repository's own settings can name a monitor, which git would run.
    git.args(["-c", "core.fsmonitor="]).args(question).arg("--").arg(path.strip_prefix(folder).ok()?);
    git.current_dir(folder).stdin(Stdio::null()).output().ok()?.status.code()
}

fn owned(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|&key| key.into()).collect()
}
