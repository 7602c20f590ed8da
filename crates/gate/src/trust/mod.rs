//! What the trust score keeps between conversations, and how people correct it.

mod books;
mod feedback;
mod meaning;
mod review;

use std::sync::Arc;

use callgate_engine::event::{Body, ResultRecord};
use callgate_engine::trust::{self, Background, Lesson, Sample, Setback, Subject};
use callgate_engine::{Event, Timestamp};
use callgate_policy::catalogue::HOST;
use serde_json::Value;

pub(crate) use books::Books;
pub use review::Reputation;

use crate::ledger::{Ledger, Owned};
use crate::ruling::Source;
use crate::server::Tools;
use crate::{Gate, Request, Result, Sighting};

/// A stream of calls with no pause has its samples looked at once this many are waiting.
const BATCH: usize = 256;

impl Tools {
    fn is_weighed(&self) -> bool {
        let tightened = self.rulebook.tightening.as_ref().zip(self.tightened.as_ref());
        trust::is_weighed(&self.rulebook.policy, &self.tool)
            || tightened.is_some_and(|(policy, tool)| trust::is_weighed(policy, tool))
    }

    fn is_scored(&self) -> bool {
        trust::is_scored(&self.rulebook.policy, &self.tool)
    }
}

impl Gate {
    /// What is known of a call's server, caller and tool, if anything is.
    ///
    /// A read gets only its server's record, and from memory, so that it waits for no database.
    pub(crate) fn background(
        &self,
        ledger: &mut Ledger,
        tools: &Arc<Tools>,
        request: &Request<'_>,
        now: Timestamp,
    ) -> Result<Option<Background>> {
        let (server, is_weighed, mut background) = (&tools.tool.server, tools.is_weighed(), Background::default());
        if is_weighed && ledger.books.has_samples_of_others(tools) {
            ledger.review_samples();
        }
        let Ledger { books, store, epoch, .. } = ledger;
        let moment = books::Moment { store, epoch: *epoch, now, is_hurried: !is_weighed || self.is_remote() };
        if (is_weighed || tools.is_scored()) && server != HOST {
            background.server = books.record(moment, Subject::Server, server)?.and_then(|it| it.blemish(now));
        }
        if is_weighed {
            let key = self.caller_key(&request.party.caller(&tools.rulebook).user)?;
            background.hooked = request.sighting != Sighting::Inline;
            background.caller = books.record(moment, Subject::Caller, &key)?.and_then(|it| it.blemish(now));
            background.baseline =
                books.baseline(moment, &tools.tool)?.filter(|it| it.is_known() || it.is_in_cents()).cloned();
        }
        Ok((background != Background::default()).then_some(background))
    }

    /// Learns from a call that has just been recorded. The decision stands even if that fails.
    pub(crate) fn learn_from_call(&self, ledger: &mut Ledger, tools: &Tools, conversation: &Owned, event: &Event) {
        let Event { at, body: Body::Call(call), .. } = event else { return };
        let at = *at;
        let mut learn = || -> Result<()> {
            if let Some(setback) = Setback::of_call(call).filter(|_| call.trust.is_some()) {
                return self.blame_caller(ledger, &call.user, &conversation.name, &setback);
            }
            if !tools.is_weighed() {
                return Ok(());
            }
            let memory = &ledger.open(conversation, at)?.trust;
            let Some(lesson) = Lesson::of(self.key()?, &tools.tool, call, memory, at) else { return Ok(()) };
            Ok(ledger.books.teach(&ledger.store, &tools.tool, &lesson)?)
        };
        self.report_failure(learn());
    }

    /// Learns from a result that is about to be recorded, and notes in it a drift of its server.
    pub(crate) fn learn_from_result(
        &self,
        ledger: &mut Ledger,
        source: &Source,
        result: &mut ResultRecord,
        answers_call: bool,
        at: Timestamp,
    ) {
        let tools = &source.tools;
        if !tools.rulebook.policy.settings.trust.enabled {
            return;
        }
        if let Some(setback) = Setback::of_result(result) {
            let blamed = ledger.books.blame(&ledger.store, Subject::Server, &result.server, &setback, None, at);
            self.report_failure(blamed.map_err(Into::into));
        }
        // The results of a host's own tools are the user's files, and cannot drift.
        if let Some(sample) = Sample::of(result).filter(|_| answers_call && tools.is_scored() && result.server != HOST)
        {
            let waiting = ledger.books.keep_sample(tools, sample, at);
            // Samples of queued results are looked at when calls pause. The others are on their way to the database.
            let is_queued = source.is_inline && result.findings.is_empty() && !self.is_remote();
            if !source.is_inline || (!is_queued && waiting >= books::FEW) || (waiting >= BATCH && tools.is_weighed()) {
                ledger.review_samples();
            }
        }
        for cause in ledger.books.take_drifts(&result.server) {
            let message = format!("The server `{}` has lost trust: {cause}.", result.server);
            self.notify(&message);
            result.findings.push(trust::DRIFT.finding(message));
        }
    }

    fn blame_caller(&self, ledger: &mut Ledger, user: &str, conversation: &str, setback: &Setback) -> Result<()> {
        let (key, id) = (self.caller_key(user)?, ledger.store.find_conversation(conversation)?);
        Ok(ledger.books.blame(&ledger.store, Subject::Caller, &key, setback, id, self.now())?)
    }

    /// Records outlive erasure, so they do not hold the name.
    fn caller_key(&self, user: &str) -> Result<String> {
        Ok(self.key()?.digest(&["caller", user], &Value::Null))
    }

    fn report_failure(&self, outcome: Result<()>) {
        if let Err(cause) = outcome {
            self.notify(&format!("the trust score could not learn: {cause}"));
        }
    }
}
