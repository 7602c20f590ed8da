//! Which tool a hook is about, and with what arguments.

use serde_json::{Value, json};

use super::payload::{decoded, take, text};
use super::{Dialect, Unreadable};

/// One call, alike before and after it runs.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolUse {
    pub provider: Provider,
    pub tool: String,
    /// An object.
    pub arguments: Value,
    /// The host's id for the call, where it has one.
    pub id: Option<String>,
    /// What the agent said with the call. Only Cursor tells.
    pub reasoning: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Provider {
    /// One of the host's own tools.
    Host,
    /// An MCP server, as the host spells its name.
    Server(String),
    /// An MCP server that the payload does not name.
    Unnamed,
}

impl Dialect {
    /// Whether the host may give the name `real` as `spelled`. What a model cannot spell becomes an underscore, and only
    /// Codex counts the hyphen among that.
    pub fn spells(self, real: &str, spelled: &str) -> bool {
        let is_kept = |real: char| real.is_ascii_alphanumeric() || (real == '-' && self != Self::Codex);
        let alike = |(real, spelled): (char, char)| spelled == real || (spelled == '_' && !is_kept(real));
        spelled.chars().count() == real.chars().count() && real.chars().zip(spelled.chars()).all(alike)
    }
}

impl ToolUse {
    pub(super) fn read(dialect: Dialect, event: &str, payload: &mut Value) -> Result<Self, Unreadable> {
        let (name, input) = match event {
            "beforeShellExecution" => (Some("Shell".into()), json!({"command": take(payload, &["command"])})),
            "beforeReadFile" => (Some("Read".into()), json!({"file_path": take(payload, &["file_path"])})),
            _ => (text(payload, &["tool_name", "toolName"]), decoded(take(payload, &["tool_input", "toolArgs"]))),
        };
        let name = name.ok_or(Unreadable::Missing("tool_name"))?;
        let (provider, tool) = match event {
            "beforeMCPExecution" => {
                // Older versions give only the server's command, in which a wrapped server is named.
                let wrapped = || payload["command"].as_str()?.split_once(" wrap --name ")?.1.split_once(" -- ");
                let server = text(payload, &["mcp_server_name"]).or_else(|| wrapped().map(|(name, _)| name.into()));
                (server.map_or(Provider::Unnamed, Provider::Server), name.as_str())
            }
            _ => provider(dialect, &name, payload),
        };
        let arguments = match provider {
            Provider::Host => built_in_arguments(dialect, tool, input)?,
            _ => object(input)?,
        };
        Ok(Self {
            provider,
            tool: tool.into(),
            arguments,
            id: text(payload, &["tool_use_id"]),
            reasoning: text(payload, &["agent_message"]),
        })
    }
}

/// Splits the name under which the model knows a tool.
fn provider<'a>(dialect: Dialect, name: &'a str, payload: &'a Value) -> (Provider, &'a str) {
    let context = &payload["mcp_context"];
    let parts = match (context["server_name"].as_str(), context["tool_name"].as_str(), dialect) {
        (Some(server), Some(tool), _) => Some((server, tool)),
        _ if name.starts_with("mcp__") => name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")),
        (.., Dialect::Cursor) => name.strip_prefix("MCP:").map(|tool| ("", tool)),
        (.., Dialect::Gemini | Dialect::Copilot) if name.starts_with("mcp_") => {
            name.strip_prefix("mcp_").and_then(|rest| rest.split_once('_'))
        }
        (.., Dialect::Copilot) => name.rsplit_once('-'),
        _ => None,
    };
    match parts {
        Some(("", tool)) => (Provider::Unnamed, tool),
        Some((server, tool)) => {
            (Provider::Server(payload["mcp_server"]["name"].as_str().unwrap_or(server).into()), tool)
        }
        None => (Provider::Host, name),
    }
}

/// Lays bare the paths and addresses that some built-in tools bury in a text.
fn built_in_arguments(dialect: Dialect, tool: &str, input: Value) -> Result<Value, Unreadable> {
    let first = |keys: &[&str]| text(&input, keys).ok_or(Unreadable::Missing("tool_input"));
    Ok(match (dialect, tool) {
        // Cursor's events for one call differ in their other members.
        (Dialect::Cursor, "Shell") => json!({"command": first(&["command"])?}),
        (Dialect::Cursor, "Read") => json!({"file_path": first(&["file_path", "path"])?}),
        (_, "apply_patch") | (Dialect::Copilot, "Edit") if input.is_string() => {
            patch(input.as_str().unwrap_or_default())
        }
        (_, "apply_patch") => patch(&first(&["command", "input", "patch"])?),
        (Dialect::Gemini, "web_fetch") if input["prompt"].is_string() => {
            let prompt = first(&["prompt"])?;
            let mut arguments = input;
            arguments["urls"] = prompt.split_whitespace().filter(|word| word.contains("://")).collect();
            arguments
        }
        _ => object(input)?,
    })
}

fn patch(text: &str) -> Value {
    const HEADERS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    let paths = text.lines().filter_map(|line| HEADERS.iter().find_map(|header| line.trim().strip_prefix(header)));
    json!({"paths": paths.map(str::trim).collect::<Value>(), "patch": text})
}

fn object(input: Value) -> Result<Value, Unreadable> {
    match input {
        Value::Object(_) => Ok(input),
        Value::Null => Ok(json!({})),
        Value::String(text) if text.is_empty() => Ok(json!({})),
        _ => Err(Unreadable::Missing("tool_input")),
    }
}
