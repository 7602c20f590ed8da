//! The pass over running text. It classifies 64 bytes at a time and stops only at cues and at value-like words.

use wide::u8x16;

use super::Reader;
use super::sentence::Sentence;
use crate::flow::marks::Marks;
use crate::flow::prints::first_eight;
use crate::flow::text::verbs::may_be_cue;
use crate::flow::text::words::{start_of_word, word_from};

/// One bit for each of 64 bytes.
struct Block {
    word_starts: u64,
    /// Bytes that plain words lack: digits, `@`, `/`, backticks, non-ASCII, and dots or dashes before a letter.
    anchors: u64,
}

/// The first 16 bytes of `text`, filled up with `padding`.
#[inline]
pub fn sixteen(text: &[u8], padding: u8) -> u8x16 {
    u8x16::from_array(text.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [padding; 16];
        padded[..text.len()].copy_from_slice(text);
        padded
    }))
}

impl Block {
    #[inline]
    fn at(text: &[u8], start: usize) -> Self {
        let (rest, mut padded) = (&text[start..], [b' '; 64]);
        let block = rest.first_chunk::<64>().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let (mut letters, mut joiners, mut anchors) = (0, 0, 0);
        for (index, chunk) in block.as_chunks::<16>().0.iter().enumerate() {
            let chunk = u8x16::from_array(*chunk);
            let within =
                |bytes: u8x16, low: u8, high: u8| (bytes - u8x16::splat(low)).simd_le(u8x16::splat(high - low));
            let bits = |mask: u8x16| u64::from(mask.to_bitmask()) << (16 * index);
            let lower = chunk | u8x16::splat(0x20);
            letters |= bits(within(lower, b'a', b'z'));
            joiners |= bits(within(chunk, b'-', b'.'));
            // In lower case, `@` is a backtick.
            anchors |= bits(within(chunk, b'/', b'9') | lower.simd_eq(u8x16::splat(b'`')) | chunk);
        }
        let is_letter = |at: usize| u64::from(text.get(at).is_some_and(u8::is_ascii_alphabetic));
        let (before, after) =
            (letters << 1 | is_letter(start.wrapping_sub(1)), letters >> 1 | is_letter(start + 64) << 63);
        Self { word_starts: letters & !before, anchors: anchors | (joiners & after) }
    }
}

/// The positions of the set bits of a block at `start`.
#[inline]
fn positions(mut bits: u64, start: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| start + bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// Calls `each` with the value-like ASCII words of `text`.
pub fn values(text: &str, each: &mut dyn FnMut(&str)) {
    let mut done = 0;
    for start in (0..text.len()).step_by(64) {
        for anchor in positions(Block::at(text.as_bytes(), start).anchors, start) {
            if anchor >= done && text.as_bytes()[anchor].is_ascii() {
                let word;
                (word, done) = word_from(text, start_of_word(text, done, anchor));
                if word.len() >= SHORTEST_VALUE {
                    each(&text[word]);
                }
            }
        }
    }
}

/// Shorter words turn up by chance, so they count only inside an order.
pub const SHORTEST_VALUE: usize = 4;

impl Reader {
    /// Reads the free text of a field.
    #[inline]
    pub(super) fn prose(&mut self, text: &str) {
        self.prose_bytes += text.len();
        self.running_text(text);
    }

    /// Keeps the passages, values and orders of `text`.
    #[inline]
    pub(super) fn running_text(&mut self, text: &str) {
        let mut at = self.until_passage;
        while at < text.len() {
            if let Some(passage) = self.printer.passage(&text.as_bytes()[at..]) {
                self.keep(passage, Marks::PROSE);
            }
            at += self.stride;
        }
        self.until_passage = if self.is_small() { 0 } else { at - text.len() };
        self.sentences(text);
    }

    /// Keeps the values and orders of `text`.
    pub(super) fn sentences(&mut self, text: &str) {
        let (bytes, mut sentence, mut done) = (text.as_bytes(), Sentence::default(), 0);
        for start in (0..bytes.len()).step_by(64) {
            let block = Block::at(bytes, start);
            for word in positions(block.word_starts, start) {
                if may_be_cue(first_eight(&bytes[word..])) {
                    self.cue(text, word, &mut sentence);
                }
            }
            for anchor in positions(block.anchors, start) {
                if anchor >= done {
                    done = self.anchor(text, done, anchor, &mut sentence);
                }
            }
        }
        self.close(text, &mut sentence);
    }
}
