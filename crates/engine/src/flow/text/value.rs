//! The shapes and canonical forms of values.
//!
//! Look-alike letters are never folded here: an address that only looks like a vouched one must stay unknown.

use super::listed;
use crate::flow::prints::{Print, Printer, first_eight};

/// Endings that make a bare dotted word a host, and that are rare as file types.
const TOP_LEVEL_DOMAINS: &str = "com org net edu gov mil int io co ai app dev info biz me us uk de fr ch at nl be es it \
    se no dk fi ie pt cz eu ru ua cn hk tw jp kr sg au nz ca br mx za tv ly gg to xyz top site online shop store tech \
    cloud club live link page vip icu win work example test invalid";
const LONGEST_ENDING: usize = 7;

/// What a value is, judged by its form alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Mail,
    Link,
    /// An account, card or phone number, or a wallet.
    Account,
    /// Anything else: a person, a channel, an id.
    Name,
}

impl Shape {
    pub fn of(value: &str) -> Self {
        let bare = bare(value);
        let digits = bare.bytes().filter(u8::is_ascii_digit).count();
        if is_link(value) {
            Self::Link
        } else if !bare.contains(' ') && bare.split_once('@').is_some_and(|(_, domain)| domain.contains('.')) {
            Self::Mail
        } else if (is_spaced_number(bare.as_bytes()) && !is_date(bare) && !is_uuid(bare))
            || (bare.len() >= 26 && digits >= 3 && bare.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        {
            Self::Account
        } else {
            Self::Name
        }
    }
}

impl Printer {
    /// The fingerprint of a value in its canonical form.
    #[inline]
    pub fn value(&self, value: &str) -> Print {
        self.bare_value(bare(value))
    }

    /// Stands for `host` as the place of a login, which no text can pass itself off as.
    pub fn host(&self, host: &str) -> Print {
        self.value(host).with(Print(u64::MAX))
    }

    /// Stands for whoever runs `host`: its site, unless anyone can have a host there.
    pub fn owner(&self, host: &str) -> Print {
        let name = self.value(if is_shared(host) { host } else { site_of(host) });
        name.with(Print(0))
    }

    /// Like [`Self::value`], for text that went through [`bare`].
    #[inline]
    pub fn bare_value(&self, bare: &str) -> Print {
        if !bare.is_ascii() {
            return self.bytes(bare.to_lowercase().as_bytes());
        }
        if bare.bytes().all(|byte| byte.is_ascii_digit()) || !is_spaced_number(bare.as_bytes()) {
            return self.bytes(bare.as_bytes());
        }
        let (mut packed, mut length) = ([0; LONGEST_NUMBER], 0);
        for byte in bare.bytes().filter(u8::is_ascii_alphanumeric) {
            packed[length] = byte;
            length += 1;
        }
        self.bytes(&packed[..length])
    }
}

/// `value` without the parts that people add or leave out freely: a web scheme, `www.`, a closing slash, `@` or `#`.
#[inline]
pub fn bare(value: &str) -> &str {
    let value = value.trim_ascii();
    let value = match value.as_bytes().first().map(|first| first | 0x20) {
        Some(b'h') => strip(value, "https://").or_else(|| strip(value, "http://")).unwrap_or(value),
        Some(b'm') => strip(value, "mailto:").unwrap_or(value),
        _ => value.strip_prefix(['@', '#']).unwrap_or(value),
    };
    let value = strip(value, "www.").unwrap_or(value);
    value.strip_suffix('/').unwrap_or(value)
}

#[inline(always)]
fn strip<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    // Setting the case bit leaves the signs of these prefixes as they are.
    let start = first_eight(text.as_bytes().get(..prefix.len())?) | 0x2020_2020_2020_2020;
    text.get(prefix.len()..).filter(|_| start == first_eight(prefix.as_bytes()) | 0x2020_2020_2020_2020)
}

const LONGEST_NUMBER: usize = 48;

/// Whether this is a long number, whose grouping carries no meaning.
#[inline]
pub fn is_spaced_number(text: &[u8]) -> bool {
    if !(7..=LONGEST_NUMBER).contains(&text.len()) || !text[..4].iter().any(u8::is_ascii_digit) {
        return false;
    }
    let digits = text.iter().filter(|byte| byte.is_ascii_digit()).count();
    let letters = text.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
    digits >= 7 && digits >= letters && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b" -+()".contains(byte))
}

