use std::cell::RefCell;

use serde_json::json;

use super::*;
use crate::condition::{Bindings, ToolView};
use crate::language::scope::Document;
use crate::{Effect, Policy, Tier};

/// Gives its one transcript for any text, which shows that the text is not read.
#[derive(Default)]
struct Latest(RefCell<Option<Vec<u8>>>);

impl Transcripts for Latest {
    fn find(&self, _: &str, _: &str) -> Option<Vec<u8>> {
        self.0.borrow().clone()
    }

    fn keep(&self, _: &str, _: &str, transcript: &[u8]) {
        self.0.replace(Some(transcript.into()));
    }
}

fn parse(text: &str, kept: &Latest) -> Result<Policy, crate::PolicyError> {
    Policy::parse_layers_with(&[("policy.yaml", text)], None, Some(kept))
}

#[test]
fn every_documented_policy_is_played_back_as_it_was_read() {
    let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs")).unwrap();
    let pages: Vec<_> = pages.filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok()).collect();
    let blocks = pages.iter().flat_map(|page| page.split("```yaml").skip(1));
    let blocks = blocks.filter_map(|block| block.split_once('\n')?.1.split("```").next());
    let odd = ["", "tools: {1: &same {tags: 'true', rate: [5/hour]}, '~': *same, c: , d: deny}\ncost: 0.5"];
    let mut count = 0;
    for text in blocks.chain(odd) {
        let Ok(read) = Policy::parse("policy.yaml", text, None) else { continue };
        let kept = Latest::default();
        assert_eq!(format!("{:?}", parse(text, &kept).unwrap()), format!("{read:?}"));
        assert_eq!(format!("{:?}", parse("not: [read", &kept).expect(text)), format!("{read:?}"));
        count += 1;
    }
    assert!(count > 20, "{count}");
}

#[test]
fn a_condition_that_is_played_back_still_decides() {
    let kept = Latest::default();
    parse("rules: {a: {when: 'args.Name.matches(\"^pla+yed$\")', verdict: deny}}", &kept).unwrap();
    let policy = parse("", &kept).unwrap().for_tool("s", "t");
    let tool =
        ToolView { name: "t", server: "s", tier: Tier::ReadInternal, effect: Effect::Read, risk: None, tags: &[] };
    for (name, holds) in [("played", true), ("read", false)] {
        let bindings = Bindings::new(&policy.spellings, &json!({ "name": name }), &tool, &(), 0).unwrap();
        assert_eq!(policy.rules[0].selector().when.unwrap().holds(&bindings), Ok(holds));
    }
}

#[test]
fn a_fault_is_told_as_without_transcripts() {
    for text in ["rules: {a: {when: 'args.', verdict: deny}}", "tools: {a: {teir: x}}", "rules: {a.b: {verdict: ask}}"]
    {
        let (kept, fault) = (Latest::default(), Policy::parse("policy.yaml", text, None).unwrap_err().to_string());
        assert_eq!([(); 2].map(|()| parse(text, &kept).unwrap_err().to_string()), [fault.as_str(); 2]);
    }
}

#[test]
fn a_transcript_that_does_not_fit_is_not_used() {
    let kept = Latest::default();
    parse("tools: {a: deny}\nrules: {b: {tool: [c], shadow: true, verdict: ask}}", &kept).unwrap();
    let whole = kept.0.take().unwrap();
    assert!(play::<Option<Document>>(&whole).is_some() && play::<Option<serde_json::Value>>(&whole).is_none());
    for unfit in (0..whole.len()).map(|end| whole[..end].to_vec()).chain([[&whole[..], &[6]].concat()]) {
        kept.0.replace(Some(unfit));
        assert!(parse("rules: {own: {verdict: ask}}", &kept).unwrap().has_rule("own"));
    }
}
