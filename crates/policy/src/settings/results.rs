//! Settings of result screening.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Overlay;

/// Settings of result screening.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Results {}

impl Overlay for Results {
    fn overlay(&mut self, _narrower: &Self) {}
}
