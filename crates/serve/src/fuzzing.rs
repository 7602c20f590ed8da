//! What the crate `fuzz` drives, with no socket in between. All of it needs a Tokio runtime to have been entered.

use std::sync::{Arc, Weak};

use axum::Router;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::Response;
use callgate_gate::Gate;
use callgate_policy::Policy;
use callgate_policy::settings::auth::Claims;
use callgate_protocol::Json;
use callgate_proxy::{Inlet, Outlet};
use callgate_upstream::Http;
use serde_json::Value;

use crate::Routes;
use crate::access::{Identity, credential};
use crate::bridge::Bridge;
use crate::gateway::Gateway;
use crate::http::{Site, endpoint, envelope, origins};
use crate::upstream::Upstream;
pub use crate::upstream::{Process, Program};

/// A whole gateway, at `http://localhost`.
pub struct InMemory {
    gateway: Arc<Gateway>,
    site: Site,
}

impl InMemory {
    /// Each of the `upstreams` has a name, and says whether it is shared. Only approvers get to the `console`.
    pub fn new(gate: &Arc<Gate>, upstreams: Vec<(&str, Program, bool)>, console: Option<Router>) -> Self {
        let local =
            |(name, program, is_shared)| Upstream::local(gate, gate.server(name, name, &[]), program, is_shared);
        let gateway = Gateway::new(gate.clone(), upstreams.into_iter().map(local).collect(), "http://localhost", true);
        let open = console.map(|console| gateway.access.guard_console(console)).unwrap_or_default();
        Self { site: Site::new(gateway.clone(), Routes { open, ..Routes::default() }), gateway }
    }

    pub async fn respond(&self, request: Request) -> Response {
        self.site.respond(request).await
    }

    /// What it reaches the issuer with.
    pub fn http(&self) -> &Http {
        &self.gateway.access.http
    }

    /// What a running gateway does every second.
    pub fn tend(&self) {
        self.gateway.tend();
    }

    pub async fn close(&self) {
        self.gateway.close().await;
    }
}

/// Whom a verified token with these `claims` stands for.
pub fn holder(names: &Claims, claims: &Value) -> Option<Identity> {
    Identity::of_token(&Policy::default(), names, "", claims).ok()
}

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
