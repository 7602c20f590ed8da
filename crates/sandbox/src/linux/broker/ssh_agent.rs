//! An SSH agent for a server whose user runs none, so that git over SSH works while the keys stay unreadable.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Once;

/// Starts when the server first connects to its socket, and ends with the server's tree.
pub struct SshAgent {
    pub socket: PathBuf,
    keys: Vec<PathBuf>,
    started: Once,
}

impl SshAgent {
    pub fn new(folder: &Path, keys: &[PathBuf]) -> Self {
        Self { socket: folder.join("ssh-agent"), keys: keys.to_vec(), started: Once::new() }
    }

    /// If this fails there is no socket, which the server's `ssh` reports.
    pub(super) fn start(&self) {
        self.started.call_once(|| {
            // The agent is not confined, so no client may have it load a library.
            let _ = self.run(Command::new("/usr/bin/ssh-agent").args(["-P", "", "-a"]).arg(&self.socket));
            let _ = self.run(Command::new("/usr/bin/ssh-add").arg("--").args(&self.keys));
        });
    }

    fn run(&self, command: &mut Command) -> io::Result<()> {
        // A key with a passphrase is skipped, and nobody is asked for it.
        command.env_clear().env("SSH_AUTH_SOCK", &self.socket);
        command.env("SSH_ASKPASS", "/bin/false").env("SSH_ASKPASS_REQUIRE", "force");
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        // The supervisor's main thread reaps every child, so the end of the output stands in for waiting.
        child.stdout.take().map_or(Ok(0), |mut output| io::copy(&mut output, &mut io::sink())).map(drop)
    }
}
