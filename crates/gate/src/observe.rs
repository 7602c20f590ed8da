//! Lets metrics, traces and alerts see what this process records.

use std::ops::ControlFlow;
use std::sync::Arc;

use callgate_engine::event::Seq;
use callgate_engine::{Charge, Event};
use callgate_store::{EventId, Filter, Store};

use crate::ledger::{Ledger, Owned};
use crate::{Gate, Result};

/// Sees each call, result, answer and order that a gate has committed.
pub trait Observer: Send + Sync {
    /// An event is about to be appended, and may yet not be. What must outlast a kill right after that is noted here.
    fn foresee(&self, gate: &Gate, store: &Store, conversation: &str, event: &Event);

    /// The call waits for this, with the log held: reach the log only through [`Recorded::store`], and wait for nobody.
    fn observe(&self, gate: &Gate, recorded: Recorded<'_>);
}

/// An event that has just been committed.
#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    pub store: &'a Store,
    pub conversation: &'a str,
    pub seq: Seq,
    pub event: &'a Event,
}

impl Gate {
    /// Replaces the observer, if there was one.
    pub fn set_observer(&self, observer: Arc<dyn Observer>) {
        *self.observer.write() = Some(observer);
    }

    /// As [`Ledger::record`], for an event that the observer must see.
    pub(crate) fn record_observed(
        &self,
        ledger: &mut Ledger,
        conversation: &Owned,
        event: &Event,
        charges: &[Charge],
    ) -> Result<(EventId, Seq)> {
        self.foreseen(&ledger.store, &conversation.name, event);
        let (id, seq) = ledger.record(conversation, event, charges)?;
        self.observed(&ledger.store, &conversation.name, seq, event);
        Ok((id, seq))
    }

    /// As [`record_observed`](Self::record_observed), through the queue if it can be. A queued event has no id yet.
    pub(crate) fn queue_or_record(
        &self,
        ledger: &mut Ledger,
        conversation: &Owned,
        event: &Arc<Event>,
    ) -> Result<(Option<EventId>, Seq)> {
        let Some(seq) = ledger.enqueue(&conversation.name, [event]) else {
            return self.record_observed(ledger, conversation, event, &[]).map(|(id, seq)| (Some(id), seq));
        };
        self.observed(&ledger.store, &conversation.name, seq, event);
        Ok((None, seq))
    }

    /// Finds the place of an order that has just been given. The order stands even if that fails.
    pub(crate) fn observed_order(&self, store: &Store, order: &Event) {
        let (orders, mut own) =
            (Filter { conversation: Some(Store::ORDERS), newest_first: true, ..Filter::default() }, None);
        let _ = store.walk(&orders, |entry| {
            own = Some(entry).filter(|entry| entry.event.at == order.at);
            if own.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        own.iter().for_each(|own| self.observed(store, &own.conversation_name, own.seq, order));
    }

    /// An order needs no `conversation`. An event that is queued needs none of this, since it has no findings.
    pub(crate) fn foreseen(&self, store: &Store, conversation: &str, event: &Event) {
        if let Some(observer) = &*self.observer.read() {
            observer.foresee(self, store, conversation, event);
        }
    }

    pub(crate) fn observed(&self, store: &Store, conversation: &str, seq: Seq, event: &Event) {
        if let Some(observer) = &*self.observer.read() {
            observer.observe(self, Recorded { store, conversation, seq, event });
        }
    }
}
