//! Callgate's entries in a host's hook settings.

use serde_json::{Value, json};

use super::Program;
use crate::Platform;
use crate::config::{Cause, Change, Document, lookup};
use crate::hook::Dialect;

/// Far above what a hook needs: most hosts let a call through when its hook times out.
const TIMEOUT_SECONDS: u32 = 120;

/// What a hook's failure at an event would let slip.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stake {
    /// A request that is never seen vouches for nothing, so its loss is safe.
    Nothing,
    Call,
    Result,
}

fn events(dialect: Dialect) -> &'static [(&'static str, Stake)] {
    use Stake::{Call, Nothing, Result};
    const CLAUDE: &[(&str, Stake)] = &[
        ("SessionStart", Nothing),
        ("SessionEnd", Nothing),
        ("UserPromptSubmit", Nothing),
        ("PreToolUse", Call),
        ("PostToolUse", Result),
        ("PostToolUseFailure", Result),
    ];
    match dialect {
        Dialect::ClaudeCode => CLAUDE,
        Dialect::Codex => &CLAUDE[..5],
        Dialect::Gemini => &[
            ("SessionStart", Nothing),
            ("SessionEnd", Nothing),
            ("BeforeAgent", Nothing),
            ("BeforeTool", Call),
            ("AfterTool", Result),
        ],
        Dialect::Cursor => &[
            ("sessionStart", Nothing),
            ("sessionEnd", Nothing),
            ("beforeSubmitPrompt", Nothing),
            ("beforeShellExecution", Call),
            ("beforeMCPExecution", Call),
            ("beforeReadFile", Call),
            ("preToolUse", Call),
            ("postToolUse", Result),
            ("postToolUseFailure", Result),
        ],
        Dialect::Copilot => &[
            ("sessionStart", Nothing),
            ("sessionEnd", Nothing),
            ("userPromptSubmitted", Nothing),
            ("preToolUse", Call),
            ("postToolUse", Result),
            ("postToolUseFailure", Result),
        ],
    }
}

/// The element for one event's list.
fn entry(dialect: Dialect, event: &str, stake: Stake, program: &Program) -> Value {
    let mut command = program.hook_command(dialect);
    let windows = program.platform == Platform::Windows;
    // These hosts would run the call if the program were killed; Claude Code only in versions without `onFailure`.
    if !is_versioned(dialect) && stake == Stake::Call && !windows {
        command.push_str(" || exit 2");
    }
    let mut entry = match dialect {
        // Codex complains of a long time-out where it will not wait.
        Dialect::Codex if event == "SessionEnd" => json!({"type": "command", "command": command}),
        Dialect::ClaudeCode | Dialect::Codex => {
            json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS})
        }
        Dialect::Gemini => {
            json!({"name": "callgate", "type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000})
        }
        Dialect::Cursor => json!({"command": command, "timeout": TIMEOUT_SECONDS}),
        Dialect::Copilot => {
            let shell = if windows { "powershell" } else { "bash" };
            json!({"type": "command", shell: command, "timeoutSec": TIMEOUT_SECONDS})
        }
    };
    match dialect {
        Dialect::ClaudeCode if stake != Stake::Nothing => entry["onFailure"] = "block".into(),
        Dialect::Cursor if stake == Stake::Call => entry["failClosed"] = true.into(),
        _ => {}
    }
    // Commands and MCP calls have events of their own, at which Cursor can ask the user.
    if (dialect, event) == (Dialect::Cursor, "preToolUse") {
        entry["matcher"] = "^(?!Shell$|MCP:)".into();
    }
    if is_versioned(dialect) { entry } else { json!({"hooks": [entry]}) }
}

/// These dialects list handlers directly, in a file with a version. The others nest them in groups.
fn is_versioned(dialect: Dialect) -> bool {
    matches!(dialect, Dialect::Cursor | Dialect::Copilot)
}

/// One of Callgate's handlers, as found in a file.
#[derive(Debug, Clone)]
pub struct Handler {
    pub event: String,
    pub command: String,
    /// The index in the event's list.
    pub position: usize,
    /// The index in its group, where the dialect has groups.
    pub member: Option<usize>,
    has_neighbours: bool,
}

