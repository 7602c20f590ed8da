//! Keys and tokens as text.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use callgate_policy::settings::auth::KeyHash;
use ring::digest::{SHA256, digest};

use super::Denied;

/// Lets scanners, Callgate's own among them, know a leaked key.
const KEY_PREFIX: &str = "cgk_";

/// A new API key, and the hash by which a policy names it.
pub fn new_key() -> Result<(String, KeyHash), getrandom::Error> {
    let key = format!("{KEY_PREFIX}{}", unguessable()?);
    let hash = hash(&key);
    Ok((key, hash))
}

/// 256 random bits, so that a fast hash is enough to keep them.
pub(super) fn unguessable() -> Result<String, getrandom::Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map(|()| URL_SAFE_NO_PAD.encode(bytes))
}

/// Secrets are looked up by their hash, so the time that a lookup takes says nothing about them.
pub(super) fn hash(secret: &str) -> KeyHash {
    let mut hash = [0; 32];
    hash.copy_from_slice(digest(&SHA256, secret.as_bytes()).as_ref());
    KeyHash(hash)
}

/// The hash in the form that PKCE sends.
pub(super) fn short_hash(secret: &str) -> String {
    URL_SAFE_NO_PAD.encode(hash(secret).0)
}

/// The credential that a request shows. One in its URL is never looked at.
pub(crate) fn in_headers(headers: &HeaderMap) -> Result<&str, Denied> {
    let bearer = only(headers, AUTHORIZATION.as_str())?.and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    match (bearer, only(headers, "x-api-key")?) {
        (Some(bearer), Some(key)) if bearer != key => Err(Denied::Malformed("send one credential, not two".into())),
        (bearer, key) => bearer.or(key).ok_or(Denied::Anonymous),
    }
}

/// A header that may come once. Of two, a proxy in front of us might have believed the other.
pub(super) fn only<'h>(headers: &'h HeaderMap, name: &str) -> Result<Option<&'h str>, Denied> {
    let mut values = headers.get_all(name).iter();
    match (values.next().map(|value| str::from_utf8(value.as_bytes())), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(Denied::Malformed(format!("send the header {name} once, in UTF-8"))),
    }
}
