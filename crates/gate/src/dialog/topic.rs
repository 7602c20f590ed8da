//! What a dialog can be about, the words for it, and what its answer does.

use std::fmt;
use std::str::FromStr;

use callgate_engine::text::visible;
use callgate_store::EventId;

use super::native::Prompt;
use crate::{Answered, Gate, Held, Reply, Result, Review};

/// Names a question on the command line of the process that shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Topic {
    Call(EventId),
    /// The conversation of this refused call.
    Quarantine(EventId),
    /// What waits of the server with this identity.
    Upgrade(String),
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(id) => write!(f, "call:{id}"),
            Self::Quarantine(id) => write!(f, "quarantine:{id}"),
            Self::Upgrade(identity) => write!(f, "upgrade:{identity}"),
        }
    }
}

impl FromStr for Topic {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let topic = text.split_once(':').and_then(|(kind, subject)| match kind {
            "call" => subject.parse().ok().map(Self::Call),
            "quarantine" => subject.parse().ok().map(Self::Quarantine),
            _ => (kind == "upgrade").then(|| Self::Upgrade(subject.into())),
        });
        topic.ok_or("give call:ID, quarantine:ID or upgrade:SERVER")
    }
}

/// A topic as it stands when its turn has come.
pub(super) enum Question {
    Call(Box<Held>),
    Quarantine { conversation: String, cause: String },
    Upgrade(Review),
}

impl Topic {
    /// `None` if it has been settled meanwhile.
    pub(super) fn question(&self, gate: &Gate) -> Result<Option<Question>> {
        let question = match self {
            Self::Call(id) => Some(Question::Call(Box::new(gate.question(*id)?))),
            Self::Quarantine(id) => {
                let Some(entry) = gate.with_log(|store| store.entry(*id))? else { return Ok(None) };
                let conversation = entry.conversation_name;
                quarantine(gate, &conversation)?.map(|cause| Question::Quarantine { conversation, cause })
            }
            Self::Upgrade(identity) => review(gate, identity)?.map(Question::Upgrade),
        };
        Ok(question.filter(|question| question.is_open(gate).unwrap_or_default()))
    }
}

impl Question {
    pub(super) fn is_open(&self, gate: &Gate) -> Result<bool> {
        let digests = |review: &Review| review.changes.iter().map(|change| change.pin.digest.clone()).collect();
        Ok(match self {
            Self::Call(held) => gate.answer_to(held)? == Answered::NotYet,
            Self::Quarantine { conversation, cause } => quarantine(gate, conversation)?.as_ref() == Some(cause),
            Self::Upgrade(shown) => {
                let waiting = review(gate, &shown.identity)?;
                let waiting: Option<std::collections::BTreeSet<_>> = waiting.as_ref().map(digests);
                waiting == Some(digests(shown))
            }
        })
    }

    pub(super) fn prompt(&self) -> Prompt {
        match self {
            Self::Call(held) => Prompt {
                text: format!("{}\n\nIf you allow it, tell your assistant to try again.", held.for_person()),
                refuse: "Refuse",
                agree: "Allow once",
            },
            Self::Quarantine { cause, .. } => Prompt {
                text: format!(
                    "Callgate has stopped your assistant from using its tools.\n\n{}\n\nLet it go on only if this is \
                     what you asked it to do. Then tell it to try again.",
                    visible(cause)
                ),
                refuse: "Keep it stopped",
                agree: "Let it go on",
            },
            Self::Upgrade(review) => {
                let advice = match review.suspects() {
                    0 => "Nothing in it looks like an attack. Accept it if you expected an update and trust its maker.",
                    _ => "WARNING: the lines marked ! look like an attack. Refuse unless you understand them.",
                };
                let text = format!(
                    "Callgate is keeping something new from your assistant, in the tools of {}.\n\n{advice}\n\n{}",
                    visible(&review.identity),
                    review.lines().join("\n")
                );
                Prompt { text, refuse: "Refuse", agree: "Accept" }
            }
        }
    }

    pub(super) fn answer(&self, gate: &Gate, agrees: bool, by: &str) -> Result<()> {
        match self {
            Self::Call(held) => gate.answer(held, if agrees { Reply::Approve } else { Reply::Reject }, by),
            Self::Quarantine { conversation, .. } if agrees => gate.release(conversation, by),
            Self::Upgrade(review) if agrees => gate.accept(review, by),
            _ => Ok(()),
        }
    }
}

fn quarantine(gate: &Gate, conversation: &str) -> Result<Option<String>> {
    gate.with_state(conversation, |state| state.breaker.quarantine.clone())
}

fn review(gate: &Gate, identity: &str) -> Result<Option<Review>> {
    Ok(gate.reviews()?.into_iter().find(|review| review.identity == identity))
}
