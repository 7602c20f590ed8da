//! `callgate install` and `callgate uninstall`

mod report;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use callgate_gate::Home;
use callgate_hosts::install::{self, Installation, Outcome, Plan, Program, Receipts, Standing};
use callgate_hosts::trial::{self, Start};
use callgate_hosts::{Host, Machine, Site, Transport};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::output::{self, say};

/// Servers that are tried at once. Each may be a download and an interpreter's start-up.
const TRIALS_AT_ONCE: usize = 8;

// What to change, and whether to ask.
#[derive(clap::Args)]
pub struct Choice {
    /// Only the settings of one project [default: the current folder]
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// Only this host; repeat it for several
    #[arg(long = "host", value_name = "HOST", value_parser = PossibleValuesParser::new(Host::ALL.map(Host::id))
        .try_map(|id| Host::ALL.into_iter().find(|host| host.id() == id).ok_or("no such host")))]
    hosts: Vec<Host>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only show the change
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    #[command(flatten)]
    choice: Choice,
    /// Do not start the wrapped servers to see that they still work
    #[arg(long)]
    no_trial: bool,
}

#[derive(clap::Args)]
pub struct UninstallArgs {
    #[command(flatten)]
    choice: Choice,
}

pub fn install(InstallArgs { choice, no_trial }: InstallArgs) -> Result<ExitCode> {
    let (machine, home, project) = (machine()?, Home::locate()?, choice.project()?);
    let sites = match choice.hosts.as_slice() {
        [] => machine.sites(project.as_deref()),
        hosts => hosts.iter().flat_map(|&host| machine.sites_of(host, project.as_deref())).collect(),
    };
    if sites.is_empty() {
        say!("No agent host was found. Name one with --host, or put `callgate wrap --` before a server's command.");
        return Ok(ExitCode::FAILURE);
    }
    let program = Program::locate(&machine, &env::current_exe()?, home.folder())?;
    let plan = |failed: &[Outcome]| {
        Ok::<_, anyhow::Error>(install::install(&sites, &program, Receipts::load(home.folder())?, failed))
    };

    let shown = plan(&[])?;
    let has_changes = report::changes(&shown.plan);
    if has_changes && program.copied_from.is_some() {
        say!("This program lies in a temporary or build folder, so hosts will run a copy of it: {}\n", program.path);
    }
    if choice.dry_run {
        report::standing(&sites, &shown, "Would protect");
        return Ok(output::status(report::problems(&shown.plan.problems)));
    }
    if has_changes && !choice.yes && !confirmed()? {
        return Ok(ExitCode::FAILURE);
    }
    home.create()?;
    program.place().with_context(|| format!("cannot copy the program to {}", program.path))?;
    let failed = if no_trial { Vec::new() } else { try_servers(&machine, &shown) };

    // Hosts rewrite their files all the time, so the edits are made to what is there now.
    let mut done = plan(&failed)?;
    let is_complete = apply(&done.plan, &home, |path| {
        done.servers.retain(|outcome| outcome.site.path != path);
        done.hooked.retain(|site| site.path != path);
    })?;
    report::standing(&sites, &done, "Protecting");
    if has_changes {
        say!("Restart these hosts. `callgate doctor` proves the protection, and `callgate uninstall` removes it.");
    }
    // A remote server may just be down.
    let is_remote = |outcome: &Outcome| matches!(outcome.server.transport, Transport::Remote { .. });
    Ok(output::status(is_complete && failed.iter().all(is_remote)))
}

pub fn uninstall(UninstallArgs { choice }: UninstallArgs) -> Result<ExitCode> {
    let (machine, home, project) = (machine()?, Home::locate()?, choice.project()?);
    let plan = || {
        let receipts = Receipts::load(home.folder())?;
        let mut sites = receipts.sites.clone();
        sites.extend(machine.sites(project.as_deref()));
        let is_chosen = |site: &Site| {
            (project.is_none() || site.project == project)
                && (choice.hosts.is_empty() || choice.hosts.contains(&site.host))
        };
        Ok::<_, anyhow::Error>(install::uninstall(&sites.into_iter().filter(is_chosen).collect::<Vec<_>>(), receipts))
    };
    let shown = plan()?;
    let has_changes = report::changes(&shown);
    if choice.dry_run {
        return Ok(output::status(report::problems(&shown.problems)));
    }
    if has_changes && !choice.yes && io::stdin().is_terminal() && !confirmed()? {
        return Ok(ExitCode::FAILURE);
    }
    let is_complete = apply(&plan()?, &home, |_| ())?;
    if has_changes && is_complete {
        say!("Removed. Restart your hosts. The log and your policy stay in {}.", home.folder().display());
    }
    Ok(output::status(is_complete))
}

pub fn machine() -> Result<Machine> {
    Machine::current().context("there is no home folder to look for agent hosts in")
}

impl Choice {
    fn project(&self) -> Result<Option<PathBuf>> {
        let Some(folder) = &self.project else { return Ok(None) };
        // Resolving a path on Windows gives a form that no host uses.
        let resolved = if cfg!(windows) { std::path::absolute(folder) } else { fs::canonicalize(folder) };
        let resolved = resolved.ok().filter(|resolved| resolved.is_dir());
        resolved.map(Some).with_context(|| format!("there is no folder {}", folder.display()))
    }
}

fn confirmed() -> Result<bool> {
    write!(io::stdout(), "Make these changes? [y/N] ")?;
    io::stdout().flush()?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        bail!("nobody answered, so nothing was changed; --yes skips the question");
    }
    let is_yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    say!("{}", if is_yes { "" } else { "Nothing was changed." });
    Ok(is_yes)
}

/// Starts each newly wrapped server, and returns those that wrapping has broken.
fn try_servers(machine: &Machine, installation: &Installation) -> Vec<Outcome> {
    let try_one = |outcome: &Outcome| {
        let Standing::Wrapped(launch) = &outcome.standing else { return None };
        let project = outcome.site.project.as_deref().or(outcome.server.project()).filter(|folder| folder.is_dir());
        outcome.server.enabled.then(|| trial::try_start(machine, launch, project.unwrap_or(&machine.home)))
    };
    let mut broken = Vec::new();
    for batch in installation.servers.chunks(TRIALS_AT_ONCE) {
        thread::scope(|scope| {
            let trials: Vec<_> = batch.iter().map(|outcome| (outcome, scope.spawn(move || try_one(outcome)))).collect();
            for (outcome, trial) in trials {
                let server = format!("{}: server `{}`", outcome.site.host, outcome.server.name);
                match trial.join().ok().flatten() {
                    Some(Start::Broken) => broken.push(outcome.clone()),
                    Some(Start::FailsAnyway(cause)) => {
                        say!("{server} does not start from here, even without Callgate: {cause}.")
                    }
                    Some(Start::Untried) => say!("{server} was not tried, because only its host knows its variables."),
                    Some(Start::Started) | None => {}
                }
            }
        });
    }
    broken
}

/// Writes `plan`, and tells the user and `unwritten` of each file that had to be left. True if there was none.
fn apply(plan: &Plan, home: &Home, mut unwritten: impl FnMut(&std::path::Path)) -> Result<bool> {
    let failures = plan.apply(home.folder())?;
    failures.iter().for_each(|failure| unwritten(&failure.path));
    Ok(report::problems(&plan.problems) & report::problems(&failures))
}
