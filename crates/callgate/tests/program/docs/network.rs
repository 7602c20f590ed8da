//! The pages on remote servers and the gateway. Mocks on the loopback take the place of the sites that they name.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::page::Page;
use crate::access::tokens::{Issuer, now};
use crate::remote::mock::{Mock, json_response};
use crate::remote::sign_in::{browser, provider};
use crate::replicas::postgres;
use crate::serve::support::{Client, Served, key, key_entry};
use crate::serve::upstreams::make_certificate;
use crate::support::{PROGRAM, Ran, terminal, tool};

#[test]
fn remote() {
    let (mut page, server) = (Page::of("remote"), Mock::start(|_| None));
    let mut tracker = page.swap("https://mcp.example.com", &server.origin).host("tracker");
    assert_eq!(tracker.call("get_issue", json!({})).send().text, "ok");
    let call = |page: &Page, name: &str, url: &str, tool: &str| {
        let mut client = page.connect(page.scratch.command(PROGRAM).args(["wrap", "--name", name, "--url", url]));
        assert_eq!(client.call(tool, json!({})).send().text, "ok");
    };

    page.scratch.program("pass", r#"echo "pass-$2""#);
    page.set("TRACKER_KEY", "made-up").policy("X-Api-Key", "");
    call(&page, "tracker", &server.url, "get_issue");
    assert!(!server.seen(|request| request.header("x-api-key") == "made-up").is_empty());

    let exchange = Mock::start(|request| {
        let token = format!("{}-{}", request.field("subject_token"), request.field("scope"));
        Some(json_response(200, json!({"access_token": token, "token_type": "Bearer"})))
    });
    page.scratch.program("mint-token", r#"echo "minted-$CALLGATE_TOOL""#);
    let identity = page.scratch.write("identity", "ada");
    page.swap("https://login.example.com", &exchange.origin).swap("https://billing.example.com", &server.origin);
    page.swap("/run/secrets/identity", identity.display()).set("EXCHANGE_SECRET", "made-up").policy("exchange:", "");
    for (name, tool) in [("tracker", "get_issue"), ("tracker", "delete_issue"), ("billing", "get_bill")] {
        call(&page, name, &server.url, tool);
    }
    let tokens = ["pass-tracker", "ada-issues.read", "ada-issues.delete", "minted-get_bill"];
    assert_eq!(server.bearers()[1..], tokens.map(|token| format!("Bearer {token}")));

    let (provider, browser) = (provider(json!({})), browser(&page.scratch));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    page.scratch.write("home/.secrets/tracker-client", "made-up");
    page.swap("https://login.example.com", format!("{}/tenant", provider.origin)).swap("8976", port);
    page.set("BROWSER", browser).policy("oauth:", "").run(&["login", "--name", "tracker", &provider.url]).succeeds();
    let asked = &provider.seen(|request| request.target.starts_with("/authorize"))[0];
    let expected = ["callgate", "issues.read issues.write", &format!("http://127.0.0.1:{port}/callback")];
    assert_eq!(["client_id", "scope", "redirect_uri"].map(|name| asked.field(name)), expected);
    call(&page, "tracker", &provider.url, "get_issue");
}

#[test]
fn serve() {
    let (mut page, server) = (Page::of("serve"), Mock::start(|_| None));
    page.swap("https://mcp.example.com", &server.origin);
    offers(page.serve("--url"), &["write_file"]);
    offers(page.serve("server-memory"), &["read_graph"]);

    page.set("TRACKER_TOKEN", "made-up").policy("upstreams:", "");
    fs::rename(page.scratch.state.join("policy.yaml"), page.scratch.project.join("team.yaml")).unwrap();
    let team = page.serve("team.yaml");
    assert!(
        refusal(team.stateless().at("/mcp/tracker").initialized().call("delete_issue", json!({}))).contains("admin")
    );
    offers(team, &["tracker__write_file", "browser__get_note", "time__get_note"]);
    assert!(!server.seen(|request| request.header("authorization") == "Bearer made-up").is_empty());

    make_certificate(&page.scratch, "key.pem");
    page.swap("/etc/callgate/chain.pem", "cert.pem").swap("/etc/callgate/key.pem", "key.pem");
    let served = Served::start(page.policy("tls:", ""), &["--url", &server.url]);
    let is_refused = |header: &str| {
        let options = ["-qsS", "--cacert", "cert.pem", "-o", "/dev/null", "-w", "%{http_code}", "-H", header];
        Ran::from(page.scratch.command("curl").args(options).arg(&served.url).output().unwrap()).succeeds().stdout
            == "403"
    };
    assert!(!is_refused("Host: mcp.example.com") && !is_refused("Origin: https://chat.example.com"));
    assert!(is_refused("Host: other.example.com") && is_refused("Origin: https://other.example.com"));
}

#[test]
fn access() {
    let (mut page, issuer) = (Page::of("access"), Issuer::start());
    page.swap("https://id.example.com", issuer.url()).set("CONSOLE_SECRET", "made-up");
    let tools = [("refund", "account"), ("send_payment", "note"), ("get_note", "id")];
    let tools = tools.map(|(name, argument)| tool(name, "", &[argument]));
    let last_user = |page: &Page| page.scratch.log(&["--verdict", "allow"]).pop().unwrap()["user"].clone();

    let served = Served::mock(page.policy("refund:", ""), "bank", &tools);
    let refund = |scope: &str, account: &str| {
        let claims = json!({"sub": "ada", "aud": "https://gate.example.com/mcp", "scope": scope, "accounts": ["A-17"]});
        served.stateless().bearing(&issuer.issue(claims)).call("refund", json!({"account": account}))
    };
    assert_eq!(refund("payments", "A-17")["content"][0]["text"], "ok");
    assert!(refusal(refund("payments", "A-18")).contains("A-18") && refusal(refund("", "A-17")).contains("payments"));

    let made = page.scratch.run(&["key", "nightly-report", "--format", "json"]).json();
    page.swap("hash: sha256:", format!("hash: {} #", made["hash"]));
    let served = Served::mock(page.policy("nightly-report", ""), "bank", &tools);
    reads(&served.stateless().bearing(made["key"].as_str().unwrap()));
    assert_eq!(last_user(&page), "ada");

    let keys = format!("  keys: {{{}}}", key_entry("support-agent", ""));
    let served = Served::mock(page.policy("services:", &keys), "bank", &tools);
    let service = served.stateless().bearing(&key("support-agent"));
    let service = service.with("Callgate-User", "kim").with("Callgate-Conversation", "ticket-88");
    reads(&service);
    assert_eq!(last_user(&page), "kim");

    page.run("--reason").succeeds();
    assert!(refusal(service.call("get_note", json!({}))).contains("incident 12"));
    page.confirm("--resume").succeeds();
    reads(&service);

    let served = Served::mock(page.policy("second_person:", ""), "bank", &tools);
    let caller = |user: &str, scope: &str, age: u64| {
        let claims = json!({"sub": user, "aud": served.url, "scope": scope, "auth_time": now() - age});
        served.stateless().bearing(&issuer.issue(claims))
    };
    let pay = || caller("ada", "", 0).call("send_payment", json!({}));
    let held = pay()["_meta"].take();
    page.shows_json("callgate/approval", &held, &["id", "expiresAt", "statusUrl"]);
    let path = format!("/approvals/{}/approve", held["callgate/approval"]["id"]);
    let approvers = [("callgate.approve", 0), ("callgate.approve finance", 600), ("callgate.approve finance", 0)];
    assert_eq!(
        approvers.map(|(scope, age)| caller("bob", scope, age).at(&path).send("POST", "").status),
        [403, 401, 200]
    );
    assert_eq!(pay()["content"][0]["text"], "ok");
}

#[test]
fn deployment() {
    let (mut page, issuer, server) = (Page::of("deployment"), Issuer::start(), Mock::start(|_| None));
    page.swap("https://id.example.com", issuer.url()).swap("https://tickets.example.com", &server.origin);
    page.policy("upstreams:", "");
    fs::rename(page.scratch.state.join("policy.yaml"), page.scratch.project.join("policy.yaml")).unwrap();

    let store = postgres::Server::shared().database();
    let key = Ran::from(page.shell("openssl rand -hex 32").output().unwrap()).succeeds().stdout;
    page.swap("db.example.com/callgate", store.split_once('@').unwrap().1).swap("...", key.trim());
    page.swap("0.0.0.0:8080", "127.0.0.1:0");
    let [store, key, serve] = ["CALLGATE_STORE", "CALLGATE_KEY", "callgate serve"].map(|part| page.take(part).text);
    let on_machine = |name: &str, line: &str| {
        let mut command = page.shell(&format!("{store}\n{key}\nexec {line}"));
        command.env("CALLGATE_HOME", page.scratch.root.join(name));
        command
    };
    let token = issuer.issue(json!({"sub": "ada", "aud": "https://gate.example.com/mcp"}));
    let replicas = ["one", "two"].map(|name| Served::spawn(&page.scratch, &mut on_machine(name, &serve)));
    for replica in &replicas {
        assert_eq!([replica.get("/readyz").status, replica.get("/mcp").status], [200, 401]);
        reads(&replica.stateless().bearing(&token).initialized());
    }
    let log = terminal::run(&mut on_machine("three", "callgate log"), "").succeeds();
    assert_eq!(log.stdout.matches("tickets get_note").count(), 2, "{log:#?}");
    replicas.into_iter().for_each(stop);
}

#[track_caller]
fn offers(served: Served, tools: &[&str]) {
    let listed = served.client().tools();
    assert!(tools.iter().all(|tool| listed.iter().any(|name| name == tool)), "{listed:?}");
    stop(served);
}

fn stop(mut served: Served) {
    served.terminate();
    assert_eq!(served.wait(), Some(0));
}

#[track_caller]
fn reads(client: &Client) {
    assert_eq!(client.call("get_note", json!({}))["content"][0]["text"], "ok");
}

#[track_caller]
fn refusal(result: Value) -> String {
    assert_eq!(result["isError"], true, "{result}");
    result["content"][0]["text"].as_str().unwrap().into()
}
