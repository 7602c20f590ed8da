//! What a tool does and what its arguments mean.
//!
//! The policy speaks first, then the built-in profile of a well-known server, then inference from the tool's name,
//! description and schema.

mod context;
mod effect;
mod outline;
mod profiles;
mod roles;
mod schema;
#[cfg(test)]
mod tests;
mod usage;
mod verbs;
mod words;

use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;

use crate::language::ArgumentPath;
use crate::{Effect, Role, Tier};
use context::Context;
use effect::Placement;
use outline::Outline;
pub use profiles::HOST;
use schema::Field;
pub use usage::Usage;

/// What the policy fixes about a tool, ahead of profiles and inference.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Overrides {
    pub tier: Option<Tier>,
    pub effect: Option<Effect>,
    /// Roles by argument path, such as `to` or `edits.*.path`. Later entries win.
    pub roles: Vec<(ArgumentPath, Role)>,
}

/// What is known about one tool.
#[derive(Debug, Clone)]
pub struct ToolProfile {
    pub tier: Tier,
    pub effect: Effect,
    /// Why the tool has this tier, as a phrase.
    pub evidence: String,
    /// The first sentence of its description.
    pub purpose: String,
    /// Something says what the tool does. If not, it counts as a write but may well be a read.
    pub is_placed: bool,
    /// The tool drives a browser, so its input goes to whichever page is open.
    pub browser: bool,
    /// Its server runs on another machine, so a path is none of this machine's unless the policy says so.
    pub elsewhere: bool,
    context: Context,
    fields: Vec<Field>,
    overrides: Vec<(ArgumentPath, Role)>,
}

/// One string, number or boolean among a call's arguments.
#[derive(Debug, Clone)]
pub struct Argument<'a> {
    /// Keys and indexes from the top, joined by dots: `edits.0.path`.
    pub path: String,
    /// The nearest key.
    pub name: &'a str,
    pub role: Role,
    /// The role in finer grain.
    pub usage: Usage,
    pub value: &'a Value,
}

/// An argument that the schema or a profile declares.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Declared {
    /// As a policy names it: `edits.*.path`.
    pub path: String,
    pub role: Role,
    pub usage: Usage,
    /// Why it has this role, as a phrase.
    pub reason: String,
}

impl ToolProfile {
    /// Places the tool with this MCP `definition`. A tool that was never listed has only a `name`.
    pub fn of(server: &str, definition: &Value, overrides: &Overrides) -> Self {
        let outline = Outline::of(definition);
        let known = profiles::find(server, definition["name"].as_str().unwrap_or_default());
        let action = effect::action(&outline);
        let fixed = overrides.effect.or(known.as_ref().map(|known| known.tool.effect));
        let is_placed = fixed.is_some() || action.evidence.is_some();
        let mut context = Context::of(&outline, fixed.unwrap_or(action.effect));
        context.remote |= known.as_ref().is_some_and(|known| known.remote);

        let mut fields = schema::fields(definition, &context);
        let placement = match &known {
            Some(known) => known.apply(&mut fields),
            None => {
                let mut usages = Vec::new();
                schema::visit(&fields, "", &mut |path, field| {
                    usages.push(overridden(&overrides.roles, &context, path, field.usage).unwrap_or(field.usage));
                });
                effect::place(&outline, action, &usages, &definition["annotations"])
            }
        };
        let Placement { tier, effect, evidence } = placement.under(overrides);
        let browser = outline.drives_browser() || known.is_some_and(|known| known.browser);
        Self {
            tier,
            effect,
            evidence,
            purpose: outline.purpose,
            is_placed,
            browser,
            elsewhere: false,
            context,
            fields,
            overrides: overrides.roles.clone(),
        }
    }

    /// Every leaf of `arguments`, at any depth, with its role.
    pub fn arguments<'a>(&self, arguments: &'a Value) -> Vec<Argument<'a>> {
        let mut leaves = Vec::new();
        let top = Position { name: "", usage: Usage::Content, fields: &self.fields };
        self.collect(arguments, top, &mut String::new(), &mut leaves);
        leaves
    }

    /// The declared arguments, each with its role and the reason for it.
    pub fn declared(&self) -> Vec<Declared> {
        let mut declared = Vec::new();
        schema::visit(&self.fields, "", &mut |path, field| {
            let (usage, reason) = match overridden(&self.overrides, &self.context, path, field.usage) {
                Some(usage) => (usage, "the policy says so"),
                None => (field.usage, &*field.reason),
            };
            declared.push(Declared { path: path.into(), role: usage.role(), usage, reason: reason.into() });
        });
        declared
    }

    // The recursion is as deep as the message, whose nesting was limited when it was read.
    fn collect<'a>(&self, value: &'a Value, at: Position<'a, '_>, path: &mut String, leaves: &mut Vec<Argument<'a>>) {
        let length = path.len();
        let dot = if length == 0 { "" } else { "." };
        match value {
            Value::Null => {}
            Value::Object(members) => {
                for (key, member) in members {
                    let name = shortened(key);
                    let inner = match schema::find(at.fields, key) {
                        Some(field) => Position { name, usage: field.usage, fields: &field.fields },
                        None => Position { name, usage: self.context.undeclared(key, at.usage), fields: &[] },
                    };
                    path.extend([dot, name]);
                    self.collect(member, inner, path, leaves);
                    path.truncate(length);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let _ = write!(path, "{dot}{index}");
                    self.collect(item, at, path, leaves);
                    path.truncate(length);
                }
            }
            _ => {
                let is_foreign_path = self.elsewhere && at.usage.role() == Role::Path;
                let inferred = if is_foreign_path { Usage::RemotePath } else { at.usage };
                let usage = overridden(&self.overrides, &self.context, path, at.usage).unwrap_or(inferred);
                leaves.push(Argument { path: path.clone(), name: at.name, role: usage.role(), usage, value });
            }
        }
    }
}

/// Where a walk through the arguments stands.
#[derive(Clone, Copy)]
struct Position<'a, 'p> {
    name: &'a str,
    usage: Usage,
    fields: &'p [Field],
}

/// The size of `arguments` once each value is listed with its path, which can be thousands of times that of their text.
pub fn listed_bytes(arguments: &Value) -> usize {
    const VALUE_BYTES: usize = 64;
    const INDEX_BYTES: usize = 2;
    fn below(value: &Value, path: usize) -> usize {
        match value {
            Value::Object(members) => members.iter().map(|(key, it)| below(it, path + shortened(key).len())).sum(),
            Value::Array(items) => items.iter().map(|item| below(item, path + INDEX_BYTES)).sum(),
            _ => VALUE_BYTES + path,
        }
    }
    below(arguments, 0)
}

/// Every leaf copies its path and has its name read, so a huge key above many leaves must not count whole.
fn shortened(key: &str) -> &str {
    &key[..key.floor_char_boundary(128)]
}

/// The usage that the policy gives the argument at `path`, if it names the argument or one that holds it.
fn overridden(roles: &[(ArgumentPath, Role)], context: &Context, path: &str, inferred: Usage) -> Option<Usage> {
    let (_, role) = roles.iter().rev().find(|(pattern, _)| pattern.covers(path))?;
    Some(if inferred.role() == *role { inferred } else { context.usage_for(*role) })
}
