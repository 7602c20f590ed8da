//! A server's deeds. Their JSON is part of the log's format.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something that a server did or tried.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Deed {
    pub kind: DeedKind,
    /// A resolved path, or `host:port`. The server chose it, so it may hold any character.
    pub target: String,
    /// The sandbox stopped it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub denied: bool,
    /// The policy line that would allow it.
    #[serde(skip)]
    pub grant: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeedKind {
    Run,
    Connect,
    Write,
    Delete,
    Read,
    /// One of the others, in a way that hid the target.
    Unseen,
}

/// What was seen of a server while one call ran.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conduct {
    /// Each once, sorted by kind and target.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deeds: Vec<Deed>,
    /// What it did since its previous call, while none ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<Deed>,
    /// Another call was running too, and may be the cause.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsure: bool,
    /// It did more than is listed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl Conduct {
    pub fn is_empty(&self) -> bool {
        self.deeds.is_empty() && self.before.is_empty()
    }

    /// The part that the log keeps, with each target passed through `mask`.
    pub fn for_log(&self, mask: impl Fn(&str) -> String) -> Self {
        const MOST: usize = 100;
        let keep = |deeds: &[Deed]| {
            deeds.iter().take(MOST).map(|it| Deed { target: mask(&it.target), ..it.clone() }).collect()
        };
        let truncated = self.truncated || self.deeds.len().max(self.before.len()) > MOST;
        Self { deeds: keep(&self.deeds), before: keep(&self.before), unsure: self.unsure, truncated }
    }
}

impl Deed {
    pub fn changes_file(&self) -> bool {
        matches!(self.kind, DeedKind::Write | DeedKind::Delete)
    }

    /// Local sockets are named by a path, or by `@` and a name.
    pub fn uses_network(&self) -> bool {
        self.kind == DeedKind::Connect && !self.target.starts_with(['/', '@'])
    }
}

impl fmt::Display for Deed {
    /// Continues the sentence "The server …".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (did, tried) = match self.kind {
            DeedKind::Run => ("started", "start"),
            DeedKind::Connect => ("connected to", "connect to"),
            DeedKind::Write => ("wrote", "write"),
            DeedKind::Delete => ("removed", "remove"),
            DeedKind::Read => ("read", "read"),
            DeedKind::Unseen => ("acted unseen through", "act unseen through"),
        };
        let target = crate::text::visible(&self.target);
        if self.denied { write!(f, "tried to {tried} {target}") } else { write!(f, "{did} {target}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_deed_reads_as_it_was_written_and_never_holds_a_grant() {
        let stored = r#"{"deeds":[{"kind":"run","target":"/bin/ls"},{"kind":"read","target":"a\nb","denied":true}]}"#;
        let mut conduct: Conduct = serde_json::from_str(stored).unwrap();
        assert_eq!([0, 1].map(|at| conduct.deeds[at].to_string()), ["started /bin/ls", r"tried to read a\nb"]);
        conduct.deeds[1].grant = Some("a line that names the target unmasked".into());
        assert_eq!(serde_json::to_string(&conduct).unwrap(), stored);
    }
}
