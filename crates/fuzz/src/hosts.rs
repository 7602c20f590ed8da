//! What hosts send and keep.

#[path = "../../sandbox/src/host/launchers.rs"]
mod launchers;

use std::fs;
use std::path::Path;

use callgate_hosts::config::{Change, Document};
use callgate_hosts::hook::{Answer, Dialect, Hook};
use callgate_hosts::install::{Plan, Program, Receipts, install, uninstall};
use callgate_hosts::{Machine, Platform};
use callgate_proxy::ServerCommand;
use serde_json::{Value, json};

use crate::Check;

pub const HOOKS: Check = Check {
    seeds: &[
        r#"{"session_id":"s","cwd":"/p","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls"}}"#,
        r#"{"hook_event_name":"PostToolUse","tool_name":"mcp__a__b","tool_input":{},"tool_response":[{"text":"\ud800"}]}"#,
    ],
    check: |input| {
        for hook in Dialect::ALL.into_iter().filter_map(|dialect| Hook::read(dialect, input).ok()) {
            let reply = hook.reply(Answer::Refuse("no".into()));
            assert!(reply.stdout.is_empty() || serde_json::from_str::<Value>(&reply.stdout).is_ok());
        }
    },
};

/// An edit changes what it names and nothing else.
pub const CONFIGS: Check = Check {
    seeds: &[
        "\u{feff}{ // mine\r\n  \"mcpServers\": {\"a\": {\"command\": \"npx\", \"args\": [\"-y\",]}},\r\n}",
        "# mine\n[mcp_servers.a]\ncommand = \"npx\" # here\nargs = [\"-y\"]\n",
    ],
    check: |input| {
        let Ok(text) = str::from_utf8(input) else { return };
        for path in ["config.json", "config.toml"].map(Path::new) {
            let Ok(mut document) = Document::parse(path, text) else { continue };
            let (mut expected, added) = (document.value(), json!("new"));
            if expected.is_object() && document.change(&["added"], Change::Set(&added)).is_ok() {
                expected["added"] = added.clone();
                assert_eq!(Document::parse(path, &document.text()).unwrap().value(), expected);
            }
            for servers in ["mcpServers", "mcp_servers"] {
                let Some(Value::Array(words)) = expected.pointer_mut(&format!("/{servers}/a/args")) else { continue };
                if document.change(&[servers, "a", "args"], Change::Insert(0, &added)).is_ok() {
                    words.insert(0, added.clone());
                    assert_eq!(Document::parse(path, &document.text()).unwrap().value(), expected);
                }
            }
        }
    },
};

/// A host's file in a scratch home, chosen by the first byte. Installing twice is installing once, and is undone exactly.
pub const INSTALLING: Check = Check {
    seeds: &[
        r#"0{"mcpServers":{"a":{"command":"npx","args":["-y","a"],"env":{"K":"v"}},"b":{"type":"http","url":"https://a.example/mcp","headers":{"Authorization":"a"}}},"projects":{"/p":{"mcpServers":{}}}}"#,
        "1# mine\r\n[mcp_servers.a]\r\ncommand = \"a\" # why\r\nargs = ['x']\r\n[mcp_servers.b]\r\nurl = \"http://localhost:1\"\r\n",
        "2{ // mine\n\"mcpServers\": {\"-a\": {\"command\": \"a\",},}, \"hooks\": {\"BeforeTool\": [{\"hooks\": [{\"command\": \"b\"}]}]}}",
    ],
    check: |input| {
        let (Some((choice, text)), folder) = (input.split_first(), tempfile::tempdir().unwrap()) else { return };
        let (home, platform) = (folder.path().canonicalize().unwrap(), Platform::Linux);
        let file = home.join([".claude.json", ".codex/config.toml", ".gemini/settings.json"][usize::from(choice % 3)]);
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, text)).unwrap();
        let (state, sites) =
            (home.join("state"), Machine { platform, home, variables: Default::default() }.sites(None));
        let program = Program { path: "/bin/callgate".into(), home: "/state".into(), platform, copied_from: None };
        let plan = || install(&sites, &program, Receipts::load(&state).unwrap(), &[]).plan;
        let apply = |plan: Plan| assert!(plan.apply(&state).unwrap().is_empty());
        apply(plan());
        assert_eq!(plan().changes().count(), 0);
        apply(uninstall(&sites, Receipts::load(&state).unwrap()));
        assert_eq!(fs::read(&file).unwrap(), text);
    },
};

/// A server's command line, a word a line. It is only read, and always gives a name.
pub const LAUNCHERS: Check = Check {
    seeds: &[
        "npx\n-y\n--package=@scope/server@1.2\nserver",
        "bash\n-lc\ncd 'a b' && X=$(y) uv run --directory c --with d[e]==1 server.py | tee log",
        "docker\nrun\n-it\n-e\nA\nregistry.example:5000/a/b:1@sha256:0",
        "env\nA=1\nnpx\nmcp-remote\nhttps://a.example/mcp",
        "python3\n-m\nuvx\n--from\ngit+https://a.example/b.git@c#d",
    ],
    check: |input| {
        let words = Vec::from_iter(String::from_utf8_lossy(input).split('\n').map(String::from));
        launchers::is_launcher(&words[0], &words);
        let arguments = words[1..].iter().map(Into::into).collect();
        assert!(!ServerCommand { name: None, program: (&words[0]).into(), arguments }.name().is_empty());
    },
};
