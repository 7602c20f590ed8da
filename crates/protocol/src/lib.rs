//! JSON-RPC and MCP messages as checked views over the original bytes.
//!
//! A line is read once, strictly, into a [`Document`]. Whatever two JSON readers could understand differently is
//! refused, so what was checked is what the peer will read. Changes are [`Edits`]: all other bytes stay as they came.

mod edit;
mod frame;
mod json;
mod message;
pub mod reply;
mod salvage;

pub use edit::Edits;
pub use frame::{Frame, Frames};
pub use json::{Document, Json, JsonError};
pub use message::{Id, Invalid, Kind, Message, reject_other_case};
pub use salvage::{Remains, Salvage};
