//! What a person can order besides answering a question.

use callgate_engine::event::{Body, Order};
use callgate_engine::text::excerpt;
use callgate_engine::{Conversation, Event, Standing, Stop};

use crate::ledger::Owned;
use crate::wording::reasons;
use crate::{Gate, GateError, Refusal, Result};

impl Gate {
    /// Records a standing order. `by` says who gave it, and where.
    pub fn order(&self, order: Order, by: &str) -> Result<()> {
        let event = Event { at: self.now(), body: Body::Order { order, by: by.into() }, prints: Vec::new() };
        let mut ledger = self.own_ledger()?;
        self.foreseen(&ledger.store, "", &event);
        ledger.append_order(&event)?;
        self.observed_order(&ledger.store, &event);
        Ok(())
    }

    /// What the orders so far add up to.
    pub fn standing(&self) -> Result<Standing> {
        Ok(self.ledger()?.standing()?.clone())
    }

    /// Refuses every call of every process on this log, until [`resume_calls`](Self::resume_calls).
    pub fn stop(&self, reason: &str, by: &str) -> Result<()> {
        // Every refusal repeats it.
        const LONGEST_REASON: usize = 300;
        self.order(Order::Stop { reason: excerpt(&self.mask(reason.trim()), LONGEST_REASON).into() }, by)
    }

    pub fn resume_calls(&self, by: &str) -> Result<()> {
        self.order(Order::Resume, by)
    }

    pub fn is_stopped(&self) -> Result<bool> {
        Ok(self.ledger()?.standing()?.stopped.is_some())
    }

    /// What to tell an agent that reads past the tools, as from a resource, while it may not.
    pub fn refusal_to_read(&self) -> Option<String> {
        let stop = self.ledger().and_then(|mut ledger| Ok(ledger.standing()?.stopped.as_ref().map(Stop::finding)));
        match stop {
            Ok(stop) => Some(format!("Callgate refused this request. {}", reasons(&[stop?], " "))),
            Err(cause) => Some(Refusal::Failure { cause, ran: false }.for_agent()),
        }
    }

    /// Lends what is known of a conversation.
    pub fn with_state<T>(&self, conversation: &str, read: impl FnOnce(&Conversation) -> T) -> Result<T> {
        let unknown = || GateError::Inapplicable(format!("there is no conversation `{conversation}`"));
        self.ledger_of(conversation)?.find(conversation)?.map(read).ok_or_else(unknown)
    }

    /// Lifts a conversation's quarantine.
    pub fn release(&self, conversation: &str, by: &str) -> Result<()> {
        if self.with_state(conversation, |state| state.breaker.quarantine.is_none())? {
            return Err(GateError::Inapplicable(format!("`{conversation}` is not in quarantine")));
        }
        self.pardon_caller(conversation);
        self.note_in(conversation, Body::Released { by: by.into() })
    }

    /// Ends a conversation. Later calls under its name start afresh, with none of its taint.
    pub fn end(&self, conversation: &str, by: &str) -> Result<()> {
        self.with_state(conversation, |_| ())?;
        self.note_in(conversation, Body::Ended { by: by.into() })
    }

    fn note_in(&self, conversation: &str, body: Body) -> Result<()> {
        let conversation = Owned { name: conversation.into(), user: self.local_user() };
        Ok(self.ledger_of(&conversation.name)?.note(&conversation, body, self.now())?)
    }
}
