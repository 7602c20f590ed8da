//! Hooks and config files of agent hosts.
//!
//! [`Machine`] knows where each [`Host`] keeps its files, [`config`] reads and edits them without loss, [`install`]
//! plans the edits that guard a host and those that undo them, and [`hook`] speaks each host's hook dialect.
//! [`health`] finds what has come loose since, and [`trial`] starts a server as its host would.

pub mod config;
pub mod health;
pub mod hook;
mod host;
pub mod install;
mod machine;
pub mod trial;

pub use config::{Launch, Server, Transport, servers_in};
pub use host::Host;
pub use machine::{Holds, Machine, Platform, Site};
