//! What hosts' files say about their protection today.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::config::{self, file};
use crate::hook::Dialect;
use crate::install::{HOME_VARIABLE, Handler, Receipts, obstacle};
use crate::{Holds, Host, Launch, Server, Site, Transport};

/// One line of a report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Check {
    pub status: Status,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    /// Something is not enforced, and nothing is broken.
    Gap,
    Failed,
}

impl Check {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), fix: None }
    }

    #[must_use]
    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

/// The state of one host. What its files name has yet to be proven by running it.
#[derive(Debug, Default)]
pub struct Survey {
    pub checks: Vec<Check>,
    /// The commands that it runs before a call, by event.
    pub hooks: Vec<Handler>,
    /// The programs that wrap its servers.
    pub wrappers: BTreeSet<String>,
}

/// Compares the `sites` of one host with the `receipts` in the state folder `home`.
pub fn survey(sites: &[&Site], receipts: &Receipts, home: &Path) -> Survey {
    let mut survey = Survey::default();
    let mut files = Vec::new();
    for &site in sites {
        match config::read(&site.path) {
            Ok(config) => files.push((site, config)),
            Err(error) => survey.fail(error.to_string(), "Repair the file."),
        }
    }
    for (site, config) in files.iter().filter(|(site, _)| site.holds == Holds::Hooks) {
        survey.hooks(site, config, receipts, &files);
    }
    let servers = files.iter().flat_map(|(site, config)| {
        Server::all(config).into_iter().filter(|server| site.covers(server)).map(move |server| (*site, config, server))
    });
    let servers: Vec<_> = servers.collect();
    let mut seen = BTreeSet::new();
    for (site, config, server) in &servers {
        if !seen.insert((&site.path, server.keys())) {
            continue;
        }
        let overridden = site.holds == Holds::Servers
            && site.project.is_some()
            && servers
                .iter()
                .any(|(_, _, local)| local.name == server.name && local.project() == site.project.as_deref());
        survey.drift(site, server, receipts);
        match &server.transport {
            _ if overridden => {}
            Transport::Stdio(launch) if launch.wrap_options().is_some() => {
                survey.wrapped(site, server, launch, home, receipts)
            }
            _ => survey.bare(site, server, obstacle(config, server), receipts),
        }
    }
    survey
}

impl Survey {
    fn fail(&mut self, message: String, fix: impl Into<String>) {
        self.checks.push(Check::new(Status::Failed, message).fix(fix));
    }

    fn hooks(&mut self, site: &Site, config: &Value, receipts: &Receipts, files: &[(&Site, Value)]) {
        let Some(dialect) = site.host.dialect() else { return };
        let (handlers, path) = (Handler::all(config, dialect), site.path.display());
        if handlers.is_empty() && !receipts.sites.contains(site) {
            // Either the user's hooks or a project's are enough.
            if site.project.is_none() {
                let in_a_project = receipts.sites.iter().any(|other| other.host == site.host);
                let status = if in_a_project { Status::Gap } else { Status::Failed };
                self.checks.push(Check::new(status, format!("{path} has no hooks of Callgate's")).fix(reinstall(site)));
            }
            return;
        }
        let missing = Handler::missing_events(&handlers, dialect);
        if !missing.is_empty() {
            self.fail(format!("{path} has lost its hooks for {}", missing.join(", ")), reinstall(site));
        }
        for (other, config) in files {
            if let Some(setting) = off_switch(dialect, config) {
                self.fail(
                    format!("`{setting}` in {} turns the hooks off", other.path.display()),
                    "Remove that setting.",
                );
            }
        }
        if site.host == Host::Codex && !handlers.iter().all(|handler| codex_trusts(site, handler, files)) {
            self.fail(format!("Codex skips the hooks in {path}, which you have not trusted"), TRUST_IN_CODEX);
        }
        for handler in handlers.into_iter().filter(|handler| handler.decides_calls(dialect)) {
            if may_run(site, &handler.command, receipts) {
                self.hooks.push(handler);
            } else {
                self.fail(format!("`install` did not write the {} hook in {path}", handler.event), reinstall(site));
            }
        }
    }

