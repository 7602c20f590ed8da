//! What the crate `fuzz` drives, with no socket in between. All of it needs a Tokio runtime to have been entered.

use std::sync::{Arc, Weak};

use axum::http::HeaderMap;
use callgate_gate::Gate;
use callgate_protocol::Json;
use callgate_proxy::{Inlet, Outlet};
use serde_json::Value;

use crate::access::credential;
use crate::bridge::Bridge;
use crate::gateway::Gateway;
use crate::http::{endpoint, envelope, origins};

/// A bridge between the generations. The client's lines go into its outlet, and the server's into its inlet.
pub fn bridge(
    gate: Arc<Gate>,
    is_session: bool,
    client: Weak<dyn Inlet>,
    server: Arc<dyn Outlet>,
) -> Arc<impl Outlet + Inlet> {
    let bridge = Bridge::new(gate, is_session, client);
    bridge.lead_to(server);
    bridge
}

/// Passes `headers` to everything that reads them without a body. Returns whether their host and origin are let in.
pub fn read_headers(gate: Arc<Gate>, headers: &HeaderMap) -> bool {
    let gateway = Gateway::new(gate, Vec::new(), "http://localhost", true);
    let _ = (credential::in_headers(headers), endpoint::accepts(headers, &["application/json"]));
    gateway.access.cookie_in(headers, "session");
    origins::check(&gateway, headers).is_ok()
}

/// Whether `headers` repeat what they must of a stateless call of a tool with this input `schema`.
pub fn headers_agree(headers: &HeaderMap, schema: &Value, params: Json<'_>) -> bool {
    envelope::check(headers, "tools/call", Some(params)).is_ok()
        && envelope::mismatch(headers, schema, params.get("arguments")).is_none()
}
