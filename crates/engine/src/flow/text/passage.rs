//! Fingerprints of running text, and of pieces of sensitive values. Both ignore case, spacing and punctuation.
//!
//! A result keeps only one passage every so many bytes. Outgoing text is tested at every position, so any copy that
//! spans a kept passage is found.

use crate::flow::prints::{Print, Printer};

/// The letters and digits in one passage.
pub const PASSAGE: usize = 24;
/// The letters and digits in one piece of a sensitive value.
const PIECE: usize = 6;

#[inline]
fn counts(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | !byte.is_ascii()
}

/// The letters and digits of `text`.
pub fn squeeze(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|&byte| counts(byte))
}

impl Printer {
    /// The fingerprint of the passage at the start of `text`, if there is a whole one nearby.
    #[inline]
    pub fn passage(&self, text: &[u8]) -> Option<Print> {
        let (mut kept, mut length) = ([0; 64], 0);
        for chunk in text.chunks(32).take(4) {
            for &byte in chunk {
                kept[length & 63] = byte;
                length += usize::from(counts(byte));
            }
            if length >= PASSAGE {
                return Some(self.bytes(&kept[..PASSAGE]));
            }
        }
        None
    }

    /// The fingerprints of every `step`th piece of [`squeeze`]d text. Pieces without a digit would match plain words.
    pub fn pieces(self, squeezed: &[u8], step: usize) -> impl Iterator<Item = Print> {
        let pieces = squeezed.windows(PIECE).step_by(step).filter(|piece| piece.iter().any(u8::is_ascii_digit));
        pieces.map(move |piece| self.bytes(piece).with(Print(0)))
    }
}
