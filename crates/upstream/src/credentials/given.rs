//! Headers that the user gives, and the secrets in them.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::address::Address;
use crate::{Result, variables};

#[derive(Clone)]
pub(super) struct Given {
    pub(super) headers: HeaderMap,
    /// Each with the name that takes its place if the server repeats it.
    pub(super) secrets: Vec<(String, String)>,
}

impl Given {
    /// No error repeats a line, which may be a bare secret.
    pub(super) fn parse(lines: &[String], address: &Address) -> Result<Self> {
        let mut given = Self { headers: HeaderMap::new(), secrets: address.secrets.clone() };
        for line in lines {
            let (name, value) = line.split_once(':').ok_or("a header must be written as `Name: value`")?;
            let (value, secrets) = variables::expand(value)?;
            given.secrets.extend(secrets);
            if variables::names_secret(name) { given.add_secret(name, &value)? } else { given.add(name, &value)? }
        }
        Ok(given)
    }

    pub(super) fn add_secret(&mut self, name: &str, value: &str) -> Result<()> {
        // The word before it is a scheme, such as `Bearer`.
        let secret = value.trim().split_once(' ').map_or(value, |(_, secret)| secret);
        self.secrets.push((name.trim().into(), secret.trim().into()));
        self.add(name, value)
    }

    fn add(&mut self, name: &str, value: &str) -> Result<()> {
        let name = HeaderName::try_from(name.trim()).map_err(|_| "a header's name is not valid")?;
        let is_ours = matches!(name.as_str(), "mcp-session-id" | "mcp-method" | "mcp-name" | "last-event-id")
            || matches!(name.as_str(), "content-length" | "transfer-encoding")
            || name.as_str().starts_with("mcp-param-");
        if is_ours {
            return Err(format!("the header {name} belongs to the protocol, and cannot be set").into());
        }
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| format!("the value of the header {name} holds a line break or another control character"))?;
        value.set_sensitive(true);
        self.headers.try_insert(name, value).map(drop).map_err(|_| "there are too many headers".into())
    }
}
