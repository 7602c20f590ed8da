//! The person's side of a question.

use std::ops::ControlFlow;

use callgate_engine::Event;
use callgate_engine::event::{Answer, Body, Order, Remembered};
use callgate_policy::Verdict;
use callgate_policy::settings::general::Approvals;
use callgate_store::{Entry, EventId, Filter, Store};

use crate::ledger::Ledger;
use crate::{Gate, GateError, Held, Result};

/// A person's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    /// For this exact call, once.
    Approve,
    /// Also do not ask again about the call's destination for this tool.
    ApproveAndRemember,
    Reject,
}

/// How a question stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answered {
    NotYet,
    Approved,
    Rejected,
    Expired,
    /// Its call has run, or was asked about again with other findings.
    Closed,
}

impl Held {
    /// The call that `entry` records, if it records one.
    pub fn of(entry: Entry) -> Option<Self> {
        let Entry { id, conversation_name, seq, event: Event { at, body: Body::Call(call), .. }, .. } = entry else {
            return None;
        };
        Some(Self { id, conversation: conversation_name, seq, at, call })
    }

    /// The one destination that a person could have remembered.
    pub fn rememberable(&self) -> Option<Remembered> {
        let call = &self.call;
        let open = call.findings.iter().filter(|finding| finding.lifted.is_none());
        let mut destinations = open.filter_map(|finding| Remembered::of(&call.user, &call.server, &call.tool, finding));
        let first = destinations.next().filter(|_| !self.needs_second_person())?;
        destinations.all(|other| other == first).then_some(first)
    }
}

impl Gate {
    /// The questions that wait for a person, oldest first.
    pub fn questions(&self) -> Result<Vec<Held>> {
        let since = Some(self.now() - i64::from(Approvals::LONGEST_EXPIRY) * 1000);
        let is_unexpired = |held: &Held| {
            held.call.expiry_seconds.is_some_and(|expiry| self.now() - held.at < i64::from(expiry) * 1000)
        };
        let mut asked = Vec::new();
        let mut read = |store: &Store| {
            store.walk(&Filter { verdict: Some(Verdict::Ask), since, ..Filter::default() }, |entry| {
                asked.extend(Held::of(entry).filter(is_unexpired));
                ControlFlow::Continue(())
            })
        };
        // A week of questions must hold no call up. A log in memory has only the one connection.
        if self.home.is_some() {
            read(&self.open_log()?)?
        } else {
            self.with_log(read)?
        }
        let mut open = Vec::new();
        for held in asked {
            if self.answer_to(&held)? == Answered::NotYet {
                open.push(held);
            }
        }
        Ok(open)
    }

    /// The question with this id, if it can still be answered. A rejected one can, unless an approver rejected it.
    pub fn question(&self, id: EventId) -> Result<Held> {
        let held = self.asked(id)?;
        let held =
            held.ok_or_else(|| GateError::Inapplicable(format!("{id} is not a call that asked for approval")))?;
        self.answer_to(&held)?.if_open(&held).map(|_| held)
    }

    /// The call with this id, if it asked for approval, whatever has become of it.
    pub fn asked(&self, id: EventId) -> Result<Option<Held>> {
        let entry = self.with_log(|store| store.entry(id))?;
        Ok(entry.and_then(Held::of).filter(|held| held.call.verdict == Verdict::Ask))
    }

    pub fn answer_to(&self, question: &Held) -> Result<Answered> {
        self.state_in(&mut *self.ledger_of(&question.conversation)?, question)
    }

    fn state_in(&self, ledger: &mut Ledger, question: &Held) -> Result<Answered> {
        Ok(match ledger.find(&question.conversation)?.and_then(|state| state.questions.get(question.seq)) {
            None => Answered::Closed,
            Some(question) if !question.is_live(self.now()) => Answered::Expired,
            Some(question) => question
                .approved
                .map_or(Answered::NotYet, |yes| if yes { Answered::Approved } else { Answered::Rejected }),
        })
    }

    /// Records the answer of a person who has not been authenticated. `by` says who gave it, and where.
    pub fn answer(&self, question: &Held, reply: Reply, by: &str) -> Result<()> {
        if reply != Reply::Reject {
            self.check_needs_nobody_else(question)?;
        }
        self.record_answer(question, reply, by, false)
    }

    /// Records an answer if it may follow how the question stands at that very point of the log.
    pub(crate) fn record_answer(&self, question: &Held, reply: Reply, by: &str, is_approver: bool) -> Result<()> {
        let approved = reply != Reply::Reject;
        let body =
            Body::Answer(Answer { question: question.seq, approved, by: by.into(), veto: is_approver && !approved });
        let event = Event { at: self.now(), body, prints: Vec::new() };
        loop {
            let mut ledger = self.ledger_of(&question.conversation)?;
            let state = self.state_in(&mut ledger, question)?.if_open(question)?;
            let asked = ledger.find(&question.conversation)?.and_then(|it| it.questions.get(question.seq));
            let is_vetoed = asked.is_some_and(|asked| asked.is_vetoed);
            if approved && !is_approver && is_vetoed {
                return Err(GateError::Inapplicable(format!("an approver has rejected question {}", question.id)));
            }
            // An approver's no can follow an approval or the caller's own no. Their yes overrules nobody.
            let is_new_veto = !approved && (state == Answered::Approved || !is_vetoed);
            if is_approver && state != Answered::NotYet && !is_new_veto {
                return Err(GateError::Inapplicable(format!("question {} has been answered already", question.id)));
            }
            self.foreseen(&ledger.store, &question.conversation, &event);
            if let Some((_, seq)) = ledger.append(&question.conversation, &event, &[])? {
                self.observed(&ledger.store, &question.conversation, seq, &event);
                break;
            }
        }
        self.learn_from_answer(question, approved, by);
        match question.rememberable().filter(|_| reply == Reply::ApproveAndRemember) {
            Some(remembered) => self.order(Order::Remember(remembered), by),
            None => Ok(()),
        }
    }
}

impl Answered {
    fn if_open(self, question: &Held) -> Result<Self> {
        let state = match self {
            Self::Expired => "has expired",
            Self::Closed => "is closed, because its call has run or was asked about again",
            open => return Ok(open),
        };
        Err(GateError::Inapplicable(format!("question {} {state}", question.id)))
    }
}
