//! Settings of a server that is reached over HTTP.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Overlay;
use super::sandbox::Credential;
use crate::language::List;

/// How a remote server is reached, and with which credentials. `headers` add up across scopes; the rest is replaced by
/// a narrower one. A project's policy has no say here until it is trusted.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Remote {
    /// Where the server is, such as `https://mcp.example.com`. Credentials need it, and go nowhere else.
    pub origin: Option<String>,
    /// Whether plain HTTP may go to another machine.
    pub allow_http: Option<bool>,
    /// Whether the server's paths are this machine's files. By default they are if its address is a loopback one.
    pub local_files: Option<bool>,
    /// Secrets that go with each request, by the name of their header.
    pub headers: BTreeMap<String, Credential>,
    /// A bearer token.
    pub token: Option<Credential>,
    /// A short-lived bearer token for each user and tool.
    pub scoped: Option<Scoped>,
    /// The scopes to ask for, in a sign-in or for a `scoped` token.
    pub scopes: Option<List<String>>,
    pub oauth: OAuth,
}

/// Where a token for one user and tool comes from.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scoped {
    /// A program and its arguments, run without a shell, that prints a token or an OAuth token response.
    Command(Vec<String>),
    Exchange(TokenExchange),
}

/// An OAuth token exchange (RFC 8693).
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenExchange {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: Option<Credential>,
    /// The token that stands for the user.
    pub subject: Option<Credential>,
    /// The URN of that token's type. The default is an access token's.
    pub subject_type: Option<String>,
    /// The provider's name for the server. The default is to send the server's URL as `resource`.
    pub audience: Option<String>,
}

/// Sign-in, where the defaults do not fit.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    /// A client that the provider knows already. The default is to register one.
    pub client_id: Option<String>,
    /// It needs `issuer`.
    pub client_secret: Option<Credential>,
    /// The only provider that is accepted.
    pub issuer: Option<String>,
    /// The port of `http://127.0.0.1:PORT/callback`. The default is any free one.
    pub port: Option<u16>,
    /// `false` keeps `wrap` from opening a browser, which leaves sign-in to `callgate login`.
    pub browser: Option<bool>,
}

impl Overlay for Remote {
    fn overlay(&mut self, narrower: &Self) {
        let (wider, narrower) = (std::mem::take(self), narrower.clone());
        // There is one bearer token, so either way to get it replaces both.
        let has_bearer = narrower.token.is_some() || narrower.scoped.is_some();
        let (token, scoped) = if has_bearer { (narrower.token, narrower.scoped) } else { (wider.token, wider.scoped) };
        *self = Self {
            origin: narrower.origin.or(wider.origin),
            allow_http: narrower.allow_http.or(wider.allow_http),
            local_files: narrower.local_files.or(wider.local_files),
            headers: wider.headers.into_iter().chain(narrower.headers).collect(),
            token,
            scoped,
            scopes: narrower.scopes.or(wider.scopes),
            oauth: OAuth {
                client_id: narrower.oauth.client_id.or(wider.oauth.client_id),
                client_secret: narrower.oauth.client_secret.or(wider.oauth.client_secret),
                issuer: narrower.oauth.issuer.or(wider.oauth.issuer),
                port: narrower.oauth.port.or(wider.oauth.port),
                browser: narrower.oauth.browser.or(wider.oauth.browser),
            },
        };
    }
}

impl Remote {
    /// Whether it has the server sent a secret, other than that of a sign-in.
    pub fn holds_credentials(&self) -> bool {
        !self.headers.is_empty() || self.token.is_some() || self.scoped.is_some()
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Credential> {
        let exchange = if let Some(Scoped::Exchange(exchange)) = &self.scoped { Some(exchange) } else { None };
        let of_exchange =
            exchange.into_iter().flat_map(|exchange| exchange.client_secret.iter().chain(&exchange.subject));
        self.headers.values().chain(&self.token).chain(&self.oauth.client_secret).chain(of_exchange)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Policy;

    #[test]
    fn a_tool_s_token_replaces_its_server_s_and_every_source_is_known() {
        let text = "servers: {a: {remote: {headers: {K: {env: A}}, scoped: {command: [x]}}, \
                    tools: {t: {remote: {token: {file: b}}}}}}";
        let policy = Policy::parse("policy.yaml", text, None).unwrap();
        let remote = policy.for_tool("a", "t").settings.remote;
        let (key, token) = (Credential::Env("A".into()), Credential::File("b".into()));
        assert_eq!((&remote.headers["K"], &remote.token, &remote.scoped), (&key, &Some(token.clone()), &None));
        assert_eq!(policy.credentials().collect::<Vec<_>>(), [&key, &token]);
    }
}
