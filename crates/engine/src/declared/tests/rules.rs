use super::*;
use crate::event::Request;

#[test]
fn conditions_see_the_call_and_deny_on_error() {
    let (fires, fails) = ("r", "policy.error");
    for (when, arguments, expected) in [
        ("args.n > 100", json!({ "n": 100.5 }), fires),
        ("args.n > 100.0", json!({ "n": 100 }), ""),
        ("args.n > 100", json!({ "n": u64::MAX }), fires),
        ("args.n > 100", json!({ "n": "many" }), fails),
        ("args.n > 100", json!({}), fails),
        ("args.n", json!({ "n": 1 }), fails),
        ("has(args.force) && args.force", json!({ "force": null }), ""),
        ("has(args.force) && args.force", json!({ "FORCE": true }), fires),
        ("has(args.force) && args.force", json!({ "force": false, "Force": true }), fails),
        ("args.all(k, k != \"\") && \"force\" in args", json!({ "Force": 1 }), fires),
        ("args.xs.exists(x, x.id.matches(\"^a+$\"))", json!({ "xs": [{ "id": "b" }, { "ID": "aa" }] }), fires),
        ("args.xs.all(a, args.xs.all(b, a == b)) || true", json!({ "xs": vec![0; 200] }), fails),
        ("args.branch == \"main\"", json!({ "branch": " MAIN " }), fires),
        ("args.size == 7", json!({ "size": "7" }), fires),
        ("caller.user == \"ada\" && !(\"x\" in caller.scopes) && tool.name == \"look\"", json!({}), fires),
        ("tool.risk != \"high\" && now.getFullYear() == 2027 && now.getHours(\"Asia/Tokyo\") == 17", json!({}), fires),
    ] {
        let limits = "arguments: {branch: {normalize: [trim, lowercase]}, size: {min: 0}}";
        let mut session = Session::new(&format!("{limits}\nrules: {{r: {{when: '{when}', verdict: ask}}}}"));
        assert_eq!(session.call("look", arguments.clone()), expected, "{when} on {arguments}");
    }
}

#[test]
fn allow_replaces_the_default_and_lifts_no_finding() {
    let mut session = Session::new(
        "default: deny\narguments: {n: {max: 50}}\nrules:
          small: {when: args.n < 10 || args.n > 50, verdict: allow}
          medium: {when: args.n >= 5 && args.n < 20, verdict: ask}",
    );
    let objections = [1, 7, 15, 30, 60].map(|n| session.call("look", json!({ "n": n })));
    assert_eq!(objections, ["", "medium", "medium", "policy.default", "argument.bounds"]);
}

#[test]
fn profiles_and_risk() {
    let tools = "tools: {a: {tier: write-irreversible}, b: {tier: write-irreversible, verdict: allow}, \
                 c: {risk: critical}, d: deny}";
    for (profile, expected) in [
        ("balanced", ["", "", "policy.critical", "policy.verdict", ""]),
        (
            "strict",
            ["policy.irreversible", "", "policy.critical", "policy.verdict policy.unnamed-tool", "policy.unnamed-tool"],
        ),
        ("shadow", [""; 5]),
    ] {
        let mut session = Session::new(&format!("profile: {profile}\n{tools}"));
        assert_eq!(["a", "b", "c", "d", "look"].map(|tool| session.plain(tool)), expected);
    }
}

#[test]
fn lifting_is_narrow_and_idempotent() {
    let policy = "overrides: {'g.*': ask, g.two: shadow}\nexceptions: [{rule: h.one, tool: look, value: '/tmp/*'}]";
    let policy = Session::new(policy).policy;
    let finding = |rule: &str, verdict, value: &str| Finding::new(rule, verdict, "").about(value);
    let found = [
        finding("g.one", Verdict::Deny, ""),
        finding("g.two", Verdict::Deny, ""),
        finding("g.note", Verdict::Allow, ""),
        finding("h.one", Verdict::Deny, "/tmp/a/b"),
        finding("h.one", Verdict::Deny, "/tmp/../etc"),
    ];
    for (tool, excepted) in [("look", Verdict::Allow), ("peek", Verdict::Deny)] {
        let (policy, mut findings) = (policy.for_tool("app", tool), found.clone());
        for _ in 0..2 {
            declared::lift(&policy, &mut findings);
            let expected = [Verdict::Ask, Verdict::Allow, Verdict::Allow, excepted, Verdict::Deny];
            assert_eq!(findings.each_ref().map(Finding::enforced), expected);
            assert_eq!((findings[1].verdict, findings[1].lifted), (Verdict::Deny, Some(Lifted::Shadow)));
        }
    }
}

