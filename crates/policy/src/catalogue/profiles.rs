//! Built-in profiles of well-known servers, kept as data in `profiles/`.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::Deserialize;

use super::Usage;
use super::effect::Placement;
use super::schema::Field;
use crate::{Effect, Tier};

/// The server under which hooks present an agent host's own tools.
pub const HOST: &str = "host";

macro_rules! sources {
    ($($name:literal $(| $alias:literal)*),*) => {
        [$(Source {
            names: &[$name $(, $alias)*],
            text: include_str!(concat!("../../profiles/", $name, ".yaml")),
            parsed: OnceLock::new(),
        }),*]
    };
}

pub(super) static SOURCES: [Source; 10] = sources![
    "host",
    "filesystem" | "fs",
    "github",
    "git",
    "fetch",
    "postgres" | "postgresql",
    "sqlite",
    "slack",
    "playwright",
    "memory"
];

pub(super) struct Source {
    /// A server whose name has one of these words gets the profile.
    pub names: &'static [&'static str],
    pub text: &'static str,
    parsed: OnceLock<Option<Server>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Server {
    /// Its paths are not on this machine.
    #[serde(default)]
    remote: bool,
    #[serde(default)]
    browser: bool,
    tools: Vec<Tools>,
}

/// Tools that behave alike. Arguments that are not named here are inferred.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tools {
    names: Vec<String>,
    tier: Tier,
    pub effect: Effect,
    #[serde(default)]
    arguments: BTreeMap<String, Usage>,
}

/// What a profile says about one tool.
pub struct Known {
    profile: &'static str,
    pub remote: bool,
    pub browser: bool,
    pub tool: &'static Tools,
}

/// Parses only the profiles that the name of `server` points to.
pub fn find(server: &str, tool: &str) -> Option<Known> {
    let is_called = |name: &&str| match *name {
        HOST => server == HOST,
        name => server.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word.eq_ignore_ascii_case(name)),
    };
    SOURCES.iter().filter(|source| source.names.iter().any(is_called)).find_map(|source| {
        let profile = source.parsed.get_or_init(|| serde_saphyr::from_str(source.text).ok()).as_ref()?;
        let tool = profile.tools.iter().find(|tools| tools.names.iter().any(|name| name == tool))?;
        Some(Known { profile: source.names[0], remote: profile.remote, browser: profile.browser, tool })
    })
}

impl Known {
    /// Gives `fields` the profile's usages, and places the tool.
    pub fn apply(&self, fields: &mut Vec<Field>) -> Placement {
        let evidence = format!("the built-in {} profile says so", self.profile);
        // A profile covers several versions of a server, so a schema that is at hand decides which arguments exist.
        let unlisted = fields.is_empty();
        for (name, &usage) in &self.tool.arguments {
            let reason = evidence.clone().into();
            match fields.iter_mut().find(|field| field.name == *name) {
                Some(field) => (field.usage, field.reason) = (usage, reason),
                None if unlisted => {
                    fields.push(Field { name: name.clone(), usage, reason, repeated: false, fields: Vec::new() });
                }
                None => {}
            }
        }
        Placement { tier: self.tool.tier, effect: self.tool.effect, evidence }
    }
}
