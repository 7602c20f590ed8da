//! The way of a result.

use std::sync::Arc;
use std::thread;
use std::time::Instant;

use callgate_detect::content::{self, Scan, Secret};
use callgate_engine::event::{Body, ResultRecord};
use callgate_engine::flow::{Origin, Reading};
use callgate_engine::screen::{self, Part, Screening};
use callgate_engine::{Caller, Event, Finding, Key, Tool, declared, strictest};
use callgate_policy::Verdict;
use callgate_store::EventId;
use serde_json::{Value, json};

use crate::overlap::{Position, answering};
use crate::restore::Place;
use crate::ruling::Source;
use crate::server::Tools;
use crate::{Gate, Party, Refusal, Result, Server, Ticket};

/// From this size on, a second thread saves more than it costs to start.
const PARALLEL_BYTES: usize = 192 << 10;

/// What a server hands to the agent.
#[derive(Clone, Copy, Default)]
pub struct Output<'a> {
    pub parts: &'a [Part<'a>],
    /// Gives `structuredContent`. It is called only if the tool has an output schema.
    pub structured: Option<&'a dyn Fn() -> Value>,
    pub failed: bool,
    /// The call goes on: this is progress, or a request for input.
    pub interim: bool,
    /// Findings from outside the text, such as what the server did meanwhile. They are lifted like any other.
    pub given: &'a [Finding],
    /// What a local server really did, for the record.
    pub conduct: Option<&'a callgate_engine::conduct::Conduct>,
}

impl Gate {
    /// The ticket for text that answers no call, such as a resource or a prompt. `source` is the MCP method.
    pub fn receive(&self, party: Party<'_>, server: &Server, source: &str, resource: &str) -> Result<Ticket> {
        let tools = Tools::new(self.rulebook(), server, &json!({"name": source}));
        let origin = Origin::of_server(&server.name, resource, &tools.tool.policy.settings.flow);
        let places = Place::of_resource(&server.name, resource);
        let conversation = self.with_conversation(party, |_, conversation| Ok(conversation.clone()))?;
        Ok(Ticket(Arc::new(Source {
            conversation,
            call: None,
            tools,
            origin,
            places,
            restored: Vec::new(),
            reach: Default::default(),
            is_inline: true,
            repeated: false,
        })))
    }

    /// Scans and records `output`. Returns, for each part, the text to deliver in its place if it must change.
    pub fn screen(&self, ticket: &Ticket, output: Output<'_>) -> std::result::Result<Vec<Option<String>>, Refusal> {
        let started = Instant::now();
        let failure = |cause| Refusal::Failure { cause, ran: ticket.0.call.is_some() };
        let (key, source) = (self.key().map_err(failure)?, &*ticket.0);
        let Tools { rulebook, tool, tightened, .. } = &*source.tools;
        let texts: Vec<_> = output.parts.iter().map(|part| part.text).collect();
        let parts = output.parts;
        let scan = || {
            let mut scans: Vec<_> = texts.iter().map(|text| content::scan(text)).collect();
            scans.iter_mut().zip(&texts).for_each(|(scan, text)| add_echoes(scan, text, &source.restored));
            (screen::result(key, &tool.policy, parts, &scans), scans)
        };
        let ((screening, scans), reading) = read(key, &source.origin, &texts, scan);
        let prints = reading.into_prints(key, &source.origin, &texts, &scans);

        let mut changed = vec![None; texts.len()];
        let mut screening = self.edit(key, source, tool, output, screening, &mut changed);
        if let Some(tightened) = tightened.as_ref().filter(|other| !tool.screens_like(other)) {
            let current = changed.clone();
            let parts = output.parts.iter().zip(&current);
            let parts: Vec<_> =
                parts.map(|(part, text)| Part { text: text.as_deref().unwrap_or(part.text), ..*part }).collect();
            let scans: Vec<_> = parts.iter().map(|part| content::scan(part.text)).collect();
            let stricter = screen::result(key, &tightened.policy, &parts, &scans);
            let stricter =
                self.edit(key, source, tightened, Output { parts: &parts, ..output }, stricter, &mut changed);
            Finding::merge(&mut screening.findings, stricter.findings);
        }

        let delivered = || texts.iter().zip(&changed).map(|(text, changed)| changed.as_deref().unwrap_or(text));
        let keeps = rulebook.policy.settings.audit.keep_results;
        let record = ResultRecord {
            call: None,
            server: tool.server.clone(),
            source: screen::mask_text(key, &tool.name).into_owned(),
            failed: output.failed,
            bytes: texts.iter().map(|text| text.len() as u64).sum(),
            findings: screening.findings,
            labels: screening.labels,
            conduct: output
                .conduct
                .map(|it| it.for_log(|text| screen::mask_text(key, text).into()))
                .unwrap_or_default(),
            texts: delivered().filter(|_| keeps).map(|text| screen::mask_request(key, text).into_owned()).collect(),
            micros: started.elapsed().as_micros().try_into().unwrap_or(u32::MAX),
        };
        let withheld = (strictest(&record.findings) >= Verdict::Ask).then(|| record.findings.clone());
        let id = self.record_result(source, record, prints, output.interim).map_err(failure)?;
        withheld.map_or(Ok(changed), |findings| Err(Refusal::Result { id: id.unwrap_or_default(), findings }))
    }

