//! Tool lists and server instructions, which are vetted and pinned before the model reads them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use callgate_protocol::{Edits, Json, reply};
use serde_json::{Map, json};

use super::tool_call::ToolCall;
use super::{Relay, Side};

/// A server that takes longer to list its tools has the call decided by the tool's name alone.
const LISTING_PATIENCE: Duration = Duration::from_secs(10);
/// Calls to names that the server does not have cause at most one listing in this time.
const LISTING_LIFE: Duration = Duration::from_secs(5);
const PIN_POLL: Duration = Duration::from_millis(500);

impl Relay {
    /// Takes withheld tools out of a `tools/list` result.
    pub(super) fn vet_tools(self: &Arc<Self>, result: Json<'_>, edits: &mut Edits) {
        let Some(tools) = result.get("tools") else { return };
        self.vet_version();
        let shown = self.gate.vet_tools(&self.server, &tools.items().map(Json::to_value).collect::<Vec<_>>());
        edits.retain_items(tools, |index| shown[index]);
        if result.text("nextCursor").is_none() {
            self.state.lock().listed_at = Some(Instant::now());
        }
        self.watch_pins();
    }

    /// Takes withheld instructions out of an `initialize` or `server/discover` result.
    pub(super) fn vet_instructions(self: &Arc<Self>, result: Json<'_>, edits: &mut Edits) {
        let Some(text) = result.text("instructions") else { return };
        self.vet_version();
        if !self.gate.vet_instructions(&self.server, text) {
            edits.retain_members(result, |key| key != "instructions");
            self.watch_pins();
        }
    }

    /// Pins the version that runs, before the server's first words are passed on. Later the disk may hold another.
    fn vet_version(&self) {
        if !self.server.lists_any()
            && let Some(version) = crate::identity::running_version(&self.server)
        {
            // A log that is down refuses every call, with the cause.
            let _ = self.gate.vet_launch(&self.server, &self.gate.mask(&version));
        }
    }

    /// A client may call a tool that it has not listed, or not since the list changed. Its schema and pin still apply.
    pub(super) fn needs_listing(&self, tool: &str) -> bool {
        let listed_at = self.state.lock().listed_at;
        listed_at.is_none_or(|at| !self.server.lists(tool) && at.elapsed() > LISTING_LIFE)
    }

    pub(super) fn list_tools_for(self: &Arc<Self>, call: &ToolCall<'_>) {
        if !self.needs_listing(call.tool) {
            return;
        }
        let meta = call
            .meta
            .into_iter()
            .flat_map(Json::members)
            .filter(|(key, _)| key.starts_with("io.modelcontextprotocol/"));
        let meta: Map<_, _> = meta.map(|(key, value)| (key.into(), value.to_value())).collect();
        let mut params = if meta.is_empty() { json!({}) } else { json!({"_meta": meta}) };
        let (deadline, mut cursors) = (Instant::now() + LISTING_PATIENCE, HashSet::new());
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok(page) = self.request(Side::Server, "tools/list", &params).1.recv_timeout(left)
        {
            self.vet_version();
            self.gate.vet_tools(&self.server, page["tools"].as_array().map_or(&[], Vec::as_slice));
            match page["nextCursor"].as_str() {
                Some(cursor) if cursors.insert(cursor.to_owned()) => params["cursor"] = cursor.into(),
                _ => break,
            }
        }
        // A server does not escape its version's pin by listing nothing.
        self.vet_version();
        self.state.lock().listed_at = Some(Instant::now());
        self.watch_pins();
    }

    /// While anything is withheld, looks for a person's acceptance, and then has the client list again.
    ///
    /// No form can ask this, since it belongs to no call, so it is a dialog's to ask under any host.
    fn watch_pins(self: &Arc<Self>) {
        if !self.server.withholds_any() || std::mem::replace(&mut self.state.lock().watches_pins, true) {
            return;
        }
        self.spawn(|relay| {
            while relay.goes_on_watching() {
                std::thread::sleep(PIN_POLL);
                // A call to a withheld tool may have been the first to learn of the acceptance.
                let is_let_in =
                    relay.gate.reconsider(&relay.server).unwrap_or_default() || !relay.server.withholds_any();
                // A stateless client takes only the notifications that it subscribed to; it lists when its copy expires.
                if is_let_in && !relay.state.lock().capabilities.is_null() {
                    let changed = reply::notification("notifications/tools/list_changed", &json!({}));
                    relay.to_client.send(changed.as_bytes());
                }
                if relay.server.withholds_any() {
                    relay.gate.review_in_dialog(&relay.server);
                }
            }
        });
    }

    /// Decided under the lock, so that what is withheld just as the watch ends starts another.
    fn goes_on_watching(&self) -> bool {
        let mut state = self.state.lock();
        state.watches_pins = self.server.withholds_any() && state.server_gone.is_none();
        state.watches_pins
    }
}
