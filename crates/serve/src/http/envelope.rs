//! A stateless request repeats parts of its body in headers. A router may have believed those, so they must agree.

use std::borrow::Cow;

use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use callgate_protocol::reply::Code;
use callgate_protocol::{Id, Json};
use serde_json::Value;

use super::reply::Refusal;
use crate::json::{CAPABILITIES, VERSION};

pub(super) const VERSION_HEADER: &str = "mcp-protocol-version";

/// Whether the revision is one that the upstream speaks is for the upstream to say.
pub(crate) fn check(headers: &HeaderMap, method: &str, params: Option<Json<'_>>) -> Result<(), Refusal> {
    let field = |name| params.and_then(|params| params.get(name));
    let meta = field("_meta").filter(|meta| meta.get(CAPABILITIES).is_some_and(Json::is_object));
    let Some(version) = meta.and_then(|meta| meta.text(VERSION)) else {
        let cause = format!("its `_meta` needs `{VERSION}` and `{CAPABILITIES}`");
        return Err(Refusal::new(StatusCode::BAD_REQUEST, &cause).with_code(Code::InvalidParams));
    };
    let subject = callgate_upstream::subject_of(method, params);
    let repeated = [(VERSION_HEADER, Some(version)), ("mcp-method", Some(method)), ("mcp-name", subject)];
    let differs = |(name, value): &(&str, Option<&str>)| value.is_some() && decoded(headers, name).as_deref() != *value;
    match repeated.into_iter().find(differs) {
        Some((name, _)) => Err(Refusal::new(StatusCode::BAD_REQUEST, &complaint(name)).with_code(Code::HeaderMismatch)),
        None => Ok(()),
    }
}

/// Why the headers do not repeat the `arguments` that `schema` marks with `x-mcp-header`, if they do not.
pub(crate) fn mismatch(headers: &HeaderMap, schema: &Value, arguments: Option<Json<'_>>) -> Option<String> {
    schema.get("properties")?.as_object()?.iter().find_map(|(key, property)| {
        let value = arguments.and_then(|arguments| arguments.get(key));
        let Some(name) = property.get("x-mcp-header").and_then(Value::as_str) else {
            return mismatch(headers, property, value);
        };
        let name = format!("mcp-param-{name}");
        let agrees = match value.filter(|value| !value.is_null() && !value.is_object() && !value.is_array()) {
            Some(value) => decoded(headers, &name).is_some_and(|text| spells(&text, value)),
            None => !headers.contains_key(&name),
        };
        (!agrees).then(|| complaint(&name))
    })
}

fn complaint(header: &str) -> String {
    format!("its header `{}` is missing, repeated or different from its body", header.escape_debug())
}

fn spells(text: &str, value: Json<'_>) -> bool {
    match Id::of(value) {
        Some(Id::Text(string)) => text == string,
        Some(Id::Number(number)) => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            whole.parse() == Ok(number) && fraction.bytes().all(|digit| digit == b'0')
        }
        None => text == value.source(),
    }
}

/// `None` unless there is exactly one such header, and it is well formed.
fn decoded<'h>(headers: &'h HeaderMap, name: &str) -> Option<Cow<'h, str>> {
    let mut values = headers.get_all(name).iter();
    let text = values.next().filter(|_| values.next().is_none())?.to_str().ok()?;
    match text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::read;

    #[test]
    fn marked_arguments_must_be_repeated_exactly() {
        let marked = |name| json!({"x-mcp-header": name});
        let schema = json!({"properties": {"a": marked("A"), "deep": {"properties": {"n": marked("N")}}}});
        let agrees = |arguments: &str, given: &[(&'static str, &str)]| {
            let mut headers = HeaderMap::new();
            for (name, value) in given {
                headers.append(*name, value.parse().unwrap());
            }
            read(arguments, |arguments| mismatch(&headers, &schema, Some(arguments))).unwrap().is_none()
        };
        assert!(agrees(r#"{"a": null, "other": 1}"#, &[("mcp-param-unknown", "x")]));
        assert!(agrees(
            r#"{"a": "é", "deep": {"n": 7}}"#,
            &[("mcp-param-a", "=?base64?w6k=?="), ("mcp-param-n", "7.0")]
        ));
        assert!(!agrees(r#"{"a": "x"}"#, &[]));
        assert!(!agrees(r#"{"a": "x"}"#, &[("mcp-param-a", "x"), ("mcp-param-a", "y")]));
        assert!(!agrees(r#"{"a": "é"}"#, &[("mcp-param-a", "=?base64?w6k?=")]));
        assert!(!agrees(r#"{"deep": {"n": 7}}"#, &[("mcp-param-n", "7.5")]));
        assert!(!agrees("{}", &[("mcp-param-n", "7")]));
    }
}
