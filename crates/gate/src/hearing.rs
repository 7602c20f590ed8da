//! One call on its way to a recorded decision.

use std::sync::Arc;
use std::time::Instant;

use callgate_engine::circumstances::Circumstances;
use callgate_engine::event::{Answer, Body, Seq};
use callgate_engine::traceparent::Parent;
use callgate_engine::{Call, Charge, Conversation, Decision, Event, Fact, Facts, Finding, Grounds, Need, Outcome};
use callgate_engine::{RecentCall, Workspace, decide};
use callgate_policy::{Tier, Verdict};
use callgate_store::StoreError;

use crate::circumstances::Occasion;
use crate::judge::Docket;
use crate::ledger::{Ledger, Owned};
use crate::overlap::{Position, Unrecorded};
use crate::restore::{Place, Restored};
use crate::ruling::Source;
use crate::server::Tools;
use crate::{Gate, GateError, Held, Permit, Refusal, Request, Result, Ruling, Sighting, Ticket, facts};

/// Two hooks that report the same call without an id are this close together, in milliseconds.
const SAME_MOMENT: i64 = 2000;

pub(crate) struct Hearing<'a> {
    gate: &'a Gate,
    request: Request<'a>,
    tools: Arc<Tools>,
    workspace: Arc<Workspace>,
    given: Vec<Finding>,
    facts: Facts,
    restored: Option<Restored>,
    previewed: bool,
    /// The user's messages, once the embedding model is to compare the call with them.
    requests: Vec<String>,
    /// The call as the judge is to see it.
    docket: Option<Box<Docket>>,
    started: Instant,
    /// The time of the latest decision. Its event bears the same, so that replay meets the same windows and expiries.
    at: i64,
    /// Nothing is recorded.
    pub(crate) dry: bool,
    /// The call has run already, so only what its result needs is worked out.
    pub(crate) ran: bool,
}

pub(crate) enum Progress<T> {
    Concluded(T),
    Waiting(Vec<Need>),
}

impl<T> Progress<T> {
    pub(crate) fn concluded(self) -> Option<T> {
        if let Self::Concluded(conclusion) = self { Some(conclusion) } else { None }
    }
}

/// Acts on a decision while the ledger is still held.
pub(crate) trait Conclude<'a, T>:
    FnMut(&mut Hearing<'a>, &mut Ledger, &Owned, Decision) -> Result<Option<T>>
{
}

impl<'a, T, F: FnMut(&mut Hearing<'a>, &mut Ledger, &Owned, Decision) -> Result<Option<T>>> Conclude<'a, T> for F {}

impl<'a> Hearing<'a> {
    pub(crate) fn new(gate: &'a Gate, request: Request<'a>) -> Self {
        let started = Instant::now();
        let (tools, given) = request.server.tool(gate, request.tool);
        let workspace = request.server.workspace();
        Self {
            gate,
            request,
            tools,
            workspace,
            given,
            facts: Facts::default(),
            restored: None,
            previewed: false,
            requests: Vec::new(),
            docket: None,
            started,
            at: 0,
            dry: false,
            ran: false,
        }
    }

    /// Decides until `conclude` accepts a decision; it declines one that another writer has made stale.
    pub(crate) fn run<T>(&mut self, mut conclude: impl Conclude<'a, T>) -> Result<T> {
        loop {
            match self.run_at_once(&mut conclude)? {
                Progress::Concluded(conclusion) => return Ok(conclusion),
                Progress::Waiting(needs) => self.fetch(needs)?,
            }
        }
    }

