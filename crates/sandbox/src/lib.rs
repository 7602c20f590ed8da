//! Supervising, confining, watching and previewing processes.

pub mod host;
mod launch;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

pub use launch::{Launch, LaunchError, Server};
#[cfg(target_os = "linux")]
use linux as platform;
pub use platform::{Process, run_helper_if_asked, widen_pipe};
#[cfg(not(target_os = "linux"))]
use portable as platform;
