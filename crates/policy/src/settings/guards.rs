//! Settings of the argument guards.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Overlay;

/// Settings of the argument guards.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Guards {}

impl Overlay for Guards {
    fn overlay(&mut self, _narrower: &Self) {}
}
