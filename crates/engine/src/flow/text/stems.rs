//! Reduces text to the stems of its words, so that a request, a call and a result can be compared in any language.

use super::words::is_ideograph;
use crate::flow::prints::{Printer, first_eight};

/// The keyed fingerprint of a stem. A false match only adds a little evidence, so it is shorter than a `Print`.
pub type Stem = u32;

/// How many leading letters two words must share. Most languages inflect at the end.
const LETTERS: usize = 5;

impl Printer {
    /// Calls `each` with the stems of `text`. Identifiers fall into their parts, and Chinese into overlapping pairs.
    #[inline]
    pub fn stems(&self, text: &str, mut each: impl FnMut(Stem)) {
        let (bytes, mut at) = (text.as_bytes(), 0);
        while let Some(&byte) = bytes.get(at) {
            let (stem, length) = match byte {
                0x80.. => self.foreign_stem(&text[at..]),
                _ if byte.is_ascii_alphanumeric() => self.ascii_stem(&text[at..]),
                _ => (None, 1),
            };
            stem.into_iter().for_each(&mut each);
            at += length;
        }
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
            _ => (english_stem(&bytes[..letters]).map(|stem| self.stem(stem)), letters),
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

/// `word` without its English ending, unless it says nothing of what a text is about.
#[inline]
fn english_stem(word: &[u8]) -> Option<&[u8]> {
    if word.len() < 3 || is_filler(word) {
        return None;
    }
    let ending = match word {
        [_, _, _, .., b'i', b'n', b'g'] | [_, _, _, .., b'i', b'e', b's' | b'd'] => 3,
        [_, _, _, .., b'e', b's' | b'd'] => 2,
        [.., b's', b's'] => 0,
        [_, _, _, .., b's' | b'e' | b'y'] => 1,
        _ => 0,
    };
    Some(&word[..(word.len() - ending).min(LETTERS)])
}

/// Leaving these out only spares noise: nothing depends on knowing a language's small words.
#[inline]
fn is_filler(word: &[u8]) -> bool {
    const FILLERS: &[u8] = b"about after again all also and any are back been before being both but can could did does \
        each every for from get give given had has have her here him his how into its just know let like make may more \
        most much must need new not now one only other our out over please same she should some such sure than thank \
        thanks that the their them then there these they this those too use used using very want was were what when where \
        which while who whose why will with would yes you your add create set update list com www http https ";
    const SLOTS: usize = 1 << 10;
    const fn slot_of(key: u64) -> usize {
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize
    }
    const CASE: u64 = 0x2020_2020_2020_2020;
    static TABLE: [u64; SLOTS] = {
        let (mut table, mut at, mut key, mut length) = ([0; SLOTS], 0, CASE, 0);
        while at < FILLERS.len() {
            if FILLERS[at] == b' ' {
                let mut slot = slot_of(key);
                while table[slot] != 0 {
                    slot = (slot + 1) % SLOTS;
                }
                table[slot] = key;
                (key, length) = (CASE, 0);
            } else {
                key |= (FILLERS[at] as u64) << (8 * length);
                length += 1;
            }
            at += 1;
        }
        table
    };
    let key = first_eight(word) | CASE;
    (slot_of(key)..).map(|slot| TABLE[slot % SLOTS]).take_while(|&held| held != 0).any(|held| held == key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Key;

    fn stems(text: &str) -> Vec<Stem> {
        let mut stems = Vec::new();
        Printer::new(&Key::new([7; 32])).stems(text, |stem| stems.push(stem));
        stems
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
