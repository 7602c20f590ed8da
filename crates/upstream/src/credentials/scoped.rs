//! Short-lived tokens for one user and one tool.

use callgate_policy::settings::remote::{Remote, Scoped, TokenExchange};
use callgate_policy::settings::sandbox::Credential;
use serde_json::json;
use url::Url;

use super::fetch;
use crate::oauth::{Client, Token};
use crate::{Result, Upstream, User, address};

const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
/// How long a token that does not state its life is used, in seconds.
const USUAL_LIFE: u64 = 60;

impl Upstream {
    pub(super) fn scoped_token(
        &self,
        scoped: &Scoped,
        settings: &Remote,
        user: &User,
        tool: Option<&str>,
    ) -> Result<Token> {
        let scopes = settings.scopes.as_deref().unwrap_or_default().join(" ");
        let resource = crate::oauth::resource(&self.address.url);
        // As variables, not arguments: a tool's name is the server's text, and must never be read as an option.
        let variables = [
            ("CALLGATE_SERVER", self.name.as_str()),
            ("CALLGATE_RESOURCE", &resource),
            ("CALLGATE_USER", &user.name),
            ("CALLGATE_TOOL", tool.unwrap_or_default()),
            ("CALLGATE_SCOPES", &scopes),
        ];
        let answer = match scoped {
            Scoped::Command(words) => {
                let printed = fetch(&Credential::Command(words.clone()), "`remote.scoped`", &variables)?;
                match printed.trim() {
                    object if object.starts_with('{') => serde_json::from_str(object).unwrap_or_default(),
                    token => json!({"access_token": token}),
                }
            }
            Scoped::Exchange(exchange) => {
                let subject = match &exchange.subject {
                    Some(source) => fetch(source, "`remote.scoped.exchange.subject`", &variables)?,
                    None => user.token.clone().ok_or("the token exchange has no `subject`, and the caller no token")?,
                };
                let form = [
                    ("grant_type", TOKEN_EXCHANGE),
                    ("subject_token", &subject),
                    ("subject_token_type", exchange.subject_type.as_deref().unwrap_or(ACCESS_TOKEN)),
                    ("requested_token_type", ACCESS_TOKEN),
                    ("scope", &scopes),
                    exchange.audience.as_deref().map_or(("resource", &resource), |audience| ("audience", audience)),
                ];
                let answer = self.exchange(exchange, &form);
                answer.map_err(|cause| format!("the token exchange failed: {cause}"))?
            }
        };
        let token = Token::read(&answer, Some(USUAL_LIFE))?;
        if user.token.as_ref() == Some(&token.access) {
            return Err("`remote.scoped` gave back the caller's own token, which is never passed on".into());
        }
        Ok(token)
    }

    fn exchange(&self, exchange: &TokenExchange, form: &[(&str, &str)]) -> Result<serde_json::Value> {
        let endpoint = Url::parse(&exchange.token_url).ok().filter(|url| !address::is_exposed(url));
        let endpoint = endpoint.ok_or("its `token_url` must be an https URL, or one of this machine")?;
        let secret = exchange.client_secret.as_ref().map(|source| fetch(source, "its `client_secret`", &[]));
        let client = Client { id: exchange.client_id.clone(), secret: secret.transpose()?, posts_secret: false };
        Ok(client.ask(&self.http, endpoint.as_str(), form)??)
    }
}
