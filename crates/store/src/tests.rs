use callgate_engine::event::Body;
use callgate_engine::{Charge, Meter};

use super::*;

fn open(folder: &tempfile::TempDir) -> Store {
    Store::open(&folder.path().join("log.db"), &Key::new([7; 32])).unwrap()
}

fn event(cause: &str) -> Event {
    Event { at: 1000, body: Body::Malformed { cause: cause.into() }, prints: vec![1, 2, 3] }
}

fn write(store: &Store, name: &str, count: usize) -> Chain {
    let mut chain = Chain::start(store.open_conversation(name, "ada", 0).unwrap());
    store.follow(&mut chain, |_| ()).unwrap();
    for _ in 0..count {
        assert!(matches!(store.append(&mut chain, &event(name), &[]).unwrap(), Appended::Done(_)));
    }
    chain
}

#[test]
fn racing_writers_never_overspend_or_fork_a_chain() {
    let folder = tempfile::tempdir().unwrap();
    let meter = Meter { name: "calls".into(), since: 0 };
    let charge = Charge { meter: meter.clone(), amount: 1.0, booked_at: 1, limit: Some(100.0) };
    std::thread::scope(|scope| {
        for name in ["a", "a", "b", "b"] {
            scope.spawn(|| {
                let store = open(&folder);
                let mut chain = write(&store, name, 0);
                while store.spent(&meter).unwrap() < 100.0 {
                    store.follow(&mut chain, |_| ()).unwrap();
                    store.append(&mut chain, &event(name), std::slice::from_ref(&charge)).unwrap();
                }
            });
        }
    });
    let store = open(&folder);
    let report = store.verify().unwrap();
    assert_eq!((report.events, store.spent(&meter).unwrap(), report.problems), (100, 100.0, vec![]));
}

#[test]
fn queued_and_appended_events_of_racing_writers_form_one_chain() {
    let folder = tempfile::tempdir().unwrap();
    let queued: usize = std::thread::scope(|scope| {
        let writer = |seed| {
            let (store, mut rng) = (open(&folder), fastrand::Rng::with_seed(seed));
            let (mut chain, mut written, mut queued) = (write(&store, "shared", 0), 0, 0);
            while written < 300 {
                if store.others_wrote().unwrap() {
                    store.follow(&mut chain, |_| ()).unwrap();
                }
                let is_queued = rng.u8(..4) > 0 && store.enqueue(&mut chain, &event("queued")).unwrap();
                queued += usize::from(is_queued);
                written +=
                    u32::from(is_queued || store.append(&mut chain, &event(""), &[]).unwrap() != Appended::Outrun);
            }
            queued
        };
        [1, 2, 3].map(|seed| scope.spawn(move || writer(seed))).into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    let report = open(&folder).verify().unwrap();
    assert_eq!((report.events, report.problems), (900, vec![]));
    assert!(queued > 0);
}

#[test]
fn a_queue_that_was_moved_before_a_kill_or_is_torn_does_no_harm() {
    let folder = tempfile::tempdir().unwrap();
    let (store, file) = (open(&folder), folder.path().join("log.db-queue"));
    let mut chain = write(&store, "a", 1);
    store.others_wrote().unwrap();
    assert!(["first", "second"].iter().all(|cause| store.enqueue(&mut chain, &event(cause)).unwrap()));
    let queue = std::fs::read(&file).unwrap();
    for (content, events) in [(&queue[..queue.len() - 25], 2), (&queue, 3), (&queue, 3), (&[0x7f; 99], 3)] {
        std::fs::write(&file, content).unwrap();
        let report = open(&folder).verify().unwrap();
        assert_eq!((report.events, report.problems), (events, vec![]));
    }
}

#[test]
fn each_kind_of_tampering_is_found() {
    for tampering in [
        "UPDATE events SET body = replace(body, 'first', 'other') WHERE id = 2",
        "UPDATE events SET prints = x'00' WHERE id = 2",
        "UPDATE events SET at = 5 WHERE id = 3",
        "UPDATE events SET flagged = 1 WHERE id = 3",
        "DELETE FROM events WHERE id = 2",
        "DELETE FROM events WHERE id = 3",
        "DELETE FROM events WHERE id <= 3",
        "UPDATE conversations SET erased = 1 WHERE id = 3",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let store = open(&folder);
        write(&store, "first", 3);
        write(&store, "second", 3);
        assert_eq!(store.verify().unwrap().problems, [""; 0]);
        store.connection.execute_batch(tampering).unwrap();
        assert_ne!(store.verify().unwrap().problems, [""; 0], "{tampering}");
    }
}

#[test]
fn erasure_leaves_a_valid_log_and_no_trace_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder);
    write(&store, "staying", 2);
    let mut live = write(&store, "private-matter", 200);
    store.others_wrote().unwrap();
    assert!(store.enqueue(&mut live, &event("private-matter")).unwrap());
    store.erase(store.conversations().unwrap().split_off(1), "asked", 2000).unwrap();

    let report = store.verify().unwrap();
    assert_eq!((report.conversations, report.erased_conversations, report.problems), (1, 1, vec![]));
    for file in std::fs::read_dir(folder.path()).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains("private-matter"));
    }
    assert_eq!(store.append(&mut live, &event("late"), &[]).unwrap(), Appended::Gone);
    let again = write(&store, "private-matter", 0).conversation;
    assert!(matches!(store.entry_at(again, 1).unwrap().unwrap().event.body, Body::Forgotten { .. }));
}

#[test]
fn retention_takes_only_what_is_old() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder);
    let day = 86_400_000;
    write(&store, "old", 1);
    let mut recent = write(&store, "recent", 1);
    store.append(&mut recent, &Event { at: 50 * day, ..event("") }, &[]).unwrap();
    store.apply_retention(90, 100 * day).unwrap();
    let names: Vec<_> = store.conversations().unwrap().into_iter().map(|row| row.name).collect();
    assert_eq!(names, ["recent"]);
}

#[test]
fn a_snapshot_gives_the_same_state_as_the_events() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder);
    let start = write(&store, "a", 10);
    let id = start.conversation;
    store.save_snapshot(&start, &store.load(id).unwrap().0).unwrap();
    let end = write(&store, "a", 3);
    let (cached, chain, folded) = store.load(id).unwrap();
    assert_eq!((chain, folded), (end, 3));
    let file = store.snapshot_file(id).unwrap();
    let mut damaged = std::fs::read(&file).unwrap();
    damaged[33] ^= 2;
    std::fs::write(&file, damaged).unwrap();
    let (rebuilt, _, folded) = store.load(id).unwrap();
    assert_eq!((rebuilt.to_snapshot(), folded), (cached.to_snapshot(), 13));
    store.erase(store.conversations().unwrap(), "asked", 2000).unwrap();
    assert!(!file.exists());
}

#[test]
fn another_key_or_a_newer_format_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let (store, path) = (open(&folder), folder.path().join("log.db"));
    assert!(matches!(Store::open(&path, &Key::new([8; 32])), Err(StoreError::OtherKey)));
    store.connection.execute_batch("PRAGMA user_version = 99").unwrap();
    assert!(matches!(Store::open(&path, &store.key), Err(StoreError::Newer(99))));
}
