//! Asks a provider for tokens.

use std::time::{SystemTime, UNIX_EPOCH};

use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use url::form_urlencoded::byte_serialize;

use crate::http::Http;
use crate::{Error, Result};

/// A token is replaced up to this many seconds early, so that it does not expire on its way.
const MARGIN: u64 = 30;

#[derive(Serialize, Deserialize)]
pub(crate) struct Token {
    pub(crate) access: String,
    /// In seconds since 1970.
    pub(crate) renew_at: Option<u64>,
}

/// Callgate, as a provider knows it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Client {
    pub(crate) id: String,
    pub(crate) secret: Option<String>,
    /// The secret goes in the form, not in the `Authorization` header.
    pub(crate) posts_secret: bool,
}

/// A provider's no. Only its code is kept: a description is free text, and may repeat what was sent.
#[derive(Debug, thiserror::Error)]
#[error("the provider refused ({0})")]
pub(crate) struct Denial(String);

impl Token {
    /// Reads a token response. `usual_life` applies if it has no `expires_in`.
    pub(crate) fn read(answer: &Value, usual_life: Option<u64>) -> Result<Self> {
        let is_bearer = answer["token_type"].as_str().is_none_or(|kind| kind.eq_ignore_ascii_case("bearer"));
        // One that no header can hold would be kept, and fail every request without ever being rejected.
        let is_fit = |access: &&str| !access.is_empty() && !access.contains(char::is_control);
        let access = answer["access_token"].as_str().map(str::trim).filter(|access| is_bearer && is_fit(access));
        let life = &answer["expires_in"];
        let life = life.as_f64().or_else(|| life.as_str()?.parse().ok()).map(|seconds| seconds as u64).or(usual_life);
        Ok(Self {
            access: access.ok_or("what was issued is no bearer `access_token`")?.into(),
            renew_at: life.map(|life| now().saturating_add(life - MARGIN.min(life / 10))),
        })
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.renew_at.is_none_or(|at| now() < at)
    }
}

impl Client {
    /// Posts `form`, without its empty fields. The outer error means that the provider was not heard from.
    pub(crate) fn ask(&self, http: &Http, endpoint: &str, form: &[(&str, &str)]) -> Result<Result<Value, Denial>> {
        let endpoint = Url::parse(endpoint).map_err(|error| format!("the provider's address is not valid: {error}"))?;
        let mut request = http.request(Method::POST, &endpoint)?;
        let mut form = [form, &[("client_id", &self.id)]].concat();
        match &self.secret {
            Some(secret) if self.posts_secret => form.push(("client_secret", secret)),
            Some(secret) => {
                let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encode(&self.id), Some(encode(secret)));
            }
            None => {}
        }
        form.retain(|(_, value)| !value.is_empty());
        let (status, answer) = http.errand(request.form(&form))?;
        Ok(if status.is_success() && answer["error"].is_null() { Ok(answer) } else { Err(Denial::of(status, &answer)) })
    }
}

impl Denial {
    pub(super) fn of(status: StatusCode, answer: &Value) -> Self {
        answer["error"].as_str().map_or_else(|| Self(format!("HTTP {status}")), |code| Self::named(Some(code)))
    }

    pub(super) fn named(code: Option<&str>) -> Self {
        let is_code = |code: &&str| code.len() <= 40 && code.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_'));
        Self(code.filter(is_code).unwrap_or("no reason given").into())
    }

    /// Whether only a new sign-in can help.
    pub(super) fn is_final(&self) -> bool {
        !matches!(self.0.as_str(), "server_error" | "temporarily_unavailable" | "slow_down")
            && !["HTTP 5", "HTTP 429"].iter().any(|status| self.0.starts_with(status))
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        Self(denial.to_string())
    }
}

/// The refresh token in a token response. Some providers write an empty one for none.
pub(super) fn refresh_in(answer: &Value) -> Option<String> {
    answer["refresh_token"].as_str().filter(|token| !token.is_empty()).map(String::from)
}

/// Seconds since 1970. Unlike a monotonic clock, this goes on while the machine sleeps.
pub(crate) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_token_that_can_be_sent_is_taken() {
        let read = |access: &str| Token::read(&json!({"access_token": access}), None).ok().map(|token| token.access);
        assert_eq!(["a.b\n", " ", "a\nb"].map(read), [Some("a.b".into()), None, None]);
    }
}
