//! Sending on behalf of a process that must not wait, such as a hook.

use std::fs::File;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use callgate_engine::Event;
use callgate_engine::event::Body;
use callgate_gate::{Gate, Observer, Recorded};
use callgate_store::{EventId, Store};

use crate::{alerts, traces};

/// An errand stays this long for a receiver that is down. After that, the next hook starts another.
const LONGEST_STAY: Duration = Duration::from_hours(1);

/// Starts a process for whatever must be sent, and does not wait for it.
pub struct Delegate {
    errand: Box<dyn Fn() -> io::Result<Command> + Send + Sync>,
}

impl Delegate {
    /// `errand` makes the command that calls [`run_errand`] with this gate's policy. It may be given an event's id.
    pub fn new(errand: impl Fn() -> io::Result<Command> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { errand: Box::new(errand) })
    }

    /// Starts an errand if alerts wait and none is running.
    pub fn hand_over_waiting(&self, gate: &Gate) {
        if !gate.policy().settings.monitor.alerts.is_empty() && stay_lock(gate).is_some() && alerts::any_waits(gate) {
            self.start(gate, None);
        }
    }

    fn start(&self, gate: &Gate, traced: Option<EventId>) {
        let started = (self.errand)().and_then(|mut command| {
            // A host waits until a hook's output is closed, and may signal its whole group.
            command.args(traced.map(|id| id.to_string())).stdin(Stdio::null());
            command.stdout(Stdio::null()).stderr(Stdio::null());
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            let mut child = command.spawn()?;
            thread::Builder::new().spawn(move || child.wait())
        });
        if let Err(error) = started {
            gate.notify(&format!("alerts and traces cannot be sent: {error}"));
        }
    }
}

impl Observer for Delegate {
    fn foresee(&self, gate: &Gate, store: &Store, conversation: &str, event: &Event) {
        alerts::incur(gate, store, conversation, event, None);
    }

    fn observe(&self, gate: &Gate, recorded: Recorded<'_>) {
        let has_alerts = alerts::raise(gate, recorded, None);
        let is_traced = matches!(recorded.event.body, Body::Call(_) | Body::Result(_))
            && gate.policy().settings.monitor.traces
            && matches!(traces::Settings::from_environment(), Ok(Some(_)));
        let traced = is_traced.then(|| alerts::entry_at(recorded, recorded.seq).ok().flatten()).flatten();
        if has_alerts || traced.is_some() {
            self.start(gate, traced.map(|entry| entry.id));
        }
    }
}

/// Sends the spans of the event `traced` and the alerts that are due. One errand at a time stays to try again.
pub fn run_errand(gate: &Gate, traced: Option<EventId>) {
    thread::scope(|scope| {
        // Nobody is left to tell of a failure.
        scope.spawn(|| traced.map(|id| traces::export_event(gate, id)));
        alerts::deliver_due(gate);
        let leaves_at = gate.now() + LONGEST_STAY.as_millis() as i64;
        // Looking once more without the lock catches an alert whose own errand left because this one held it.
        while gate.now() < leaves_at
            && alerts::any_waits(gate)
            && let Some(_staying) = stay_lock(gate)
        {
            alerts::deliver_until_empty(gate, leaves_at);
        }
    });
}

fn stay_lock(gate: &Gate) -> Option<File> {
    let file = File::create(gate.home()?.folder().join("alerts.lock")).ok()?;
    file.try_lock().is_ok().then_some(file)
}
