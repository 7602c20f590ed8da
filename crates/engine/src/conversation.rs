//! What is known of a conversation: a fold over its events.

use serde::{Deserialize, Serialize};

use crate::event::{Event, Seq};
use crate::{declared, flow, sequences};

/// The state that decisions depend on. It can always be rebuilt from the log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Conversation {
    /// The last event folded in.
    pub head: Seq,
    pub flow: flow::Memory,
    pub history: declared::History,
    pub trail: sequences::Trail,
}

impl Conversation {
    /// Folds in the next event.
    pub fn absorb(&mut self, event: &Event) {
        self.head += 1;
        self.flow.absorb(self.head, event);
        self.history.absorb(self.head, event);
        self.trail.absorb(self.head, event);
    }
}
