//! Settings of a server's confinement.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Overlay;

/// Settings of a server's confinement.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {}

impl Overlay for Sandbox {
    fn overlay(&mut self, _narrower: &Self) {}
}
