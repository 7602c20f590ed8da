//! JSON with comments and trailing commas.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Value, json};

use super::{Cause, Change, Tree};

pub struct Json(CstRootNode);

/// What some host accepts. A file that needs more is broken for its host too, and its owner should hear of it.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

impl Json {
    pub fn parse(text: &str) -> Result<Self, Cause> {
        let root = CstRootNode::parse(text, &SYNTAX).map_err(|error| Cause::Syntax {
            format: "JSON",
            line: error.line_display(),
            message: error.kind().to_string(),
        })?;
        if root.value().is_some() && root.object_value().is_none() {
            return Err(Cause::shape(&[], "an object"));
        }
        Ok(Self(root))
    }
}

impl Tree for Json {
    fn value(&self) -> Value {
        self.0.to_serde_value().unwrap_or_else(|| json!({}))
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn change(&mut self, parents: &[&str], key: &str, change: Change<'_>) -> Result<(), Cause> {
        let mut parent = CstNode::from(self.0.object_value_or_set());
        for (depth, key) in parents.iter().enumerate() {
            let next = child(&parent, key, || CstInputValue::Object(Vec::new()));
            parent = next.ok_or_else(|| Cause::shape(&parents[..depth], "an object"))?;
        }
        let object = || parent.as_object().ok_or_else(|| Cause::shape(parents, "an object"));
        match change {
            Change::Set(value) => match member(&object()?, key) {
                Some(member) => member.set_value(input(value)),
                None => drop(object()?.append(key, input(value))),
            },
            Change::Insert(index, value) => {
                let list = child(&object()?.into(), key, || CstInputValue::Array(Vec::new()));
                let list = list.and_then(|list| list.as_array());
                list.ok_or_else(|| Cause::shape(&[parents, &[key]].concat(), "a list"))?.insert(index, input(value));
            }
            Change::Remove => {
                let member = parent.as_object().and_then(|object| member(&object, key)).map(CstNode::from);
                if let Some(node) = member.or_else(|| element(&parent, key)) {
                    node.remove();
                }
            }
        }
        Ok(())
    }
}

/// The value under `key`. An object that has none, or null, gets `blank` there.
fn child(parent: &CstNode, key: &str, blank: impl Fn() -> CstInputValue) -> Option<CstNode> {
    let Some(object) = parent.as_object() else { return element(parent, key) };
    let member = member(&object, key).unwrap_or_else(|| object.append(key, blank()));
    if member.value()?.as_null_keyword().is_some() {
        member.set_value(blank());
    }
    member.value()
}

/// Of members with the same name, hosts read the last.
fn member(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|member| member.decoded_name().as_deref() == Some(key))
}

fn element(list: &CstNode, index: &str) -> Option<CstNode> {
    list.as_array()?.elements().into_iter().nth(index.parse().ok()?)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
