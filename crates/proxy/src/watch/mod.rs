//! What a local server really does: during its calls, and on a throwaway copy.

mod preview;
mod replica;

use callgate_engine::conduct::{Conduct, Deed, DeedKind};
use callgate_sandbox::{Span, Watch};
pub use preview::{effects_of, preview_command, preview_host_commands};
pub use replica::{Replica, ReplicaError};

use crate::credentials::Secrets;

/// The relay's view of the server's process.
#[derive(Default)]
pub struct Watcher {
    watch: Option<Watch>,
    pub(crate) secrets: Secrets,
}

/// A call that is being watched.
pub(crate) struct Watched {
    span: Span,
    before: Vec<Deed>,
}

impl Watcher {
    /// `credentials` are the variables and secrets that the server was given.
    pub fn new(watch: Option<Watch>, credentials: &[(String, String)]) -> Self {
        Self { watch, secrets: Secrets::new(credentials) }
    }

    /// The server has answered something other than a call. What it did for that is not the next call's doing.
    pub(crate) fn catch_up(&self) {
        self.watch.as_ref().map(Watch::catch_up);
    }

    pub(crate) fn begin(&self) -> Option<Watched> {
        let (span, before) = self.watch.as_ref()?.begin();
        // Servers start helpers as they start up, which says nothing.
        let before = before.deeds.into_iter().filter(|deed| deed.kind != DeedKind::Run).collect();
        Some(Watched { span, before })
    }
}

impl Watched {
    pub(crate) fn finish(self) -> Conduct {
        Conduct { before: self.before, ..self.span.finish() }
    }
}
