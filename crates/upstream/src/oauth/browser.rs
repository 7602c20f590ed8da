//! Opens the user's browser. It is only ever given an address of our own making, and no shell is involved.

use std::process::{Command, Stdio};
use std::{env, thread};

use tokio::sync::oneshot;

use crate::Result;

/// Gets a value if the browser could not show the page.
pub(super) type Failed = oneshot::Receiver<()>;

pub(super) struct Browser(Command);

impl Browser {
    /// `$BROWSER`, else the desktop's own opener, if there is a desktop.
    pub(super) fn find() -> Option<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let command = match variable("BROWSER") {
            Some(program) => Command::new(env::split_paths(&program).next()?),
            None if cfg!(target_os = "macos") => Command::new("open"),
            None if cfg!(windows) => {
                let mut command = Command::new("rundll32");
                command.arg("url.dll,FileProtocolHandler");
                command
            }
            None => variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).map(|_| Command::new("xdg-open"))?,
        };
        Some(Self(command))
    }

    pub(super) fn open(mut self, address: &str) -> Result<Failed> {
        // A host ends its servers as a group, and a browser that was started here must outlive that.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut self.0, 0);
        let started = self.0.arg(address).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let (failed, has_failed) = oneshot::channel();
        let watched = started.and_then(|mut process| {
            thread::Builder::new().spawn(move || process.wait().is_ok_and(|it| it.success()) || failed.send(()).is_ok())
        });
        watched.map(|_| has_failed).map_err(|error| format!("no browser could be started ({error})").into())
    }
}
