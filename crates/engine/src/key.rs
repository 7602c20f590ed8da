//! The secret of one installation.

use std::fmt;

/// Keys fingerprints, placeholders and call digests, so that a copy of the log cannot confirm guesses.
#[derive(Clone)]
pub struct Key([u8; 32]);

impl Key {
    pub fn new(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// A hash of `data` that is unrelated to its hash for any other `purpose`.
    pub fn hash(&self, purpose: &str, data: &[u8]) -> blake3::Hash {
        blake3::Hasher::new_keyed(&self.0).update(purpose.as_bytes()).update(&[0]).update(data).finalize()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}