impl Handler {
    /// Callgate's handlers in `config`, in the order of the file.
    pub fn all(config: &Value, dialect: Dialect) -> Vec<Self> {
        let mark = format!(" hook {} --home ", dialect.id());
        let mut found = Vec::new();
        for (event, list) in config["hooks"].as_object().into_iter().flatten() {
            for (position, element) in list.as_array().into_iter().flatten().enumerate() {
                let group = element["hooks"].as_array();
                let handlers = group.map_or(std::slice::from_ref(element), Vec::as_slice);
                for (index, handler) in handlers.iter().enumerate() {
                    let command = ["command", "bash", "powershell"].into_iter().find_map(|key| handler[key].as_str());
                    found.extend(command.filter(|command| command.contains(&mark)).map(|command| Self {
                        event: event.clone(),
                        command: command.into(),
                        position,
                        member: group.map(|_| index),
                        has_neighbours: handlers.len() > 1,
                    }));
                }
            }
        }
        found
    }

    /// The events that `handlers` leave without one.
    pub fn missing_events(handlers: &[Self], dialect: Dialect) -> Vec<&'static str> {
        let events = events(dialect).iter().map(|&(event, _)| event);
        events.filter(|&event| !handlers.iter().any(|handler| handler.event == event)).collect()
    }

    /// Whether it runs before a call, and can refuse it.
    pub fn decides_calls(&self, dialect: Dialect) -> bool {
        events(dialect).contains(&(self.event.as_str(), Stake::Call))
    }

    fn remove(&self, document: &mut Document) -> Result<(), Cause> {
        let (position, member) = (self.position.to_string(), self.member.unwrap_or_default().to_string());
        let keys = ["hooks", &self.event, &position, "hooks", &member];
        document.change(if self.has_neighbours { &keys } else { &keys[..3] }, Change::Remove)
    }
}

/// Adds a handler for each event, and renews those that differ from what `program` needs. Returns them all.
pub fn add(document: &mut Document, dialect: Dialect, program: &Program) -> Result<Vec<Handler>, Cause> {
    let config = document.value();
    if is_versioned(dialect) && config["version"].is_null() {
        document.change(&["version"], Change::Set(&1.into()))?;
    }
    let handlers = Handler::all(&config, dialect);
    for &(event, stake) in events(dialect) {
        let wanted = entry(dialect, event, stake, program);
        let list = config["hooks"][event].as_array().map(Vec::as_slice).unwrap_or_default();
        let ours: Vec<_> = handlers.iter().filter(|handler| handler.event == event).collect();
        if ours.len() == 1 && list.contains(&wanted) {
            continue;
        }
        ours.iter().rev().try_for_each(|handler| handler.remove(document))?;
        // Codex trusts hooks by position, so the user's own must not move.
        let position = ours.iter().find(|handler| !handler.has_neighbours).map_or(list.len(), |old| old.position);
        document.change(&["hooks", event], Change::Insert(position, &wanted))?;
    }
    let mut handlers = Handler::all(&document.value(), dialect);
    handlers.retain(|handler| events(dialect).iter().any(|&(event, _)| event == handler.event));
    Ok(handlers)
}

/// Undoes [`add`], with the lists and members that `original` did not have and that nobody has filled since.
pub fn remove(document: &mut Document, dialect: Dialect, original: &Value) -> Result<(), Cause> {
    let handlers = Handler::all(&document.value(), dialect);
    if handlers.is_empty() {
        return Ok(());
    }
    handlers.iter().rev().try_for_each(|handler| handler.remove(document))?;
    for handler in &handlers {
        prune(document, original, &["hooks", &handler.event])?;
    }
    let config = document.value();
    if is_versioned(dialect) && config["hooks"].is_null() && original["version"].is_null() {
        document.change(&["version"], Change::Remove)?;
    }
    Ok(())
}

/// Removes the list or object at `keys`, and then those around it, while they are empty and not in `original`.
pub fn prune(document: &mut Document, original: &Value, keys: &[&str]) -> Result<(), Cause> {
    for keys in (1..=keys.len()).rev().map(|depth| &keys[..depth]) {
        let config = document.value();
        let found = lookup(&config, keys);
        if !lookup(original, keys).is_null() || (*found != json!([]) && *found != json!({})) {
            break;
        }
        document.change(keys, Change::Remove)?;
    }
    Ok(())
}
