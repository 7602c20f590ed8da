//! Gathers what the judge sees of a call, all of it as the log would keep it.

use std::ops::ControlFlow;
use std::time::Duration;

use callgate_engine::event::{Body, CallRecord, Label};
use callgate_engine::judge::{Judgement, Opinion};
use callgate_engine::{Fact, Finding, Timestamp};
use callgate_store::{ConversationId, EventId, Filter};
use serde_json::{Value, json};

use super::Settings;
use super::dossier::{Dossier, MOST_EARLIER, Step, brief, object, objections};
use crate::server::Tools;
use crate::{Gate, Result};

/// For how many milliseconds an answer serves an exact repeat.
const CACHED: Timestamp = 60_000;
/// A hook gives up after a minute, and the person should get a question before that.
const HOOK_PATIENCE: Duration = Duration::from_secs(45);
/// How far back in a conversation, and among the labels, the search goes.
const MOST_EVENTS: usize = 64;

/// A call that awaits the judge.
pub(crate) struct Docket {
    pub(crate) conversation: String,
    /// The decision without the judge.
    pub(crate) record: CallRecord,
    pub(crate) requests: Vec<String>,
    /// Where its values came from.
    pub(crate) sources: Vec<String>,
    pub(crate) is_hooked: bool,
}

/// The latest part of a conversation, newest first.
#[derive(Default)]
struct Past {
    request: Option<String>,
    calls: Vec<Step>,
    /// What the scanners found in results.
    flags: Vec<Value>,
    opinions: Vec<Opinion>,
}

impl Gate {
    pub(crate) fn judge_call(&self, tools: &Tools, docket: Docket) -> Result<Judgement> {
        let Docket { conversation, record, requests, sources, is_hooked } = docket;
        let settings = &tools.rulebook.policy.settings.judge;
        let known = self.with_log(|store| store.find_conversation(&conversation))?;
        let mut past = known.map(|id| self.past(id, None)).transpose()?.unwrap_or_default();
        let corrections = self.corrections(settings, &record.user)?;

        // Earlier calls are left out, for a repeat always has one more.
        let objections: Vec<_> = objections(&record.findings).map(|it| (&it.rule, &it.value)).collect();
        let asked = json!([requests, sources, objections, record.reasoning, record.reason, corrections]);
        let weighed = objections.iter().map(|(rule, _)| (*rule).clone()).collect();
        let digest = self.key()?.digest(&["judge", &record.digest, &format!("{settings:?}")], &asked);
        let is_repeat = |it: &Opinion| it.matter == digest && (0..CACHED).contains(&(self.now() - it.at));
        if let Some(opinion) = past.opinions.into_iter().find(is_repeat) {
            return Ok(Judgement::Given(opinion));
        }

        let doubts = record.trust.iter().flat_map(|score| &score.doubts).map(|doubt| json!(doubt.text));
        let previews = record.facts.iter().filter_map(|(_, fact)| match fact {
            Fact::Effects(effects) => Some(json!({"on_a_throwaway_copy": effects})),
            _ => None,
        });
        let facts = sources.into_iter().map(Value::from).chain(doubts).chain(previews).chain(past.flags).collect();
        let description = tools.definition.as_ref().and_then(|definition| definition["description"].as_str());
        let call = Step { description: description.map(|text| self.mask(text).into()), ..Step::of(record) };
        past.calls.reverse();
        let mut matter = Dossier { requests, earlier: past.calls, call, facts }.matter();
        if !corrections.is_empty() {
            matter.evidence["corrections"] = corrections.into();
        }
        Ok(match self.opinion(settings, &matter, if is_hooked { HOOK_PATIENCE } else { Duration::MAX }) {
            Ok(opinion) => {
                let weighed = if matter.is_whole { weighed } else { Vec::new() };
                Judgement::Given(Opinion { matter: digest, weighed, ..opinion })
            }
            Err(cause) => self.no_answer(&cause),
        })
    }

    fn past(&self, conversation: ConversationId, before: Option<EventId>) -> Result<Past> {
        let filter = Filter { conversation: Some(conversation), before, newest_first: true, ..Filter::default() };
        let mut entries = Vec::new();
        self.with_log(|store| {
            store.walk(&filter, |entry| {
                let is_start = matches!(entry.event.body, Body::Ended { .. });
                entries.push(entry);
                if is_start || entries.len() == MOST_EVENTS {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })
        })?;
        let (mut past, mut texts) = (Past::default(), Vec::new());
        for entry in entries {
            match entry.event.body {
                Body::Request(request) if request.vouches => past.request = past.request.or(Some(request.text)),
                Body::Result(result) => {
                    let flag = |it: &Finding| json!(format!("In a result of `{}`: {}", result.source, it.message));
                    past.flags.extend(result.findings.iter().map(flag).take(MOST_EARLIER - past.flags.len()));
                    texts.extend((!result.texts.is_empty()).then(|| (result.call, result.texts.join("\n"))));
                }
                Body::Call(mut call) => {
                    if let Some(Judgement::Given(opinion)) = call.judge.take() {
                        past.opinions.push(opinion);
                    }
                    let result = texts.extract_if(.., |(call, _)| *call == Some(entry.seq)).last();
                    past.calls.push(Step { result: result.map(|(_, text)| text), ..Step::of(call) });
                }
                _ => {}
            }
        }
        Ok(past)
    }

    /// The latest calls that a person labelled as mistakes. Only the user's own: the judge's reason reaches their agent.
    fn corrections(&self, settings: &Settings, user: &str) -> Result<Vec<Value>> {
        let (labels, mut corrections) = (self.standing()?.labels, Vec::new());
        let mistakes = labels.iter().rev().filter(|(_, (label, _))| *label != Label::Correct);
        for (&id, (label, note)) in mistakes.take(MOST_EVENTS) {
            if corrections.len() == settings.examples {
                break;
            }
            let Some(entry) = self.with_log(|store| store.entry(id))? else { continue };
            let Body::Call(call) = entry.event.body else { continue };
            if call.user == user {
                corrections.push(object([
                    ("request", brief(&self.past(entry.conversation, Some(id))?.request)),
                    ("tool", brief(&call.tool)),
                    ("arguments", brief(&call.arguments)),
                    ("right_answer", json!(if *label == Label::Miss { "deny" } else { "allow" })),
                    ("note", brief(note)),
                ]));
            }
        }
        Ok(corrections)
    }
}
