use crate::language::{ArgumentPath, Exception, NamePattern, ValuePattern, fold};
use crate::*;

fn parse(text: &str) -> Policy {
    Policy::parse("policy.yaml", text, None).unwrap_or_else(|error| panic!("{error}"))
}

fn rejection(text: &str) -> Diagnostic {
    *Policy::parse("policy.yaml", text, None).expect_err(text).0
}

#[test]
fn an_error_shows_file_line_snippet_and_suggestion() {
    let expected =
        "unknown key `teir`\n  --> policy.yaml:3:5\n   |     teir: low\n   |     ^\n  help: did you mean `tier`?";
    assert_eq!(rejection("\u{feff}tools:\r\n  push:\r\n    teir: low\r\n").to_string(), expected);
}

#[test]
fn each_mistake_is_named_on_its_line() {
    for (text, words) in [
        ("profile: Strict", "did you mean `strict`"),
        ("tools:\n\tpush: deny", "indent with spaces"),
        ("tools:\n  *_file: deny", "in quotes"),
        ("tools: \u{a0}push", "no-break spaces"),
        ("rules:\n  a:\n    verdict: ask\n    when: args.x == “a”", "curly quotes"),
        ("tools:\n  push: denny", "did you mean `deny`"),
        ("tools:\n  push|pull: deny", "`|` has no meaning"),
        ("tools:\n  push:\n    sandbox: {}", "unknown key `sandbox`"),
        ("profile: strict\nprofile: shadow", "duplicate"),
        ("limits:\n  tools: 3\n  nestin: 9", "did you mean `nesting`"),
        ("rate: 5/minit", "did you mean `minute`"),
        ("rate: 5/10ms", "unknown unit"),
        ("rate: 5/0s", "from 1 second"),
        ("rate: 5/conversation", "budget"),
        ("budget: {day: {money: -1}}", "0 or more"),
        ("cost: $5", "without a currency"),
        ("arguments:\n  x:\n    allow:", "no value"),
        ("arguments:\n  x:\n    deny_regex: '(a'", "unclosed group"),
        ("arguments:\n  x: {min: 2, max: 1}", "no value can pass"),
        ("arguments:\n  x[0]: {min: 2}", "no path"),
        ("rules:\n  shell.delete: {verdict: ask}", "`overrides`"),
        ("rules:\n  a:\n    verdict: allow\n    when:", "no value"),
        ("rules:\n  a:\n    verdict: allow\n    when: !has(args.x)", "single quotes"),
        ("environments:\n  unused:\n    arguments: {x: {min: 2, max: 1}}", "no value can pass"),
    ] {
        let error = rejection(text);
        assert!(error.line == text.lines().count() && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn conditions_are_checked_at_load() {
    let (chain, nested) = (vec!["1"; 2000].join("+"), "(".repeat(2000));
    parse(&format!("rules: {{a: {{when: {}, verdict: ask}}}}", vec!["args.a.b == 1"; 100].join(" || ")));
    let deep = "!(args.a.b.exists(x, x.c.all(y, has(y.d) && (size(y.d.e.trim().split(x.f)[0]) + 1) * 2 > 3)))";
    parse(&format!("rules: {{a: {{when: '{deep}', verdict: ask}}}}"));
    for (condition, words) in [
        ("args.x = 1", "not valid CEL"),
        ("amount > 1", "`args.amount`"),
        ("caller.scope == []", "did you mean `scopes`"),
        ("tool.tier in [\"read-extrenal\"]", "did you mean `read-external`"),
        ("tool.risk >= \"high\"", "by alphabet"),
        ("args.x.startswith(\"a\")", "did you mean `startsWith`"),
        ("args.x.startsWith()", "not called like this"),
        ("caller.scopes.contains(\"a\")", "item in list"),
        ("caller.user == 1", "cannot be compared"),
        ("size(args.x)", "must be true or false"),
        ("args.x.matches(\"(\")", "unclosed group"),
        ("args.x.matches(args.y)", "in quotes"),
        ("args.x.exists(a, b)", "unknown variable `b`"),
        (&chain, "too deeply"),
        (&nested, "not valid CEL"),
    ] {
        let error = rejection(&format!("rules:\n  a:\n    when: '{condition}'\n    verdict: ask"));
        assert!(error.line == 3 && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn empty_files_and_sections_mean_the_defaults() {
    for text in
        ["", "\u{feff}", "# later\n", "---\n", "tools:\nservers:\nrules:\nexceptions:\nlimits:\nguards:\ncaller:\n"]
    {
        let policy = parse(text);
        assert_eq!((policy.profile, policy.settings.limits.nesting), (Profile::Balanced, 128));
    }
}

#[test]
fn anchors_work_and_bombs_are_refused() {
    let shared: String = (0..300).map(|n| format!("  t{n}: {{<<: *a, tags: x}}\n")).collect();
    assert_eq!(parse(&format!("tools:\n  a: &a {{risk: high}}\n{shared}")).for_tool("s", "t7").risk, Some(Risk::High));

    let levels: String =
        (1..30).map(|n| format!(", l{n}: &l{n} [{}]", vec![format!("*l{}", n - 1); 9].join(", "))).collect();
    rejection(&format!("tests: {{a: {{calls: [{{server: s, tool: t, arguments: {{l0: &l0 x{levels}}}}}]}}}}"));
    rejection(&format!("tests: {{a: {{calls: [{{server: s, tool: t, arguments: {{a: {}", "[".repeat(100_000)));
}

#[test]
fn the_size_limit_is_a_setting() {
    assert!(rejection(&"#".repeat((8 << 20) + 1)).message.contains("the limit is 8388608"));
    let layers = [("user.yaml", "limits: {policy_bytes: 40}"), ("project.yaml", &"#".repeat(41))];
    assert_eq!(Policy::parse_layers(&layers, None).unwrap_err().0.file, "project.yaml");
}

#[test]
fn settings_must_be_in_range() {
    for text in ["limits: {nesting: 513}", "limits: {tools: 0}", "approvals: {expiry_seconds: 0}"] {
        assert!(rejection(text).message.contains(&text[..6]), "{text}");
    }
}

#[test]
fn the_narrowest_entry_wins_in_any_order() {
    let mut entries = ["'*': {risk: low, tags: a}", "'git_*': {risk: medium}", "'git_{push,tag}': {risk: high}"];
    for _ in 0..3 {
        entries.rotate_left(1);
        let servers = "servers: {work: {risk: critical, tools: {git_tag: {risk: critical}}}}";
        let policy = parse(&format!("tools: {{{}}}\n{servers}", entries.join(", ")));
        let risks = ["ls", "git_log", "Git_Push", "git_tag"].map(|tool| policy.for_tool("work", tool).risk.unwrap());
        assert_eq!(risks, [Risk::Low, Risk::Medium, Risk::High, Risk::Critical]);
    }
}

#[test]
fn layers_and_environments_change_only_the_keys_that_they_set() {
    let user = "limits: {tools: 5}\ncaller: {scopes: a, context: b}\ntools: {pay: {arguments: {n: {min: 1, max: 9}}}}
rules: {r: {verdict: ask}}
environments:
  live: {profile: strict, limits: {nesting: 9}, caller: {context: []}, tools: {pay: {arguments: {n: {max: 3}}}}}";
    let layers = [("user.yaml", user), ("project.yaml", "rules: {r: {verdict: deny}}")];
    let policy = Policy::parse_layers(&layers, Some("live")).unwrap();
    assert_eq!((policy.profile, policy.settings.limits.tools, policy.settings.limits.nesting), (Profile::Strict, 5, 9));
    assert_eq!((policy.caller.scopes.len(), policy.caller.context.len()), (1, 0));
    let tool = policy.for_tool("bank", "pay");
    assert_eq!(tool.arguments.iter().map(|(_, it)| (it.min, it.max)).collect::<Vec<_>>(), [(Some(1.0), Some(3.0))]);
    assert_eq!(tool.rules.iter().map(|rule| rule.verdict).collect::<Vec<_>>(), [Verdict::Deny]);

    assert_eq!(parse(user).profile, Profile::Balanced);
    assert!(Policy::parse_layers(&layers, Some("liv")).unwrap_err().to_string().contains("did you mean `live`"));
}

#[test]
fn a_granting_pattern_does_not_reach_past_a_separator() {
    for (pattern, admitted, refused) in [
        ("https://*.example.com/*", "https://a.example.com/b/c?d", "https://evil.test/.example.com/"),
        ("*.example.com", "A.b.Example.com", "evil.test#.example.com"),
        ("/srv/*", "/srv/a/b..c", "/srv/%2E%2e/etc"),
        ("/srv/*.txt", "/srv/a.txt", "/srv/a/b.txt"),
        ("/srv/**.txt", "/srv/a/b.txt", "/SRV/a.txt"),
        ("*@bank.test", "a@BANK.test", "a@ban\u{212a}.test"),
        ("rm \\*", "rm *", "rm x"),
    ] {
        let pattern = ValuePattern::from(pattern.to_owned());
        assert!(pattern.admits(admitted) && !pattern.admits(refused), "{pattern}");
    }
}

#[test]
fn patterns_agree_with_regular_expressions_and_printed_exceptions_are_exact() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut text = |signs: &str| {
        (0..random.usize(1..7))
            .map(|_| random.choice(signs.as_bytes()).map(|&b| b as char).unwrap())
            .collect::<String>()
    };
    for _ in 0..300 {
        let (pattern, name) = (text("aB*"), text("abA"));
        let expected = regex::Regex::new(&format!("(?i)^{}$", pattern.replace('*', ".*"))).unwrap().is_match(&name);
        assert_eq!(NamePattern::try_from(pattern.clone()).unwrap().matches(&name), expected, "{pattern} {name}");
        assert_eq!(ValuePattern::from(pattern).catches(&fold(&name)), expected);

        let (value, other) = (text("a*\\\"/: #\n"), text("a*\\/"));
        let policy = parse(&format!("exceptions:\n  - {}", Exception::line("a.b", "s", "t", Some(&value))));
        let lifts = |value: &str| policy.for_tool("s", "t").exceptions[0].lifts("a.b", Some(value));
        assert!(lifts(&value) && lifts(&other) == (other == value), "{value:?} {other:?}");
    }
}

#[test]
fn a_path_covers_what_lies_below_it() {
    for (path, covered, other) in
        [("to", "To.0", "top"), ("edits.path", "edits.*.path", "edits.0"), ("**.id", "a.1.id", "a")]
    {
        let path = ArgumentPath::try_from(path.to_owned()).unwrap();
        assert!(path.covers(covered) && !path.covers(other), "{path}");
    }
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let sound = "tools:\n  'a*': {rate: 5/10 min, cost: x.y, arguments: {é: {allow_regex: 'a+', min: 1}}}
rules:\n  r: {when: 'args.é[0].matches(\"é\") || tool.tier == \"x\"', over: 1/day, verdict: ask}\nlimits: {tools: 1}";
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..500 {
        let mut text: Vec<char> = sound.chars().collect();
        for _ in 0..3 {
            let at = random.usize(..text.len());
            text[at] = random.choice(['é', '\n', '\r', '\t', '{', '*', '&', '\'', '\\', '0', '\u{1b}', '(']).unwrap();
        }
        if let Err(error) = Policy::parse("policy.yaml", &String::from_iter(text), None) {
            assert!(!error.to_string().contains('\u{1b}'));
        }
    }
}

#[test]
fn the_json_schema_accepts_the_manual_and_refuses_slips() {
    let schema = jsonschema::validator_for(&json_schema()).unwrap();
    let errors = |text: &str| {
        schema.iter_errors(&serde_saphyr::from_str(text).unwrap()).map(|it| it.to_string()).collect::<Vec<_>>()
    };
    let examples = include_str!("../../../docs/policy.md").split("```yaml policy").skip(1);
    for example in examples.filter_map(|rest| rest.split("```").next()) {
        assert_eq!(errors(example), [""; 0]);
    }
    for slip in ["tools: {a: denny}", "tools: {a: {sandbox: {}}}", "rules: {a: {tool: b}}", "limits: {nestin: 9}"] {
        assert_eq!(errors(slip).len(), 1, "{slip}");
    }
}

#[test]
fn an_environment_that_is_not_in_use_is_checked_together_with_the_rest() {
    let text = "judge: {url: 'https://a.example', model: m}\nenvironments: {ci: {judge: {url: 'https://b.example'}}}";
    let url = |environment| Policy::parse("policy.yaml", text, environment).unwrap().settings.judge.url.unwrap();
    assert_eq!([url(None), url(Some("ci"))], ["https://a.example", "https://b.example"]);
    assert!(Policy::parse("policy.yaml", &text.replace("https://b", "b"), None).is_err());
}

#[test]
fn of_very_many_environments_the_later_ones_are_checked_only_in_use_and_by_the_lint() {
    let sound: String = (0..16).map(|number| format!("  e{number}: {{}}\n")).collect();
    let text = format!("environments:\n{sound}  last: {{limits: {{nesting: 1}}}}");
    assert_eq!(Policy::parse("policy.yaml", &text, None).unwrap().environments.len(), 17);
    assert!(Policy::parse("policy.yaml", &text, Some("last")).is_err());
    let known = crate::lint::Known { rules: &[], below: &Policy::default(), tools: &[] };
    assert!(crate::lint::check("policy.yaml", &text, known).is_err());
}
