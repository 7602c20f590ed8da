//! The open peers, and the limits on them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use callgate_gate::Host;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::stream::Backlog;
use super::{Endpoint, Mailbox, Peer};
use crate::gateway::{Gateway, random_name};
use crate::upstream::Client;
use crate::visitor::Visit;

/// To make room, a caller's own sessions end once they are this idle, and anyone's after the longer time.
const OWN_IDLENESS: Duration = Duration::from_secs(1);
const OTHERS_IDLENESS: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Peers(Mutex<State>);

#[derive(Default)]
struct State {
    entries: HashMap<String, Entry>,
    /// By who authenticated.
    accounts: HashMap<String, Account>,
    processes: u32,
}

struct Entry {
    peer: Arc<Peer>,
    principal: String,
    processes: u32,
}

#[derive(Default)]
struct Account {
    peers: u32,
    processes: u32,
    backlog: Backlog,
}

pub(crate) enum NoPeer {
    /// The setting whose limit is reached.
    Full(&'static str),
    NoRandomness,
}

impl Peers {
    pub(crate) fn session(&self, id: &str, endpoint: Endpoint, visit: &Visit) -> Option<Arc<Peer>> {
        let peer = self.find(id).filter(|peer| !id.contains(' ') && peer.endpoint == endpoint)?;
        (peer.owner == visit.owner).then_some(peer)
    }

    pub(crate) fn open_session(
        &self,
        gateway: &Gateway,
        endpoint: Endpoint,
        visit: &Visit,
    ) -> Result<Arc<Peer>, NoPeer> {
        let id = random_name().ok_or(NoPeer::NoRandomness)?;
        self.open(gateway, id, endpoint, visit, true)
    }

    pub(crate) fn stateless(&self, gateway: &Gateway, endpoint: Endpoint, visit: &Visit) -> Result<Arc<Peer>, NoPeer> {
        // No session's id has a space.
        let key = format!("{endpoint:?} {}", visit.owner);
        self.find(&key).map_or_else(|| self.open(gateway, key, endpoint, visit, false), Ok)
    }

    fn find(&self, key: &str) -> Option<Arc<Peer>> {
        let peer = self.0.lock().entries.get(key)?.peer.clone();
        if peer.is_orphaned() {
            self.end(&peer);
            return None;
        }
        *peer.seen.lock() = Instant::now();
        Some(peer)
    }

    /// Opening waits for nothing, so the lock keeps a burst of first requests to one peer and within the limits.
    fn open(
        &self,
        gateway: &Gateway,
        key: String,
        endpoint: Endpoint,
        visit: &Visit,
        is_session: bool,
    ) -> Result<Arc<Peer>, NoPeer> {
        let (mut state, principal) = (self.0.lock(), visit.principal());
        if let Some(entry) = state.entries.get(&key) {
            return Ok(entry.peer.clone());
        }
        let upstreams = gateway.upstreams.iter().enumerate();
        let reached = upstreams.filter(|(index, _)| [Endpoint::Merged, Endpoint::One(*index)].contains(&endpoint));
        let processes = reached.map(|(_, upstream)| u32::from(upstream.starts_process())).sum();
        state.make_room(gateway, principal, processes).map_err(NoPeer::Full)?;

        let backlog = state.accounts.get(principal).map(|account| account.backlog.clone()).unwrap_or_default();
        let mailbox = Mailbox::new(gateway.gate.clone(), backlog.clone(), is_session);
        let client = Client { host: Host { key: visit.owner.clone(), ancestors: Vec::new() }, is_session };
        let peer = Arc::new(Peer::open(gateway, key.clone(), endpoint, client, mailbox));
        let account = state.accounts.entry(principal.into()).or_insert(Account { peers: 0, processes: 0, backlog });
        account.peers += 1;
        account.processes += processes;
        state.processes += processes;
        state.entries.insert(key, Entry { peer: peer.clone(), principal: principal.into(), processes });
        Ok(peer)
    }

    pub(crate) fn end(&self, peer: &Peer) {
        self.0.lock().end(peer);
    }

    /// Ends the peers that have been `idle` for too long, and tends the others.
    pub(crate) fn sweep(&self, idle: Duration) {
        for peer in self.all() {
            // A call may run for hours while its client is away, and an answer may wait to be fetched.
            let is_abandoned =
                peer.idle_for().is_some_and(|time| time > idle * if peer.mailbox.is_busy() { 8 } else { 1 });
            if is_abandoned || peer.is_orphaned() { self.end(&peer) } else { peer.tend() }
        }
    }

    pub(crate) fn all(&self) -> Vec<Arc<Peer>> {
        self.0.lock().entries.values().map(|entry| entry.peer.clone()).collect()
    }

    pub(crate) fn take_all(&self) -> Vec<Arc<Peer>> {
        std::mem::take(&mut *self.0.lock()).entries.into_values().map(|entry| entry.peer).collect()
    }
}

impl State {
    /// Many clients never end their sessions, so idle ones give way to new ones.
    fn make_room(&mut self, gateway: &Gateway, principal: &str, processes: u32) -> Result<(), &'static str> {
        let policy = gateway.gate.policy();
        let serve = &policy.settings.serve;
        loop {
            let (own, held) = self.accounts.get(principal).map_or((0, 0), |account| (account.peers, account.processes));
            // Open streams are never idle, so a caller that has processes leaves a quarter of its room to newcomers.
            let room = serve.max_processes.saturating_sub(self.processes - held);
            let share = if held == 0 || principal.is_empty() { room } else { room - room.div_ceil(4) };
            let (setting, helps): (_, &dyn Fn(&Entry) -> bool) = if own >= serve.max_sessions_per_caller {
                ("max_sessions_per_caller", &|entry| entry.principal == principal)
            } else if processes > 0 && held + processes > share {
                ("max_processes", &|entry| entry.processes > 0)
            } else if self.entries.len() >= serve.max_sessions as usize {
                ("max_sessions", &|_| true)
            } else {
                return Ok(());
            };
            let idle = self.entries.values().filter(|entry| helps(entry)).filter_map(|entry| {
                let least = if entry.principal == principal { OWN_IDLENESS } else { OTHERS_IDLENESS };
                Some((entry.peer.idle_for().filter(|time| *time >= least && !entry.peer.mailbox.is_busy())?, entry))
            });
            let idlest = idle.max_by_key(|(time, _)| *time).ok_or(setting)?.1.peer.clone();
            self.end(&idlest);
        }
    }

    /// Its key may be its successor's by now.
    fn end(&mut self, peer: &Peer) {
        let is_listed = self.entries.get(&peer.key).is_some_and(|entry| std::ptr::eq(&*entry.peer, peer));
        let Some(Entry { peer, principal, processes }) = is_listed.then(|| self.entries.remove(&peer.key)).flatten()
        else {
            return;
        };
        self.processes -= processes;
        match self.accounts.get_mut(&principal) {
            Some(account) if account.peers > 1 => {
                account.peers -= 1;
                account.processes -= processes;
            }
            _ => drop(self.accounts.remove(&principal)),
        }
        tokio::spawn(async move { peer.close("its session ended").await });
    }
}
