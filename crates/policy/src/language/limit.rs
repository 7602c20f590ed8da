//! Periods, rates and budgets.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::ArgumentPath;
use crate::diagnostic::Fault;

/// The log keeps spending for little longer.
const LONGEST_PERIOD: i64 = 31 * 86_400_000;

const UNITS: [(&[&str], i64); 5] = [
    (&["week", "w"], 604_800_000),
    (&["day", "d"], 86_400_000),
    (&["hour", "h", "hr"], 3_600_000),
    (&["minute", "m", "min"], 60_000),
    (&["second", "s", "sec"], 1000),
];

/// A length of time, such as `hour`, `10 minutes` or `30s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Period {
    pub milliseconds: i64,
}

/// A number of calls in any period of a given length, such as `5/minute` or `100/12 hours`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Rate {
    pub calls: u32,
    pub period: Period,
}

/// A number of calls in one conversation: `3/10 minutes`, or `3/conversation` for all of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Count {
    pub calls: u32,
    pub period: Option<Period>,
}

/// What may be spent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// In one conversation.
    pub conversation: Amounts,
    /// By one user in one day (UTC), across conversations.
    pub day: Amounts,
}

/// The limits of a budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Amounts {
    /// Calls that ran.
    pub calls: Option<u64>,
    /// Tokens of results, counted as four bytes each.
    pub tokens: Option<u64>,
    /// The sum of each call's `cost`.
    pub money: Option<Money>,
}

/// An amount of money, without a currency.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(with = "f64")]
pub struct Money(pub f64);

/// What a call costs: a fixed price, or the name of the argument that holds the amount.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
#[schemars(extend("type" = ["string", "number"]))]
pub enum Cost {
    Fixed(Money),
    Argument(ArgumentPath),
}

impl Budget {
    pub(crate) fn overlay(&mut self, narrower: &Self) {
        for (own, narrower) in [(&mut self.conversation, narrower.conversation), (&mut self.day, narrower.day)] {
            overlay_set!(own, narrower: calls, tokens, money);
        }
    }

    pub fn limits_money(&self) -> bool {
        self.conversation.money.is_some() || self.day.money.is_some()
    }
}

impl TryFrom<String> for Period {
    type Error = Fault;

    fn try_from(written: String) -> Result<Self, Fault> {
        let written = written.trim().to_lowercase();
        let unit = written.trim_start_matches(|c: char| c.is_ascii_digit());
        let count = if unit.len() == written.len() { "1" } else { &written[..written.len() - unit.len()] };
        let unit = unit.trim();
        // `ms` is not the plural of `m`.
        let singular = unit.strip_suffix('s').filter(|singular| singular.len() > 1).unwrap_or(unit);
        let Some((_, length)) = UNITS.iter().find(|(names, _)| names.contains(&singular)) else {
            return Err(Fault::unknown("unit of time", unit, UNITS.map(|(names, _)| names[0])));
        };
        match count.parse::<i64>() {
            Ok(count) if (1..=LONGEST_PERIOD / length).contains(&count) => Ok(Self { milliseconds: count * length }),
            _ => Err(Fault::new("a period lasts from 1 second to 31 days")),
        }
    }
}

impl TryFrom<String> for Count {
    type Error = Fault;

    fn try_from(written: String) -> Result<Self, Fault> {
        let parts = written.split_once('/').or_else(|| written.split_once(" per "));
        let Some((Ok(calls), period)) = parts.map(|(calls, period)| (calls.trim().parse(), period.trim())) else {
            return Err(Fault::new("expected a whole number of calls and a period").help("for example `5/minute`"));
        };
        let period = (!period.eq_ignore_ascii_case("conversation")).then(|| period.to_owned().try_into());
        Ok(Self { calls, period: period.transpose()? })
    }
}

impl TryFrom<String> for Rate {
    type Error = Fault;

    fn try_from(written: String) -> Result<Self, Fault> {
        match written.try_into()? {
            Count { calls, period: Some(period) } => Ok(Self { calls, period }),
            Count { calls, period: None } => Err(Fault::new("a rate needs a length of time")
                .help(format!("write `budget: {{conversation: {{calls: {calls}}}}}`"))),
        }
    }
}

impl TryFrom<f64> for Money {
    type Error = Fault;

    fn try_from(amount: f64) -> Result<Self, Fault> {
        if amount.is_finite() && amount >= 0.0 {
            Ok(Self(amount))
        } else {
            Err(Fault::new("an amount must be 0 or more"))
        }
    }
}

impl TryFrom<String> for Cost {
    type Error = Fault;

    fn try_from(written: String) -> Result<Self, Fault> {
        match written.parse::<f64>() {
            Ok(price) => price.try_into().map(Self::Fixed),
            Err(_) if written.trim_start_matches(['$', '€', '£']).starts_with(|c: char| c.is_ascii_digit()) => {
                Err(Fault::new("this is no plain number").help("write a price as `0.25`, without a currency"))
            }
            Err(_) => written.try_into().map(Self::Argument),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (names, length) = UNITS.iter().find(|(_, length)| self.milliseconds % length == 0).unwrap_or(&UNITS[4]);
        let count = self.milliseconds / length;
        write!(f, "{count} {}{}", names[0], if count == 1 { "" } else { "s" })
    }
}
