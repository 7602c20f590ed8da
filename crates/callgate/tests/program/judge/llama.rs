//! A real server and a real model. The model is too small to judge well, so only the form of its answer is checked.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread;

use super::mail;
use crate::support::{Scratch, repository, skip};

struct Server(std::process::Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn llama_server_answers_under_the_schema() {
    let (scratch, folder) = (Scratch::new(), repository().join("target/test-judge"));
    let (program, model) = (folder.join("llama/bin/llama-server"), folder.join("model.gguf"));
    if !program.exists() || !model.exists() {
        skip("llama-server and its model, which tests/judge/install fetches");
        return;
    }
    let mut command = scratch.command(program);
    command.arg("-m").arg(model).args(["--host", "127.0.0.1", "--port", "0", "-c", "2048", "-t", "1", "-np", "1"]);
    let mut server = Server(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    let url = lines.find_map(|line| Some(line.split_once("listening on ")?.1.split(' ').next()?.to_owned()));
    thread::spawn(move || lines.count());

    scratch
        .policy(&format!("judge: {{url: '{}', model: small, timeout_seconds: 600}}", url.expect("it did not start")));
    let call = scratch.run(&["check", "send_mail", &mail("Hello.").to_string(), "--format", "json"]).json();
    assert!(call["judge"]["verdict"].is_string() && call["judge"]["confidence"].is_number(), "{call}");
}
