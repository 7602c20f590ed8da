//! Takes the calls and results that a hook reports through the gate.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use callgate_engine::event::Body;
use callgate_engine::screen::{self, Part};
use callgate_gate::{Gate, Party, Refusal, Request, Ruling, Server, Sighting};
use callgate_hosts::hook::{Answer, Dialect, Hook, Output, Provider, ToolUse};
use callgate_policy::Verdict;
use callgate_policy::catalogue::HOST;
use callgate_store::Filter;
use serde_json::Value;

/// Stands for a server that neither the payload nor the log names.
const UNNAMED: &str = "mcp";
/// How many events back a result's call is looked for.
const LOOK_BACK: usize = 256;

pub struct Tools<'a> {
    pub gate: &'a Gate,
    pub party: Party<'a>,
    pub hook: &'a Hook,
    pub roots: &'a [PathBuf],
}

impl Tools<'_> {
    pub fn before(&self, call: &ToolUse) -> Result<Answer> {
        if self.is_wrapped(&call.provider, &call.tool)? {
            self.gate.announce(self.party, &call.arguments)?;
            return Ok(Answer::NoObjection);
        }
        let server = self.server(&call.provider);
        // A yes at the host's prompt would write a placeholder over its secret. After an approval, the call comes back here.
        let can_ask = || self.hook.can_ask && screen::placeholders(&call.arguments.to_string()).next().is_none();
        Ok(match self.gate.check(self.request(&server, call)) {
            Ruling::Run(permit) => permit.forward(|restored, ticket| {
                if restored.is_some() && !self.hook.can_rewrite() {
                    // The reply is a refusal, so no result will end this call's record.
                    let _ = self.gate.screen(&ticket, callgate_gate::Output { failed: true, ..Default::default() });
                }
                restored.map_or(Answer::NoObjection, Answer::Rewrite)
            }),
            // A host that runs unattended gives the question to its agent as a refusal.
            Ruling::Ask(held) if can_ask() && !held.needs_approver() => Answer::Ask(format!(
                "{}\n\nWithout a prompt, the user can allow it with `callgate approve {}`.",
                held.for_person(),
                held.id
            )),
            Ruling::Ask(held) => Answer::Refuse(self.gate.ask_in_dialog(&held)),
            // A reason could not be taken out of the call again without allowing it, so a person stands in for one.
            Ruling::Refuse(Refusal::Call(held)) if held.call.verdict == Verdict::Challenge => match can_ask() {
                true => Answer::Ask(held.for_person()),
                false => Answer::Refuse(format!(
                    "Callgate refused this call: its policy wants a reason for it, which a hook cannot take. Your user \
                     can see why with `callgate explain {}`.",
                    held.id
                )),
            },
            Ruling::Refuse(refusal) => Answer::Refuse(self.gate.refuse_with_dialog(&refusal)),
        })
    }

    pub fn after(&self, call: &ToolUse, mut output: Output) -> Result<Answer> {
        let provider = match &call.provider {
            Provider::Unnamed => self.last_server_of(&call.tool)?.map_or(Provider::Unnamed, Provider::Server),
            provider => provider.clone(),
        };
        if self.is_wrapped(&provider, &call.tool)? {
            return Ok(Answer::NoObjection);
        }
        let server = self.server(&provider);
        let ticket = self
            .gate
            .resume(self.request(&server, call), self.hook.implies_approval().then_some(self.hook.dialect.id()))?;

        let failed = output.failed;
        let pieces = output.pieces(&provider);
        let texts: Vec<Cow<'_, str>> =
            pieces.iter().map(|piece| piece.as_str().map_or_else(|| piece.to_string().into(), Cow::from)).collect();
        let parts: Vec<_> =
            pieces.iter().zip(&texts).map(|(piece, text)| Part { text, json: !piece.is_string() }).collect();
        let changes =
            match self.gate.screen(&ticket, callgate_gate::Output { parts: &parts, failed, ..Default::default() }) {
                Ok(changes) if changes.iter().all(Option::is_none) => return Ok(Answer::NoObjection),
                Ok(changes) => changes,
                Err(refusal) => return Ok(Answer::Refuse(refusal.for_agent())),
            };
        for (piece, text) in pieces.into_iter().zip(changes) {
            let Some(text) = text else { continue };
            *piece = if piece.is_string() { Value::String(text) } else { serde_json::from_str(&text)? };
        }
        Ok(Answer::Replace(output.value))
    }

    /// Whether a `wrap` under the same host sees this call too. It knows the tool's schema, so it alone decides.
    fn is_wrapped(&self, provider: &Provider, tool: &str) -> Result<bool> {
        let Provider::Server(spelled) = provider else { return Ok(false) };
        let (dialect, mut wrapped) = (self.hook.dialect, self.gate.wrapped_servers(self.party.host)?);
        wrapped
            .retain(|it| dialect.spells(&it.server, spelled) && callgate_sandbox::host::is_running(it.pid, it.started));
        // `a_b` may stand for another server than ours. Copilot's names do not even show where the server's ends.
        let is_certain = dialect != Dialect::Copilot && !spelled.contains('_');
        let offers = |server| -> Result<bool> {
            Ok(self.gate.with_log(|store| store.accepted_tools(server))?.iter().any(|name| dialect.spells(name, tool)))
        };
        for candidate in &wrapped {
            if is_certain || offers(&candidate.server)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Cursor names a server before its call but not after it.
    fn last_server_of(&self, tool: &str) -> Result<Option<String>> {
        let (mut server, mut seen) = (None, 0);
        self.gate.with_log(|store| {
            let conversation = store.find_conversation(self.party.conversation.unwrap_or(&self.party.host.key))?;
            store.walk(&Filter { conversation, newest_first: true, ..Filter::default() }, |entry| {
                seen += 1;
                match entry.event.body {
                    Body::Call(call) if call.tool == tool && call.server != HOST => server = Some(call.server),
                    _ if seen < LOOK_BACK => return ControlFlow::Continue(()),
                    _ => {}
                }
                ControlFlow::Break(())
            })
        })?;
        Ok(server)
    }

    fn server(&self, provider: &Provider) -> Server {
        let name = match provider {
            Provider::Host => HOST,
            // No server may borrow the standing of the host's own tools.
            Provider::Server(name) if name != HOST => name,
            Provider::Server(_) | Provider::Unnamed => UNNAMED,
        };
        let server = self.gate.server(name, name, self.roots);
        server.preview_with(callgate_proxy::watch::preview_host_commands());
        self.hook.directory.iter().for_each(|directory| server.set_directory(Path::new(directory)));
        server
    }

    fn request<'r>(&'r self, server: &'r Server, call: &'r ToolUse) -> Request<'r> {
        Request {
            sighting: Sighting::Hook(call.id.as_deref()),
            reasoning: call.reasoning.as_deref(),
            ..Request::new(self.party, server, &call.tool, &call.arguments)
        }
    }
}