    /// As [`run`](Self::run), up to the first fact that can take long to fetch.
    pub(crate) fn run_at_once<T>(&mut self, mut conclude: impl Conclude<'a, T>) -> Result<Progress<T>> {
        let (gate, arguments) = (self.gate, self.request.arguments);
        self.start_over();
        loop {
            let mut ledger = gate.ledger_for(self.request.party)?;
            let conversation = self.place(&mut ledger)?;
            match self.decide(&mut ledger, &conversation)? {
                Outcome::Needs(needs) if needs.iter().any(is_slow) => return Ok(Progress::Waiting(needs)),
                Outcome::Needs(needs) => {
                    drop(ledger);
                    self.fetch(needs)?;
                }
                Outcome::Decided(decision) if self.restored.is_none() && Restored::is_needed(arguments) => {
                    drop(ledger);
                    let restored =
                        gate.restore(gate.key()?, &conversation.user, &self.tools.tool, arguments, &decision.reach);
                    self.given.extend(restored.misplaced.iter().cloned());
                    self.restored = Some(restored);
                }
                Outcome::Decided(decision)
                    if !self.previewed && !self.ran && self.tools.wants_preview(&self.request, &decision, self.dry) =>
                {
                    return Ok(Progress::Waiting(vec![Need::Preview]));
                }
                Outcome::Decided(Decision { record, for_judge: Some(sources), .. }) if !self.ran && !gate.offline => {
                    let state = ledger.find(&conversation.name)?;
                    let requests = state.iter().flat_map(|state| &state.trust.requests).cloned().collect();
                    let (conversation, is_hooked) = (conversation.name, self.request.sighting != Sighting::Inline);
                    self.docket = Some(Box::new(Docket { conversation, record, requests, sources, is_hooked }));
                    return Ok(Progress::Waiting(vec![Need::Judgement]));
                }
                Outcome::Decided(decision) => match conclude(self, &mut ledger, &conversation, decision)? {
                    Some(conclusion) => return Ok(Progress::Concluded(conclusion)),
                    None => self.start_over(),
                },
            }
        }
    }

    /// The time then stands still: a rate's window moves with it, so its spending would be stale as soon as fetched.
    fn start_over(&mut self) {
        self.at = self.gate.now();
        self.facts.forget_spending();
    }

    fn place(&self, ledger: &mut Ledger) -> Result<Owned> {
        let (Request { party, arguments, messages, vouches, .. }, now) = (self.request, self.gate.now());
        let (key, user) = (self.gate.key()?, &party.caller(&self.tools.rulebook).user);
        if self.dry {
            return Ok(Owned { name: party.conversation.unwrap_or(&party.host.key).into(), user: user.clone() });
        }
        let conversation = ledger.place(key, party, user, Some(arguments), now)?;
        ledger.note_messages(key, &conversation, messages, vouches, now)?;
        Ok(conversation)
    }

    fn decide(&mut self, ledger: &mut Ledger, conversation: &Owned) -> Result<Outcome> {
        if !self.ran {
            self.facts.set_background(self.gate.background(ledger, &self.tools, &self.request, self.at)?);
        }
        let Tools { rulebook, tool, tightened, .. } = &*self.tools;
        let (state, standing) = ledger.view(&conversation.name, tool.profile.tier != Tier::ReadInternal)?;
        let grounds = Grounds {
            policy: &rulebook.policy,
            tightening: rulebook.tightening.as_ref().zip(tightened.as_ref()),
            key: self.gate.key()?,
            conversation: &state,
            standing,
            facts: &self.facts,
            given: &self.given,
        };
        let Request { party, arguments, reason, reasoning, confidence, .. } = self.request;
        let (caller, workspace) = (party.caller(rulebook), &self.workspace);
        let outcome =
            decide(grounds, Call { tool, arguments, reason, reasoning, confidence, caller, workspace, at: self.at });
        if matches!(&outcome, Outcome::Needs(needs) if needs.contains(&Need::Similarity)) {
            self.requests = state.trust.requests.iter().cloned().collect();
        }
        Ok(outcome)
    }

    fn fetch(&mut self, needs: Vec<Need>) -> Result<()> {
        for need in needs {
            let fact = match &need {
                Need::Spent(meter) => Fact::Amount(self.gate.with_log(|store| store.spent(meter))?),
                Need::Preview => {
                    let (outcome, findings) = self.tools.preview(self.gate, &self.request, self.dry);
                    self.previewed = true;
                    self.given.extend(findings);
                    let Some(outcome) = outcome else { continue };
                    outcome
                }
                Need::Judgement if let Some(docket) = self.docket.take() => {
                    Fact::Judgement(self.gate.judge_call(&self.tools, *docket)?)
                }
                Need::Addresses(_) if self.gate.offline => Fact::Addresses(Vec::new()),
                _ if self.ran && is_slow(&need) => Fact::Failed("the call has run".into()),
                Need::Similarity => self.gate.similarity(&self.tools.tool, self.request.arguments, &self.requests),
                _ => facts::fetch(&need, &self.workspace),
            };
            self.facts.insert(need, fact);
        }
        Ok(())
    }