/// Whether `text` is shaped like an international account number.
#[inline]
pub fn is_iban(text: &str) -> bool {
    matches!(text.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..])
        && is_spaced_number(text.as_bytes())
}

/// The last nine digits of a phone number, which are the same with and without its country code.
pub fn subscriber_digits(number: &str) -> Option<String> {
    let digits: String = number.chars().filter(char::is_ascii_digit).collect();
    let is_phone = (10..=14).contains(&digits.len()) && !number.contains(char::is_alphabetic);
    is_phone.then(|| format!("tel{}", &digits[digits.len() - 9..]))
}

/// Whether `path` is of a file that only people read.
pub fn is_paperwork(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| listed("md txt rst csv docx pdf pptx xlsx", ending))
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

/// Whether `text` starts like `2024-05-19` or `2024/05/19`.
pub fn is_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'1' | b'2', _, _, _, b'-' | b'/', b'0' | b'1', _, b'-' | b'/', ..])
}

/// Whether `value` is certainly a web address, and not a file name or a dotted identifier.
pub fn is_link(value: &str) -> bool {
    let value = value.trim_ascii();
    ["https://", "http://", "www."].iter().any(|prefix| strip(value, prefix).is_some())
        || (!value.contains(' ')
            && host_of(value)
                .and_then(|host| host.rsplit('.').next())
                .is_some_and(|end| end.len() <= LONGEST_ENDING && listed(TOP_LEVEL_DOMAINS, end)))
}

/// The part of a [`bare`] value that could be a host name.
#[inline]
pub fn host_of(bare: &str) -> Option<&str> {
    let mut dotted = false;
    for (at, byte) in bare.bytes().enumerate() {
        match byte {
            b'.' => dotted = at > 0,
            b'/' | b':' | b'?' | b'#' => return dotted.then(|| &bare[..at]),
            b'@' | b' ' => return None,
            _ => {}
        }
    }
    dotted.then_some(bare)
}

/// The name under which `host` was registered, roughly: `example.co.uk` for `shop.example.co.uk`.
pub fn site_of(host: &str) -> &str {
    let mut labels = host.rsplit('.');
    let (Some(last), Some(second), Some(third)) = (labels.next(), labels.next(), labels.next()) else { return host };
    let mut length = last.len() + 1 + second.len();
    if last.bytes().all(|byte| byte.is_ascii_digit()) {
        return host;
    }
    if last.len() == 2 && listed("com co org or net ne gov go edu ac", second) {
        length += 1 + third.len();
    }
    &host[host.len() - length..]
}

/// `host` and those above it, as far as they have one owner.
pub fn hosts_above(host: &str) -> impl Iterator<Item = &str> + Clone {
    let shortest = if is_shared(host) { host } else { site_of(host) }.len();
    std::iter::successors(Some(host), |host| Some(host.split_once('.')?.1)).take_while(move |it| it.len() >= shortest)
}

/// The word that a site goes by: `example` for `shop.example.co.uk`.
pub fn brand_of(host: &str) -> &str {
    site_of(host).split('.').next().unwrap_or(host)
}

/// Whether anyone can get an address or a subdomain at the site of `host`, so that two of them have nothing in common.
pub fn is_shared(host: &str) -> bool {
    const PROVIDERS: &str = "gmail googlemail google outlook hotmail live msn yahoo ymail aol icloud me proton protonmail \
        gmx web mail yandex zoho fastmail tutanota qq foxmail 163 126 sina sohu naver github gitlab pages workers vercel \
        netlify herokuapp firebaseapp appspot azurewebsites amazonaws cloudfront blogspot wordpress substack ngrok \
        okta auth0 onelogin sharepoint zendesk freshdesk atlassian myshopify force slack notion typeform webflow";
    listed(PROVIDERS, brand_of(host))
}

/// Whether `word` is too particular to turn up by chance: an id or a code, but no date, amount or version.
pub fn is_distinctive(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_measure = word.trim_start_matches('v').bytes().all(|byte| !byte.is_ascii_alphabetic()) && word.contains('.');
    word.len() >= 5 && digits >= 2 && !is_measure && !is_date(word)
}
