//! `install` for remote servers.

use std::fs;

use serde_json::{Value, json};

use super::call;
use super::mock::{Mock, response};
use crate::support::{Client, Scratch};

#[test]
fn a_server_that_answers_through_callgate_is_wrapped_and_the_others_are_left() {
    let (open, locked) = (Mock::start(|_| None), Mock::start(|_| Some(response(401, "", ""))));
    let servers = json!({
        "open": {"type": "http", "url": open.url, "headers": {"Authorization": "Bearer open-sesame"}},
        "locked": {"type": "http", "url": locked.url},
    });
    let (scratch, original) = (Scratch::new(), format!("{:#}", json!({"mcpServers": servers})));
    let config = scratch.write("home/.claude.json", &original);
    let ran = scratch.run(&["install", "--yes"]).succeeds().says("`open` is wrapped").says("did not answer through");
    assert!(
        ran.stdout.contains(&format!(r#""CALLGATE_URL": "{}""#, open.url)) && !ran.stdout.contains("sesame"),
        "{}",
        ran.stdout
    );

    let installed = serde_json::from_slice::<Value>(&fs::read(&config).unwrap()).unwrap()["mcpServers"].take();
    let entry = &installed["open"];
    assert_eq!((&installed["locked"], &entry["type"]), (&servers["locked"], &json!("stdio")));
    assert!(!entry["args"].to_string().contains("sesame"));
    let mut command = scratch.command(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().filter_map(Value::as_str));
    command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    let mut client = Client::start(&mut command, scratch.write("open.log", ""));
    client.initialize(json!({}));
    assert_eq!(call(&mut client, "get_more"), "ok");
    assert_eq!(open.bearers(), ["Bearer open-sesame"]);

    scratch.run(&["uninstall"]).succeeds();
    assert_eq!(fs::read_to_string(&config).unwrap(), original);
}
