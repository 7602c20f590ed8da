//! Keyed fingerprints, and the blob in which an event stores them.
//!
//! A blob is a version byte, a [`Header`] in postcard, and entries of five bytes of [`Print`] and two of marks.
//! It is a stored format: whatever changes a fingerprint or the layout needs a new [`VERSION`], or a
//! further kind of [`Header`] at the end.

use serde::{Deserialize, Serialize};

use super::origin::Label;
use super::request::Intent;
use super::wording::Wording;
use crate::Key;

const VERSION: u8 = 1;
pub const ENTRY_BYTES: usize = 7;
const PRINT_BITS: u32 = 40;

/// The fingerprint of one value. Without the key nobody can search for a collision, so 40 bits are enough.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Print(pub u64);

/// Makes fingerprints. It is a multiply-and-fold hash, written out here so that no library update can change it.
#[derive(Clone, Copy)]
pub struct Printer([u64; 4]);

/// What a blob says of its event as a whole.
#[derive(Debug, Serialize, Deserialize)]
pub enum Header {
    /// The entries are the words of a message from the user.
    Request(Intent),
    /// The entries are values that the agent wrote.
    Call(Deed),
    /// A result that was stored without its wording.
    BareResult(Label),
    /// The entries are values that someone else wrote.
    Result(Label, Wording),
}

/// What later decisions need to know of a call.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Deed {
    /// The values that a person vouches for by approving the call.
    pub steering: Vec<Print>,
    /// The sites that it opens.
    pub visits: Vec<Print>,
    /// The files that it creates.
    pub creates: Vec<Print>,
    /// The names of the scripts into which it copies a command from outside text.
    pub scripts: Vec<Print>,
    /// The names of the programs that it installs.
    pub installs: Vec<Print>,
    /// Those who would receive its data.
    pub receivers: Vec<Print>,
    /// The host to which it moves a browser.
    pub page: Option<String>,
}

/// Builds a blob.
#[derive(Debug, Default)]
pub struct Entries(Vec<u8>);

impl Printer {
    pub fn new(key: &Key) -> Self {
        let words = key.seed_of_prints().as_chunks::<8>().0;
        Self(std::array::from_fn(|index| u64::from_le_bytes(words[index])))
    }

    /// The fingerprint of `bytes`, ignoring the case of ASCII letters.
    #[inline]
    pub fn bytes(&self, bytes: &[u8]) -> Print {
        let [a, b, c, d] = self.0;
        let mut state = c.wrapping_add((bytes.len() as u64).wrapping_mul(d | 1));
        let mut rest = bytes;
        while rest.len() > 16 {
            state = fold(lower(first_eight(rest)) ^ a, lower(first_eight(&rest[8..])) ^ state);
            rest = &rest[16..];
        }
        let tail = rest.last_chunk().map_or(0, |tail| u64::from_le_bytes(*tail));
        state = fold(lower(first_eight(rest)) ^ a, lower(tail) ^ state);
        Print(fold(state ^ b, d) >> (64 - PRINT_BITS))
    }

    /// As [`Self::bytes`], for fewer than eight ASCII letters that are already a number.
    #[inline(always)]
    pub fn few_bytes(&self, letters: u64, length: usize) -> Print {
        let [a, b, c, d] = self.0;
        let state = c.wrapping_add((length as u64).wrapping_mul(d | 1));
        let lower = letters | (letters & 0x4040_4040_4040_4040) >> 1;
        Print(fold(fold(lower ^ a, state) ^ b, d) >> (64 - PRINT_BITS))
    }
}

impl Print {
    /// As much of it as a [`Wording`] keeps.
    pub fn short(self) -> u32 {
        self.0 as u32
    }

    /// The fingerprint of "`self` together with `other`".
    pub fn with(self, other: Self) -> Self {
        let mixed = fold(self.0 ^ 0x9e37_79b9_7f4a_7c15, other.0 ^ 0xc2b2_ae3d_27d4_eb4f);
        Self(fold(mixed, 0xd6e8_feb8_6659_fd93) >> (64 - PRINT_BITS))
    }
}

#[inline]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Up to eight leading bytes as a number, padded with zeros.
#[inline]
pub fn first_eight(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.first_chunk::<4>().zip(bytes.last_chunk::<4>())) {
        (Some(eight), _) => u64::from_le_bytes(*eight),
        (None, Some((head, tail))) => {
            u64::from(u32::from_le_bytes(*head)) | u64::from(u32::from_le_bytes(*tail)) << (8 * (bytes.len() - 4))
        }
        (None, None) => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Lowers the ASCII letters among eight bytes at once.
#[inline]
fn lower(word: u64) -> u64 {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let seven_bits = word & (0x7f * EACH);
    let (from_a, past_z) = (seven_bits + (0x80 - 0x41) * EACH, seven_bits + (0x80 - 0x5b) * EACH);
    word | (from_a & !past_z & !word & (0x80 * EACH)) >> 2
}

impl Entries {
    pub fn with_capacity(entries: usize) -> Self {
        Self(Vec::with_capacity(entries * ENTRY_BYTES))
    }

    #[inline]
    pub fn push(&mut self, print: Print, marks: u16) {
        self.0.extend_from_slice(&(print.0 | u64::from(marks) << PRINT_BITS).to_le_bytes()[..ENTRY_BYTES]);
    }

    /// Adds `marks` to the latest entry.
    pub fn mark_last(&mut self, marks: u16) {
        if let Some(last) = self.0.last_chunk_mut::<2>() {
            *last = (u16::from_le_bytes(*last) | marks).to_le_bytes();
        }
    }

    pub fn len(&self) -> usize {
        self.0.len() / ENTRY_BYTES
    }

    pub fn into_blob(self, header: &Header) -> Vec<u8> {
        let words = if let Header::Result(_, wording) = header { wording.bytes() } else { 0 };
        let mut blob = Vec::with_capacity(64 + words + self.0.len());
        blob.push(VERSION);
        // A blob without its header is unreadable, which fails safe.
        let mut blob = postcard::to_extend(header, blob).unwrap_or_else(|_| vec![VERSION]);
        blob.extend_from_slice(&self.0);
        blob
    }
}

/// The header of `blob` and the bytes of its entries, unless it is damaged or of another version.
pub fn open(blob: &[u8]) -> Option<(Header, &[u8])> {
    let (header, entries) = postcard::take_from_bytes(blob.strip_prefix(&[VERSION])?).ok()?;
    let header = match header {
        Header::BareResult(label) => Header::Result(label, Wording::default()),
        header => header,
    };
    entries.len().is_multiple_of(ENTRY_BYTES).then_some((header, entries))
}

pub fn entries(bytes: &[u8]) -> impl Iterator<Item = (Print, u16)> {
    bytes.as_chunks::<ENTRY_BYTES>().0.iter().map(|entry| {
        let entry = first_eight(entry);
        (Print(entry & ((1 << PRINT_BITS) - 1)), (entry >> PRINT_BITS) as u16)
    })
}

impl std::fmt::Debug for Printer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Printer(..)")
    }
}
