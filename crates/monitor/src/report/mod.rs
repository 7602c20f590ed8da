//! A summary of a day or a week.

mod render;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use callgate_engine::Timestamp;
use callgate_engine::event::Body;
use callgate_gate::Held;
use callgate_policy::Verdict;
use callgate_store::{EventId, Filter, Hour, Result, Store};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::events::{Severity, iso_time, severity};
use crate::metrics::VERDICTS;

const HOUR: Timestamp = 60 * 60 * 1000;
const MOST_INCIDENTS: usize = 20;
/// Of each verdict, only this many of the newest calls are looked at.
const MOST_CANDIDATES: usize = 2000;

/// A server and its tool, or a rule's name alone.
type RowKey = (Option<String>, String);

/// The time that a report covers.
pub struct Period {
    days: Vec<Range<Timestamp>>,
    zone: TimeZone,
}

#[derive(Serialize)]
pub struct Report {
    from: String,
    until: String,
    #[serde(skip)]
    heading: String,
    calls: Counts,
    /// The median and the 99th percentile, rounded up.
    decide_micros: Option<[u32; 2]>,
    /// By hour for a day, and by day for a week.
    timeline: Vec<Row>,
    tools: Vec<Row>,
    rules: Vec<Row>,
    /// The most severe calls that did not run, and of those the newest.
    incidents: Vec<Incident>,
}

/// Decisions by verdict, and how many of the questions were approved and so decided a second time.
#[derive(Debug, Clone, Copy, Default)]
struct Counts([u64; VERDICTS.len()], u64);

#[derive(Serialize)]
struct Row {
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<String>,
    name: String,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize)]
struct Incident {
    id: EventId,
    time: String,
    severity: Severity,
    verdict: Verdict,
    server: String,
    tool: String,
    user: String,
    reason: String,
}

impl Period {
    /// `days` times 24 hours, the last of which is the present one.
    pub fn ending_at(now: Timestamp, days: i64, zone: TimeZone) -> Self {
        let end = now - now.rem_euclid(HOUR) + HOUR;
        Self { days: (0..days).rev().map(|back| end - (back + 1) * 24 * HOUR..end - back * 24 * HOUR).collect(), zone }
    }

    /// Whole days of the calendar in `zone`.
    pub fn ending_on(last: Date, days: i64, zone: TimeZone) -> std::result::Result<Self, jiff::Error> {
        let midnight = |offset| {
            let date = last.checked_add(jiff::Span::new().try_days(offset)?)?;
            zone.to_timestamp(date.into()).map(|moment| moment.as_millisecond())
        };
        let days = (1 - days..=0).map(|offset| Ok(midnight(offset)?..midnight(offset + 1)?));
        Ok(Self { days: days.collect::<std::result::Result<_, jiff::Error>>()?, zone })
    }

    fn whole(&self) -> Range<Timestamp> {
        self.days.first().map_or(0, |day| day.start)..self.days.last().map_or(0, |day| day.end)
    }

    fn local(&self, at: Timestamp) -> String {
        let moment = self.zone.to_datetime(jiff::Timestamp::from_millisecond(at).unwrap_or_default());
        moment.strftime("%Y-%m-%d %H:%M").to_string()
    }
}

impl Report {
    pub fn of(store: &Store, period: &Period) -> Result<Self> {
        let (mut calls, mut timeline) = (Counts::default(), BTreeMap::<_, Counts>::new());
        let (mut tools, mut rules) = (BTreeMap::<_, Counts>::new(), BTreeMap::<_, Counts>::new());
        let mut delays = BTreeMap::<_, u64>::new();
        for day in &period.days {
            for hour in hours(store, day)? {
                let slot = timeline.entry(if period.days.len() == 1 { hour.start } else { day.start }).or_default();
                for ((server, tool, verdict), count) in hour.calls {
                    for counts in [&mut calls, &mut *slot, tools.entry((Some(server), tool)).or_default()] {
                        counts.0[verdict as usize] += count;
                    }
                }
                for ((rule, verdict), count) in hour.findings {
                    rules.entry((None, rule)).or_default().0[verdict as usize] += count;
                }
                hour.delays.into_iter().for_each(|(bound, count)| *delays.entry(bound).or_default() += count);
            }
        }
        let Range { start, end } = period.whole();
        for (at, tool) in approved(store, start..end)? {
            let slot = timeline.range_mut(..=at).next_back().map(|(_, slot)| slot);
            for counts in [Some(&mut calls), slot, tools.get_mut(&tool)].into_iter().flatten() {
                counts.1 += 1;
            }
        }
        let row = |(start, counts)| Row { server: None, name: period.local(start), counts };
        let zone = period.zone.iana_name().unwrap_or("local time");
        Ok(Self {
            from: iso_time(start),
            until: iso_time(end),
            heading: format!("Callgate from {} to {} ({zone})", period.local(start), period.local(end)),
            calls,
            decide_micros: percentile(&delays, 50).zip(percentile(&delays, 99)).map(Into::into),
            timeline: timeline.into_iter().map(row).collect(),
            tools: ranked(tools),
            rules: ranked(rules),
            incidents: incidents(store, period)?,
        })
    }
}

