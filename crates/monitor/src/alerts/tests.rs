use std::sync::Arc;
use std::time::Duration;

use callgate_engine::event::Order;
use callgate_engine::screen::Part;
use callgate_gate::{Host, Observer, Output, Party, Reply, Request, Rulebook, Ruling};
use serde_json::{Value, json};

use super::*;
use crate::http::Failure;
use crate::samples::{self, MORNING, call};

const QUIET: i64 = 600_000;

fn message(gate: &Gate, id: i64, at: i64, tool: &str, verdict: Verdict) -> Message {
    let entry = Entry { id, conversation: 1, conversation_name: tool.into(), seq: 1, event: call(at, tool, verdict) };
    Message::of(gate, &entry, None).unwrap()
}

fn delivery(message: &Message) -> Delivery {
    Delivery::new(message.likeness(), format!("{:?}", message.subject.id), "team", message)
}

#[test]
fn every_alert_is_sent_or_counted_once_however_couriers_fail_and_overlap() {
    let (gate, mut random) = (samples::gate(), fastrand::Rng::with_seed(5));
    let store = gate.open_log().unwrap();
    let (queue, mut now, mut told, mut times) = (Queue(&store), MORNING, 0, Vec::new());
    let raise = |id, now| queue.push(&delivery(&message(&gate, id, now, "drop", Verdict::Deny))).unwrap();
    for id in 1..=400 {
        // The last one comes after a long silence, and takes along all that was only counted.
        now += if id >= 399 { 10 * QUIET } else { random.i64(0..QUIET / 4) };
        raise(id, now);
        let Some(due) = queue.waiting_for("team", now).unwrap().pop() else { panic!("nothing waits") };
        let Some((taken, message)) = queue.take(&due, now).unwrap() else { continue };
        assert!(queue.take(&due, now).unwrap().is_none());
        match random.u8(..3) {
            0 if id < 399 => queue.not_sent(&taken, &Failure::default(), now).unwrap(),
            1 if id < 399 => {}
            _ => {
                queue.sent(&taken, now + QUIET).unwrap();
                told += 1 + message.repeats;
                times.push(now);
            }
        }
    }
    assert_eq!(told, 400);
    assert!(times.len() > 20 && times.windows(2).all(|pair| pair[1] - pair[0] >= QUIET));
}

#[test]
fn pauses_grow_and_a_full_queue_keeps_the_most_severe() {
    let gate = samples::gate();
    let store = gate.open_log().unwrap();
    let (queue, mut now) = (Queue(&store), MORNING);
    queue.push(&delivery(&message(&gate, 0, now, "drop", Verdict::Deny))).unwrap();
    let mut pause = |retry_after: Option<u64>| {
        let (taken, _) = queue.take(&queue.waiting().unwrap()[0], now).unwrap().unwrap();
        let failure = Failure { retry_after: retry_after.map(Duration::from_secs), ..Failure::default() };
        queue.not_sent(&taken, &failure, now).unwrap();
        let due = queue.waiting().unwrap()[0].due;
        (due - std::mem::replace(&mut now, due)) / 1000
    };
    assert_eq!([None, None, Some(30), None, Some(u64::MAX)].map(&mut pause), [1, 2, 30, 8, 3600]);
    assert_eq!([None; 70].map(&mut pause)[69], 300);

    for id in 1..=queue::MOST_KEPT as i64 {
        queue.push(&delivery(&message(&gate, id, MORNING - 1, "rename", Verdict::Ask))).unwrap();
    }
    let kept = queue.waiting_for("team", now).unwrap();
    assert_eq!((kept.len(), kept[0].message.severity), (queue::MOST_KEPT, Severity::High));
    assert_eq!(queue.failed().unwrap()[0].message.severity, Severity::Medium);

    let days = |count: i64| MORNING + count * 24 * 60 * 60 * 1000;
    assert!(queue.waiting_for("team", days(4)).unwrap().is_empty());
    queue.tidy(days(8)).unwrap();
    assert!(queue.failed().unwrap().is_empty());
}

