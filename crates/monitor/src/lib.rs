//! Metrics, traces, alerts and reports.
//!
//! All of them are made from events, so they hold nothing that the log has not masked. A process that lasts has a
//! [`Monitor`], whose threads do the sending. A short-lived one has a [`Delegate`], which starts a process for it.

pub mod alerts;
mod delegate;
pub mod events;
mod http;
pub mod metrics;
pub mod report;
#[cfg(test)]
mod samples;
mod traces;

use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use callgate_engine::Event;
use callgate_gate::{Gate, Observer, Recorded};
use callgate_store::Store;
use parking_lot::Mutex;

use alerts::Couriers;
pub use delegate::{Delegate, run_errand};
pub use metrics::CONTENT_TYPE as METRICS_TYPE;
use metrics::Metrics;
use traces::Exporter;

/// Hosts kill a server that takes much longer to end.
const LAST_SENDS: Duration = Duration::from_secs(1);

/// Alerts, traces and metrics for the events of one gate. It has no thread until there is somewhere to send to.
pub struct Monitor {
    gate: Weak<Gate>,
    couriers: Arc<Couriers>,
    exporter: Option<Arc<Exporter>>,
    gateway: OnceLock<Gateway>,
}

/// What only `serve` has.
struct Gateway {
    origin: String,
    metrics: Mutex<Metrics>,
}

impl Monitor {
    /// Becomes `gate`'s observer, and goes on with the alerts that earlier processes left in the queue.
    pub fn start(gate: &Arc<Gate>) -> Arc<Self> {
        // The `OTEL_*` variables are inherited from a host, and may be meant for it alone.
        Self::start_tracing(gate, gate.policy().settings.monitor.traces)
    }

    /// As [`start`](Self::start), whatever the policy says of traces.
    pub fn start_tracing(gate: &Arc<Gate>, is_traced: bool) -> Arc<Self> {
        let start = |settings| Exporter::start(settings, Arc::downgrade(gate)).map_err(|error| error.to_string());
        let settings = if is_traced { traces::Settings::from_environment() } else { Ok(None) };
        let exporter = settings.and_then(|settings| settings.map(start).transpose());
        let monitor = Arc::new(Self {
            gate: Arc::downgrade(gate),
            couriers: Couriers::new(Arc::downgrade(gate)),
            exporter: exporter.inspect_err(|cause| gate.notify(&format!("no traces are sent: {cause}"))).ok().flatten(),
            gateway: OnceLock::new(),
        });
        monitor.couriers.wake(gate);
        gate.set_observer(monitor.clone());
        monitor
    }

    /// Starts to count events for [`metrics`](Self::metrics), and links alerts to the console at `origin`.
    pub fn serve_at(&self, origin: &str) {
        let _ = self.gateway.set(Gateway { origin: origin.into(), metrics: Mutex::default() });
    }

    /// The page that Prometheus scrapes. It counts this process's events alone, so that replicas add up.
    pub fn metrics(&self) -> String {
        let metrics = self.gateway.get().map(|gateway| gateway.metrics.lock().clone()).unwrap_or_default();
        self.gate.upgrade().map(|gate| metrics.page(&gate)).unwrap_or_default()
    }

    /// Gives the last spans, and the alerts that are on their way, a second to arrive. Other alerts stay in the queue.
    pub fn finish(&self) {
        let deadline = Instant::now() + LAST_SENDS;
        self.exporter.iter().for_each(|exporter| exporter.close(LAST_SENDS));
        self.couriers.stop(deadline);
    }
}

impl Observer for Monitor {
    fn foresee(&self, gate: &Gate, store: &Store, conversation: &str, event: &Event) {
        alerts::incur(gate, store, conversation, event, self.gateway.get().map(|gateway| gateway.origin.as_str()));
    }

    fn observe(&self, gate: &Gate, recorded: Recorded<'_>) {
        let gateway = self.gateway.get();
        if let Some(gateway) = gateway {
            gateway.metrics.lock().count(recorded.conversation, recorded.seq, recorded.event);
        }
        self.exporter.iter().for_each(|exporter| exporter.trace(gate, recorded));
        if alerts::raise(gate, recorded, gateway.map(|gateway| gateway.origin.as_str())) {
            self.couriers.wake(gate);
        }
    }
}
