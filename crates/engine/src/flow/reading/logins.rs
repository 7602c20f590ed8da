//! Notes which site each stored password is for.

use super::Reader;
use super::fields::Field;
use crate::flow::marks::Marks;
use crate::flow::origin::Place;
use crate::flow::prints::Print;
use crate::flow::text::value;

/// How many hosts in the fields of one result are kept in its label.
const MOST_HOSTS: usize = 32;

/// The field of the current entry that still waits for the other one.
#[derive(Clone, Copy, Default)]
pub enum Half {
    #[default]
    None,
    Host(Print),
    Secret(Print),
}

/// Stands for "this password or host is `half` of a pair".
pub fn paired(half: Print) -> Print {
    half.with(half)
}

impl Reader {
    /// Notes a field whose `text` has the fingerprint `print`. Nobody can forge a pair without knowing the password.
    #[inline]
    pub(super) fn login_field(&mut self, field: Field, text: &str, print: Print) {
        let half = match value::host_of(value::bare(text)) {
            _ if self.label.place == Place::Web => return,
            _ if field == Field::Sensitive => Half::Secret(print),
            Some(host) if value::is_link(text) => Half::Host(self.printer.host(host)),
            _ => return,
        };
        if let Half::Host(host) = half
            && self.label.subjects.len() < MOST_HOSTS
            && !self.label.subjects.contains(&host)
        {
            self.label.subjects.push(host);
        }
        if let (Half::Host(host), Half::Secret(secret)) | (Half::Secret(secret), Half::Host(host)) =
            (std::mem::replace(&mut self.login, half), half)
        {
            self.login = Half::None;
            self.keep(secret.with(host), Marks::NONE);
            self.keep(paired(secret), Marks::NONE);
            self.keep(paired(host), Marks::NONE);
        }
    }
}
