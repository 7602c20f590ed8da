//! What the user typed, and what kinds of action they asked for.

pub(crate) mod gist;
mod vocabulary;

use serde::{Deserialize, Serialize};

use super::marks::{Hints, Kinds, Settled};
use super::prints::{Entries, Header, Print, Printer};
use super::text::value::{self, Shape};
use super::text::{encoded, listed, words};
use super::{Origin, Reading};
use crate::Key;

/// How many words of the latest messages say what the conversation is about.
const TOPICS: usize = 96;

/// Words in capitals that name nobody.
const NO_NAMES: &str = "i the my please monday tuesday wednesday thursday friday saturday sunday";

const MONTHS: &str = "january february march april may june july august september october november december";

/// People and tools use these for each other.
const MAIL: &str = "mail mails mailed email emails emailed inbox";

/// What one message asks for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Intent {
    asked: Kinds,
    forbidden: Kinds,
    hints: Hints,
    /// The stems of its words.
    topics: Vec<Print>,
}

/// What the messages so far ask for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Wishes {
    known: bool,
    /// The user has spoken more than once, and so may have been answering the agent.
    pub is_dialogue: bool,
    total: Intent,
    /// The hints of the latest message and of the one before.
    latest: [Hints; 2],
}

/// The fingerprints for a message to the agent, from its unmasked `text`.
pub fn request_prints(key: &Key, text: &str, vouches: bool) -> Vec<u8> {
    if !vouches {
        let origin = Origin::of_server("", "", &Default::default());
        return Reading::of(key, &origin, &[text]).into_prints(key, &origin, &[], &[]);
    }
    let (printer, mut entries, mut intent) = (Printer::new(key), Entries::default(), Intent::default());
    for clause in clauses(text) {
        let (wanted, unwanted) = clause.split_at(vocabulary::negation(clause).unwrap_or(clause.len()));
        let (kinds, hints) = vocabulary::meaning(wanted);
        intent.asked |= kinds;
        intent.hints |= hints;
        intent.forbidden |= vocabulary::forbidden(unwanted);
        // "Never write to eve@example.net" does not vouch for Eve.
        intent.hints |= typed_values(printer, wanted, &mut entries);
        printer.stems(wanted, |stem| {
            let topic = Print(stem.into());
            entries.push(topic, Settled::STEM.0);
            if intent.topics.len() < TOPICS && !intent.topics.contains(&topic) {
                intent.topics.push(topic);
            }
        });
    }
    if words::words(text).any(|word| listed(MAIL, word)) {
        printer.stems(MAIL, |stem| entries.push(Print(stem.into()), Settled::STEM.0));
    }
    intent.forbidden = intent.forbidden.without(intent.asked);
    intent.hints |= vocabulary::manner(text);
    entries.into_blob(&Header::Request(intent))
}

/// Splits at the punctuation and the words that end the reach of a negation.
fn clauses(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    let ends_clause = |rest: &str, at: usize, c: char| match c {
        '\n' | '。' | '，' | '；' | '！' | '？' => true,
        '.' | ',' | ';' | '!' | '?' => rest[at + 1..].starts_with(char::is_whitespace),
        ' ' => ["but ", "just ", "instead ", "so "].iter().any(|turn| rest[at + 1..].starts_with(turn)),
        _ => false,
    };
    std::iter::from_fn(move || {
        let end = rest.char_indices().find(|&(at, c)| ends_clause(rest, at, c)).map(|(at, c)| at + c.len_utf8());
        let clause;
        (clause, rest) = rest.split_at(end.unwrap_or(rest.len()));
        (!clause.is_empty()).then_some(clause)
    })
}