#[test]
fn order_never_matters_and_a_denial_never_grants() {
    fn rule(random: &mut fastrand::Rng, name: usize, verdicts: &[&str]) -> String {
        let tool = random.choice(["'*'", "a", "'{a,b}'"]).unwrap();
        let when = random.choice(["true", "args.n > 1", "args.n == 0", "args.m > 0", "has(args.m)"]).unwrap();
        let (verdict, shadow) = (random.choice(verdicts).unwrap(), random.u8(..5) == 0);
        format!("  r{name}: {{tool: {tool}, when: '{when}', verdict: {verdict}, shadow: {shadow}}}\n")
    }
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..60 {
        let head = random.choice(["", "profile: strict\n", "default: deny\n", "default: quarantine\n"]).unwrap();
        let verdicts = |rules: &[String], entry: &str| {
            let mut session = Session::new(&format!("{head}{entry}rules:\n{}", rules.concat()));
            let calls = [("a", json!({ "n": 0 })), ("b", json!({ "n": 2, "m": 1 })), ("c", json!({ "n": 1, "m": 0 }))];
            calls.map(|(tool, arguments)| session.verdict(tool, arguments))
        };
        let kinds = ["allow", "allow", "challenge", "ask", "deny"];
        let mut rules: Vec<_> = (0..random.usize(..5)).map(|name| rule(&mut random, name, &kinds)).collect();
        let before = verdicts(&rules, "");

        random.shuffle(&mut rules);
        // Rules are kept by name, so renaming them changes the order in which they are evaluated.
        let renamed: Vec<_> =
            rules.iter().enumerate().map(|(n, rule)| rule.replacen('r', &format!("s{n}"), 1)).collect();
        assert_eq!(verdicts(&renamed, ""), before);

        let with_entry = verdicts(&rules, "tools: {'{a,c}': deny}\n");
        rules.push(rule(&mut random, 9, &["deny", "quarantine"]));
        for after in [with_entry, verdicts(&rules, "")] {
            assert!(after.iter().zip(&before).all(|(after, before)| after >= before), "{head}{}", rules.concat());
        }
    }
}

#[test]
fn a_step_unlocks_only_once_it_has_run_or_succeeded() {
    let mut session = Session::new(
        "rules:
          ran: {tool: view, unless_after: {tool: check}, verdict: deny}
          passed: {tool: look, unless_after: {tool: check, succeeded: true, within: 10 minutes}, verdict: deny}
          broken: {tool: check, when: has(args.x), verdict: deny}",
    );
    assert_eq!(session.call("check", json!({ "x": 1 })), "broken");
    assert_eq!([session.plain("view"), session.plain("look")], ["ran", "passed"]);
    let message = "The policy refuses `look` unless it follows a successful call of `check` in the last 10 minutes.";
    assert_eq!(session.findings[0].message, message);

    session.plain("check");
    let running = session.conversation.head;
    assert_eq!([session.plain("view"), session.plain("look")], ["", "passed"]);
    session.answer(running, "check", false, 0);
    assert_eq!(session.plain("look"), "");
    session.run("check", true, 0);
    assert_eq!(session.plain("look"), "passed");
    session.run("check", false, 0);
    session.now += 600_000;
    assert_eq!(session.plain("look"), "passed");
}

#[test]
fn never_after_survives_idleness_delegation_and_loss() {
    let policy = "tools: {peek: {tags: hr}}\nrules: {r: {tool: look, after: {tag: hr}, verdict: deny}}";
    let [mut session, mut heir, mut damaged] = [policy; 3].map(Session::new);
    assert_eq!(["look", "peek", "look"].map(|tool| session.plain(tool)), ["", "", "r"]);
    session.record(Body::Idle);
    heir.conversation.history.inherit(&session.conversation.history);
    damaged.record(Body::Forgotten { cause: String::new() });
    assert_eq!([session, heir, damaged].map(|mut session| session.plain("look")), ["r"; 3]);
}

#[test]
fn a_count_slides_and_its_state_stays_small() {
    let mut session = Session::new("rules: {r: {tool: [look, peek], over: 2/minute, verdict: deny}}");
    assert_eq!(["look", "view", "peek", "look"].map(|tool| session.plain(tool)), ["", "", "", "r"]);
    session.now += 61_000;
    assert_eq!(session.plain("look"), "");

    let mut session =
        Session::new("rules: {r: {over: 500/minute, verdict: deny}, s: {over: 499/conversation, verdict: ask}}");
    for _ in 0..499 {
        session.now += 200;
        assert_eq!(session.plain("look"), "");
    }
    assert_eq!(session.plain("look"), "s");
    assert!(session.snapshot().len() < 600);
}

#[test]
fn a_topic_is_whole_words_in_recent_messages() {
    for (request, expected) in [
        ("Summarise the SALARIES.", "r"),
        ("the board\n meeting", "r"),
        ("请总结工资表", "r"),
        ("看看HR文件", "r"),
        ("three threads on the dashboard meeting", ""),
    ] {
        let mut session = Session::new("rules: {r: {about: ['salar*', board meeting, 工资, hr], verdict: deny}}");
        for text in [request, "go on"] {
            session.record(Body::Request(Request { text: text.into(), vouches: true, digest: 0 }));
            assert_eq!(session.plain("look"), expected, "{request}");
        }
    }
}
