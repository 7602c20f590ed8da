//! The reference servers, confined. `scripts/test` installs them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{connect, is_supported, skip};
use crate::support::{PROGRAM, Scratch, repository};

/// Each call succeeds, and nothing is denied or found.
fn works(scratch: &Scratch, program: &str, arguments: &[&str], calls: &[(&str, Value)]) {
    let program = repository().join("tests/interop").join(program);
    if !is_supported() || !program.exists() {
        return skip(&format!("{} under confinement", program.display()));
    }
    let mut command = scratch.command(PROGRAM);
    command.env("MEMORY_FILE_PATH", scratch.home.join("memory.json")).args(["wrap", "--"]).arg(program).args(arguments);
    let mut client = connect(scratch, &mut command);
    for (tool, arguments) in calls {
        let outcome = client.call(tool, arguments.clone()).send();
        assert!(outcome.reply["result"].is_object() && outcome.reply["result"]["isError"] != true, "{outcome:?}");
    }
    assert!(!client.stderr().contains("callgate:"), "{}", client.stderr());
    let log = json!(scratch.log(&[])).to_string();
    assert!(log.contains("\"deeds\"") && !log.contains("\"rule\""), "{log}");
}

#[test]
fn filesystem() {
    let scratch = Scratch::new();
    let [file, folder, moved] = ["a", "b/c", "b/c/a"].map(|name| scratch.project.join(name));
    let calls = [
        ("write_file", json!({"path": file, "content": "one"})),
        ("edit_file", json!({"path": file, "edits": [{"oldText": "one", "newText": "two"}]})),
        ("create_directory", json!({"path": folder})),
        ("move_file", json!({"source": file, "destination": moved})),
        ("read_text_file", json!({"path": moved})),
    ];
    works(&scratch, "node_modules/.bin/mcp-server-filesystem", &["."], &calls);
}

#[test]
fn git() {
    let scratch = Scratch::new();
    scratch.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    scratch.write("project/a", "one");
    assert!(scratch.command("git").args(["init", "-q"]).status().unwrap().success());
    let repo = &scratch.project;
    let calls = [
        ("git_add", json!({"repo_path": repo, "files": ["a"]})),
        ("git_commit", json!({"repo_path": repo, "message": "Add a"})),
        ("git_create_branch", json!({"repo_path": repo, "branch_name": "other"})),
        ("git_checkout", json!({"repo_path": repo, "branch_name": "other"})),
        ("git_status", json!({"repo_path": repo})),
    ];
    works(&scratch, ".venv/bin/mcp-server-git", &[], &calls);
}

#[test]
fn memory() {
    let entities = json!({"entities": [{"name": "a", "entityType": "b", "observations": []}]});
    let calls = [("create_entities", entities), ("read_graph", json!({}))];
    works(&Scratch::new(), "node_modules/.bin/mcp-server-memory", &[], &calls);
}

#[test]
fn fetch() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = client.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nA page.");
        }
    });
    let scratch = Scratch::new();
    scratch.policy(&format!("guards: {{local_hosts: '{address}'}}"));
    let calls = [("fetch", json!({"url": format!("http://{address}/")}))];
    works(&scratch, ".venv/bin/mcp-server-fetch", &["--allow-private-ips"], &calls);
}
