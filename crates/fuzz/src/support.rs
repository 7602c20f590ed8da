//! What several checks need.

use std::sync::{Arc, LazyLock};

use callgate_gate::{Gate, Rulebook};
use callgate_policy::Policy;
use tokio::runtime::{Builder, Runtime};

/// A gate in memory, which looks up no name and shows no dialog.
pub fn gate() -> Gate {
    static RULEBOOK: LazyLock<Arc<Rulebook>> = LazyLock::new(|| {
        let policy = "approvals: {dialog: false}\ntools: {forbidden: deny, delete_event: {rate: 2/minute}}";
        Arc::new(Rulebook::new(Policy::parse("policy.yaml", policy, None).unwrap(), "ada"))
    });
    Gate::in_memory(RULEBOOK.clone(), "/project".into()).offline()
}

/// Tasks can be given to it, and none ever runs.
pub fn idle_runtime() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}
