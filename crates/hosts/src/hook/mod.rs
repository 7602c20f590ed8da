//! Hosts' hook dialects: a payload becomes a [`Hook`], and an [`Answer`] becomes the reply that its host obeys.

mod payload;
mod repair;
mod reply;
#[cfg(test)]
mod tests;
mod tool_use;

use serde_json::Value;

pub use payload::Unreadable;
pub use reply::{Answer, Reply};
pub use tool_use::{Provider, ToolUse};

/// The shape of a host's hook payloads and replies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    /// Copilot CLI and both of VS Code's runtimes.
    Copilot,
}

impl Dialect {
    pub const ALL: [Self; 5] = [Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Cursor, Self::Copilot];

    /// Its name on the command line.
    pub fn id(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Copilot => "copilot",
        }
    }
}

/// One firing of a hook.
#[derive(Debug, Clone, PartialEq)]
pub struct Hook {
    /// The dialect of the host that really fired it: some hosts also run Claude Code's hooks.
    pub dialect: Dialect,
    /// The host's id for the conversation. Subagents carry their parent's.
    pub session: Option<String>,
    /// Where relative paths start.
    pub directory: Option<String>,
    /// The folders of the open project, where the host names them.
    pub roots: Vec<String>,
    pub event: Event,
    /// The host would put an [`Answer::Ask`] to its user. Otherwise it is sent as a refusal.
    pub can_ask: bool,
    /// The event as the host names it; Copilot's own payloads have no name.
    name: Option<String>,
}

impl Hook {
    /// Whether the host takes an [`Answer::Rewrite`] for this call, still shows its own prompt, and keeps the new
    /// arguments from the model.
    ///
    /// Codex rewrites only what a hook allows. Copilot CLI gives the new arguments to the model, and Gemini CLI does
    /// when a session is resumed.
    pub fn can_rewrite(&self) -> bool {
        self.dialect == Dialect::ClaudeCode
            && matches!(&self.event, Event::Before(call) if call.provider == Provider::Host)
    }

    /// Whether this result, if its call was asked about, shows that the user said yes at the host's prompt.
    pub fn implies_approval(&self) -> bool {
        match (&self.event, self.dialect) {
            (Event::After(..), Dialect::ClaudeCode) => self.can_ask,
            // These hosts may report a call that was turned down as one that failed.
            (Event::After(_, output), Dialect::Cursor | Dialect::Copilot) => !output.failed,
            _ => false,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// A conversation begins or is taken up again.
    Start {
        /// The model begins with earlier turns in its context.
        resumed: bool,
    },
    Prompt {
        /// What the user wrote.
        typed: String,
        /// What a machine wrote or attached, which vouches for nothing.
        relayed: String,
    },
    Before(ToolUse),
    After(ToolUse, Output),
    /// The host has closed the conversation.
    End,
    /// An event that concerns no tool.
    Other,
}

/// What a tool gave back.
#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    /// In the host's own shape, which a replacement has to keep.
    pub value: Value,
    pub failed: bool,
}

impl Output {
    /// The pieces that the model reads: texts, and the structured data of an MCP server, whose fields have meaning.
    pub fn pieces(&mut self, provider: &Provider) -> Vec<&mut Value> {
        let is_block =
            |value: &Value| ["type", "text", "content", "inlineData"].iter().any(|key| value.get(key).is_some());
        let is_content = match &self.value {
            Value::Array(items) => {
                items.iter().all(|item| item.is_string() || item["text"].is_string() || item["type"].is_string())
            }
            value => !value.is_object() || is_block(value),
        };
        if *provider != Provider::Host && !is_content {
            return vec![&mut self.value];
        }
        let (mut pieces, mut pending) = (Vec::new(), vec![&mut self.value]);
        while let Some(value) = pending.pop() {
            match value {
                Value::String(_) => pieces.push(value),
                Value::Array(items) => pending.extend(items.iter_mut().rev()),
                Value::Object(members) => {
                    let is_media = members.get("type").is_some_and(|kind| kind == "image" || kind == "audio");
                    for (key, member) in members.iter_mut().rev() {
                        match key.as_str() {
                            "structuredContent" => pieces.push(member),
                            "data" | "source" if is_media => {}
                            // Encoded files, and Claude Code's copy of a file before an edit, are not read as text.
                            "base64" | "inlineData" | "originalFile" if *provider == Provider::Host => {}
                            _ => pending.push(member),
                        }
                    }
                }
                _ => {}
            }
        }
        pieces
    }
}
