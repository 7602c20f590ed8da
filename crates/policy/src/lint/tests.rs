use serde_json::json;

use super::*;

fn lints(policy: &str) -> Vec<Lint> {
    let schema = json!({ "properties": { "path": {}, "force": {} }, "required": ["path"] });
    let tools = ["delete_note", "remove_note", "read_note"]
        .map(|name| ("notes".to_owned(), json!({ "name": name, "inputSchema": schema })));
    check("policy.yaml", policy, Known { rules: &["path.outside"], below: &Policy::default(), tools: &tools }).unwrap()
}

#[test]
fn a_hosts_own_tools_need_no_listing() {
    assert!(lints("servers: {host: {tools: {Bash: ask}}}").iter().all(|lint| lint.kind == Kind::Uncovered));
}

#[test]
fn each_slip_gets_one_warning() {
    use Kind::*;
    for (policy, kind, words) in [
        ("servers: {ntoes: {}}", UnknownName, "did you mean `notes`"),
        ("servers: {notes: {tools: {zap: deny}}}", UnknownName, "unknown tool `zap`"),
        ("environments: {ci: {tools: {raed_note: deny}}}", UnknownName, "did you mean `read_note`"),
        ("arguments: {paht: {max_length: 3}}", UnknownName, "unknown argument `paht`"),
        ("exceptions: [{rule: path.outsid}]", UnknownName, "did you mean `path.outside`"),
        ("overrides: {mine: shadow}", UnknownName, "unknown rule `mine`"),
        ("tags: pii\nrules: {a: {tag: piii, verdict: ask}}", UnknownName, "did you mean `pii`"),
        ("rules: {a: {when: args.forse, verdict: ask}}", UnknownName, "did you mean `force`"),
        ("rules: {a: {when: args.force, verdict: ask}}", UnguardedArgument, "has(args.force)"),
        ("rules: {a: {when: 1 > 2, verdict: ask}}", Unreachable, "never holds"),
        ("rules: {a: {risk: high, verdict: ask}}", Unreachable, "`risk`"),
        ("tools: {'*_note': deny}\nrules: {a: {tool: read_note, verdict: ask}}", Unreachable, "entry for `*_note`"),
        ("tools: {'*': deny, read_note: allow}", Contradiction, "never decides"),
        (
            "rules: {a: {when: has(args.force), verdict: allow}, b: {when: has(args.force), verdict: deny}}",
            Contradiction,
            "the rule `b`",
        ),
        ("rules: {a: {unless_after: {tool: read_note}, verdict: deny}}", Contradiction, "waits for"),
        ("arguments: {path: {allow: /a/b, deny: '/a/*'}}", Contradiction, "`/a/b` is allowed"),
        ("tools: {remove_note: {tier: read-internal}}", InconsistentTier, "`delete_note`"),
    ] {
        let warnings: Vec<_> = lints(policy).into_iter().filter(|lint| lint.severity == Severity::Warning).collect();
        let [warning] = warnings.as_slice() else { panic!("{policy}: {warnings:#?}") };
        assert_eq!(warning.kind, kind, "{policy}");
        assert!(
            warning.diagnostic.line > 0 && warning.diagnostic.to_string().contains(words),
            "{}",
            warning.diagnostic
        );
    }
}

#[test]
fn a_sound_policy_gets_only_notes() {
    let policy = "servers: {mail: {tools: {send: ask}}}\nrules:
      a: {tool: '{delete,remove}_note', when: has(args.force) && args.path != '', verdict: deny}
      b: {tool: delete_note, verdict: ask}";
    let found: Vec<_> = lints(policy).into_iter().map(|lint| (lint.severity, lint.diagnostic.message)).collect();
    let uncovered = "no entry or rule covers these tools of `notes`: `read_note` (read-internal)";
    assert_eq!(found, [(Severity::Note, uncovered.into()), (Severity::Note, "unknown server `mail`".into())]);
}

#[test]
fn a_judge_that_is_nowhere_on_is_pointed_out() {
    let is_told = |policy| lints(policy).iter().any(|lint| lint.diagnostic.to_string().contains("no `url`"));
    assert!(is_told("judge: {model: m}"));
    assert!(!is_told("{judge: {model: m}, environments: {prod: {judge: {url: 'https://a.example'}}}}"));
}

#[test]
fn every_selector_that_covers_another_is_among_its_rivals() {
    let mut chance = fastrand::Rng::with_seed(3);
    let mut rule = |number| {
        let mut keys = vec!["verdict: ask".to_owned()];
        keys.extend(chance.bool().then(|| format!("when: has(args.{})", chance.char('a'..='b'))));
        for key in ["tool", "server", "tag"] {
            let (count, lengths) = (chance.usize(..3), [chance.usize(1..5), chance.usize(1..5)]);
            let mut piece = || chance.choice(["a", "B", "é", "*", "*", "{a,bb}"]).unwrap();
            let names = lengths.map(|length| (0..length).map(|_| piece()).collect::<String>());
            keys.extend((count > 0).then(|| format!("{key}: {}", json!(names[..count]))));
        }
        format!("\n  r{number}: {{{}}}", keys.join(", "))
    };
    let text: String = ["rules:".into()].into_iter().chain((0..300).map(&mut rule)).collect();
    let policy = Policy::parse("policy.yaml", &text, None).unwrap();
    let selectors: Vec<_> = policy.rules.iter().map(|rule| rule.value.selector()).collect();
    let (rivals, mut covered, mut compared) = (rivals::Rivals::new(&selectors), 0, 0);
    for &narrow in &selectors {
        let found: BTreeSet<_> = rivals.of(narrow).concat().into_iter().collect();
        compared += found.len();
        for (position, wide) in selectors.iter().enumerate().filter(|(_, wide)| conflicts::covers(**wide, narrow)) {
            assert!(found.contains(&position), "{wide} covers {narrow}");
            covered += 1;
        }
    }
    assert!(covered > 1000 && compared < 300 * 300 / 2, "{covered}, {compared}");
}
