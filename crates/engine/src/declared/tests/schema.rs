use super::*;

fn with_schema(schema: Value) -> Session {
    Session { schema, ..Session::new("") }
}

fn ordinary() -> Value {
    json!({
        "type": "object",
        "properties": {
            "name": { "type": "string", "pattern": "^[a-z]+$" },
            "count": { "type": "integer", "minimum": 1 },
            "deep": { "type": "boolean" },
            "pair": { "prefixItems": [{ "type": "string" }], "items": { "type": "number" } },
            "rows": { "anyOf": [{ "type": "array", "items": { "$ref": "#/$defs/Row" } }, { "type": "null" }] },
        },
        "required": ["name"],
        "$defs": { "Row": { "properties": { "id": { "type": "integer" } }, "additionalProperties": false } },
    })
}

#[test]
fn accepts_what_servers_accept_and_refuses_the_rest() {
    let mut session = with_schema(ordinary());
    for (mut arguments, expected) in [
        (json!({ "count": 5.0, "extra": 1 }), ""),
        (json!({ "count": null, "deep": "true" }), ""),
        (json!({ "count": "5", "rows": [{ "id": null }, { "id": "3" }] }), ""),
        (json!({ "pair": ["a", 1] }), ""),
        (json!({ "pair": ["a", "b"] }), "schema.input"),
        (json!({ "count": "0" }), "schema.input"),
        (json!({ "count": 1.5 }), "schema.input"),
        (json!({ "name": null }), "schema.input"),
        (json!({ "name": "A1" }), "schema.input"),
        (json!({ "rows": [{ "other": 1 }] }), "schema.input"),
        (json!({ "Count": -1 }), "schema.key-case"),
        (json!({ "rows": [{ "id": 1, "ID": 2 }] }), "schema.key-case schema.input"),
    ] {
        arguments.as_object_mut().unwrap().entry("name").or_insert("a".into());
        assert_eq!(session.call("look", arguments.clone()), expected, "{arguments}");
    }
}

#[test]
fn a_required_argument_with_a_default_may_be_left_out() {
    let properties = json!({ "page": { "type": "string" }, "level": { "type": "string", "default": "info" } });
    let mut session = with_schema(json!({ "properties": properties, "required": ["page", "level"] }));
    assert_eq!(session.call("look", json!({ "page": "a" })), "");
    assert_eq!(session.call("look", json!({ "level": "info" })), "schema.input");
}

#[test]
fn rules_see_a_string_as_the_boolean_that_the_server_reads() {
    let mut session =
        Session { schema: ordinary(), ..Session::new("rules: {r: {when: args.deep == true, verdict: ask}}") };
    assert_eq!(session.call("look", json!({ "name": "a", "deep": "True" })), "r");
}

#[test]
fn the_message_names_the_place_and_not_the_value() {
    let mut session = with_schema(ordinary());
    session.call("look", json!({ "name": "a", "count": "tangerine" }));
    let expected = r#"The arguments do not fit the tool's own schema: `count` is not of type "integer"."#;
    assert_eq!(session.findings[0].message, expected);
}

#[test]
fn a_sloppy_part_costs_only_its_own_check() {
    for sloppy in [
        json!({ "type": "str" }),
        json!({ "type": ["any", "null"], "required": true }),
        json!({ "$ref": "#/$defs/Missing" }),
        json!({ "$ref": "file:///schema.json" }),
        json!({ "$ref": "#/properties/odd" }),
        json!({ "pattern": "(" }),
        json!({ "pattern": "^(?!x)" }),
        json!({ "pattern": "((a{100}){100}){100}" }),
        json!({ "minLength": "3", "exclusiveMinimum": true, "enum": [], "format": "uuid", "$schema": "urn:odd" }),
        json!({ "oneOf": [{ "type": "string" }, { "maxLength": 9 }] }),
        json!({ "not": { "type": "text" } }),
        json!("string"),
    ] {
        let mut session = with_schema(json!({ "properties": { "odd": sloppy, "n": { "type": "number" } } }));
        assert_eq!(session.call("look", json!({ "odd": "x", "n": 1 })), "", "{sloppy}");
        assert_eq!(session.call("look", json!({ "odd": "x", "n": "x" })), "schema.input", "{sloppy}");
    }
}

#[test]
fn references_that_double_at_each_level_are_cut_off() {
    let level =
        |n: usize| (n.to_string(), json!({ "allOf": vec![json!({ "$ref": format!("#/$defs/{}", n + 1) }); 4] }));
    let levels: serde_json::Map<_, _> = (0..60).map(level).collect();
    let mut session = with_schema(json!({ "required": ["a"], "$ref": "#/$defs/0", "$defs": levels }));
    assert_eq!(session.plain("look"), "schema.input");
}

#[test]
fn any_json_as_a_schema_leaves_the_other_properties_checked() {
    fn noise(random: &mut fastrand::Rng, depth: u8) -> Value {
        let words = "type properties patternProperties items prefixItems required enum const anyOf oneOf allOf not if \
                     then else $ref # pattern minimum maxLength multipleOf contains nullable uniqueItems string ( $id";
        let words: Vec<_> = words.split(' ').collect();
        match random.u8(..if depth == 0 { 4 } else { 9 }) {
            0 => random.bool().into(),
            1 => (f64::from(random.i8(-3..4)) / 2.0).into(),
            2 | 3 => (*random.choice(&words).unwrap()).into(),
            4 => (0..random.u8(..3)).map(|_| noise(random, depth - 1)).collect(),
            _ => (0..random.u8(..4)).map(|_| (*random.choice(&words).unwrap(), noise(random, depth - 1))).collect(),
        }
    }
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..400 {
        let mut session = with_schema(json!({ "properties": { "odd": noise(&mut random, 4) }, "required": ["a"] }));
        assert_eq!(session.call("look", json!({ "odd": noise(&mut random, 2) })), "schema.input", "{}", session.schema);
    }
}

#[test]
fn results_are_checked_too() {
    let schemas = declared::Schemas::of(&json!({ "outputSchema": ordinary() }));
    assert!(schemas.describes_output() && schemas.check_output(&json!({ "name": "a" })).is_none());
    assert_eq!(schemas.check_output(&json!({})).unwrap().rule, "schema.output");
}
