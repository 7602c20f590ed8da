//! Tool lists and server instructions, which are vetted and pinned before the model reads them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use callgate_protocol::{Edits, Json, reply};
use serde_json::{Map, Value, json};

use super::call::ToolCall;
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
        let shown = self.gate.vet_tools(&self.server, &tools.items().map(Json::to_value).collect::<Vec<_>>());
        edits.retain_items(tools, |index| shown[index]);
        self.watch_pins();
    }

    /// Takes withheld instructions out of an `initialize` or `server/discover` result.
    pub(super) fn vet_instructions(self: &Arc<Self>, result: Json<'_>, edits: &mut Edits) {
        if result.text("instructions").is_some_and(|text| !self.gate.vet_instructions(&self.server, text)) {
            edits.retain_members(result, |key| key != "instructions");
            self.watch_pins();
        }
    }

    /// A client may call a tool that it has not listed on this connection. Its schema and pin still apply.
    pub(super) fn needs_listing(&self, tool: &str) -> bool {
        !self.server.lists(tool) && self.state.lock().listed_at.is_none_or(|at| at.elapsed() > LISTING_LIFE)
    }

    pub(super) fn list_tools_for(self: &Arc<Self>, call: &ToolCall<'_>) {
        if !self.needs_listing(call.tool) {
            return;
        }
        let _one_at_a_time = self.listing.lock();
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
        let deadline = Instant::now() + LISTING_PATIENCE;
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok(page) = self.request(Side::Server, "tools/list", &params).1.recv_timeout(left)
        {
            self.gate.vet_tools(&self.server, page["tools"].as_array().map_or(&[], Vec::as_slice));
            match page.get("nextCursor") {
                Some(cursor @ Value::String(_)) => params["cursor"] = cursor.clone(),
                _ => break,
            }
        }
        self.state.lock().listed_at = Some(Instant::now());
        self.watch_pins();
    }

    /// While anything is withheld, looks for a person's acceptance, and then has the client list again.
    fn watch_pins(self: &Arc<Self>) {
        if !self.server.withholds_any() || std::mem::replace(&mut self.state.lock().watches_pins, true) {
            return;
        }
        self.spawn(|relay| {
            while relay.server.withholds_any() && relay.state.lock().server_gone.is_none() {
                std::thread::sleep(PIN_POLL);
                // A stateless client takes only the notifications that it subscribed to; it lists when its copy expires.
                let has_session = !relay.state.lock().capabilities.is_null();
                if relay.gate.reconsider(&relay.server).unwrap_or_default() && has_session {
                    relay
                        .to_client
                        .send(reply::notification("notifications/tools/list_changed", &json!({})).as_bytes());
                }
            }
            relay.state.lock().watches_pins = false;
        });
    }
}
