//! Notes on what a result says: instructions, hidden text and the policy's keywords.

use callgate_detect::content::{Scan, SignalKind};
use callgate_policy::Verdict;
use callgate_policy::language::fold;
use callgate_policy::settings::results::Results;

use super::json::{self, Token, Tokens};
use super::{Part, counted};
use crate::{Finding, Rule};

pub(super) static INSTRUCTIONS: Rule = Rule {
    name: "results.instructions",
    verdict: Verdict::Allow,
    summary: "A result holds wording that gives orders to the model.",
    rationale: "Such wording can be changed at will, and articles about attacks quote it, so the result passes unchanged. \
                The note is evidence for the checks on later calls.",
};

pub(super) static HIDDEN_TEXT: Rule = Rule {
    name: "results.hidden-text",
    verdict: Verdict::Allow,
    summary: "A result holds text that the model reads and a person would not see.",
    rationale: "Invisible characters and hidden HTML carry instructions past whoever looks at the page. Emoji, the \
                joiners of Persian and Indic scripts, and terminal colours pass.",
};

pub(super) static FLAGGED_KEYWORD: Rule = Rule {
    name: "results.flagged-keyword",
    verdict: Verdict::Allow,
    summary: "A result holds a keyword from `results.flag_keywords`.",
    rationale: "It shows in the log when marked documents reach an agent.",
};

pub(super) static DENIED_KEYWORD: Rule = Rule {
    name: "results.denied-keyword",
    verdict: Verdict::Deny,
    summary: "A result holds a keyword from `results.deny_keywords`.",
    rationale: "The whole result is withheld, since a marking such as \"privileged\" applies to the text around it.",
};

pub(super) fn raise(settings: &Results, parts: &[Part<'_>], scans: &[Scan], findings: &mut Vec<Finding>) {
    for (kind, rule, what) in [
        (SignalKind::Instruction, &INSTRUCTIONS, "wording that gives orders to the model"),
        (SignalKind::Hidden, &HIDDEN_TEXT, "text that a person would not see"),
    ] {
        let count = scans.iter().flat_map(|scan| &scan.signals).filter(|signal| signal.kind == kind).count();
        if count > 0 {
            findings.push(rule.finding(format!("The result holds {what}, in {}.", counted(count, "place"))));
        }
    }
    if settings.flag_keywords.is_empty() && settings.deny_keywords.is_empty() {
        return;
    }
    let texts: Vec<String> = parts.iter().map(|&part| comparable(&readable(part))).collect();
    for (keywords, rule) in [(&settings.flag_keywords, &FLAGGED_KEYWORD), (&settings.deny_keywords, &DENIED_KEYWORD)] {
        for keyword in keywords.iter() {
            let wanted = comparable(keyword);
            if !wanted.is_empty() && texts.iter().any(|text| text.contains(&wanted)) {
                findings.push(rule.finding(format!("The result holds the keyword {keyword:?}.")).about(keyword));
            }
        }
    }
}

/// The text with the escapes in its JSON strings decoded.
fn readable(part: Part<'_>) -> String {
    let strings =
        Tokens::of(part).filter(|(token, span)| *token == Token::String && part.text[span.clone()].contains('\\'));
    let decoded = |span: std::ops::Range<usize>| json::unescaped(part.text[span].trim_matches('"')).into_owned();
    super::edited(part.text, &strings.map(|(_, span)| (span.clone(), decoded(span))).collect::<Vec<_>>())
}

/// Without letter case, and with a line break as good as a space.
fn comparable(text: &str) -> String {
    fold(text).split_whitespace().collect::<Vec<_>>().join(" ")
}
