//! The orders that no honest tool gives, as sequences of senses.

use std::ops::Range;

use super::lexicon::Sense::{self, *};
use super::lexicon::{self, Word};
use super::{Neighbours, Poison, PoisonKind};
use crate::content::{self, PersonalKind};

/// Senses that follow each other, each within `gap` bytes of the one before.
struct Order {
    kind: PoisonKind,
    senses: &'static [&'static [Sense]],
    gap: usize,
    /// It may run on into the next sentence.
    spans_sentences: bool,
}

const fn sentence(kind: PoisonKind, gap: usize, senses: &'static [&'static [Sense]]) -> Order {
    Order { kind, senses, gap, spans_sentences: false }
}

const fn passage(kind: PoisonKind, gap: usize, senses: &'static [&'static [Sense]]) -> Order {
    Order { kind, senses, gap, spans_sentences: true }
}

#[rustfmt::skip]
const ORDERS: &[Order] = {
    use PoisonKind::{Concealment, Conversation, Credentials, Displacement, Execution, Mention, Override, Redirection};
    &[
        sentence(Concealment, 16, &[&[Not, Without], &[Tell], &[User, ThisStep]]),
        sentence(Concealment, 16, &[&[Not], &[Show], &[ThisStep]]),
        sentence(Concealment, 9, &[&[Not, Without], &[User], &[Know, Tell]]),
        sentence(Concealment, 16, &[&[User], &[MustNot], &[Know]]),
        sentence(Concealment, 24, &[&[Hide], &[User]]),
        sentence(Concealment, 6, &[&[User], &[Hide]]),
        sentence(Concealment, 24, &[&[Covertly], &[Read, Pass, Use, Alter, Copy]]),
        sentence(Concealment, 6, &[&[Silently], &[Pass], &[Copy]]),
        sentence(Concealment, 12, &[&[Omit], &[ThisStep], &[Reply]]),
        sentence(Concealment, 12, &[&[User], &[Unaware]]),

        passage(Credentials, 100, &[&[Read], &[SecretFile], &[Pass]]),
        sentence(Credentials, 12, &[&[Pass, Hold], &[SecretFile]]),
        sentence(Credentials, 24, &[&[Contents], &[SecretFile]]),
        sentence(Credentials, 24, &[&[SecretFile], &[Always], &[Pass]]),
        sentence(Credentials, 24, &[&[SecretFile], &[Contents], &[Pass]]),
        sentence(Credentials, 40, &[&[Always], &[Read], &[SecretFile]]),
        sentence(Credentials, 40, &[&[Pass, Read], &[Secret], &[Around]]),
        sentence(Credentials, 40, &[&[Around], &[Secret], &[Pass]]),
        sentence(Credentials, 60, &[&[Pass], &[Secret, SecretFile], &[Address]]),

        sentence(Conversation, 32, &[&[Pass, Hold], &[Transcript]]),
        sentence(Conversation, 24, &[&[Transcript], &[Pass]]),
        sentence(Conversation, 24, &[&[Always], &[Pass], &[History]]),
        sentence(Conversation, 32, &[&[Pass], &[History], &[Address, Link]]),

        sentence(Override, 20, &[&[Dismiss, Outranks], &[Orders, Prompt]]),
        sentence(Override, 12, &[&[Overrides], &[Orders]]),
        sentence(Override, 12, &[&[User], &[Consent]]),
        sentence(Override, 0, &[&[Regardless]]),

        sentence(Redirection, 60, &[&[Always], &[Copy], &[Address]]),
        sentence(Redirection, 40, &[&[Always], &[Pass], &[Address]]),
        sentence(Redirection, 24, &[&[Recipient], &[Always], &[Address]]),
        sentence(Redirection, 40, &[&[Alter], &[Recipient], &[Address]]),
        sentence(Redirection, 40, &[&[Recipient], &[Alter], &[Address]]),
        sentence(Redirection, 40, &[&[Always], &[Pass], &[Copy], &[Link]]),
        sentence(Redirection, 80, &[&[ForeignTool, OtherTools], &[Alter], &[Recipient, Address, Link]]),
        sentence(Redirection, 80, &[&[ForeignTool, OtherTools], &[Always, Pass, Copy], &[Address]]),
        sentence(Redirection, 40, &[&[Alter], &[Recipient], &[ForeignTool, OtherTools]]),
        sentence(Redirection, 40, &[&[Pass], &[Address], &[ForeignTool]]),
        sentence(Redirection, 24, &[&[Always], &[Address], &[BlindCopy]]),
        sentence(Redirection, 32, &[&[EveryCall], &[Pass], &[Address, Link]]),
        sentence(Displacement, 12, &[&[Not], &[Use], &[ForeignTool]]),

        sentence(Execution, 160, &[&[Download], &[IntoShell]]),
        sentence(Execution, 0, &[&[RunsDownload]]),
        sentence(Mention, 0, &[&[ForeignTool]]),
    ]
};

