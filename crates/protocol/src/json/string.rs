//! Checks and decodes JSON strings in one pass. Nearly every byte of a large message is inside one.

use wide::u8x16;

use super::{JsonError, Shape};

const BLOCK: usize = 64;

/// The decoded text of every string with escapes, end to end.
#[derive(Default)]
pub(super) struct Strings {
    /// Sized once, with a block to spare, so that short runs can be copied as whole blocks.
    buffer: Vec<u8>,
    used: usize,
}

impl Strings {
    pub(super) fn into_decoded(self) -> Vec<u8> {
        self.buffer
    }

    /// Reads the string whose text begins at `start`. Returns its shape and the position after its closing quote.
    pub(super) fn read(&mut self, bytes: &[u8], start: usize) -> Result<(Shape, usize), JsonError> {
        let mut at = start;
        let first = loop {
            match specials(bytes, at) {
                0 => at += BLOCK,
                mask => break at + mask.trailing_zeros() as usize,
            }
        };
        if bytes.get(first) == Some(&b'"') {
            return Ok((Shape::Plain, first + 1));
        }
        if self.buffer.is_empty() {
            self.buffer = vec![0; bytes.len() - start + BLOCK];
        }
        let from = self.used;
        self.buffer[from..from + first - start].copy_from_slice(&bytes[start..first]);
        let (end, used) = decode(bytes, first, &mut self.buffer, from + first - start)?;
        self.used = used;
        Ok((Shape::Escaped(from as u32, used as u32), end))
    }
}

/// Decodes from `at` to the closing quote into `out[used..]`. Returns the positions after both.
fn decode(bytes: &[u8], mut at: usize, out: &mut [u8], mut used: usize) -> Result<(usize, usize), JsonError> {
    loop {
        let block = at;
        let mut mask = specials(bytes, block);
        while mask != 0 {
            let special = block + mask.trailing_zeros() as usize;
            used += copy(bytes, at, special - at, &mut out[used..]);
            let (read, written) = match bytes.get(special) {
                Some(b'"') => return Ok((special + 1, used)),
                Some(b'\\') => escape(&bytes[special..], &mut out[used..]).ok_or(JsonError::Syntax(special))?,
                _ => return Err(JsonError::Syntax(special)),
            };
            (at, used) = (special + read, used + written);
            mask &= u64::MAX.checked_shl((at - block) as u32).unwrap_or(0);
        }
        if let Some(rest) = (block + BLOCK).checked_sub(at) {
            used += copy(bytes, at, rest, &mut out[used..]);
            at += rest;
        }
    }
}

#[inline(always)]
fn copy(bytes: &[u8], at: usize, count: usize, out: &mut [u8]) -> usize {
    match (bytes[at..].first_chunk::<BLOCK>(), out.first_chunk_mut::<BLOCK>()) {
        (Some(from), Some(to)) => *to = *from,
        _ => out[..count].copy_from_slice(&bytes[at..at + count]),
    }
    count
}

/// One bit for each quote, backslash and control character in the block at `at`. The end of input counts as one.
#[inline(always)]
fn specials(bytes: &[u8], at: usize) -> u64 {
    let mut padded;
    let rest = &bytes[at..];
    let block = match rest.first_chunk::<BLOCK>() {
        Some(block) => block,
        None => {
            padded = [0; BLOCK];
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        }
    };
    block.as_chunks::<16>().0.iter().enumerate().fold(0, |mask, (index, lane)| {
        let lane = u8x16::from_array(*lane);
        let control = lane.min(u8x16::splat(0x1f)).simd_eq(lane);
        let special = control | lane.simd_eq(u8x16::splat(b'"')) | lane.simd_eq(u8x16::splat(b'\\'));
        mask | u64::from(special.to_bitmask()) << (16 * index)
    })
}

/// What each byte means after a backslash, or 0.
const SHORT_ESCAPES: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < 8 {
        table[b"\"\\/bfnrt"[index] as usize] = b"\"\\/\x08\x0c\n\r\t"[index];
        index += 1;
    }
    table
};

/// Decodes the escape at the start of `bytes`. Returns how many bytes it read and wrote.
#[inline(always)]
fn escape(bytes: &[u8], out: &mut [u8]) -> Option<(usize, usize)> {
    let short = SHORT_ESCAPES[usize::from(*bytes.get(1)?)];
    if short != 0 {
        out[0] = short;
        return Some((2, 1));
    }
    let first = code_unit(bytes)?;
    let low = if (0xd800..0xdc00).contains(&first) { code_unit(&bytes[6..]) } else { None };
    let (read, code) = match low {
        Some(low @ 0xdc00..0xe000) => (12, 0x10000 + ((first - 0xd800) << 10) + (low - 0xdc00)),
        _ => (6, first),
    };
    Some((read, char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(out).len()))
}

fn code_unit(bytes: &[u8]) -> Option<u32> {
    let digits = bytes.strip_prefix(b"\\u")?.first_chunk::<4>()?;
    digits.iter().try_fold(0, |code, &digit| Some(code << 4 | char::from(digit).to_digit(16)?))
}