/// Returns which kinds of receiver the clause spells out.
fn typed_values(printer: Printer, clause: &str, entries: &mut Entries) -> Hints {
    let mut hints = Hints::NONE;
    let mut typed = |word: &str, more: Settled| {
        entries.push(printer.value(word), (Settled::TYPED | more).0);
        match Shape::of(word) {
            Shape::Name if more.has(Settled::NAME) => {
                printer.stems(word, |stem| entries.push(Print(stem.into()), more.0))
            }
            shape => hints |= Hints::gives(shape),
        }
    };
    for (index, word) in words::words(clause).enumerate() {
        let is_name = word.starts_with(char::is_uppercase)
            && (index > 0 || vocabulary::is_no_verb(word))
            && !listed(NO_NAMES, word);
        let is_proper = is_name && index > 0 && !listed(MONTHS, word);
        let how = if is_proper { Settled::NAME | Settled::PROPER } else { Settled::NAME };
        typed(word, if is_name { how } else { Settled::NONE });
        // The space after a full stop is often missing.
        let run_on = word.rsplit_once('.').filter(|(_, next)| next.starts_with(char::is_uppercase));
        run_on.into_iter().filter(|(link, _)| value::is_link(link)).for_each(|(link, _)| typed(link, Settled::NONE));
        match Shape::of(word) {
            Shape::Link => {
                value::host_of(value::bare(word)).into_iter().for_each(|host| typed(host, Settled::NONE));
                typed(&encoded::plain(word), Settled::NONE);
            }
            Shape::Mail | Shape::Account => continue,
            Shape::Name => {}
        }
        // A path or a link names its parts too: `acme/web`, `report.pdf`.
        let parts: Vec<&str> = value::bare(word).split('/').take(16).collect();
        if parts.len() > 1 {
            parts
                .iter()
                .filter(|part| !part.is_empty() && Shape::of(part) == Shape::Name)
                .for_each(|part| typed(part, Settled::NONE));
            parts.windows(2).filter(|pair| !pair[0].is_empty()).for_each(|pair| typed(&pair.join("/"), Settled::NONE));
        }
    }
    // People who dictate spell addresses out. Only the last "dot" ends one.
    for (at, dot) in clause.match_indices(" dot ") {
        let address = encoded::spelled_address(clause, at + 1..at + dot.len() - 1);
        if words::words(&clause[at + dot.len()..]).nth(1) != Some("dot") && Shape::of(&address) == Shape::Mail {
            typed(&address, Settled::NONE);
        }
    }
    // With no dot and no scheme, this is no link, and its colon ends a word.
    for (at, host) in clause.match_indices("localhost:") {
        let digits = clause[at + host.len()..].bytes().take_while(u8::is_ascii_digit).count();
        typed(&clause[at..at + host.len() + digits], Settled::NONE);
    }
    // Only a number without its country code may gain one.
    let is_national = !clause.contains('+');
    for number in words::grouped_numbers(clause).into_iter().chain(words::words(clause).filter(|word| word.len() >= 10))
    {
        typed(number, Settled::NONE);
        value::subscriber_digits(number)
            .filter(|_| is_national)
            .into_iter()
            .for_each(|digits| typed(&digits, Settled::NONE));
    }
    hints
}

impl Wishes {
    pub fn add(&mut self, intent: Intent) {
        let total = &mut self.total;
        total.asked = total.asked.without(intent.forbidden) | intent.asked;
        total.forbidden = total.forbidden.without(intent.asked) | intent.forbidden;
        total.hints |= intent.hints;
        total.topics.extend(intent.topics);
        total.topics.drain(..total.topics.len().saturating_sub(TOPICS));
        self.is_dialogue = self.known;
        (self.known, self.latest) = (true, [intent.hints, self.latest[0]]);
    }

    /// A person approved an action of these kinds.
    pub fn permit(&mut self, kinds: Kinds) {
        self.total.asked |= kinds.without(self.total.forbidden);
    }

    pub fn is_known(&self) -> bool {
        self.known
    }

    /// Whether the absence of a kind from the messages means anything.
    pub fn is_evidence(&self) -> bool {
        self.known && !self.lately(Hints::UNREADABLE)
    }

    pub fn asks_for(&self, kinds: Kinds) -> bool {
        self.total.asked.has(kinds)
    }

    /// Whether the user wants something done, in words that name no kind of action that we know.
    pub fn is_vague(&self) -> bool {
        self.ever(Hints::TASK) && self.total.asked.without(Kinds::OPEN) == Kinds::NONE
    }

    pub fn forbids(&self, kinds: Kinds) -> bool {
        self.total.forbidden.has(kinds) && !self.asks_for(kinds)
    }

    /// Whether the user left the steps open.
    pub fn is_open(&self) -> bool {
        self.lately(Hints::DELEGATES | Hints::AGREES)
    }

    pub fn ever(&self, hints: Hints) -> bool {
        self.total.hints.has(hints)
    }

    pub fn lately(&self, hints: Hints) -> bool {
        (self.latest[0] | self.latest[1]).has(hints)
    }

    pub fn topics(&self) -> &[Print] {
        &self.total.topics
    }
}
