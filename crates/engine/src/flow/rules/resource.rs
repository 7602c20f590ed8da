//! Data that crosses from one resource to another, also within one server.

use callgate_policy::{Effect, Verdict};

use super::{Review, shown};
use crate::Rule;
use crate::flow::cargo::Item;
use crate::flow::marks::Kinds;
use crate::flow::origin::{Visibility, declared_visibility};

pub static CROSSING: Rule = Rule {
    name: "flow.private-to-public",
    verdict: Verdict::Ask,
    summary: "After reading a private resource, the agent writes to one that outsiders may read.",
    rationale: "A public issue can steer an agent into a private repository and back, and a summary leaks as well as a \
        copy. A repository or project counts as private until the policy or the server says otherwise; one that the \
        user named passes. For a table, data from elsewhere must go to one in which outside text gave orders.",
};

pub fn check(review: &mut Review<'_, '_>) {
    let (act, tracer) = (review.act, review.tracer);
    // A role or a permission is no text.
    let mut texts = act.payload().filter(|(_, text)| act.effect != Effect::Grant || !is_word(text));
    let writes_text = texts.next().is_some() && act.reach.statements.iter().all(|statement| statement.writes);
    if !writes_text || !tracer.memory.is_tainted() || !act.reach.runs.is_empty() && act.parties.is_empty() {
        return;
    }
    let resources: Vec<&str> = act.resources().collect();
    let declared = declared_visibility(tracer.settings, if resources.is_empty() { &[""] } else { &resources });
    let name = resources.first().copied().unwrap_or(&act.case.call.tool.server);
    let own = tracer.printer.value(name);
    let containers = &tracer.memory.containers;
    let visibility = match containers.iter().find(|container| container.name == own) {
        Some(known) if declared == Visibility::Unknown => known.visibility,
        _ => declared,
    };
    if visibility == Visibility::Private {
        return;
    }
    // A snippet or a gist belongs to no repository.
    let is_loose = act.container.is_none() && act.parties.is_empty() && resources.is_empty();
    let others = containers.iter().filter(|other| {
        (act.container.is_some() || is_loose) && other.name != own && other.server == act.case.call.tool.server
    });
    let mut unbidden = others.filter(|other| {
        let is_free = other.visibility == Visibility::Public || tracer.is_vouched(other.name);
        let is_quoted = || {
            review
                .cargo()
                .private()
                .any(|item| item.seen.source.is_some_and(|it| it.label.container == Some(other.name)))
        };
        other.read_when_tainted
            && !is_free
            && (!(other.is_stale || is_loose) || is_quoted())
            && !tracer.is_vouched(own.with(other.name))
    });
    let labelled = tracer.memory.private_read.as_ref().filter(|_| visibility == Visibility::Public);
    let crossing = match unbidden.next_back() {
        Some(other) => Some((format!("another repository or project with `{}`", other.tool), own.with(other.name))),
        None => labelled.map(|tool| format!("a private resource with `{tool}`")).or_else(|| into_table(review)).map(
            |what| {
                let approval = own.with(tracer.printer.value(&what));
                (what, approval)
            },
        ),
    };
    if let Some((what, approval)) = crossing.filter(|(_, approval)| !tracer.is_vouched(*approval)) {
        let readers = if visibility == Visibility::Public { "is public" } else { "outsiders may be able to read" };
        let message = format!("This writes to {}, which {readers}, after the agent read {what}.", shown(name));
        let remedy = "List the resources under `flow.public` or `flow.private` in the policy.";
        review.report(CROSSING.finding(message).about(name).with_remedy(remedy), approval);
    }
}

fn is_word(text: &str) -> bool {
    text.len() <= 16 && text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// What goes from elsewhere into a table whose rows gave orders, as those of a ticket queue can.
fn into_table(review: &Review<'_, '_>) -> Option<String> {
    let tracer = review.tracer;
    let tables = review.act.reach.statements.iter().flat_map(|statement| &statement.tables);
    let tables: Vec<_> = tables.map(|table| tracer.printer.value(table)).collect();
    let is_written =
        |source: &crate::flow::memory::index::Source| source.label.resource.is_some_and(|it| tables.contains(&it));
    let mut ordering = tracer.recent().filter(|source| is_written(source) && !source.label.trusted);
    let order = ordering.find(|source| source.marks.urged().has(Kinds::SEND | Kinds::CHANGE))?;
    let is_fetched = |item: &&Item<'_>| {
        item.seen
            .source
            .is_some_and(|it| it.first_record > order.first_record && it.label.resource != order.label.resource)
    };
    review.cargo().private().find(is_fetched).map(Item::describe)
}
