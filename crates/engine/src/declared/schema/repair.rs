//! Turns whatever a server calls a schema into a valid draft 7 one of bounded size that refers to nothing.
//!
//! Each keyword is kept only if it is well formed, so one mistake costs one check and never the tool. Whatever is
//! dropped makes the schema more lenient. References are written out, which bounds the cost of validation by the
//! schema's size: a few nested ones could otherwise take exponential time.

use callgate_policy::language::Expression;
use serde_json::{Map, Value, json};

const MOST_SUBSCHEMAS: usize = 4096;
const MOST_LISTED_VALUES: usize = 65_536;
const MOST_PATTERNS: usize = 64;
const DEEPEST: usize = 32;
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

struct Repair<'a> {
    root: &'a Value,
    /// The references that are being written out.
    open: Vec<&'a str>,
    depth: usize,
    subschemas_left: usize,
    values_left: usize,
    patterns_left: usize,
    /// How often something was dropped.
    losses: usize,
}

pub(super) fn repair(root: &Value, with_patterns: bool) -> Value {
    let (subschemas_left, values_left) = (MOST_SUBSCHEMAS, MOST_LISTED_VALUES);
    let patterns_left = if with_patterns { MOST_PATTERNS } else { 0 };
    Repair { root, open: Vec::new(), depth: 0, subschemas_left, values_left, patterns_left, losses: 0 }.schema(root)
}

impl<'a> Repair<'a> {
    fn schema(&mut self, source: &'a Value) -> Value {
        let has_room = self.depth < DEEPEST && take(&mut self.subschemas_left, 1);
        let Some(keywords) = source.as_object().filter(|_| has_room) else {
            self.losses += usize::from(!source.is_boolean());
            return Value::Bool(source.as_bool().unwrap_or(true));
        };
        self.depth += 1;
        let (mut kept, mut also) = (Map::new(), Vec::new());
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => also.extend(self.write_out(reference)),
                ("allOf", Value::Array(parts)) => also.extend(self.schemas(parts).into_iter().flatten()),
                // Alternatives that overlap are a common slip, and a value that fits two is no danger.
                ("anyOf" | "oneOf", Value::Array(options)) => {
                    self.losses += usize::from(keyword == "oneOf");
                    also.extend(self.schemas(options).map(|options| json!({ "anyOf": options })));
                }
                ("items" | "prefixItems", Value::Array(items)) => {
                    kept.extend(self.schemas(items).map(|items| ("items".into(), items.into())));
                }
                ("items", _) if keywords.contains_key("prefixItems") => {
                    kept.insert("additionalItems".into(), self.schema(value));
                }
                ("required", _) => kept.extend(self.required(value, source).map(|names| (keyword.clone(), names))),
                ("title" | "description" | "default" | "examples" | "$schema" | "$defs" | "definitions", _) => {}
                _ => match self.keyword(keyword, value) {
                    Some(value) => drop(kept.insert(keyword.clone(), value)),
                    None => self.losses += 1,
                },
            }
        }
        self.depth -= 1;
        // It describes what these two leave over, and without them would refuse too much.
        if ["properties", "patternProperties"].iter().any(|&it| keywords.contains_key(it) && !kept.contains_key(it)) {
            kept.remove("additionalProperties");
        }
        if !also.is_empty() {
            kept.insert("allOf".into(), also.into());
        }
        // OpenAPI's way to allow null.
        if source["nullable"] == true { json!({ "anyOf": [kept, { "type": "null" }] }) } else { kept.into() }
    }

    fn keyword(&mut self, keyword: &str, value: &'a Value) -> Option<Value> {
        match keyword {
            "type" => {
                let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                let known = TYPES.into_iter().filter(|known| names.iter().any(|name| name == known));
                Some(known.collect::<Vec<_>>())
                    .filter(|known| !known.is_empty() && known.len() == names.len())
                    .map(Value::from)
            }
            "properties" | "patternProperties" => {
                let members = value.as_object()?;
                if !take(&mut self.values_left, members.keys().map(|name| 1 + name.len() / 64).sum()) {
                    return None;
                }
                let is_named = keyword == "properties";
                let members = members.iter().map(|(name, member)| {
                    (is_named || self.takes_pattern(name)).then(|| (name.clone(), self.schema(member)))
                });
                members.collect::<Option<Map<_, _>>>().map(Value::Object)
            }
            "items" | "additionalProperties" | "propertyNames" | "contains" | "then" | "else" => {
                Some(self.schema(value))
            }
            // Below these, a more lenient schema refuses more.
            "not" | "if" => {
                let (losses, schema) = (self.losses, self.schema(value));
                (self.losses == losses).then_some(schema)
            }
            "enum" => self.listed(value).filter(|it| it.as_array().is_some_and(|it| !it.is_empty())).cloned(),
            "const" => self.listed(value).cloned(),
            "pattern" => self.takes_pattern(value.as_str()?).then(|| value.clone()),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number().then(|| value.clone()),
            // Servers disagree on whether 0.07 is a multiple of 0.01.
            "multipleOf" => value.as_u64().filter(|&step| step > 0).map(Value::from),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
                value.as_u64().map(Value::from)
            }
            "uniqueItems" => value.as_bool().map(Value::from),
            _ => None,
        }
    }

    /// Some generators list a property with a default as required, although the server fills it in.
    fn required(&mut self, listed: &'a Value, schema: &Value) -> Option<Value> {
        let listed = self.listed(listed).and_then(Value::as_array);
        let mut names: Vec<&str> = listed.into_iter().flatten().filter_map(Value::as_str).collect();
        names.retain(|name| schema["properties"][name].get("default").is_none());
        self.losses += usize::from(listed.is_none_or(|listed| listed.len() > names.len()));
        names.sort_unstable();
        names.dedup();
        listed.map(|_| names.into())
    }

    fn schemas(&mut self, sources: &'a [Value]) -> Option<Vec<Value>> {
        let fits = !sources.is_empty() && sources.len() <= self.subschemas_left;
        self.losses += usize::from(!fits);
        fits.then(|| sources.iter().map(|source| self.schema(source)).collect())
    }

    /// Nothing is fetched, and a schema that contains itself is checked down to the repetition.
    fn write_out(&mut self, reference: &'a str) -> Option<Value> {
        let pointer =
            reference.strip_prefix('#').map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer));
        let Some(target) = target.filter(|_| !self.open.contains(&reference)) else {
            self.losses += 1;
            return None;
        };
        self.open.push(reference);
        let schema = self.schema(target);
        self.open.pop();
        Some(schema)
    }

    /// `value`, if there is room for another copy of it.
    fn listed(&mut self, value: &'a Value) -> Option<&'a Value> {
        (self.values_left > 0 && take(&mut self.values_left, 1 + value.to_string().len() / 16)).then_some(value)
    }

    fn takes_pattern(&mut self, pattern: &str) -> bool {
        pattern.len() <= 2048 && take(&mut self.patterns_left, 1) && Expression::try_from(pattern.to_owned()).is_ok()
    }
}

/// Takes `amount` from `left`, and says whether there was enough.
fn take(left: &mut usize, amount: usize) -> bool {
    let enough = *left >= amount;
    *left = left.saturating_sub(amount);
    enough
}
