//! The HTTP gateway.

mod callers;
mod conformance;
mod merged;
pub mod support;
mod transport;
pub mod upstreams;