    fn drift(&mut self, site: &Site, server: &Server, receipts: &Receipts) {
        if !receipts.sites.contains(site) {
            return;
        }
        let change = match receipts.servers_at_install(site).iter().find(|old| old.keys() == server.keys()) {
            None => "was added",
            Some(old) if old.transport != server.transport => "has changed",
            Some(_) => return,
        };
        let fix = format!("Check that you meant it. {}", reinstall(site));
        self.fail(format!("server `{}` in {} {change} since install", server.name, site.path.display()), fix);
    }

    fn wrapped(&mut self, site: &Site, server: &Server, launch: &Launch, home: &Path, receipts: &Receipts) {
        let name = &server.name;
        match launch.env.get(HOME_VARIABLE) {
            Some(other) if file::resolve(Path::new(other)) != file::resolve(home) => {
                let message = format!("server `{name}` keeps its state in {other}, not in {}", home.display());
                self.fail(message, reinstall(site));
            }
            _ => self.checks.push(Check::new(Status::Ok, format!("server `{name}` is wrapped"))),
        }
        if may_run(site, &launch.command, receipts) {
            self.wrappers.insert(launch.command.clone());
        }
    }

    fn bare(&mut self, site: &Site, server: &Server, obstacle: Option<&str>, receipts: &Receipts) {
        let hooked = !self.hooks.is_empty();
        let message = bare_server(&server.name, hooked, obstacle.unwrap_or("it is not wrapped"));
        self.checks.push(match obstacle {
            Some(_) => Check::new(Status::Gap, message),
            None if hooked || receipts.sites.contains(site) => Check::new(Status::Gap, message).fix(reinstall(site)),
            None => Check::new(Status::Failed, message).fix(reinstall(site)),
        });
    }
}

/// A project's files may be a stranger's, so a command in them is only run if `install` wrote it.
fn may_run(site: &Site, command: &str, receipts: &Receipts) -> bool {
    site.project.is_none() || receipts.commands.contains(command)
}

/// Codex's review is its user's defence against planted hooks, so Callgate does not answer it for them.
pub const TRUST_IN_CODEX: &str = "Start Codex and accept Callgate's hooks when it asks, or under /hooks.";

/// Says how far a server that is not wrapped, for `reason`, is guarded.
pub fn bare_server(name: &str, hooked: bool, reason: &str) -> String {
    format!("server `{name}` is {}: {reason}", if hooked { "guarded by hook alone" } else { "unguarded" })
}

fn reinstall(site: &Site) -> String {
    match &site.project {
        Some(project) => format!("Run `callgate install --project` in {}.", project.display()),
        None => "Run `callgate install`.".into(),
    }
}

/// The setting in `config` that keeps the host from running Callgate's hooks.
fn off_switch(dialect: Dialect, config: &Value) -> Option<&'static str> {
    let disabled = config["hooksConfig"]["disabled"].as_array();
    match dialect {
        Dialect::ClaudeCode | Dialect::Copilot if config["disableAllHooks"] == true => Some("disableAllHooks"),
        Dialect::Copilot if config["chat.useHooks"] == false => Some("chat.useHooks"),
        Dialect::Codex if config["features"]["hooks"] == false => Some("features.hooks"),
        Dialect::Gemini if config["hooksConfig"]["enabled"] == false => Some("hooksConfig.enabled"),
        Dialect::Gemini if disabled.is_some_and(|names| names.contains(&"callgate".into())) => {
            Some("hooksConfig.disabled")
        }
        _ => None,
    }
}

/// Whether the user's settings have a trust record under `PATH:event_name:GROUP:MEMBER`.
fn codex_trusts(site: &Site, handler: &Handler, files: &[(&Site, Value)]) -> bool {
    let event = handler.event.chars().flat_map(|c| [c.is_uppercase().then_some('_'), Some(c.to_ascii_lowercase())]);
    let event: String = event.flatten().skip(1).collect();
    let place = format!(":{event}:{}:{}", handler.position, handler.member.unwrap_or_default());
    let settings = files.iter().filter(|(site, _)| site.project.is_none());
    settings.filter_map(|(_, config)| config["hooks"]["state"].as_object()).flatten().any(|(key, record)| {
        let same_file =
            key.strip_suffix(&place).is_some_and(|path| file::resolve(Path::new(path)) == file::resolve(&site.path));
        same_file && record["trusted_hash"].is_string() && record["enabled"] != false
    })
}
