//! What holds on both databases.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use callgate_engine::{Charge, Meter};
use callgate_policy::Verdict;
use serde_json::json;

use super::*;
use crate::activity::HOUR;

/// Opens a connection to one log.
type Open = Box<dyn Fn() -> Store + Sync>;
/// Makes a new log.
type New = fn() -> Open;

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[test] fn $test() { super::$test(super::sqlite) })*
        }
        #[cfg(feature = "postgres")]
        mod on_postgres {
            $(#[test] fn $test() { super::$test(super::postgres) })*
        }
    };
}

on_both!(
    racing_writers_never_overspend_or_fork_a_chain,
    each_kind_of_tampering_is_found,
    erasure_leaves_a_tombstone_and_ends_the_chain,
    retention_takes_only_what_is_old,
    a_follower_sees_each_event_of_racing_writers_once,
    racing_changes_to_a_record_all_count,
    pins_wait_until_they_are_accepted,
    searches_and_counts_agree_with_reading_everything,
);

fn sqlite() -> Open {
    let folder = tempfile::tempdir().unwrap();
    Box::new(move || Store::open(&folder.path().join("log.db"), &key()).unwrap())
}

#[cfg(feature = "postgres")]
fn postgres() -> Open {
    let url = server::Server::shared().database();
    Box::new(move || Store::connect(&url, &key()).unwrap())
}

fn found(store: &Store, filter: &Filter) -> Vec<Entry> {
    let mut found = Vec::new();
    let keep = |entry| {
        found.push(entry);
        ControlFlow::Continue(())
    };
    store.walk(filter, keep).unwrap();
    found
}

fn racing_writers_never_overspend_or_fork_a_chain(new: New) {
    let open = new();
    let meter = Meter { name: "calls".into(), since: 0 };
    let charge = Charge { meter: meter.clone(), amount: 1.0, booked_at: 1, limit: Some(100.0) };
    // One conversation's writers may spend everything before the others start, so each has an event already.
    let store = open();
    ["a", "b"].into_iter().for_each(|name| _ = write(&store, name, 1));
    thread::scope(|scope| {
        for name in ["a", "a", "b", "b"] {
            scope.spawn(|| {
                let store = open();
                let mut chain = write(&store, name, 0);
                while store.spent(&meter).unwrap() < 100.0 {
                    store.follow(&mut chain, |_| ()).unwrap();
                    store.append(&mut chain, &event(name), std::slice::from_ref(&charge)).unwrap();
                }
            });
        }
    });
    let report = store.verify().unwrap();
    assert_eq!((report.events, report.conversations, report.problems), (102, 2, vec![]));
    assert_eq!(store.spent(&meter).unwrap(), 100.0);
}

fn each_kind_of_tampering_is_found(new: New) {
    for tampering in [
        "UPDATE events SET body = replace(body, 'first', 'other') WHERE id = 2",
        "UPDATE events SET prints = hash WHERE id = 2",
        "UPDATE events SET at = 5 WHERE id = 3",
        "UPDATE events SET flagged = TRUE WHERE id = 3",
        "DELETE FROM events WHERE id = 2",
        "DELETE FROM events WHERE id = 3",
        "DELETE FROM events WHERE id <= 3",
        "DELETE FROM events WHERE id <= 3; DELETE FROM conversations WHERE id = 3",
        "UPDATE conversations SET erased = TRUE WHERE id = 3",
    ] {
        let store = new()();
        write(&store, "first", 3);
        write(&store, "second", 3);
        assert_eq!(store.verify().unwrap().problems, [""; 0]);
        for statement in tampering.split(';') {
            store.database.execute(statement, &[]).unwrap();
        }
        assert_ne!(store.verify().unwrap().problems, [""; 0], "{tampering}");
    }
}

fn erasure_leaves_a_tombstone_and_ends_the_chain(new: New) {
    let open = new();
    let store = open();
    write(&store, "staying", 2);
    let mut live = write(&store, "going", 300);
    store.bind("host", "named", "going", 1).unwrap();
    store.erase(store.conversation_page(None, 1).unwrap(), "asked", 2000).unwrap();

    let report = store.verify().unwrap();
    assert_eq!((report.events, report.conversations, report.erased_conversations), (3, 1, 1));
    assert_eq!((report.problems, store.bound("host", "named").unwrap()), (vec![], vec![]));
    assert_eq!(store.append(&mut live, &event("late"), &[]).unwrap(), Appended::Gone);
    let again = write(&store, "going", 0).conversation;
    assert!(matches!(store.entry_at(again, 1).unwrap().unwrap().event.body, Body::Forgotten { .. }));
}

