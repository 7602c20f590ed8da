//! Alerts: from an event to the queue, and from there to Slack, Jira or a webhook.

mod courier;
mod debts;
mod message;
mod queue;
mod receiver;
#[cfg(test)]
mod tests;

use callgate_engine::event::{Answer, Body, Seq};
use callgate_engine::{Event, Stop};
use callgate_gate::{Gate, Held, Recorded, Result};
use callgate_policy::settings::monitor::Receiver;
use callgate_policy::{Policy, Verdict};
use callgate_store::{ConversationId, Entry, Store};

pub use courier::deliver_due;
pub(crate) use courier::{Couriers, any_waits, deliver_until_empty};
pub(crate) use debts::incur;
pub use message::Message;
use queue::Awaited;
pub use queue::{Delivery, Queue};

use crate::events::{self, Severity};

const SELF_TEST_TIME: i64 = 2 * 60 * 1000;

/// Queues what the event calls for, before the agent hears of it. Returns whether there is news to send.
///
/// `origin` is where this process serves the console, if it does.
pub(crate) fn raise(gate: &Gate, recorded: Recorded<'_>, origin: Option<&str>) -> bool {
    let queued = concerned(gate, recorded.store, recorded.conversation, recorded.event).and_then(|receivers| {
        if receivers.is_empty() {
            return Ok(false);
        }
        let is_new = queue(gate, recorded, origin)?;
        debts::strike_out(recorded).map(|()| is_new)
    });
    queued.unwrap_or_else(|error| {
        gate.notify(&format!("an alert could not be queued yet, because {error}"));
        false
    })
}

/// Sends a made-up alert straight to `receiver`. The error says why it did not arrive.
pub fn send_test(gate: &Gate, receiver: &Receiver) -> std::result::Result<(), String> {
    let message = Message::new("test", Severity::Low, "This is a test. No call was held.".into(), gate.now());
    receiver::send(gate, receiver, &format!("msg_test_{}", message.at), &message).map_err(|failure| failure.cause)
}

/// Keeps a self-test from alerting anyone: for a few minutes, no conversation whose name starts with `prefix` does.
pub fn mute(gate: &Gate, prefix: &str) -> Result<()> {
    gate.with_log(|store| Queue(store).mute(prefix, gate.now() + SELF_TEST_TIME))
}

/// The receivers that may hear of `event`, or of the answer to it.
fn concerned(gate: &Gate, store: &Store, conversation: &str, event: &Event) -> Result<Vec<String>> {
    let is_question = match &event.body {
        // The stop itself has been told.
        Body::Call(call) if Stop::refused(call) => return Ok(Vec::new()),
        Body::Answer(answer) => {
            let awaited = Queue(store).awaited(&question_key(gate, conversation, answer.question)?)?;
            return Ok(awaited.map(|awaited| [awaited.answers, awaited.rejection].concat()).unwrap_or_default());
        }
        body => matches!(body, Body::Call(call) if call.verdict == Verdict::Ask),
    };
    let Some(severity) = events::severity(&event.body) else { return Ok(Vec::new()) };
    let policy = gate.policy();
    let receivers =
        policy.settings.monitor.alerts.iter().filter(|(_, receiver)| is_question || receiver.wants(severity));
    Ok(receivers.map(|(name, _)| name.clone()).collect())
}

fn queue(gate: &Gate, recorded: Recorded<'_>, origin: Option<&str>) -> Result<bool> {
    match &recorded.event.body {
        Body::Answer(answer) => queue_answer(gate, recorded, answer),
        body => events::severity(body).map_or(Ok(false), |severity| queue_alert(gate, recorded, severity, origin)),
    }
}