    /// Commits the decision. Only a read that may [overlap](Gate::let_reads_overlap) is forwarded before that.
    pub(crate) fn record(
        &mut self,
        ledger: &mut Ledger,
        conversation: &Owned,
        mut decision: Decision,
    ) -> Result<Option<Ruling>> {
        let (now, key) = (self.at, self.gate.key()?);
        let state = ledger.open(conversation, now)?;
        // The other firing may have been recorded since the clock stopped for this one.
        let earlier = self.first_sighting(state, &decision.record.digest, self.gate.now()).cloned();
        let Self { request, tools, workspace, given, .. } = &*self;
        let occasion = Occasion { key, request, tools, workspace, given };
        decision.record.circumstances = occasion.circumstances(&state.scene, &decision.record);
        occasion.keep_exhibits(&ledger.store, &decision.record.circumstances);
        let source = self.source(conversation, &mut decision);
        let Decision { mut record, prints, charges, open_question, .. } = decision;
        let held_alike = |earlier: &RecentCall| earlier.verdict == record.verdict && record.verdict != Verdict::Allow;
        let earlier = earlier.filter(|earlier| earlier.running || held_alike(earlier));
        let verdict = earlier.as_ref().map_or(record.verdict, |earlier| earlier.verdict);
        let charges = if verdict == Verdict::Allow { &charges[..] } else { &[] };
        // A hook's process is about to end, so it queues nothing.
        let may_queue = (record.tier == Tier::ReadInternal || ledger.may_queue_change(&conversation.name))
            && charges.is_empty()
            && source.is_inline;
        if let Sighting::Hook(id) = self.request.sighting {
            record.host_id = id.map(String::from);
        }
        record.traceparent = self.request.traceparent.and_then(Parent::parse).map(|parent| parent.to_string());
        record.micros = self.started.elapsed().as_micros().try_into().unwrap_or(u32::MAX);

        // A call must keep its place if it tells the log of its setting, which is relative to the events before it, or
        // if the policy counts it: another process could take the last of a conversation's budget meanwhile.
        let Circumstances { setting, definition, .. } = &record.circumstances;
        let is_routine =
            record.tier == Tier::ReadInternal && setting.is_none() && definition.is_none() && record.tally.is_empty();
        let event = Arc::new(Event { at: now, body: Body::Call(record), prints });
        let known = earlier.map(|earlier| earlier.seq).or(open_question);
        if let Some(gate) = self.gate.overlapping.get()
            && is_routine
            && verdict == Verdict::Allow
            && may_queue
            && known.is_none()
            && ledger.can_queue(&event)
        {
            let permit = self.permit(source, Position::default());
            ledger.unrecorded = Some(Unrecorded { event, ticket: permit.ticket.clone(), gate: gate.clone() });
            ledger.timer.start();
            return Ok(Some(Ruling::Run(permit)));
        }
        let seq = match known.or_else(|| may_queue.then(|| ledger.enqueue(&conversation.name, [&event]))?) {
            Some(seq) => seq,
            None => {
                self.gate.foreseen(&ledger.store, &conversation.name, &event);
                let Some((_, seq)) = ledger.append(&conversation.name, &event, charges)? else { return Ok(None) };
                seq
            }
        };
        if known.is_none() {
            self.gate.observed(&ledger.store, &conversation.name, seq, &event);
            self.gate.learn_from_call(ledger, &self.tools, conversation, &event);
        }
        Ok(Some(match verdict {
            Verdict::Allow => Ruling::Run(self.permit(source, Position::at(seq))),
            Verdict::Ask => Ruling::Ask(ledger.held(&conversation.name, seq)?),
            Verdict::Challenge | Verdict::Deny | Verdict::Quarantine => {
                Ruling::Refuse(Refusal::Call(ledger.held(&conversation.name, seq)?))
            }
        }))
    }

    fn permit(&mut self, source: Source, position: Position) -> Permit {
        let restored = self.restored.take().and_then(|restored| restored.arguments);
        Permit { restored, ticket: Ticket(Arc::new(Source { call: Some(position), ..source })) }
    }

