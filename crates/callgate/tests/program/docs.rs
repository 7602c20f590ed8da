//! The docs say what the program does. Each page with examples has a test of its name, which runs them.

mod examples;
mod first_steps;
mod history;
mod installing;
mod network;
mod page;
mod policies;
mod protections;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Scratch, repository};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.chain([repository().join("README.md")]).map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

/// Those of this binary.
fn test_names() -> Vec<String> {
    let listed = std::process::Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap();
    String::from_utf8(listed.stdout)
        .unwrap()
        .lines()
        .filter_map(|it| it.strip_suffix(": test"))
        .map(Into::into)
        .collect()
}

#[test]
fn the_rule_reference_is_current() {
    let (page, generated) =
        (repository().join("docs/rules.md"), Scratch::new().run(&["explain", "rules"]).succeeds().stdout);
    if std::env::var_os("CALLGATE_UPDATE").is_some() {
        fs::write(&page, &generated).unwrap();
    }
    assert!(fs::read_to_string(page).unwrap() == generated, "run this test with CALLGATE_UPDATE=1");
    let mut names: Vec<_> =
        generated.lines().filter_map(|line| line.strip_prefix("### `")?.split('`').next()).collect();
    let count = names.len();
    names.dedup();
    assert_eq!(names.len(), count, "two rules have the same name");
}

#[test]
fn links_between_pages_lead_somewhere() {
    for (path, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists() && (anchor.is_empty() || has_anchor(&target, anchor)), "{path:?} links to {link}");
        }
    }
}

fn has_anchor(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let mut headings =
        text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    headings.any(|it| it.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "") == anchor)
}

#[test]
fn each_command_describes_itself_as_the_list_of_commands_does() {
    fn check(scratch: &Scratch, command: &[&str], description: &str) -> usize {
        let help = scratch.run(&[command, &["-h"]].concat()).succeeds().stdout;
        assert!(help.starts_with(description), "{command:?}: {help}");
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let listed = listed.filter_map(|line| line.trim().split_once(' ')).filter(|(name, _)| *name != "help");
        1 + listed.map(|(name, text)| check(scratch, &[command, &[name]].concat(), text.trim())).sum::<usize>()
    }
    assert!(check(&Scratch::new(), &[], "A security gateway") > 50);
}

#[test]
fn each_promise_of_the_threat_model_names_a_test_that_exists() {
    let page = fs::read_to_string(repository().join("docs/threat-model.md")).unwrap();
    let listed = test_names();
    let named: Vec<_> = page.split('`').skip(1).step_by(2).filter(|code| code.contains("::")).collect();
    assert!(named.len() > 10);
    for test in named {
        assert!(listed.iter().any(|name| name.starts_with(test)), "there is no test {test}");
    }
}
