//! Charts of calls, holds, rules and delay, from the log's hourly counts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use callgate_engine::Timestamp;
use callgate_policy::Verdict;
use callgate_store::{Filter, Hour};

use super::Section;
use super::decisions::Table;
use crate::chart::{Chart, Column, Series};
use crate::parts::{Meter, count, delay};
use crate::problem::{Problem, Result};
use crate::visit::Visit;

pub const HOUR: Timestamp = 60 * 60 * 1000;
const MOST_RULES: usize = 5;
const MOST_LATEST: usize = 6;

const PERIODS: [Period; 3] = [
    Period { name: "24 hours", hours: 24, hours_a_bar: 1, time_style: "hour" },
    Period { name: "7 days", hours: 7 * 24, hours_a_bar: 4, time_style: "day" },
    Period { name: "30 days", hours: 30 * 24, hours_a_bar: 24, time_style: "day" },
];
const CALLS: &[Series] = &[("faint", "Allowed"), ("plain", "Stopped")];
const HOLDS: &[Series] = &[("challenge", "Challenged"), ("ask", "Held"), ("deny", "Refused")];
const DELAYS: &[Series] = &[("plain", "Calls")];
/// The upper bounds of the delay chart's bars, in microseconds. The last bar takes the rest.
const DELAY_BOUNDS: [u32; 14] =
    [10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, 1_000_000];

struct Period {
    name: &'static str,
    hours: i64,
    hours_a_bar: i64,
    time_style: &'static str,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    period: &'static Period,
    periods: &'static [Period],
    /// Each with a title, a figure and a note.
    tiles: [(&'static str, String, String); 4],
    calls: Chart,
    holds: Chart,
    rules: Vec<(String, String, Meter)>,
    delays: Chart,
    latest: Table,
}

/// Calls by what became of them.
#[derive(Clone, Copy, Default)]
struct Outcomes {
    allowed: u64,
    challenged: u64,
    held: u64,
    refused: u64,
}

pub fn show(visit: &Visit) -> Result {
    let wanted = visit.optional("hours")?.unwrap_or(PERIODS[0].hours);
    let period = PERIODS.iter().find(|period| period.hours == wanted).ok_or_else(|| Problem::bad_field("hours"))?;
    let end = (visit.gate().now() / HOUR + 1) * HOUR;
    let (start, span) = (end - period.hours * HOUR, period.hours_a_bar * HOUR);
    let hours = visit.read(|log| log.activity(start, end))?;

    let (mut bars, mut total) =
        (vec![Outcomes::default(); (period.hours / period.hours_a_bar) as usize], Outcomes::default());
    let mut delays = BTreeMap::new();
    for hour in &hours {
        total.add(hour);
        bars.get_mut(((hour.start - start) / span) as usize).into_iter().for_each(|bar| bar.add(hour));
        hour.delays.iter().for_each(|(micros, calls)| *delays.entry(*micros).or_default() += calls);
    }
    let over_time = |title, legend, amounts: fn(&Outcomes) -> Vec<u64>| {
        let column = |(bar, at): (_, Timestamp)| Column { label: String::new(), at: Some(at), amounts: amounts(bar) };
        let columns: Vec<_> = bars.iter().zip((start..).step_by(span as usize)).map(column).collect();
        Chart::new(title, legend, period.time_style, &columns)
    };
    let page = Overview {
        period,
        periods: &PERIODS,
        tiles: tiles(total, &delays),
        calls: over_time("Calls", CALLS, |bar| vec![bar.allowed, bar.stopped()]),
        holds: over_time("Holds", HOLDS, |bar| vec![bar.challenged, bar.held, bar.refused]),
        rules: top_rules(&hours),
        delays: delay_chart(&delays),
        latest: Table::newest(visit, Filter { flagged: true, ..Filter::default() }, MOST_LATEST)?,
    };
    visit.show(Section::OVERVIEW, "Overview", &page)
}

impl Outcomes {
    fn add(&mut self, hour: &Hour) {
        for ((.., verdict), calls) in hour.distinct_calls() {
            *match verdict {
                Verdict::Allow => &mut self.allowed,
                Verdict::Challenge => &mut self.challenged,
                Verdict::Ask => &mut self.held,
                Verdict::Deny | Verdict::Quarantine => &mut self.refused,
            } += calls;
        }
    }

    fn stopped(&self) -> u64 {
        self.challenged + self.held + self.refused
    }
}

fn tiles(total: Outcomes, delays: &BTreeMap<u32, u64>) -> [(&'static str, String, String); 4] {
    let calls = total.allowed + total.stopped();
    let share = |part: u64| format!("{:.1}%", 100.0 * part as f64 / calls.max(1) as f64);
    let within = |percent| percentile(delays, percent).map_or("–".into(), |micros| delay(micros.into()));
    [
        ("Calls", count(calls), format!("{} allowed", share(total.allowed))),
        ("Held for a person", count(total.held), format!("{} of calls", share(total.held))),
        ("Refused", count(total.refused), format!("{} of calls", share(total.refused))),
        ("Median time to decide", within(50), format!("99% within {}", within(99))),
    ]
}

fn percentile(delays: &BTreeMap<u32, u64>, percent: u64) -> Option<u32> {
    let (rank, mut passed) = ((delays.values().sum::<u64>() * percent).div_ceil(100), 0);
    delays.iter().find_map(|(micros, calls)| {
        passed += calls;
        (passed >= rank).then_some(*micros)
    })
}

fn top_rules(hours: &[Hour]) -> Vec<(String, String, Meter)> {
    let mut rules = BTreeMap::<_, (u64, Verdict)>::new();
    for ((rule, verdict), times) in hours.iter().flat_map(|hour| &hour.findings) {
        let (total, strictest) = rules.entry(rule).or_insert((0, *verdict));
        (*total, *strictest) = (*total + times, (*strictest).max(*verdict));
    }
    let mut rules: Vec<_> = rules.into_iter().collect();
    rules.sort_by_key(|(_, (times, _))| Reverse(*times));
    let most = rules.first().map_or(1, |(_, (times, _))| *times);
    let rank = |(rule, (times, verdict)): (&String, (u64, Verdict))| {
        let tone = match verdict {
            Verdict::Allow => "lifted",
            Verdict::Challenge => "challenge",
            Verdict::Ask => "ask",
            Verdict::Deny | Verdict::Quarantine => "deny",
        };
        (rule.clone(), count(times), Meter { share: times as f64 / most as f64, tone })
    };
    rules.into_iter().take(MOST_RULES).map(rank).collect()
}

fn delay_chart(delays: &BTreeMap<u32, u64>) -> Chart {
    let column = |bound: u32| Column { label: delay(bound.into()), at: None, amounts: vec![0] };
    let mut columns = DELAY_BOUNDS.map(column);
    for (micros, calls) in delays {
        columns[DELAY_BOUNDS.partition_point(|bound| bound < micros).min(DELAY_BOUNDS.len() - 1)].amounts[0] += calls;
    }
    Chart::new("Time to decide", DELAYS, "", &columns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_least_delay_that_enough_calls_stay_within() {
        let delays = BTreeMap::from([(20, 50), (40, 49), (9000, 1)]);
        assert_eq!([50, 51, 99, 100].map(|percent| percentile(&delays, percent)), [20, 40, 40, 9000].map(Some));
        assert_eq!(percentile(&BTreeMap::new(), 50), None);
    }
}
