//! Puts masked secrets back when they return to where they came from, and nowhere else.

mod file;
mod place;
mod vault;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use callgate_detect::content;
use callgate_engine::reach::{Access, Reach};
use callgate_engine::{Finding, Key, Tool, integrity, screen};
use callgate_policy::catalogue::Argument;
use callgate_policy::{Effect, Role, Tier};
use serde_json::Value;

use crate::Gate;
use file::WrittenFile;
pub(crate) use place::Place;
use vault::Kept;
pub(crate) use vault::Vault;

/// The outcome of looking at a call's placeholders.
pub(crate) struct Restored {
    /// The arguments with the secrets put back that may be. Not even a pause puts back the others.
    pub(crate) arguments: Option<Value>,
    pub(crate) misplaced: Vec<Finding>,
    /// What was put back. A server may echo it where the scan would not know it for a secret.
    pub(crate) secrets: BTreeSet<String>,
}

impl Restored {
    pub(crate) fn is_needed(arguments: &Value) -> bool {
        let has_placeholder = |text: &str| screen::placeholders(text).next().is_some();
        match arguments {
            Value::String(text) => has_placeholder(text),
            Value::Array(items) => items.iter().any(Self::is_needed),
            Value::Object(members) => {
                members.iter().any(|(name, value)| has_placeholder(name) || Self::is_needed(value))
            }
            _ => false,
        }
    }
}

/// Why a placeholder stays as it is.
#[derive(Clone, Copy)]
enum Obstacle {
    Elsewhere,
    InCode,
    Exposed,
    Escaped,
}

impl Obstacle {
    fn finding(self, placeholder: &str) -> Finding {
        let why = match self {
            Self::Elsewhere => {
                "can only go back to the file, host or record that it was read from. Read that again if it is the \
                 same one; otherwise refer to the secret by its variable or file"
            }
            Self::InCode => "is not put into a command or code. Use a tool that edits the file, or name its variable",
            Self::Exposed => "would no longer be recognised as one here. Keep the name that stood before it",
            Self::Escaped => "was read in an escaped form and might be written back wrongly. Leave that field out",
        };
        integrity::MISPLACED
            .finding(format!("{placeholder} stands for a masked secret, which {why}."))
            .about(placeholder)
    }
}

impl Gate {
    pub(crate) fn restore(&self, key: &Key, user: &str, tool: &Tool, arguments: &Value, reach: &Reach) -> Restored {
        let leaves = tool.profile.arguments(arguments);
        let written = reach.files.iter().filter(|file| file.access == Access::Write);
        let files = written.map(|file| WrittenFile::read(key, tool, &file.path)).collect();
        let vault = self.vault.lock();
        let mut way = Way {
            user,
            tool,
            reach,
            vault: &vault,
            files,
            hosts: Place::hosts(reach).collect(),
            targets: callgate_engine::reach::targets(&leaves),
            has_recipient: leaves.iter().filter(|leaf| leaf.role == Role::Destination).count() > reach.contacts.len(),
            obstacles: BTreeMap::new(),
            secrets: BTreeSet::new(),
        };
        let texts: HashMap<_, _> =
            leaves.iter().filter_map(|leaf| Some((std::ptr::from_ref(leaf.value), way.restore(leaf)?))).collect();
        let restored = rebuild(arguments, &texts, &mut way.obstacles);
        Restored {
            arguments: (!texts.is_empty()).then_some(restored),
            misplaced: way.obstacles.iter().map(|(placeholder, obstacle)| obstacle.finding(placeholder)).collect(),
            secrets: way.secrets,
        }
    }
}

/// Where one call takes its arguments.
struct Way<'a> {
    user: &'a str,
    tool: &'a Tool,
    reach: &'a Reach,
    vault: &'a Vault,
    files: Vec<WrittenFile>,
    hosts: Vec<Place>,
    targets: Vec<String>,
    /// It also goes to a person, account or channel.
    has_recipient: bool,
    obstacles: BTreeMap<&'a str, Obstacle>,
    secrets: BTreeSet<String>,
}

impl<'a> Way<'a> {
    /// The text of `leaf` with its secrets, if it gets any.
    fn restore(&mut self, leaf: &Argument<'a>) -> Option<String> {
        let text = leaf.value.as_str()?;
        screen::placeholders(text).next()?;
        let is_json = text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<Value>(text).is_ok();
        let mut edits = Vec::new();
        for span in screen::placeholders(text) {
            match self.secret(leaf, &text[span.clone()], is_json) {
                Ok(secret) => edits.extend(secret.map(|secret| (span, secret))),
                Err(obstacle) => drop(self.obstacles.insert(&text[span], obstacle)),
            }
        }
        // Stored text can be read back, and only what the scan knows for a secret is masked then.
        let is_stored = self.hosts.is_empty() && self.tool.profile.tier.writes();
        if is_stored && leaf.role != Role::Credential && !content::names_credential(leaf.name) {
            let exposed = exposed(text, &edits);
            self.obstacles.extend(exposed.iter().map(|span| (&text[span.clone()], Obstacle::Exposed)));
            edits.retain(|_| exposed.is_empty());
        }
        self.secrets.extend(edits.iter().map(|(_, secret)| secret.clone()));
        (!edits.is_empty()).then(|| screen::edited(text, &edits))
    }

