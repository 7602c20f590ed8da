//! Tool lists as people save them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use callgate_policy::settings::general::Limits;
use callgate_protocol::Document;
use callgate_proxy::client::Listing;
use serde::de::IgnoredAny;
use serde_json::Value;

/// The servers in `file`, each with its name. One that the file does not name is called after the file.
pub fn read(file: &Path) -> Result<Vec<(String, Listing)>> {
    parse(file).with_context(|| format!("cannot read the tools in {}", file.display()))
}

fn parse(file: &Path) -> Result<Vec<(String, Listing)>> {
    let (text, name) = (fs::read_to_string(file)?, file.file_stem().unwrap_or_default().to_string_lossy());
    let text = text.trim_start_matches('\u{feff}');
    // Several values may follow each other, as the pages of a list or the lines of a session do.
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut servers, mut start) = (Servers::default(), 0);
    while values.next().transpose()?.is_some() {
        // Read as strictly as a message: of two equal keys, a host might take the one that the scan did not.
        let source = text[start..values.byte_offset()].trim().replace('\r', " ");
        servers.collect(&name, Document::parse(source.as_bytes(), Limits::default().nesting)?.root().to_value())?;
        start = values.byte_offset();
    }
    ensure!(!servers.0.is_empty(), "it is neither a `tools/list` result, a list of tools nor a host's config");
    Ok(servers.0)
}

#[derive(Default)]
struct Servers(Vec<(String, Listing)>);

impl Servers {
    fn collect(&mut self, server: &str, mut value: Value) -> Result<()> {
        let name = ["server", "name"].iter().find_map(|key| value[key].as_str()).unwrap_or(server).to_owned();
        let holds_tools = |value: &Value| value["tools"].is_array() || value["result"].is_object();
        match value {
            Value::Array(items) if items.iter().any(holds_tools) => {
                items.into_iter().try_for_each(|item| self.collect(server, item))?;
            }
            Value::Array(tools) => self.add(server, tools)?,
            _ if value["result"].is_object() => self.collect(&name, value["result"].take())?,
            _ if value["tools"].is_array() || value["instructions"].is_string() => {
                if let Some(text) = value["instructions"].as_str() {
                    self.listing(&name).instructions = Some(text.into());
                }
                self.add(&name, value["tools"].as_array_mut().map(std::mem::take).unwrap_or_default())?;
            }
            _ if value["name"].is_string() && !value["inputSchema"].is_null() => self.add(server, vec![value])?,
            Value::Object(members) => {
                let is_server = |value: &Value| {
                    holds_tools(value) || value[0]["name"].is_string() || value[0]["function"].is_object()
                };
                for (name, member) in members.into_iter().filter(|(_, member)| is_server(member)) {
                    self.collect(&name, member)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, server: &str, tools: Vec<Value>) -> Result<()> {
        let listing = self.listing(server);
        for tool in tools {
            let Some(tool) = as_mcp(tool) else { bail!("tool {} of `{server}` has no name", listing.tools.len() + 1) };
            listing.tools.push(tool);
        }
        Ok(())
    }

    fn listing(&mut self, server: &str) -> &mut Listing {
        if self.0.last().is_none_or(|(last, _)| last != server) {
            self.0.push((server.into(), Listing::default()));
        }
        let last = self.0.len() - 1;
        &mut self.0[last].1
    }
}

/// Model APIs and SDKs have their own names for the parts of a tool.
fn as_mcp(mut tool: Value) -> Option<Value> {
    if tool["name"].is_null() {
        tool = tool.get_mut("function")?.take();
    }
    let fields = tool.as_object_mut().filter(|fields| fields.get("name").is_some_and(Value::is_string))?;
    if !fields.contains_key("inputSchema")
        && let Some(schema) = ["input_schema", "parameters"].iter().find_map(|name| fields.shift_remove(*name))
    {
        fields.insert("inputSchema".into(), schema);
    }
    Some(tool)
}
