//! Fingerprints of running text, and of pieces of sensitive values. Both ignore case, spacing and punctuation.
//!
//! A result keeps only one passage every so many bytes. Outgoing text is tested at every position, so any copy that
//! spans a kept passage is found.

use crate::flow::prints::{Print, Printer};

/// The letters and digits in one passage.
pub const PASSAGE: usize = 24;
/// The letters and digits in one piece of a sensitive value.
const PIECE: usize = 6;

/// The least bytes between two kept passages.
pub const DENSEST: usize = 32;
/// How many times that many bytes a passage may span.
const SPAN: usize = 4;

#[inline]
fn counts(byte: u8) -> bool {
    static COUNTS: [bool; 256] = {
        let (mut counts, mut byte) = ([true; 256], 0);
        while byte < 128 {
            counts[byte] = (byte as u8).is_ascii_alphanumeric();
            byte += 1;
        }
        counts
    };
    COUNTS[usize::from(byte)]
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
        for chunk in text.chunks(DENSEST).take(SPAN) {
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

    /// Calls `each` with the [`Self::passage`] at every [`DENSEST`]th byte of `text`. They overlap, so it squeezes once.
    pub fn dense_passages(&self, text: &[u8], mut each: impl FnMut(Print)) {
        const CHUNKS: usize = 256 / DENSEST - 1;
        let mut rest = text;
        while rest.len() >= PASSAGE {
            let (mut kept, mut starts, mut length, mut chunks) = ([0; 256], [0; CHUNKS + 1], 0, 0);
            for chunk in rest.chunks(DENSEST).take(CHUNKS) {
                for &byte in chunk {
                    kept[length & 255] = byte;
                    length += usize::from(counts(byte));
                }
                chunks += 1;
                starts[chunks] = length;
            }
            let done = if rest.len() > CHUNKS * DENSEST { CHUNKS + 1 - SPAN } else { chunks };
            for (chunk, &start) in starts[..done].iter().enumerate() {
                if start + PASSAGE <= starts[chunks.min(chunk + SPAN)] {
                    each(self.bytes(&kept[start..start + PASSAGE]));
                }
            }
            rest = rest.get(done * DENSEST..).unwrap_or_default();
        }
    }

    /// The fingerprints of every `step`th piece of [`squeeze`]d text. Pieces without a digit would match plain words.
    pub fn pieces(self, squeezed: &[u8], step: usize) -> impl Iterator<Item = Print> {
        let pieces = squeezed.windows(PIECE).step_by(step).filter(|piece| piece.iter().any(u8::is_ascii_digit));
        pieces.map(move |piece| self.bytes(piece).with(Print(0)))
    }
}
