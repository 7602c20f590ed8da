//! The HTTP gateway for teams.
//!
//! `http` reads a request and finds its caller's `peer`, which is a session or a stateless caller. A peer has one relay
//! for each `upstream` that it reaches: either directly, or through `merge`, which puts a `bridge` behind each.

pub mod access;
mod bridge;
#[doc(hidden)]
pub mod fuzzing;
mod gateway;
mod http;
mod json;
mod merge;
mod peer;
mod upstream;
mod visitor;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use callgate_gate::Gate;
use callgate_policy::settings::serve::Tls;
use callgate_proxy::stdio::STACK_BYTES;

use gateway::Gateway;
pub use upstream::Target;

/// What the command line adds to the policy's `serve` settings.
pub struct Options {
    pub listen: SocketAddr,
    /// The one upstream, in place of the policy's.
    pub target: Option<Target>,
    pub tls: Option<Tls>,
}

/// Further pages of the gateway. All are behind its Host and Origin checks.
#[derive(Default)]
pub struct Routes {
    /// For whoever may call `/mcp`.
    pub for_callers: axum::Router,
    /// These authenticate their visitors themselves.
    pub open: axum::Router,
}

impl Routes {
    /// Adds a page for callers. `make` may block.
    #[must_use]
    pub fn with_page(
        self,
        path: &str,
        media_type: &'static str,
        make: impl Fn() -> String + Clone + Send + Sync + 'static,
    ) -> Self {
        let page = move || async move { ([(CONTENT_TYPE, media_type)], tokio::task::block_in_place(make)) };
        Self { for_callers: self.for_callers.route(path, axum::routing::get(page)), ..self }
    }
}

/// Why the gateway cannot start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A gateway whose port is bound.
pub struct Bound {
    runtime: tokio::runtime::Runtime,
    listener: http::Listener,
    gateway: Arc<Gateway>,
}

/// Checks the settings and binds the port. No upstream is contacted before a caller needs it.
pub fn bind(gate: Arc<Gate>, options: Options) -> Result<Bound, Error> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let runtime = runtime.map_err(|cause| Error(format!("cannot start threads: {cause}")))?;
    let inside = runtime.enter();
    let policy = gate.policy();
    let is_loopback = options.listen.ip().to_canonical().is_loopback();
    if !is_loopback && !policy.settings.auth.is_on() {
        return Err(Error(format!(
            "{} can be reached from other machines, so callers must authenticate. Set up `auth` in the policy, or \
             listen on 127.0.0.1",
            options.listen
        )));
    }
    let tls = options.tls.as_ref().or(policy.settings.serve.tls.as_ref());
    if let Some(tls) = tls {
        gate.hide_from_servers(tls.key.as_str().into());
    }
    if !is_loopback && tls.is_none() {
        gate.notify("serving plain HTTP beyond this machine; set `serve.tls` unless a proxy in front provides TLS");
    }
    let upstreams = upstream::Upstream::all(&gate, options.target).map_err(Error)?;
    let listener = http::Listener::bind(options.listen, tls).map_err(Error)?;
    let gateway = Gateway::new(gate, upstreams, listener.origin(), is_loopback);
    drop(inside);
    Ok(Bound { runtime, listener, gateway })
}

impl Bound {
    /// Such as `http://127.0.0.1:8808`.
    pub fn origin(&self) -> &str {
        self.listener.origin()
    }

    pub fn access(&self) -> &Arc<access::Access> {
        &self.gateway.access
    }

    /// Serves until the process is told to stop, and then lets open calls finish.
    pub fn run(self, routes: Routes) {
        let Self { runtime, listener, gateway } = self;
        gateway.start_upkeep();
        let serving = runtime.spawn(listener.serve(gateway.clone(), routes));
        let _ = runtime.block_on(serving);
        runtime.shutdown_background();
        gateway.gate.close();
    }
}
