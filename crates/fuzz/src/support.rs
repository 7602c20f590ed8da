//! What several checks need.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{fs, thread};

use callgate_gate::{Gate, Home, Options, Rulebook};
use callgate_policy::Policy;
use ring::digest::{SHA256, digest};
use tokio::runtime::{Builder, Runtime};

pub const POLICY: &str = "approvals: {dialog: false}\ntools: {forbidden: deny, delete_event: {rate: 2/minute}}";

/// A gate in memory, which looks up no name and shows no dialog.
pub fn gate() -> Gate {
    static RULEBOOK: LazyLock<Arc<Rulebook>> = LazyLock::new(|| rulebook(POLICY));
    Gate::in_memory(RULEBOOK.clone(), "/project".into()).offline()
}

/// The same for a gateway with little room, whose callers are the approver `ada`, `bob` and `service`.
pub fn gate_with_keys() -> Gate {
    static RULEBOOK: LazyLock<Arc<Rulebook>> = LazyLock::new(|| {
        let keys = ["ada", "bob", "service"].map(|name| {
            let hash = digest(&SHA256, key_of(name).as_bytes());
            let hash = String::from_iter(hash.as_ref().iter().map(|byte| format!("{byte:02x}")));
            format!("{name}: {{hash: 'sha256:{hash}'}}")
        });
        rulebook(&format!(
            "{POLICY}\nauth: {{keys: {{{}}}, approvers: {{users: ada}}, services: {{users: service}}}}\n\
             serve: {{max_sessions_per_caller: 3, max_sessions: 5, max_processes: 6, idle_seconds: 100}}\n\
             limits: {{calls_in_flight: 8}}",
            keys.join(", ")
        ))
    });
    Gate::in_memory(RULEBOOK.clone(), "/project".into()).offline()
}

pub fn key_of(caller: &str) -> String {
    format!("hush-key-of-{caller}")
}

/// A gate that keeps its state in `folder`.
pub fn gate_in(folder: &Path, policy: &str) -> Gate {
    let (home, directory, user) = (Home::at(folder), "/project".into(), "ada".into());
    fs::write(home.policy(), policy).unwrap();
    let options = Options { home, policy: None, environment: None, directory, user, notify: Box::new(|_| ()) };
    Gate::open(options).unwrap().offline()
}

pub fn rulebook(policy: &str) -> Arc<Rulebook> {
    Arc::new(Rulebook::new(Policy::parse("policy.yaml", policy, None).unwrap(), "ada"))
}

/// Tasks can be given to it, and none ever runs.
pub fn idle_runtime() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

/// Its tasks run and its clock moves only within [`pass`].
pub fn paused_runtime() -> Runtime {
    Builder::new_current_thread().enable_all().start_paused(true).build().unwrap()
}

/// Returns once `time` has passed on the runtime's clock, which leaps whenever all tasks wait.
pub fn pass(runtime: &Runtime, time: Duration) {
    runtime.block_on(async { tokio::time::sleep(time).await });
}

/// Waits for what threads of their own bring about.
pub fn eventually(fault: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(30), "{fault}");
        thread::sleep((start.elapsed() / 4).min(Duration::from_millis(100)));
    }
}
