//! What a key or a token says about its holder.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::HeaderMap;
use callgate_engine::{Caller, Timestamp};
use callgate_gate::Approver;
use callgate_policy::Policy;
use callgate_policy::settings::auth::{ApiKey, Claims};
use serde_json::Value;

use super::{Denied, credential};

const USER_HEADER: &str = "callgate-user";
const OWNS_HEADER: &str = "callgate-owns";
const LONGEST_USER: usize = 320;

/// An authenticated caller.
#[derive(Clone)]
pub struct Identity {
    /// Who authenticated: a key by its name, or a token's subject.
    pub principal: String,
    /// For a service, the end user that it names.
    pub caller: Caller,
    /// The bearer token, for a token exchange. Never an API key.
    pub token: Option<String>,
    pub is_service: bool,
    /// When its token stops being valid.
    pub expires_at: Option<Timestamp>,
    pub(super) signed_in_at: Option<Timestamp>,
}

impl Identity {
    pub(super) fn of_key(policy: &Policy, name: &str, key: &ApiKey) -> Self {
        let owns = key.owns.iter().map(|(kind, own)| (kind.clone(), own.to_vec())).collect();
        Self::new(policy, format!("key:{name}"), key.user.as_deref().unwrap_or(name), key.scopes.to_vec(), owns)
    }

    /// `claims` are those of `token`, which has been verified.
    pub(crate) fn of_token(policy: &Policy, names: &Claims, token: &str, claims: &Value) -> Result<Self, Denied> {
        let user = text(claim(claims, &names.user)).filter(|user| is_name(user));
        let user = user.ok_or_else(|| Denied::Invalid(format!("the token names no user in `{}`", names.user)))?;
        // Some issuers let anyone type any address into their profile.
        if names.user == "email" && (claims["email_verified"] == false || claims["email_verified"] == "false") {
            return Err(Denied::Invalid("the token's `email` is not verified".into()));
        }
        let scopes = names.scopes.iter().flat_map(|name| match claim(claims, name) {
            Value::String(words) => words.split_whitespace().map(String::from).collect(),
            list => texts(list),
        });
        let owns = names.owns.iter().map(|(kind, name)| (kind.clone(), texts(claim(claims, name)))).collect();
        let principal = format!("token:{}", claims["sub"].as_str().unwrap_or(&user));
        Ok(Self {
            token: Some(token.into()),
            expires_at: time(&claims["exp"]),
            // Not `iat`, which a refresh renews with nobody present.
            signed_in_at: time(&claims["auth_time"]),
            ..Self::new(policy, principal, &user, scopes.collect(), owns)
        })
    }

    fn new(
        policy: &Policy,
        principal: String,
        user: &str,
        scopes: Vec<String>,
        owns: BTreeMap<String, Vec<String>>,
    ) -> Self {
        let (is_service, context) =
            (policy.settings.auth.services.admits(user, &scopes), policy.caller.context.clone());
        let caller = Caller { user: user.into(), scopes, context, owns, service: None, is_remote: true };
        Self { principal, caller, token: None, is_service, expires_at: None, signed_in_at: None }
    }

    /// Puts the end user that a service names in its place. The service's scopes stay, and its own resources do not.
    pub(super) fn acting_for(self: Arc<Self>, headers: &HeaderMap) -> Result<Arc<Self>, Denied> {
        let (user, owns) = match (credential::only(headers, USER_HEADER)?, credential::only(headers, OWNS_HEADER)?) {
            (None, None) => return Ok(self),
            _ if !self.is_service => {
                return Err(Denied::Forbidden("only a caller under `auth.services` may name an end user"));
            }
            (Some(user), owns) if is_name(user) => (user, owns),
            _ => return Err(Denied::Malformed(format!("Callgate-User must be a name of 1 to {LONGEST_USER} bytes"))),
        };
        let owns: BTreeMap<String, Value> = owns.map_or(Ok(BTreeMap::new()), serde_json::from_str).map_err(|_| {
            Denied::Malformed(r#"Callgate-Owns must be a JSON object, such as {"account": ["A-17"]}"#.into())
        })?;
        let mut identity = Arc::unwrap_or_clone(self);
        identity.caller.service = Some(std::mem::replace(&mut identity.caller.user, user.into()));
        identity.caller.owns = owns.into_iter().map(|(kind, own)| (kind, texts(&own))).collect();
        Ok(Arc::new(identity))
    }

    pub(super) fn approver(&self) -> Approver {
        Approver { user: self.caller.user.clone(), scopes: self.caller.scopes.clone(), signed_in_at: self.signed_in_at }
    }
}

/// A name may itself hold dots, as `https://example.com/roles` does, so it is tried whole before it is taken as a path.
fn claim<'c>(claims: &'c Value, name: &str) -> &'c Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |inner, key| &inner[key]))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}

/// A list of texts and numbers, or a single one.
fn texts(value: &Value) -> Vec<String> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(text).collect()
}

pub(super) fn time(seconds: &Value) -> Option<Timestamp> {
    seconds.as_f64().map(|seconds| (seconds * 1000.0) as Timestamp)
}

fn is_name(user: &str) -> bool {
    !user.trim().is_empty() && user.len() <= LONGEST_USER && !user.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn holder(names: Value, claims: Value) -> Result<Identity, Denied> {
        Identity::of_token(&Policy::default(), &serde_json::from_value(names).unwrap(), "t", &claims)
    }

    #[test]
    fn claims_are_read_in_the_shapes_that_issuers_give_them() {
        let names = json!({
            "user": "email",
            "scopes": ["scope", "realm_access.roles", "https://a.example/groups"],
            "owns": {"account": "accounts", "tenant": "tid", "site": "absent.claim"},
        });
        let claims = json!({
            "sub": "7", "email": "ada@a.example", "scope": "read  write", "realm_access": {"roles": ["admin"]},
            "https://a.example/groups": ["night shift"], "accounts": ["A 1", 22, {"id": 3}], "tid": "t 1",
        });
        let Identity { principal, caller, .. } = holder(names, claims).unwrap();
        assert_eq!((&*principal, &*caller.user), ("token:7", "ada@a.example"));
        assert_eq!(caller.scopes, ["read", "write", "admin", "night shift"]);
        assert_eq!(json!(caller.owns), json!({"account": ["A 1", "22"], "site": [], "tenant": ["t 1"]}));
    }

    #[test]
    fn a_token_must_name_a_user_that_can_be_believed() {
        for claims in [json!({}), json!({"sub": " "}), json!({"sub": ["a"]}), json!({"sub": "a\nb"})] {
            assert!(holder(json!({}), claims).is_err());
        }
        assert!(holder(json!({"user": "email"}), json!({"email": "a@a.example", "email_verified": false})).is_err());
    }
}
