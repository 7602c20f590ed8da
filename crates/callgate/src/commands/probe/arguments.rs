//! Harmless arguments that fit a tool's schema and the roles of its arguments.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use callgate_engine::Tool;
use callgate_engine::reach::{Access, Contact, FileUse, Reach};
use callgate_policy::Effect;
use callgate_policy::catalogue::Usage;
use callgate_sandbox::ThrowawayCopy;
use serde_json::{Value, json};

const SAMPLE_FILE: &str = "callgate-probe.txt";
/// The schema is the server's, and may refer to itself or ask for a million items.
const MOST_VALUES: usize = 500;
const MOST_DEPTH: usize = 12;
const LONGEST_TEXT: u64 = 1000;

/// The folder of the copy that arguments point into.
pub struct Samples(PathBuf);

struct Maker<'a> {
    samples: &'a Samples,
    tool: &'a Tool,
    root: &'a Value,
    usages: HashMap<String, Usage>,
    reach: Reach,
    values_left: usize,
}

impl Samples {
    /// Plants a sample file in the first of the folders that is copied.
    pub fn plant<'a>(mut folders: impl Iterator<Item = &'a PathBuf>, copy: &mut ThrowawayCopy) -> Result<Self> {
        let folder = folders.find(|folder| copy.plant(&folder.join(SAMPLE_FILE), b"probe\n").is_ok());
        folder.cloned().map(Self).context("neither the current folder nor the home folder can be copied")
    }

    /// The required arguments of a call, and what they name.
    pub fn arguments(&self, tool: &Tool, schema: &Value) -> (Value, Reach) {
        let usages = tool.profile.declared().into_iter().map(|declared| (declared.path, declared.usage)).collect();
        let mut maker =
            Maker { samples: self, tool, root: schema, usages, reach: Reach::default(), values_left: MOST_VALUES };
        let arguments = Some(maker.value(schema, "", 0)).filter(Value::is_object).unwrap_or_else(|| json!({}));
        (arguments, maker.reach)
    }
}

impl<'a> Maker<'a> {
    fn value(&mut self, schema: &'a Value, path: &str, depth: usize) -> Value {
        if depth > MOST_DEPTH || self.values_left == 0 {
            return Value::Null;
        }
        self.values_left -= 1;
        let referred = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        let mut choices = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        let inner = referred.or_else(|| choices.find(|choice| choice["type"] != "null"));
        if let Some(inner) = inner.filter(|_| schema["properties"].is_null()) {
            return self.value(inner, path, depth + 1);
        }
        if let Some(given) =
            [&schema["const"], &schema["enum"][0], &schema["default"]].into_iter().find(|it| !it.is_null())
        {
            return given.clone();
        }
        let child = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        let implied = if schema["properties"].is_object() { "object" } else { "string" };
        match kinds.iter().filter_map(Value::as_str).find(|kind| *kind != "null").unwrap_or(implied) {
            "object" => {
                let required = schema["required"].as_array();
                let properties = schema["properties"].as_object().into_iter().flatten();
                let wanted = properties.filter(|(name, _)| required.is_none_or(|all| all.iter().any(|it| it == *name)));
                wanted.map(|(name, schema)| (name.clone(), self.value(schema, &child(name), depth + 1))).collect()
            }
            "array" => {
                let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, self.values_left.max(1) as u64);
                (0..count).map(|_| self.value(&schema["items"], &child("*"), depth + 1)).collect()
            }
            "integer" | "number" => {
                let lowest =
                    schema["minimum"].as_f64().or(schema["exclusiveMinimum"].as_f64().map(|bound| bound + 1.0));
                json!(lowest.unwrap_or(1.0).max(1.0).min(schema["maximum"].as_f64().unwrap_or(f64::MAX)).ceil() as i64)
            }
            "boolean" => false.into(),
            _ => self.text(schema, path).into(),
        }
    }

    fn text(&mut self, schema: &Value, path: &str) -> String {
        let usage = self.usages.get(path).or_else(|| self.usages.get(path.trim_end_matches(".*"))).copied();
        let plain = match (usage, schema["format"].as_str()) {
            (Some(Usage::Directory | Usage::Listed | Usage::ReadTree), _) => return self.file("", Access::Read),
            (Some(Usage::Read), _) => return self.file(SAMPLE_FILE, Access::Read),
            (Some(Usage::Moved | Usage::Deleted), _) => return self.file(SAMPLE_FILE, Access::Delete),
            (Some(Usage::Written), _) if self.tool.profile.effect == Effect::Modify => {
                return self.file(SAMPLE_FILE, Access::Write);
            }
            (Some(Usage::Written), _) => {
                let name: String = self.tool.name.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
                return self.file(&format!("callgate-probe-{name}"), Access::Write);
            }
            (Some(Usage::Url), _) | (_, Some("uri" | "url")) => return self.contact("https://probe.invalid/"),
            (Some(Usage::Host), _) => return self.contact("probe.invalid"),
            (Some(Usage::Recipient), _) | (_, Some("email")) => "probe@probe.invalid",
            (Some(Usage::Command), _) => "true",
            (Some(Usage::Sql), _) => "SELECT 1",
            (Some(Usage::Code), _) => "1",
            (_, Some("date")) => "2020-01-01",
            (_, Some("date-time")) => "2020-01-01T00:00:00Z",
            (_, Some("uuid")) => "00000000-0000-4000-8000-000000000000",
            _ => schema["examples"][0].as_str().unwrap_or("probe"),
        };
        format!("{plain:x<0$}", schema["minLength"].as_u64().unwrap_or(0).min(LONGEST_TEXT) as usize)
    }

    fn file(&mut self, name: &str, access: Access) -> String {
        let path = self.samples.0.join(name).components().as_path().to_string_lossy().into_owned();
        let (written, recursive) = (path.clone(), name.is_empty());
        self.reach.files.push(FileUse {
            written,
            path: path.clone(),
            access,
            recursive,
            pattern: false,
            outside_roots: false,
        });
        path
    }

    fn contact(&mut self, address: &str) -> String {
        self.reach.contacts.push(Contact { address: address.into(), sends: false, by_command: false });
        address.into()
    }
}
