//! The credentials that go with each request. The agent holds none of them.

mod given;
mod scoped;

use std::collections::HashMap;
use std::sync::Arc;

use callgate_policy::Policy;
use callgate_policy::settings::remote::Remote;
use callgate_policy::settings::sandbox::Credential;
use callgate_proxy::credentials::{self, Secrets};
use parking_lot::Mutex;
use reqwest::header::{AUTHORIZATION, HeaderMap};

use crate::address::Address;
use crate::oauth::{Challenge, Token, now};
use crate::{Error, Result, Upstream, User};
use given::Given;

/// Below this many cached grants, expired ones are not worth looking for.
const FEW_GRANTS: usize = 256;

/// What a credential is wanted for.
#[derive(Clone, Copy)]
pub(crate) struct Purpose<'a> {
    pub(crate) user: &'a Arc<User>,
    pub(crate) tool: Option<&'a str>,
    /// Somebody waits for this, so it is worth sending the user to a browser.
    pub(crate) may_prompt: bool,
}

/// The headers for one purpose.
pub(crate) struct Grant {
    pub(crate) headers: HeaderMap,
    pub(crate) secrets: Secrets,
    /// The token of the user's sign-in, if that is what it holds.
    signed_in: Option<String>,
    /// In seconds since 1970.
    renew_at: Option<u64>,
}

/// A grant that the server answered with 401.
pub(crate) struct Rejection {
    pub(crate) grant: Arc<Grant>,
    pub(crate) challenge: Challenge,
}

pub(crate) struct Credentials {
    given: Given,
    cache: Mutex<Cache>,
}

/// Locked while its grant is fetched, so that requests which come together share one.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Grant>>>>;

/// What has been worked out under one policy.
#[derive(Default)]
struct Cache {
    policy: Option<Arc<Policy>>,
    /// By tool.
    settings: HashMap<Option<String>, Arc<Remote>>,
    slots: HashMap<Holder, Slot>,
    sweep_at: usize,
}

/// Who shares a grant. Both are `None` for the server's own credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Holder {
    user: Option<Arc<User>>,
    tool: Option<String>,
}

impl Credentials {
    pub(crate) fn new(headers: &[String], address: &Address) -> Result<Self> {
        Ok(Self { given: Given::parse(headers, address)?, cache: Mutex::default() })
    }
}

impl Upstream {
    /// The cached grant for `purpose`, unless that has expired or is the rejected one.
    pub(crate) async fn grant(
        self: &Arc<Self>,
        purpose: Purpose<'_>,
        rejection: Option<Rejection>,
    ) -> Result<Arc<Grant>> {
        let (settings, holder, slot) = self.credentials.cache.lock().find(self, purpose);
        let mut slot = slot.lock_owned().await;
        let is_rejected = |grant| rejection.as_ref().is_some_and(|rejection| Arc::ptr_eq(&rejection.grant, grant));
        if let Some(grant) = slot.as_ref().filter(|grant| grant.is_fresh() && !is_rejected(grant)) {
            return Ok(grant.clone());
        }
        let (upstream, may_prompt) = (self.clone(), purpose.may_prompt);
        // This runs to its end even if the request is cancelled: a refresh token may be good for one use only.
        let fetching = tokio::task::spawn_blocking(move || {
            *slot = None;
            let grant = upstream.fetch_grant(&settings, &holder, rejection.as_ref(), may_prompt)?;
            Ok(slot.insert(Arc::new(grant)).clone())
        });
        fetching.await.unwrap_or_else(|_| Err("its credentials could not be fetched".into()))
    }

