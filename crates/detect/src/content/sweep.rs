//! The pass over every byte: classes as bitmasks, and from them the places that deserve a closer look.

use wide::{i8x16, u8x16};

use super::{Scanner, credentials, escaped, hidden, keywords, personal, tokens};

const BLOCK: usize = 64;

pub(super) fn run(scanner: &mut Scanner<'_>) {
    let bytes = scanner.bytes;
    let (mut previous, mut current) = (Masks::default(), Masks::at(bytes, 0));
    for base in (0..bytes.len()).step_by(BLOCK) {
        let next = Masks::at(bytes, base + BLOCK);
        let anchors = Anchors::of(&previous, &current, &next);
        if keywords::may_be_among(bytes, base, anchors.words) {
            each(anchors.words, base, |index| keywords::check(scanner, index));
        }
        each(current.separator, base, |index| credentials::check_separator(scanner, index));
        if anchors.long_runs | anchors.numbers | anchors.ibans | current.rare != 0 {
            each(anchors.long_runs, base, |index| tokens::check(scanner, index));
            each(anchors.ibans, base, |index| personal::check_iban(scanner, index));
            each(current.rare, base, |index| check_rare(scanner, index));
            each(anchors.numbers, base, |index| personal::check_number(scanner, index));
        }
        (previous, current) = (current, next);
    }
}

#[inline(always)]
fn each(mut mask: u64, base: usize, mut visit: impl FnMut(usize)) {
    while mask != 0 {
        visit(base + mask.trailing_zeros() as usize);
        mask &= mask - 1;
    }
}

fn check_rare(scanner: &mut Scanner<'_>, index: usize) {
    let byte = scanner.bytes[index];
    match byte {
        b'@' if credentials::check_url(scanner, index) => {}
        b'@' => personal::check_mail(scanner, index),
        b'+' => personal::check_international_phone(scanner, index),
        b'%' | b'&' | b'\\' => escaped::note_escape(scanner, index),
        b'<' => hidden::check_comment(scanner, index),
        0x1B => hidden::check_terminal_escape(scanner, index),
        _ => hidden::check_invisible(scanner, index),
    }
}

/// One bit for each byte of a block, lowest first.
#[derive(Clone, Copy, Default)]
struct Masks {
    letter: u64,
    digit: u64,
    /// Letters, digits, `_` and `-`.
    token: u64,
    /// The `\` of `\n` and its like.
    escape: u64,
    /// `:` and `=`.
    separator: u64,
    /// The first byte of a Chinese character.
    han: u64,
    /// What [`check_rare`] handles.
    rare: u64,
}

impl Masks {
    #[inline(always)]
    fn at(bytes: &[u8], base: usize) -> Self {
        let rest = bytes.get(base..).unwrap_or_default();
        match rest.first_chunk() {
            Some(block) => Self::of(block),
            None => Self::of_tail(rest),
        }
    }

    #[inline(never)]
    fn of_tail(rest: &[u8]) -> Self {
        if rest.is_empty() {
            return Self::default();
        }
        let mut block = [0; BLOCK + 1];
        block[..rest.len()].copy_from_slice(rest);
        Self::of(&block)
    }

    /// The extra byte lets a class depend on the byte that follows.
    #[inline(always)]
    fn of(block: &[u8; BLOCK + 1]) -> Self {
        // A macro, because the classes must be inlined and unrolled for the loads and compares to be shared.
        macro_rules! bits {
            (|$this:ident, $next:pat_param| $class:expr) => {
                bits!(0, $this, $next, $class)
                    | bits!(16, $this, $next, $class)
                    | bits!(32, $this, $next, $class)
                    | bits!(48, $this, $next, $class)
            };
            ($offset:literal, $this:ident, $next:pat_param, $class:expr) => {{
                let ($this, $next) = (load::<$offset>(block), load::<{ $offset + 1 }>(block));
                u64::from($class.to_bitmask()) << $offset
            }};
        }
        let letter = bits!(|this, _| within(this | u8x16::splat(0x20), b'a', b'z'));
        let digit = bits!(|this, _| within(this, b'0', b'9'));
        let mut masks = Self {
            letter,
            digit,
            token: letter | digit | bits!(|this, _| is(this, b'_') | is(this, b'-')),
            escape: bits!(|this, _| is(this, b'\\')),
            separator: bits!(|this, _| is(this, b':') | is(this, b'=')),
            han: 0,
            rare: bits!(|this, next| is(this, b'@')
                | is(this, 0x1B)
                | within(this, b'%', b'&')
                | (is(this, b'+') & within(next, b'1', b'9'))
                | (is(this, b'<') & is(next, b'!'))
                // One compare finds both `\u` and `\x`.
                | (is(this, b'\\') & next.cast_signed().simd_gt(i8x16::splat(b't'.cast_signed())).cast_unsigned())),
        };
        if (load::<0>(block) | load::<16>(block) | load::<32>(block) | load::<48>(block)).to_bitmask() != 0 {
            masks.han = bits!(|this, _| within(this, 0xE4, 0xE9));
            // U+2000 to U+207F, U+FEFF, and the tags and selectors of plane 14.
            masks.rare |= bits!(|this, next| (is(this, 0xE2) & within(next, 0x80, 0x81))
                | (is(this, 0xEF) & is(next, 0xBB))
                | is(this, 0xF3));
        }
        masks
    }
}

#[inline(always)]
fn load<const OFFSET: usize>(block: &[u8; BLOCK + 1]) -> u8x16 {
    let mut lanes = [0; 16];
    lanes.copy_from_slice(&block[OFFSET..OFFSET + 16]);
    u8x16::from_array(lanes)
}

#[inline(always)]
fn is(lanes: u8x16, byte: u8) -> u8x16 {
    lanes.simd_eq(u8x16::splat(byte))
}

/// SSE2 compares only signed bytes, so the range is first moved to start at -128.
#[inline(always)]
fn within(lanes: u8x16, low: u8, high: u8) -> u8x16 {
    let moved = (lanes + u8x16::splat(0x80u8.wrapping_sub(low))).cast_signed();
    moved.simd_lt(i8x16::splat(i8::MIN + (high - low + 1).cast_signed())).cast_unsigned()
}

/// Where in a block something could start.
struct Anchors {
    /// Words, and Chinese characters.
    words: u64,
    /// Runs of at least 16 token bytes. Every token format, and every encoding of one, has such a run.
    long_runs: u64,
    /// Numbers that have digits in the places which all cards, phones and national ids share.
    numbers: u64,
    /// Two letters and two digits.
    ibans: u64,
}

impl Anchors {
    #[inline(always)]
    fn of(previous: &Masks, current: &Masks, next: &Masks) -> Self {
        let after = |mask: fn(&Masks) -> u64, by: u32| mask(current) << by | mask(previous) >> (64 - by);
        let starts = !after(|masks| masks.letter | masks.digit, 1) | after(|masks| masks.escape, 2);
        let words = starts & current.letter;

        let mut run = u128::from(next.token) << 64 | u128::from(current.token);
        for by in [1, 2, 4, 8] {
            run &= run >> by;
        }
        let long_runs = run as u64 & !after(|masks| masks.token, 1);

        let digit = |by: u32| current.digit >> by | next.digit << (64 - by);
        let numbers = starts & current.digit & digit(1) & digit(2) & digit(5) & (digit(8) | digit(9)) & digit(10);
        let ibans = words & !digit(1) & digit(2) & digit(3);
        Self { words: words | current.han, long_runs, numbers, ibans }
    }
}
