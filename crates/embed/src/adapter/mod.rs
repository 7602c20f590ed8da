//! The steps of a call one by one, for a framework that runs its tools itself.
//!
//! Describe the tools to a [`Server`], pass each [`Call`] to [`Conversation::decide`], run it only with the [`Permit`]
//! that comes back, and give the model only what [`Permit::finish`] has screened. The Python module is built on this.

mod call;
mod keyring;
mod mcp;
mod permit;
mod source;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread;

use callgate_gate::{GateError, Held, Request, Ruling};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Conversation, Question, Refusal};
pub use call::Call;
pub(crate) use keyring::Keyring;
pub use permit::Permit;

/// A named group of tools. Clones are the same server.
#[derive(Clone)]
pub struct Server(Arc<Tools>);

struct Tools {
    core: callgate_gate::Server,
    /// Someone else wrote the definitions, so they are vetted and pinned.
    is_foreign: bool,
    rounds: Mutex<mcp::Rounds>,
}

impl Server {
    pub(crate) fn own(gate: &callgate_gate::Gate, name: &str) -> Self {
        Self(Arc::new(Tools { core: gate.server(name, name, &[]), is_foreign: false, rounds: Mutex::default() }))
    }

    /// Adds a tool as MCP lists it: `name`, `description` and `inputSchema`.
    pub fn define(&self, definition: Value) {
        self.0.core.define([definition]);
    }

    /// Whether it has a tool with this name.
    pub fn lists(&self, tool: &str) -> bool {
        self.0.core.lists(tool)
    }
}

/// The gate's answer to a call.
#[must_use]
pub enum Decision {
    Run(Permit),
    /// Pass the person's answer to [`Question::settle`], and then check again.
    Ask(Question),
    Refuse(Refusal),
}

impl Conversation {
    /// Checks a call, and puts its questions to the gate's approver.
    pub fn decide(&self, server: &Server, call: &Call) -> Result<Permit, Refusal> {
        loop {
            match self.check(server, call) {
                Decision::Run(permit) => return Ok(permit),
                Decision::Refuse(refusal) => return Err(refusal),
                Decision::Ask(question) => {
                    question.settle(self.0.gate.0.callbacks.approver.as_ref().and_then(|ask| ask(&question)))?;
                }
            }
        }
    }

    /// As [`decide`](Self::decide), with any wait on another thread.
    pub async fn decide_async(&self, server: &Server, call: &Call) -> Result<Permit, Refusal> {
        match self.check_at_once(server, call) {
            Some(Decision::Run(permit)) => Ok(permit),
            Some(Decision::Refuse(refusal)) => Err(refusal),
            Some(Decision::Ask(_)) | None => {
                let (conversation, server, call) = (self.clone(), server.clone(), call.clone());
                on_own_thread(move || conversation.decide(&server, &call)).await?
            }
        }
    }

    /// Decides a call and records the decision. It may wait for a name lookup, a judge or a database.
    pub fn check(&self, server: &Server, call: &Call) -> Decision {
        let ruling = self.with_request(server, call, |request| {
            self.continuation(server, call).unwrap_or_else(|| self.decision(server, self.core().check(request)))
        });
        ruling.unwrap_or_else(Decision::Refuse)
    }

    /// As [`check`](Self::check), but gives up instead of waiting, with no decision recorded.
    pub fn check_at_once(&self, server: &Server, call: &Call) -> Option<Decision> {
        if self.waits_for_log() {
            return None;
        }
        let ruling = self.with_request(server, call, |request| {
            self.continuation(server, call).or_else(|| Some(self.decision(server, self.core().check_at_once(request)?)))
        });
        ruling.unwrap_or_else(|refusal| Some(Decision::Refuse(refusal)))
    }

