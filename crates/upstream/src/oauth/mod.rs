//! Signing in to a server by OAuth 2.1, and staying signed in. All of it blocks, and is kept off the call path.

mod browser;
mod challenge;
pub(crate) mod discovery;
mod redirect;
mod store;
mod token;

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use callgate_policy::settings::remote::{OAuth, Remote};
use callgate_protocol::{Id, reply};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, StatusCode};
use serde_json::json;

use crate::credentials::fetch;
use crate::{Error, Result, Upstream, address, http};
use browser::Browser;
pub(crate) use challenge::Challenge;
use discovery::Provider;
pub(crate) use discovery::resource;
use redirect::Redirect;
use store::{SignIn, Store};
pub(crate) use token::{Client, Token, now};

impl Upstream {
    /// Signs the user in, with `scopes` besides the usual ones. `show` gets the provider and the address to visit.
    pub fn login(&self, scopes: &[String], show: impl FnOnce(&str, &str)) -> Result<()> {
        let (settings, challenge) = (self.settings(), self.challenge()?);
        let provider = self.discover(&challenge, &settings.oauth)?;
        self.sign_in(&provider, &settings, scopes, |start| {
            show(&address::origin(&provider.authorization), start);
            // The user can still open the address by hand.
            let _ = Browser::find().filter(|_| self.opens_browser).map(|browser| browser.open(start));
            Ok(None)
        })
        .map(drop)
    }

    /// Deletes the sign-in. Returns whether its provider has revoked it too, or `None` if there was none.
    pub fn forget(&self) -> Result<Option<bool>> {
        let store = self.store()?;
        let _alone = store.lock()?;
        let sign_in = store.load();
        store.delete()?;
        Ok(sign_in.map(|sign_in| self.revoke(&sign_in).is_some()))
    }

    fn revoke(&self, sign_in: &SignIn) -> Option<()> {
        let client = client_of(sign_in, &self.settings().oauth).ok()?;
        let (hint, token) = match &sign_in.refresh {
            Some(refresh) => ("refresh_token", refresh),
            None => ("access_token", &sign_in.token.access),
        };
        let form = [("token", token.as_str()), ("token_type_hint", hint)];
        client.ask(&self.http, sign_in.revocation.as_ref()?, &form).ok()?.ok().map(drop)
    }

    /// The token of the stored sign-in, refreshed if it has expired or is the `rejected` one.
    pub(crate) fn stored_token(&self, settings: &Remote, rejected: Option<&str>) -> Result<Option<Token>> {
        let Some(store) = self.store().ok().filter(|store| store.load().is_some()) else { return Ok(None) };
        // A refresh token may be good for one use, so it is read, spent and replaced by one process at a time.
        let _alone = store.lock()?;
        let Some(mut sign_in) = store.load() else { return Ok(None) };
        if sign_in.token.is_fresh() && rejected != Some(&sign_in.token.access) {
            return Ok(Some(sign_in.token));
        }
        let Some(refresh) = &sign_in.refresh else { return Ok(None) };
        let form = [("grant_type", "refresh_token"), ("refresh_token", refresh), ("resource", &sign_in.resource)];
        let failed = |cause: Error| Error(format!("the sign-in could not be refreshed: {cause}"));
        match client_of(&sign_in, &settings.oauth)?.ask(&self.http, &sign_in.token_endpoint, &form).map_err(failed)? {
            Ok(answer) => {
                sign_in.token = Token::read(&answer, None)?;
                sign_in.refresh = token::refresh_in(&answer).or(sign_in.refresh);
                store.save(&sign_in)?;
                Ok(Some(sign_in.token))
            }
            Err(denial) if denial.is_final() => Ok(None),
            Err(denial) => Err(failed(denial.into())),
        }
    }

    /// Answers a 401 by sending the user to their browser, if there is one and they have not turned this down before.
    pub(crate) fn sign_in_on_demand(
        &self,
        settings: &Remote,
        challenge: &Challenge,
        rejected: Option<&str>,
        may_prompt: bool,
    ) -> Result<Token> {
        let provider = self.discover(challenge, &settings.oauth);
        let provider = provider.map_err(|cause| format!("it wants other credentials (HTTP 401), and {cause}"))?;
        let remedy = format!("The user can sign in with `{}` in a terminal", self.login_command());
        let is_wanted = may_prompt && self.opens_browser && settings.oauth.browser != Some(false);
        let Some(browser) = Browser::find().filter(|_| is_wanted && self.declined.get().is_none()) else {
            return Err(format!("it needs a sign-in (HTTP 401). {remedy}").into());
        };
        // A host may start a server twice, and one browser tab is enough.
        let _turn = self.store()?.wait_for_browser()?;
        if let Some(token) = self.stored_token(settings, rejected)? {
            return Ok(token);
        }
        let signed_in = self.sign_in(&provider, settings, &[], |start| {
            let provider = address::origin(&provider.authorization);
            self.gate
                .notify(&format!("`{}` needs a sign-in at {provider}; opening {start} in your browser", self.name));
            browser.open(start).map(Some)
        });
        signed_in.map_err(|cause| {
            let _ = self.declined.set(());
            format!("it needs a sign-in, which failed: {cause}. {remedy}").into()
        })
    }

