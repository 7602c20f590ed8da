//! Tests of the real program. They are one binary, because each further one costs a link.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a test reports a failure by panicking")]

mod approval;
mod audit;
mod bad_input;
mod conversations;
mod docs;
mod flow;
mod guards;
mod hosts;
mod interop;
mod lifecycle;
mod policy;
mod relay;
mod remote;
mod restore;
mod results;
mod sandbox;
mod shell;
mod support;
mod vet;