    /// The unanswered question about exactly this call, for a framework that stops to ask and then starts again.
    pub fn open_question(&self, server: &Server, call: &Call) -> Result<Option<Question>, Refusal> {
        let (core, name) = (self.core(), self.name());
        let find = |request: Request<'_>| {
            let digest = core.digest(request)?;
            let unanswered = |state: &callgate_engine::Conversation| {
                state.questions.about(&digest).filter(|question| question.approved.is_none()).map(|it| it.seq)
            };
            let seq = match core.with_state(name, unanswered) {
                Ok(Some(seq)) => seq,
                Ok(None) | Err(GateError::Inapplicable(_)) => return Ok(None),
                Err(cause) => return Err(cause),
            };
            core.with_log(|store| store.find_conversation(name)?.map_or(Ok(None), |id| store.entry_at(id, seq)))
        };
        let entry = self.with_request(server, call, find)?.map_err(|cause| Refusal::failure(cause, false))?;
        Ok(entry.and_then(Held::of).map(|held| self.question(held)))
    }

    /// Leave to screen text that answers no call. `source` says what it is, and `resource` which one.
    pub fn receive(&self, server: &Server, source: &str, resource: &str) -> Result<Permit, Refusal> {
        let ticket = self.party().and_then(|party| self.core().receive(party, &server.0.core, source, resource));
        Ok(Permit::new(self, server, ticket.map_err(|cause| Refusal::failure(cause, false))?, None))
    }

    /// Whether the log is on another machine, so that each step takes a round trip.
    pub fn waits_for_log(&self) -> bool {
        self.core().is_remote()
    }

    /// Runs a step that writes to the log, where it holds up no other task.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        step: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        if self.waits_for_log() { on_own_thread(step).await } else { Ok(step()) }
    }

    fn with_request<T>(&self, server: &Server, call: &Call, act: impl FnOnce(Request<'_>) -> T) -> Result<T, Refusal> {
        let party = self.party().map_err(|cause| Refusal::failure(cause, false))?;
        call.validate(&self.core().policy().settings.limits).map_err(|cause| self.malformed(&cause))?;
        let thought = self.0.thought.lock().clone();
        let messages: Vec<_> = call.messages.iter().map(String::as_str).collect();
        let request = Request {
            reason: call.reason.as_deref(),
            reasoning: call.reasoning.as_deref().or(thought.as_ref().map(|thought| thought.reasoning.as_str())),
            confidence: call.confidence.or(thought.as_ref().and_then(|thought| thought.confidence)),
            messages: &messages,
            vouches: !self.0.setting.with_stranger,
            traceparent: call.traceparent.as_deref(),
            ..Request::new(party, &server.0.core, &call.tool, &call.arguments)
        };
        self.contain(|| act(request))
    }

    /// A fault of ours costs one call, not the application.
    fn contain<T>(&self, step: impl FnOnce() -> T) -> Result<T, Refusal> {
        panic::catch_unwind(AssertUnwindSafe(step)).map_err(|_| {
            // A log in memory would be lost with what was folded from it.
            if self.core().home().is_some() {
                self.core().reload();
            }
            Refusal::unchecked("it met a fault of its own")
        })
    }

    fn decision(&self, server: &Server, ruling: Ruling) -> Decision {
        match ruling {
            Ruling::Run(permit) => {
                Decision::Run(permit.forward(|restored, ticket| Permit::new(self, server, ticket, restored)))
            }
            Ruling::Ask(held) => Decision::Ask(self.question(*held)),
            Ruling::Refuse(refusal) => Decision::Refuse(Refusal::of(refusal, self.core())),
        }
    }

    fn question(&self, held: Held) -> Question {
        Question { gate: self.0.gate.clone(), held: Arc::new(held) }
    }
}

/// A thread and a channel need no particular runtime.
async fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    let builder = thread::Builder::new().stack_size(callgate_proxy::stdio::STACK_BYTES);
    let _ = builder.spawn(move || done.send(work()).is_ok());
    outcome.await.map_err(|_| Refusal::unchecked("the thread that was to decide it failed"))
}
