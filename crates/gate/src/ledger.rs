//! The log together with the conversations folded from it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use callgate_engine::event::{Body, Seq};
use callgate_engine::{Charge, Conversation, Event, Standing, Timestamp};
use callgate_store::{Appended, Chain, ConversationId, EventId, Result, Store};
use foldhash::HashMap;

use crate::conversations::Bindings;
use crate::folds::{Folds, Loaded};
use crate::overlap::Unrecorded;
use crate::settling::{PAUSE, Timer};

/// A process that had to fold as much as this many small events saves the next one the work.
const SNAPSHOT_AFTER: u64 = 48;

pub(crate) struct Ledger {
    pub(crate) store: Store,
    pub(crate) loaded: Folds,
    most_loaded: usize,
    /// Goes up whenever another process has written, which makes everything read before then stale.
    pub(crate) epoch: u64,
    pub(crate) books: crate::trust::Books,
    standing: (Standing, Chain, u64),
    pub(crate) bindings: HashMap<String, Bindings>,
    pub(crate) unrecorded: Option<Unrecorded>,
    pub(crate) timer: Timer,
    /// The last write to the database failed.
    pub(crate) has_failed: bool,
    durable: bool,
    /// When the database last took an event, and of which conversation.
    last_commit: Option<(Instant, ConversationId)>,
}

/// A conversation's name, and the user to create it for.
#[derive(Debug, Clone)]
pub(crate) struct Owned {
    pub(crate) name: String,
    pub(crate) user: String,
}

impl Ledger {
    pub(crate) fn new(store: Store, timer: Timer, most_loaded: usize) -> Self {
        Self {
            store,
            loaded: Folds::default(),
            most_loaded,
            epoch: 1,
            books: Default::default(),
            standing: (Standing::default(), Chain::start(Store::ORDERS), 0),
            bindings: HashMap::default(),
            unrecorded: None,
            timer,
            has_failed: false,
            durable: false,
            last_commit: None,
        }
    }

    pub(crate) fn set_durable(&mut self, durable: bool) -> Result<()> {
        if durable != self.durable {
            self.store.survive_power_loss(durable)?;
            self.durable = durable;
        }
        Ok(())
    }

    pub(crate) fn look_for_others(&mut self) -> Result<()> {
        if self.store.others_wrote()? {
            self.epoch += 1;
            self.bindings.clear();
        }
        Ok(())
    }

    /// Finds out at once which of the things that a call will need are still up to date.
    pub(crate) fn glance(&mut self, host: &str, name: &str) -> Result<()> {
        let Some(glance) = self.store.glance(host, name)? else { return Ok(()) };
        if self.standing.1.seq() == glance.orders {
            self.standing.2 = self.epoch;
        }
        if let Some(loaded) = self.loaded.current().get_mut(name)
            && glance.conversation == Some((loaded.chain.conversation, loaded.chain.seq()))
        {
            loaded.epoch = self.epoch;
        }
        self.bindings.insert(host.into(), Bindings::of(glance));
        Ok(())
    }

    /// The up-to-date state of a conversation, if it exists.
    pub(crate) fn find(&mut self, name: &str) -> Result<Option<&Conversation>> {
        if self.loaded.current().get(name).is_none_or(|loaded| loaded.epoch != self.epoch) {
            self.refresh(name)?;
        }
        Ok(self.loaded.current().get(name).map(|loaded| &loaded.state))
    }

    fn refresh(&mut self, name: &str) -> Result<()> {
        let id = self.store.find_conversation(name)?;
        let known = self.loaded.current().remove(name);
        let Some(id) = id else { return Ok(()) };
        let known = known.filter(|known| known.chain.conversation == id);
        let is_lost = known.as_ref().map(|known| self.store.holds(&known.chain)).transpose()? == Some(false);
        let lost_at = known.as_ref().filter(|_| is_lost).map(|known| known.state.last_at);
        let mut loaded = match known.filter(|_| !is_lost) {
            Some(known) => known,
            None => {
                let (state, chain, unsaved) = self.store.load(id)?;
                Loaded { unsaved, state, chain, epoch: 0 }
            }
        };
        let mut chain = loaded.chain.clone();
        self.store.follow(&mut chain, |event| loaded.absorb(event))?;
        let all = self.loaded.current();
        if all.len() >= self.most_loaded {
            let mut times: Vec<_> = all.values().map(|loaded| loaded.state.last_at).collect();
            let median = *times.select_nth_unstable(self.most_loaded / 2).1;
            all.retain(|_, loaded| loaded.state.last_at > median);
        }
        all.insert(name.into(), Loaded { epoch: self.epoch, chain, ..loaded });
        let forgotten = || Body::Forgotten { cause: "its latest events were lost with the log's queue".into() };
        lost_at.map_or(Ok(()), |at| self.note(&Owned { name: name.into(), user: String::new() }, forgotten(), at))
    }

    /// As [`find`](Self::find), creating the conversation if need be.
    pub(crate) fn open(&mut self, conversation: &Owned, at: Timestamp) -> Result<&Conversation> {
        while self.find(&conversation.name)?.is_none() {
            self.store.open_conversation(&conversation.name, &conversation.user, at)?;
        }
        Ok(&self.loaded.current()[&conversation.name].state)
    }

