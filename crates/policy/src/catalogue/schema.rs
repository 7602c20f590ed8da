//! The arguments that a schema declares, at any depth.

use std::borrow::Cow;

use serde_json::Value;

use super::Usage;
use super::context::Context;
use super::roles::Clues;

/// Deeper or later arguments are inferred from their names at call time, so that recursive schemas end.
const DEEPEST: usize = 6;
const MOST_STEPS: usize = 4096;

/// A declared argument. Arrays are transparent: `fields` are those of the value, or of its items.
#[derive(Debug, Clone)]
pub struct Field {
    pub name: String,
    pub usage: Usage,
    pub reason: Cow<'static, str>,
    pub repeated: bool,
    pub fields: Vec<Field>,
}

/// The field for `key`. Some servers match keys without regard to case, so `Path` must not escape the guard on `path`.
pub fn find<'f>(fields: &'f [Field], key: &str) -> Option<&'f Field> {
    let exact = fields.iter().find(|field| field.name == key);
    exact.or_else(|| fields.iter().find(|field| field.name.eq_ignore_ascii_case(key)))
}

/// Calls `each` with every innermost field and its path as a policy spells it.
pub fn visit(fields: &[Field], prefix: &str, each: &mut impl FnMut(&str, &Field)) {
    for field in fields {
        let path = format!("{prefix}{}", field.name);
        if field.fields.is_empty() {
            each(&path, field);
        } else {
            visit(&field.fields, &(path + if field.repeated { ".*." } else { "." }), each);
        }
    }
}

pub fn fields(definition: &Value, context: &Context) -> Vec<Field> {
    let root = &definition["inputSchema"];
    let description = definition["description"].as_str().unwrap_or_default();
    let docstring = &description[..description.floor_char_boundary(4096)];
    let mut reader = Reader { root, docstring, context, steps: MOST_STEPS };
    let shapes = reader.shapes(root);
    reader.members(&shapes, Usage::Content, 0)
}

struct Reader<'a> {
    root: &'a Value,
    docstring: &'a str,
    context: &'a Context,
    steps: usize,
}

impl<'a> Reader<'a> {
    fn members(&mut self, shapes: &[&'a Value], parent: Usage, depth: usize) -> Vec<Field> {
        let mut fields: Vec<Field> = Vec::new();
        for (key, schema) in shapes.iter().filter_map(|shape| shape["properties"].as_object()).flatten() {
            if self.steps == 0 || depth == DEEPEST {
                break;
            }
            let field = self.field(key, schema, parent, depth);
            match fields.iter_mut().find(|earlier| earlier.name == *key) {
                // Of two alternatives, the one that meets checks counts.
                Some(earlier) if earlier.usage == Usage::Content && earlier.fields.is_empty() => *earlier = field,
                Some(earlier) => earlier.fields.extend(field.fields),
                None => fields.push(field),
            }
        }
        fields
    }

    fn field(&mut self, key: &str, schema: &'a Value, parent: Usage, depth: usize) -> Field {
        let shapes = self.shapes(schema);
        let text = |keyword: &str| shapes.iter().find_map(|shape| shape[keyword].as_str());
        let is_closed = |shape: &&Value| shape["enum"].is_array() || shape["type"] == "boolean";
        let is_open = |shape: &&Value| !is_closed(shape) && (shape["type"] == "string" || shape["type"] == "object");
        let clues = Clues {
            key,
            description: text("description").or_else(|| self.documented(key)).unwrap_or_default(),
            format: text("format").unwrap_or_default(),
            closed: shapes.iter().any(is_closed) && !shapes.iter().any(is_open),
            parent,
        };
        let (usage, reason) = self.context.infer(&clues);
        let repeated = shapes.iter().any(|shape| shape.get("items").is_some());
        Field {
            name: key.into(),
            usage,
            reason: reason.into(),
            repeated,
            fields: self.members(&shapes, usage, depth + 1),
        }
    }

    /// `schema` and everything that it stands for through references, alternatives and array items.
    fn shapes(&mut self, schema: &'a Value) -> Vec<&'a Value> {
        let (mut shapes, mut open) = (Vec::<&Value>::new(), vec![schema]);
        while let Some(shape) = open.pop() {
            if self.steps == 0 {
                break;
            }
            self.steps -= 1;
            if shapes.iter().any(|seen| std::ptr::eq(*seen, shape)) {
                continue;
            }
            shapes.push(shape);
            open.extend(shape["$ref"].as_str().and_then(|target| self.root.pointer(target.strip_prefix('#')?)));
            for keyword in ["anyOf", "oneOf", "allOf", "prefixItems", "items"] {
                match shape.get(keyword) {
                    Some(Value::Array(alternatives)) => open.extend(alternatives.iter().take(self.steps).rev()),
                    other => open.extend(other),
                }
            }
        }
        shapes
    }

    /// Python servers describe arguments in the tool's description, as `key: text` or `key (type): text`.
    fn documented(&self, key: &str) -> Option<&'a str> {
        self.docstring.lines().find_map(|line| {
            let line = line.trim_start_matches([' ', '\t', '-', '*']);
            let rest = line.strip_prefix(":param ").unwrap_or(line).strip_prefix(key)?;
            Some(rest.split_once(':').filter(|(between, _)| between.is_empty() || between.starts_with(" ("))?.1)
        })
    }
}
