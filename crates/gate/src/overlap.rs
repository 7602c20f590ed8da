//! Lets a clean read of the user's own systems reach its server while it is being recorded.
//!
//! Its event waits in the ledger, and whoever takes the ledger next commits it first. So it keeps its place among this
//! process's events, and its result cannot be delivered without it.

use std::sync::{Arc, OnceLock};

use callgate_engine::Event;
use callgate_engine::event::Seq;

use crate::ledger::Ledger;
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
}

impl Gate {
    /// Commits a call that was let go ahead of its record. Call this as soon as it has been forwarded.
    pub fn finish_recording(&self, ticket: &Ticket) {
        if ticket.0.call.as_ref().is_some_and(|position| position.0.get().is_none()) {
            // A failure shows when the result is screened.
            drop(self.own_ledger_of(&ticket.0.conversation.name));
        }
    }

    /// If another process has written since the decision, the call is recorded after that, as it was decided.
    pub(crate) fn commit_unrecorded(&self, ledger: &mut Ledger) {
        let Some(Unrecorded { event, ticket: Ticket(source) }) = ledger.unrecorded.take() else { return };
        let recorded = self.queue_or_record(ledger, &source.conversation, &event).map(|(_, seq)| seq);
        if recorded.is_ok() {
            self.learn_from_call(ledger, &source.tools, &source.conversation, &event);
        }
        if let Some(Position(position)) = &source.call {
            position.get_or_init(|| recorded.map_err(|cause| cause.to_string()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;
    use std::path::Path;

    use callgate_engine::event::Body;
    use callgate_store::Filter;
    use serde_json::json;

    use super::*;
    use crate::{Home, Host, Options, Output, Party, Refusal, Request, Ruling};

    fn open(folder: &Path) -> Gate {
        let (home, directory, notify) = (Home::at(folder.join("state")), folder.into(), Box::new(|_: &str| ()));
        Gate::open(Options { home, policy: None, environment: None, directory, user: "ada".into(), notify }).unwrap()
    }

    fn check(gate: &Gate, tool: &str) -> Ruling {
        let (host, server) = (Host { key: "host".into(), ..Host::default() }, gate.server("notes", "notes", &[]));
        gate.check(Request { overlaps: true, ..Request::new(Party::of(&host), &server, tool, &json!({})) })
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
        assert_eq!(recorded(&gate).len(), 3);
        gate.finish_recording(&ticket);
        assert_eq!(recorded(&gate).len(), 4);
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
        assert_eq!(recorded(&gate), ["get_note", "save_note", "get_note", "3"]);
    }

    #[test]
    fn its_result_is_withheld_if_it_could_not_be_recorded() {
        let folder = tempfile::tempdir().unwrap();
        let gate = open(folder.path());
        permitted(&gate, "get_note");
        let ticket = permitted(&gate, "get_note");
        std::fs::write(folder.path().join("state/log.db-queue"), "").unwrap();
        let (log, moved) = (folder.path().join("state/log.db"), folder.path().join("moved"));
        std::fs::rename(&log, &moved).unwrap();
        gate.finish_recording(&ticket);
        std::fs::rename(&moved, &log).unwrap();
        let Err(Refusal::Failure { cause, ran: true }) = gate.screen(&ticket, Output::default()) else { panic!() };
        assert!(cause.to_string().contains("deleted or replaced"), "{cause}");
    }
}
