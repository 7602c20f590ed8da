//! The gateway's HTTP side: which request goes where.

mod body;
pub(crate) mod endpoint;
pub(crate) mod envelope;
mod listener;
pub(crate) mod origins;
mod reply;
mod socket;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use crate::Routes;
use crate::gateway::Gateway;
pub(crate) use envelope::mismatch;
pub(crate) use listener::Listener;

pub(crate) struct Site {
    gateway: Arc<Gateway>,
    pages: TowerToHyperService<Router>,
}

impl Site {
    pub(crate) fn new(gateway: Arc<Gateway>, routes: Routes) -> Self {
        let own = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness));
        let pages = (routes.for_callers.layer(from_fn_with_state(gateway.clone(), only_callers)))
            .merge(own.with_state(gateway.clone()))
            .merge(gateway.access.router())
            .merge(routes.open)
            .fallback((StatusCode::NOT_FOUND, "There is no such page. MCP is served at /mcp.\n"));
        Self { gateway, pages: TowerToHyperService::new(pages) }
    }

    pub(crate) async fn respond(&self, request: Request) -> Response {
        let foreign = match origins::check(&self.gateway, request.headers()) {
            Ok(foreign) => foreign,
            Err(refusal) => return refusal.into_response(),
        };
        let mut response = match request.uri().path().strip_prefix("/mcp") {
            _ if foreign.is_some() && request.method() == "OPTIONS" => origins::preflight(request.headers()),
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                endpoint::respond(&self.gateway, request).await.into_response()
            }
            _ => {
                let request = request.map(|body| Body::from_stream(body::patiently(body, &self.gateway.gate)));
                self.pages.call(request).await.into_response()
            }
        };
        foreign.into_iter().for_each(|origin| origins::allow(origin, response.headers_mut()));
        response
    }
}

async fn only_callers(State(gateway): State<Arc<Gateway>>, request: Request, next: Next) -> Response {
    match gateway.access.authenticate(request.headers()).await {
        Ok(_) => next.run(request).await,
        Err(refusal) => refusal,
    }
}

/// A dead upstream does not count: no other replica could reach it either, and the rest still work.
async fn readiness(State(gateway): State<Arc<Gateway>>) -> (StatusCode, &'static str) {
    if gateway.is_draining() {
        return (StatusCode::SERVICE_UNAVAILABLE, "draining\n");
    }
    match tokio::task::spawn_blocking(move || gateway.gate.with_log(|store| store.last_id())).await {
        Ok(Ok(_)) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the audit log cannot be used\n"),
    }
}
