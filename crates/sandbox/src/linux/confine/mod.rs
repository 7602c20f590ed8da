//! Turning a [`Confinement`] into the kernel's rules and a broker.

mod filter;
mod layout;
mod rules;
mod ruleset;
mod spares;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

pub use rules::{Standing, resolved};
pub use ruleset::Coverage;
pub use spares::{Spares, private_folder};
use tempfile::TempDir;

use self::layout::Layout;
use super::broker::{ALWAYS_BROKERED, Broker, Files, Network, SshAgent};
use super::egress::{self, HostList};
use super::reporter::Reporter;
use super::wire::Plan;
use super::{procfs, sys};
use crate::{Confinement, Enforced};

/// Programs that start the real server outside our tree, or with rights that a sandbox cannot give.
#[rustfmt::skip]
const OWN_ISOLATION: &[&str] = &[
    "docker", "docker-compose", "podman", "podman-compose", "nerdctl", "finch", "apptainer", "singularity", "kubectl",
    "flatpak", "snap", "bwrap", "firejail", "sudo", "doas",
];

/// The Landlock versions that can move files between folders, stop truncation, and stop connections.
const FILES_FROM: i32 = 2;
const TRUNCATION_FROM: i32 = 3;
const HOSTS_FROM: i32 = 4;

/// What a running server is held to. Dropping it removes the folders that were made for it.
#[derive(Default)]
pub struct Confined {
    pub enforced: Enforced,
    _folders: Vec<TempDir>,
}

/// What this system can enforce.
pub fn system_support() -> Enforced {
    let version = sys::landlock_version();
    let mut gaps = Vec::new();
    if version < FILES_FROM {
        gaps.push("files are not protected, because that needs Linux 5.19 or later with Landlock enabled".to_owned());
    } else if version < TRUNCATION_FROM {
        gaps.push("a determined server can empty a protected file, because stopping that needs Linux 6.2".to_owned());
    }
    let obstacle = obstacle_to_watching();
    gaps.extend(obstacle.iter().map(|cause| {
        format!(
            "servers are not watched, and cannot add files to a folder that holds a protected path, because {cause}"
        )
    }));
    let watching = obstacle.is_none();
    Enforced { files: version >= FILES_FROM, hosts: watching && version >= HOSTS_FROM, watching, gaps }
}

/// Makes `command` start confined, as far as the plan asks and the system allows.
pub fn apply(plan: &Plan, command: &mut Command, reporter: &Arc<Reporter>) -> io::Result<Confined> {
    let Some(confinement) = &plan.launch.confinement else { return Ok(Confined::default()) };
    let in_copy = plan.copied.is_some();
    let engine = own_isolation(plan).filter(|_| !in_copy);
    let mut enforced = engine.map_or_else(system_support, |engine| Enforced {
        gaps: vec![format!("the server is started through `{engine}`, so Callgate neither confines nor watches it")],
        ..Enforced::default()
    });
    require(confinement, &enforced, in_copy)?;
    if engine.is_some() {
        return Ok(Confined { enforced, _folders: Vec::new() });
    }
    enforced.hosts = confinement.hosts.is_some();

    let mut layout = Layout::new(plan, confinement);
    let mut folders = Vec::new();
    if confinement.folders.is_some() {
        let temporary = private_folder(&std::env::temp_dir())?;
        layout.open(temporary.path());
        command.env("TMPDIR", temporary.path());
        folders.push(temporary);
    }
    let (pool, spares) = Spares::make(confinement).filter(|_| enforced.files && enforced.watching).unzip();
    let spares = spares.unwrap_or_default();
    folders.extend(pool);
    let (ruleset, read, write) = ruleset::build(layout, &spares, confinement, &enforced, in_copy)?;

    let mut filter = None;
    if enforced.watching {
        let hosts = confinement.hosts.as_deref().map(HostList::parse).transpose()?.map(Arc::new);
        let proxy = hosts.as_ref().and_then(|hosts| egress::start(hosts.clone(), reporter.clone(), command));
        let mut ssh_agent = None;
        if !confinement.ssh_keys.is_empty()
            && !in_copy
            && let Ok(folder) = private_folder(&std::env::temp_dir())
        {
            command.env("SSH_AUTH_SOCK", &ssh_agent.insert(SshAgent::new(folder.path(), &confinement.ssh_keys)).socket);
            folders.push(folder);
        }
        let broker = Broker {
            files: Files { read, write, spares, hides_listings: confinement.folders.is_some() },
            network: Network { hosts, proxy, ssh_agent, in_copy },
            max_processes: confinement.limits.processes,
            reporter: reporter.clone(),
        };
        let (to_broker, from_server) = UnixStream::pair()?;
        std::thread::Builder::new().spawn(move || broker.serve(&from_server))?;
        filter = Some((filter::program(confinement, in_copy), to_broker));
    }
    sys::Restrictions { limits: confinement.limits, ruleset, filter }.impose_on(command);
    Ok(Confined { enforced, _folders: folders })
}

/// The default is applied as far as it can be. What the user asked for is applied, or the server does not start.
fn require(confinement: &Confinement, support: &Enforced, in_copy: bool) -> io::Result<()> {
    let nothing_applies = !support.files && !support.watching;
    if (confinement.is_narrowed() && nothing_applies)
        || ((confinement.folders.is_some() || in_copy) && !support.files)
        || ((confinement.hosts.is_some() || confinement.limits.processes.is_some()) && !support.watching)
    {
        return Err(io::Error::other(support.gaps.join("; ")));
    }
    // A copy has a network of its own, with nothing in it.
    if confinement.hosts.is_some() && !support.hosts && !in_copy {
        return Err(io::Error::other("a list of hosts needs Linux 6.7 or later with Landlock enabled"));
    }
    Ok(())
}

fn own_isolation(plan: &Plan) -> Option<&'static str> {
    // A program that was installed as a snap is a link to `snap`.
    let real = layout::find_program(&plan.launch).and_then(|path| path.canonicalize().ok()).unwrap_or_default();
    let named = |engine: &&str| Path::new(&plan.launch.program).ends_with(engine) || real.ends_with(engine);
    OWN_ISOLATION.iter().copied().find(named)
}

fn obstacle_to_watching() -> Option<String> {
    let ptrace_scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let highest_usable = if rustix::process::geteuid().is_root() { 2 } else { 1 };
    if filter::ARCHITECTURE.is_none() {
        Some("this processor is not supported".to_owned())
    } else if !procfs::is_ours() {
        Some("/proc belongs to another PID namespace".to_owned())
    } else if ptrace_scope.trim().parse().is_ok_and(|scope: u8| scope > highest_usable) {
        Some("kernel.yama.ptrace_scope forbids looking at a child process".to_owned())
    } else {
        sys::can_listen().err().map(|errno| match errno {
            rustix::io::Errno::BUSY => "another supervisor already listens to this process".to_owned(),
            _ => format!("seccomp notification (Linux 5.19 or later) is not available: {errno}"),
        })
    }
}
