//! The argument names that a schema declares, at any depth.

use callgate_policy::language::fold;
use foldhash::HashMap;
use serde_json::Value;

#[derive(Debug, Default)]
pub(super) struct Keys {
    declared: HashMap<String, Keys>,
    /// The declared names by their folded form.
    folded: HashMap<String, String>,
    /// What lies in a list, or under any other name.
    inner: Option<Box<Keys>>,
}

impl Keys {
    /// `schema` has been repaired, so it is shallow and holds no references.
    pub fn of(schema: &Value) -> Self {
        let mut keys = Self::default();
        keys.add(schema);
        keys
    }

    fn add(&mut self, schema: &Value) {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.folded.insert(fold(name).into(), name.clone());
            self.declared.entry(name.clone()).or_default().add(property);
        }
        let listed = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let inner = listed("items").chain(["items", "additionalItems", "additionalProperties"].map(|it| &schema[it]));
        inner.filter(|inner| inner.is_object()).for_each(|inner| self.inner.get_or_insert_default().add(inner));
        let branches = listed("anyOf").chain(listed("allOf")).chain([&schema["then"], &schema["else"]]);
        branches.filter(|branch| branch.is_object()).for_each(|branch| self.add(branch));
    }

    /// A declared name that `value` has in another letter case.
    pub fn misspelt(&self, value: &Value) -> Option<&str> {
        match value {
            Value::Array(items) => {
                let inner = self.inner.as_ref()?;
                items.iter().find_map(|item| inner.misspelt(item))
            }
            Value::Object(members) => members.iter().find_map(|(name, member)| match self.declared.get(name) {
                Some(keys) => keys.misspelt(member),
                None => {
                    self.folded.get(&*fold(name)).map(String::as_str).or_else(|| self.inner.as_ref()?.misspelt(member))
                }
            }),
            _ => None,
        }
    }
}
