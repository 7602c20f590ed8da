//! The agent hosts that Callgate can protect.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::hook::Dialect;

/// A program that runs an agent and starts its MCP servers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Host {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    Vscode,
    Windsurf,
    Zed,
}

impl Host {
    pub const ALL: [Self; 9] = [
        Self::ClaudeCode,
        Self::ClaudeDesktop,
        Self::Codex,
        Self::Copilot,
        Self::Cursor,
        Self::Gemini,
        Self::Vscode,
        Self::Windsurf,
        Self::Zed,
    ];

    /// Its name on the command line.
    pub fn id(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Codex => "codex",
            Self::Copilot => "copilot",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
            Self::Vscode => "vscode",
            Self::Windsurf => "windsurf",
            Self::Zed => "zed",
        }
    }

    /// How its hooks speak, if Callgate has hooks for it.
    pub fn dialect(self) -> Option<Dialect> {
        match self {
            Self::ClaudeCode => Some(Dialect::ClaudeCode),
            Self::Codex => Some(Dialect::Codex),
            Self::Copilot | Self::Vscode => Some(Dialect::Copilot),
            Self::Cursor => Some(Dialect::Cursor),
            Self::Gemini => Some(Dialect::Gemini),
            Self::ClaudeDesktop | Self::Windsurf | Self::Zed => None,
        }
    }

    /// What reaches the model or acts for it without passing a hook or a wrapped server.
    pub fn blind_spots(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Gemini => "files attached with @, images and instruction files",
            Self::ClaudeDesktop => "connectors, desktop extensions, web search, attachments and your prompts",
            Self::Codex => "hosted web search, input typed into a running command, attachments and instruction files",
            Self::Copilot => "attachments and instruction files",
            Self::Cursor | Self::Vscode => "attachments, instruction files and whatever extensions do by themselves",
            Self::Windsurf | Self::Zed => {
                "its own shell, file and web tools, servers from extensions, attachments and your prompts"
            }
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Codex => "Codex",
            Self::Copilot => "Copilot CLI",
            Self::Cursor => "Cursor",
            Self::Gemini => "Gemini CLI",
            Self::Vscode => "VS Code",
            Self::Windsurf => "Windsurf",
            Self::Zed => "Zed",
        })
    }
}
