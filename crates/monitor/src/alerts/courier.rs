//! Takes alerts from the queue to their receivers. Each receiver has its own thread, so a dead one holds up no other.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use callgate_engine::Timestamp;
use callgate_gate::{Gate, Result};
use callgate_store::Store;
use parking_lot::{Condvar, Mutex};

use super::{Queue, debts, receiver};

/// How often a courier looks for what other processes have queued, and for what is due again.
const ROUND: Duration = Duration::from_secs(1);
const TIDYING: Timestamp = 10 * 60 * 1000;

/// The couriers of a process that lasts.
pub(crate) struct Couriers {
    gate: Weak<Gate>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The receivers that have a thread.
    served: HashSet<String>,
    /// Goes up with each new alert.
    wakings: u64,
    is_stopping: bool,
}

impl Couriers {
    pub(crate) fn new(gate: Weak<Gate>) -> Arc<Self> {
        Arc::new(Self { gate, state: Mutex::default(), changed: Condvar::new() })
    }

    /// Has each receiver's courier look at the queue, and starts those that the policy has gained.
    pub(crate) fn wake(self: &Arc<Self>, gate: &Gate) {
        let mut state = self.state.lock();
        state.wakings += 1;
        for name in gate.policy().settings.monitor.alerts.keys() {
            if !state.served.contains(name) {
                let (couriers, own) = (self.clone(), name.clone());
                let started = thread::Builder::new().name("alerts".into()).spawn(move || couriers.serve(&own));
                state.served.extend(started.is_ok().then(|| name.clone()));
            }
        }
        self.changed.notify_all();
    }

    /// Lets the couriers end their rounds, until `deadline`.
    pub(crate) fn stop(&self, deadline: Instant) {
        let mut state = self.state.lock();
        state.is_stopping = true;
        self.changed.notify_all();
        self.changed.wait_while_until(&mut state, |state| !state.served.is_empty(), deadline);
    }

    fn serve(&self, name: &str) {
        let mut courier = Courier::new(name);
        while let Some(gate) = self.gate.upgrade() {
            let seen = self.state.lock().wakings;
            // While the log is down, calls are refused with the cause.
            let _ = courier.round(&gate);
            drop(gate);
            let mut state = self.state.lock();
            self.changed.wait_while_for(&mut state, |state| state.wakings == seen && !state.is_stopping, ROUND);
            if state.is_stopping && state.wakings == seen {
                break;
            }
        }
        self.state.lock().served.remove(name);
        self.changed.notify_all();
    }
}

/// Makes one attempt at each alert that is due.
pub fn deliver_due(gate: &Gate) {
    for_each_receiver(gate, |courier| drop(courier.round(gate)));
}

/// Goes on until no alert waits for a receiver of `gate`'s policy, or until `latest`.
pub(crate) fn deliver_until_empty(gate: &Gate, latest: Timestamp) {
    for_each_receiver(gate, |courier| {
        loop {
            thread::sleep(ROUND);
            // Whoever mends a receiver's address expects the waiting alerts to go there.
            gate.rulebook();
            let _ = courier.round(gate);
            if gate.now() >= latest || !any_waits(gate) {
                break;
            }
        }
    });
}

/// Whether an alert waits for a receiver of `gate`'s policy.
pub(crate) fn any_waits(gate: &Gate) -> bool {
    let policy = gate.policy();
    let receivers = &policy.settings.monitor.alerts;
    let waits = |store: &Store| {
        store.check_in_place()?;
        let queued = Queue(store).waiting()?.into_iter().map(|delivery| delivery.receiver);
        Ok(queued.chain(debts::creditors(store)?).any(|name| receivers.contains_key(&name)))
    };
    !receivers.is_empty() && gate.with_log(waits).unwrap_or_default()
}

fn for_each_receiver(gate: &Gate, work: impl Fn(&mut Courier<'_>) + Sync) {
    let policy = gate.policy();
    thread::scope(|scope| {
        for name in policy.settings.monitor.alerts.keys() {
            scope.spawn(|| work(&mut Courier::new(name)));
        }
    });
}

struct Courier<'a> {
    name: &'a str,
    /// A connection of its own, so that no call waits for it.
    store: Option<Store>,
    tidied: Timestamp,
    /// The receiver has asked to be left alone until then.
    resumes: Timestamp,
    has_complained: bool,
}

impl<'a> Courier<'a> {
    fn new(name: &'a str) -> Self {
        Self { name, store: None, tidied: 0, resumes: 0, has_complained: false }
    }

    /// Sends what is due. After a failure the rest can wait for the next round.
    fn round(&mut self, gate: &Gate) -> Result<()> {
        let policy = gate.policy();
        let settings = &policy.settings.monitor;
        let Some(receiver) = settings.alerts.get(self.name).filter(|_| gate.now() >= self.resumes) else {
            return Ok(());
        };
        let store = self.store.take().map_or_else(|| gate.open_log(), Ok)?;
        let queue = Queue(&store);
        debts::make_good(gate, &store, self.name)?;
        for due in queue.waiting_for(self.name, gate.now())?.iter().filter(|delivery| delivery.due <= gate.now()) {
            let Some((delivery, message)) = queue.take(due, gate.now())? else { continue };
            let Err(failure) = receiver::send(gate, receiver, &delivery.id, &message) else {
                self.has_complained = false;
                queue.sent(&delivery, gate.now() + Timestamp::from(settings.quiet_seconds) * 1000)?;
                continue;
            };
            queue.not_sent(&delivery, &failure, gate.now())?;
            if !std::mem::replace(&mut self.has_complained, true) {
                gate.notify(&format!("an alert has not reached `{}`: {}", self.name, failure.cause));
            }
            if failure.status == Some(429) {
                self.resumes = gate.now() + failure.retry_after.unwrap_or(ROUND).as_secs().min(60) as Timestamp * 1000;
            }
            if !failure.is_final() {
                break;
            }
        }
        if gate.now() - self.tidied > TIDYING {
            queue.tidy(gate.now())?;
            self.tidied = gate.now();
        }
        self.store = Some(store);
        Ok(())
    }
}
