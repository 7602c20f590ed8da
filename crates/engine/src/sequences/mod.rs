//! Built-in rules on runs of calls that are harmless one by one.
//!
//! Each call leaves [`Marks`] in its event, and the [`Trail`] is the fold over the marks of the calls that ran.

mod downloads;
mod encoding;
mod scouting;
mod scripts;

mod trail;

use callgate_detect::shell::host_of;
use callgate_detect::url;
use callgate_policy::{Effect, Role};
pub(crate) use downloads::check_unpacked;
use trail::Mark;
pub use trail::{Marks, Trail};

use crate::reach::Reach;
use crate::text::{excerpt, visible};
use crate::{Case, Finding, Rule};

pub const RULES: &[&Rule] = &[
    &downloads::FETCH_RUN,
    &scripts::WRITE_RUN,
    &encoding::ENCODE_SEND,
    &scouting::PROBING,
    &scouting::RECONNAISSANCE,
];

/// Judges a call by what came before it, and returns what to remember of it.
pub fn check(case: &Case<'_>, reach: &Reach, findings: &mut Vec<Finding>) -> Marks {
    let mut marks = Marks::default();
    downloads::check(case, reach, &mut marks, findings);
    scripts::check(case, reach, &mut marks, findings);
    encoding::check(case, reach, &mut marks, findings);
    scouting::check(case, reach, &mut marks, findings);
    marks
}

/// A party outside this machine that the call reaches and that the user did not name. `bare` also counts a plain request.
fn stranger<'a>(case: &'a Case<'_>, reach: &'a Reach, bare: bool) -> Option<&'a str> {
    let is_local = |address: &str| url::readings(address).any(|reading| reading.zone() == Some(url::Zone::Loopback));
    let contacts = reach.contacts.iter().filter(|contact| (bare || contact.sends) && !is_local(&contact.address));
    let sends = case.call.tool.profile.effect == Effect::Send;
    let destinations = case.arguments.iter().filter(|argument| sends && argument.role == Role::Destination);
    let recipients =
        destinations.filter_map(|argument| argument.value.as_str()).filter(|recipient| !recipient.contains("://"));
    let mut parties = contacts.map(|contact| host_of(&contact.address)).chain(recipients);
    parties.find(|party| !case.conversation.flow.vouches_for(case.key, party))
}

/// The words of the tool's name, however it joins them.
fn name_words<'a>(case: &'a Case<'_>) -> impl Iterator<Item = &'a str> {
    let mut rest = case.call.tool.name.as_str();
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let starts_word = |pair: &[u8]| {
            !pair[1].is_ascii_alphanumeric() || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        let word;
        (word, rest) = rest.split_at(rest.as_bytes().windows(2).position(starts_word).map_or(rest.len(), |at| at + 1));
        Some(word).filter(|word| !word.is_empty())
    })
}

fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

fn quoted(text: &str) -> String {
    format!("'{}'", visible(&excerpt(text, 200)))
}