    /// What a decision rests on: the conversation, with the taint of its sources if `inherit`, and people's orders.
    pub(crate) fn view(&mut self, name: &str, inherit: bool) -> Result<(Cow<'_, Conversation>, &Standing)> {
        self.standing()?;
        let Some(own) = self.find(name)? else { return Ok((Cow::default(), &self.standing.0)) };
        if !inherit || own.sources.is_empty() {
            return Ok((Cow::Borrowed(&self.loaded.current()[name].state), &self.standing.0));
        }
        let mut merged = own.clone();
        for source in merged.sources.clone() {
            merged.inherit(&source, self.find(&source)?);
        }
        Ok((Cow::Owned(merged), &self.standing.0))
    }

    pub(crate) fn standing(&mut self) -> Result<&Standing> {
        let (standing, chain, epoch) = &mut self.standing;
        if *epoch != self.epoch {
            self.store.follow(chain, |event| standing.absorb(event))?;
            *epoch = self.epoch;
        }
        Ok(standing)
    }

    pub(crate) fn append_order(&mut self, event: &Event) -> Result<()> {
        loop {
            self.epoch += 1;
            self.standing()?;
            let (standing, chain, _) = &mut self.standing;
            if let Appended::Done(_) = self.store.append(chain, event, &[])? {
                standing.absorb(event);
                return Ok(());
            }
        }
    }

    /// Appends an event that depends on the state last seen. `None` means that this is stale: decide again.
    pub(crate) fn append(&mut self, name: &str, event: &Event, charges: &[Charge]) -> Result<Option<(EventId, Seq)>> {
        let Some(loaded) = self.loaded.current().get_mut(name) else { return Ok(None) };
        let appended = self.store.check_in_place().and_then(|()| self.store.append(&mut loaded.chain, event, charges));
        self.has_failed = appended.is_err();
        let Appended::Done(id) = appended? else {
            self.epoch += 1;
            return Ok(None);
        };
        loaded.absorb(event);
        self.last_commit = Some((Instant::now(), loaded.chain.conversation));
        Ok(Some((id, loaded.chain.seq())))
    }

    /// Whether a call that changes something may be queued.
    ///
    /// It usually goes straight to the database, which shows that this works. When another conversation has just shown
    /// that, the calls that wait behind it share the next commit.
    pub(crate) fn may_queue_change(&mut self, name: &str) -> bool {
        let own = self.loaded.current().get(name).map(|loaded| loaded.chain.conversation);
        let is_crowded = self.last_commit.is_some_and(|(at, other)| Some(other) != own && at.elapsed() < PAUSE);
        self.store.is_in_memory() || is_crowded
    }

    pub(crate) fn can_queue(&self, event: &Event) -> bool {
        !self.has_failed && !self.durable && event.body.findings().is_empty()
    }

    /// As [`append`](Self::append), through the store's queue. `None` also means that the queue cannot be used.
    ///
    /// Returns the position of the last of `events`.
    pub(crate) fn enqueue<const N: usize>(&mut self, name: &str, events: [&Arc<Event>; N]) -> Option<Seq> {
        let is_usable = events.iter().all(|event| self.can_queue(event));
        let loaded = self.loaded.current().get_mut(name).filter(|loaded| is_usable && loaded.epoch == self.epoch)?;
        // A failure shows again when the events are appended instead.
        self.store.enqueue(&mut loaded.chain, &events.map(Arc::as_ref)).ok()?.then_some(())?;
        let seq = loaded.chain.seq();
        events.into_iter().for_each(|event| self.loaded.absorb_later(name, event.clone()));
        if !self.store.is_in_memory() {
            self.timer.start();
        }
        Some(seq)
    }

    pub(crate) fn catch_up(&mut self) {
        self.loaded.current();
    }

    /// Appends an event that holds whatever others wrote meanwhile.
    pub(crate) fn record(&mut self, conversation: &Owned, event: &Event, charges: &[Charge]) -> Result<(EventId, Seq)> {
        loop {
            if let Some(place) = self.append(&conversation.name, event, charges)? {
                return Ok(place);
            }
            self.open(conversation, event.at)?;
        }
    }

    /// Records an event that brings no values into the conversation.
    pub(crate) fn note(&mut self, conversation: &Owned, body: Body, at: Timestamp) -> Result<()> {
        self.record(conversation, &Event { at, body, prints: Vec::new() }, &[]).map(drop)
    }

    /// Snapshots and checkpoints only save time, so their failure is of no consequence.
    pub(crate) fn close(&mut self) {
        self.review_samples();
        let _ = self.store.settle();
        for loaded in self.loaded.current().values_mut().filter(|loaded| loaded.unsaved >= SNAPSHOT_AFTER) {
            let _ = self.store.save_snapshot(&loaded.chain, &mut loaded.state);
            loaded.unsaved = 0;
        }
        let _ = self.store.tidy();
    }
}
