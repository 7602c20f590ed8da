//! A server's URL, and as much of it as may be shown. Some services put the secret in the path or the query.

use std::fmt;

use url::{Host, ParseError, Url};

use crate::{Result, variables};

pub(crate) struct Address {
    pub(crate) url: Url,
    /// The path, without the parts that could be secrets.
    plain_path: String,
    /// The parts that are known to be secrets, each with its name.
    pub(crate) secrets: Vec<(String, String)>,
}

impl Address {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (text, mut secrets) = variables::expand(text)?;
        let mut url = match Url::parse(&text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            Ok(_) | Err(ParseError::RelativeUrlWithoutBase) => {
                return Err("the server's URL must start with https:// or http://".into());
            }
            Err(error) => return Err(format!("the server's URL is not valid: {error}").into()),
        };
        if has_user(&url) {
            return Err("the server's URL holds a user name or password; give an Authorization header instead".into());
        }
        url.set_fragment(None);
        secrets.extend(url.query_pairs().into_owned().filter(|(name, _)| variables::names_secret(name)));
        let is_plain =
            |part: &str| is_words(part) && !secrets.iter().any(|(_, secret)| secret.split('/').any(|it| it == part));
        let parts: Vec<_> = url.path().split('/').map(|part| if is_plain(part) { part } else { "…" }).collect();
        Ok(Self { plain_path: parts.join("/"), url, secrets })
    }

    pub(crate) fn name(&self) -> String {
        self.url.authority().into()
    }

    /// What pins are kept under. A new secret changes nothing, nor does another port of this machine.
    pub(crate) fn source(&self) -> String {
        match is_loopback(&self.url) {
            true => format!("{}://localhost{}", self.url.scheme(), self.plain_path),
            false => self.to_string(),
        }
    }

    /// The URL as the user should type it, if all of it may be shown.
    pub(crate) fn for_command(&self) -> String {
        Some(self.to_string()).filter(|shown| shown == self.url.as_str()).unwrap_or_else(|| "URL".into())
    }

    /// Whether messages to it would cross a network unencrypted.
    pub(crate) fn is_exposed(&self) -> bool {
        is_exposed(&self.url)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", origin(&self.url), self.plain_path)
    }
}

/// Short lower-case words and version numbers, as in `remote-mcp` or `v2`.
fn is_words(part: &str) -> bool {
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|it: char| it.is_ascii_digit());
        word.len() <= 14 && word.len() - letters.len() <= 2 && letters.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    part.len() <= 24 && part.split(['-', '_', '.']).all(is_word)
}

pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub(crate) fn has_user(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

pub fn is_exposed(url: &Url) -> bool {
    url.scheme() != "https" && !is_loopback(url)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_only_plain_words() {
        for (url, source) in [
            ("https://MCP.example.com:443/v2/remote-mcp#top", "https://mcp.example.com/v2/remote-mcp"),
            ("https://example.com:8443/s/Zk3q9/mcp?key=abc", "https://example.com:8443/s/…/mcp"),
            ("https://example.com/3f2a-77c1/sse", "https://example.com/…/sse"),
            ("http://[::1]:3000/mcp", "http://localhost/mcp"),
        ] {
            assert_eq!(Address::parse(url).unwrap().source(), source);
        }
    }

    #[test]
    fn a_missing_scheme_is_named() {
        for url in ["127.0.0.1:8000/mcp", "localhost:8000", "example.com"] {
            assert!(Address::parse(url).is_err_and(|error| error.0.contains("must start with")), "{url}");
        }
    }

    #[test]
    fn plain_http_is_exposed_unless_it_stays_on_this_machine() {
        let is_exposed = |url| Address::parse(url).unwrap().is_exposed();
        assert!(
            ["http://example.com", "http://localhost.example.com", "http://192.168.1.2"].into_iter().all(is_exposed)
        );
        assert!(!["https://example.com", "http://LOCALHOST:1", "http://127.1"].into_iter().any(is_exposed));
    }
}
