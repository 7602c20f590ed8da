//! The policies in the docs. For those whose whole effect is a verdict, `policies.txt` has calls.

use super::examples::{Example, examples};
use super::pages;
use crate::console::support::between;
use crate::support::{Scratch, secret};

pub struct Case {
    page: &'static str,
    part: &'static str,
    options: &'static str,
    test: &'static str,
}

impl Case {
    pub fn is_for(&self, example: &Example) -> bool {
        example.page == self.page && example.text.contains(self.part)
    }
}

pub fn cases() -> impl Iterator<Item = Case> {
    include_str!("policies.txt").split("\n\n").skip(1).map(|case| {
        let (head, test) = case.split_once('\n').unwrap();
        let mut fields = head.split(" | ");
        let [page, part, options] = [(); 3].map(|()| fields.next().unwrap_or_default());
        Case { page, part, options, test }
    })
}

#[test]
fn each_policy_is_sound() {
    let (scratch, text) = (Scratch::new(), pages().map(|(_, text)| text).collect::<String>());
    let policies: Vec<_> = text.split("```yaml").skip(1).map(|rest| between(rest, "\n", "```")).collect();
    assert!(policies.len() > 30);
    policies.iter().for_each(|policy| drop(scratch.policy(policy).run(&["policy", "check"]).succeeds()));
}

#[test]
fn policies() {
    let (scratch, examples) = (Scratch::new(), examples());
    for case in cases() {
        let matching: Vec<_> = examples.iter().filter(|example| case.is_for(example)).collect();
        assert_eq!(matching.len(), 1, "{} must have one example with {:?}", case.page, case.part);
        let test = format!("tests:\n  it:\n    {}", case.test.replace("SECRET", &secret()).replace('\n', "\n    "));
        let arguments: Vec<_> = ["policy", "test"].into_iter().chain(case.options.split_whitespace()).collect();
        scratch.policy(&format!("{}{test}", matching[0].text)).run(&arguments).succeeds().says("1 passed");
        scratch.policy(&test).run(&["policy", "test"]).exits(1).says("1 failed");
    }
}
