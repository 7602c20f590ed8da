//! Keeps web pages out: those of other origins, and those whose name was made to point here.

use std::net::IpAddr;

use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::response::{IntoResponse, Response};
use callgate_policy::settings::serve::Serve;

use super::reply::Refusal;
use crate::gateway::Gateway;

/// Returns the request's origin, if that is another site which the policy allows.
pub(crate) fn check(gateway: &Gateway, headers: &HeaderMap) -> Result<Option<HeaderValue>, Refusal> {
    let policy = gateway.gate.policy();
    let public = policy.settings.auth.url.as_ref().map(|url| url.0.as_str());
    let own = Own { serve: &policy.settings.serve, public, is_loopback: gateway.is_loopback };
    let mut hosts = headers.get_all(header::HOST).iter();
    let host = hosts.next().filter(|_| hosts.next().is_none()).and_then(|host| host.to_str().ok());
    let Some(host) = host.filter(|host| own.has_host(host)) else {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "this gateway does not go by that name; see `serve.hosts`"));
    };
    let Some(origin) = headers.get(header::ORIGIN) else { return Ok(None) };
    match origin.to_str().unwrap_or_default() {
        text if own.has_origin(text, host) => Ok(None),
        text if own.serve.origins.iter().any(|it| it.trim_end_matches('/').eq_ignore_ascii_case(text)) => {
            Ok(Some(origin.clone()))
        }
        _ => Err(Refusal::new(StatusCode::FORBIDDEN, "pages of that origin may not call; see `serve.origins`")),
    }
}

struct Own<'a> {
    serve: &'a Serve,
    /// The URL under which callers know the gateway.
    public: Option<&'a str>,
    is_loopback: bool,
}

impl Own<'_> {
    /// Only a name can be made to point here, so an address needs no listing. Ports differ behind any forwarding.
    fn has_host(&self, host: &str) -> bool {
        let name = without_port(host);
        let is_own_address = |address: IpAddr| !self.is_loopback || address.to_canonical().is_loopback();
        let listed = self.serve.hosts.iter().map(String::as_str).chain(self.public.and_then(authority));
        name.trim_matches(['[', ']']).parse().is_ok_and(is_own_address)
            || listed.chain(["localhost"]).any(|known| without_port(known).eq_ignore_ascii_case(name))
    }

    fn has_origin(&self, origin: &str, host: &str) -> bool {
        let own = [host].into_iter().chain(self.public.and_then(authority));
        authority(origin).is_some_and(|theirs| own.into_iter().any(|own| own.eq_ignore_ascii_case(theirs)))
    }
}

fn authority(url: &str) -> Option<&str> {
    url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?.split('/').next()
}

fn without_port(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|it| it.is_ascii_digit())).map_or(host, |(name, _)| name)
}

/// Answers a browser that asks on behalf of an allowed origin.
pub(super) fn preflight(asked: &HeaderMap) -> Response {
    let mut headers = HeaderMap::new();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
    let names = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
    headers.extend(names.map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone())));
    (StatusCode::NO_CONTENT, headers).into_response()
}

/// Cookies are not allowed along, so such a page cannot act as a person who is signed in to the console.
pub(super) fn allow(origin: HeaderValue, headers: &mut HeaderMap) {
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    let exposed = HeaderValue::from_static("mcp-session-id, www-authenticate");
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    headers.append(header::VARY, HeaderValue::from_static("origin"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_names_and_origins_pass() {
        let serve = Serve { hosts: vec!["MCP.example.com".into()], ..Serve::default() };
        let own = Own { serve: &serve, public: Some("https://gw.example.org/"), is_loopback: true };
        for host in
            ["localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]", "[::1]:9", "mcp.example.com:443", "gw.example.org"]
        {
            assert!(own.has_host(host), "{host}");
        }
        for host in ["", "localhost.example.net", "127.0.0.1.example.net", "localhost:1@example.net", "192.0.2.1"] {
            assert!(!own.has_host(host), "{host}");
        }
        assert!(
            own.has_origin("http://localhost:1", "localhost:1") && own.has_origin("https://gw.example.org", "[::1]")
        );
        for origin in ["null", "", "http://localhost:2", "http://localhost:1.example.net", "file://localhost:1"] {
            assert!(!own.has_origin(origin, "localhost:1"), "{origin}");
        }
        assert!(Own { is_loopback: false, ..own }.has_host("192.0.2.1:8808"));
    }
}
