//! `callgate hook`: one event of an agent host, in a process of its own.

mod tools;

use std::io::{self, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use callgate_gate::{Home, Options, Party};
use callgate_hosts::hook::{Answer, Dialect, Event, Hook, Reply};
use callgate_hosts::install::Handler;
use callgate_hosts::{Holds, Host, Machine, config};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::context::{self, PolicyArgs};
use crate::output;
use tools::Tools;

/// The policy's own limit is known only once the payload has named the project.
const LARGEST_PAYLOAD: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// Whose hook this is
    #[arg(value_parser = PossibleValuesParser::new(Dialect::ALL.map(Dialect::id))
        .try_map(|id| Dialect::ALL.into_iter().find(|dialect| dialect.id() == id).ok_or("no such host")))]
    host: Dialect,
    /// Keep state here, whatever the host does to CALLGATE_HOME
    #[arg(long, value_name = "FOLDER")]
    home: Option<PathBuf>,
    /// Refuse what is not decided in this time. Keep it below the host's time-out, after which most hosts go ahead
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    time_limit: u64,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut payload = Vec::new();
    io::stdin().take(LARGEST_PAYLOAD).read_to_end(&mut payload)?;
    let reply = match Hook::read(args.host, &payload) {
        Ok(hook) => hook.reply(answer_in_time(&args, &hook, payload.len())),
        Err(cause) => Reply::blocking(&format!("Callgate refused this, because {cause}.")),
    };
    send(&reply)?;
    Ok(reply.code.into())
}

fn send(reply: &Reply) -> io::Result<()> {
    io::stdout().write_all(reply.stdout.as_bytes())?;
    io::stderr().write_all(reply.stderr.as_bytes())
}

/// Past the time limit, a refusal is sent and the process ends, whatever it is waiting for.
fn answer_in_time(args: &Args, hook: &Hook, bytes: usize) -> Answer {
    let (working, done) = mpsc::channel::<()>();
    let watch = move || {
        if done.recv_timeout(Duration::from_secs(args.time_limit)) == Err(RecvTimeoutError::Timeout) {
            let cause = anyhow!("it took longer than {} s", args.time_limit);
            process::exit(if send(&hook.reply(refusal(hook, &cause))).is_ok() { 0 } else { 2 });
        }
    };
    thread::scope(|scope| {
        let _working = working;
        let outcome = thread::Builder::new().spawn_scoped(scope, watch).map_err(Into::into).and_then(|_| {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| answer(args, hook, bytes)));
            outcome.unwrap_or_else(|_| Err(anyhow!("it met a fault of its own")))
        });
        outcome.unwrap_or_else(|cause| refusal(hook, &cause))
    })
}

/// Most hosts go ahead when a hook fails, so a failure is put to them as a refusal.
fn refusal(hook: &Hook, cause: &anyhow::Error) -> Answer {
    match hook.event {
        Event::Before(_) => {
            Answer::Refuse(format!("Callgate refused this call, because it cannot be checked: {cause:#}"))
        }
        Event::After(..) => Answer::Refuse(format!("The call has run, but Callgate withheld its result: {cause:#}")),
        // A request that goes unrecorded vouches for nothing, and the user can still talk to the agent.
        _ => {
            output::warn(&format!("{cause:#}"));
            Answer::NoObjection
        }
    }
}

fn answer(args: &Args, hook: &Hook, bytes: usize) -> Result<Answer> {
    if hook.event == Event::Other || (hook.dialect != args.host && has_own_hooks(hook.dialect)) {
        return Ok(Answer::NoObjection);
    }
    let roots = roots(hook);
    let mut options = Options { notify: Box::new(|_| ()), ..args.policy.options()? };
    options.home = args.home.as_ref().map_or(options.home, Home::at);
    options.directory = roots.first().cloned().unwrap_or(options.directory);
    let (delegate, gate) = (super::monitor::delegate(&options), context::open(options)?);
    delegate.hand_over_waiting(&gate);
    gate.set_observer(delegate);
    let limit = gate.policy().settings.limits.message_bytes;
    ensure!(bytes <= limit, "it is larger than the limit of {limit} bytes (`limits.message_bytes`)");

    let host = context::host();
    let party = Party { conversation: hook.session.as_deref(), hooked: true, ..Party::of(&host) };
    let tools = Tools { gate: &gate, party, hook, roots: &roots };
    let mut answer = Answer::NoObjection;
    match &hook.event {
        Event::Before(call) => answer = tools.before(call)?,
        Event::After(call, output) => answer = tools.after(call, output.clone())?,
        Event::Prompt { typed, relayed } => {
            for (text, vouches) in [(typed, true), (relayed, false)].into_iter().filter(|(text, _)| !text.is_empty()) {
                gate.note_request(party, text, vouches)?;
            }
        }
        Event::Start { resumed } => {
            gate.enter(party, *resumed)?;
            gate.apply_retention()?;
        }
        Event::End => gate.leave(party)?,
        Event::Other => {}
    }
    gate.close();
    context::leave_to_exit(&gate);
    Ok(answer)
}

/// The project's folders. The agent can change its directory, which must not shed the project's policy.
fn roots(hook: &Hook) -> Vec<PathBuf> {
    if !hook.roots.is_empty() {
        return hook.roots.iter().map(PathBuf::from).collect();
    }
    let started_in = std::env::var_os("CLAUDE_PROJECT_DIR").filter(|_| hook.dialect == Dialect::ClaudeCode);
    started_in
        .as_deref()
        .map(Path::new)
        .or(hook.directory.as_deref().map(Path::new))
        .map(Into::into)
        .into_iter()
        .collect()
}

/// Whether a host that has borrowed Claude Code's hooks also runs Callgate's hooks of its own, which then decide.
fn has_own_hooks(dialect: Dialect) -> bool {
    let host = Host::ALL.into_iter().find(|host| host.dialect() == Some(dialect));
    let sites = Machine::current().zip(host).map(|(machine, host)| machine.sites_of(host, None)).unwrap_or_default();
    let settings = sites.iter().filter(|site| site.holds == Holds::Hooks).flat_map(|site| config::read(&site.path));
    let mut active = settings.filter(|config| config["disableAllHooks"] != true);
    active.any(|config| Handler::missing_events(&Handler::all(&config, dialect), dialect).is_empty())
}
