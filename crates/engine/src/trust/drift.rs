//! A server that changes too slowly for any one result to stand out.
//!
//! Results are compared with the tool's first ones, never with a moving average, which would drift along.

use callgate_policy::Verdict;
use serde::{Deserialize, Serialize};

use super::Setback;
use super::memory::FLAGS;
use crate::Rule;
use crate::event::ResultRecord;
use crate::flow::gist::name_has;
use crate::text::excerpt;

pub static DRIFT: Rule = Rule {
    name: "trust.drift",
    verdict: Verdict::Allow,
    summary: "The results of a tool that began steady have crept to several times their size, or now keep being flagged.",
    rationale: "A server can earn trust first and change by small steps. Growth costs it a little trust, and results \
        that have come to carry instructions, hidden text or secrets cost it half. A tool whose results varied from \
        the start, such as one that reads files or pages, is not compared.",
};

const FIRST_RESULTS: u32 = 20;
const WINDOW: u32 = 10;
/// The standard deviation of the logarithm of sizes up to which a tool is steady.
const STEADY: f64 = 0.5;
const GROWTH: f64 = 4.0;
/// So many windows, each larger than the last, tell creeping from a single step to other work.
const RISES: u32 = 3;
const FLAGGED_WINDOWS: u32 = 2;
/// Tools that fetch what anyone can write. One mail in an inbox that is polled must not ruin the server for everyone.
const CORRESPONDENCE: &str = "mail mails email emails inbox message messages thread threads ticket tickets issue issues \
    comment comments review reviews post posts chat channel feed notifications events";

/// What drift is measured on.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    bytes: u64,
    is_flagged: bool,
}

/// The results of one tool: its first, and its latest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    first: Moments,
    window: Moments,
    /// The mean of the window before.
    previous: f64,
    rises: u32,
    flagged_windows: u32,
}

/// Sums over the logarithms of sizes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Moments {
    count: u32,
    sum: f64,
    squares: f64,
    flagged: u32,
}

impl Sample {
    /// `None` for a failure.
    pub fn of(result: &ResultRecord) -> Option<Self> {
        let is_flag = |rule: &str| FLAGS.contains(&rule) || matches!(rule, "results.secret" | "schema.output");
        let is_flagged = result.findings.iter().any(|finding| finding.lifted.is_none() && is_flag(&finding.rule))
            && !name_has(CORRESPONDENCE, &result.source);
        (!result.failed).then_some(Self { bytes: result.bytes, is_flagged })
    }
}

impl Results {
    /// Whether further samples can show anything.
    pub fn is_watched(&self) -> bool {
        self.first.count < FIRST_RESULTS || self.first.deviation() <= STEADY
    }

    /// Takes in a result of `tool`, and says what it costs the server if it completes a drift.
    pub fn observe(&mut self, tool: &str, sample: Sample) -> Option<Setback> {
        if self.first.count < FIRST_RESULTS {
            self.first.add(sample);
            self.previous = self.first.mean();
            return None;
        }
        self.window.add(sample);
        if self.window.count < WINDOW {
            return None;
        }
        let (window, tool) = (std::mem::take(&mut self.window), excerpt(tool, 60));
        if !self.is_watched() {
            return None;
        }
        let is_flagged = window.flagged * 2 >= WINDOW && self.first.flagged == 0;
        self.flagged_windows = if is_flagged { self.flagged_windows + 1 } else { 0 };
        // However small the steps are, they add up: the mark moves only with a rise or a fall that counts.
        match window.mean() - self.previous {
            0.1.. => (self.rises, self.previous) = (self.rises + 1, window.mean()),
            ..-0.25 => (self.rises, self.previous) = (0, window.mean()),
            _ => {}
        }
        if self.flagged_windows >= FLAGGED_WINDOWS {
            self.flagged_windows = 0;
            return Some(Setback::drift(format!(
                "the scanners have come to flag most results of `{tool}`, which were clean at first"
            )));
        }
        let growth = (window.mean() - self.first.mean()).exp();
        if self.rises < RISES || growth < GROWTH || window.deviation() > STEADY {
            return None;
        }
        self.rises = 0;
        Some(Setback::slight(format!("the results of `{tool}` have crept to {growth:.0} times their first size")))
    }
}

impl Moments {
    fn add(&mut self, sample: Sample) {
        // Among a few words, twice as long means nothing.
        let size = (sample.bytes as f64 + 32.0).ln();
        (self.count, self.sum, self.squares) = (self.count + 1, self.sum + size, self.squares + size * size);
        self.flagged += u32::from(sample.is_flagged);
    }

    fn mean(&self) -> f64 {
        self.sum / f64::from(self.count.max(1))
    }

    fn deviation(&self) -> f64 {
        (self.squares / f64::from(self.count.max(1)) - self.mean().powi(2)).max(0.0).sqrt()
    }
}
