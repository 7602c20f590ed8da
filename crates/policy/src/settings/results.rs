//! Settings of result screening.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Overlay;
use crate::language::{List, NamePattern};

/// What is taken out of results, and what is flagged in them.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Results {
    /// Replace secrets with placeholders. The default is true.
    pub mask_secrets: Option<bool>,
    /// Replace personal data with placeholders. The default is true under the `strict` profile, else false.
    pub mask_personal: Option<bool>,
    /// The kinds that `mask_personal` replaces. The default is all of them.
    pub personal_kinds: Option<List<PersonalData>>,
    /// Fields and table columns whose values are removed. Adds to what a wider scope names.
    pub remove_fields: List<NamePattern>,
    /// Cut lists and tables after this many rows.
    pub max_rows: Option<NonZeroUsize>,
    /// Cut text after this many bytes, and withhold a result whose structured content is larger.
    pub max_bytes: Option<NonZeroUsize>,
    /// Raise an alert for a result with more rows. The default is 10,000.
    pub alert_rows: Option<NonZeroUsize>,
    /// Raise an alert for a result that holds one of these, in any letter case. Adds to what a wider scope names.
    pub flag_keywords: List<String>,
    /// Withhold a result that holds one of these, in any letter case. Adds to what a wider scope names.
    pub deny_keywords: List<String>,
    /// Put text between markers that tell the model that it is data, not instructions. The default is false.
    pub mark_untrusted: Option<bool>,
}

/// A kind of personal data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PersonalData {
    Card,
    Iban,
    Mail,
    Phone,
    NationalId,
}

impl Overlay for Results {
    fn overlay(&mut self, narrower: &Self) {
        self.mask_secrets = narrower.mask_secrets.or(self.mask_secrets);
        self.mask_personal = narrower.mask_personal.or(self.mask_personal);
        self.personal_kinds = narrower.personal_kinds.clone().or(self.personal_kinds.take());
        self.remove_fields.0.extend_from_slice(&narrower.remove_fields);
        self.max_rows = narrower.max_rows.or(self.max_rows);
        self.max_bytes = narrower.max_bytes.or(self.max_bytes);
        self.alert_rows = narrower.alert_rows.or(self.alert_rows);
        self.flag_keywords.0.extend_from_slice(&narrower.flag_keywords);
        self.deny_keywords.0.extend_from_slice(&narrower.deny_keywords);
        self.mark_untrusted = narrower.mark_untrusted.or(self.mark_untrusted);
    }
}
