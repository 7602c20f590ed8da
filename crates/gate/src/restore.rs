//! Puts masked secrets back when they return to where they came from, and nowhere else.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use callgate_detect::content;
use callgate_engine::reach::{Access, Reach};
use callgate_engine::screen::{self, Part};
use callgate_engine::{Finding, Key, Tool, integrity};
use callgate_policy::{Effect, Role, Tier};
use serde_json::Value;

use crate::Gate;

/// The vault forgets everything past this size. Files can be read again; other placeholders are then refused.
const VAULT_BYTES: usize = 16 << 20;
const LARGEST_REREAD: u64 = 64 << 20;

/// Where a secret came from, or where a call would put it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    File(String),
    Host(String),
    /// A server, and the record of it that a call names, if any.
    Service {
        server: String,
        targets: Vec<String>,
    },
}

impl Place {
    /// The places that a call's result comes from.
    pub(crate) fn of(tool: &Tool, arguments: &Value, reach: &Reach) -> Vec<Self> {
        let files = reach.files.iter().filter(|file| file.access != Access::List);
        let mut places: Vec<_> = files.map(|file| Self::File(file.path.clone())).chain(Self::hosts(reach)).collect();
        if places.is_empty() {
            places.push(Self::Service { server: tool.server.clone(), targets: targets(tool, arguments) });
        }
        places
    }

    pub(crate) fn of_resource(server: &str, uri: &str) -> Vec<Self> {
        vec![Self::Service { server: server.into(), targets: vec![uri.into()] }]
    }

    fn hosts(reach: &Reach) -> impl Iterator<Item = Self> {
        reach.contacts.iter().map(|contact| {
            let origin = url::Url::parse(&contact.address).ok().filter(url::Url::has_host).map(|url| url.origin());
            Self::Host(
                origin
                    .filter(url::Origin::is_tuple)
                    .map_or_else(|| contact.address.clone(), |origin| origin.ascii_serialization()),
            )
        })
    }
}

fn targets(tool: &Tool, arguments: &Value) -> Vec<String> {
    let leaves = tool.profile.arguments(arguments).into_iter();
    leaves.filter(|leaf| leaf.role == Role::Target).map(|leaf| leaf.value.to_string()).collect()
}

/// The secrets that this process has masked. It lives in memory only.
#[derive(Default)]
pub(crate) struct Vault {
    secrets: HashMap<String, (String, BTreeSet<Place>)>,
    bytes: usize,
}

impl Vault {
    pub(crate) fn keep(&mut self, masked: Vec<(String, String)>, places: &[Place]) {
        if self.bytes > VAULT_BYTES {
            *self = Self::default();
        }
        // With several sources there is no telling which one a secret came from. Files can be read again to see.
        let place = if let [only] = places { Some(only) } else { None };
        for (placeholder, secret) in masked {
            self.bytes += placeholder.len() + secret.len() + size_of::<Place>();
            self.secrets.entry(placeholder).or_insert_with(|| (secret, BTreeSet::new())).1.extend(place.cloned());
        }
    }
}

/// The outcome of looking at a call's placeholders.
pub(crate) struct Restored {
    /// The arguments with every known secret put back. They are used only if `misplaced` does not stop the call.
    pub(crate) arguments: Option<Value>,
    pub(crate) misplaced: Vec<Finding>,
}

impl Restored {
    pub(crate) fn is_needed(arguments: &Value) -> bool {
        match arguments {
            Value::String(text) => screen::placeholders(text).next().is_some(),
            Value::Array(items) => items.iter().any(Self::is_needed),
            Value::Object(members) => members.values().any(Self::is_needed),
            _ => false,
        }
    }
}

/// A file that the call writes, as it is now.
struct Reread {
    path: String,
    text: String,
    secrets: HashMap<String, String>,
}

impl Gate {
    pub(crate) fn restore(&self, key: &Key, tool: &Tool, arguments: &Value, reach: &Reach) -> Restored {
        let written = reach.files.iter().filter(|file| file.access == Access::Write);
        let files: Vec<_> = written.map(|file| reread(key, tool, &file.path)).collect();
        let leaves = tool.profile.arguments(arguments);
        let (vault, call_targets) = (self.vault.lock(), targets(tool, arguments));
        let (mut secrets, mut misplaced) = (HashMap::new(), BTreeSet::new());
        for leaf in &leaves {
            let text = leaf.value.as_str().unwrap_or_default();
            for placeholder in screen::placeholders(text).map(|span| &text[span]) {
                let kept = vault.secrets.get(placeholder);
                let came_from = |place: Place| kept.is_some_and(|(_, places)| places.contains(&place));
                let secret = files.iter().find_map(|file| file.secrets.get(placeholder)).or(kept.map(|kept| &kept.0));
                let in_service = |place: &Place| {
                    let Place::Service { server, targets } = place else { return false };
                    let same_record = !targets.is_empty() && targets.iter().all(|target| call_targets.contains(target));
                    let stays = tool.profile.tier == Tier::ReadInternal
                        || (same_record && tool.profile.effect == Effect::Modify);
                    *server == tool.server && (leaf.role == Role::Credential || stays)
                };
                let returns = match (files.is_empty() && reach.contacts.is_empty(), secret) {
                    (true, _) => kept.is_some_and(|(_, places)| places.iter().any(in_service)),
                    // Text that only looks like a placeholder, and that the file already holds, loses nothing.
                    (false, None) => !files.is_empty() && files.iter().all(|file| file.text.contains(placeholder)),
                    (false, Some(_)) => {
                        let holds = |file: &Reread| {
                            file.secrets.contains_key(placeholder) || came_from(Place::File(file.path.clone()))
                        };
                        // A command can do anything with its text, so a secret is put into one only for its own host.
                        let is_data = leaf.role != Role::Command || files.is_empty() || reach.runs.is_empty();
                        is_data && files.iter().all(holds) && Place::hosts(reach).all(came_from)
                    }
                };
                secrets.extend(secret.map(|secret| (placeholder, secret.clone())));
                if !returns {
                    misplaced.insert(placeholder);
                }
            }
        }
        let misplaced = misplaced.into_iter().map(|placeholder| {
            let message = format!(
                "{placeholder} stands for a masked secret, which can only go back to where it was read from. \
                 Leave it out, or refer to the secret by its variable or file."
            );
            integrity::MISPLACED.finding(message).about(placeholder)
        });
        Restored {
            arguments: (!secrets.is_empty()).then(|| substitute(arguments, &secrets)),
            misplaced: misplaced.collect(),
        }
    }
}

fn reread(key: &Key, tool: &Tool, path: &str) -> Reread {
    let is_readable = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_REREAD);
    let bytes = is_readable.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes).into_owned();
    let screening = screen::result(key, &tool.policy, &[Part { text: &text, json: false }], &[content::scan(&text)]);
    Reread { path: path.into(), secrets: screening.masked.into_iter().collect(), text }
}

fn substitute(value: &Value, secrets: &HashMap<&str, String>) -> Value {
    match value {
        Value::String(text) => {
            let known = |span: std::ops::Range<usize>| Some((span.clone(), secrets.get(&text[span])?.clone()));
            screen::edited(text, &screen::placeholders(text).filter_map(known).collect::<Vec<_>>()).into()
        }
        Value::Array(items) => items.iter().map(|item| substitute(item, secrets)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), substitute(member, secrets))).collect()
        }
        other => other.clone(),
    }
}
