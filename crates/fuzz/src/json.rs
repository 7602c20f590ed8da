//! Messages, and the judge's answers.

#[allow(dead_code, reason = "it sends nothing here")]
#[path = "../../models/src/judge/wire.rs"]
mod wire;

use callgate_gate::judge::Prompt;
use callgate_policy::settings::judge::{Api, Judge as Settings};
use callgate_protocol::{Document, Edits, JsonError, Message, Remains};
use serde_json::{Value, json};

use crate::Check;

/// Our reader and serde_json take the same texts for the same values.
pub const JSON: Check = Check {
    seeds: &[
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":[1.5e3,null,true]}}}"#,
        r#"[{"jsonrpc":"2.0","id":"\u00e9\ud83d\ude00\n","result":{"a":-0,"b":"a string of more than sixteen bytes"}}]"#,
        "[100000000000000000001, 0.123456789012345678]",
    ],
    check: |input| {
        Remains::of(input);
        let theirs = serde_json::from_slice::<Value>(input);
        let document = match Document::parse(input, 100) {
            Ok(document) => document,
            Err(JsonError::Syntax(_) | JsonError::Encoding) => return assert!(theirs.is_err()),
            Err(_) => return,
        };
        let (root, mut edits) = (document.root(), Edits::default());
        let _ = Message::read(root);
        // Theirs also refuses lone surrogates and numbers that are out of range.
        let Ok(mut expected) = theirs else { return drop(root.to_value()) };
        assert!(agrees(&root.to_value(), &expected));
        if let Some(members) = expected.as_object_mut() {
            members.retain(|key, _| key.len() % 2 == 0);
            edits.retain_members(root, |key| key.len() % 2 == 0);
            assert_eq!(serde_json::from_str::<Value>(&edits.apply(root)).unwrap(), expected);
        }
    },
};

/// A number with more digits than a float holds is text to us, where they round it.
fn agrees(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::String(text), Value::Number(number)) => {
            let digits = text.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "");
            number.is_f64() && digits.trim_matches('0').len() > 17 && text.parse().ok() == number.as_f64()
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| agrees(ours, theirs))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.keys().eq(theirs.keys())
                && ours.values().zip(theirs.values()).all(|(ours, theirs)| agrees(ours, theirs))
        }
        _ => ours == theirs,
    }
}

/// The input is a whole reply, a complaint, and the model's text. Only one object counts as an answer.
pub const JUDGE: Check = Check {
    seeds: &[
        "```json\n{\"reason\": \"fits\", \"verdict\": \"allow\", \"confidence\": 0.9}\n```",
        r#"{"choices":[{"message":{"content":"{}"},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":2}}"#,
        r#"{"content":[{"text":"schema"}],"stop_reason":"end_turn","usage":{"input_tokens":1,"output_tokens":2}}"#,
    ],
    check: |input| {
        let text = String::from_utf8_lossy(input);
        let prompt = Prompt { instructions: String::new(), evidence: String::new() };
        for api in [Api::OpenAi, Api::Anthropic] {
            let settings =
                Settings { url: Some("https://judge.example".into()), api: Some(api), ..Settings::default() };
            let mut request = wire::Request::new(&settings, &prompt).unwrap();
            let _ = request.read(&serde_json::from_str(&text).unwrap_or_default());
            if request.read(&json!({"choices": [{"message": {"content": text}}], "content": [{"text": text}]})).is_ok()
            {
                let object = text.trim().trim_matches('`').trim_start_matches("json").trim();
                assert!(serde_json::from_str::<Value>(object).is_ok_and(|object| object["verdict"] != Value::Null));
            }
            assert!((0..6).any(|_| !request.relax(&text)));
        }
    },
};
