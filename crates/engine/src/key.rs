//! The secret of one installation.

use std::fmt;

use serde_json::Value;

/// Keys fingerprints, placeholders and call digests, so that a copy of the log cannot confirm guesses.
#[derive(Clone)]
pub struct Key {
    secret: [u8; 32],
    /// The seed of the fingerprints, which every call needs.
    prints: [u8; 32],
}

impl Key {
    pub fn new(bytes: [u8; 32]) -> Self {
        let key = Self { secret: bytes, prints: [0; 32] };
        Self { prints: key.hash("flow prints", &[]).into(), ..key }
    }

    /// From a long random text.
    pub fn from_secret(secret: &str) -> Self {
        Self::new(blake3::derive_key("callgate installation key", secret.as_bytes()))
    }

    pub(crate) fn seed_of_prints(&self) -> &[u8; 32] {
        &self.prints
    }

    /// A hash of `data` that is unrelated to its hash for any other `purpose`.
    pub fn hash(&self, purpose: &str, data: &[u8]) -> blake3::Hash {
        self.hasher(purpose).update(data).finalize()
    }

    /// As [`hash`](Self::hash), for data that comes in pieces.
    pub fn hasher(&self, purpose: &str) -> blake3::Hasher {
        let mut hasher = blake3::Hasher::new_keyed(&self.secret);
        hasher.update(purpose.as_bytes()).update(&[0]);
        hasher
    }

    /// A short name for `names` and `value` that does not depend on the order of keys.
    pub fn digest(&self, names: &[&str], value: &Value) -> String {
        let mut canonical = Vec::with_capacity(256);
        names.iter().for_each(|name| write_text(name, &mut canonical));
        write_canonical(value, &mut canonical);
        self.hash("digest", &canonical).to_hex()[..32].into()
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend((text.len() as u64).to_le_bytes());
    out.extend(text.as_bytes());
}

fn write_canonical(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::String(text) => write_text(text, out),
        Value::Array(items) => {
            out.push(b'[');
            items.iter().for_each(|item| write_canonical(item, out));
        }
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(name, _)| *name);
            out.push(b'{');
            for (name, member) in members {
                write_text(name, out);
                write_canonical(member, out);
            }
        }
        scalar => drop(serde_json::to_writer(&mut *out, scalar)),
    }
    out.push(b';');
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}
