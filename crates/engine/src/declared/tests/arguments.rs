use super::*;

fn objection(constraint: &str, value: Value) -> String {
    let policy = format!("caller: {{owns: {{account: [DE 01, 42]}}}}\narguments: {{x: {{{constraint}}}}}");
    Session::new(&policy).call("look", json!({ "x": value }))
}

#[test]
fn each_constraint_passes_and_refuses() {
    for (constraint, rule, passing, refused) in [
        ("min: 1, max: 500", "bounds", json!([1, 500.0, " 20 ", "5e1"]), json!([0, 500.01, "501", "NaN", "1,0", true])),
        ("min_length: 2, max_length: 3", "length", json!(["ab", "中文字", 100]), json!(["a", "abcd", 1000])),
        ("max_items: 2", "length", json!([[1, 2], "a"]), json!([[1, [2, 3]]])),
        ("required: true", "missing", json!([0, ""]), json!([null, []])),
        ("deny: 'prod*'", "denied", json!(["staging"]), json!(["prod", " PROD-1", ["a", { "b": "prod" }]])),
        ("deny: '*a//b*', normalize: path", "denied", json!(["a/b"]), json!(["a//b"])),
        (
            "deny: admin, normalize: [percent-decode, unicode]",
            "denied",
            json!(["ad"]),
            json!(["%61dmin", "ａd\u{200b}min"]),
        ),
        ("deny_regex: '(?i)drop\\s'", "denied", json!(["dropbox"]), json!(["a;DROP x"])),
        ("allow_regex: 'a|b+'", "not-allowed", json!(["a", "bb"]), json!(["ab", "a\n"])),
        ("allow: []", "not-allowed", json!([null]), json!(["a"])),
        (
            "allow: '*@example.com', normalize: split",
            "not-allowed",
            json!(["Ann@Example.com", "a@example.com; b@example.com,"]),
            json!(["e@evil.test,a@example.com", "e@evil.test a@example.com", "a@example.com.evil.test"]),
        ),
        (
            "allow: '/srv/*', normalize: path",
            "not-allowed",
            json!(["/srv/a/../b", "//srv/./a"]),
            json!(["/srv/../etc"]),
        ),
        (
            "owned: account, normalize: [remove-spaces, uppercase]",
            "not-owned",
            json!(["de01", 42]),
            json!(["DE02", ""]),
        ),
        ("owned: user", "not-owned", json!(["ada"]), json!(["bob", ["ada", "bob"], { "$ne": "ada" }, { "$ne": null }])),
    ] {
        for value in passing.as_array().unwrap() {
            assert_eq!(objection(constraint, value.clone()), "", "{constraint} on {value}");
        }
        for value in refused.as_array().unwrap() {
            assert_eq!(objection(constraint, value.clone()), format!("argument.{rule}"), "{constraint} on {value}");
        }
    }
}

#[test]
fn a_path_finds_its_values_however_they_are_wrapped() {
    for (path, arguments) in [
        ("items.*.size", json!({ "items": [{ "size": 1 }, { "size": 9 }] })),
        ("items.size", json!({ "items": [[{ "size": 9 }]] })),
        ("items.1", json!({ "items": [1, 9] })),
        ("items.size", json!({ "ITEMS": { "\u{17f}ize": 9 } })),
        ("items.size", json!({ "items.size": 9 })),
        ("'**.size'", json!({ "a": { "b": [{ "size": 9 }] } })),
        ("'**.size'", json!({ "size": 9, "other": 9 })),
    ] {
        let mut session = Session::new(&format!("arguments: {{{path}: {{max: 5}}}}"));
        assert_eq!(session.call("look", arguments), "argument.bounds", "{path}");
        assert_eq!(session.call("look", json!({ "items": [{ "size": 1 }], "other": 9 })), "");
    }
}

#[test]
fn excepted_values_cannot_crowd_out_another() {
    let mut session = Session::new("arguments: {x: {allow: a}}\nexceptions: [{rule: argument.*, value: b}]");
    assert_eq!(session.call("look", json!({ "x": ["a", "b"] })), "");
    let values: Vec<_> = std::iter::repeat_n("b", 500).chain(["c"]).collect();
    assert_eq!(session.call("look", json!({ "x": values })), "argument.not-allowed");
    assert!(session.findings.len() < 20);
}

#[test]
fn a_credential_is_not_quoted() {
    let mut session = Session::new("arguments: {word: {role: credential, min_length: 20, verdict: ask}}");
    assert_eq!(session.verdict("look", json!({ "word": "tangerine" })), Verdict::Ask);
    assert!(!format!("{:?}", session.findings).contains("tangerine"));

    let mut session = Session::new("arguments: {note: {normalize: lowercase, allow: a}}");
    assert_eq!(
        session.call("look", json!({ "note": (["AKIA", "W7JD4NQX2RT6VB3M"].concat()) })),
        "argument.not-allowed"
    );
    assert!(!format!("{:?}", session.findings).contains("w7jd4"));
}

#[test]
fn the_caller_must_meet_every_entry() {
    let mut session =
        Session::new("scopes: a\nusers: [ada, bob]\ntools: {look: {scopes: b, context: day, users: 'b*'}}");
    assert_eq!(session.plain("look"), "access.user access.scope access.scope access.context");
    session.caller = Caller {
        user: "bob".into(),
        scopes: vec!["a".into(), "b".into()],
        context: vec!["day".into()],
        ..Caller::default()
    };
    assert_eq!(session.plain("look"), "");
    session.caller.user = "bea".into();
    assert_eq!(session.plain("look"), "access.user");
}
