//! Reading, applying and writing policies.

#[allow(dead_code, reason = "not all of it reads")]
#[path = "../../tuning/src/yaml.rs"]
mod yaml;

use std::cell::RefCell;
use std::sync::Arc;

use callgate_gate::{Gate, Host, Party, Request, Rulebook};
use callgate_policy::{Policy, Transcripts, Verdict, lint};
use serde_json::{Value, json};

use crate::Check;

pub const FILE: Check = Check {
    seeds: &[
        "servers:\n  bank:\n    tools:\n      pay: {rate: 5/minute, arguments: {amount: {min: 1, max: 9}}}\n",
        "rules:\n  late: {tool: 'pay*', when: 'args.amount > 5 && now.getHours(\"UTC\") > 1', verdict: ask}\n",
        "\u{feff}tools:\r\n  pay: &a {cost: amount, budget: {day: {money: 3}}}\r\n  b: {<<: *a}\r\nenvironments: {c: {profile: strict}}",
        "exceptions: [{rule: limit.rate, value: a}]\noverrides: {'schema.*': ask}\nrules: {a: {over: 3/conversation, about: b*, verdict: deny}}",
    ],
    check: |input| apply(&String::from_utf8_lossy(input), "a"),
};

/// A policy that is played back from its transcript is the one that was read.
pub const TRANSCRIPT: Check = Check {
    seeds: FILE.seeds,
    check: |input| {
        let (text, kept) = (String::from_utf8_lossy(input), Kept::default());
        let parse = |text| Policy::parse_layers_with(&[("policy.yaml", text)], None, Some(&kept));
        let Ok(read) = parse(&text) else { return };
        assert_eq!(format!("{:?}", parse("not: [read").unwrap()), format!("{read:?}"));
    },
};

/// Gives its one transcript for any text.
#[derive(Default)]
struct Kept(RefCell<Option<Vec<u8>>>);

impl Transcripts for Kept {
    fn find(&self, _: &str, _: &str) -> Option<Vec<u8>> {
        self.0.take()
    }

    fn keep(&self, _: &str, _: &str, transcript: &[u8]) {
        self.0.replace(Some(transcript.into()));
    }
}

/// The small languages inside a policy. The first line is a piece of one, and the rest a value that it meets.
pub const FRAGMENTS: Check = Check {
    seeds: &[
        "010/5 minutes",
        "130 minutes",
        "2has(args.to) && args.to.split('@').exists(part, part.matches('^a')) || tool.tier == 'read-internal'\na@b",
        "3{pay,b}*",
        "4*@example.com\nA@example.com, ../%41",
        "5**.to",
        "6^a+\\d$\na1",
        "7example.com:443",
    ],
    check: |input| {
        const PLACES: [&str; 8] = [
            "rate: HERE",
            "rules: {a: {after: {tool: pay, within: HERE}, verdict: deny}}",
            "rules: {a: {when: HERE, verdict: ask}}",
            "tools: {HERE: allow}\nrules: {a: {about: HERE, tool: HERE, verdict: ask}}",
            "arguments: {to: {allow: HERE, deny: HERE, normalize: [split, unicode, percent-decode, path, trim]}}",
            "cost: HERE\narguments: {HERE: {max: 3, required: true}}",
            "arguments: {to: {allow_regex: HERE}}",
            "sandbox: {hosts: HERE}\nremote: {url: HERE}",
        ];
        let Some((choice, rest)) = input.split_first() else { return };
        let text = String::from_utf8_lossy(rest);
        let (piece, value) = text.split_once('\n').unwrap_or((&text, ""));
        apply(&PLACES[usize::from(*choice) % PLACES.len()].replace("HERE", &yaml::scalar(piece)), value);
    },
};

/// A policy is refused with a message, or decides calls and gives a reason for each that it stops.
fn apply(text: &str, value: &str) {
    let (tools, below) = ([("bank".into(), json!({"name": "pay"}))], Policy::default());
    let _ = lint::check("policy.yaml", text, lint::Known { rules: &[], below: &below, tools: &tools });
    let policy = match Policy::parse("policy.yaml", text, None) {
        Ok(policy) => policy,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let gate = Gate::in_memory(Arc::new(Rulebook::new(policy, "ada")), "/project".into()).offline();
    let (server, host) = (gate.server("bank", "bank", &[]), Host { key: "host".into(), ancestors: Vec::new() });
    let arguments = json!({"amount": 7, "to": value});
    let request = Request { messages: &[value], ..Request::new(Party::of(&host), &server, "pay", &arguments) };
    drop(gate.check(request));
    let record = gate.rehearse(request).unwrap();
    assert!(record.verdict == Verdict::Allow || !record.findings.is_empty());
}

/// Any text reads back as itself, and adding to any file either works or says that it cannot.
pub const WRITING: Check = Check {
    seeds: &["---\nexceptions: &all # none\n- rule: a\n...\n", "{\"trust\": {allow: ~}}", "trust:\r\n  allow: []\r\n"],
    check: |input| {
        let text = String::from_utf8_lossy(input);
        assert_eq!(serde_saphyr::from_str::<Value>(&yaml::scalar(&text)).unwrap(), json!(text));
        for path in [&["exceptions"][..], &["trust", "allow"]] {
            yaml::add(&text, path, &json!([{"rule": "new"}]));
        }
    },
};
