//! The conversations that a ledger has folded, by name.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use callgate_engine::{Conversation, Event};
use callgate_store::{Chain, effort};
use foldhash::HashMap;

/// Weighing thousands of conversations takes too long for each call, and in this time they cannot grow by much.
const WEIGHING_PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Folds {
    by_name: HashMap<String, Loaded>,
    /// The latest event, if it is in its chain but not yet in its conversation's state.
    owed: Option<(String, Arc<Event>)>,
    weighed: Option<Instant>,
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

    /// Drops the least recently active conversations past `most_bytes`, but never the latest.
    ///
    /// Call this between decisions only: one that lost its conversation while loading its sources would never end.
    pub(crate) fn make_room(&mut self, most_bytes: usize) {
        if self.by_name.len() < 2 || self.weighed.is_some_and(|at| at.elapsed() < WEIGHING_PAUSE) {
            return;
        }
        self.weighed = Some(Instant::now());
        let all = self.current();
        if all.values().map(|loaded| loaded.state.weight()).sum::<usize>() > most_bytes {
            let (mut newest_first, mut bytes) = (Vec::from_iter(all.drain()), 0);
            newest_first.sort_by_key(|(_, loaded)| Reverse(loaded.state.last_at));
            all.extend(newest_first.into_iter().take_while(|(_, loaded)| {
                let is_latest = bytes == 0;
                bytes += loaded.state.weight();
                is_latest || bytes <= most_bytes
            }));
        }
    }
}

#[cfg(test)]
mod tests {
    use callgate_engine::Key;
    use callgate_engine::event::{Body, Request};
    use callgate_engine::flow::request_prints;

    use super::*;

    #[test]
    fn the_least_recent_go_when_all_together_are_too_large() {
        let text: String = (0..20_000).map(|number| format!("user{number}@example.com ")).collect();
        let body = Body::Request(Request { text: String::new(), vouches: false, digest: 0 });
        let prints = request_prints(&Key::new([7; 32]), &text, false);
        let loaded = |at| {
            let mut loaded = Loaded { state: Conversation::default(), chain: Chain::start(at), epoch: 0, unsaved: 0 };
            loaded.absorb(&Event { at, body: body.clone(), prints: prints.clone() });
            (at.to_string(), loaded)
        };
        let weight = loaded(0).1.state.weight();
        assert!(weight > prints.len() && prints.len() > 100_000);
        for (most_bytes, kept) in [(3 * weight, "123"), (3 * weight - 1, "23"), (0, "3")] {
            let mut folds = Folds { by_name: [2, 3, 1].map(loaded).into_iter().collect(), ..Folds::default() };
            folds.make_room(most_bytes);
            let mut names = Vec::from_iter(folds.by_name.into_keys());
            names.sort();
            assert_eq!(names.concat(), kept);
        }
    }
}
