//! Moves the store's queue into the database once calls pause, so that no call waits for that.

use std::sync::Weak;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use crate::ledger::Ledger;

pub(crate) const PAUSE: Duration = Duration::from_millis(10);

pub(crate) struct Timer {
    ledger: Weak<Mutex<Option<Ledger>>>,
    /// The thread starts with the first queued event, and ends with this value.
    starts: Option<SyncSender<()>>,
}

impl Timer {
    pub(crate) fn new(ledger: Weak<Mutex<Option<Ledger>>>) -> Self {
        Self { ledger, starts: None }
    }

    /// Starts the timer, or starts it again.
    pub(crate) fn start(&mut self) {
        let starts = self.starts.get_or_insert_with(|| {
            let ((starts, started), ledger) = (mpsc::sync_channel(1), self.ledger.clone());
            // Without the thread, the next reader of the log moves the queue.
            let _ = thread::Builder::new().name("settle".into()).spawn(move || {
                while started.recv().is_ok() {
                    thread::sleep(PAUSE);
                    while started.try_recv().is_ok() {
                        thread::sleep(PAUSE);
                    }
                    let Some(ledger) = ledger.upgrade() else { return };
                    ledger.lock().iter_mut().for_each(Ledger::settle);
                }
            });
            starts
        });
        let _ = starts.try_send(());
    }
}

impl Ledger {
    /// After a failure nothing is queued until an append has worked, so the next call is refused with the cause.
    fn settle(&mut self) {
        if let Some(gate) = self.unrecorded.as_ref().and_then(|unrecorded| unrecorded.gate.upgrade()) {
            gate.commit_unrecorded(self);
        }
        self.has_failed |= self.store.check_in_place().and_then(|()| self.store.settle()).is_err();
        self.review_samples_if_due();
    }
}
