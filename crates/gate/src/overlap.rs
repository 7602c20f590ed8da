//! An internal read changes nothing and sends nothing out, so it may run before its event is committed.
//!
//! If its result comes at once, the two events share one commit. Otherwise the event is committed by the next use of
//! the ledger, or by a timer, whichever is first. Either way no result is delivered without it.

use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use callgate_engine::event::{Body, ResultRecord, Seq};
use callgate_engine::{Charge, Event};
use callgate_store::EventId;
use parking_lot::Mutex;

use crate::ledger::{Ledger, Owned};
use crate::{GateError, Result};

const TICK: Duration = Duration::from_millis(5);

/// The position of a call's event, once that is committed.
pub(crate) type CallSeq = Arc<OnceLock<Seq>>;

#[derive(Default)]
pub(crate) struct Overlap {
    deferred: Option<(Owned, Event, CallSeq)>,
    timer: Option<Thread>,
    /// An event was deferred since the last tick.
    is_busy: bool,
}

impl Ledger {
    /// `shared` is where this ledger lives, for the timer to find it.
    pub(crate) fn defer(
        &mut self,
        shared: &Arc<Mutex<Option<Self>>>,
        conversation: Owned,
        event: Event,
        seq: CallSeq,
    ) -> Result<()> {
        let overlap = &mut self.overlap;
        overlap.deferred = Some((conversation, event, seq));
        if overlap.timer.is_none() {
            let shared = Arc::downgrade(shared);
            overlap.timer = thread::Builder::new()
                .name("overlap".into())
                .spawn(move || tick(&shared))
                .ok()
                .map(|timer| timer.thread().clone());
        }
        match &overlap.timer {
            Some(timer) if !std::mem::replace(&mut overlap.is_busy, true) => timer.unpark(),
            Some(_) => {}
            None => self.flush()?,
        }
        Ok(())
    }

    /// Commits the deferred event. Whatever reads or appends does this first, so that the order of events holds.
    pub(crate) fn flush(&mut self) -> Result<()> {
        if let Some((conversation, event, seq)) = self.overlap.deferred.take() {
            self.check_in_place()?;
            let recorded = self.record(&conversation, &event, &[]);
            let _ = seq.set(recorded.inspect_err(|error| self.failure = Some(error.to_string()))?.1);
        }
        Ok(())
    }

    /// Records `event`, which is a result of `call`, and the last one unless it is `interim`.
    pub(crate) fn record_result(
        &mut self,
        conversation: &Owned,
        call: &CallSeq,
        mut event: Event,
        interim: bool,
        charges: &[Charge],
    ) -> Result<EventId> {
        let answers = |event: &mut Event, seq| {
            if let Body::Result(ResultRecord { call, .. }) = &mut event.body {
                *call = Some(seq).filter(|_| !interim);
            }
        };
        if let Some((_, deferred, _)) = self.overlap.deferred.take_if(|(_, _, seq)| Arc::ptr_eq(seq, call)) {
            self.check_in_place()?;
            loop {
                let seq = self.open(conversation, event.at)?.head + 1;
                answers(&mut event, seq);
                if let Some((id, _)) = self.append(&conversation.name, &[&deferred, &event], charges)? {
                    let _ = call.set(seq);
                    return Ok(id);
                }
            }
        }
        self.flush()?;
        let cause = self.failure.as_deref().unwrap_or("it failed for a moment");
        let unrecorded = || GateError::Inapplicable(format!("the audit log could not record the call: {cause}"));
        answers(&mut event, *call.get().ok_or_else(unrecorded)?);
        Ok(self.record(conversation, &event, charges)?.0)
    }
}

/// Commits what is still deferred one tick after it was woken. A failure is reported with the call's result.
fn tick(shared: &Weak<Mutex<Option<Ledger>>>) {
    loop {
        thread::park();
        thread::sleep(TICK);
        let Some(shared) = shared.upgrade() else { return };
        if let Some(ledger) = &mut *shared.lock() {
            ledger.overlap.is_busy = false;
            let _ = ledger.flush();
        }
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        let _ = self.flush();
        self.overlap.timer.iter().for_each(Thread::unpark);
    }
}
