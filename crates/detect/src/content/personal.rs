//! Mail addresses, cards, IBANs, phones and national ids, with their checksums.

use super::bytes::{ALNUM, Class, DIGIT, DOTTED, UPPER_DIGIT, at, before, is_escape_letter, starts_word, window};
use super::{PersonalKind, Scanner};

pub(super) fn check_mail(scanner: &mut Scanner<'_>, sign: usize) {
    const LOCAL: Class = DOTTED.and("+");
    const DOMAIN: Class = ALNUM.and(".-");
    let bytes = scanner.bytes;
    let mut start = LOCAL.run_start(bytes, sign, 64);
    start += usize::from(is_escape_letter(bytes, start));
    while start < sign && !ALNUM.has(bytes[start]) {
        start += 1;
    }
    let mut end = DOMAIN.run_end_within(bytes, sign + 1, 253);
    while matches!(bytes[end - 1], b'.' | b'-') {
        end -= 1;
    }
    let domain = &bytes[sign + 1..end];
    let Some(dot) = domain.iter().rposition(|byte| !byte.is_ascii_alphabetic()) else { return };
    let top_level = &domain[dot + 1..];
    // `icon@2x.png` is a file and `git@host.org:team/repo` a remote.
    let is_file =
        matches!(top_level, b"png" | b"jpg" | b"jpeg" | b"gif" | b"svg" | b"webp" | b"js" | b"css" | b"service");
    if start < sign
        && dot > 0
        && domain[dot] == b'.'
        && top_level.len() >= 2
        && !is_file
        && &bytes[start..sign] != b"git"
    {
        scanner.personal(start..end, PersonalKind::Mail);
    }
}

pub(super) fn check_iban(scanner: &mut Scanner<'_>, start: usize) {
    let bytes = scanner.bytes;
    let Some(length) = iban_length(window(bytes, start, 2)).filter(|_| starts_word(bytes, start)) else { return };
    let (mut end, mut remainder) = (start + 4, 0);
    for position in 4..length {
        end += usize::from(position % 4 == 0 && at(bytes, end) == b' ');
        if !UPPER_DIGIT.has(at(bytes, end)) {
            return;
        }
        remainder = append_mod_97(remainder, bytes[end]);
        end += 1;
    }
    if !ALNUM.has(at(bytes, end)) && bytes[start..start + 4].iter().copied().fold(remainder, append_mod_97) == 1 {
        scanner.personal(start..end, PersonalKind::Iban);
        scanner.read.number = end;
    }
}

fn append_mod_97(remainder: u32, byte: u8) -> u32 {
    let value = char::from(byte).to_digit(36).unwrap_or(0);
    (remainder * if value < 10 { 10 } else { 100 } + value) % 97
}

fn iban_length(country: &[u8]) -> Option<usize> {
    #[rustfmt::skip]
    const COUNTRIES: &[(usize, &str)] = &[
        (15, "NO"), (16, "BE"), (18, "DK FI FO GL NL SD"), (19, "MK SI"), (20, "AT BA EE KZ LT LU MN XK"),
        (21, "CH HR LI LV"), (22, "BG BH CR DE GB GE IE ME RS VA"), (23, "AE GI IL IQ OM TL"),
        (24, "AD CZ ES MD PK RO SA SE SK TN VG"), (25, "LY PT ST"), (26, "IS TR"), (27, "FR GR IT MC MR SM"),
        (28, "AL AZ BY CY DO GT HU LB PL SV"), (29, "BR EG PS QA UA"), (30, "JO KW MU"), (31, "MT SC"), (32, "LC"), (33, "RU"),
    ];
    if !country.iter().all(u8::is_ascii_uppercase) {
        return None;
    }
    let lists = |codes: &str| codes.as_bytes().chunks(3).any(|code| code[..2] == *country);
    COUNTRIES.iter().find(|(_, codes)| lists(codes)).map(|&(length, _)| length)
}

/// A number with a country code, such as `+44 20 7946 0958`.
pub(super) fn check_international_phone(scanner: &mut Scanner<'_>, plus: usize) {
    const PUNCTUATION: Class = Class::of(" -()");
    let bytes = scanner.bytes;
    if !starts_word(bytes, plus) {
        return;
    }
    let (mut end, mut next, mut digits) = (plus, plus + 1, 0);
    while DIGIT.has(at(bytes, next)) {
        let group_end = DIGIT.run_end_within(bytes, next, 16);
        if digits + group_end - next > 15 {
            break;
        }
        digits += group_end - next;
        (end, next) = (group_end, PUNCTUATION.run_end_within(bytes, group_end, 2));
    }
    if digits >= 10 && ends_number(bytes, end) {
        scanner.personal(plus..end, PersonalKind::Phone);
        scanner.read.number = end;
    }
}