    /// The record of this same call, if another firing of the hook has made one.
    fn first_sighting<'c>(&self, state: &'c Conversation, digest: &str, now: i64) -> Option<&'c RecentCall> {
        let Sighting::Hook(id) = self.request.sighting else { return None };
        let latest = state.calls.iter().rfind(|call| call.digest == digest)?;
        match (id, latest.host_id.as_deref()) {
            (Some(id), Some(known)) => id == known,
            _ => (0..SAME_MOMENT).contains(&(now - latest.at)),
        }
        .then_some(latest)
    }

    pub(crate) fn resume(
        &mut self,
        ledger: &mut Ledger,
        conversation: &Owned,
        mut decision: Decision,
        prompter: Option<&str>,
    ) -> Result<Option<Ticket>> {
        let now = self.gate.now();
        let state = ledger.open(conversation, now)?;
        // A hook may have rewritten the arguments since, so the host's id counts as well.
        let has_id = |call: &RecentCall| {
            call.host_id.as_deref().is_some_and(|id| self.request.sighting == Sighting::Hook(Some(id)))
        };
        let mut same = state
            .calls
            .iter()
            .rev()
            .filter(|call| call.digest == decision.record.digest || (call.running && has_id(call)));
        let call = same.clone().find(|call| call.running).or_else(|| same.next()).cloned();
        let (seq, repeated) = match call {
            Some(call) if call.running => (Some(call.seq), false),
            Some(call) if let (Verdict::Ask, Some(host)) = (call.verdict, prompter) => {
                (Some(self.record_approved(ledger, conversation, call.seq, &decision, host)?), false)
            }
            Some(call) => (None, call.verdict == Verdict::Allow && now - state.last_at < SAME_MOMENT),
            None => (None, false),
        };
        Ok(Some(Ticket(Arc::new(Source {
            call: seq.map(Position::at),
            repeated,
            ..self.source(conversation, &mut decision)
        }))))
    }

    /// Records the approval that a host's own prompt gave, and the call that it let run.
    fn record_approved(
        &self,
        ledger: &mut Ledger,
        conversation: &Owned,
        question: Seq,
        decision: &Decision,
        host: &str,
    ) -> Result<Seq> {
        let (at, held) = (self.gate.now(), ledger.held(&conversation.name, question)?);
        let by = format!("{} in {host}", conversation.user);
        self.gate.learn_from_person(ledger, &held, None, &by)?;
        let mut record = held.call;
        let answer =
            Event { at, body: Body::Answer(Answer { question, approved: true, by, veto: false }), prints: Vec::new() };
        self.gate.record_observed(ledger, conversation, &answer, &[])?;
        record.approve(question);
        record.circumstances.reported = true;
        let charges: Vec<_> = decision.charges.iter().map(|charge| Charge { limit: None, ..charge.clone() }).collect();
        let event = Event { at, body: Body::Call(record), prints: decision.prints.clone() };
        let (_, seq) = self.gate.record_observed(ledger, conversation, &event, &charges)?;
        self.gate.learn_from_call(ledger, &self.tools, conversation, &event);
        Ok(seq)
    }

    /// Where the call's result will come from.
    fn source(&self, conversation: &Owned, decision: &mut Decision) -> Source {
        Source {
            conversation: conversation.clone(),
            call: None,
            tools: self.tools.clone(),
            origin: std::mem::take(&mut decision.origin),
            places: Place::of(&self.tools.tool.server, std::mem::take(&mut decision.targets), &decision.reach),
            restored: self.restored.iter().flat_map(|restored| restored.secrets.iter().cloned()).collect(),
            reach: std::mem::take(&mut decision.reach),
            is_inline: self.request.sighting == Sighting::Inline,
            repeated: false,
        }
    }
}

fn is_slow(need: &Need) -> bool {
    !matches!(need, Need::RealPath(_) | Need::Spent(_))
}

impl Ledger {
    fn held(&self, conversation: &str, seq: Seq) -> Result<Box<Held>> {
        let id = self.store.find_conversation(conversation)?;
        let entry = id.map(|id| self.store.entry_at(id, seq)).transpose()?.flatten();
        entry.and_then(Held::of).map(Box::new).ok_or(GateError::Log(StoreError::Moved))
    }
}