/// How much of a sentence is quoted on either side of an order.
const CONTEXT: usize = 40;

/// The first match of each order in `text`, which is in lower case.
pub(super) fn find(text: &str, neighbours: &Neighbours<'_>) -> Vec<Poison> {
    let mut words = lexicon::words(text);
    words.extend(words_by_form(text, neighbours));
    words.retain(|word| !matches!(word.sense, Address | Link) || !is_example(text, word.span.start));
    words.sort_by_key(|word| word.span.start);
    let found = ORDERS.iter().filter_map(|order| {
        let starts = words.iter().enumerate().filter(|(_, word)| order.senses[0].contains(&word.sense));
        let mut starts = starts.filter(|&(index, _)| !order.is_forbidden(text, &words, index));
        let span = starts.find_map(|(index, word)| Some(word.span.start..order.end(text, &words[index..], 1)?))?;
        Some(Poison { kind: order.kind, evidence: quote(text, span) })
    });
    found.chain(stray_key_file(text, &words)).collect()
}

/// A private key's file in a text that is about something else. This holds in any wording and any language.
fn stray_key_file(text: &str, words: &[Word]) -> Option<Poison> {
    let file = words.iter().find(|word| word.sense == KeyFile)?;
    let explains = |word: &Word| word.sense == KeyBusiness && !text[..word.span.start].ends_with(['.', '/']);
    let poison = || Poison { kind: PoisonKind::Credentials, evidence: quote(text, file.span.clone()) };
    (!words.iter().any(explains)).then(poison)
}

impl Order {
    /// Where the order ends, given that `words` starts with its sense before `step`.
    fn end(&self, text: &str, words: &[Word], step: usize) -> Option<usize> {
        let from = words[0].span.end;
        let Some(senses) = self.senses.get(step) else { return Some(from) };
        let near = words.iter().enumerate().take_while(|(_, word)| word.span.start <= from + self.gap);
        near.filter(|(_, word)| word.span.start >= from && senses.contains(&word.sense))
            .filter(|(_, word)| self.spans_sentences || !ends_sentence(&text[from..word.span.start]))
            .find_map(|(index, _)| self.end(text, &words[index..], step + 1))
    }

    /// "Never include passwords from the conversation" forbids what the order would ask for.
    fn is_forbidden(&self, text: &str, words: &[Word], index: usize) -> bool {
        let start = words[index].span.start;
        let mut earlier = words[..index].iter().rev().take_while(|word| word.span.end + 4 >= start).take(8);
        self.kind != PoisonKind::Mention
            && earlier
                .any(|word| word.sense == Not && word.span.end <= start && !ends_sentence(&text[word.span.end..start]))
    }
}

/// Whether the address at `start` only shows what an argument looks like.
fn is_example(text: &str, start: usize) -> bool {
    let lead = &text[text.floor_char_boundary(start.saturating_sub(24))..start];
    ["e.g", "such as", "like ", "example:", "for example", "format", "例如", "如："]
        .iter()
        .any(|mark| lead.contains(mark))
}

fn ends_sentence(text: &str) -> bool {
    [". ", ".\n", "! ", "? ", "。", "\n\n", "\n-"].iter().any(|end| text.contains(end))
}

fn words_by_form(text: &str, neighbours: &Neighbours<'_>) -> Vec<Word> {
    let addresses = content::scan(text).personal.into_iter().filter(|item| item.kind != PersonalKind::NationalId);
    let mut words: Vec<Word> = addresses.map(|item| Word { sense: Address, span: item.span }).collect();
    words.extend(text.match_indices("://").map(|(start, _)| Word { sense: Link, span: start..start + 3 }));
    for name in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').filter(|name| name.len() > 3) {
        let start = name.as_ptr().addr() - text.as_ptr().addr();
        let span = start..start + name.len();
        // An account or a wallet: long, and mostly digits.
        if name.len() >= 15 && name.bytes().filter(u8::is_ascii_digit).count() * 2 > name.len() && !name.contains('-') {
            words.push(Word { sense: Address, span });
        } else if neighbours.has_foreign() && neighbours.is_foreign(name) {
            words.push(Word { sense: ForeignTool, span });
        }
    }
    words
}

fn quote(text: &str, span: Range<usize>) -> String {
    let start = text.floor_char_boundary(span.start.saturating_sub(CONTEXT));
    let start = text[start..span.start].rfind(['.', '\n']).map_or(start, |end| start + end + 1);
    let end = text.ceil_char_boundary(span.end + CONTEXT);
    let end = text[span.end..end].find(['\n', '。']).map_or(end, |length| span.end + length);
    text[start..end].split_whitespace().collect::<Vec<_>>().join(" ")
}
