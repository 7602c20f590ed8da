//! MCP transports in front of the gate.
//!
//! A [`Relay`] joins one client to one server, whatever carries their messages. [`stdio`] runs one over pipes.

pub mod client;
pub mod credentials;
mod identity;
mod launch;
mod relay;
pub mod stdio;
pub mod watch;

pub use launch::ServerCommand;
pub use relay::{Outlet, Relay, Side};
