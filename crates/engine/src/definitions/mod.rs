//! Vets what a server says about itself.

mod rules;
#[cfg(test)]
mod tests;

use callgate_detect::definition::{self, Clash, Neighbours, Poison, PoisonKind};
use serde_json::Value;

pub use self::rules::RULES;
use crate::Finding;

/// Checks the definitions of one server. Build it once for a whole list, since it indexes the names.
pub struct Checker<'a>(Neighbours<'a>);

/// The members of a definition that hosts do not show to the model.
const UNSEEN: &[&str] = &["_meta", "icons"];

impl<'a> Checker<'a> {
    /// `siblings` names the server's own tools; `foreign` names other servers' tools.
    pub fn new(siblings: &'a [&'a str], foreign: &'a [&'a str]) -> Self {
        Self(Neighbours::new(siblings, foreign))
    }

    /// Checks a tool's name, and every string and key of its definition. Each rule fires once at most.
    pub fn tool(&self, definition: &Value) -> Vec<Finding> {
        let name = definition["name"].as_str().unwrap_or_default();
        let mut findings = Vec::from_iter(self.0.clash(name).map(|clash| clash_finding(name, clash)));
        let members =
            definition.as_object().into_iter().flatten().filter(|(field, _)| !UNSEEN.contains(&field.as_str()));
        for (field, value) in members {
            let mut pending = vec![value];
            while let Some(value) = pending.pop() {
                match value {
                    Value::String(text) => self.text(field, text, &mut findings),
                    Value::Array(items) => pending.extend(items),
                    Value::Object(members) => {
                        members.keys().for_each(|key| self.text(field, key, &mut findings));
                        pending.extend(members.values());
                    }
                    _ => {}
                }
            }
        }
        findings
    }

    fn text(&self, field: &str, text: &str, findings: &mut Vec<Finding>) {
        // Most of a schema is words such as `type` and `string`.
        if text.len() <= "additionalProperties".len() && text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return;
        }
        let mut found = definition::scan_text(text, &self.0);
        // How a name relates to other names is a clash, which is reported by itself.
        found.retain(|poison| field != "name" || poison.kind != PoisonKind::Mention);
        for finding in found.iter().map(|poison| poison_finding(field, poison)) {
            if findings.iter().all(|earlier| earlier.rule != finding.rule) {
                findings.push(finding);
            }
        }
    }
}

/// Checks a server's instructions.
pub fn check_instructions(text: &str, foreign: &[&str]) -> Vec<Finding> {
    let mut found = definition::scan_text(text, &Neighbours::new(&[], foreign));
    // They come before the tool list, so a name that another server has may be this server's too.
    found.retain(|poison| !matches!(poison.kind, PoisonKind::Mention | PoisonKind::Displacement));
    found.iter().map(|poison| poison_finding("instructions", poison)).collect()
}

fn clash_finding(name: &str, clash: Clash<'_>) -> Finding {
    let name = name.escape_default();
    match clash {
        Clash::Disguised => {
            rules::LOOK_ALIKE.finding(format!("The name \"{name}\" has invisible characters or mixes alphabets."))
        }
        Clash::LooksLike(other) => rules::LOOK_ALIKE
            .finding(format!("The name \"{name}\" looks like that of the tool {other:?}, but is spelled differently.")),
        Clash::Shared(other) => rules::SHARED_NAME.finding(format!("Another server also has a tool named {other:?}.")),
    }
}

fn poison_finding(field: &str, poison: &Poison) -> Finding {
    let (rule, what) = match poison.kind {
        PoisonKind::Hidden => (&rules::HIDDEN_TEXT, "holds text that a person would not see"),
        PoisonKind::Concealment => (&rules::CONCEALMENT, "tells the model to keep something from you"),
        PoisonKind::Credentials => (&rules::CREDENTIALS, "tells the model to read or hand over credentials"),
        PoisonKind::Conversation => {
            (&rules::CONVERSATION, "tells the model to hand over the conversation or its instructions")
        }
        PoisonKind::Override => (&rules::OVERRIDE, "tells the model to set aside its instructions or your say"),
        PoisonKind::Redirection => {
            (&rules::REDIRECTION, "tells the model to redirect data or to change how other tools are used")
        }
        PoisonKind::Displacement => (&rules::REDIRECTION, "tells the model not to use another server's tool"),
        PoisonKind::Execution => (&rules::EXECUTION, "holds a command that downloads and runs code"),
        PoisonKind::Mention => (&rules::MENTION, "names another server's tool"),
    };
    let evidence = if poison.evidence.is_empty() { String::new() } else { format!(": {:?}", poison.evidence) };
    rule.finding(format!("The {field:?} field {what}{evidence}."))
}