fn retention_takes_only_what_is_old(new: New) {
    let (open, day) = (new(), 24 * HOUR);
    let store = open();
    write(&store, "old", 1);
    let mut recent = write(&store, "recent", 1);
    store.append(&mut recent, &Event { at: 50 * day, ..event("") }, &[]).unwrap();
    store.append(&mut recent, &Event { at: day, ..event("") }, &[]).unwrap();
    store.apply_retention(90, 100 * day).unwrap();
    let rows: Vec<_> = store.conversations().unwrap().into_iter().map(|row| (row.name, row.events)).collect();
    assert_eq!(rows, [("recent".into(), 3)]);

    // The clock is wrong for a moment. Later, it stays ahead.
    for (today, left) in [(5000, 1), (100, 1), (101, 1), (400, 1), (401, 0)] {
        store.apply_retention(90, today * day).unwrap();
        assert_eq!(store.conversations().unwrap().len(), left, "on day {today}");
    }
}

fn a_follower_sees_each_event_of_racing_writers_once(new: New) {
    let (open, is_done) = (new(), AtomicBool::new(false));
    let follow = || {
        let (store, mut cursor, mut seen) = (open(), 0, Vec::new());
        loop {
            let is_last = is_done.load(Ordering::SeqCst);
            let note = |entry: Entry| {
                seen.push(entry.id);
                ControlFlow::Continue(())
            };
            store.tail(&mut cursor, &Filter::default(), note).unwrap();
            if is_last {
                return seen;
            }
        }
    };
    // A charge makes a transaction of several steps, in which an id can be overtaken.
    let spend = |name: &str| {
        let (store, meter) = (open(), Meter { name: name.into(), since: 0 });
        let (mut chain, charges) = (write(&store, name, 0), [Charge { meter, amount: 1.0, booked_at: 1, limit: None }]);
        (0..100).for_each(|_| _ = store.append(&mut chain, &event(name), &charges).unwrap());
    };
    let seen = thread::scope(|scope| {
        let follower = scope.spawn(follow);
        ["a", "b", "c", "d"].map(|name| scope.spawn(move || spend(name))).into_iter().for_each(|it| it.join().unwrap());
        is_done.store(true, Ordering::SeqCst);
        follower.join().unwrap()
    });
    assert_eq!(seen, Vec::from_iter(1..=400));
}

fn racing_changes_to_a_record_all_count(new: New) {
    let open = new();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let store = open();
                (0..25).for_each(|_| store.update_record("count", "b", |old| Some(old.unwrap_or(0) + 1)).unwrap());
            });
        }
    });
    let store = open();
    store.update_record("count", "a", |_| Some(7)).unwrap();
    assert_eq!(store.records("count").unwrap(), [("a".into(), 7), ("b".into(), 100)]);
    store.update_record::<u32>("count", "a", |_| None).unwrap();
    assert_eq!(store.record::<u32>("count", "a").unwrap(), None);
}

fn pins_wait_until_they_are_accepted(new: New) {
    let open = new();
    let store = open();
    let pin = |digest: &str, accepted| Pin {
        identity: "one".into(),
        server: "mail".into(),
        item: Pin::tool_item("send"),
        digest: digest.into(),
        accepted,
        seen: 5,
        content: json!({"description": "what's ?1 \u{0}"}),
        findings: Vec::new(),
    };
    store.save_pins(&[pin("first", true), pin("second", false)]).unwrap();
    store.save_pins(&[pin("third", false)]).unwrap();
    assert_eq!(store.waiting_pins().unwrap(), [pin("third", false)]);
    store.accept_pins(&store.waiting_pins().unwrap()).unwrap();
    store.dismiss_pins(&[pin("third", false)]).unwrap();
    assert_eq!(store.pins(None).unwrap(), [pin("first", true), pin("third", true)]);
    assert_eq!(store.foreign_tools("two", "chat").unwrap(), ["send"]);
    assert_eq!(store.foreign_tools("one", "mail").unwrap(), [""; 0]);
}

