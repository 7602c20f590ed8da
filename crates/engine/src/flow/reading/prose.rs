//! The pass over running text. It classifies 64 bytes at a time and stops only at cues and at value-like words.

use wide::u8x16;

use super::Reader;
use super::sentence::Sentence;
use crate::flow::marks::{Kinds, Marks};
use crate::flow::text::passage::DENSEST;
use crate::flow::text::verbs::may_be_cue;
use crate::flow::text::words::{start_of_word, word_from};
use crate::flow::text::{positions, within};

/// One bit for each of 64 bytes.
struct Block {
    /// The starts of words that may be cues.
    cues: u64,
    /// Bytes that plain words lack: digits, `@`, `/`, backticks, non-ASCII, and dots or dashes before a letter.
    anchors: u64,
}

/// A block, and enough after it to see how its last word starts.
const WINDOW: usize = 68;

impl Block {
    #[inline(always)]
    fn at(text: &[u8], start: usize) -> Self {
        let (rest, mut padded) = (&text[start..], [b' '; WINDOW]);
        let block = rest.first_chunk::<WINDOW>().unwrap_or_else(|| {
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        let (mut letters, mut joiners, mut anchors) = (0, 0, 0);
        for (index, chunk) in block.as_chunks::<16>().0.iter().enumerate() {
            let chunk = u8x16::from_array(*chunk);
            let bits = |mask: u8x16| u64::from(mask.to_bitmask()) << (16 * index);
            let lower = chunk | u8x16::splat(0x20);
            letters |= bits(within(lower, b'a', b'z'));
            joiners |= bits(within(chunk, b'-', b'.'));
            // In lower case, `@` is a backtick.
            anchors |= bits(within(chunk, b'/', b'9') | lower.simd_eq(u8x16::splat(b'`')) | chunk);
        }
        let after_letter = u64::from(text.get(start.wrapping_sub(1)).is_some_and(u8::is_ascii_alphabetic));
        let (mut starts, mut cues) = (letters & !(letters << 1 | after_letter), 0);
        // Six words at a time and no branch on any of them, since mispredictions would cost more than the work.
        while starts != 0 {
            for _ in 0..6 {
                let (first, at) = (starts & starts.wrapping_neg(), starts.trailing_zeros() as usize % 64);
                cues |= first * u64::from(may_be_cue([block[at], block[at + 1], block[at + 2], block[at + 3]]));
                starts ^= first;
            }
        }
        let before_letter = letters >> 1 | u64::from(block[64].is_ascii_alphabetic()) << 63;
        Self { cues, anchors: anchors | (joiners & before_letter) }
    }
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
        self.free_text(text);
        self.running_text(text);
    }

    /// Keeps the passages, values and orders of `text`.
    #[inline]
    pub(super) fn running_text(&mut self, text: &str) {
        self.sentences(text);
        if self.stride == DENSEST {
            let printer = self.printer;
            return printer.dense_passages(text.as_bytes(), |passage| self.keep(passage, Marks::PROSE));
        }
        let mut at = self.until_passage;
        while at < text.len() {
            if let Some(passage) = self.printer.passage(&text.as_bytes()[at..]) {
                self.keep(passage, Marks::PROSE);
            }
            at += self.stride;
        }
        self.until_passage = if self.is_small() { 0 } else { at - text.len() };
    }

    /// Keeps the values and orders of `text`.
    pub(super) fn sentences(&mut self, text: &str) {
        let (bytes, mut sentence, mut done) = (text.as_bytes(), Sentence::default(), 0);
        for start in (0..bytes.len()).step_by(64) {
            let block = Block::at(bytes, start);
            for word in positions(block.cues, start) {
                self.cue(text, word, &mut sentence);
            }
            for anchor in positions(block.anchors, start) {
                if anchor >= done {
                    done = self.anchor(text, done, anchor, &mut sentence);
                }
            }
        }
        if sentence.urges != Kinds::NONE {
            self.close(text, &mut sentence);
        }
    }
}
