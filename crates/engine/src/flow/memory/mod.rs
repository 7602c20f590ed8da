//! The fold over a conversation's fingerprints.

mod backlog;
pub mod index;
mod table;

use std::sync::MutexGuard;

use callgate_policy::Verdict;
use serde::{Deserialize, Serialize};

use super::act::kinds_of;
use super::marks::{Hints, Settled};
use super::origin::{Page, Visibility};
use super::prints::{self, Deed, Header, Print, Printer};
use super::request::Wishes;
use super::rules;
use super::text::value;
use crate::Key;
use crate::event::{Body, CallRecord, Event, Seq};
pub use backlog::Backlog;
use backlog::LazyIndex;
use index::{RECENT, Source};
use table::{Entry, Table};

/// Three quarters of a table of 2.5 MiB. Past it, further words of the user's vouch for nothing.
const MOST_SETTLED: usize = (3 << 16) - 1;
const MOST_CONTAINERS: usize = 256;
const MOST_EARLY: usize = 16;
const MOST_BROWSERS: usize = 16;
const LONGEST_NAME: usize = 64;

/// Where the values of a conversation came from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    index: LazyIndex,
    settled: Table,
    pub(super) wishes: Wishes,
    /// Something untrusted was read.
    tainted: bool,
    forgotten: bool,
    /// For how many more results it counts that a person said no to a flow question.
    declined: usize,
    /// Delegations whose taint has not been inherited.
    owed: i32,
    /// The tool that last returned something known to be private.
    pub(super) private_read: Option<String>,
    pub(super) containers: Vec<Container>,
    pub(super) browsers: Vec<Browser>,
}

/// A repository or project that was read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Container {
    pub name: Print,
    pub server: String,
    pub tool: String,
    pub visibility: Visibility,
    /// It was read after something untrusted, which may have asked for that.
    pub read_when_tainted: bool,
    /// The user has made a new request since.
    pub is_stale: bool,
}

/// The page that a server's browser shows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Browser {
    pub server: String,
    /// The host that the agent last opened.
    pub opened: String,
    /// The host that the browser last reported, since then.
    pub reported: Option<Print>,
}

impl Memory {
    pub fn absorb(&mut self, seq: Seq, event: &Event) {
        match (&event.body, prints::open(&event.prints)) {
            (Body::Request(request), Some((Header::Request(intent), entries))) if request.vouches => {
                self.wishes.add(intent);
                self.declined = 0;
                if !self.wishes.lately(Hints::AGREES) {
                    self.containers.iter_mut().for_each(|container| container.is_stale = true);
                }
                prints::entries(entries).for_each(|(print, how)| self.settle(print, Settled(how)));
            }
            (Body::Request(_), Some((Header::Result(label, wording), entries))) => {
                self.read("", Source::new("", seq, label, wording), entries);
            }
            (Body::Result(result), Some((Header::Result(label, wording), entries))) => {
                let tool = &result.source[..result.source.floor_char_boundary(LONGEST_NAME)];
                self.read(&result.server, Source::new(tool, seq, label, wording), entries);
            }
            (Body::Call(call), Some((Header::Call(deed), entries))) => {
                if !self.is_tainted() && call.verdict == Verdict::Allow {
                    prints::entries(entries).take(MOST_EARLY).for_each(|(print, _)| self.settle(print, Settled::EARLY));
                }
                self.called(call, deed);
                self.index.add(None, entries);
            }
            // These brought nothing in: a call that was refused before it was checked, or an empty result.
            (Body::Call(call), None) if event.prints.is_empty() && call.verdict != Verdict::Allow => {}
            (Body::Result(result), None) if event.prints.is_empty() && result.bytes == 0 => {}
            (Body::Request(_) | Body::Call(_) | Body::Result(_) | Body::Forgotten { .. }, _) => self.forgotten = true,
            (Body::Delegated { .. }, _) => self.owed += 1,
            _ => {}
        }
    }

    /// A person said no to a question of the flow rules.
    pub(crate) fn decline(&mut self) {
        self.declined = RECENT;
    }

    /// Takes on the taint of `other` and none of its vouching.
    pub fn inherit(&mut self, name: &str, other: &Memory) {
        self.index.current().index.inherit(name, &other.index.current().index);
        for (print, _) in other.settled.iter().filter(|(_, entry)| Settled(entry.marks).has(Settled::HELD)) {
            self.settle(print, Settled::HELD);
        }
        self.containers.extend(other.containers.iter().take(MOST_CONTAINERS - self.containers.len()).cloned());
        self.private_read = self.private_read.take().or_else(|| other.private_read.clone());
        self.tainted |= other.tainted;
        self.forgotten |= other.forgotten;
        self.declined = self.declined.max(other.declined);
        self.owed += other.owed.max(0) - i32::from(self.owed > 0);
    }

