//! Keeps a kill between an event and its alert from losing the alert.
//!
//! An alert needs its event's id, so it is queued after the commit. A debt is noted before the commit and struck out
//! after the queueing, and the couriers make good what is left.

use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::sync::LazyLock;

use callgate_engine::{Event, Timestamp};
use callgate_gate::{Gate, Recorded, Result};
use callgate_store::{ConversationId, Filter, Store};
use serde::{Deserialize, Serialize};

const DEBTS: &str = "alert-owed";
/// A debtor that lives has nearly always paid by then. If not, the alert counts as its own repeat.
const GRACE: u64 = 2000;
/// An event that is not in the log by then was never committed.
const LAPSE: u64 = 60_000;

#[derive(Serialize, Deserialize)]
struct Debt {
    conversation: ConversationId,
    at: Timestamp,
    receivers: Vec<String>,
    origin: Option<String>,
}

/// Notes that an event is about to be committed, if it may concern a receiver.
pub(crate) fn incur(gate: &Gate, store: &Store, conversation: &str, event: &Event, origin: Option<&str>) {
    let note = || -> Result<()> {
        let receivers = super::concerned(gate, store, conversation, event)?;
        if !receivers.is_empty()
            && let Some(conversation) = super::conversation_of(store, conversation, event)?
        {
            let debt = Debt { conversation, at: event.at, receivers, origin: origin.map(Into::into) };
            store.update_record(DEBTS, &key(conversation), |_| Some(debt))?;
        }
        Ok(())
    };
    // The commit that follows fails too, and says why.
    let _ = note();
}

pub(super) fn strike_out(Recorded { store, conversation, event, .. }: Recorded<'_>) -> Result<()> {
    let conversation = super::conversation_of(store, conversation, event)?;
    conversation.map_or(Ok(()), |conversation| remove(store, &key(conversation), event.at))
}

/// Queues the alerts that a killed process owed to `receiver`.
pub(super) fn make_good(gate: &Gate, store: &Store, receiver: &str) -> Result<()> {
    for (key, debt) in store.records::<Debt>(DEBTS)? {
        let age = gate.now().abs_diff(debt.at);
        if age < GRACE || !debt.receivers.iter().any(|name| name == receiver) {
            continue;
        }
        let (conversation, mut entries) = (Some(debt.conversation), Vec::new());
        let moment = Filter { conversation, since: Some(debt.at), until: Some(debt.at + 1), ..Filter::default() };
        store.walk(&moment, |entry| {
            entries.push(entry);
            ControlFlow::Continue(())
        })?;
        // Routine events can share the millisecond.
        entries.retain(|entry| {
            super::concerned(gate, store, &entry.conversation_name, &entry.event).is_ok_and(|names| !names.is_empty())
        });
        for entry in &entries {
            let recorded =
                Recorded { store, conversation: &entry.conversation_name, seq: entry.seq, event: &entry.event };
            super::queue(gate, recorded, debt.origin.as_deref())?;
        }
        if !entries.is_empty() || age > LAPSE {
            remove(store, &key, debt.at)?;
        }
    }
    Ok(())
}

/// The receivers of each debt.
pub(super) fn creditors(store: &Store) -> callgate_store::Result<Vec<String>> {
    Ok(store.records::<Debt>(DEBTS)?.into_iter().flat_map(|(_, debt)| debt.receivers).collect())
}

fn remove(store: &Store, key: &str, at: Timestamp) -> Result<()> {
    Ok(store.update_record(DEBTS, key, |debt: Option<Debt>| debt.filter(|debt| debt.at != at))?)
}

/// A process writes one event of a conversation at a time, and a second attempt takes the place of the first.
fn key(conversation: ConversationId) -> String {
    static PROCESS: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(std::process::id()));
    format!("{conversation} {:x}", *PROCESS)
}