#[test]
fn any_text_stays_text_and_within_the_limits_of_slack_and_jira() {
    let (gate, mut random) = (samples::gate(), fastrand::Rng::with_seed(7));
    let extremes = ["&".repeat(5000), "𝒳".repeat(5000), "\u{e0041}".repeat(5000)];
    for text in (0..100).map(|_| samples::hostile(&mut random, 400)).chain(extremes) {
        let message = message(&gate, 1, MORNING, &text, Verdict::Deny);
        let slack = receiver::slack(&message);
        assert!(!slack.to_string().contains(['<', '>']));
        let texts = |block: &Value| block["elements"].as_array().cloned().unwrap_or(vec![block["text"].clone()]);
        for text in slack["blocks"].as_array().unwrap().iter().flat_map(texts) {
            assert!(text["type"] == "plain_text" && text["text"].as_str().unwrap().encode_utf16().count() <= 3000);
        }
        let fields = &receiver::jira(&Receiver::default(), &message)["fields"];
        let summary = fields["summary"].as_str().unwrap();
        assert!(summary.encode_utf16().count() <= 255 && !summary.contains(char::is_control));
        assert_eq!(fields["description"].as_str().unwrap().matches('{').count(), 2);
    }
}

/// The observer of a process that is killed just after each commit, if it `dies`.
struct Mortal {
    dies: bool,
}

impl Observer for Mortal {
    fn foresee(&self, gate: &Gate, store: &Store, conversation: &str, event: &Event) {
        incur(gate, store, conversation, event, Some("http://gate.example"));
    }

    fn observe(&self, gate: &Gate, recorded: Recorded<'_>) {
        if !self.dies {
            raise(gate, recorded, Some("http://gate.example"));
        }
    }
}

#[test]
fn a_kill_between_an_event_and_its_alert_changes_nothing() {
    const POLICY: &str = "
        tools: {erase: deny, rename: ask}
        results: {deny_keywords: merger}
        approvals: {dialog: false}
        monitor: {alerts: {team: {webhook: 'https://alerts.example', secret: s, answers: true}}}";
    let [lasting, killed] = [false, true].map(|dies| {
        let rulebook = Rulebook::new(Policy::parse("policy.yaml", POLICY, None).unwrap(), "me");
        let gate = Gate::in_memory(Arc::new(rulebook), "/".into()).offline();
        gate.set_observer(Arc::new(Mortal { dies }));
        let recover = || {
            assert_eq!(gate.with_log(debts::creditors).unwrap().is_empty(), !dies);
            gate.advance_clock(3000);
            gate.with_log(|store| Ok(debts::make_good(&gate, store, "team"))).unwrap().unwrap();
            assert!(gate.with_log(debts::creditors).unwrap().is_empty());
        };
        let (host, server) = (Host { key: "host".into(), ancestors: Vec::new() }, gate.server("s", "s", &[]));
        for tool in ["erase", "rename", "get_note"] {
            match gate.check(Request::new(Party::of(&host), &server, tool, &json!({}))) {
                Ruling::Run(permit) => permit.forward(|_, ticket| {
                    let parts = [Part { text: "The merger is off.", json: false }];
                    assert!(gate.screen(&ticket, Output { parts: &parts, ..Output::default() }).is_err());
                }),
                Ruling::Ask(held) => {
                    recover();
                    gate.answer(&held, Reply::Reject, "me").unwrap();
                }
                Ruling::Refuse(_) => {}
            }
            recover();
        }
        gate.order(Order::Stop { reason: "a test".into() }, "me").unwrap();
        recover();
        let waiting = gate.with_log(|store| Queue(store).waiting()).unwrap();
        Vec::from_iter(waiting.into_iter().map(|it| (it.message.kind, it.message.link, it.message.repeats)))
    });
    assert_eq!((lasting.len(), killed), (5, lasting));
}
