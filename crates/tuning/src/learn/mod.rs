//! Writes the policy that allows the work in the log, and little else.

mod commands;
mod folders;
mod render;
mod usage;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use callgate_engine::Lifted;
use callgate_engine::event::{Body, Label};
use callgate_gate::Gate;
use callgate_policy::Verdict;
use callgate_policy::language::{NamePattern, fold};
use callgate_store::Filter;
use serde::Serialize;

use crate::labels::alarms;
use crate::replay::{Candidate, Progress, Replay, Report, Retrial, Selection};
use crate::{Result, inapplicable};
use usage::ServerUse;

/// What the conversations of `callgate doctor` start with. Its probes are not the user's work.
pub const SELF_TEST: &str = "callgate-doctor-";

/// Rules that hold a call only because nobody has considered it yet.
const UNCONSIDERED: [&str; 3] = ["policy.default", "policy.unnamed-tool", "policy.irreversible"];

#[derive(Serialize)]
pub struct Learned {
    /// Commented YAML.
    pub policy: String,
    /// The calls that it was learned from.
    pub calls: u64,
    /// Calls that were held, would have been, or were labelled as a miss.
    pub left_out: u64,
    /// The same calls, replayed under it.
    pub check: Report,
}

/// Learns from the calls that `selection` admits. Anything else gets the verdict `otherwise`.
pub fn learn(
    gate: &Gate,
    selection: &Selection,
    otherwise: Verdict,
    mut progress: impl FnMut(Progress),
) -> Result<Learned> {
    let (labels, live) = (gate.standing()?.labels, Candidate::of(gate)?);
    let is_work = |Retrial { id, conversation, recorded, .. }: &Retrial<'_>| {
        let is_excused = |alarm: &callgate_engine::Finding| {
            alarm.lifted == Some(Lifted::Approved) || UNCONSIDERED.contains(&alarm.rule.as_str())
        };
        let is_fine = match labels.get(id) {
            Some((Label::Miss, _)) => false,
            Some((Label::FalseAlarm, _)) => true,
            _ => alarms(recorded).all(is_excused),
        };
        is_fine
            && !conversation.starts_with(SELF_TEST)
            && recorded.verdict == Verdict::Allow
            && [&recorded.server, &recorded.tool].into_iter().all(|name| is_name(name))
    };

    let (mut servers, mut calls, mut left_out) = (BTreeMap::<String, ServerUse>::new(), 0, 0);
    Replay::new(gate, live.clone())?.run(&mut progress, |retrial| {
        if selection.covers(retrial) && is_work(retrial) {
            calls += 1;
            servers.entry(fold(&retrial.recorded.server).into()).or_default().add(retrial);
        } else {
            left_out += u64::from(selection.covers(retrial));
        }
    })?;
    if calls == 0 {
        return inapplicable("the log holds no such calls that ran; do some ordinary work through Callgate first");
    }
    let store = gate.open_log()?;
    let conversation = selection.conversation.as_ref().map(|name| store.find_conversation(name)).transpose()?.flatten();
    let watched =
        Filter { conversation, since: selection.since, containing: Some("\"conduct\":".into()), ..Filter::default() };
    store.walk(&watched, |entry| {
        if let Body::Result(result) = &entry.event.body
            && callgate_engine::strictest(&result.findings) < Verdict::Ask
            && let Some(server) = servers.get_mut(&*fold(&result.server))
        {
            server.watch(&result.conduct);
        }
        ControlFlow::Continue(())
    })?;

    let policy = render::policy(&servers, calls, otherwise);
    let (candidate, mut check) =
        (Candidate { name: "the learned policy".into(), text: policy.clone(), ..live }, Report::new(20));
    Replay::new(gate, candidate)?.run(progress, |retrial| {
        if selection.admits(retrial) && is_work(retrial) {
            check.add(retrial);
        }
    })?;
    Ok(Learned { policy, calls, left_out, check })
}

/// Whether a policy would read `text` as that name alone.
fn is_name(text: &str) -> bool {
    !text.contains(['*', '{']) && NamePattern::try_from(text.to_owned()).is_ok()
}
