//! Settings of provenance and data flow.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Overlay;

/// Settings of provenance and data flow.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Flow {}

impl Overlay for Flow {
    fn overlay(&mut self, _narrower: &Self) {}
}
