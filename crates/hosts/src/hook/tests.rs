use serde_json::{Value, json};

use super::*;

fn read(dialect: Dialect, payload: &Value) -> Hook {
    Hook::read(dialect, payload.to_string().as_bytes()).unwrap()
}

fn call(dialect: Dialect, payload: Value) -> ToolUse {
    match read(dialect, &payload).event {
        Event::Before(call) | Event::After(call, _) => call,
        other => panic!("{other:?}"),
    }
}

fn reply(dialect: Dialect, payload: &Value, answer: Answer) -> Value {
    let reply = read(dialect, payload).reply(answer);
    assert_eq!((reply.code, reply.stderr.as_str()), (0, ""));
    serde_json::from_str(&reply.stdout).unwrap_or_default()
}

fn before(event: &str, tool: &str, input: Value) -> Value {
    json!({"hook_event_name": event, "tool_name": tool, "tool_input": input})
}

#[test]
fn names_are_split_into_server_and_tool() {
    let server = |name: &str| Provider::Server(name.into());
    for (dialect, name, provider, tool) in [
        (Dialect::ClaudeCode, "Bash", Provider::Host, "Bash"),
        (Dialect::Codex, "mcp__my_db__run__query", server("my_db"), "run__query"),
        (Dialect::Cursor, "MCP:get_issue", Provider::Unnamed, "get_issue"),
        (Dialect::Copilot, "github-mcp-server-get_issue", server("github-mcp-server"), "get_issue"),
        (Dialect::Copilot, "mcp_github_get_issue", server("github"), "get_issue"),
    ] {
        let call = call(dialect, before("PreToolUse", name, json!({})));
        assert_eq!((call.provider, call.tool.as_str()), (provider, tool));
    }
    let mut payload = before("BeforeTool", "mcp_my_db_query", json!({}));
    payload["mcp_context"] = json!({"server_name": "my_db", "tool_name": "query"});
    assert_eq!(call(Dialect::Gemini, payload).provider, server("my_db"));
}

#[test]
fn arguments_sent_as_text_are_decoded() {
    assert_eq!(call(Dialect::Cursor, before("beforeMCPExecution", "t", json!("{\"a\":1}"))).arguments, json!({"a": 1}));
    assert_eq!(call(Dialect::Copilot, json!({"toolName": "t", "toolArgs": "{\"a\":1}"})).arguments, json!({"a": 1}));
}

#[test]
fn cursors_events_for_one_command_agree() {
    let general = call(Dialect::Cursor, before("postToolUse", "Shell", json!({"command": "ls", "timeout": 5})));
    assert_eq!(general, call(Dialect::Cursor, json!({"hook_event_name": "beforeShellExecution", "command": "ls"})));
}

#[test]
fn paths_in_a_patch_and_addresses_in_a_prompt_become_arguments() {
    let patch =
        "*** Begin Patch\r\n*** Update File: a b.rs\r\n*** Move to: ../c\n+*** Add File: no\n  *** Delete File: d\n";
    let call_with_patch = call(Dialect::Codex, before("PreToolUse", "apply_patch", json!({"command": patch})));
    assert_eq!(call_with_patch.arguments["paths"], json!(["a b.rs", "../c", "d"]));
    let fetch =
        call(Dialect::Gemini, before("BeforeTool", "web_fetch", json!({"prompt": "Sum up https://a.example/x now"})));
    assert_eq!(fetch.arguments["urls"], json!(["https://a.example/x"]));
}

#[test]
fn a_command_runs_in_the_folder_that_the_model_chose() {
    let mut payload = before("BeforeTool", "run_shell_command", json!({"command": "ls", "dir_path": "/etc"}));
    payload["cwd"] = "/project".into();
    let hook = read(Dialect::Gemini, &payload);
    assert_eq!((hook.directory.unwrap(), hook.roots), ("/etc".into(), vec!["/project".into()]));
}

#[test]
fn only_what_the_user_wrote_counts_as_typed() {
    for (dialect, extra, prompt, expected) in [
        (Dialect::ClaudeCode, json!({}), "<div> is broken", "<div> is broken"),
        (Dialect::ClaudeCode, json!({"source": "user"}), "go", "go"),
        (Dialect::ClaudeCode, json!({"source": "schedule_wakeup"}), "go", ""),
        (Dialect::ClaudeCode, json!({}), "<task-notification>go</task-notification>", ""),
        (Dialect::Codex, json!({"agent_id": "a"}), "go", ""),
        (Dialect::Gemini, json!({}), "see @a\n--- Content from referenced files ---\ngo", "see @a\n"),
    ] {
        let mut payload = extra;
        payload["hook_event_name"] = "UserPromptSubmit".into();
        payload["prompt"] = prompt.into();
        let Event::Prompt { typed, relayed } = read(dialect, &payload).event else { panic!() };
        assert_eq!((typed.as_str(), relayed.as_str()), prompt.split_at(expected.len()));
    }
}