    pub(crate) fn login_command(&self) -> String {
        // The name and the policy matter only for the settings, and may not be fit for a command line.
        let option = |option: &str, value: Option<&str>, stand_in: &str| {
            let is_plain =
                |value: &str| value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
            let value = value.filter(|_| self.settings() != Remote::default());
            value
                .map(|value| format!(" --{option}={}", if is_plain(value) { value } else { stand_in }))
                .unwrap_or_default()
        };
        let is_usual = |file: &Path| self.gate.home().is_some_and(|home| home.policy() == file);
        let policy = self.gate.policy_files().map(|(file, _)| file).filter(|file| !is_usual(file));
        let policy = option("policy", policy.map(Path::to_string_lossy).as_deref(), "FILE");
        let name = option("name", Some(&*self.name).filter(|name| *name != self.address.name()), "NAME");
        let allowance = if self.address.is_exposed() { " --allow-http" } else { "" };
        format!("callgate login {}{name}{policy}{allowance}", self.address.for_command())
    }

    /// The authorization code flow. `invite` gets the user to the address that it is given.
    fn sign_in(
        &self,
        provider: &Provider,
        settings: &Remote,
        more_scopes: &[String],
        invite: impl FnOnce(&str) -> Result<Option<browser::Failed>>,
    ) -> Result<Token> {
        let store = self.store()?;
        let mut scopes = settings.scopes.as_deref().unwrap_or(&provider.scopes).to_vec();
        // A sign-in for a further scope must not lose the earlier ones.
        let earlier = store.load().filter(|_| !more_scopes.is_empty()).map(|sign_in| sign_in.scopes);
        let wanted = more_scopes.iter().flat_map(|scopes| scopes.split_whitespace()).map(String::from);
        scopes.extend(wanted.chain(earlier.unwrap_or_default()).chain(provider.offline_scope()));
        scopes.sort();
        scopes.dedup();

        let redirect = Redirect::listen(settings.oauth.port)?;
        let (uri, scope) = (redirect.uri(), scopes.join(" "));
        let client = match &settings.oauth.client_id {
            Some(id) => configured(id, &settings.oauth, provider.wants_secret_posted)?,
            None => provider.register(&self.http, &uri, &scope)?,
        };
        let (state, verifier) = (random()?, random()?);
        let proof = digest(&verifier);
        let query = [
            ("response_type", "code"),
            ("client_id", &client.id),
            ("redirect_uri", &uri),
            ("state", &state),
            ("code_challenge", &proof),
            ("code_challenge_method", "S256"),
            ("resource", &provider.resource),
            ("scope", &scope),
        ];
        let mut page = provider.authorization.clone();
        page.query_pairs_mut().extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()));
        let browser = invite(&redirect.start())?;
        let code = provider.code_in(&self.http.runtime.block_on(redirect.answer(page, state, browser))?)?;

        let form = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", &uri),
            ("code_verifier", &verifier),
            ("resource", &provider.resource),
        ];
        let answer = client.ask(&self.http, provider.token.as_str(), &form)??;
        let is_configured = settings.oauth.client_id.is_some();
        let sign_in = SignIn {
            token: Token::read(&answer, None)?,
            refresh: token::refresh_in(&answer),
            // The secret of a configured client stays in its own source.
            client: Client { secret: client.secret.filter(|_| !is_configured), ..client },
            issuer: provider.issuer.clone(),
            token_endpoint: provider.token.to_string(),
            revocation: provider.revocation.as_ref().map(ToString::to_string),
            resource: provider.resource.clone(),
            scopes,
        };
        let _alone = store.lock()?;
        store.save(&sign_in)?;
        Ok(sign_in.token)
    }

    /// What the server says to a stranger. The older transport says it only to a GET.
    fn challenge(&self) -> Result<Challenge> {
        let request = |method| self.http.request(method, &self.address.url);
        let ping = reply::request(&Id::Number(0), "ping", &json!({}));
        for request in
            [request(Method::POST)?.header(CONTENT_TYPE, "application/json").body(ping), request(Method::GET)?]
        {
            let request = request.header(ACCEPT, "application/json, text/event-stream").timeout(http::ERRAND_PATIENCE);
            let response = self.http.runtime.block_on(self.http.send(request))?;
            if response.status() == StatusCode::UNAUTHORIZED {
                return Ok(Challenge::of(response.headers()));
            }
        }
        Ok(Challenge::default())
    }

    fn store(&self) -> Result<Store> {
        Ok(Store::new(self.gate.home().ok_or("there is no state folder to keep a sign-in in")?, &self.address.url))
    }
}

fn client_of(sign_in: &SignIn, settings: &OAuth) -> Result<Client> {
    let is_issuer = settings.issuer.as_ref().is_some_and(|issuer| discovery::is_same(issuer, &sign_in.issuer));
    match settings.client_id.as_ref().filter(|id| is_issuer && **id == sign_in.client.id) {
        Some(id) => configured(id, settings, sign_in.client.posts_secret),
        None => Ok(sign_in.client.clone()),
    }
}

fn configured(id: &str, settings: &OAuth, posts_secret: bool) -> Result<Client> {
    if settings.client_secret.is_some() && settings.issuer.is_none() {
        return Err(
            "`remote.oauth.client_secret` needs `issuer`, or the server could choose who gets the secret".into()
        );
    }
    let secret = settings.client_secret.as_ref().map(|source| fetch(source, "`remote.oauth.client_secret`", &[]));
    Ok(Client { id: id.into(), secret: secret.transpose()?, posts_secret })
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| format!("there is no source of randomness: {error}"))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

fn digest(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}
