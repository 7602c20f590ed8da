//! What a local server really does: during its calls, and on a throwaway copy.

mod preview;
mod replica;

use std::borrow::Cow;

use callgate_engine::conduct::{Conduct, Deed, DeedKind};
use callgate_sandbox::{Action, ActionKind, Observed, Span, Watch};
pub use preview::{effects_of, preview_command, preview_host_commands};
pub use replica::{Replica, ReplicaError};

/// A shorter secret could be an ordinary word or number.
const SHORTEST_SECRET: usize = 8;

/// The relay's view of the server's process.
#[derive(Default)]
pub struct Watcher {
    watch: Option<Watch>,
    /// Each credential as JSON spells it, and what takes its place.
    secrets: Vec<(String, String)>,
}

/// A call that is being watched.
pub(crate) struct Watched {
    span: Span,
    before: Vec<Deed>,
}

impl Watcher {
    /// `credentials` are the variables and secrets that the server was given.
    pub fn new(watch: Option<Watch>, credentials: &[(String, String)]) -> Self {
        let spell = |(variable, secret): &(String, String)| {
            let in_json = |text: &str| {
                let quoted = serde_json::Value::from(text).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            };
            (in_json(secret), in_json(&format!("[credential {variable}]")))
        };
        Self { watch, secrets: credentials.iter().filter(|(_, it)| it.len() >= SHORTEST_SECRET).map(spell).collect() }
    }

    pub(crate) fn begin(&self) -> Option<Watched> {
        let (span, before) = self.watch.as_ref()?.begin();
        // Servers start helpers as they start up, which says nothing.
        let before = before.actions.into_iter().filter(|action| action.kind != ActionKind::Run).map(deed).collect();
        Some(Watched { span, before })
    }

    /// Takes the server's credentials out of a line from it. No scanner knows the shape of every secret.
    pub(crate) fn without_credentials<'a>(&self, line: &'a [u8]) -> Cow<'a, [u8]> {
        let mut line = Cow::Borrowed(line);
        for (secret, replacement) in &self.secrets {
            if let Some(text) = std::str::from_utf8(&line).ok().filter(|text| text.contains(secret)) {
                line = Cow::Owned(text.replace(secret, replacement).into_bytes());
            }
        }
        line
    }
}

impl Watched {
    pub(crate) fn finish(self) -> Conduct {
        Conduct { before: self.before, ..conduct(self.span.finish()) }
    }
}

fn conduct(Observed { actions, unsure, truncated }: Observed) -> Conduct {
    Conduct { deeds: actions.into_iter().map(deed).collect(), before: Vec::new(), unsure, truncated }
}

fn deed(Action { kind, target, denied, grant }: Action) -> Deed {
    let kind = match kind {
        ActionKind::Run => DeedKind::Run,
        ActionKind::Connect => DeedKind::Connect,
        ActionKind::Write => DeedKind::Write,
        ActionKind::Delete => DeedKind::Delete,
        ActionKind::Read => DeedKind::Read,
        ActionKind::Unseen => DeedKind::Unseen,
    };
    Deed { kind, target, denied, grant }
}
