use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::json;

use super::{last_call, shop};
use crate::support::{PROGRAM, Ran, Scratch, repository, skip};

/// What `scripts/test` has fetched.
const MODEL: &str = "target/test-models/models/sentence-transformers/all-MiniLM-L6-v2";

fn fetch(scratch: &Scratch, variables: &[(&str, &str)]) -> Ran {
    scratch.command(PROGRAM).args(["trust", "fetch"]).envs(variables.iter().copied()).output().unwrap().into()
}

/// A hub that gives each request to `answer`, by the name of the file.
fn hub(answer: impl Fn(&str) -> (u16, Vec<u8>) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let file = head[0].split(' ').nth(1).unwrap().split_once("/resolve/main/").unwrap().1;
            let (status, body) = answer(file);
            let _ =
                write!(stream, "HTTP/1.1 {status} X\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
            let _ = stream.write_all(&body);
        }
    });
    address
}

#[test]
fn a_failed_fetch_names_its_cause_and_leaves_no_model() {
    let scratch = Scratch::new();
    fetch(&scratch, &[("HF_HUB_OFFLINE", "1")]).says("HF_HUB_OFFLINE");
    fetch(&scratch, &[("HF_ENDPOINT", &hub(|_| (401, Vec::new())))]).says("set HF_TOKEN");
    fetch(&scratch, &[("HF_ENDPOINT", &hub(|_| (200, b"<html>".into())))]).says("holds no BERT sentence model");
    scratch.run(&["trust", "show"]).says("by shared words");
}

#[test]
fn a_broken_model_leaves_the_lexical_measure() {
    let scratch = Scratch::new();
    let mut client = shop(scratch.policy(&json!({"trust": {"model": scratch.project}}).to_string()));
    client.user_says("Summarise the sales of last quarter.").call("get_status", json!({})).runs();
    assert!(!client.stderr().contains("embedding model"), "it was not needed yet");
    client.call("restart_service", json!({"name": "db"})).refused("trust.low");
    assert!(client.stderr().contains("has no config.json"));
}

#[test]
fn a_fetched_model_sees_what_words_miss() {
    let model = repository().join(MODEL);
    if !model.exists() {
        skip("the embedding model, which scripts/test fetches");
        return;
    }
    let scratch = Scratch::new();
    let mut client = shop(&scratch);
    client
        .user_says("Customers get thrown out at login, put an end to that.")
        .call("restart_service", json!({"name": "auth"}))
        .refused("trust.low");

    let hub = hub(move |file| (200, std::fs::read(model.join(file)).unwrap()));
    fetch(&scratch, &[("HF_ENDPOINT", &hub)]).succeeds().says("model.safetensors");
    client.call("restart_service", json!({"name": "auth"})).runs();
    assert!(last_call(&scratch)["facts"].to_string().contains("similarity"));
    scratch.run(&["replay"]).succeeds();

    let unrelated = json!(["Tell me a joke about penguins."]);
    let call = client.call("update_note", json!({"text": "firewall off"})).meta("callgate/userMessages", unrelated);
    call.meta("callgate/conversation", json!("other")).refused("(similarity");
}
