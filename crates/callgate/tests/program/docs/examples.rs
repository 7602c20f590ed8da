//! The command lines and JSON in the docs. `policy` loads their policies, and the libraries' tests run their code.
#![cfg(unix)]

use std::os::unix::fs::{PermissionsExt, symlink};
use std::{env, fs};

use serde_json::{Value, json};

use super::pages;
use crate::support::{PROGRAM, Ran, Scratch, mock_server, python, repository, tool};

/// A line with one of these words runs until it is ended, or needs a model. Each has tests of its own.
const ONLY_PARSED: [&str; 5] = ["serve", "console", "shadow", "--follow", "judge"];
/// What an example may fail for, with exit code 1, where there is no person and the log is short.
const EXCUSES: [&str; 4] = ["needs a person", "has no event", "is not a call", "no terminal"];

/// The language and the code of each block.
fn fenced(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// The code blocks in one of `languages`.
fn blocks(languages: &[&str]) -> Vec<String> {
    let in_page = |text: &str| -> Vec<String> {
        fenced(text).filter(|(language, _)| languages.contains(language)).map(|(_, code)| code.into()).collect()
    };
    pages().flat_map(|(_, text)| in_page(&text)).collect()
}

/// The arguments of a line that starts `callgate`, up to any comment, pipe or redirection.
fn arguments(line: &str) -> Option<Vec<String>> {
    let line = line.trim_start_matches("$ ").strip_prefix("callgate ")?;
    let pieces = line.split(if line.contains('\'') { '\'' } else { '"' }).enumerate();
    let words =
        pieces.flat_map(|(at, piece)| if at % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() });
    Some(words.take_while(|word| !["#", ">", "|", "&&"].contains(word)).map(String::from).collect())
}

/// Has the program read `arguments` and do nothing: it reaches `--help` only if it knows everything before that.
fn parse(scratch: &Scratch, arguments: &[String]) -> Ran {
    let own = arguments.iter().map(String::as_str).take_while(|word| *word != "--");
    scratch.run(&own.chain(["--help"]).collect::<Vec<_>>())
}

/// Runs a line in a shell, whose `PATH` starts with the scratch folder `bin`.
fn shell(scratch: &Scratch, line: &str) -> Ran {
    let bin = scratch.root.join("bin");
    let _ = fs::create_dir(&bin).and_then(|()| symlink(PROGRAM, bin.join("callgate")));
    let path = format!("{}:{}", bin.display(), env::var("PATH").unwrap());
    scratch.command("sh").env("PATH", path).args(["-c", line]).output().unwrap().into()
}

/// A machine with a call in its log, and stand-ins for the files and programs that the examples name.
fn furnished() -> Scratch {
    let (scratch, tools) = (Scratch::new(), json!({"tools": [tool("get_note", "Read a note.", &["id"])]}));
    scratch.wrap("notes", tools["tools"].as_array().unwrap()).call("get_note", json!({})).runs();
    for name in ["policy", "candidate"] {
        scratch.write(&format!("project/{name}.yaml"), "profile: balanced");
    }
    scratch.write("project/.mcp.json", json!({"mcpServers": {"notes": {"command": "npx"}}}).to_string());
    let [script, _] = ["tools", "other"].map(|name| scratch.write(&format!("project/{name}.json"), tools.to_string()));
    shell(&scratch, "callgate --version").succeeds();
    let server = format!("exec {:?} -SI {:?} {script:?} /dev/null", python(), mock_server());
    for (name, code) in [("npx", server.as_str()), ("make", "true")] {
        let program = scratch.write(&format!("bin/{name}"), format!("#!/bin/sh\n{code}\n"));
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    }
    scratch
}

#[test]
fn each_block_is_of_a_kind_that_some_test_reads() {
    for (path, text) in pages() {
        for (language, _) in fenced(&text) {
            let known = ["sh", "console", "json", "yaml policy", "python", "text"].contains(&language);
            assert!(known || (language == "rust" && path.ends_with("library.md")), "{path:?} has `{language}`");
        }
    }
}

