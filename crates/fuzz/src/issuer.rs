//! The issuer of a gateway's tokens. It is in memory: no request leaves, whatever its address.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::http::{Response, StatusCode};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use callgate_gate::{Gate, Rulebook};
use callgate_serve::fuzzing::InMemory;
use callgate_upstream::fuzzing::cut_off;
use callgate_upstream::is_exposed;
use parking_lot::Mutex;
use reqwest::{Request, Url};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

use crate::Check;
use crate::pages::{Browser, receive};
use crate::support::{eventually, pass, paused_runtime, rulebook};

const ISSUER: &str = "https://login.example";

static KEYS: LazyLock<[Ed25519KeyPair; 2]> =
    LazyLock::new(|| [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()));

/// A step a line. `0HEADER|CLAIMS` signs a token with key 0, which `s` shows, and `k` publishes the other key in place
/// of the present one. `b` begins a sign-in, and `cQUERY` comes back from it. `<` starts the issuer's next reply.
///
/// A token counts only while its key is published and it has not expired, and only if it is for this gateway.
pub const TOKENS: Check = Check {
    seeds: &[
        r#"0{"alg":"EdDSA","kid":"0"}|{"iss":"https://login.example","aud":"http://localhost/mcp","exp":$T,"sub":"bob"}
s
k
t
s
1{"alg":"EdDSA"}|{"iss":"https://login.example/","aud":["http://localhost/mcp"],"exp":$T,"nbf":1,"sub":"bob"}
s
t
t
t
s"#,
        r#"b
0{"alg":"EdDSA"}|{"iss":"https://login.example","aud":["a","http://localhost/mcp"],"exp":$T,"sub":"ada","nonce":"$N","auth_time":1}
ccode=a&state=b
ccode=a&state=$S&iss=https://login.example"#,
        r#"<{"issuer":"https://login.example","jwks_uri":"https://b.example/keys"}
<{"keys":[{"kty":"RSA","n":"AQAB","e":"AQAB"},{"kty":"OKP","crv":"Ed25519","x":"$K","use":"sig","alg":"EdDSA"}]}
0{"alg":"HS256","crit":["a"]}|{}
s"#,
    ],
    check: |input| {
        static RULEBOOK: LazyLock<Arc<Rulebook>> = LazyLock::new(|| {
            rulebook(&format!(
                "auth: {{issuer: {{url: '{ISSUER}', sign_in: {{client_id: a}}}}, approvers: {{users: ada}}}}"
            ))
        });
        let (runtime, gate) = (paused_runtime(), Arc::new(Gate::in_memory(RULEBOOK.clone(), "/project".into())));
        let (_inside, issuer) = (runtime.enter(), Arc::new(Mutex::new(Issuer::default())));
        let (gateway, own) = (InMemory::new(&gate, Vec::new(), None), issuer.clone());
        cut_off(gateway.http(), Box::new(move |request| Box::pin(std::future::ready(Ok(own.lock().reply(&request))))));
        let (mut browser, mut attempt) = (Browser::default(), [String::new(), String::new()]);
        let (mut signer, mut claims) = (0, Value::Null);

        for step in String::from_utf8_lossy(input).lines().take(20) {
            let ((action, rest), now) = (step.split_at(step.ceil_char_boundary(1)), gate.now());
            let visit = |line: &str| Some(receive(&runtime, gateway.respond(browser.request(line)?)).0);
            let names = |claim: &str, name: &str| {
                let listed = claims[claim].as_array().map_or(std::slice::from_ref(&claims[claim]), Vec::as_slice);
                listed.iter().any(|it| it.as_str().is_some_and(|it| it.trim_end_matches('/') == name))
            };
            let is_valid = names("iss", ISSUER)
                && names("aud", "http://localhost/mcp")
                && claims["exp"].as_f64() > Some(now as f64 / 1000.0);
            match action {
                "0" | "1" => {
                    let text = rest.replace("$T", &(now / 1000 + 1000).to_string()).replace("$N", &attempt[1]);
                    let (header, body) = text.split_once('|').unwrap_or_default();
                    (signer, claims) = (usize::from(action == "1"), serde_json::from_str(body).unwrap_or_default());
                    let signed = [header, body].map(|part| BASE64.encode(part)).join(".");
                    issuer.lock().token = format!("{signed}.{}", BASE64.encode(KEYS[signer].sign(signed.as_bytes())));
                }
                // The keys are also fetched on a thread of their own, which may not have finished.
                "s" => eventually("a token outlasts its key", || {
                    let line = format!("GET /mcp/none|authorization: Bearer {}", issuer.lock().token);
                    let was_published = issuer.lock().was_published[signer];
                    let is_let_in = visit(&line).is_some_and(|response| response.status() == StatusCode::NOT_FOUND);
                    assert!(!is_let_in || is_valid, "{claims}");
                    !is_let_in || was_published
                }),
                "b" => {
                    let response = visit("GET /sign-in/issuer").unwrap();
                    let header = |name| response.headers().get(name).map_or("", |value| value.to_str().unwrap());
                    let Ok(page) = header("location").parse::<Url>() else { continue };
                    assert!(!is_exposed(&page), "{page}");
                    let given = |name| page.query_pairs().filter(|(key, _)| key == name).last().unwrap().1.into();
                    (browser, attempt) = (Browser::admitted(header("set-cookie"), ""), ["state", "nonce"].map(given));
                }
                "c" => {
                    let response =
                        visit(&format!("GET /sign-in/callback?{}|cookie: $cookie", rest.replace("$S", &attempt[0])));
                    let is_own = rest.contains("$S") && claims["nonce"] == attempt[1] && claims["sub"] == "ada";
                    assert!(
                        response.is_none_or(|it| !it.status().is_redirection())
                            || (is_valid && is_own && names("aud", "a"))
                    );
                }
                "t" => {
                    gate.advance_clock(400_000);
                    let before = issuer.lock().fetches;
                    eventually("the keys are not fetched again", || {
                        pass(&runtime, Duration::from_secs(400));
                        issuer.lock().fetches > before
                    });
                }
                "k" => issuer.lock().key ^= 1,
                "<" => issuer.lock().script.push_back(rest.into()),
                _ => {}
            }
        }
    },
};

#[derive(Default)]
struct Issuer {
    script: VecDeque<String>,
    /// The one that it publishes.
    key: usize,
    /// Whether the gateway may know each key.
    was_published: [bool; 2],
    /// How often it has been honest about them.
    fetches: usize,
    token: String,
}

impl Issuer {
    fn reply(&mut self, request: &Request) -> reqwest::Response {
        assert!(!is_exposed(request.url()), "{}", request.url());
        let (path, public) = (request.url().path(), BASE64.encode(KEYS[self.key].public_key()));
        let body = match self.script.pop_front() {
            Some(text) => {
                self.was_published[self.key] |= text.contains("$K");
                text.replace("$K", &public)
            }
            None if path.contains("/.well-known") => {
                let [keys, page, token] = ["keys", "page", "token"].map(|path| format!("{ISSUER}/{path}"));
                json!({"issuer": ISSUER, "jwks_uri": keys, "authorization_endpoint": page, "token_endpoint": token})
                    .to_string()
            }
            None if request.body().is_some() => json!({"id_token": self.token, "access_token": self.token}).to_string(),
            None => {
                (self.was_published, self.fetches) = ([self.key == 0, self.key == 1], self.fetches + 1);
                json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "kid": self.key.to_string(), "x": public}]})
                    .to_string()
            }
        };
        Response::new(body).into()
    }
}
