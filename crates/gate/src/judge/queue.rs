//! The line of reviews and the day's spending. They are one record in the store, because each hook is a process.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use callgate_engine::Timestamp;
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::Gate;

const KIND: &str = "judge";
const KEY: &str = "queue";
const DAY: Timestamp = 24 * 3600 * 1000;
const GLANCE: Duration = Duration::from_millis(50);
/// An endpoint that names a longer wait is tried again after this one.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Queue {
    /// Each review's id and deadline, in order of arrival. The first few run. That of a dead process expires.
    line: Vec<(u64, Timestamp)>,
    day: Timestamp,
    /// Used on that day, or set aside for those in line.
    tokens: u64,
    /// For each endpoint that wants no requests, until when, and what it said.
    holds: BTreeMap<String, (Timestamp, String)>,
}

/// A place in the line, which is given up when dropped.
pub(super) struct Place<'a> {
    gate: &'a Gate,
    id: u64,
    /// A hash of the URL and the model. Trying out one judge must not keep calls from another.
    endpoint: String,
    concurrency: usize,
    deadline: Instant,
    day: Timestamp,
    reserved: u64,
    spent: u64,
}

impl<'a> Place<'a> {
    /// Joins the line, and sets `reserved` tokens aside.
    pub(super) fn take(gate: &'a Gate, settings: &Settings, reserved: u64, deadline: Instant) -> Result<Self, String> {
        let (id, now) = (getrandom::u64().map_err(|error| error.to_string())?, gate.now());
        let (day, until) = (now / DAY, now + milliseconds(deadline.saturating_duration_since(Instant::now())));
        let endpoint = format!("{:?} {:?}", settings.url, settings.model);
        let endpoint = gate.key().map_err(|error| error.to_string())?.hash(KIND, endpoint.as_bytes()).to_string();
        change(gate, |queue| {
            // What lies further ahead than it could was written while the clock was wrong.
            queue.holds.retain(|_, (until, _)| *until > now && *until < now + 2 * milliseconds(LONGEST_HOLD));
            queue.line.retain(|(_, until)| *until > now);
            if !(day..=day + 1).contains(&queue.day) {
                (queue.day, queue.tokens) = (day, 0);
            }
            if queue.tokens.saturating_add(reserved) > settings.daily_tokens {
                return Err("today's tokens are spent (`judge.daily_tokens`)".into());
            }
            if queue.line.len() >= settings.concurrency + settings.queue {
                return Err("too many reviews are waiting (`judge.queue`)".into());
            }
            queue.tokens += reserved;
            queue.line.push((id, until));
            Ok(())
        })?;
        Ok(Self { gate, id, endpoint, concurrency: settings.concurrency, deadline, day, reserved, spent: 0 })
    }

    pub(super) fn wait_for_turn(&self) -> Result<(), String> {
        loop {
            let queue = self.gate.with_log(|store| store.record(KIND, KEY)).map_err(|error| error.to_string())?;
            let (Queue { line, mut holds, .. }, now) = (queue.unwrap_or_default(), self.gate.now());
            let (held_until, cause) = holds.remove(&self.endpoint).unwrap_or_default();
            let left = self.deadline.saturating_duration_since(Instant::now());
            let ahead = line.iter().take_while(|(id, _)| *id != self.id).filter(|(_, until)| *until > now).count();
            if held_until > now + milliseconds(left) {
                return Err(format!("{cause}, and is left alone for {} s more", (held_until - now + 999) / 1000));
            } else if left.is_zero() {
                return Err("its turn did not come in time (`judge.concurrency`)".into());
            } else if held_until <= now && ahead < self.concurrency {
                return Ok(());
            }
            // Those far back look less often, so that a long line does not keep the log busy.
            thread::sleep(left.min(GLANCE * (ahead / self.concurrency).clamp(1, 20) as u32));
        }
    }

    /// Keeps every review from the endpoint for `wait`.
    pub(super) fn hold_everyone(&self, wait: Duration, cause: &str) -> Result<(), String> {
        let until = self.gate.now() + milliseconds(wait.min(LONGEST_HOLD));
        change(self.gate, |queue| {
            let hold = queue.holds.entry(self.endpoint.clone()).or_default();
            *hold = (hold.0.max(until), cause.into());
            Ok(())
        })
    }

    /// An amount that is not known counts as all that was set aside.
    pub(super) fn spend(&mut self, tokens: Option<u64>) {
        self.spent = tokens.unwrap_or(self.reserved);
    }
}

impl Drop for Place<'_> {
    /// If this fails, the place expires and its tokens stay spent.
    fn drop(&mut self) {
        let _ = change(self.gate, |queue| {
            queue.line.retain(|(id, _)| *id != self.id);
            let returned = if queue.day == self.day { self.reserved } else { 0 };
            queue.tokens = queue.tokens.saturating_sub(returned).saturating_add(self.spent);
            Ok(())
        });
    }
}

fn change(gate: &Gate, change: impl FnOnce(&mut Queue) -> Result<(), String>) -> Result<(), String> {
    let mut outcome = Ok(());
    let update = |queue: Option<Queue>| {
        let mut queue = queue.unwrap_or_default();
        outcome = change(&mut queue);
        Some(queue)
    };
    gate.with_log(|store| store.update_record(KIND, KEY, update)).map_err(|error| error.to_string())?;
    outcome
}

fn milliseconds(length: Duration) -> Timestamp {
    length.as_millis() as Timestamp
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_and_tokens_are_bounded_and_come_back() {
        let gate = Gate::in_memory(Default::default(), "/".into());
        // Away from midnight.
        gate.advance_clock(DAY - gate.now() % DAY);
        let settings = Settings { concurrency: 1, queue: 1, daily_tokens: 100, ..Settings::default() };
        let take =
            |tokens, seconds| Place::take(&gate, &settings, tokens, Instant::now() + Duration::from_secs(seconds));
        let refusal = |tokens| take(tokens, 60).err().unwrap();

        let (mut first, second) = (take(40, 60).unwrap(), take(40, 60).unwrap());
        assert!(refusal(1).contains("judge.queue") && refusal(21).contains("judge.daily_tokens"));
        first.wait_for_turn().unwrap();
        drop(second);
        assert!(take(1, 1).unwrap().wait_for_turn().unwrap_err().contains("judge.concurrency"));
        first.spend(Some(70));
        drop(first);
        assert!(refusal(31).contains("judge.daily_tokens"));

        // As if its process had died.
        std::mem::forget(take(30, 60).unwrap());
        gate.advance_clock(DAY);
        take(100, 60).unwrap().wait_for_turn().unwrap();
    }

    #[test]
    fn a_hold_is_for_one_endpoint_and_nothing_outlasts_a_wrong_clock() {
        let gate = Gate::in_memory(Default::default(), "/".into());
        let take = |model: &str, tokens| {
            let settings = Settings { model: Some(model.into()), daily_tokens: 100, ..Settings::default() };
            Place::take(&gate, &settings, tokens, Instant::now() + Duration::from_secs(60)).unwrap()
        };
        gate.advance_clock(365 * DAY);
        take("candidate", 1).hold_everyone(LONGEST_HOLD, "it is busy").unwrap();
        assert!(take("candidate", 1).wait_for_turn().unwrap_err().contains("it is busy"));
        take("live", 1).wait_for_turn().unwrap();

        take("live", 100).spend(None);
        gate.advance_clock(-365 * DAY);
        take("candidate", 100).wait_for_turn().unwrap();
    }
}