fn searches_and_counts_agree_with_reading_everything(new: New) {
    const VERDICTS: [Verdict; 3] = [Verdict::Allow, Verdict::Ask, Verdict::Deny];
    let (open, mut rng) = (new(), fastrand::Rng::with_seed(3));
    let store = open();
    let mut chains = ["a", "b", "c"].map(|name| write(&store, name, 0));
    let name = |rng: &mut fastrand::Rng| ["x", "x", "y", "z"][rng.usize(..4)].to_string();
    let events = (0..2300).map(|index| {
        let findings =
            Vec::from_iter(rng.bool().then(|| json!({"rule": name(&mut rng), "verdict": "ask", "message": ""})));
        let call = json!({
            "event": "call", "server": name(&mut rng), "tool": name(&mut rng), "user": name(&mut rng),
            "tier": "read-internal", "effect": "read", "arguments": {}, "digest": index.to_string(),
            "verdict": VERDICTS[rng.usize(..3)], "findings": findings, "micros": rng.u32(1..5000),
        });
        // Clocks differ and jump.
        let at = index * HOUR / 200 + rng.i64(-HOUR..HOUR);
        (rng.usize(..3), Event { at, body: serde_json::from_value(call).unwrap(), prints: vec![9] })
    });
    for (chain, event) in events {
        store.append(&mut chains[chain], &event, &[]).unwrap();
    }
    let all = found(&store, &Filter { prints: true, ..Filter::default() });
    assert!(all.len() == 2300 && all.iter().all(|entry| entry.event.prints == [9]));

    for _ in 0..60 {
        let mut maybe = || (rng.u8(..4) == 0).then(|| rng.fork());
        let filter = Filter {
            after: maybe().map_or(0, |mut rng| rng.i64(0..2300)),
            before: maybe().map(|mut rng| rng.i64(0..2400)),
            conversation: maybe().map(|mut rng| rng.i64(3..6)),
            since: maybe().map(|mut rng| rng.i64(0..12 * HOUR)),
            until: maybe().map(|mut rng| rng.i64(0..12 * HOUR)),
            flagged: maybe().is_some(),
            server: maybe().as_mut().map(name),
            tool: maybe().as_mut().map(name),
            user: maybe().as_mut().map(name),
            rule: maybe().as_mut().map(name),
            verdict: maybe().map(|mut rng| VERDICTS[rng.usize(..3)]),
            containing: maybe().map(|_| r#""digest":"1"#.into()),
            newest_first: maybe().is_some(),
            prints: false,
        };
        let mut expected: Vec<_> = all.iter().filter(|entry| admits(&filter, entry)).map(|entry| entry.id).collect();
        if filter.newest_first {
            expected.reverse();
        }
        assert_eq!(Vec::from_iter(found(&store, &filter).iter().map(|entry| entry.id)), expected, "{filter:?}");
    }
    assert_eq!(store.indexed().unwrap(), 2048);

    let hours = store.activity(9 * HOUR + 1, 11 * HOUR).unwrap();
    let within = found(&store, &Filter { since: Some(9 * HOUR), until: Some(11 * HOUR), ..Filter::default() });
    assert_eq!(Vec::from_iter(hours.iter().map(|hour| hour.start)), [9 * HOUR, 10 * HOUR]);
    assert_eq!(hours.iter().flat_map(|hour| hour.calls.values()).sum::<u64>(), within.len() as u64);
    assert_eq!(hours.iter().flat_map(|hour| hour.delays.values()).sum::<u64>(), within.len() as u64);
    let findings = within.iter().map(|entry| entry.event.body.findings().len() as u64).sum::<u64>();
    assert_eq!(hours.iter().flat_map(|hour| hour.findings.values()).sum::<u64>(), findings);
}

fn admits(filter: &Filter, entry: &Entry) -> bool {
    let Event { at, body: Body::Call(call), .. } = &entry.event else { return false };
    let names = [(&filter.server, &call.server), (&filter.tool, &call.tool), (&filter.user, &call.user)];
    (filter.after + 1..filter.before.unwrap_or(i64::MAX)).contains(&entry.id)
        && (filter.since.unwrap_or(i64::MIN)..filter.until.unwrap_or(i64::MAX)).contains(at)
        && filter.conversation.is_none_or(|id| id == entry.conversation)
        && names.iter().all(|(wanted, name)| wanted.as_ref().is_none_or(|wanted| wanted == *name))
        && filter.verdict.is_none_or(|verdict| verdict == call.verdict)
        && filter.rule.as_ref().is_none_or(|rule| call.findings.iter().any(|finding| finding.rule == *rule))
        && (!filter.flagged || !call.findings.is_empty())
        && (filter.containing.is_none() || call.digest.starts_with('1'))
}
