//! What waits for a person, as a difference that they can read.

use std::collections::BTreeMap;

use callgate_engine::Finding;
use callgate_engine::event::Order;
use callgate_engine::text::{excerpt, visible};
use callgate_store::{Pin, Store};
use serde_json::Value;

use crate::diff::{self, Line};
use crate::{Gate, Result};

/// A longer key gets a line of its own, so that it is not repeated for every value below it.
const LONGEST_KEY: usize = 64;

/// Everything that waits of one server.
pub struct Review {
    pub server: String,
    pub identity: String,
    /// Those with warnings first, then how the server is started.
    pub changes: Vec<Change>,
}

pub struct Change {
    pub pin: Pin,
    /// The newest accepted content, if there is one.
    pub before: Option<Value>,
}

impl Gate {
    /// What waits, by server.
    pub fn reviews(&self) -> Result<Vec<Review>> {
        let mut servers = BTreeMap::<_, Vec<_>>::new();
        self.with_log(|store| {
            for pin in store.waiting_pins()? {
                let before = match pin.item.as_str() {
                    Pin::PROGRAM => program_before(store, &pin.server, &pin.content)?,
                    item => store.accepted_pins(&pin.identity, item)?.pop(),
                };
                let changes = servers.entry((pin.server.clone(), pin.identity.clone())).or_default();
                changes.push(Change { pin, before: before.map(|pin| pin.content) });
            }
            Ok(())
        })?;
        let review = |((server, identity), mut changes): (_, Vec<Change>)| {
            changes.sort_by_key(|change| (change.warnings().next().is_none(), change.pin.tool().is_some()));
            Review { server, identity, changes }
        };
        Ok(servers.into_iter().map(review).collect())
    }

    /// Accepts exactly the versions in `review`, which a person has been shown.
    pub fn accept(&self, review: &Review, by: &str) -> Result<()> {
        let items = review.changes.iter().map(|change| change.pin.item.clone()).collect();
        self.order(Order::Pin { server: review.server.clone(), items }, by)?;
        self.with_log(|store| store.accept_pins(&review.pins()))
    }

    /// Takes `review` off the list. What the server still offers stays withheld, and returns when it is listed again.
    pub fn dismiss(&self, review: &Review) -> Result<()> {
        self.with_log(|store| store.dismiss_pins(&review.pins()))
    }
}

/// What was last accepted under the name `server` in the project that `program` is about.
pub(super) fn program_before(store: &Store, server: &str, program: &Value) -> callgate_store::Result<Option<Pin>> {
    Ok(store.accepted_programs(server)?.into_iter().rfind(|pin| pin.content["project"] == program["project"]))
}

/// What a pin is about, in words.
pub(super) fn subject(pin: &Pin) -> String {
    match (pin.tool(), pin.item.as_str()) {
        (Some(tool), _) => format!("tool {}", visible(tool)),
        (_, Pin::LAUNCH) => "version".into(),
        (_, item) => item.into(),
    }
}

impl Review {
    fn pins(&self) -> Vec<Pin> {
        self.changes.iter().map(|change| change.pin.clone()).collect()
    }

    /// How many changes look like an attack.
    pub fn suspects(&self) -> usize {
        self.changes.iter().filter(|change| change.warnings().next().is_some()).count()
    }

    /// Each change with its warnings and its difference. No character in them is hidden.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for change in &self.changes {
            lines.push(format!("{} {}", if change.before.is_some() { "Changed" } else { "New" }, subject(&change.pin)));
            let warning = |finding: &Finding| format!("  ! {} [{}]", visible(&finding.message), finding.rule);
            lines.extend(change.warnings().map(warning));
            lines.extend(change.difference().iter().map(|line| format!("  {line}")));
        }
        lines
    }
}

impl Change {
    /// What the scan holds against it, apart from its having changed.
    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        let is_warning = |finding: &&Finding| finding.verdict >= callgate_policy::Verdict::Ask;
        self.pin.findings.iter().filter(|finding| !finding.rule.starts_with("pin.")).filter(is_warning)
    }

    /// The lines that are gone, after `-`, and those that are new, after `+`.
    pub fn difference(&self) -> Vec<String> {
        let [old, new] = [self.before.as_ref(), Some(&self.pin.content)].map(|content| {
            let mut lines = Vec::new();
            content.into_iter().for_each(|content| flatten("", content, &mut lines));
            lines
        });
        let [old, new] = [&old, &new].map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
        let show = |line| match line {
            Line::Kept(_) => None,
            Line::Gone(at) => Some(format!("- {}", visible(old[at]))),
            Line::New(at) => Some(format!("+ {}", visible(new[at]))),
        };
        diff::compare(&old, &new).into_iter().filter_map(show).collect()
    }
}

/// One line for each line of text in `value`, with its place. The order of keys makes no difference.
fn flatten(path: &str, value: &Value, lines: &mut Vec<String>) {
    let place = if path.is_empty() { String::new() } else { format!("{path}: ") };
    match value {
        Value::Object(members) if !members.is_empty() => {
            for (name, member) in members.iter().collect::<BTreeMap<_, _>>() {
                let short = excerpt(name, LONGEST_KEY);
                if short != *name {
                    lines.push(format!("{place}{name}"));
                }
                flatten(&if path.is_empty() { short.into() } else { format!("{path}.{short}") }, member, lines);
            }
        }
        Value::Array(items) if !items.is_empty() => items.iter().for_each(|item| flatten(path, item, lines)),
        Value::String(text) => lines.extend(text.split('\n').map(|line| format!("{place}{line}"))),
        other => lines.push(format!("{place}{other}")),
    }
}
