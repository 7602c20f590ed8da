//! What all requests share, its upkeep, and its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use callgate_gate::Gate;
use callgate_policy::settings::serve::Serve;
use futures_util::future::join_all;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::access::Access;
use crate::peer::Peers;
use crate::upstream::Upstream;

const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
const DRAIN_POLL: Duration = Duration::from_millis(20);
/// Time for a server to end by itself, then on SIGTERM.
const CLOSING_PATIENCE: Duration = Duration::from_secs(4);
/// The large bodies that are being received may together take this many times the limit of one.
const LARGE_BODIES: usize = 8;

pub(crate) struct Gateway {
    pub(crate) gate: Arc<Gate>,
    pub(crate) access: Arc<Access>,
    pub(crate) upstreams: Vec<Arc<Upstream>>,
    pub(crate) peers: Peers,
    pub(crate) is_loopback: bool,
    /// In KiB.
    pub(crate) body_room: Semaphore,
    runtime: Handle,
    is_draining: AtomicBool,
}

impl Gateway {
    pub(crate) fn new(gate: Arc<Gate>, upstreams: Vec<Arc<Upstream>>, origin: &str, is_loopback: bool) -> Arc<Self> {
        let largest = gate.policy().settings.limits.message_bytes.clamp(64 << 20, 1 << 32);
        Arc::new(Self {
            access: Access::new(gate.clone(), origin),
            gate,
            upstreams,
            peers: Peers::default(),
            is_loopback,
            body_room: Semaphore::new((largest >> 10) * LARGE_BODIES),
            runtime: Handle::current(),
            is_draining: AtomicBool::new(false),
        })
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    pub(crate) fn start_upkeep(self: &Arc<Self>) {
        self.repeat(UPKEEP_INTERVAL, Self::tend);
        self.repeat(Duration::from_hours(1), |gateway| {
            if let Err(error) = gateway.gate.apply_retention() {
                gateway.gate.notify(&format!("old conversations were not erased: {error}"));
            }
        });
    }

    fn repeat(self: &Arc<Self>, interval: Duration, chore: fn(&Self)) {
        let gateway = self.clone();
        self.runtime.spawn(async move {
            loop {
                let gateway = gateway.clone();
                let _ = tokio::task::spawn_blocking(move || chore(&gateway)).await;
                sleep(interval).await;
            }
        });
    }

    pub(crate) fn tend(&self) {
        // Settings are read from the policy as last loaded, so an edit must take hold even while no call comes.
        self.gate.rulebook();
        self.peers.sweep(seconds(&self.gate, |serve| serve.idle_seconds));
        for upstream in self.upstreams.iter().filter(|upstream| upstream.has_let_in()) {
            self.peers.all().iter().for_each(|peer| peer.announce_tools(upstream));
        }
    }

    /// Turns new requests away, and waits for the open ones. Their clients can still answer, cancel and resume.
    pub(crate) async fn drain(&self) {
        self.is_draining.store(true, Ordering::Relaxed);
        let deadline = Instant::now() + seconds(&self.gate, |serve| serve.drain_seconds);
        while self.peers.all().iter().any(|peer| peer.mailbox.is_busy()) && Instant::now() < deadline {
            sleep(DRAIN_POLL).await;
        }
    }

    /// Fails what is still open, and ends every upstream session and process.
    pub(crate) async fn close(&self) {
        let peers = self.peers.take_all();
        let own = join_all(peers.iter().map(|peer| peer.close("the gateway stopped")));
        let shared = join_all(self.upstreams.iter().map(|upstream| upstream.close()));
        let _ = timeout(CLOSING_PATIENCE, async { tokio::join!(own, shared) }).await;
    }
}

/// One of the `serve` settings that are times.
pub(crate) fn seconds(gate: &Gate, setting: fn(&Serve) -> u32) -> Duration {
    Duration::from_secs(setting(&gate.policy().settings.serve).into())
}

/// A name that nobody can guess.
pub(crate) fn random_name() -> Option<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).ok()?;
    Some(format!("{:032x}", u128::from_le_bytes(bytes)))
}
