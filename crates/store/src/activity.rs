//! Counts of what happened in each hour. They name no user and outlive an erasure.

use std::collections::BTreeMap;
use std::io;
use std::ops::{ControlFlow, Range};

use callgate_engine::Timestamp;
use callgate_engine::event::Body;
use callgate_policy::Verdict;
use serde::{Deserialize, Serialize};

use crate::database::{Purpose, Row, params};
use crate::{Entry, EventId, Filter, Result, Store, StoreError};

pub(crate) const HOUR: Timestamp = 60 * 60 * 1000;

/// What happened in one hour of UTC.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hour {
    pub start: Timestamp,
    /// By server, tool and verdict.
    pub calls: BTreeMap<(String, String, Verdict), u64>,
    /// Of calls and results, by rule and by the verdict that was enforced.
    pub findings: BTreeMap<(String, Verdict), u64>,
    /// Calls by the microseconds that deciding took, rounded up by at most a quarter.
    pub delays: BTreeMap<u32, u64>,
    /// The allowed calls that had been counted as a question before. Stored after the rest, where older logs have nothing.
    #[serde(skip)]
    approved: BTreeMap<(String, String), u64>,
}

impl Hour {
    pub fn starting(start: Timestamp) -> Self {
        Self { start, ..Self::default() }
    }

    /// As `calls`, with an approved call under `Ask` alone.
    pub fn distinct_calls(&self) -> impl Iterator<Item = (&(String, String, Verdict), u64)> {
        self.calls.iter().map(|(key @ (server, tool, verdict), calls)| {
            let approved = self.approved.get(&(server.clone(), tool.clone())).filter(|_| *verdict == Verdict::Allow);
            (key, calls.saturating_sub(approved.copied().unwrap_or_default()))
        })
    }

    /// Adds one event.
    pub fn count(&mut self, body: &Body) {
        if let Body::Call(call) = body {
            *self.calls.entry((call.server.clone(), call.tool.clone(), call.verdict)).or_default() += 1;
            if call.approval.is_some() && call.verdict == Verdict::Allow {
                *self.approved.entry((call.server.clone(), call.tool.clone())).or_default() += 1;
            }
            if call.micros != 0 {
                let step = 1 << call.micros.ilog2().saturating_sub(2);
                *self.delays.entry(call.micros.checked_next_multiple_of(step).unwrap_or(u32::MAX)).or_default() += 1;
            }
        }
        for finding in body.findings() {
            *self.findings.entry((finding.rule.clone(), finding.enforced())).or_default() += 1;
        }
    }

    fn add(&mut self, other: Self) {
        fn add<K: Ord>(totals: &mut BTreeMap<K, u64>, more: BTreeMap<K, u64>) {
            more.into_iter().for_each(|(key, count)| *totals.entry(key).or_default() += count);
        }
        add(&mut self.calls, other.calls);
        add(&mut self.findings, other.findings);
        add(&mut self.delays, other.delays);
        add(&mut self.approved, other.approved);
    }

    fn read(row: &dyn Row) -> Result<Self> {
        let (hour, rest) = postcard::take_from_bytes(row.bytes(0)?).map_err(|_| StoreError::Damaged)?;
        Ok(Self { approved: postcard::from_bytes(rest).unwrap_or_default(), ..hour })
    }
}

/// Hours by their start, each with the ids of its first and last event.
#[derive(Default)]
pub(crate) struct Hours(BTreeMap<Timestamp, (Hour, EventId, EventId)>);

impl Hours {
    pub(crate) fn of(entries: &[Entry]) -> Self {
        let mut hours = Self::default();
        entries.iter().for_each(|entry| hours.count(entry));
        hours
    }

    fn count(&mut self, entry: &Entry) {
        let start = start_of(entry.event.at);
        let (hour, _, last) = self.0.entry(start).or_insert_with(|| (Hour::starting(start), entry.id, 0));
        hour.count(&entry.event.body);
        *last = entry.id;
    }
}

fn start_of(at: Timestamp) -> Timestamp {
    at.saturating_sub(at.rem_euclid(HOUR))
}

impl Store {
    /// The hours with events that lie at least partly from `since` to before `until`, oldest first.
    pub fn activity(&self, since: Timestamp, until: Timestamp) -> Result<Vec<Hour>> {
        let (starts, mut recent) = (start_of(since)..until, Hours::default());
        self.indexed_now()?;
        let _same_moment = self.database.transaction(Purpose::Read, None)?;
        let _ = self.walk_range(&Filter::default(), &(self.indexed()?..EventId::MAX), &mut |entry| {
            recent.count(&entry);
            ControlFlow::Continue(())
        })?;
        let stored = "SELECT counts FROM hours WHERE start >= ?1 AND start < ?2";
        let stored = self.database.all(stored, params![starts.start, starts.end], Hour::read)?;
        let mut hours: BTreeMap<_, _> = stored.into_iter().map(|hour| (hour.start, hour)).collect();
        for (start, (hour, ..)) in recent.0.into_iter().filter(|(start, _)| starts.contains(start)) {
            hours.entry(start).or_insert_with(|| Hour::starting(start)).add(hour);
        }
        Ok(hours.into_values().collect())
    }

    /// The caller has a transaction, and adds later events than any before.
    pub(crate) fn add_hours(&self, hours: Hours) -> Result<()> {
        for (start, (mut hour, first, last)) in hours.0 {
            let stored =
                self.database.optional("SELECT counts FROM hours WHERE start = ?1", params![start], Hour::read)?;
            hour.add(stored.unwrap_or_default());
            self.database.execute(
                "INSERT INTO hours VALUES (?1, ?2, ?3, ?4) ON CONFLICT (start) DO UPDATE SET last_id = ?3, counts = ?4",
                params![
                    start,
                    first,
                    last,
                    &postcard::to_stdvec(&(&hour, &hour.approved)).map_err(io::Error::other)?[..]
                ],
            )?;
        }
        Ok(())
    }

    /// The indexed ids among which are all events of this time.
    pub(crate) fn ids_between(&self, since: Option<Timestamp>, until: Option<Timestamp>) -> Result<Range<EventId>> {
        let ids = self.database.optional(
            "SELECT coalesce(min(first_id), 0), coalesce(max(last_id), 0) FROM hours WHERE start >= ?1 AND start < ?2",
            params![since.map_or(Timestamp::MIN, start_of), until.unwrap_or(Timestamp::MAX)],
            |row| Ok(row.integer(0)?..row.integer(1)? + 1),
        )?;
        Ok(ids.unwrap_or_default())
    }
}
