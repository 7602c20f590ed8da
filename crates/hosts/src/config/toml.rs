//! TOML, as Codex uses it.

use callgate_gate::diff::{self, Line};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, InlineTable, Item, TableLike};

use super::{Cause, Change, Tree};

pub struct Toml {
    source: String,
    document: DocumentMut,
}

impl Toml {
    pub fn parse(text: &str) -> Result<Self, Cause> {
        let document = text.parse().map_err(|error: toml_edit::TomlError| Cause::Syntax {
            format: "TOML",
            line: 1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&b| b == b'\n').count(),
            message: error.message().into(),
        })?;
        Ok(Self { source: text.into(), document })
    }
}

impl Tree for Toml {
    fn value(&self) -> Value {
        of_table(self.document.as_table())
    }

    /// The library prints every line end as LF, so unchanged lines are taken from the source.
    fn text(&self) -> String {
        let printed = self.document.to_string();
        let newline = if self.source.contains("\r\n") { "\r\n" } else { "\n" };
        let (old, new): (Vec<_>, Vec<_>) = (self.source.lines().collect(), printed.lines().collect());
        let source: Vec<_> = self.source.split_inclusive('\n').collect();
        let mut text = String::new();
        for line in diff::compare(&old, &new) {
            let line = match line {
                Line::Kept(at) => source[at],
                Line::New(at) => new[at],
                Line::Gone(_) => continue,
            };
            text.extend([line, if line.ends_with('\n') { "" } else { newline }]);
        }
        match text.strip_suffix(newline) {
            Some(unended) if !self.source.ends_with('\n') => unended.into(),
            _ => text,
        }
    }

    fn change(&mut self, parents: &[&str], key: &str, change: Change<'_>) -> Result<(), Cause> {
        let mut parent = self.document.as_item_mut();
        for (depth, key) in parents.iter().enumerate() {
            let table = parent.as_table_like_mut().ok_or_else(|| Cause::shape(&parents[..depth], "a table"))?;
            parent = table.entry(key).or_insert(toml_edit::value(InlineTable::new()));
        }
        if let (Change::Remove, Some(list), Ok(index)) = (change, parent.as_array_mut(), key.parse()) {
            remove_element(list, index);
            return Ok(());
        }
        let table = parent.as_table_like_mut().ok_or_else(|| Cause::shape(parents, "a table"))?;
        let place = [parents, &[key]].concat();
        let text = |value: &Value| value.as_str().map(String::from).ok_or_else(|| Cause::shape(&place, "a string"));
        match change {
            Change::Set(value) => match table.get_mut(key).and_then(Item::as_value_mut) {
                Some(old) => {
                    let comments = old.decor().clone();
                    *old = text(value)?.into();
                    *old.decor_mut() = comments;
                }
                None => drop(table.insert(key, toml_edit::value(text(value)?))),
            },
            Change::Insert(index, value) => {
                let list = table.entry(key).or_insert(toml_edit::value(Array::new())).as_array_mut();
                insert_element(list.ok_or_else(|| Cause::shape(&place, "a list"))?, index, text(value)?.into());
            }
            Change::Remove => drop(table.remove(key)),
        }
        Ok(())
    }
}

/// The space and comments before an element.
fn lead(value: &toml_edit::Value) -> &str {
    value.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default()
}

/// Lays the new element out like the one that it displaces: on a line of its own, or after one space.
fn insert_element(list: &mut Array, index: usize, value: toml_edit::Value) {
    let displaced = list.get(index).map(lead).unwrap_or_default().to_owned();
    let lead = match displaced.rfind('\n') {
        Some(line_start) => &displaced[line_start..],
        None if index > 0 => " ",
        None => {
            list.iter_mut().take(1).for_each(|first| first.decor_mut().set_prefix(" "));
            &displaced
        }
    };
    list.insert_formatted(index, value.decorated(lead, ""));
}

fn remove_element(list: &mut Array, index: usize) {
    let Some(removed) = (index < list.len()).then(|| list.remove(index)) else { return };
    if let Some(next) = list.get_mut(index).filter(|next| !lead(next).contains('\n')) {
        next.decor_mut().set_prefix(lead(&removed));
    }
}

fn of_table(table: &dyn TableLike) -> Value {
    let of_item = |item: &Item| match item {
        Item::None => Value::Null,
        Item::Value(value) => of_value(value),
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| of_table(table)).collect(),
    };
    table.iter().map(|(key, item)| (key, of_item(item))).collect()
}

fn of_value(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::String(text) => text.value().as_str().into(),
        toml_edit::Value::Integer(number) => (*number.value()).into(),
        toml_edit::Value::Float(number) => (*number.value()).into(),
        toml_edit::Value::Boolean(flag) => (*flag.value()).into(),
        toml_edit::Value::Datetime(time) => time.value().to_string().into(),
        toml_edit::Value::Array(items) => items.iter().map(of_value).collect(),
        toml_edit::Value::InlineTable(table) => of_table(table),
    }
}