fn queue_alert(gate: &Gate, recorded: Recorded<'_>, severity: Severity, origin: Option<&str>) -> Result<bool> {
    let policy = gate.policy();
    let receivers = &policy.settings.monitor.alerts;
    let question = match &recorded.event.body {
        Body::Call(call) if call.verdict == Verdict::Ask => Some(call),
        _ => None,
    };
    if Queue(recorded.store).is_muted(recorded.conversation, recorded.event.at)? {
        return Ok(false);
    }
    let Some(entry) = entry_at(recorded, recorded.seq)? else { return Ok(false) };
    let call = match &entry.event.body {
        Body::Call(call) => Some(call.clone()),
        Body::Result(result) => {
            let call = result.call.map(|seq| entry_at(recorded, seq)).transpose()?.flatten();
            call.and_then(Held::of).map(|held| held.call)
        }
        _ => None,
    };
    let Some(message) = Message::of(gate, &entry, call.as_ref()) else { return Ok(false) };
    let link = link(&policy, origin).map(|link| link.replace("{id}", &entry.id.to_string()));
    let message = Message { link, ..message };

    let caller = call.as_ref().map(|call| call.service.as_deref().unwrap_or(&call.user));
    let names = |wanted: &dyn Fn(&Receiver) -> bool| -> Vec<_> {
        let chosen = receivers.iter().filter(|(_, receiver)| receiver.hears_of(caller) && wanted(receiver));
        chosen.map(|(name, _)| name.clone()).collect()
    };
    if let Some(call) = question {
        let awaited = Awaited {
            answers: names(&|receiver| receiver.answers),
            rejection: names(&|_| events::is_critical(call)),
            expires: entry.event.at + i64::from(call.expiry_seconds.unwrap_or_default()) * 1000,
            message: message.clone(),
        };
        if !awaited.answers.is_empty() || !awaited.rejection.is_empty() {
            Queue(recorded.store).await_answer(&question_key(gate, recorded.conversation, recorded.seq)?, &awaited)?;
        }
    }
    push(gate, recorded, &names(&|receiver| receiver.wants(severity)), &message)
}

/// The receivers were chosen when the question was asked: whoever answers may not have that policy.
fn queue_answer(gate: &Gate, recorded: Recorded<'_>, answer: &Answer) -> Result<bool> {
    let awaited = Queue(recorded.store).awaited(&question_key(gate, recorded.conversation, answer.question)?)?;
    let Some(Awaited { answers, rejection, message, .. }) = awaited else { return Ok(false) };
    let message = message.answered(gate, answer, recorded.event.at);
    let is_told = push(gate, recorded, &answers, &message)?;
    let refusal = Message { kind: "call.refused".into(), severity: Severity::Critical, ..message };
    Ok(!answer.approved && push(gate, recorded, &rejection, &refusal)? || is_told)
}

fn push(gate: &Gate, recorded: Recorded<'_>, receivers: &[String], message: &Message) -> Result<bool> {
    let (key, mut is_new) = (gate.key()?, false);
    for receiver in receivers {
        let likeness = format!("{receiver:?} {}", message.likeness());
        let name = |text: &str| key.hash("alert", text.as_bytes()).to_hex()[..32].to_owned();
        let own = format!("{likeness} {:?} {}", message.subject.id, message.at);
        let is_quiet = gate.policy().settings.monitor.quiet_seconds > 0;
        let place = name(if is_quiet { &likeness } else { &own });
        is_new |=
            Queue(recorded.store).push(&Delivery::new(place, format!("msg_{}", name(&own)), receiver, message))?;
    }
    Ok(is_new)
}

fn link(policy: &Policy, origin: Option<&str>) -> Option<String> {
    let console = |base: &str| format!("{}/console/decisions/{{id}}", base.trim_end_matches('/'));
    policy
        .settings
        .monitor
        .link
        .clone()
        .or_else(|| policy.settings.auth.url.as_ref().map(|url| url.0.as_str()).or(origin).map(console))
}

fn question_key(gate: &Gate, conversation: &str, question: Seq) -> Result<String> {
    Ok(gate.key()?.hash("question", format!("{question} {conversation}").as_bytes()).to_string())
}

/// An event of the same conversation, with its id.
pub(crate) fn entry_at(recorded: Recorded<'_>, seq: Seq) -> callgate_store::Result<Option<Entry>> {
    let conversation = conversation_of(recorded.store, recorded.conversation, recorded.event)?;
    Ok(conversation.map(|conversation| recorded.store.entry_at(conversation, seq)).transpose()?.flatten())
}

fn conversation_of(store: &Store, name: &str, event: &Event) -> callgate_store::Result<Option<ConversationId>> {
    match event.body {
        Body::Order { .. } => Ok(Some(Store::ORDERS)),
        _ => store.find_conversation(name),
    }
}
