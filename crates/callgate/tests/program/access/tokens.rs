//! Bearer tokens, from a mock issuer that can misbehave.

use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

use super::Team;
use crate::remote::mock::{Mock, json_response};
use crate::support::eventually;

pub struct Issuer {
    mock: Mock,
    /// The numbers of the keys that it publishes; `None` while it is down.
    published: Arc<Mutex<Option<Vec<u8>>>>,
}

fn pair(number: u8) -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[number; 32]).unwrap()
}

fn public_key(number: &u8) -> Value {
    json!({"kty": "OKP", "crv": "Ed25519", "kid": number.to_string(), "x": BASE64.encode(pair(*number).public_key())})
}

fn unsigned(header: &Value, claims: &Value) -> String {
    [header, claims].map(|part| BASE64.encode(part.to_string())).join(".")
}

fn signed(number: u8, header: &Value, claims: &Value) -> String {
    let text = unsigned(header, claims);
    format!("{text}.{}", BASE64.encode(pair(number).sign(text.as_bytes())))
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

impl Issuer {
    pub fn start() -> Self {
        let published = Arc::new(Mutex::new(Some(vec![1])));
        let state = published.clone();
        let mock = Mock::start(move |request| {
            let origin = format!("http://{}", request.header("host"));
            Some(match (request.target.as_str(), &*state.lock().unwrap()) {
                (_, None) => json_response(500, "{}"),
                ("/.well-known/openid-configuration", _) => {
                    json_response(200, json!({"issuer": origin, "jwks_uri": format!("{origin}/keys")}))
                }
                ("/keys", Some(numbers)) => {
                    let keys: Vec<_> = numbers.iter().map(public_key).chain([json!({"kty": "unheard-of"})]).collect();
                    json_response(200, json!({"keys": keys}))
                }
                _ => json_response(404, "{}"),
            })
        });
        Self { mock, published }
    }

    pub fn url(&self) -> &str {
        self.mock.origin.as_str()
    }

    fn team(&self, settings: &str, rest: &str) -> Team {
        Team::start(&format!("auth: {{issuer: {{url: '{}', {settings}}}}}\n{rest}", self.url()))
    }

    fn publish(&self, numbers: Option<&[u8]>) {
        *self.published.lock().unwrap() = numbers.map(Into::into);
    }

    fn fetches(&self) -> usize {
        self.mock.seen(|request| request.target == "/keys").len()
    }

    /// Valid claims with `changes`, of which null removes one.
    fn claims(&self, team: &Team, changes: Value) -> Value {
        let mut claims =
            json!({"iss": self.url(), "sub": "ada", "aud": format!("{}/mcp", team.origin), "exp": now() + 600});
        let members = claims.as_object_mut().unwrap();
        members.extend(changes.as_object().unwrap().clone());
        members.retain(|_, value| !value.is_null());
        claims
    }

    /// A valid token with these further claims.
    pub fn issue(&self, mut claims: Value) -> String {
        (claims["iss"], claims["exp"]) = (self.url().into(), (now() + 600).into());
        signed(1, &json!({"alg": "EdDSA", "kid": "1"}), &claims)
    }

    pub(super) fn token(&self, team: &Team, key: u8, changes: Value) -> String {
        signed(key, &json!({"alg": "EdDSA", "kid": key.to_string()}), &self.claims(team, changes))
    }
}

#[test]
fn a_client_is_told_where_to_get_a_token_whose_claims_policy_checks() {
    let issuer = Issuer::start();
    let team = issuer.team(
        "required_scopes: mcp, claims: {owns: {account: bank.accounts}}",
        "tools: {get_balance: {scopes: bank, arguments: {id: {owned: account}}}}",
    );
    let place = format!("{}/.well-known/oauth-protected-resource/mcp", team.origin);
    team.curl("/mcp", &["-d", "{}"]).is(401).says(&format!(r#"resource_metadata="{place}", scope="mcp""#));
    let metadata = team.curl(&place, &[]).is(200).json();
    assert_eq!(metadata["resource"], format!("{}/mcp", team.origin));
    assert_eq!(metadata["authorization_servers"], json!([issuer.url()]));

    let token = |scope| issuer.token(&team, 1, json!({"scope": scope, "bank": {"accounts": ["A-1"]}}));
    team.agent(&token("bank")).initialize().is(403).says(r#"error="insufficient_scope""#);
    team.agent(&token("mcp")).refused("get_balance", "A-1", "access.scope");
    let token = token("mcp bank");
    team.agent(&token).refused("get_balance", "A-2", "argument.not-owned");
    team.agent(&token).runs("get_balance", "A-1");
    assert_eq!(team.upstream.bearers(), [""]);
    assert!(!team.scratch.state_holds(&token));
}

#[test]
fn only_a_live_token_of_the_issuer_for_this_gateway_is_accepted() {
    let issuer = Issuer::start();
    let team = issuer.team("", "");
    let changed = |changes| issuer.token(&team, 1, changes);
    let (valid, claims) = (changed(json!({})), issuer.claims(&team, json!({})));
    team.agent(&valid).initialize().is(200);
    team.agent(&changed(json!({"aud": ["other", claims["aud"]], "nbf": now() + 20}))).initialize().is(200);
    team.agent(&signed(1, &json!({"alg": "EdDSA"}), &claims)).initialize().is(200);

    let shared = unsigned(&json!({"alg": "HS256", "kid": "1"}), &claims);
    let public = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, pair(1).public_key().as_ref());
    let other_user = changed(json!({"sub": "bob"}));
    for (token, cause) in [
        (changed(json!({"exp": now() - 1})), "expired"),
        (changed(json!({"exp": null})), "`exp`"),
        (changed(json!({"exp": "never"})), "`exp`"),
        (changed(json!({"nbf": now() + 300})), "not valid yet"),
        (changed(json!({"iss": "https://other.example"})), "another issuer"),
        (changed(json!({"iss": null})), "`iss`"),
        (changed(json!({"aud": "https://other.example/mcp"})), "another audience"),
        (changed(json!({"aud": []})), "another audience"),
        (changed(json!({"aud": null})), "`aud`"),
        (changed(json!({"sub": null})), "no user"),
        (format!("{}.", unsigned(&json!({"alg": "none"}), &claims)), "not a signed JWT"),
        (format!("{shared}.{}", BASE64.encode(ring::hmac::sign(&public, shared.as_bytes()))), "algorithm"),
        (signed(1, &json!({"alg": "EdDSA", "kid": "1", "crit": ["b64"]}), &claims), "extension"),
        (signed(2, &json!({"alg": "EdDSA", "kid": "1", "jwk": public_key(&2)}), &claims), "not signed by"),
        (signed(1, &json!({"alg": "RS256", "kid": "1"}), &claims), "not signed by"),
        ([other_user.rsplit_once('.').unwrap().0, valid.rsplit_once('.').unwrap().1].join("."), "not signed by"),
        ("é.é.é".into(), "not a signed JWT"),
    ] {
        let answer = team.agent(&token).initialize().is(401).says(r#"error="invalid_token""#).says(cause);
        assert!(!answer.body.contains(&token));
    }
}

#[test]
fn a_remembered_token_still_expires() {
    let issuer = Issuer::start();
    let team = issuer.team("", "");
    let mut token = String::new();
    eventually("a short-lived token is accepted", || {
        token = issuer.token(&team, 1, json!({"exp": now() + 2}));
        team.agent(&token).initialize().status == 200
    });
    team.eventually_answers(&token, 401);
}

#[test]
fn a_new_key_works_at_once_and_unknown_ones_do_not_flood_the_issuer() {
    let issuer = Issuer::start();
    let team = issuer.team("", "");
    let old = issuer.token(&team, 1, json!({}));
    team.agent(&old).initialize().is(200);
    issuer.publish(Some(&[2]));
    team.agent(&issuer.token(&team, 2, json!({}))).initialize().is(200);
    team.agent(&old).initialize().is(401);

    let (before, started) = (issuer.fetches(), now());
    for unknown in 10..30 {
        team.agent(&issuer.token(&team, unknown, json!({}))).initialize().is(401);
    }
    assert!((issuer.fetches() - before) as u64 <= 1 + (now() - started) / 3);
}

#[test]
fn known_keys_outlast_an_outage_and_a_withdrawn_key_stops_by_itself() {
    let issuer = Issuer::start();
    let team = issuer.team("refresh: 1 second", "");
    let token = issuer.token(&team, 1, json!({}));
    team.agent(&token).initialize().is(200);
    issuer.publish(None);
    team.agent(&issuer.token(&team, 2, json!({}))).initialize().is(503).says("out of reach");
    team.agent(&issuer.token(&team, 1, json!({"sub": "bob"}))).initialize().is(200);

    issuer.publish(Some(&[2]));
    team.eventually_answers(&token, 401);
    team.agent(&issuer.token(&team, 2, json!({}))).initialize().is(200);
}

#[test]
fn each_call_exchanges_the_token_that_it_came_with_and_that_never_goes_upstream() {
    let provider = Mock::start(|request| {
        let subject = request.field("subject_token");
        let claims: Value = serde_json::from_slice(&BASE64.decode(subject.split('.').nth(1)?).ok()?).ok()?;
        Some(json_response(200, json!({"access_token": format!("for-{}", claims["jti"]), "token_type": "Bearer"})))
    });
    let issuer = Issuer::start();
    let mut team = issuer.team("audience: gateway", "");
    let exchange = format!("scoped: {{exchange: {{token_url: '{}', client_id: gateway}}}}", provider.url);
    let auth = format!("auth: {{issuer: {{url: '{}', audience: gateway}}}}", issuer.url());
    team.scratch.policy(&format!("{auth}\nremote: {{origin: '{}', {exchange}}}", team.upstream.origin));
    team.add_replica();

    let tokens = [("ada", 1), ("ada", 2), ("ben", 3)]
        .map(|(user, number)| issuer.token(&team, 1, json!({"sub": user, "aud": "gateway", "jti": number})));
    let ada = team.replicas[1].stateless().bearing(&tokens[0]).initialized();
    for client in [ada.bearing(&tokens[1]), team.replicas[1].stateless().bearing(&tokens[2]), ada] {
        assert_eq!(client.call("get_note", json!({}))["content"][0]["text"], "ok");
    }
    assert_eq!(team.upstream.bearers(), ["Bearer for-2", "Bearer for-3", "Bearer for-1"]);
    let sent = format!("{:?}", team.upstream.seen(|_| true));
    assert!(tokens.iter().all(|token| !sent.contains(token)));
}
