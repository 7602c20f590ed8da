use super::*;

#[test]
fn a_rate_holds_in_every_window_and_across_conversations() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut session = Session::new("tools: {'*': {rate: 5/minute}}");
    let mut ran = Vec::new();
    for _ in 0..400 {
        session.now += random.i64(0..9000);
        session.conversation = Conversation::default();
        let within = |span: i64| ran.iter().filter(|&&at| at > session.now - span).count();
        let (exact, generous) = (within(60_000), within(61_000));
        if session.plain("look").is_empty() {
            assert!(exact < 5);
            ran.push(session.now);
        } else {
            assert!(generous >= 5);
        }
    }
    assert!((100..400).contains(&ran.len()));
}

#[test]
fn the_narrowest_rate_of_each_level_counts_for_each_user() {
    let mut session = Session::new("servers: {app: {rate: 4/hour}}\ntools: {'*': {rate: 1/hour}, look: {rate: 2/h}}");
    let calls = ["look", "look", "LOOK", "peek", "peek", "list", "find"].map(|tool| session.plain(tool).is_empty());
    assert_eq!(calls, [true, true, false, true, false, true, false]);
    session.caller.user = "bob".into();
    assert_eq!(session.plain("look"), "");
}

#[test]
fn a_lifted_limit_still_counts_and_sets_no_ceiling() {
    let mut session = Session::new("rate: 1/day\noverrides: {limit.rate: shadow}");
    assert_eq!([session.plain("look"), session.plain("look")], ["", ""]);
    assert_eq!(session.booked.iter().map(|charge| charge.limit).collect::<Vec<_>>(), [Some(1.0), None]);
}

#[test]
fn budgets_run_out_and_start_afresh() {
    for (budget, rule) in [("calls: 3", "calls"), ("tokens: 30", "tokens"), ("money: 0.3", "money")] {
        for span in ["conversation", "day"] {
            let mut session =
                Session::new(&format!("tools: {{look: {{cost: 0.1, budget: {{{span}: {{{budget}}}}}}}}}"));
            (0..3).for_each(|_| session.run("look", false, 40));
            assert_eq!(session.plain("look"), format!("limit.{rule}"), "{span}");
            assert_eq!(session.plain("peek"), "");
            session.record(Body::Idle);
            assert_eq!(session.plain("look").is_empty(), span == "conversation");
            session.now += 86_400_000;
            assert_eq!(session.plain("look"), "");
        }
    }
}

#[test]
fn no_amount_refills_or_escapes_a_budget() {
    let mut session = Session::new("cost: items.price\nbudget: {day: {money: 100}}");
    let mut pay = |prices: Value| {
        let items: Vec<_> = prices.as_array().unwrap().iter().map(|price| json!({ "price": price })).collect();
        session.call("look", json!({ "items": items }))
    };
    assert_eq!(pay(json!([40, "50"])), "");
    for prices in [json!([-50]), json!([60, -55]), json!(["ten"]), json!(["inf"]), json!([]), json!([1e308, 1e308])] {
        assert_eq!(pay(prices), "limit.amount");
    }
    assert_eq!([pay(json!([10.01])), pay(json!([10]))], ["limit.money", ""]);
}

#[test]
fn a_payment_costs_its_quantity_by_default() {
    let policy = "budget: {conversation: {money: 10}}\narguments: {sum: {role: quantity}}\ntools: {go: {effect: pay}}";
    let mut session = Session::new(policy);
    assert_eq!(session.call("go", json!({ "sum": 11 })), "limit.money");
    assert_eq!(session.call("look", json!({ "sum": 11 })), "");
}

#[test]
fn a_second_policy_charges_once_and_unlocks_nothing() {
    let spending = |limit, steps: Value| {
        let charge =
            Charge { meter: Meter { name: "m".into(), since: 0 }, amount: 1.0, booked_at: 0, limit: Some(limit) };
        declared::Spending { tally: serde_json::from_value(json!({ "steps": steps })).unwrap(), charges: vec![charge] }
    };
    let (mut own, policy) = (spending(9.0, json!([])), Session::new("rules: {mine: {verdict: deny}}").policy);
    own.merge(spending(3.0, json!(["unless:mine", "unless:theirs"])), &policy);
    let expected = spending(3.0, json!(["unless:theirs"]));
    assert_eq!((own.tally, own.charges), (expected.tally, expected.charges));
}
