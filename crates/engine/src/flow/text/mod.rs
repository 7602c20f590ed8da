//! How text is cut into values and compared. Results, requests and arguments all go through the same code.

pub mod encoded;
pub mod passage;
pub mod stems;
pub mod value;
pub mod verbs;
pub mod words;

use wide::u8x16;

/// Whether the space-separated `list` holds `word`, in any letter case.
pub fn listed(list: &str, word: &str) -> bool {
    let (list, word) = (list.as_bytes(), word.as_bytes());
    let (Some(first), Some(last_start)) = (word.first(), list.len().checked_sub(word.len())) else { return false };
    let is_at = |at: usize| {
        at <= last_start
            && list.get(at + word.len()).is_none_or(|&next| next == b' ')
            && (at == 0 || list[at - 1] == b' ')
            && list[at..at + word.len()].eq_ignore_ascii_case(word)
    };
    let first = first.to_ascii_lowercase();
    let Some(tail) = list.len().checked_sub(16) else {
        return (0..=last_start).any(|at| list[at] == first && is_at(at));
    };
    // The lists are too short to pay for a call of `memchr`. The last block overlaps the one before it.
    let mut next = 0;
    while next <= last_start {
        let start = next.min(tail);
        if positions(sixteen(&list[start..], 0).simd_eq(u8x16::splat(first)).to_bitmask().into(), start).any(is_at) {
            return true;
        }
        next += 16;
    }
    false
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

/// Which of `bytes` lie from `low` to `high`.
#[inline(always)]
pub fn within(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    (bytes - u8x16::splat(low)).simd_le(u8x16::splat(high - low))
}

/// The positions of the set bits of a block at `start`.
#[inline]
pub fn positions(mut bits: u64, start: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| start + bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

/// The words of an identifier such as `replyTo`, `user_email` or `Phone Number`.
pub fn name_parts(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphabetic());
        let plain = rest.bytes().take_while(u8::is_ascii_lowercase).count();
        let mut after_lower = plain > 0;
        let end = rest[plain..].find(|c: char| {
            let ends = !c.is_alphabetic() || (after_lower && c.is_uppercase());
            after_lower = c.is_lowercase();
            ends
        });
        let (part, after) = rest.split_at(end.map_or(rest.len(), |end| plain + end));
        rest = after;
        (!part.is_empty()).then_some(part)
    })
}

/// Whether one of the words of the identifier `name` is in `list`.
pub fn name_has(list: &str, name: &str) -> bool {
    name_parts(name).any(|part| listed(list, part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_listed_wherever_it_stands() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let count = random.usize(1..14);
            let mut word = || (0..random.usize(1..5)).map(|_| random.char('a'..='c')).collect::<String>();
            let (wanted, words) = (word(), (0..count).map(|_| word()).collect::<Vec<_>>());
            assert_eq!(listed(&words.join(" "), &wanted.to_uppercase()), words.contains(&wanted), "{wanted} {words:?}");
        }
    }
}