/// The store counts whole hours of UTC. Where a day starts inside one, as in India, its events are counted here.
fn hours(store: &Store, day: &Range<Timestamp>) -> Result<Vec<Hour>> {
    let whole = day.start + (-day.start).rem_euclid(HOUR)..day.end - day.end.rem_euclid(HOUR);
    let mut hours = store.activity(whole.start, whole.end)?;
    for part in [day.start..whole.start, whole.end..day.end].into_iter().filter(|part| !part.is_empty()) {
        let mut hour = Hour::starting(part.start);
        store.walk(&Filter { since: Some(part.start), until: Some(part.end), ..Filter::default() }, |entry| {
            hour.count(&entry.event.body);
            ControlFlow::Continue(())
        })?;
        hours.push(hour);
    }
    hours.retain(|hour| !hour.calls.is_empty() || !hour.findings.is_empty());
    Ok(hours)
}

/// The time, server and tool of each question whose call then ran, if both fall within `period`.
fn approved(store: &Store, period: Range<Timestamp>) -> Result<Vec<(Timestamp, RowKey)>> {
    let within = Filter { since: Some(period.start), until: Some(period.end), ..Filter::default() };
    let (mut asked, mut approved) = (BTreeMap::new(), Vec::new());
    store.walk(&Filter { verdict: Some(Verdict::Ask), ..within.clone() }, |entry| {
        asked.insert((entry.conversation, entry.seq), entry.event.at);
        ControlFlow::Continue(())
    })?;
    if !asked.is_empty() {
        // An approved call keeps its findings, which spares a look at the many that have none.
        store.walk(&Filter { flagged: true, ..within }, |entry| {
            if let Body::Call(call) = entry.event.body
                && call.verdict == Verdict::Allow
                && let Some(at) = call.approval.and_then(|question| asked.remove(&(entry.conversation, question)))
            {
                approved.push((at, (Some(call.server), call.tool)));
            }
            ControlFlow::Continue(())
        })?;
    }
    Ok(approved)
}

/// What was held most comes first.
fn ranked(counts: BTreeMap<RowKey, Counts>) -> Vec<Row> {
    let mut rows: Vec<_> = counts.into_iter().map(|((server, name), counts)| Row { server, name, counts }).collect();
    rows.sort_by_key(|row| Reverse((row.counts.held(), row.counts.total())));
    rows
}

fn percentile(counts: &BTreeMap<u32, u64>, percent: u64) -> Option<u32> {
    let (rank, mut seen) = ((counts.values().sum::<u64>() * percent).div_ceil(100), 0);
    counts.iter().find_map(|(&bound, count)| {
        seen += count;
        (seen >= rank).then_some(bound)
    })
}

fn incidents(store: &Store, period: &Period) -> Result<Vec<Incident>> {
    let (Range { start, end }, mut incidents) = (period.whole(), Vec::new());
    let within = Filter { since: Some(start), until: Some(end), newest_first: true, ..Filter::default() };
    for verdict in [Verdict::Quarantine, Verdict::Deny, Verdict::Ask] {
        let enough = incidents.len() + MOST_CANDIDATES;
        store.walk(&Filter { verdict: Some(verdict), ..within.clone() }, |entry| {
            if let Some((severity, Held { id, at, call, .. })) = severity(&entry.event.body).zip(Held::of(entry)) {
                let cause = call.findings.iter().find(|finding| finding.enforced() == verdict);
                let reason = cause.map(|cause| format!("{} [{}]", cause.message, cause.rule)).unwrap_or_default();
                let (time, server, tool, user) = (period.local(at), call.server, call.tool, call.user);
                incidents.push(Incident { id, time, severity, verdict, server, tool, user, reason });
            }
            if incidents.len() < enough { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
    }
    incidents.sort_by_key(|incident| Reverse((incident.severity, incident.id)));
    incidents.truncate(MOST_INCIDENTS);
    Ok(incidents)
}

impl Counts {
    fn total(&self) -> u64 {
        self.decisions().saturating_sub(self.1)
    }

    fn decisions(&self) -> u64 {
        self.0.iter().sum()
    }

    fn held(&self) -> u64 {
        self.decisions() - self.0[Verdict::Allow as usize]
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        VERDICTS.iter().zip(self.0).try_for_each(|(verdict, count)| map.serialize_entry(verdict, &count))?;
        map.serialize_entry("total", &self.total())?;
        map.end()
    }
}
