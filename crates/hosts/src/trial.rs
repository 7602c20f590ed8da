//! Starts a server as its host would, to see whether it answers.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{Launch, Machine};

const PATIENCE: Duration = Duration::from_secs(10);

/// How a wrapped entry fared.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Start {
    Started,
    /// The server does not start without Callgate either, for this reason, so the entry is no worse for it.
    FailsAnyway(String),
    /// It starts only without Callgate.
    Broken,
    /// The entry uses a variable that only its host can fill in.
    Untried,
}

/// Tries the `wrapped` entry of a host that works in `folder`.
pub fn try_start(machine: &Machine, wrapped: &Launch, folder: &Path) -> Start {
    let Some(wrapped) = expanded(machine, wrapped, folder) else { return Start::Untried };
    let attempt = |launch: &Launch| Connection::open(launch, folder).map(drop);
    if attempt(&wrapped).is_ok() {
        return Start::Started;
    }
    match wrapped.unwrapped().as_ref().map(attempt) {
        Some(Err(cause)) => Start::FailsAnyway(cause.to_string()),
        // The first attempt may have spent its time downloading the server.
        _ if attempt(&wrapped).is_ok() => Start::Started,
        _ => Start::Broken,
    }
}

/// `launch` with the variables filled in that hosts agree on.
fn expanded(machine: &Machine, launch: &Launch, folder: &Path) -> Option<Launch> {
    let value = |reference: &str| match reference {
        "userHome" => machine.home.to_str(),
        "workspaceFolder" => folder.to_str(),
        _ => machine.variable(reference.strip_prefix("env:").unwrap_or(reference))?.to_str(),
    };
    let fill = |text: &String| {
        let mut pieces = text.split("${");
        let mut filled = pieces.next()?.to_owned();
        for piece in pieces {
            let (reference, rest) = piece.split_once('}')?;
            let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, or)| (name, Some(or)));
            filled.extend([value(name).or(default)?, rest]);
        }
        Some(filled)
    };
    Some(Launch {
        command: fill(&launch.command)?,
        args: launch.args.iter().map(fill).collect::<Option<_>>()?,
        env: launch.env.iter().map(|(name, text)| Some((name.clone(), fill(text)?))).collect::<Option<_>>()?,
        cwd: launch.cwd.as_ref().map_or(Some(None), |cwd| fill(cwd).map(Some))?,
    })
}

/// A minimal MCP client. Dropping it ends the server.
pub struct Connection {
    child: Child,
    replies: Receiver<Value>,
    requests: u64,
}

impl Connection {
    /// Starts the server and completes the handshake.
    pub fn open(launch: &Launch, folder: &Path) -> io::Result<Self> {
        let mut command = Command::new(&launch.command);
        command
            .args(&launch.args)
            .envs(&launch.env)
            .current_dir(folder.join(launch.cwd.as_deref().unwrap_or_default()));
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let (sender, replies) = mpsc::sync_channel(16);
        thread::spawn(move || {
            let messages =
                output.split(b'\n').map_while(Result::ok).flat_map(|line| serde_json::from_slice::<Value>(&line));
            messages.filter(|message| message["method"].is_null()).try_for_each(|reply| sender.send(reply))
        });
        let mut connection = Self { child, replies, requests: 0 };
        let client = json!({"name": "callgate", "version": env!("CARGO_PKG_VERSION")});
        connection.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        )?;
        // A server that has answered has started, even if it is gone by now.
        let _ = connection.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        Ok(connection)
    }

    /// The result of one request.
    pub fn request(&mut self, method: &str, params: Value) -> io::Result<Value> {
        let ended = || io::Error::other("it ended without answering");
        self.requests += 1;
        self.send(&json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}))
            .map_err(|_| ended())?;
        let deadline = Instant::now() + PATIENCE;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match self.replies.recv_timeout(left) {
                Ok(mut reply) if reply["id"] == self.requests => {
                    let refused = || io::Error::other(format!("it answered `{method}` with an error"));
                    return reply.get_mut("result").map(Value::take).ok_or_else(refused);
                }
                Err(RecvTimeoutError::Disconnected) => return Err(ended()),
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Err(io::Error::other(format!("it did not answer within {} seconds", PATIENCE.as_secs())))
    }

    fn send(&mut self, message: &Value) -> io::Result<()> {
        self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{message}\n").as_bytes())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A server that takes the hint closes its output, and can clean up first.
        drop(self.child.stdin.take());
        let _ = self.replies.recv_timeout(Duration::from_secs(2));
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Platform;

    fn machine() -> Machine {
        Machine { platform: Platform::Linux, home: "/h".into(), variables: [("A".into(), "a".into())].into() }
    }

    #[test]
    fn variables_are_filled_in_or_the_entry_is_not_tried() {
        let fill = |text: &str| {
            let launch = Launch { command: text.into(), ..Launch::default() };
            expanded(&machine(), &launch, Path::new("/w")).map(|launch| launch.command)
        };
        assert_eq!(fill("${A}${env:A}/${B:-b}${userHome}${workspaceFolder}$A").unwrap(), "aa/b/h/w$A");
        assert_eq!(fill("${input:token}"), None);
    }

    #[cfg(unix)]
    #[test]
    fn only_an_entry_that_works_without_its_wrapper_is_broken() {
        let start = |script: &str| {
            let args = ["wrap", "--", "sh", "-c", script].map(String::from).into();
            let wrapped = Launch { command: "/nowhere/callgate".into(), args, ..Launch::default() };
            try_start(&machine(), &wrapped, &std::env::temp_dir())
        };
        assert_eq!(start(r#"read line; echo '{"id": 1, "result": {}}'"#), Start::Broken);
        assert_eq!(start("exit 1"), Start::FailsAnyway("it ended without answering".into()));
    }
}