#[test]
fn each_command_line_parses_and_runs_if_it_can() {
    let scratch = furnished();
    for wrong in ["lgo", "log --folow", "log --format xml"] {
        parse(&scratch, &arguments(&format!("callgate {wrong}")).unwrap()).exits(2);
    }
    let (scripts, sessions) = (blocks(&["sh"]).concat().replace("\\\n", ""), blocks(&["console", "text"]).concat());
    let mut runs = 0;
    for line in scripts.lines().chain(sessions.lines().filter_map(|line| line.strip_prefix("$ "))) {
        let Some(words) = arguments(line) else {
            match line.split(' ').next().unwrap() {
                "cargo" | "docker" | "export" => {}
                "mkdir" => drop(shell(&scratch, line).succeeds()),
                script => assert!(repository().join(script).is_file(), "nothing checks `{line}`"),
            }
            continue;
        };
        parse(&scratch, &words).succeeds();
        if !words.iter().any(|word| ONLY_PARSED.contains(&word.as_str())) {
            let ran = shell(&scratch, line);
            let is_excused = ran.stderr.is_empty() || EXCUSES.iter().any(|excuse| ran.stderr.contains(excuse));
            let lacks_copies = ran.stderr.contains("no throwaway copy can be made here");
            assert!(ran.code == Some(0) || (ran.code == Some(1) && is_excused) || lacks_copies, "{line}: {ran:#?}");
            runs += 1;
        }
    }
    assert!(runs > 25);
}

#[test]
fn the_first_policy_does_what_its_page_shows() {
    let (scratch, page) = (Scratch::new(), fs::read_to_string(repository().join("docs/getting-started.md")).unwrap());
    let block = |wanted| fenced(&page).find(|(language, _)| *language == wanted).unwrap().1;
    scratch.policy(block("yaml policy"));
    for (line, shown) in block("console").split("$ ").skip(1).map(|step| step.split_once('\n').unwrap()) {
        shell(&scratch, line).says(shown.trim_end_matches(['…', '\n']));
    }
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let shown = fenced(&readme).find(|(language, _)| *language == "text").unwrap().1;
    // A placeholder's digits differ with the key.
    let steady = |text: &str| text.lines().filter(|line| !line.contains("REDACTED_")).collect::<String>();
    let printed = Scratch::new().run(&["demo"]).succeeds().stdout;
    assert!(steady(&printed).starts_with(&steady(shown)), "{printed}");
}

#[test]
fn each_command_in_running_text_parses() {
    let (scratch, text) = (Scratch::new(), pages().map(|(_, text)| text).collect::<String>());
    let spans = text.split("`callgate ").skip(1).filter_map(|rest| rest.split('`').next());
    let spans: std::collections::BTreeSet<_> = spans.collect();
    assert!(spans.len() > 25);
    let is_placeholder = |word: &String| word.contains(['[', '|', '…']) || word.chars().all(char::is_uppercase);
    for span in spans {
        let mut words = arguments(&format!("callgate {span}")).unwrap();
        if let Some(first) = words.iter().position(is_placeholder) {
            words.truncate(first);
        }
        // The option whose value was a placeholder must exist, but is left without one.
        let ran = parse(&scratch, &words);
        assert!(ran.code == Some(0) || ran.stderr.contains("a value is required"), "callgate {span}: {ran:#?}");
    }
}

#[test]
fn each_json_block_is_json_and_its_host_entries_parse() {
    let (scratch, mut entries) = (Scratch::new(), 0);
    for block in blocks(&["json"]) {
        let config: Value = serde_json::from_str(&block).unwrap_or_else(|error| panic!("{error}: {block}"));
        let servers = config["mcpServers"].as_object().into_iter().flat_map(|servers| servers.values());
        for server in servers.filter(|server| server["command"] == "callgate") {
            parse(&scratch, &serde_json::from_value::<Vec<String>>(server["args"].clone()).unwrap()).succeeds();
            entries += 1;
        }
    }
    assert!(entries > 0);
}
