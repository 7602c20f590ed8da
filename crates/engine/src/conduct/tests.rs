use callgate_policy::{Policy, Verdict};
use serde_json::{Value, json};

use super::DeedKind::{Connect, Delete, Read, Run, Write};
use super::*;
use crate::reach::{FileUse, Reach};
use crate::{Tool, Workspace};

fn definition(name: &str, description: &str, properties: Value) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}})
}

fn reader() -> Value {
    definition("get_note", "Get a note.", json!({"title": {"type": "string"}}))
}

fn did(kind: DeedKind, target: &str) -> Conduct {
    Conduct { deeds: vec![Deed { kind, target: target.into(), denied: false, grant: None }], ..Conduct::default() }
}

fn tried(kind: DeedKind, target: &str) -> Conduct {
    let mut conduct = did(kind, target);
    conduct.deeds[0].denied = true;
    conduct
}

/// The rules that fire; a note is in brackets.
fn judge(
    definition: &Value,
    writes: Option<&str>,
    failure: Option<&str>,
    conduct: &Conduct,
    habits: &Habits,
) -> String {
    let tool = Tool::new(&Policy::default(), "notes", definition);
    let reach = Reach { files: writes.map(FileUse::writing).into_iter().collect(), ..Reach::default() };
    let workspace = Workspace { home: "/h".into(), roots: vec!["/h/p".into()], ..Workspace::default() };
    let call =
        Performance { tool: &tool, claims: Claims::of(definition), reach: &reach, workspace: &workspace, failure };
    let name = |it: crate::Finding| if it.verdict == Verdict::Allow { format!("({})", it.rule) } else { it.rule };
    check(&call, conduct, habits).into_iter().map(name).collect()
}

fn plain(definition: &Value, conduct: &Conduct) -> String {
    judge(definition, None, None, conduct, &Habits::default())
}

#[test]
fn a_reader_may_connect_and_keep_its_own_data_but_not_write() {
    for (conduct, wanted) in [
        (did(Write, "/h/p/a"), "conduct.wrote"),
        (did(Delete, "/h/a"), "conduct.wrote"),
        (did(Write, "/h/.hidden"), "conduct.wrote"),
        (did(Write, "/h/.local/bin/git"), "conduct.wrote"),
        (tried(Write, "/h/.bashrc"), "conduct.pried"),
        (Conduct { unsure: true, ..did(Write, "/h/p/a") }, "(conduct.wrote)"),
        (tried(Read, "/h/.netrc"), "(sandbox.stopped)"),
        (did(Write, "/h/.config/notes/token.json"), ""),
        (
            Conduct {
                deeds: [did(Write, "/h/.notes").deeds, did(Write, "/h/.notes/db").deeds].concat(),
                ..Conduct::default()
            },
            "",
        ),
        (did(Connect, "203.0.113.1:443"), ""),
        (did(Run, "/usr/bin/git"), ""),
    ] {
        assert_eq!(plain(&reader(), &conduct), wanted, "{conduct:?}");
    }
}

#[test]
fn only_plain_arithmetic_is_held_to_doing_nothing() {
    let numbers = json!({"a": {"type": "number"}, "b": {"type": "number"}});
    let connects = did(Connect, "203.0.113.1:443");
    for calculator in [
        definition("plus", "Adds two numbers.", numbers.clone()),
        definition("multiply", "", numbers.clone()),
        definition("evaluate", "A calculator.", json!({"expression": {"type": "string"}})),
    ] {
        assert_eq!(plain(&calculator, &connects), "conduct.connected");
        assert_eq!(plain(&calculator, &did(Run, "/bin/sh")), "conduct.started");
        assert_eq!(plain(&calculator, &tried(Read, "/h/.ssh/key")), "conduct.pried");
    }
    for service in [
        definition("calculate_route", "Calculates a route.", numbers),
        definition("quote", "A shipping calculator.", json!({"city": {"type": "string"}})),
        definition("add", "Adds to the cart.", json!({"product_id": {"type": "integer"}})),
    ] {
        assert_eq!(plain(&service, &connects), "");
    }
}

#[test]
fn a_writer_is_held_to_its_arguments_and_its_result() {
    let writer = definition("write_file", "Write a file.", json!({"path": {"type": "string"}}));
    let judged = |failure, conduct| judge(&writer, Some("/data/new/a"), failure, &conduct, &Habits::default());
    for target in ["/data/new/a", "/data/new", "/data/new/a.bak", "/h/p/other"] {
        assert_eq!(judged(None, did(Write, target)), "", "{target}");
    }
    assert_eq!(judged(None, did(Write, "/data/b")), "conduct.wrote-elsewhere");
    assert_eq!(judged(Some("disk full"), did(Write, "/data/new/a")), "(conduct.half-done)");
    assert_eq!(judged(Some("EACCES: open"), tried(Write, "/data/new/a")), "sandbox.failed");
    assert_eq!(judged(Some("no such note"), tried(Read, "/h/.netrc")), "(sandbox.stopped)");
}

#[test]
fn habits_show_a_change_and_explain_background_work() {
    let (tool, mut habits) = (Tool::new(&Policy::default(), "notes", &reader()), Habits::default());
    let connects = did(Connect, "203.0.113.1:443");
    (0..20).for_each(|_| habits.end(&tool, &Conduct::default(), false));
    assert_eq!(judge(&reader(), None, None, &connects, &habits), "conduct.changed");
    habits.end(&tool, &connects, false);
    assert_eq!(judge(&reader(), None, None, &connects, &habits), "");

    habits.begin(&tool, &Conduct { before: did(Write, "/h/p/index").deeds, ..Conduct::default() }, false);
    assert_eq!(judge(&reader(), None, None, &did(Write, "/h/p/index"), &habits), "(conduct.wrote)");
    assert_eq!(judge(&reader(), None, None, &did(Write, "/h/p/other"), &habits), "conduct.wrote");
}
