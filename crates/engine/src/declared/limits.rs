//! Rate limits and budgets.

use callgate_policy::language::{Amounts, Cost};
use callgate_policy::{Allowance, Effect, Role, ToolPolicy, Verdict};
use serde_json::Value;

use super::Spending;
use super::normalize::{number, text_of};
use crate::event::ResultRecord;
use crate::{Caller, Case, Charge, Fact, Finding, Inquiry, Meter, Need, Rule, Timestamp};

pub(super) static RATE: Rule = Rule {
    name: "limit.rate",
    verdict: Verdict::Deny,
    summary: "The user has made as many calls as the policy's `rate` allows in its period.",
    rationale: "The count spans conversations and processes, so starting anew does not reset it. Refused calls do \
                not count.",
};

pub(super) static CALLS: Rule = Rule {
    name: "limit.calls",
    verdict: Verdict::Deny,
    summary: "The `budget` of calls for the conversation or the day is used up.",
    rationale: "It bounds what a runaway agent can do.",
};

pub(super) static TOKENS: Rule = Rule {
    name: "limit.tokens",
    verdict: Verdict::Deny,
    summary: "Results have used up the `budget` of tokens for the conversation or the day.",
    rationale: "A result's size is known only afterwards, so the one that crosses the limit is still delivered.",
};

pub(super) static MONEY: Rule = Rule {
    name: "limit.money",
    verdict: Verdict::Deny,
    summary: "The call's cost would exceed the `budget` of money for the conversation or the day.",
    rationale: "Many small payments are as bad as one large one. A call that fails still counts, since it may have \
                been carried out.",
};

pub(super) static AMOUNT: Rule = Rule {
    name: "limit.amount",
    verdict: Verdict::Deny,
    summary: "A budget of money applies, and the call's amount is missing, negative or no number.",
    rationale: "Such an amount would escape the budget or refill it.",
};

const DAY: i64 = 86_400_000;
/// A period is booked in this many slices, so a call counts for up to one slice too long and never too briefly.
const SLICES: i64 = 60;
/// Sums of decimal prices are not exact: three times 0.1 must fit a budget of 0.3.
const ROUNDING: f64 = 1e-6;

/// One of the three things that a budget limits.
#[derive(Clone, Copy)]
struct Resource {
    rule: &'static Rule,
    unit: &'static str,
    limit: fn(&Amounts) -> Option<f64>,
}

static CALL_BUDGET: Resource = Resource { rule: &CALLS, unit: "calls", limit: |it| it.calls.map(|n| n as f64) };
static TOKEN_BUDGET: Resource = Resource { rule: &TOKENS, unit: "tokens", limit: |it| it.tokens.map(|n| n as f64) };
static MONEY_BUDGET: Resource = Resource { rule: &MONEY, unit: "money", limit: |it| it.money.map(|money| money.0) };

struct Ledger<'a, 'f> {
    inquiry: &'a mut Inquiry<'f>,
    spending: &'a mut Spending,
    findings: &'a mut Vec<Finding>,
}

pub(super) fn check(
    case: &Case<'_>,
    arguments: &Value,
    inquiry: &mut Inquiry<'_>,
    spending: &mut Spending,
    findings: &mut Vec<Finding>,
) {
    let (allowances, caller, at) = (&case.call.tool.policy.allowances, case.call.caller, case.call.at);
    let is_priced = allowances.iter().any(|allowance| allowance.budget.limits_money());
    let cost = if is_priced { cost(case, arguments) } else { Ok(0.0) };
    let cost = cost.map_err(|why| findings.push(AMOUNT.finding(why))).unwrap_or(0.0);
    let mut ledger = Ledger { inquiry, spending, findings };

    for allowance @ Allowance { account, subject, rates, budget } in allowances {
        for rate in rates {
            let (calls, period) = (rate.calls, rate.period.milliseconds);
            let meter = Meter { name: meter_name(&period.to_string(), caller, allowance), since: at - period + 1 };
            let charge = Charge { meter, amount: 1.0, booked_at: booking_time(at, period), limit: Some(calls.into()) };
            ledger.spend(&RATE, charge, 1.0, |_| {
                format!("The limit of {calls} calls in {} for {subject} is reached. Wait and try again.", rate.period)
            });
        }
        let used = case.conversation.history.usage(account);
        if budget.conversation != Amounts::default() {
            ledger.spending.tally.accounts.insert(account.clone(), cost);
        }
        // Tokens are charged with the result; the call only needs room for one.
        let demands = [
            (CALL_BUDGET, used.calls, 1.0, 1.0),
            (TOKEN_BUDGET, used.tokens, 1.0, 0.0),
            (MONEY_BUDGET, used.money, cost, cost),
        ];
        for (resource, used, needed, amount) in demands.into_iter().filter(|(_, _, needed, _)| *needed > 0.0) {
            let message = |span: &str, used: f64, limit: f64| {
                let (unit, used) = (resource.unit, format!("{used:.6}"));
                let used = used.trim_end_matches('0').trim_end_matches('.');
                let price = if resource.unit == MONEY_BUDGET.unit {
                    format!(", and this call costs {cost}")
                } else {
                    String::new()
                };
                format!("The budget of {unit} for {subject} is {limit} {span}; {used} of it is spent{price}.")
            };
            if let Some(limit) = (resource.limit)(&budget.conversation).filter(|limit| used + needed > limit + ROUNDING)
            {
                ledger.findings.push(resource.rule.finding(message("in one conversation", used, limit)));
            }
            if let Some(limit) = (resource.limit)(&budget.day) {
                let charge = Charge { limit: Some(limit + ROUNDING), ..daily(resource, caller, allowance, amount, at) };
                ledger.spend(resource.rule, charge, needed, |used| message("a day", used, limit));
            }
        }
    }
}

