//! `callgate console`

use std::io::{self, BufRead};
use std::net::{SocketAddr, TcpListener};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use callgate_console::{Door, Router};
use callgate_gate::Gate;
use callgate_sandbox::host;
use callgate_serve::Bound;

use crate::context::PolicyArgs;
use crate::output::{self, Format, say};
use crate::person::Person;

#[derive(clap::Args)]
pub struct Args {
    /// A loopback address [default: a free port]
    // A port that nobody could foresee has no script of an earlier server lying in wait in the browser.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0", hide_default_value = true)]
    listen: SocketAddr,
    #[command(flatten)]
    policy: PolicyArgs,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        args.listen.ip().is_loopback(),
        "the console listens only on the loopback; `callgate serve` has it for a team"
    );
    let gate = Arc::new(Gate::open_for_records(args.policy.options()?));
    if let Err(error) = args.policy.open() {
        output::warn(&format!("the policy is left out of the pages until it loads: {error}"));
    }
    // Answers and stops that are given here send their webhooks and alerts.
    callgate_monitor::Monitor::start(&gate);
    let listener = TcpListener::bind(args.listen).with_context(|| format!("cannot listen on {}", args.listen))?;
    let invitation = Invitation::new(&gate, format!("http://{}", listener.local_addr()?), args.format);
    let door = invitation.door.clone();
    invitation.print()?;
    if invitation.restriction.is_none() && is_in_foreground() {
        if args.format == Format::Text {
            say!("Press Enter for a new one.");
        }
        std::thread::spawn(move || {
            io::stdin().lock().lines().try_for_each(|line| line.and_then(|_| invitation.print()))
        });
    }
    // The first page would otherwise wait while a log from an older version is indexed.
    let early = gate.clone();
    std::thread::spawn(move || early.open_log().map(|log| log.update_index()));
    callgate_console::serve(listener, callgate_console::router(gate, door))?;
    Ok(ExitCode::SUCCESS)
}

/// The console as `serve` mounts it: for approvers if there is authentication, else for the holder of a link.
pub fn under_serve(gate: &Arc<Gate>, bound: &Bound) -> Result<Router> {
    let pages = if bound.access().is_required() {
        // No link is made, so nobody gets through the door.
        let door = Arc::new(Door::new(String::new(), None));
        bound.access().guard_console(callgate_console::router(gate.clone(), door))
    } else {
        let invitation = Invitation::new(gate, bound.origin().into(), Format::Text);
        invitation.print()?;
        callgate_console::router(gate.clone(), invitation.door)
    };
    Ok(pages.merge(callgate_console::assets()))
}

/// The source of sign-in links. Whoever reads a link can use it, so it can approve only if it goes to a person.
struct Invitation {
    door: Arc<Door>,
    site: String,
    restriction: Option<String>,
    format: Format,
}

impl Invitation {
    fn new(gate: &Gate, site: String, format: Format) -> Self {
        let restriction = Person::find(gate).err().map(|cause| {
            format!(
                "You can look, reject and stop, but not approve: {cause}. To approve, run `callgate console` yourself."
            )
        });
        Self { door: Arc::new(Door::new(host::user_name(), restriction.clone())), site, restriction, format }
    }

    fn print(&self) -> io::Result<()> {
        let link = self.door.link(&self.site)?;
        let terms = self.restriction.as_deref().unwrap_or("The link works once, for 10 minutes.");
        match self.format {
            Format::Json => output::json(&serde_json::json!({"link": link, "can_approve": self.restriction.is_none()})),
            Format::Text => say!("Open the console at {link}\n{terms}"),
        }
        Ok(())
    }
}

/// A background job that reads its terminal is suspended.
fn is_in_foreground() -> bool {
    #[cfg(unix)]
    if let Ok(foreground) = rustix::termios::tcgetpgrp(io::stdin()) {
        return foreground == rustix::process::getpgrp();
    }
    true
}
