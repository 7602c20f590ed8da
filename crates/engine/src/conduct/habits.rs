//! What one running server has done so far.

use callgate_policy::Effect;
use foldhash::{HashMap, HashSet};

use super::{Conduct, Deed};
use crate::Tool;

/// Calls of a tool without any connection, after which a first one is a change of behaviour.
const QUIET_CALLS: u32 = 20;
const MOST_REMEMBERED: usize = 10_000;

#[derive(Debug, Default)]
pub struct Habits {
    has_connected: bool,
    /// A call may have left something running, such as a browser or a build.
    works_in_background: bool,
    /// Files that it writes on its own, such as an index.
    own_files: HashSet<String>,
    calls: HashMap<String, u32>,
}

impl Habits {
    /// Takes in what is known before a call is judged.
    pub fn begin(&mut self, tool: &Tool, conduct: &Conduct, goes_on: bool) {
        self.works_in_background |= goes_on || tool.profile.browser || tool.profile.effect == Effect::Execute;
        self.has_connected |= conduct.before.iter().any(Deed::uses_network);
        let room = MOST_REMEMBERED.saturating_sub(self.own_files.len());
        self.own_files
            .extend(conduct.before.iter().filter(|it| it.changes_file()).take(room).map(|it| it.target.clone()));
    }

    /// Takes in a call that has been judged.
    pub fn end(&mut self, tool: &Tool, conduct: &Conduct, failed: bool) {
        self.has_connected |= conduct.deeds.iter().any(Deed::uses_network);
        // A call that failed may not have come as far as connecting.
        if !self.has_connected && !failed {
            if let Some(calls) = self.calls.get_mut(&tool.name) {
                *calls = calls.saturating_add(1);
            } else if self.calls.len() < MOST_REMEMBERED {
                self.calls.insert(tool.name.clone(), 1);
            }
        }
    }

    /// How often the tool has done without the network, if that is often and the server has never used it.
    pub(super) fn quiet_calls(&self, tool: &Tool) -> Option<u32> {
        self.calls.get(&tool.name).copied().filter(|calls| *calls >= QUIET_CALLS && !self.has_connected)
    }

    /// Whether work that no running call asked for may be the cause.
    pub(super) fn may_explain(&self, deed: &Deed) -> bool {
        self.works_in_background || self.own_files.contains(&deed.target)
    }
}
