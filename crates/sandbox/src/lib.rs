//! Supervising, confining, watching and previewing processes.
//!
//! A [`Launch`] starts a server below a supervisor. With a [`Confinement`], Landlock holds the server to its
//! rules, and seccomp shows its file, program and network calls to a broker in the supervisor. The broker explains
//! refusals, feeds the [`Watch`], and does for the server what is allowed but beyond Landlock's allow-list.
//! A [`ThrowawayCopy`] runs all that on overlays with no network, and [`preview`] reports what changed in them.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod confinement;
pub mod host;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
mod noise;
#[cfg(not(target_os = "linux"))]
mod portable;
mod preview;
mod program;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod watch;

pub use callgate_evidence::{Conduct, Deed, DeedKind};
pub use confinement::{Confinement, Enforced, Limits};
pub use launch::{Launch, LaunchError, Server};
#[cfg(target_os = "linux")]
use linux as platform;
pub use platform::{Process, ThrowawayCopy, run_helper_if_asked, system_support, widen_pipe};
#[cfg(not(target_os = "linux"))]
use portable as platform;
pub use preview::{Change, ChangeKind, CopyError, Preview, hindrances, preview};
pub use program::locate_program;
pub use watch::{Span, Watch, Watching};
