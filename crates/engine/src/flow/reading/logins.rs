//! Pairs each stored password with the site that it is stored for.

use super::Reader;
use super::fields::Field;
use crate::flow::marks::Marks;
use crate::flow::prints::Print;
use crate::flow::text::value;

/// The field of the current record that still waits for the other one.
#[derive(Clone, Copy, Default)]
pub enum Half {
    #[default]
    None,
    Site(Print),
    Secret(Print),
}

impl Reader {
    /// Notes a field whose `text` has the fingerprint `print`. Nobody can forge a pair without knowing the password.
    #[inline]
    pub(super) fn login_field(&mut self, field: Field, text: &str, print: Print) {
        let half = match value::host_of(value::bare(text)) {
            _ if field == Field::Sensitive => Half::Secret(print),
            Some(host) if value::is_link(text) => Half::Site(self.printer.owner(host)),
            _ => return,
        };
        if let (Half::Site(site), Half::Secret(secret)) | (Half::Secret(secret), Half::Site(site)) =
            (std::mem::replace(&mut self.login, half), half)
        {
            self.login = Half::None;
            self.keep(secret.with(site), Marks::NONE);
        }
    }
}
