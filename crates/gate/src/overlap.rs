//! Lets a clean read of the user's own systems reach its server before it is recorded.
//!
//! Its event waits in the ledger. A quick result commits it together with its own; otherwise whoever takes the ledger
//! next does so first, or the ledger's timer. So it keeps its place among this process's events, and its result cannot
//! be delivered without it.

use std::sync::{Arc, OnceLock, Weak};

use callgate_engine::Event;
use callgate_engine::event::{Body, Seq};

use crate::ledger::Ledger;
use crate::ruling::Source;
use crate::{Gate, GateError, Result, Ticket};

/// A call's position in its conversation, or why it could not be recorded.
#[derive(Default)]
pub(crate) struct Position(OnceLock<std::result::Result<Seq, String>>);

impl Position {
    pub(crate) fn at(seq: Seq) -> Self {
        Self(Ok(seq).into())
    }

    /// Ask this while holding the ledger.
    pub(crate) fn get(&self) -> Result<Seq> {
        let known = self.0.get().cloned().unwrap_or_else(|| Err("its call was not recorded".into()));
        known.map_err(GateError::Inapplicable)
    }
}

/// An allowed call whose event is not committed yet.
pub(crate) struct Unrecorded {
    pub(crate) event: Arc<Event>,
    pub(crate) ticket: Ticket,
    pub(crate) gate: Weak<Gate>,
}

impl Gate {
    /// From now on a clean internal read gets its permit first, and is committed with its result or within some 20 ms.
    pub fn let_reads_overlap(self: &Arc<Self>) {
        if !self.is_remote() {
            self.overlapping.get_or_init(|| Arc::downgrade(self));
        }
    }

    pub(crate) fn commit_unrecorded(&self, ledger: &mut Ledger) {
        if let Some(unrecorded) = ledger.unrecorded.take() {
            self.commit(ledger, unrecorded);
        }
    }

    /// If another process has written since the decision, the call is recorded after that, as it was decided.
    pub(crate) fn commit(&self, ledger: &mut Ledger, call: Unrecorded) {
        let recorded = self.queue_or_record(ledger, &call.ticket.0.conversation, &call.event);
        self.note_position(ledger, &call, recorded.map(|(_, seq)| seq));
    }

    /// Commits the `result` from `source` and the call that it answers with one write, if that call still waits.
    pub(crate) fn queue_with_its_call(&self, ledger: &mut Ledger, source: &Source, result: &mut Arc<Event>) -> bool {
        let Some(call) = ledger.unrecorded.take_if(|call| std::ptr::eq(&*call.ticket.0, source)) else { return false };
        let name = &source.conversation.name;
        let seq = ledger.loaded.current().get(name).map_or(0, |loaded| loaded.chain.seq() + 1);
        answering(result, Some(seq));
        if ledger.enqueue(name, [&call.event, result]).is_none() {
            ledger.unrecorded = Some(call);
            return false;
        }
        self.observed(&ledger.store, name, seq, &call.event);
        self.observed(&ledger.store, name, seq + 1, result);
        self.note_position(ledger, &call, Ok(seq));
        true
    }

    fn note_position(&self, ledger: &mut Ledger, call: &Unrecorded, recorded: Result<Seq>) {
        let Ticket(source) = &call.ticket;
        if recorded.is_ok() {
            self.learn_from_call(ledger, &source.tools, &source.conversation, &call.event);
        }
        if let Some(Position(position)) = &source.call {
            position.get_or_init(|| recorded.map_err(|cause| cause.to_string()));
        }
    }
}

