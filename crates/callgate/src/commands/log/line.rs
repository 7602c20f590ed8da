//! Events as text.

use callgate_engine::event::{Body, Order};
use callgate_engine::text::{excerpt, visible};
use callgate_store::Entry;

use crate::output;

/// An event in one line.
pub fn line(entry: &Entry) -> String {
    let (kind, text): (&str, _) = match &entry.event.body {
        Body::Call(call) => (&call.verdict.to_string(), format!("{} {} {}", call.server, call.tool, call.arguments)),
        Body::Result(result) => ("result", format!("{} {}, {} bytes", result.server, result.source, result.bytes)),
        Body::Request(request) => ("request", request.text.clone()),
        Body::Answer(answer) => (if answer.approved { "approved" } else { "rejected" }, format!("by {}", answer.by)),
        Body::Malformed { cause } => ("malformed", cause.clone()),
        Body::Delegated { from } => ("delegated", format!("from {from}")),
        Body::Adjoined { with } => ("adjoined", format!("with {with}")),
        Body::Forgotten { cause } => ("forgotten", cause.clone()),
        Body::Announced { .. } => ("announced", "a call that a wrapped server decides".into()),
        Body::Idle => ("idle", "counters start afresh".into()),
        Body::Released { by } => ("released", format!("by {by}")),
        Body::Ended { by } => ("ended", format!("by {by}")),
        Body::Order { order, by } => ("order", format!("{}, by {by}", describe(order))),
        Body::Erased { events, cause, .. } => ("erased", format!("a conversation of {events} events: {cause}")),
    };
    let mut rules: Vec<_> = entry.event.body.findings().iter().map(|finding| finding.rule.as_str()).collect();
    rules.dedup();
    let rules = if rules.is_empty() { String::new() } else { format!("  [{}]", rules.join(", ")) };
    visible(&format!(
        "{:>6}  {}  {kind:<10} {}{rules}",
        entry.id,
        output::local_time(entry.event.at),
        excerpt(&text, 100)
    ))
    .into_owned()
}

fn describe(order: &Order) -> String {
    match order {
        Order::Remember(to) => format!("remember {} for {}", to.destination, to.tool),
        Order::Forget(to) => format!("forget {} for {}", to.destination, to.tool),
        Order::Pause { until } => format!("pause until {}", output::local_time(*until)),
        Order::Stop { reason } => format!("stop all calls {reason}").trim_end().into(),
        Order::Resume => "resume calls".into(),
        Order::Trust { file, .. } => format!("trust {file}"),
        Order::Pin { server, items } => format!("accept {} changes of {server}", items.len()),
        Order::Label { call, label, .. } => format!("label call {call} as {label}"),
        Order::Score(order) => order.to_string(),
    }
}