/// What a result costs on the daily budgets.
pub fn result_charges(policy: &ToolPolicy, caller: &Caller, result: &ResultRecord, at: Timestamp) -> Vec<Charge> {
    let metered = policy.allowances.iter().filter(|allowance| allowance.budget.day.tokens.is_some());
    metered.map(|allowance| daily(TOKEN_BUDGET, caller, allowance, tokens(result), at)).collect()
}

impl Ledger<'_, '_> {
    /// Books `charge`, and objects unless its meter has room for `needed`.
    fn spend(&mut self, rule: &Rule, mut charge: Charge, needed: f64, message: impl FnOnce(f64) -> String) {
        let objection = match self.inquiry.ask(Need::Spent(charge.meter.clone())) {
            None => return,
            Some(&Fact::Amount(used)) => charge.limit.filter(|limit| used + needed > *limit).map(|_| message(used)),
            Some(_) => Some("What has been spent so far could not be read from the log.".into()),
        };
        if let Some(message) = objection {
            self.findings.push(rule.finding(message));
            // If the finding is lifted the call runs and still counts, and must not be decided again for ever.
            charge.limit = None;
        }
        if charge.amount > 0.0 {
            self.spending.charge(charge);
        }
    }
}

/// Without a `cost` in the policy, a payment costs its largest quantity, and any other call nothing.
fn cost(case: &Case<'_>, arguments: &Value) -> Result<f64, String> {
    let amount = |value: &Value| number(&text_of(value)).filter(|amount| *amount >= 0.0);
    let unreadable =
        |path: &dyn std::fmt::Display| format!("The amount in `{path}` must be a plain number, 0 or more.");
    match &case.call.tool.policy.cost {
        Some(Cost::Fixed(price)) => Ok(price.0),
        Some(Cost::Argument(path)) => {
            let mut amounts = Vec::new();
            path.visit_whole(arguments, &mut |_, value| amounts.push(amount(value)));
            let total = if amounts.is_empty() { None } else { amounts.into_iter().sum::<Option<f64>>() };
            total.filter(|total| total.is_finite()).ok_or_else(|| unreadable(path))
        }
        None if case.call.tool.profile.effect == Effect::Pay => {
            // Items of a list add up, so that a batch costs what its payments do.
            let mut totals = std::collections::BTreeMap::<&str, f64>::new();
            for argument in case.arguments.iter().filter(|argument| argument.role == Role::Quantity) {
                let total = totals.entry(argument.name).or_default();
                *total = (*total + amount(argument.value).ok_or_else(|| unreadable(&argument.name))?).min(f64::MAX);
            }
            Ok(totals.into_values().fold(0.0, f64::max))
        }
        None => Ok(0.0),
    }
}

fn daily(resource: Resource, caller: &Caller, allowance: &Allowance, amount: f64, at: Timestamp) -> Charge {
    let midnight = at - at.rem_euclid(DAY);
    let meter = Meter { name: meter_name(resource.unit, caller, allowance), since: midnight };
    Charge { meter, amount, booked_at: midnight, limit: None }
}

fn meter_name(kind: &str, caller: &Caller, allowance: &Allowance) -> String {
    format!("{kind} {:?} {}", caller.user, allowance.account)
}

/// The last moment of the slice of `period` in which `at` lies.
pub(super) fn booking_time(at: Timestamp, period: i64) -> Timestamp {
    let slice = (period / SLICES).max(1);
    at - at.rem_euclid(slice) + slice - 1
}

pub(super) fn tokens(result: &ResultRecord) -> f64 {
    result.bytes.div_ceil(4) as f64
}
