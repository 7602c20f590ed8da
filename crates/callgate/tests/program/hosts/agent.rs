//! Fires hooks with the payloads that each host documents.

use std::cell::Cell;
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{PROGRAM, Ran, Scratch};

pub const DIALECTS: [&str; 5] = ["claude-code", "codex", "gemini", "cursor", "copilot"];

/// One conversation of one host.
pub struct Agent<'a> {
    pub scratch: &'a Scratch,
    pub dialect: &'a str,
    pub session: &'a str,
    /// Numbers the calls, for hosts that give them an id.
    pub calls: Cell<u32>,
    /// The hook's own options.
    pub options: &'a [&'a str],
    /// Where dialogs appear; empty for nowhere.
    pub display: &'a str,
}

impl<'a> Agent<'a> {
    pub fn new(scratch: &'a Scratch, dialect: &'a str) -> Self {
        Self { scratch, dialect, session: dialect, calls: Cell::new(0), options: &[], display: "" }
    }

    pub fn fire_raw(&self, payload: &str) -> Ran {
        let mut command = self.scratch.command(PROGRAM);
        command.args(["hook", self.dialect]).args(self.options).env("DISPLAY", self.display);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(payload.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// Adds the members that every payload has, and returns the reply; null for silence.
    pub fn fire(&self, event: &str, members: Value) -> Value {
        let (session, cwd) = (self.session, &self.scratch.project);
        let mut payload = match self.dialect {
            "cursor" => {
                json!({"conversation_id": session, "hook_event_name": event, "workspace_roots": [cwd], "cursor_version": "3.1"})
            }
            "copilot" => json!({"sessionId": session, "timestamp": 1, "cwd": cwd}),
            "gemini" => {
                json!({"session_id": session, "hook_event_name": event, "cwd": cwd, "timestamp": "2026-01-01T00:00:00Z"})
            }
            _ => json!({"session_id": session, "hook_event_name": event, "cwd": cwd, "permission_mode": "default",
                        "tool_use_id": format!("call-{}", self.calls.get())}),
        };
        payload.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
        let ran = self.fire_raw(&payload.to_string()).succeeds();
        if ran.stdout.is_empty() { Value::Null } else { ran.json() }
    }

    pub fn prompt(&self, text: &str) {
        let event = match self.dialect {
            "gemini" => "BeforeAgent",
            "cursor" => "beforeSubmitPrompt",
            _ => "UserPromptSubmit",
        };
        let expected = if self.dialect == "cursor" { json!({"continue": true}) } else { Value::Null };
        assert_eq!(self.fire(event, json!({"prompt": text})), expected);
    }

    pub fn before_shell(&self, command: &str) -> Decision {
        match self.dialect {
            "cursor" => self
                .decision(self.fire("beforeShellExecution", json!({"command": command, "cwd": self.scratch.project}))),
            _ => self.before(self.shell_tool(), &json!({"command": command})),
        }
    }

    pub fn after_shell(&self, command: &str, output: &str) -> Value {
        let response = match self.dialect {
            "claude-code" => json!({"stdout": output, "stderr": "", "interrupted": false}),
            "cursor" => json!({"exitCode": 0, "stdout": output}),
            _ => output.into(),
        };
        self.after(self.shell_tool(), &json!({"command": command}), response)
    }

    fn shell_tool(&self) -> Value {
        self.tool(match self.dialect {
            "gemini" => "run_shell_command",
            "cursor" => "Shell",
            "copilot" => "bash",
            _ => "Bash",
        })
    }

    /// The members that name a built-in tool.
    pub fn tool(&self, name: &str) -> Value {
        if self.dialect == "copilot" { json!({"toolName": name}) } else { json!({"tool_name": name}) }
    }

    /// Reports an MCP call that passes, and then its result. Returns the reply to that.
    pub fn calls_mcp(&self, server: &str, tool: &str, arguments: &Value, result: impl FnOnce() -> String) -> Value {
        let mut named = self.tool(&match self.dialect {
            "gemini" => format!("mcp_{server}_{tool}"),
            "cursor" => format!("MCP:{tool}"),
            "copilot" => format!("{server}-{tool}"),
            _ => format!("mcp__{server}__{tool}"),
        });
        if self.dialect == "gemini" {
            named["mcp_context"] = json!({"server_name": server, "tool_name": tool});
        }
        let decision = match self.dialect {
            "cursor" => {
                let members =
                    json!({"tool_name": tool, "tool_input": arguments.to_string(), "mcp_server_name": server});
                self.decision(self.fire("beforeMCPExecution", members))
            }
            _ => self.before(named.clone(), arguments),
        };
        assert_eq!(decision, Decision::Silent, "{}", self.dialect);
        let (text, content) = (result(), |text| json!([{"type": "text", "text": text}]));
        let response = match self.dialect {
            "claude-code" => content(text),
            "codex" | "cursor" => json!({"content": content(text)}),
            "gemini" => json!([{"text": text}]),
            _ => text.into(),
        };
        self.after(named, arguments, response)
    }

    pub fn before(&self, tool: Value, arguments: &Value) -> Decision {
        self.calls.set(self.calls.get() + 1);
        let event = match self.dialect {
            "gemini" => "BeforeTool",
            "cursor" => "preToolUse",
            _ => "PreToolUse",
        };
        self.decision(self.fire(event, self.with_arguments(tool, arguments)))
    }

    pub fn after(&self, tool: Value, arguments: &Value, response: Value) -> Value {
        let mut members = self.with_arguments(tool, arguments);
        let (event, key, value) = match self.dialect {
            "gemini" => ("AfterTool", "tool_response", json!({"llmContent": response, "returnDisplay": ""})),
            "cursor" => ("postToolUse", "tool_output", response.to_string().into()),
            "copilot" => ("", "toolResult", json!({"resultType": "success", "textResultForLlm": response})),
            _ => ("PostToolUse", "tool_response", response),
        };
        members[key] = value;
        Some(self.fire(event, members)).filter(|reply| *reply != json!({})).unwrap_or_default()
    }

    fn with_arguments(&self, mut tool: Value, arguments: &Value) -> Value {
        match self.dialect {
            "copilot" => tool["toolArgs"] = arguments.to_string().into(),
            _ => tool["tool_input"] = arguments.clone(),
        }
        tool
    }

    /// Reads a reply as the host would.
    fn decision(&self, reply: Value) -> Decision {
        let (verdict, reason) = match self.dialect {
            "cursor" if reply == json!({}) => return Decision::Silent,
            "cursor" => (&reply["permission"], &reply["agent_message"]),
            _ if reply.is_null() => return Decision::Silent,
            "gemini" => (&reply["decision"], &reply["reason"]),
            "copilot" => (&reply["permissionDecision"], &reply["permissionDecisionReason"]),
            _ => (
                &reply["hookSpecificOutput"]["permissionDecision"],
                &reply["hookSpecificOutput"]["permissionDecisionReason"],
            ),
        };
        match (verdict.as_str(), reason.as_str().unwrap().into()) {
            (Some("ask"), reason) => Decision::Ask(reason),
            (Some("deny"), reason) => Decision::Deny(reason),
            _ => panic!("{} would not understand {reply}", self.dialect),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Silent,
    Ask(String),
    Deny(String),
}

impl Decision {
    /// The reason for a question or a refusal.
    #[track_caller]
    pub fn held(self) -> String {
        match self {
            Self::Ask(reason) | Self::Deny(reason) => reason,
            Self::Silent => panic!("the call passed"),
        }
    }
}