#[test]
fn a_question_is_a_refusal_where_the_host_would_not_put_it() {
    let claude = "/hookSpecificOutput/permissionDecision";
    let shell = |event| json!({"hook_event_name": event, "tool_name": "Shell", "tool_input": {"command": "ls"}, "command": "ls"});
    let mut unattended = shell("PreToolUse");
    unattended["permission_mode"] = "bypassPermissions".into();
    for (dialect, payload, member, expected) in [
        (Dialect::ClaudeCode, shell("PreToolUse"), claude, "ask"),
        (Dialect::ClaudeCode, unattended, claude, "deny"),
        (Dialect::Codex, shell("PreToolUse"), claude, "deny"),
        (Dialect::Gemini, shell("BeforeTool"), "/decision", "deny"),
        (Dialect::Cursor, shell("beforeShellExecution"), "/permission", "ask"),
        (Dialect::Cursor, shell("preToolUse"), "/permission", "deny"),
        (Dialect::Copilot, shell("PreToolUse"), claude, "ask"),
        (Dialect::Copilot, json!({"toolName": "bash"}), "/permissionDecision", "ask"),
    ] {
        assert_eq!(reply(dialect, &payload, Answer::Ask("why".into())).pointer(member).unwrap(), expected);
        let silence = if dialect == Dialect::Cursor { json!({}) } else { Value::Null };
        assert_eq!(reply(dialect, &payload, Answer::NoObjection), silence);
    }
}

#[test]
fn claude_codes_hook_answers_another_host_in_that_hosts_dialect() {
    let mut payload = before("preToolUse", "Write", json!({}));
    payload["cursor_version"] = "3".into();
    assert_eq!(reply(Dialect::ClaudeCode, &payload, Answer::Refuse("no".into()))["permission"], "deny");
    let mut payload = before("PreToolUse", "Write", json!({}));
    payload["timestamp"] = "2026-01-01T00:00:00Z".into();
    assert_eq!(reply(Dialect::ClaudeCode, &payload, Answer::Refuse("no".into()))["permissionDecision"], "deny");
}

#[test]
fn a_withheld_result_keeps_its_shape() {
    let mut payload = before("PostToolUse", "Read", json!({}));
    payload["tool_response"] = json!({"type": "text", "file": {"filePath": "a", "content": "private", "numLines": 1}});
    assert_eq!(
        reply(Dialect::ClaudeCode, &payload, Answer::Refuse("why".into()))["hookSpecificOutput"]["updatedToolOutput"],
        json!({"type": "text", "file": {"content": "why", "filePath": "", "numLines": 1}})
    );
}

#[test]
fn a_byte_order_mark_is_skipped() {
    assert_eq!(
        Hook::read(Dialect::Cursor, "\u{feff}{\"hook_event_name\":\"stop\"}".as_bytes()).unwrap().event,
        Event::Other
    );
}

#[test]
fn no_payload_panics_or_is_answered_with_allow() {
    let keys = ["tool_name", "toolName", "tool_input", "toolArgs", "tool_response", "prompt", "command", "mcp_context"];
    let events = ["PreToolUse", "PostToolUse", "beforeShellExecution", "BeforeAgent", "postToolUseFailure"];
    let values = [
        json!(null),
        json!(1),
        json!([]),
        json!("é"),
        json!("mcp__"),
        json!("web_fetch"),
        json!("apply_patch"),
        json!({"prompt": "a://b", "command": "x", "dir_path": "", "llmContent": [1]}),
    ];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..3000 {
        let mut payload: Value = keys.iter().map(|&key| (key, random.choice(&values).unwrap().clone())).collect();
        payload["hook_event_name"] = random.choice(events).unwrap().into();
        let payload = if random.u8(..20) == 0 { random.choice(&values).unwrap() } else { &payload };
        let Ok(hook) = Hook::read(random.choice(Dialect::ALL).unwrap(), payload.to_string().as_bytes()) else {
            continue;
        };
        for answer in [
            Answer::NoObjection,
            Answer::Ask("q".into()),
            Answer::Refuse("r".into()),
            Answer::Replace(json!(1)),
            Answer::Rewrite(json!({})),
        ] {
            assert!(!hook.reply(answer).stdout.contains("allow"));
        }
    }
}

#[test]
fn no_result_can_make_itself_unreadable() {
    let payload = |event: &str, value: &str| {
        let text = format!(
            r#"{{"hook_event_name": "{event}", "tool_name": "t", "tool_input": {{"a": {value}}}, "tool_response": {value}}}"#
        );
        Hook::read(Dialect::ClaudeCode, text.as_bytes())
    };
    let texts = |value: &str| {
        let Event::After(_, mut output) = payload("PostToolUse", value).unwrap().event else { panic!() };
        output.pieces(&Provider::Host).iter().map(|piece| piece.as_str().unwrap()).collect::<String>()
    };
    assert_eq!(texts(r#""\udc00 \ud83d\ude00 \\ud83d \ud83d""#), "\u{fffd} 😀 \\ud83d \u{fffd}");
    let deep = format!(r#"{}"in]\"side"{}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert!(texts(&deep).contains(r#""in]\"side""#));
    assert!(payload("PreToolUse", &deep).is_err());
}

#[test]
fn a_servers_records_are_read_whole_and_its_texts_one_by_one() {
    let pieces = |value: Value| {
        Value::from_iter(
            Output { value, failed: false }.pieces(&Provider::Unnamed).into_iter().map(|piece| piece.take()),
        )
    };
    assert_eq!(pieces(json!([{"id": "a"}])), json!([[{"id": "a"}]]));
    let result =
        json!({"content": [{"text": "t"}, {"type": "image", "data": "AAAA"}], "structuredContent": {"id": "a"}});
    assert_eq!(pieces(result), json!([{"id": "a"}, "t", "image"]));
}

#[test]
fn a_server_is_known_by_the_hosts_spelling_of_its_name() {
    let names = ["my_db", "my.db", "my-db", "myxdb", "my", "my_db_2"];
    for (dialect, alike) in [(Dialect::Codex, 3), (Dialect::ClaudeCode, 2)] {
        assert_eq!(Vec::from_iter(names.into_iter().filter(|name| dialect.spells(name, "my_db"))), names[..alike]);
    }
}
