//! An approver's signed-in browser. The log's store holds the session, by the hash of its cookie.

use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use callgate_engine::Timestamp;
use callgate_gate::Approver;
use callgate_policy::settings::auth::KeyHash;
use serde::{Deserialize, Serialize};

use super::credential::{short_hash, unguessable};
use super::{Access, Denied, Identity};

pub(super) const SESSION: &str = "callgate-session";
/// Holds a sign-in that is under way at the issuer.
pub(super) const ATTEMPT: &str = "callgate-sign-in";
/// Browsers hand a cookie to every port of a host. The console's script keeps this second secret by origin.
const KEY_HEADER: &str = "callgate-key";
const RECORDS: &str = "sign-in";
const LONGEST_SESSION: Timestamp = 8 * 60 * 60 * 1000;

#[derive(Serialize, Deserialize)]
struct Session {
    proof: Proof,
    expires_at: Timestamp,
    /// The hash of the key that acting takes.
    #[serde(default)]
    key: Option<String>,
}

/// What a browser gets on signing in.
pub(super) struct Admission {
    pub cookie: String,
    pub key: String,
}

/// What the person showed. The session ends when the policy no longer accepts that.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Proof {
    Key([u8; 32]),
    Token { issuer: Option<String>, holder: Approver },
}

impl Access {
    /// A session for `person`, if they are an approver. It outlasts neither their `key` nor their token.
    pub(super) async fn open_session(
        self: &Arc<Self>,
        person: &Identity,
        key: Option<KeyHash>,
    ) -> Result<Admission, Denied> {
        let now = self.gate.now();
        let realm = self.realm(now);
        let holder = realm.check_approver(person.approver())?;
        let issuer = realm.settings().issuer.as_ref().map(|issuer| issuer.url.clone());
        let proof = key.map_or(Proof::Token { issuer, holder }, |key| Proof::Key(key.0));
        let expires_at = person.expires_at.unwrap_or(Timestamp::MAX).min(now + LONGEST_SESSION);
        let (secret, key) = (unguessable()?, unguessable()?);
        let (name, session) = (short_hash(&secret), Session { proof, expires_at, key: Some(short_hash(&key)) });
        let save = move |access: &Self| {
            Ok(access.gate.with_log(|store| {
                for (name, _) in store.records::<Session>(RECORDS)?.iter().filter(|(_, old)| old.expires_at <= now) {
                    store.update_record::<Session>(RECORDS, name, |_| None)?;
                }
                store.update_record(RECORDS, &name, |_| Some(session))
            })?)
        };
        self.blocking(save).await?;
        Ok(Admission { cookie: self.cookie(SESSION, &secret, (expires_at - now) / 1000), key })
    }

    /// The approver whose browser sends `headers`. The cookie alone is enough only for a read.
    pub(super) async fn signed_in(self: &Arc<Self>, headers: &HeaderMap, is_read: bool) -> Result<Approver, Denied> {
        let name = short_hash(self.cookie_in(headers, SESSION).ok_or(Denied::Anonymous)?);
        let read = move |access: &Self| Ok(access.gate.with_log(|store| store.record::<Session>(RECORDS, &name))?);
        let (session, now) = (self.blocking(read).await?, self.gate.now());
        let realm = self.realm(now);
        let shown = headers.get(KEY_HEADER).and_then(|key| key.to_str().ok()).map(short_hash);
        let has_key = shown.is_some() && session.as_ref().is_some_and(|session| session.key == shown);
        let person = session.filter(|session| now < session.expires_at).and_then(|session| match session.proof {
            Proof::Key(hash) => realm.known(&KeyHash(hash), now).map(|holder| holder.approver()),
            Proof::Token { issuer, holder } => {
                (issuer.as_ref() == realm.settings().issuer.as_ref().map(|issuer| &issuer.url)).then_some(holder)
            }
        });
        let approver = realm.check_approver(person.ok_or(Denied::Anonymous)?)?;
        (is_read || has_key).then_some(approver).ok_or(Denied::Forbidden("the session's key is missing; sign in again"))
    }

    pub(super) async fn close_session(self: &Arc<Self>, headers: &HeaderMap) -> Result<(), Denied> {
        let Some(name) = self.cookie_in(headers, SESSION).map(short_hash) else { return Ok(()) };
        let delete = move |access: &Self| {
            Ok(access.gate.with_log(|store| store.update_record::<Session>(RECORDS, &name, |_| None))?)
        };
        self.blocking(delete).await
    }

    /// `Lax`, because approvers come by links in alerts and from the issuer.
    pub(super) fn cookie(&self, name: &str, value: &str, seconds: i64) -> String {
        let prefix = self.cookie_prefix();
        let secure = if prefix.is_empty() { "" } else { "; Secure" };
        format!("{prefix}{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }

    pub(crate) fn cookie_in<'h>(&self, headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
        let start = format!("{}{name}=", self.cookie_prefix());
        let lines = headers.get_all(COOKIE).iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
        lines.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(&start))
    }

    /// With it, no sibling host can plant a cookie. Browsers allow it only over TLS.
    fn cookie_prefix(&self) -> &'static str {
        if self.realm(self.gate.now()).url.starts_with("https://") { "__Host-" } else { "" }
    }
}