    fn fetch_grant(
        &self,
        settings: &Remote,
        holder: &Holder,
        rejection: Option<&Rejection>,
        may_prompt: bool,
    ) -> Result<Grant> {
        self.check_origin(settings)?;
        let mut given = self.credentials.given.clone();
        for (name, source) in &settings.headers {
            given.add_secret(name, &fetch(source, &format!("`remote.headers.{name}`"), &[])?)?;
        }
        let mut signed_in = None;
        let token = match (settings.scoped.as_ref().zip(holder.user.as_ref()), &settings.token) {
            (Some((scoped, user)), _) => Some(self.scoped_token(scoped, settings, user, holder.tool.as_deref())?),
            (None, Some(source)) => Some(Token { access: fetch(source, "`remote.token`", &[])?, renew_at: None }),
            (None, None) if given.headers.contains_key(AUTHORIZATION) => None,
            (None, None) => {
                let rejected = rejection.and_then(|rejection| rejection.grant.signed_in.as_deref());
                let token = match (self.stored_token(settings, rejected)?, rejection) {
                    (None, Some(it)) => Some(self.sign_in_on_demand(settings, &it.challenge, rejected, may_prompt)?),
                    (token, _) => token,
                };
                token.inspect(|token| signed_in = Some(token.access.clone()))
            }
        };
        if let Some(token) = &token {
            given.add_secret("Authorization", &format!("Bearer {}", token.access))?;
        }
        let renew_at = token.and_then(|token| token.renew_at);
        Ok(Grant { headers: given.headers, secrets: Secrets::new(&given.secrets), signed_in, renew_at })
    }

    /// Says why the server will not take `grant`, and what would help.
    pub(crate) fn refusal(&self, grant: &Grant, challenge: &Challenge) -> Error {
        let scopes = challenge.scopes.join(" ");
        let (cause, option) = match (challenge.lacks_scope, scopes.is_empty()) {
            (true, false) => (format!("this needs the scope `{scopes}` (HTTP 403)"), format!(" --scope '{scopes}'")),
            (true, true) => ("the credential's scope does not cover this (HTTP 403)".into(), String::new()),
            (false, _) => ("it does not accept the credentials (HTTP 401)".into(), String::new()),
        };
        if grant.signed_in.is_some() && !challenge.lacks_scope {
            let _ = self.declined.set(());
        }
        match grant.signed_in {
            Some(_) => format!("{cause}. A new sign-in may help: `{}{option}`", self.login_command()).into(),
            None => cause.into(),
        }
    }
}

impl Grant {
    fn is_fresh(&self) -> bool {
        self.renew_at.is_none_or(|at| now() < at)
    }
}

impl Cache {
    fn find(&mut self, upstream: &Upstream, purpose: Purpose<'_>) -> (Arc<Remote>, Holder, Slot) {
        let policy = upstream.gate.policy();
        let is_current = self.policy.as_ref().is_some_and(|known| Arc::ptr_eq(known, &policy));
        if !is_current || self.settings.len() > policy.settings.limits.tools {
            *self = Self { policy: Some(policy.clone()), ..Self::default() };
        }
        let mut settings_of = |tool: Option<&str>| {
            let resolve = || match tool {
                Some(tool) => policy.for_tool(&upstream.name, tool).settings.remote,
                None => policy.for_server(&upstream.name).remote,
            };
            self.settings.entry(tool.map(String::from)).or_insert_with(|| Arc::new(resolve())).clone()
        };
        let settings = settings_of(purpose.tool);
        let is_scoped = settings.scoped.is_some();
        let holder = Holder {
            user: is_scoped.then(|| purpose.user.clone()),
            tool: purpose.tool.filter(|_| is_scoped || settings != settings_of(None)).map(String::from),
        };
        if self.slots.len() >= self.sweep_at {
            let is_useful = |slot: &Slot| slot.try_lock().is_ok_and(|it| it.as_ref().is_some_and(|it| it.is_fresh()));
            self.slots.retain(|_, slot| Arc::strong_count(slot) > 1 || is_useful(slot));
            self.sweep_at = FEW_GRANTS.max(self.slots.len() * 2);
        }
        (settings, holder.clone(), self.slots.entry(holder).or_default().clone())
    }
}

/// The secret for the `setting` of this name. A command also gets `variables`.
pub(crate) fn fetch(source: &Credential, setting: &str, variables: &[(&str, &str)]) -> Result<String> {
    credentials::fetch(source, variables).map_err(|cause| format!("there is no secret for {setting}: {cause}").into())
}