pub(super) fn check_number(scanner: &mut Scanner<'_>, start: usize) {
    let bytes = scanner.bytes;
    let continues = matches!(before(bytes, start), b'.' | b'-' | b'_') && ALNUM.has(before(bytes, start - 1));
    if start < scanner.read.number || continues && before(bytes, start - 1) != b'1' || !starts_word(bytes, start) {
        return;
    }
    let shapes = match DIGIT.run_end_within(bytes, start, 20) - start {
        3 => SHAPES_OF_THREE,
        4 => SHAPES_OF_FOUR,
        // After `1-` only a North American phone number can follow.
        _ if continues => return,
        11 if !bytes[..start].ends_with(b"= ") => &[("###########", Check::ChineseMobile)],
        14 => &[("##############", Check::Card)],
        15 => &[("###############", Check::Card)],
        16 => &[("################", Check::Card)],
        17 => &[("#################X", Check::ChineseId)],
        18 => &[("##################", Check::ChineseId)],
        19 => &[("###################", Check::Card)],
        _ => return,
    };
    for &(shape, check) in shapes {
        let (text, end) = (window(bytes, start, shape.len()), start + shape.len());
        if let Some(kind) = (fits(text, shape) && ends_number(bytes, end)).then(|| check.kind_of(text)).flatten() {
            let bracket = usize::from(shape.contains(')') && before(bytes, start) == b'(');
            scanner.personal(start - bracket..end, kind);
            scanner.read.number = end;
            return;
        }
    }
}

/// `#` is a digit and `_` a space or a dash.
type Shapes = &'static [(&'static str, Check)];

const SHAPES_OF_THREE: Shapes = &[
    ("###-##-####", Check::SocialSecurity),
    ("###-###-####", Check::NorthAmericanPhone),
    ("###.###.####", Check::NorthAmericanPhone),
    ("###) ###_####", Check::NorthAmericanPhone),
    ("###)###-####", Check::NorthAmericanPhone),
    ("###_####_####", Check::ChineseMobile),
];
const SHAPES_OF_FOUR: Shapes =
    &[("####_####_####_####", Check::Card), ("####_######_#####", Check::Card), ("####_######_####", Check::Card)];

fn fits(text: &[u8], shape: &str) -> bool {
    text.len() == shape.len()
        && text.iter().zip(shape.bytes()).all(|(&byte, expected)| match expected {
            b'#' => byte.is_ascii_digit(),
            b'_' => matches!(byte, b' ' | b'-'),
            _ => byte.eq_ignore_ascii_case(&expected),
        })
}

/// Whether `end` is not in the middle of a longer id or a decimal fraction.
fn ends_number(bytes: &[u8], end: usize) -> bool {
    !ALNUM.has(at(bytes, end)) && !matches!(bytes[end..], [b'.' | b'-', b'0'..=b'9', ..])
}

#[derive(Clone, Copy)]
enum Check {
    Card,
    SocialSecurity,
    NorthAmericanPhone,
    ChineseMobile,
    ChineseId,
}

impl Check {
    fn kind_of(self, text: &[u8]) -> Option<PersonalKind> {
        let (mut buffer, mut count) = ([0; 19], 0);
        for byte in text.iter().filter(|byte| byte.is_ascii_alphanumeric()) {
            buffer[count] = (byte - b'0').min(10);
            count += 1;
        }
        let digits = &buffer[..count];
        let (valid, kind) = match self {
            Self::Card => (has_card_issuer(digits) && passes_luhn(digits), PersonalKind::Card),
            Self::SocialSecurity => (is_social_security_number(digits), PersonalKind::NationalId),
            Self::NorthAmericanPhone => (digits[0] >= 2, PersonalKind::Phone),
            Self::ChineseMobile => (matches!(digits, [1, 3..=9, ..]), PersonalKind::Phone),
            Self::ChineseId => (is_chinese_id(digits), PersonalKind::NationalId),
        };
        valid.then_some(kind)
    }
}

fn number(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |sum, &digit| sum * 10 + u32::from(digit))
}

/// Visa, Mastercard, Mir, American Express, Diners Club, JCB, Discover and UnionPay.
fn has_card_issuer(digits: &[u8]) -> bool {
    matches!(
        (number(&digits[..4]), digits.len()),
        (4000..=5599 | 2200..=2720 | 3528..=3589 | 6011 | 6440..=6599, 16)
            | (6200..=6299, 16 | 19)
            | (3400..=3499 | 3700..=3799, 15)
            | (3000..=3059 | 3600..=3699 | 3800..=3899, 14)
    )
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weigh = |(position, &digit): (usize, &u8)| if position % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    digits.iter().rev().enumerate().map(weigh).sum::<u8>().is_multiple_of(10)
}

/// These numbers have no checksum, only ranges that are never issued.
fn is_social_security_number(digits: &[u8]) -> bool {
    !matches!(number(&digits[..3]), 0 | 666 | 900..) && number(&digits[3..5]) != 0 && number(&digits[5..]) != 0
}

/// A region, a date of birth and an ISO 7064 MOD 11-2 check digit.
fn is_chinese_id(digits: &[u8]) -> bool {
    let birth = (number(&digits[6..10]), number(&digits[10..12]), number(&digits[12..14]));
    matches!((digits[0], birth), (1..=8, (1900..=2099, 1..=12, 1..=31)))
        && digits.iter().fold(0, |sum, &digit| (sum * 2 + u32::from(digit)) % 11) == 1
}