    /// About how many bytes of memory it takes.
    pub(crate) fn weight(&self) -> usize {
        self.index.weight() + self.settled.weight()
    }

    /// Whether the user typed `value` or a person approved it.
    pub fn vouches_for(&self, key: &Key, value: &str) -> bool {
        let printer = Printer::new(key);
        let host = value::host_of(value::bare(value)).filter(|_| value::is_link(value) && !value.contains('@'));
        let has_port = |host: &&str| value::bare(value)[host.len()..].starts_with(':');
        let names = [value].into_iter().chain(host.filter(|host| !has_port(host)));
        names.map(|name| printer.value(name)).any(|print| self.settled(print).has(Settled::VOUCHED))
    }

    /// The table of values, which is most of a long conversation.
    pub(crate) fn table_bytes(&mut self) -> &mut Vec<u8> {
        self.index.table_bytes()
    }

    pub(super) fn settled(&self, print: Print) -> Settled {
        Settled(self.settled.get(print).unwrap_or_default().marks)
    }

    pub(super) fn index(&self) -> MutexGuard<'_, Backlog> {
        self.index.current()
    }

    /// Whether some of what the agent read is unknown to us.
    pub(super) fn has_gaps(&self) -> bool {
        self.forgotten || self.owed > 0
    }

    pub(super) fn was_declined(&self) -> bool {
        self.declined > 0
    }

    pub(super) fn is_tainted(&self) -> bool {
        self.tainted || self.has_gaps()
    }

    fn settle(&mut self, print: Print, how: Settled) {
        if self.settled.len() < MOST_SETTLED {
            self.settled.update(print, |entry| Entry { marks: entry.unwrap_or_default().marks | how.0, record: 0 });
        } else if how.has(Settled::HELD) {
            self.forgotten = true;
        }
    }

    fn called(&mut self, call: &CallRecord, deed: Deed) {
        if call.verdict != Verdict::Allow {
            if call.findings.iter().any(|finding| finding.lifted.is_none() && rules::is_about_data(&finding.rule)) {
                deed.receivers.into_iter().for_each(|receiver| self.settle(receiver, Settled::HELD));
            }
            return;
        }
        deed.visits.into_iter().for_each(|site| self.settle(site, Settled::VISITED));
        deed.creates.into_iter().for_each(|file| self.settle(file, Settled::CREATED));
        deed.scripts.into_iter().for_each(|name| self.settle(name, Settled::OUTSIDE_SCRIPT));
        deed.installs.into_iter().for_each(|name| self.settle(name, Settled::INSTALLED));
        if call.approval.is_some() {
            deed.steering.into_iter().for_each(|value| self.settle(value, Settled::APPROVED));
            if call.findings.iter().any(|finding| finding.rule == rules::UNASKED.name) {
                self.wishes.permit(kinds_of(call.effect));
            }
        }
        if let Some(opened) = deed.page {
            self.browsers.retain(|browser| browser.server != call.server);
            self.browsers.truncate(MOST_BROWSERS - 1);
            self.browsers.insert(0, Browser { server: call.server.clone(), opened, reported: None });
        }
    }

    fn read(&mut self, server: &str, mut source: Source, entries: &[u8]) {
        let (tool, label) = (source.tool.as_str(), &mut source.label);
        if let Some(name) = label.container.filter(|_| !label.is_receipt) {
            label.visibility = self.read_container(name, server, tool, label.visibility);
        }
        if label.visibility == Visibility::Private && !label.is_receipt {
            self.private_read = Some(tool.into());
        }
        if let Page::At(host) = label.page {
            match self.browsers.iter().position(|browser| browser.server == server) {
                Some(known) => self.browsers[known].reported = Some(host),
                None if self.browsers.len() < MOST_BROWSERS => {
                    self.browsers.push(Browser { server: server.into(), opened: String::new(), reported: Some(host) });
                }
                None => {}
            }
        }
        self.declined = self.declined.saturating_sub(1);
        self.tainted |= !label.trusted;
        self.forgotten |= label.is_incomplete;
        if !entries.is_empty() || source.speaks {
            self.index.add(Some(source), entries);
        }
    }

    /// Returns the container's visibility, which an earlier result may have shown.
    fn read_container(&mut self, name: Print, server: &str, tool: &str, visibility: Visibility) -> Visibility {
        if let Some(known) = self.containers.iter_mut().find(|known| known.name == name && known.server == server) {
            known.read_when_tainted |= self.tainted;
            known.is_stale = false;
            if known.visibility == Visibility::Unknown {
                known.visibility = visibility;
            }
            return known.visibility;
        }
        if self.containers.len() == MOST_CONTAINERS {
            self.containers.remove(0);
        }
        let (server, tool, read_when_tainted) = (server.into(), tool.into(), self.is_tainted());
        self.containers.push(Container { name, server, tool, visibility, read_when_tainted, is_stale: false });
        visibility
    }
}
