//! Reads the JSON that a host gives to its hook.

use std::path::Path;

use serde_json::Value;

use super::{Dialect, Event, Hook, Output, ToolUse, repair};

/// Why a payload cannot be judged.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("the hook's input is not JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the hook's input has no readable `{0}`")]
    Missing(&'static str),
}

/// Where Gemini CLI appends the files that a prompt names with `@`.
const GEMINI_ATTACHMENTS: &str = "--- Content from referenced files ---";

impl Hook {
    /// Reads the payload that a hook installed for `dialect` received.
    pub fn read(dialect: Dialect, payload: &[u8]) -> Result<Self, Unreadable> {
        let payload = payload.strip_prefix(b"\xef\xbb\xbf").unwrap_or(payload);
        let mended = || repair::whole_characters(&String::from_utf8_lossy(payload));
        match serde_json::from_slice(payload).or_else(|_| serde_json::from_str(&mended())) {
            Ok(payload) => Self::of(dialect, payload),
            // A call that cannot be read whole is refused. A result has happened, and is read as far as can be.
            Err(error) => match serde_json::from_str(&repair::shallow(&mended())).map(|flat| Self::of(dialect, flat)) {
                Ok(Ok(hook)) if matches!(hook.event, Event::After(..)) => Ok(hook),
                _ => Err(error.into()),
            },
        }
    }

    fn of(dialect: Dialect, mut payload: Value) -> Result<Self, Unreadable> {
        let dialect = speaker(dialect, &payload);
        let name = text(&payload, &["hook_event_name", "hookEventName"]);
        let mut roots: Vec<String> = serde_json::from_value(payload["workspace_roots"].clone()).unwrap_or_default();
        let mut directory = text(&payload, &["cwd"]).or_else(|| roots.first().cloned());
        // Gemini CLI and Cursor let the model choose the folder in which a command runs.
        if let Some(chosen) = text(&payload["tool_input"], &["dir_path", "working_directory"])
            && payload["tool_input"]["command"].is_string()
            && payload["mcp_context"].is_null()
            && matches!(dialect, Dialect::Gemini | Dialect::Cursor)
        {
            let project = directory.unwrap_or_default();
            directory = Some(Path::new(&project).join(chosen).to_string_lossy().into());
            roots.extend(roots.is_empty().then_some(project));
        }
        let can_ask = match dialect {
            // In these modes nobody is expected at the keyboard.
            Dialect::ClaudeCode => {
                !matches!(payload["permission_mode"].as_str(), Some("bypassPermissions" | "dontAsk"))
            }
            Dialect::Cursor => matches!(name.as_deref(), Some("beforeShellExecution" | "beforeMCPExecution")),
            Dialect::Copilot => true,
            // Codex runs the call, and Gemini CLI does not document the reply.
            Dialect::Codex | Dialect::Gemini => false,
        };
        let session = text(&payload, &["conversation_id", "session_id", "sessionId"]);
        let event_name = name.as_deref().or_else(|| implied_name(dialect, &payload));
        let event = event(dialect, event_name.ok_or(Unreadable::Missing("hook_event_name"))?, &mut payload)?;
        Ok(Self { dialect, session, directory, roots, event, can_ask, name })
    }
}

/// Cursor, Copilot CLI and VS Code also run the hooks in Claude Code's settings, with payloads of their own.
fn speaker(installed_for: Dialect, payload: &Value) -> Dialect {
    let has = |key| payload.get(key).is_some();
    match installed_for {
        Dialect::ClaudeCode if has("cursor_version") => Dialect::Cursor,
        Dialect::ClaudeCode if has("timestamp") && !has("permission_mode") => Dialect::Copilot,
        dialect => dialect,
    }
}

