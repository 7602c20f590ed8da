//! The `WWW-Authenticate` header (RFC 9110, RFC 6750 and RFC 9728).

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

/// What a server says about the bearer token that it wants.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Challenge {
    pub(super) metadata: Option<String>,
    /// Safe to show, also between quotes in a command.
    pub(crate) scopes: Vec<String>,
    pub(crate) lacks_scope: bool,
}

impl Challenge {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let mut challenge = Self::default();
        for header in headers.get_all(WWW_AUTHENTICATE) {
            let mut is_bearer = false;
            for item in items(&String::from_utf8_lossy(header.as_bytes())) {
                let (start, value) = item.split_once('=').unwrap_or((&item, ""));
                let words: Vec<_> = start.split_whitespace().map(str::to_ascii_lowercase).collect();
                if words.len() > 1 || !item.contains('=') {
                    is_bearer = words.first().map_or(is_bearer, |scheme| scheme == "bearer");
                }
                match words.last().filter(|_| is_bearer).map(String::as_str) {
                    Some("resource_metadata") => challenge.metadata = Some(value.trim().into()),
                    Some("scope") => challenge.scopes = plain_scopes(value.split_whitespace()),
                    Some("error") => challenge.lacks_scope = value.trim() == "insufficient_scope",
                    _ => {}
                }
            }
        }
        challenge
    }
}

pub(super) fn plain_scopes<'a>(scopes: impl Iterator<Item = &'a str>) -> Vec<String> {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"'`\\".contains(&byte);
    scopes.filter(|scope| scope.len() <= 256 && scope.bytes().all(is_plain)).take(256).map(String::from).collect()
}

/// Splits at the commas outside quotes, and takes the quotes away.
fn items(header: &str) -> Vec<String> {
    let (mut items, mut item, mut is_quoted, mut characters) = (Vec::new(), String::new(), false, header.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => item.extend(characters.next()),
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.push(item);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_only_the_bearer_challenge() {
        let header = r#"Basic scope="no", bearer error_description="a, \"scope=b\"", Error=insufficient_scope,
            scope = "read it's files:write", resource_metadata="https://a.example/m?x=1,2", DPoP scope="no", error=x"#;
        let headers = HeaderMap::from_iter([(WWW_AUTHENTICATE, header.replace('\n', "").parse().unwrap())]);
        let expected = Challenge {
            metadata: Some("https://a.example/m?x=1,2".into()),
            scopes: vec!["read".into(), "files:write".into()],
            lacks_scope: true,
        };
        assert_eq!(Challenge::of(&headers), expected);
    }
}
