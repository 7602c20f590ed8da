//! Finds the examples in the docs, and says which test must run each.

use super::{pages, policies, test_names};
use crate::support::{Ran, Scratch, repository};

const INSTALLERS: [&str; 4] = ["cargo ", "pip ", "pipx ", "uvx "];

/// A command line, or a whole block of anything else.
#[derive(Debug)]
pub struct Example {
    pub page: String,
    pub text: String,
    /// What the page shows a command to print.
    pub shown: String,
}

impl Example {
    /// The name of its test, which is its page's unless it is of a kind that has one of its own.
    pub fn test(&self) -> String {
        match &self.text {
            text if text.starts_with("docker ") => "container".into(),
            text if is_installer(text) => "packages".into(),
            _ if policies::cases().any(|case| case.is_for(self)) => "policies".into(),
            _ => self.page.trim_end_matches(".md").replace('-', "_").to_lowercase(),
        }
    }
}

pub fn examples() -> Vec<Example> {
    pages().flat_map(|(path, text)| in_page(path.file_name().unwrap().to_str().unwrap(), &text)).collect()
}

fn in_page(page: &str, text: &str) -> Vec<Example> {
    let mut found = Vec::new();
    let mut add = |text: &str, shown: &str| {
        found.push(Example { page: page.into(), text: text.into(), shown: shown.into() });
    };
    assert!(!text.contains("~~~"), "{page} must fence its blocks with backticks");
    for (language, code) in text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        match language {
            // `python/tests/test_docs.py` runs every such block, and rustdoc those of this page.
            "python" => {}
            "rust" if page == "library.md" => {}
            "sh" => code.replace("\\\n", "").lines().for_each(|line| add(line, "")),
            _ if code.starts_with("$ ") => {
                let steps = code[2..].split("\n$ ").map(|step| step.split_once('\n').unwrap_or((step, "")));
                steps.for_each(|(line, shown)| add(line, shown));
            }
            _ => add(code, ""),
        }
    }
    // These pages quote the commands of agents and servers. Two words, as in `cargo test`, are only a name.
    if !["shell.md", "vetting.md"].contains(&page) {
        spans(text).filter(|span| is_installer(span) && span.split(' ').count() > 2).for_each(|span| add(span, ""));
    }
    found
}

fn is_installer(line: &str) -> bool {
    INSTALLERS.iter().any(|program| line.starts_with(program))
}

/// The code in running text.
fn spans(text: &str) -> impl Iterator<Item = &str> {
    text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2))
}

/// The test in turn fails if it leaves one of its examples out.
#[test]
fn each_example_has_a_test() {
    let (examples, tests) = (examples(), test_names());
    assert!(examples.len() > 90);
    for example in examples {
        let name = format!("::{}", example.test());
        let exists = tests.iter().any(|test| test.starts_with("docs::") && test.ends_with(&name));
        assert!(exists, "no test `docs::…{name}` runs {example:#?}");
    }
}

#[test]
fn each_command_that_running_text_names_exists() {
    let (scratch, text) = (Scratch::new(), pages().map(|(_, text)| text).collect::<String>());
    // The program reaches `--help` only if it knows everything before that.
    let parse = |words: &[&str]| -> Ran { scratch.run(&[words, &["--help"]].concat()) };
    for wrong in [&["lgo"][..], &["log", "--folow"], &["log", "--format", "xml"]] {
        parse(wrong).exits(2);
    }
    let (spans, tests) = (spans(&text).collect::<std::collections::BTreeSet<_>>(), test_names());
    assert!(spans.iter().filter(|span| span.starts_with("callgate ")).count() > 25);
    let is_literal = |word: &&str| {
        *word != "--" && !word.contains(['[', '|', '…', '"', '\'']) && !word.chars().all(char::is_uppercase)
    };
    for span in spans {
        match span.split(' ').take_while(is_literal).collect::<Vec<_>>()[..] {
            ["callgate", ref words @ ..] => {
                // The option whose value was a placeholder must exist, but is left without one.
                let ran = parse(words);
                assert!(ran.code == Some(0) || ran.stderr.contains("a value is required"), "{span}: {ran:#?}");
            }
            ["scripts/test", filter] => assert!(tests.iter().any(|it| it.contains(filter)), "{span} runs no test"),
            [file, ..] | ["python3", file, ..] if file.starts_with("scripts/") || file.starts_with("benchmarks/") => {
                assert!(repository().join(file).exists(), "there is no {file}");
            }
            _ => {}
        }
    }
}
