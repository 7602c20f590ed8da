//! What a server was seen to do, and untrusted text made safe to show.
//!
//! The sandbox reports these and the engine judges them. They live here so that neither depends on the other.

mod conduct;
pub mod text;

pub use conduct::{Conduct, Deed, DeedKind};
