//! Masks what the log keeps. Nobody works from this copy, so it is masked more freely than a result.

use std::borrow::Cow;

use callgate_detect::content::{self, CREDENTIAL, Secret};
use callgate_policy::Role;
use serde_json::Value;

use super::placeholder::{placeholder, placeholders};
use crate::{Case, Key};

/// Names of short codes, which no scan can tell from other numbers.
const CODES: &[&str] = &["pin", "otp", "passcode", "cvv", "cvc"];
/// A shorter credential is not looked for in other arguments, where it would match by chance.
const SHORTEST_ECHO: usize = 6;
/// How many credentials are looked for in other arguments. It bounds the work for a call with thousands.
const MOST_ECHOES: usize = 16;
/// Longer content is a document, not a message, and is not searched for passwords in sentences.
const LONGEST_MESSAGE: usize = 16 << 10;

/// `text` with each secret replaced by its placeholder.
pub fn mask_text<'a>(key: &Key, text: &'a str) -> Cow<'a, str> {
    mask(key, text, Vec::new())
}

/// As [`mask_text`], and also without passwords that a sentence gives away ("my password is ...").
pub fn mask_request<'a>(key: &Key, text: &'a str) -> Cow<'a, str> {
    mask(key, text, content::spoken_passwords(text))
}

/// The texts that fill credential arguments.
pub fn credential_values<'a>(case: &Case<'a>) -> Vec<&'a str> {
    let credentials = case.arguments.iter().filter(|argument| argument.role == Role::Credential);
    credentials.filter_map(|argument| argument.value.as_str()).filter(|value| !value.is_empty()).collect()
}

/// The arguments as the log may keep them: without secrets, and without the values of credential arguments.
pub fn mask_arguments(case: &Case<'_>) -> Value {
    let mut echoes = credential_values(case);
    echoes.retain(|value| value.len() >= SHORTEST_ECHO && placeholders(value).next().is_none());
    echoes.truncate(MOST_ECHOES);
    let telling =
        case.arguments.iter().filter(|leaf| matches!(leaf.role, Role::Credential | Role::Command | Role::Content));
    let roles = telling.map(|argument| (std::ptr::from_ref(argument.value), argument.role)).collect();
    Masker { key: case.key, echoes, roles }.value("", case.call.arguments)
}

/// `value` with the secrets in its strings and keys replaced.
pub fn mask_value(key: &Key, value: &Value) -> Value {
    Masker { key, echoes: Vec::new(), roles: foldhash::HashMap::default() }.value("", value)
}

struct Masker<'a> {
    key: &'a Key,
    echoes: Vec<&'a str>,
    /// By the address of the leaf.
    roles: foldhash::HashMap<*const Value, Role>,
}

impl Masker<'_> {
    /// Reading the message has bounded the depth.
    fn value(&self, name: &str, value: &Value) -> Value {
        let role = self.roles.get(&std::ptr::from_ref(value)).copied();
        let is_credential = role == Some(Role::Credential) || CODES.iter().any(|code| name.eq_ignore_ascii_case(code));
        match value {
            Value::Object(members) => {
                members.iter().map(|(name, member)| (self.text(name, None), self.value(name, member))).collect()
            }
            Value::Array(items) => items.iter().map(|item| self.value(name, item)).collect(),
            Value::String(text) if is_credential || content::names_credential(name) => self.whole(text).into(),
            Value::String(text) => self.text(text, role).into(),
            Value::Number(number) if is_credential => self.whole(&number.to_string()).into(),
            _ => value.clone(),
        }
    }

    fn whole(&self, text: &str) -> String {
        if text.is_empty() || placeholders(text).next() == Some(0..text.len()) {
            return text.into();
        }
        mask(self.key, text, vec![Secret { span: 0..text.len(), kind: CREDENTIAL }]).into_owned()
    }

    fn text(&self, text: &str, role: Option<Role>) -> String {
        let mut known = match role {
            _ if content::is_plain_word(text) => Vec::new(),
            Some(Role::Command) => content::option_passwords(text),
            Some(Role::Content) if text.len() <= LONGEST_MESSAGE => content::spoken_passwords(text),
            _ => Vec::new(),
        };
        let echoes = self.echoes.iter().flat_map(|echo| text.match_indices(echo));
        known.extend(echoes.map(|(start, echo)| Secret { span: start..start + echo.len(), kind: CREDENTIAL }));
        mask(self.key, text, known).into_owned()
    }
}

/// Masks the `known` secrets and those that a scan finds.
fn mask<'a>(key: &Key, text: &'a str, mut known: Vec<Secret>) -> Cow<'a, str> {
    known.extend(content::scan(text).secrets);
    if known.is_empty() {
        return text.into();
    }
    content::merge_secrets(&mut known);
    let edits: Vec<_> =
        known.into_iter().map(|Secret { span, kind }| (span.clone(), placeholder(key, kind, &text[span]))).collect();
    super::edited(text, &edits).into()
}
