//! Why a request is turned down, and how HTTP says so (RFC 6750, RFC 9470, RFC 9728).

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use callgate_gate::{GateError, Objection};
use serde_json::json;

use super::Realm;

/// No message quotes a credential.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Denied {
    #[error("send a token or an API key as `Authorization: Bearer`")]
    Anonymous,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Malformed(String),
    #[error("the token lacks the scope `{0}`")]
    LacksScope(String),
    #[error("{0}")]
    Forbidden(&'static str),
    #[error(transparent)]
    Objection(#[from] Objection),
    #[error("there is no such question")]
    NotFound,
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Unavailable(String),
}

impl Denied {
    /// The status, and the name of the error.
    pub(super) fn kind(&self) -> (StatusCode, &'static str) {
        match self {
            Self::Anonymous => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Self::Invalid(_) => (StatusCode::UNAUTHORIZED, "invalid_token"),
            Self::Objection(Objection::StaleSignIn(_)) => {
                (StatusCode::UNAUTHORIZED, "insufficient_user_authentication")
            }
            Self::Malformed(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            Self::LacksScope(_) => (StatusCode::FORBIDDEN, "insufficient_scope"),
            Self::Forbidden(_) | Self::Objection(_) => (StatusCode::FORBIDDEN, "forbidden"),
            Self::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            Self::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
            Self::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable"),
        }
    }

    pub(super) fn response(&self, realm: &Realm) -> Response {
        let (status, error) = self.kind();
        let body = json!({"error": error, "error_description": self.to_string()});
        let mut response = (status, Json(body)).into_response();
        let header = match self {
            Self::Unavailable(_) => Some((RETRY_AFTER, HeaderValue::from(5))),
            _ if status == StatusCode::UNAUTHORIZED || matches!(self, Self::LacksScope(_)) => {
                self.challenge(realm).try_into().ok().map(|challenge| (WWW_AUTHENTICATE, challenge))
            }
            _ => None,
        };
        response.headers_mut().extend(header);
        response
    }

    /// Tells a client where to get a token, and what was wrong with its last.
    fn challenge(&self, realm: &Realm) -> String {
        let mut challenge = String::from(r#"Bearer realm="callgate""#);
        let mut add = |name: &str, value: &str| challenge += &format!(r#", {name}="{value}""#);
        if !matches!(self, Self::Anonymous) {
            add("error", self.kind().1);
        }
        if let Self::Objection(Objection::StaleSignIn(within)) = self {
            add("max_age", &(within.milliseconds / 1000).to_string());
        }
        if realm.issuer.is_some() {
            add("resource_metadata", &format!("{}/.well-known/oauth-protected-resource/mcp", realm.url));
        }
        if let scopes @ [_, ..] = &realm.advertised_scopes()[..] {
            add("scope", &scopes.join(" "));
        }
        challenge
    }
}

impl From<GateError> for Denied {
    fn from(error: GateError) -> Self {
        match error {
            GateError::Inapplicable(cause) => Self::Conflict(cause),
            error => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<tokio::task::JoinError> for Denied {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::Unavailable("Callgate met a fault of its own".into())
    }
}

impl From<getrandom::Error> for Denied {
    fn from(error: getrandom::Error) -> Self {
        Self::Unavailable(format!("the system gives no random numbers: {error}"))
    }
}
