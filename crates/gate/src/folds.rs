//! The conversations that a ledger has folded, by name.

use std::sync::Arc;

use callgate_engine::{Conversation, Event};
use callgate_store::{Chain, effort};
use foldhash::HashMap;

#[derive(Default)]
pub(crate) struct Folds {
    by_name: HashMap<String, Loaded>,
    /// The latest event, if it is in its chain but not yet in its conversation's state.
    owed: Option<(String, Arc<Event>)>,
}

pub(crate) struct Loaded {
    pub(crate) state: Conversation,
    pub(crate) chain: Chain,
    pub(crate) epoch: u64,
    /// The effort of the events that no snapshot covers.
    pub(crate) unsaved: u64,
}

impl Loaded {
    pub(crate) fn absorb(&mut self, event: &Event) {
        self.state.absorb(event);
        self.unsaved += effort(event);
    }
}

impl Folds {
    /// The only way to the conversations, so that none is seen without its latest event.
    pub(crate) fn current(&mut self) -> &mut HashMap<String, Loaded> {
        if let Some((name, event)) = self.owed.take()
            && let Some(loaded) = self.by_name.get_mut(&name)
        {
            loaded.absorb(&event);
        }
        &mut self.by_name
    }

    /// Folds `event` in when the conversations are next looked at. Its call or result need not wait for that.
    pub(crate) fn absorb_later(&mut self, name: &str, event: Arc<Event>) {
        self.current();
        self.owed = Some((name.into(), event));
    }
}
