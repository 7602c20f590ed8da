//! Sign-in by OAuth. The browser is `curl`, and the providers consent at once.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::mock::{Mock, json_response, response};
use super::sdk::Sdk;
use super::{assert_holds, call, refusal, session, wrap};
use crate::support::{PROGRAM, Ran, Scratch};

/// It first comes back with a forged answer, which must change nothing.
pub fn browser(scratch: &Scratch) -> String {
    let script = "curl -s \"${1%/start/*}/callback?code=forged&state=guess\"\nexec curl -sfL \"$1\"\n";
    scratch.program("browser", script).display().to_string()
}

fn login(scratch: &Scratch, arguments: &[&str]) -> Ran {
    scratch
        .command(PROGRAM)
        .arg("login")
        .args(arguments)
        .env("BROWSER", browser(scratch))
        .env("S", "pw")
        .output()
        .unwrap()
        .into()
}

#[test]
fn a_sign_in_is_picked_up_refreshed_once_between_processes_and_forgotten() {
    let scratch = Scratch::new();
    let server = Sdk::start(&scratch, "oauth");
    let mut first = wrap(&scratch, &server.url, &[], &[]);
    assert_holds(first.initialize(json!({})), &format!("`callgate login {}`", server.url));
    login(&scratch, &[&server.url]).succeeds().says("Signed in");
    let folder = scratch.state.join("sign-ins");
    let file = fs::read_dir(&folder)
        .unwrap()
        .map(|it| it.unwrap().path())
        .find(|it| it.extension().unwrap() == "json")
        .unwrap();
    assert_eq!([&folder, &file].map(|path| path.metadata().unwrap().permissions().mode() & 0o777), [0o700, 0o600]);
    assert!(first.initialize(json!({}))["result"].is_object());

    let mut clients = [first, session(&scratch, &server.url, &[], &[]), session(&scratch, &server.url, &[], &[])];
    for round in 1..=2 {
        scratch.write("expire", "");
        clients.iter_mut().for_each(|client| _ = client.call("get_text", json!({})).begin());
        clients.iter_mut().for_each(|client| assert_holds(client.receive(), "\"ok\""));
        assert_eq!(server.saw("POST /token"), 1 + round);
    }
    drop(clients);

    scratch.run(&["login", "--forget", &server.url]).succeeds().says("deleted and revoked");
    scratch.run(&["login", "--forget", &server.url]).succeeds().says("no sign-in");
    assert_holds(refusal(wrap(&scratch, &server.url, &[], &[])), "needs a sign-in");
}

#[test]
fn wrap_opens_one_browser_however_many_processes_wait() {
    let scratch = Scratch::new();
    let (server, browser) = (Sdk::start(&scratch, "oauth"), browser(&scratch));
    assert_holds(refusal(wrap(&scratch, &server.url, &[], &[("BROWSER", "false")])), "could not be opened");
    let params =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let mut clients = [(); 2].map(|()| wrap(&scratch, &server.url, &[], &[("BROWSER", &browser)]));
    clients.iter_mut().for_each(|client| _ = client.begin("initialize", params.clone()));
    clients.iter_mut().for_each(|client| assert_holds(client.receive(), "serverInfo"));
    assert_eq!(server.saw("GET /authorize"), 1);
}

/// A server that is its own OpenID provider under a path, with `changes` to what it says.
pub fn provider(changes: Value) -> Mock {
    Mock::start(move |request| {
        let origin = format!("http://{}", request.header("host"));
        let (issuer, path) = (format!("{origin}/tenant"), request.target.split('?').next().unwrap());
        let mut said = json!({
            "resource": origin, "authorization_servers": [issuer], "issuer": issuer, "answer": format!("code=c&iss={issuer}"),
            "authorization_endpoint": format!("{origin}/authorize"), "token_endpoint": format!("{origin}/token"),
            "code_challenge_methods_supported": ["S256"], "authorization_response_iss_parameter_supported": true,
            "access_token": "issued", "refresh_token": "again",
        });
        said.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let back = format!(
            "Location: {}?state={}&{}",
            request.field("redirect_uri"),
            request.field("state"),
            said["answer"].as_str()?
        );
        let challenge = |rest: &str| format!("WWW-Authenticate: Bearer {rest}");
        Some(match path {
            "/about" | "/tenant/.well-known/openid-configuration" | "/token" => json_response(200, said),
            "/authorize" => response(302, &back, ""),
            "/mcp" if request.header("authorization") != "Bearer issued" => {
                response(401, &challenge(&format!(r#"resource_metadata="{origin}/about", scope="read""#)), "")
            }
            "/mcp" if request.tool() == "get_all" => {
                response(403, &challenge(r#"error="insufficient_scope", scope="all""#), "")
            }
            "/mcp" => return None,
            _ => response(404, "", ""),
        })
    })
}

#[test]
fn a_configured_client_signs_in_and_steps_up() {
    let (server, scratch) = (provider(json!({"expires_in": 0})), Scratch::new());
    login(&scratch, &[&server.url]).exits(1).says("`remote.oauth.client_id`");
    scratch.policy("remote: {oauth: {client_id: gw, client_secret: {env: S}}}");
    login(&scratch, &[&server.url]).exits(1).says("needs `issuer`");
    scratch.policy(&format!(
        "remote: {{oauth: {{client_id: gw, client_secret: {{env: S}}, issuer: '{}/tenant'}}}}",
        server.origin
    ));
    login(&scratch, &[&server.url]).succeeds();
    assert_holds(call(&mut session(&scratch, &server.url, &[], &[("S", "pw")]), "get_all"), "--scope 'all'");
    login(&scratch, &[&server.url, "--scope", "all"]).succeeds();

    let visits = server.seen(|request| request.target.starts_with("/authorize"));
    assert_eq!(visits.iter().map(|visit| visit.field("scope")).collect::<Vec<_>>(), ["read", "all read"]);
    let asked = server.seen(|request| request.target == "/token");
    assert!(asked.iter().any(|request| request.field("refresh_token") == "again"));
    assert!(
        asked.iter().all(|it| it.header("authorization") == "Basic Z3c6cHc=" && it.field("resource") == server.origin)
    );
}

#[test]
fn a_provider_that_fails_a_check_gets_no_code() {
    for (changes, cause) in [
        (json!({"resource": "https://other.invalid/mcp"}), "for another server"),
        (json!({"issuer": "https://other.invalid"}), "another issuer"),
        (json!({"code_challenge_methods_supported": ["plain"]}), "PKCE"),
        (json!({"authorization_endpoint": "a:b"}), "not a safe address"),
        (json!({"answer": "code=c&iss=other"}), "does not come from the provider"),
        (json!({"answer": "code=c"}), "does not come from the provider"),
        (
            json!({"answer": "error=access_denied", "authorization_response_iss_parameter_supported": false}),
            "access_denied",
        ),
    ] {
        let (server, scratch) = (provider(changes), Scratch::new());
        scratch.policy("remote: {oauth: {client_id: gw}}");
        login(&scratch, &[&server.url]).exits(1).says(cause);
        assert!(server.seen(|request| request.target == "/token").is_empty());
    }
}