/// Says which `call` a `result` answers, before it is recorded.
pub(crate) fn answering(result: &mut Arc<Event>, call: Option<Seq>) {
    if let Body::Result(record) = &mut Arc::make_mut(result).body {
        record.call = call;
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;
    use std::path::Path;

    use callgate_store::Filter;
    use serde_json::json;

    use super::*;
    use crate::{Home, Host, Options, Output, Party, Refusal, Request, Ruling};

    fn open(folder: &Path) -> Arc<Gate> {
        let (home, directory, notify) = (Home::at(folder.join("state")), folder.into(), Box::new(|_: &str| ()));
        let options = Options { home, policy: None, environment: None, directory, user: "ada".into(), notify };
        let gate = Arc::new(Gate::open(options).unwrap());
        gate.let_reads_overlap();
        gate
    }

    fn check(gate: &Gate, tool: &str) -> Ruling {
        let (host, server) = (Host { key: "host".into(), ..Host::default() }, gate.server("notes", "notes", &[]));
        gate.check(Request::new(Party::of(&host), &server, tool, &json!({})))
    }

    fn permitted(gate: &Gate, tool: &str) -> Ticket {
        match check(gate, tool) {
            Ruling::Run(permit) => permit.forward(|_, ticket| ticket),
            _ => panic!("{tool} was held"),
        }
    }

    /// The tool of each call, and the position of the call that each result answers.
    fn recorded(gate: &Gate) -> Vec<String> {
        let mut events = Vec::new();
        let walked = gate.open_log().unwrap().walk(&Filter::default(), |entry| {
            match entry.event.body {
                Body::Call(call) => events.push(call.tool),
                Body::Result(result) => events.push(result.call.unwrap().to_string()),
                _ => {}
            }
            ControlFlow::Continue(())
        });
        walked.map(|()| events).unwrap()
    }

    #[test]
    fn only_a_routine_read_goes_ahead_of_its_record() {
        let folder = tempfile::tempdir().unwrap();
        let gate = open(folder.path());
        for (count, tool) in (1..).zip(["get_note", "save_note", "save_note"]) {
            permitted(&gate, tool);
            assert_eq!(recorded(&gate).len(), count);
        }
        let ticket = permitted(&gate, "get_note");
        // No result comes, and nothing else takes the ledger.
        let patience = std::time::Instant::now() + std::time::Duration::from_secs(30);
        while recorded(&gate).len() < 4 {
            assert!(std::time::Instant::now() < patience);
            std::thread::sleep(crate::settling::PAUSE);
        }
        gate.screen(&ticket, Output::default()).unwrap();
        assert_eq!(recorded(&gate)[3..], ["get_note", "4"]);
    }

    #[test]
    fn each_result_finds_its_call_in_whatever_order_they_come() {
        let folder = tempfile::tempdir().unwrap();
        let (gate, mut random) = (open(folder.path()), fastrand::Rng::with_seed(4));
        let (mut expected, mut running) = (Vec::new(), Vec::new());
        for _ in 0..200 {
            if running.is_empty() || random.u8(..3) == 0 {
                expected.push("get_note".to_owned());
                running.push((permitted(&gate, "get_note"), expected.len()));
            } else {
                let (ticket, seq) = running.swap_remove(random.usize(..running.len()));
                gate.screen(&ticket, Output::default()).unwrap();
                expected.push(seq.to_string());
            }
            if random.u8(..20) == 0 {
                gate.reload();
            }
        }
        gate.close();
        assert_eq!(recorded(&gate), expected);
    }

    #[test]
    fn two_processes_cannot_both_take_the_last_read_that_the_policy_allows() {
        for policy in ["budget: {conversation: {calls: 2}}", "rules: {few: {over: 2/conversation, verdict: deny}}"] {
            let folder = tempfile::tempdir().unwrap();
            let home = Home::at(folder.path().join("state"));
            home.create().unwrap();
            std::fs::write(home.policy(), policy).unwrap();
            let (gate, other) = (open(folder.path()), open(folder.path()));
            permitted(&gate, "get_note");
            permitted(&gate, "get_note");
            assert!(!matches!(check(&other, "get_note"), Ruling::Run(_)), "{policy}");
        }
    }

    #[test]
    fn its_result_finds_it_after_what_another_process_wrote_meanwhile() {
        let folder = tempfile::tempdir().unwrap();
        let (gate, other) = (open(folder.path()), open(folder.path()));
        permitted(&gate, "get_note");
        let ticket = permitted(&gate, "get_note");
        permitted(&other, "save_note");
        gate.screen(&ticket, Output::default()).unwrap();
        // On a slow machine the timer comes before the other process.
        let (after, before) = (["get_note", "save_note", "get_note", "3"], ["get_note", "get_note", "save_note", "2"]);
        assert!(recorded(&gate) == after || recorded(&gate) == before, "{:?}", recorded(&gate));
    }

    #[test]
    fn its_result_is_withheld_if_it_could_not_be_recorded() {
        let folder = tempfile::tempdir().unwrap();
        let gate = open(folder.path());
        permitted(&gate, "get_note");
        std::fs::rename(folder.path().join("state/log.db"), folder.path().join("moved")).unwrap();
        let ticket = permitted(&gate, "get_note");
        std::fs::write(folder.path().join("state/log.db-queue"), "").unwrap();
        let Err(Refusal::Failure { cause, ran: true }) = gate.screen(&ticket, Output::default()) else { panic!() };
        assert!(cause.to_string().contains("deleted or replaced"), "{cause}");
    }
}
