//! What a policy says about one argument.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::shapes::filled;
use super::{Expression, List, ValuePattern, fold};
use crate::diagnostic::Fault;
use crate::{Role, Verdict};

/// Limits on an argument. On a list they hold for every item.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Constraint {
    /// What the argument means, which decides the built-in checks that it meets.
    pub role: Option<Role>,
    /// Steps applied, in order, to a copy of the value before it is checked.
    pub normalize: Option<List<Normalization>>,
    /// The argument must be given.
    pub required: Option<bool>,
    /// The value must match one of these patterns, or one of `allow_regex`.
    #[serde(deserialize_with = "filled")]
    pub allow: Option<List<ValuePattern>>,
    /// Regular expressions, matched against the whole value.
    #[serde(deserialize_with = "filled")]
    pub allow_regex: Option<List<Expression>>,
    /// The value must match none of these patterns.
    pub deny: Option<List<ValuePattern>>,
    /// Regular expressions that must not be found anywhere in the value.
    pub deny_regex: Option<List<Expression>>,
    /// The fewest characters.
    pub min_length: Option<usize>,
    /// The most characters.
    pub max_length: Option<usize>,
    /// The most values, if the argument holds several.
    pub max_items: Option<usize>,
    /// The smallest number.
    pub min: Option<f64>,
    /// The largest number.
    pub max: Option<f64>,
    /// The value must be one of the caller's own resources of this kind, or with `user` the caller's name.
    pub owned: Option<String>,
    /// What happens to a call that breaks these limits. The default is `deny`.
    pub verdict: Option<Verdict>,
}

/// One step of normalisation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Normalization {
    /// Removes white space at both ends.
    Trim,
    Lowercase,
    Uppercase,
    /// Turns each run of white space into one space.
    CollapseSpaces,
    /// Removes all white space, as in an account number.
    RemoveSpaces,
    /// Applies NFKC and removes invisible characters.
    Unicode,
    /// Decodes `%41`.
    PercentDecode,
    /// Resolves `.`, `..` and doubled slashes, without looking at the disk.
    Path,
    /// Checks each item of a list that is separated by commas or semicolons.
    Split,
}

/// Keys from the top, joined by dots. `*` stands for any one key and `**` for any number; lists need no mention.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ArgumentPath {
    written: String,
    /// Folded, since some servers match keys in any letter case.
    keys: Vec<String>,
}

/// One step from a value to a value inside it.
#[derive(Debug, Clone, Copy)]
pub enum Hop<'a> {
    Key(&'a str),
    Index(usize),
}

/// Bit `n` is set if the way so far can be read as the path's first `n` keys.
type Progress = u64;

impl Constraint {
    /// Whether it lists what may pass, and does not just rule values out.
    pub fn grants(&self) -> bool {
        self.allow.is_some() || self.allow_regex.is_some() || self.owned.is_some() || self.min.or(self.max).is_some()
    }

    pub(crate) fn overlay(&mut self, later: &Self) {
        overlay_set!(self, later: role, normalize, required, allow, allow_regex, deny, deny_regex);
        overlay_set!(self, later: min_length, max_length, max_items, min, max, owned, verdict);
    }

    pub(crate) fn validate(&self) -> Result<(), Fault> {
        if [self.min, self.max].iter().flatten().any(|bound| bound.is_nan()) {
            return Err(Fault::new("a bound must be a number"));
        }
        let lengths = self.min_length.zip(self.max_length).is_some_and(|(min, max)| min > max);
        if lengths || self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            return Err(Fault::new("the lower limit is above the upper one, so no value can pass"));
        }
        Ok(())
    }
}

impl ArgumentPath {
    /// Calls `visit` with every string, number and boolean at or below this path, and the way to it.
    pub fn visit<'a>(&self, arguments: &'a Value, visit: &mut dyn FnMut(&[Hop<'a>], &'a Value)) {
        self.descend(arguments, self.skip_optional(1), false, &mut Vec::new(), visit);
    }

    /// As [`Self::visit`], but an object at this path is one value. To a database, `{"$ne": "mine"}` is not `mine`.
    pub fn visit_whole<'a>(&self, arguments: &'a Value, visit: &mut dyn FnMut(&[Hop<'a>], &'a Value)) {
        let whole = self.keys.last().is_some_and(|key| key != "**");
        self.descend(arguments, self.skip_optional(1), whole, &mut Vec::new(), visit);
    }

    /// Whether `place` is at or below this path. In `place`, keys are joined by dots and an index is a number or `*`.
    pub fn covers(&self, place: &str) -> bool {
        let progress = fold(place).split('.').fold(self.skip_optional(1), |progress, key| {
            let is_index = key == "*" || key.parse::<usize>().is_ok();
            self.advance(progress, key) | if is_index { progress } else { 0 }
        });
        progress >> self.keys.len() != 0
    }

    fn descend<'a>(
        &self,
        value: &'a Value,
        progress: Progress,
        whole: bool,
        way: &mut Vec<Hop<'a>>,
        visit: &mut dyn FnMut(&[Hop<'a>], &'a Value),
    ) {
        let has_arrived = progress >> self.keys.len() != 0;
        let mut enter = |hop, inner, progress| {
            if progress != 0 {
                way.push(hop);
                self.descend(inner, progress, whole, way, visit);
                way.pop();
            }
        };
        match value {
            Value::Object(members) if !(whole && has_arrived) => {
                for (key, inner) in members {
                    let next = fold(key).split('.').fold(progress, |progress, key| self.advance(progress, key));
                    enter(Hop::Key(key), inner, next);
                }
            }
            Value::Array(items) => {
                for (index, inner) in items.iter().enumerate() {
                    enter(Hop::Index(index), inner, progress | self.advance(progress, &index.to_string()));
                }
            }
            Value::Null => {}
            _ if has_arrived => visit(way, value),
            _ => {}
        }
    }

    fn advance(&self, progress: Progress, key: &str) -> Progress {
        let mut next = progress & 1 << self.keys.len();
        for (index, own) in self.keys.iter().enumerate().filter(|(index, _)| progress & 1 << index != 0) {
            if own == "**" {
                next |= 1 << index;
            } else if own == "*" || own == key {
                next |= 2 << index;
            }
        }
        self.skip_optional(next)
    }

    fn skip_optional(&self, progress: Progress) -> Progress {
        let optional = self.keys.iter().enumerate().filter(|(_, key)| *key == "**");
        optional.fold(progress, |progress, (index, _)| progress | (progress & 1 << index) << 1)
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }
}

impl TryFrom<String> for ArgumentPath {
    type Error = Fault;

    fn try_from(written: String) -> Result<Self, Fault> {
        let keys: Vec<String> = fold(&written).split('.').map(String::from).collect();
        let is_key = |key: &String| key == "*" || key == "**" || !(key.is_empty() || key.contains(['*', '[', ']']));
        if keys.len() > 32 || !keys.iter().all(is_key) {
            return Err(Fault::new("this is no path to an argument")
                .help("join up to 32 keys with dots, as in `edits.*.path`; `*` and `**` stand for whole keys"));
        }
        Ok(Self { written, keys })
    }
}

impl fmt::Display for ArgumentPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl fmt::Display for Hop<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => f.write_str(key),
            Self::Index(index) => index.fmt(f),
        }
    }
}
