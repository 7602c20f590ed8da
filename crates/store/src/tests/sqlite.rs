//! What only a log in files has.

use super::*;

fn open(folder: &tempfile::TempDir) -> Store {
    Store::open(&folder.path().join("log.db"), &key()).unwrap()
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
                let is_queued = rng.u8(..4) > 0 && store.enqueue(&mut chain, &[&event("queued")]).unwrap();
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
    assert!(["first", "second"].iter().all(|cause| store.enqueue(&mut chain, &[&event(cause)]).unwrap()));
    let queue = std::fs::read(&file).unwrap();
    for (content, events) in [(&queue[..queue.len() - 25], 2), (&queue, 3), (&queue, 3), (&[0x7f; 99], 3)] {
        std::fs::write(&file, content).unwrap();
        let report = open(&folder).verify().unwrap();
        assert_eq!((report.events, report.problems), (events, vec![]));
    }
}

#[test]
fn erasure_leaves_a_valid_log_and_no_trace_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder);
    write(&store, "staying", 2);
    let mut live = write(&store, "private-matter", 200);
    store.others_wrote().unwrap();
    assert!(store.enqueue(&mut live, &[&event("private-matter")]).unwrap());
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
fn a_snapshot_gives_the_same_state_as_the_events() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(&folder);
    let start = write(&store, "a", 10);
    let id = start.conversation;
    store.save_snapshot(&start, &mut store.load(id).unwrap().0).unwrap();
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
    store.database.execute("PRAGMA user_version = 99", &[]).unwrap();
    assert!(matches!(Store::open(&path, &store.key), Err(StoreError::Newer(99))));
}

#[test]
fn in_memory_queued_and_appended_events_form_one_chain() {
    let (store, mut rng) = (Store::in_memory(&key()).unwrap(), fastrand::Rng::with_seed(5));
    let mut chain = write(&store, "a", 0);
    for _ in 0..2000 {
        match rng.u16(..400) {
            0 => assert!(matches!(store.append(&mut chain, &event(""), &[]).unwrap(), Appended::Done(_))),
            _ => assert!(store.enqueue(&mut chain, &[&event("queued")]).unwrap()),
        }
    }
    let report = store.verify().unwrap();
    assert_eq!((report.events, report.problems), (2000, vec![]));
}