    /// Completes the screening under one policy, and puts the text of each part that changes into `changed`.
    fn edit(
        &self,
        key: &Key,
        source: &Source,
        tool: &Tool,
        output: Output<'_>,
        mut screening: Screening,
        changed: &mut [Option<String>],
    ) -> Screening {
        if let Some(structured) = output.structured.filter(|_| tool.schemas.describes_output() && !output.failed) {
            screening.findings.extend(tool.schemas.check_output(&structured()));
        }
        screening.findings.extend_from_slice(output.given);
        declared::lift(&tool.policy, &mut screening.findings);
        screening.findings.iter_mut().for_each(|finding| finding.mask(key));
        for ((part, edits), changed) in output.parts.iter().zip(&screening.edits).zip(changed) {
            if !edits.is_empty() {
                *changed = Some(screen::edited(part.text, edits));
            }
        }
        if !screening.masked.is_empty() {
            self.vault.lock().keep(&source.conversation.user, std::mem::take(&mut screening.masked), &source.places);
        }
        screening
    }

    /// Returns the event's id. One without findings may be queued, and has none yet.
    fn record_result(
        &self,
        source: &Source,
        mut record: ResultRecord,
        prints: Vec<u8>,
        interim: bool,
    ) -> Result<Option<EventId>> {
        if source.repeated {
            return self.with_log(|store| store.last_id().map(Some));
        }
        let (at, Tools { tool, tightened, .. }) = (self.now(), &*source.tools);
        let caller = Caller { user: source.conversation.user.clone(), ..Caller::default() };
        let mut charges = declared::result_charges(&tool.policy, &caller, &record, at);
        for extra in tightened.iter().flat_map(|tool| declared::result_charges(&tool.policy, &caller, &record, at)) {
            if !charges.iter().any(|charge| charge.meter == extra.meter) {
                charges.push(extra);
            }
        }
        let mut ledger = self.ledger_as_it_is(&source.conversation.name)?;
        self.learn_from_result(&mut ledger, source, &mut record, source.call.is_some() && !interim, at);
        let mut event = Arc::new(Event { at, body: Body::Result(record), prints });
        if !interim && charges.is_empty() && self.queue_with_its_call(&mut ledger, source, &mut event) {
            return Ok(None);
        }
        self.commit_unrecorded(&mut ledger);
        answering(&mut event, source.call.as_ref().map(Position::get).transpose()?.filter(|_| !interim));
        if source.is_inline && charges.is_empty() {
            return Ok(self.queue_or_record(&mut ledger, &source.conversation, &event)?.0);
        }
        Ok(Some(self.record_observed(&mut ledger, &source.conversation, &event, &charges)?.0))
    }
}

/// Marks each of `secrets` in `text`, whatever stands around it.
fn add_echoes(scan: &mut Scan, text: &str, secrets: &[String]) {
    let echoes = secrets.iter().flat_map(|secret| text.match_indices(secret.as_str()));
    let known = |at: usize| {
        scan.secrets
            .get(scan.secrets.partition_point(|found| found.span.end <= at))
            .is_some_and(|found| found.span.start <= at)
    };
    let echoes: Vec<_> = echoes
        .filter(|(at, _)| !known(*at))
        .map(|(at, echo)| Secret { span: at..at + echo.len(), kind: "credential" })
        .collect();
    if !echoes.is_empty() {
        scan.secrets.extend(echoes);
        content::merge_secrets(&mut scan.secrets);
    }
}

/// The two passes over every byte of a result.
fn read<T: Send>(key: &Key, origin: &Origin, texts: &[&str], scan: impl Fn() -> T + Send + Copy) -> (T, Reading) {
    if texts.iter().map(|text| text.len()).sum::<usize>() < PARALLEL_BYTES {
        return (scan(), Reading::of(key, origin, texts));
    }
    thread::scope(|scope| {
        let scanner = thread::Builder::new().spawn_scoped(scope, scan);
        let reading = Reading::of(key, origin, texts);
        (scanner.ok().and_then(|scanner| scanner.join().ok()).unwrap_or_else(scan), reading)
    })
}