    /// What `placeholder` becomes in `leaf`; `None` if it is only text that looks like one.
    fn secret(&self, leaf: &Argument<'_>, placeholder: &str, is_json: bool) -> Result<Option<String>, Obstacle> {
        let kept = self.vault.get(self.user, placeholder);
        let from_file = self.files.first().and_then(|file| file.secret(placeholder, kept));
        if from_file.is_none() && !self.files.is_empty() && self.files.iter().all(|file| file.quotes(placeholder)) {
            return Ok(None);
        }
        let is_at_home = !self.has_recipient
            && self.hosts.iter().all(|host| kept.is_some_and(|kept| kept.places.contains(host)))
            && self.files.iter().all(|file| file.secret(placeholder, kept).is_some())
            && (!self.files.is_empty() || !self.hosts.is_empty());
        let is_in_service =
            self.hosts.is_empty() && kept.is_some_and(|kept| self.stays_in_service(leaf, placeholder, kept));
        let secret = match (from_file, kept) {
            (Some(secret), _) if is_at_home => Cow::Borrowed(secret),
            (_, Some(kept)) if is_at_home || is_in_service => kept.spelled(is_json).ok_or(Obstacle::Escaped)?,
            _ => return Err(Obstacle::Elsewhere),
        };
        if self.could_run(leaf, &secret) { Err(Obstacle::InCode) } else { Ok(Some(secret.into_owned())) }
    }

    /// Whether it goes back to its server as a credential, as a handle to read with, or into its own record.
    fn stays_in_service(&self, leaf: &Argument<'_>, placeholder: &str, kept: &Kept) -> bool {
        let (profile, is_here) = (&self.tool.profile, self.files.is_empty() && !self.has_recipient);
        let is_handle = is_here && profile.tier == Tier::ReadInternal && leaf.value == placeholder;
        kept.places.iter().any(|place| {
            let Place::Service { server, targets } = place else { return false };
            let is_same_record = !targets.is_empty() && targets.iter().all(|target| self.targets.contains(target));
            let is_written_back = is_here && is_same_record && profile.effect == Effect::Modify;
            *server == self.tool.server && (leaf.role == Role::Credential || is_handle || is_written_back)
        })
    }

    /// Code can do anything with its text. The exception is one plain command that only talks to the secret's host.
    fn could_run(&self, leaf: &Argument<'_>, secret: &str) -> bool {
        let needs_no_quotes = secret.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.+/=:".contains(&byte));
        let is_request = self.reach.runs.len() == 1 && self.files.is_empty() && !self.hosts.is_empty();
        match leaf.role {
            Role::Command => !(is_request && needs_no_quotes),
            Role::Code | Role::Sql | Role::Template => self.files.is_empty() || !self.reach.runs.is_empty(),
            _ => false,
        }
    }
}

/// The spans of those `edits` whose secret a scan of the edited text would not mask.
fn exposed(text: &str, edits: &[screen::Edit]) -> Vec<Range<usize>> {
    let scan = content::scan(&screen::edited(text, edits));
    let personal = scan.personal.into_iter().map(|item| content::Secret { span: item.span, kind: item.kind.name() });
    let mut masked: Vec<_> = scan.secrets.into_iter().chain(personal).collect();
    content::merge_secrets(&mut masked);
    let (mut added, mut removed) = (0, 0);
    let is_exposed = |(span, secret): &&screen::Edit| {
        let start = span.start + added - removed;
        (added, removed) = (added + secret.len(), removed + span.len());
        let next = masked.partition_point(|found| found.span.end <= start);
        masked.get(next).is_none_or(|found| found.span.start > start || found.span.end < start + secret.len())
    };
    edits.iter().filter(is_exposed).map(|(span, _)| span.clone()).collect()
}

/// `value` with the `texts` of its leaves, by their address. A key is never restored, so a placeholder there is lost.
fn rebuild<'a>(
    value: &'a Value,
    texts: &HashMap<*const Value, String>,
    obstacles: &mut BTreeMap<&'a str, Obstacle>,
) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| rebuild(item, texts, obstacles)).collect(),
        Value::Object(members) => {
            let in_keys = members.keys().flat_map(|name| screen::placeholders(name).map(|span| &name[span]));
            obstacles.extend(in_keys.map(|placeholder| (placeholder, Obstacle::Elsewhere)));
            members.iter().map(|(name, member)| (name.clone(), rebuild(member, texts, obstacles))).collect()
        }
        leaf => texts.get(&std::ptr::from_ref(leaf)).map_or_else(|| leaf.clone(), |text| text.as_str().into()),
    }
}