/// Copilot's own payloads are told apart by their members.
fn implied_name(dialect: Dialect, payload: &Value) -> Option<&'static str> {
    let signs = [
        ("toolResult", "postToolUse"),
        ("error", "postToolUseFailure"),
        ("toolName", "preToolUse"),
        ("prompt", "userPromptSubmitted"),
        ("source", "sessionStart"),
        ("reason", "sessionEnd"),
    ];
    signs.into_iter().find(|(key, _)| dialect == Dialect::Copilot && !payload[key].is_null()).map(|(_, name)| name)
}

fn event(dialect: Dialect, name: &str, payload: &mut Value) -> Result<Event, Unreadable> {
    Ok(match name {
        "SessionStart" | "sessionStart" => {
            Event::Start { resumed: matches!(payload["source"].as_str(), Some("resume" | "compact" | "fork")) }
        }
        "UserPromptSubmit" | "userPromptSubmitted" | "BeforeAgent" | "beforeSubmitPrompt" => prompt(dialect, payload)?,
        "PreToolUse"
        | "preToolUse"
        | "BeforeTool"
        | "beforeShellExecution"
        | "beforeMCPExecution"
        | "beforeReadFile" => Event::Before(ToolUse::read(dialect, name, payload)?),
        "PostToolUse" | "postToolUse" | "AfterTool" => {
            Event::After(ToolUse::read(dialect, name, payload)?, output(dialect, payload))
        }
        "PostToolUseFailure" | "postToolUseFailure" => {
            let value = take(payload, &["error", "error_message"]);
            Event::After(ToolUse::read(dialect, name, payload)?, Output { value, failed: true })
        }
        "SessionEnd" | "sessionEnd" => Event::End,
        _ => Event::Other,
    })
}

fn prompt(dialect: Dialect, payload: &Value) -> Result<Event, Unreadable> {
    let prompt = payload["prompt"].as_str().ok_or(Unreadable::Missing("prompt"))?;
    let by_machine =
        match payload["source"].as_str() {
            _ if payload["agent_id"].is_string() => true,
            Some(source) => source != "user",
            // Hosts that name no source put their own notices, such as a finished task's report, in a tag like this.
            None => prompt.trim_start().strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next()).is_some_and(
                |tag| ["notification", "message", "reminder", "prompt"].iter().any(|kind| tag.ends_with(kind)),
            ),
        };
    let attachments = prompt.find(GEMINI_ATTACHMENTS).filter(|_| dialect == Dialect::Gemini);
    let (typed, relayed) = prompt.split_at(if by_machine { 0 } else { attachments.unwrap_or(prompt.len()) });
    Ok(Event::Prompt { typed: typed.into(), relayed: relayed.into() })
}

fn output(dialect: Dialect, payload: &mut Value) -> Output {
    let mut value = take(payload, &["tool_response", "tool_output", "toolResult", "tool_result"]);
    let mut failed = value["isError"] == true;
    match dialect {
        Dialect::Gemini if !value["llmContent"].is_null() => {
            failed = !value["error"].is_null();
            value = take(&mut value, &["llmContent"]);
        }
        Dialect::Copilot if value["textResultForLlm"].is_string() || value["text_result_for_llm"].is_string() => {
            value = take(&mut value, &["textResultForLlm", "text_result_for_llm"]);
        }
        Dialect::Cursor => value = decoded(value),
        _ => {}
    }
    Output { value, failed }
}

/// The first of `keys` that holds a text.
pub(super) fn text(payload: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|&key| payload[key].as_str().filter(|text| !text.is_empty())).map(Into::into)
}

/// Moves the first of `keys` that is present out of `payload`.
pub(super) fn take(payload: &mut Value, keys: &[&str]) -> Value {
    keys.iter().find_map(|&key| payload.get_mut(key).map(Value::take)).unwrap_or_default()
}

/// Some hosts send an object or list as the text of its JSON.
pub(super) fn decoded(value: Value) -> Value {
    let inner = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    inner.filter(|inner| inner.is_object() || inner.is_array()).unwrap_or(value)
}
