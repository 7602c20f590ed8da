//! Reduces text to the stems of its words, so that a request, a call and a result can be compared in any language.

use wide::u8x16;

use super::within;
use super::words::is_ideograph;
use crate::flow::prints::{Printer, first_eight};

/// The keyed fingerprint of a stem. A false match only adds a little evidence, so it is shorter than a `Print`.
pub type Stem = u32;

/// How many leading letters two words must share. Most languages inflect at the end.
const LETTERS: usize = 5;
/// How many bytes are classified at a time.
const BLOCK: usize = 64;

impl Printer {
    /// Calls `each` with the stems of `text`. Identifiers fall into their parts, and Chinese into overlapping pairs.
    pub fn stems(&self, text: &str, mut each: impl FnMut(Stem)) {
        let (mut at, mut found) = (0, [0; BLOCK / 2]);
        while at < text.len() {
            let count;
            (at, count) = self.some_stems(text, at, &mut found);
            found[..count].iter().copied().for_each(&mut each);
        }
    }

    pub fn stems_of(&self, text: &str) -> Vec<Stem> {
        let mut stems = Vec::new();
        self.stems(text, |stem| stems.push(stem));
        stems
    }

    /// Puts the next stems from `start` on into `found`. Returns where to go on, and how many there are.
    ///
    /// Nearly all words are plain, and take no branch that depends on their letters.
    fn some_stems(&self, text: &str, start: usize, found: &mut [Stem; BLOCK / 2]) -> (usize, usize) {
        let rest = &text.as_bytes()[start..];
        let (mut block, size) = ([b' '; BLOCK + 8], rest.len().min(BLOCK));
        block[..size].copy_from_slice(&rest[..size]);
        let (mut lower, mut upper, mut other) = (0, 0, 0);
        for (index, chunk) in block.as_chunks::<16>().0.iter().enumerate() {
            let (chunk, bits) = (u8x16::from_array(*chunk), |mask: u8x16| u64::from(mask.to_bitmask()) << (16 * index));
            lower |= bits(within(chunk, b'a', b'z'));
            upper |= bits(within(chunk, b'A', b'Z'));
            other |= bits(within(chunk, b'0', b'9') | chunk);
        }
        let (mut left, mut count) = (lower | upper | other, 0);
        while left != 0 && count < found.len() {
            let first = left & left.wrapping_neg();
            let (at, word) = (first.trailing_zeros() as usize, left & !left.wrapping_add(first));
            let (stem, length);
            if word & (other | (upper & !first) | 1 << (BLOCK - 1)) == 0 {
                length = word.count_ones() as usize;
                stem = self.english_stem(&block[at..], length);
                left &= !word;
            } else {
                (stem, length) = self.other_stem(&text[start + at..]);
                left &= u64::MAX.checked_shl((at + length).min(BLOCK) as u32).unwrap_or(0);
            }
            found[count] = stem.0;
            count += usize::from(stem.1);
            if at + length >= BLOCK {
                return (start + at + length, count);
            }
        }
        (start + size.min(left.trailing_zeros() as usize), count)
    }

    #[inline(never)]
    fn other_stem(&self, text: &str) -> ((Stem, bool), usize) {
        let (stem, length) =
            if text.starts_with(|c: char| c.is_ascii()) { self.ascii_stem(text) } else { self.foreign_stem(text) };
        ((stem.unwrap_or_default(), stem.is_some()), length)
    }

    /// The stem of the `length` letters that start `text`, without their English ending, and whether they say anything
    /// of what a text is about.
    #[inline(always)]
    fn english_stem(&self, text: &[u8], length: usize) -> (Stem, bool) {
        let letters = |count: usize| first_eight(text) & u64::MAX >> (64 - 8 * count.clamp(1, 8));
        let [a, b, c] = [3, 2, 1].map(|back| text[length.saturating_sub(back)]);
        let is_three =
            (length > 5) & (a == b'i') & (((b == b'n') & (c == b'g')) | ((b == b'e') & ((c == b's') | (c == b'd'))));
        let is_two = (length > 4) & (b == b'e') & ((c == b's') | (c == b'd'));
        let is_one = (length > 3) & (((c == b's') & (b != b's')) | (c == b'e') | (c == b'y'));
        let ending = (3 * usize::from(is_three)).max(2 * usize::from(is_two)).max(usize::from(is_one));
        let kept = (length - ending).min(LETTERS);
        (self.few_bytes(letters(kept), kept).short(), (length >= 3) & !is_filler(letters(length)))
    }

    #[inline]
    fn stem(&self, bytes: &[u8]) -> Stem {
        self.bytes(bytes).short()
    }

