//! The commands that vet servers.

mod dialog;
mod pin;
mod sarif;
pub mod saved;
mod scan;
mod subjects;
mod tools;

pub use dialog::{Args as DialogArgs, run as dialog};
pub use pin::{Args as PinArgs, run as pin};
pub use scan::{Args as ScanArgs, run as scan};
pub use tools::{Args as ToolsArgs, run as tools};
