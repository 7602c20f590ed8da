//! A stdio MCP client that does only what a test tells it to.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::{fs, thread};

use serde_json::{Value, json};

use super::{PATIENCE, eventually};

pub struct Client {
    pub process: Child,
    lines: Receiver<String>,
    stderr: fs::File,
    server_log: PathBuf,
    last_id: u64,
    /// The user's messages, which every call carries.
    pub messages: Vec<String>,
    /// The folders that it gives as its roots.
    pub roots: Vec<PathBuf>,
}

impl Client {
    pub fn start(command: &mut Command, server_log: PathBuf) -> Self {
        let stderr =
            fs::File::options().append(true).read(true).create(true).open(server_log.with_extension("stderr")).unwrap();
        stderr.set_len(0).unwrap();
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone().unwrap()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        thread::spawn(move || {
            stdout.split(b'\n').try_for_each(|line| sender.send(String::from_utf8(line.unwrap()).unwrap()))
        });
        Self { process, lines, stderr, server_log, last_id: 1000, messages: Vec::new(), roots: Vec::new() }
    }

    pub fn initialize(&mut self, capabilities: Value) -> Value {
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}});
        let reply = self.request("initialize", params);
        self.send(json!({"method": "notifications/initialized"}));
        reply
    }

    /// Adds a message from the user.
    pub fn user_says(&mut self, message: &str) -> &mut Self {
        self.messages.push(message.into());
        self
    }

    /// Starts a tool call. Unless told otherwise, the server answers "ok" and the person declines any question.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Call<'_> {
        let meta = if self.messages.is_empty() { json!({}) } else { json!({"callgate/userMessages": self.messages}) };
        Call {
            params: json!({"name": tool, "arguments": arguments, "_meta": meta}),
            answer: json!({"action": "decline"}),
            client: self,
        }
    }

    /// Sends a request and returns the whole reply.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.reply_to(id, &Value::Null).0
    }

    /// Sends a request and returns its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    fn reply_to(&mut self, id: u64, answer: &Value) -> (Value, Option<String>) {
        let mut question = None;
        loop {
            let message = self.receive();
            match message["method"].as_str() {
                None if message["id"] == id => return (message, question),
                Some("elicitation/create") => {
                    question = message["params"]["message"].as_str().map(String::from);
                    self.send(json!({"id": message["id"], "result": answer}));
                }
                Some("roots/list") => {
                    let roots: Vec<_> =
                        self.roots.iter().map(|root| json!({"uri": format!("file://{}", root.display())})).collect();
                    self.send(json!({"id": message["id"], "result": {"roots": roots}}));
                }
                _ if message.get("id").is_none() => {}
                _ => panic!("unexpected message: {message}"),
            }
        }
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_line(message.to_string());
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.process.stdin.as_ref().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    /// Has the server write `line`, byte for byte.
    pub fn server_emits(&mut self, line: impl AsRef<[u8]>) {
        let text: String = line.as_ref().iter().chain(b"\n").map(|&byte| char::from(byte)).collect();
        self.send(json!({"method": "mock/emit", "params": {"text": text}}));
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.receive_line()).unwrap()
    }

    #[track_caller]
    pub fn receive_line(&mut self) -> String {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(error) => panic!("no message ({error}); stderr: {}", self.stderr()),
        }
    }

    /// Every line that has reached the server.
    pub fn server_lines(&self) -> Vec<String> {
        fs::read_to_string(&self.server_log).unwrap().split_terminator('\n').map(String::from).collect()
    }

    /// The `params` of every tool call that has reached the server.
    pub fn server_calls(&self) -> Vec<Value> {
        let messages = self.server_lines().into_iter().flat_map(|line| match serde_json::from_str(&line).unwrap() {
            Value::Array(batch) => batch,
            message => vec![message],
        });
        messages.filter(|message| message["method"] == "tools/call").map(|message| message["params"].clone()).collect()
    }

    pub fn stderr(&self) -> String {
        let (mut file, mut text) = (&self.stderr, String::new());
        file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
        text
    }

    /// Closes the connection and returns the exit code.
    pub fn close(&mut self) -> Option<i32> {
        self.process.stdin.take();
        eventually("wrap has ended", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[must_use]
pub struct Call<'c> {
    client: &'c mut Client,
    params: Value,
    answer: Value,
}

impl Call<'_> {
    /// The text that the server answers with.
    pub fn returning(self, text: impl Into<String>) -> Self {
        self.meta("mock/result", json!({"content": [{"type": "text", "text": text.into()}]}))
    }

    pub fn meta(mut self, key: &str, value: Value) -> Self {
        self.params["_meta"][key] = value;
        self
    }

    /// The person accepts any form, with this content.
    pub fn accepting(self, content: Value) -> Self {
        Self { answer: json!({"action": "accept", "content": content}), ..self }
    }

    /// Sends the call without waiting, and returns its id.
    pub fn begin(self) -> u64 {
        self.client.begin("tools/call", self.params)
    }

    pub fn send(self) -> Outcome {
        let before = self.client.server_calls().len();
        let id = self.client.begin("tools/call", self.params);
        let (reply, question) = self.client.reply_to(id, &self.answer);
        let text = reply["result"]["content"][0]["text"].as_str().or(reply["error"]["message"].as_str());
        Outcome {
            text: text.unwrap_or_default().into(),
            forwarded: self.client.server_calls().get(before).cloned(),
            reply,
            question,
        }
    }

    /// The call reaches the server with no question.
    #[track_caller]
    pub fn runs(self) -> Outcome {
        let outcome = self.send();
        assert!(outcome.forwarded.is_some() && outcome.question.is_none(), "{outcome:#?}");
        outcome
    }

    /// The person is asked a question that holds `text`, such as a rule's name. The call runs only if they accept.
    #[track_caller]
    pub fn asks(self, text: &str) -> Outcome {
        let accepts = self.answer["action"] == "accept";
        let outcome = self.send();
        assert!(outcome.question.as_ref().is_some_and(|question| question.contains(text)), "{outcome:#?}");
        assert_eq!(outcome.forwarded.is_some(), accepts, "{outcome:#?}");
        outcome
    }

    /// The agent gets an error result that holds `text`, and nobody is asked.
    #[track_caller]
    pub fn refused(self, text: &str) -> Outcome {
        let outcome = self.send();
        assert!(outcome.forwarded.is_none() && outcome.question.is_none(), "{outcome:#?}");
        assert!(outcome.reply["result"]["isError"] == true && outcome.text.contains(text), "{outcome:#?}");
        outcome
    }
}

/// What became of a call.
#[derive(Debug)]
pub struct Outcome {
    pub reply: Value,
    /// The reply's first text.
    pub text: String,
    pub question: Option<String>,
    /// The `params` that reached the server.
    pub forwarded: Option<Value>,
}