    /// The stem of the word that starts `text`, and the word's length.
    #[inline]
    fn ascii_stem(&self, text: &str) -> (Option<Stem>, usize) {
        let bytes = text.as_bytes();
        let lower = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_lowercase()).count();
        let letters = match lower(1) {
            1 => bytes.iter().take_while(|byte| byte.is_ascii_alphabetic()).count(),
            end => end,
        };
        match bytes.get(letters) {
            _ if bytes[0].is_ascii_digit() => self.code_stem(bytes),
            Some(b'0'..=b'9') => self.code_stem(bytes),
            Some(0x80..) if text[letters..].starts_with(is_spaced_letter) => self.foreign_stem(text),
            _ => {
                let (stem, counts) = self.english_stem(bytes, letters);
                (counts.then_some(stem), letters)
            }
        }
    }

    /// A word with digits counts whole, and a number without the commas between its thousands.
    fn code_stem(&self, text: &[u8]) -> (Option<Stem>, usize) {
        let mut length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let is_group = |rest: &[u8]| {
            rest.first() == Some(&b',')
                && rest[1..].iter().take(4).take_while(|byte| byte.is_ascii_digit()).count() == 3
        };
        if !is_group(&text[length..]) || !text[0].is_ascii_digit() || length > 3 {
            return ((length > 1).then(|| self.stem(&text[..length])), length);
        }
        while is_group(&text[length..]) {
            length += 4;
        }
        let digits: Vec<u8> = text[..length].iter().copied().filter(|&byte| byte != b',').collect();
        (Some(self.stem(&digits)), length)
    }

    fn foreign_stem(&self, text: &str) -> (Option<Stem>, usize) {
        let mut characters = text.chars();
        let Some(first) = characters.next() else { return (None, 1) };
        if is_ideograph(first) {
            let pair = characters.next().filter(|&next| is_ideograph(next));
            return (
                pair.map(|next| self.stem(&text.as_bytes()[..first.len_utf8() + next.len_utf8()])),
                first.len_utf8(),
            );
        }
        let word = &text[..text.find(|c| !is_spaced_letter(c)).unwrap_or(text.len())];
        let stem: String = word.chars().take(LETTERS).flat_map(char::to_lowercase).collect();
        (word.chars().nth(2).map(|_| self.stem(stem.as_bytes())), word.len().max(first.len_utf8()))
    }
}

fn is_spaced_letter(c: char) -> bool {
    c.is_alphabetic() && !is_ideograph(c)
}

/// Leaving these out only spares noise: nothing depends on knowing a language's small words.
#[inline(always)]
fn is_filler(word: u64) -> bool {
    const FILLERS: &[u8] = b"about after again all also and any are back been before being both but can could did does \
        each every for from get give given had has have her here him his how into its just know let like make may more \
        most much must need new not now one only other our out over please same she should some such sure than thank \
        thanks that the their them then there these they this those too use used using very want was were what when where \
        which while who whose why will with would yes you your add create set update list com www http https ";
    const SLOTS: usize = 1 << 10;
    const fn slot_of(key: u64) -> usize {
        (key.wrapping_mul(0x2adf_559a_11cb_c289) >> 54) as usize
    }
    const CASE: u64 = 0x2020_2020_2020_2020;
    static TABLE: ([u8; SLOTS], [u64; 256]) = {
        let (mut table, mut at, mut key, mut length, mut count) = (([0; SLOTS], [0; 256]), 0, CASE, 0, 0);
        while at < FILLERS.len() {
            if FILLERS[at] == b' ' {
                assert!(table.0[slot_of(key)] == 0, "two fillers share a slot, so `slot_of` needs another factor");
                count += 1;
                (table.0[slot_of(key)], table.1[count]) = (count as u8, key);
                (key, length) = (CASE, 0);
            } else {
                key |= (FILLERS[at] as u64) << (8 * length);
                length += 1;
            }
            at += 1;
        }
        table
    };
    TABLE.1[usize::from(TABLE.0[slot_of(word | CASE)])] == word | CASE
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Key;

    fn stems(text: &str) -> Vec<Stem> {
        Printer::new(&Key::new([7; 32])).stems_of(text)
    }

    #[test]
    fn a_word_has_the_same_stems_wherever_it_stands() {
        let words =
            ["the", "Orders", "cancelOrders", "9,000", "löschen", "删除档案", "a", "s4410", "PDF", "policies", "glass"];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let picked: Vec<_> = (0..random.usize(..60)).map(|_| words[random.usize(..words.len())]).collect();
            let apart: Vec<_> = picked.iter().flat_map(|word| stems(word)).collect();
            assert_eq!(stems(&picked.join([" ", "; ", "，"][random.usize(..3)])), apart, "{picked:?}");
        }
    }

    #[test]
    fn forms_of_a_word_share_their_stem() {
        let pairs = [
            ("cancelOrders", "The cancelled order"),
            ("orders-db_7f", "orders 7F"),
            ("9,000 or 1,250,000", "9000 1250000"),
            ("Lösche Серверная", "löschen серверной"),
            ("policies", "policy"),
        ];
        for (one, other) in pairs {
            assert_eq!(stems(one), stems(other), "{one}");
            assert!(!stems(one).is_empty());
        }
        assert_ne!(stems("s4410"), stems("s4411"));
        assert_eq!(stems("删除档案").len(), 3);
    }
}
