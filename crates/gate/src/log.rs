//! The gate's connections to the log.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use callgate_store::Store;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::conversations::storable;
use crate::ledger::Ledger;
use crate::{Gate, Home, Party, Result, settling};

/// Connections to a database server. While one waits for a commit, the others work.
const REMOTE_LEDGERS: usize = 16;
/// Past this many folded conversations, the least recently active half is dropped, to be loaded again on demand.
const MOST_LOADED: usize = 4096;
/// The same for their memory, of which one conversation can take 64 MiB.
const MOST_LOADED_BYTES: usize = 1 << 30;

/// Empty until it is needed.
type Slot = Arc<Mutex<Option<Ledger>>>;

/// Each ledger is correct by itself, as that of another process is. Keeping a conversation to one only saves work.
pub(crate) struct Ledgers {
    slots: Box<[Slot]>,
    hasher: RandomState,
}

impl Ledgers {
    pub(crate) fn new(home: Option<&Home>) -> Self {
        let count = if home.and_then(Home::store).is_some() { REMOTE_LEDGERS } else { 1 };
        Self { slots: (0..count).map(|_| Slot::default()).collect(), hasher: RandomState::new() }
    }

    fn of(&self, conversation: &str) -> &Slot {
        match &*self.slots {
            [only] => only,
            slots => &slots[self.hasher.hash_one(conversation) as usize % slots.len()],
        }
    }
}

impl Gate {
    /// The log is on a database server, so most methods wait for the network.
    pub fn is_remote(&self) -> bool {
        self.ledgers.slots.len() > 1
    }

    /// Lends the log. Calls wait meanwhile, so long reads belong on a connection from [`open_log`](Self::open_log).
    pub fn with_log<T>(&self, read: impl FnOnce(&Store) -> callgate_store::Result<T>) -> Result<T> {
        let slots = &self.ledgers.slots;
        let idle = slots.iter().find(|slot| !slot.is_locked()).unwrap_or(&slots[0]);
        Ok(read(&self.lock(idle)?.store)?)
    }

    /// A new connection to the log.
    pub fn open_log(&self) -> Result<Store> {
        self.connect().map(Store::patient)
    }

    /// Erases what is past its retention. It can take a while, and holds no call up.
    pub fn apply_retention(&self) -> Result<()> {
        Ok(self.open_log()?.apply_retention(self.policy().settings.audit.retention_days, self.now())?)
    }

    /// Drops what was folded from the log, which a panic may have left half done.
    pub fn reload(&self) {
        for slot in &self.ledgers.slots {
            let mut slot = slot.lock();
            let unrecorded = slot.take().and_then(|ledger| ledger.unrecorded);
            drop(slot);
            if let Some(unrecorded) = unrecorded
                && let Ok(mut ledger) = self.own_ledger()
            {
                self.commit(&mut ledger, unrecorded);
            }
        }
    }

    /// Does what the next call would otherwise wait for. For a thread that has just passed a message on.
    pub fn catch_up(&self) {
        for mut slot in self.ledgers.slots.iter().filter_map(|slot| slot.try_lock()) {
            slot.iter_mut().for_each(Ledger::catch_up);
        }
    }

    /// Leaves the log quick to open for the next process. Skipping it loses nothing.
    pub fn close(&self) {
        for slot in &self.ledgers.slots {
            if let Some(ledger) = &mut *slot.lock() {
                self.commit_unrecorded(ledger);
                ledger.close();
            }
        }
    }

    /// As [`ledger_of`](Self::ledger_of), for what belongs to no conversation.
    pub(crate) fn ledger(&self) -> Result<MappedMutexGuard<'_, Ledger>> {
        self.ledger_of("")
    }

    /// A conversation's ledger, with what others wrote taken into account.
    pub(crate) fn ledger_of(&self, conversation: &str) -> Result<MappedMutexGuard<'_, Ledger>> {
        let mut ledger = self.own_ledger_of(conversation)?;
        ledger.look_for_others()?;
        Ok(ledger)
    }

    /// As [`ledger_of`](Self::ledger_of), for a call that is yet to be placed in its conversation.
    pub(crate) fn ledger_for(&self, party: Party<'_>) -> Result<MappedMutexGuard<'_, Ledger>> {
        if !self.is_remote() {
            return self.ledger();
        }
        let (key, host) = (self.key()?, &party.host.key);
        let name = party.conversation.map_or_else(|| host.clone(), |name| storable(key, name));
        let mut ledger = self.ledger_of(&name)?;
        ledger.glance(host, &name)?;
        Ok(ledger)
    }

    /// As [`own_ledger_of`](Self::own_ledger_of), for what belongs to no conversation.
    pub(crate) fn own_ledger(&self) -> Result<MappedMutexGuard<'_, Ledger>> {
        self.own_ledger_of("")
    }

    /// A conversation's ledger, for appending what does not depend on others' events.
    pub(crate) fn own_ledger_of(&self, conversation: &str) -> Result<MappedMutexGuard<'_, Ledger>> {
        self.lock(self.ledgers.of(conversation))
    }

    /// As [`own_ledger_of`](Self::own_ledger_of), for a caller that sees to an [unrecorded](crate::overlap) read itself.
    pub(crate) fn ledger_as_it_is(&self, conversation: &str) -> Result<MappedMutexGuard<'_, Ledger>> {
        self.open_slot(self.ledgers.of(conversation))
    }

    fn lock<'g>(&self, slot: &'g Slot) -> Result<MappedMutexGuard<'g, Ledger>> {
        let mut ledger = self.open_slot(slot)?;
        self.commit_unrecorded(&mut ledger);
        Ok(ledger)
    }

    fn open_slot<'g>(&self, slot: &'g Slot) -> Result<MappedMutexGuard<'g, Ledger>> {
        let mut ledger = match MutexGuard::try_map(slot.lock(), Option::as_mut) {
            Ok(ledger) => ledger,
            Err(empty) => {
                let timer = settling::Timer::new(Arc::downgrade(slot));
                let opened = Ledger::new(self.connect()?, timer, MOST_LOADED / self.ledgers.slots.len());
                MutexGuard::map(empty, |slot| slot.insert(opened))
            }
        };
        ledger.loaded.make_room(MOST_LOADED_BYTES / self.ledgers.slots.len());
        ledger.set_durable(self.policy().settings.audit.survive_power_loss)?;
        Ok(ledger)
    }

    fn connect(&self) -> Result<Store> {
        let key = self.key()?;
        Ok(match self.home.as_ref().map(|home| (home, home.store())) {
            Some((_, Some(url))) => Store::connect(url, key)?,
            Some((home, None)) => {
                home.create()?;
                Store::open(&home.log(), key)?
            }
            None => Store::in_memory(key)?,
        })
    }
}
