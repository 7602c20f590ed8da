//! The words that stand for masked values, such as `REDACTED_github_token_0a1b2c3d4e5f`.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::Key;

const PREFIX: &str = "REDACTED_";
const HASH_DIGITS: usize = 12;
const LONGEST_KIND: usize = 32;

/// One word that needs no quoting in JSON, a URL or a shell. The same `value` always gets the same word.
pub(super) fn placeholder(key: &Key, kind: &str, value: &str) -> String {
    let hash = key.hash("placeholder", value.as_bytes()).to_hex();
    format!("{PREFIX}{}_{}", kind.replace('-', "_"), &hash[..HASH_DIGITS])
}

/// Where `text` has something in the form of a placeholder, also in the middle of a word.
pub fn placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(PREFIX));
    FINDER.find_iter(text.as_bytes()).filter_map(|start| {
        let from = start + PREFIX.len();
        let rest = &text.as_bytes()[from..];
        let is_hash = |digits: &[u8]| digits.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        let kind = rest.iter().take(LONGEST_KIND).take_while(|byte| matches!(byte, b'a'..=b'z' | b'_'));
        let (joint, _) = kind
            .enumerate()
            .find(|&(index, &byte)| byte == b'_' && rest.get(index + 1..=index + HASH_DIGITS).is_some_and(is_hash))?;
        Some(start..from + joint + 1 + HASH_DIGITS)
    })
}
