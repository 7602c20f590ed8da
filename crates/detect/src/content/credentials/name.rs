//! What the name in an assignment says about its value.

use crate::content::bytes::{ALNUM, BLANK, Class, DOTTED, at, before, ends_with, has_at, is_escape_letter, window};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    /// Something that a person may have chosen.
    Password,
    /// Something that a machine generated.
    Key,
    /// Either of these.
    Secret,
    Authorization,
    Cookies,
}

pub(super) struct Name {
    pub holds: Holds,
    /// As in `.env`, INI and YAML files, where a value without quotes may hold any punctuation.
    pub starts_line: bool,
    /// In capitals, as environment variables are.
    pub shouts: bool,
    /// `Password:`, as a note for a person has it.
    pub is_label: bool,
}

/// Words before `token` that make it a handle, which the agent must pass on, or no secret at all.
#[rustfmt::skip]
const HANDLES: &[&str] = &[
    "page", "next", "prev", "previous", "continuation", "continue", "cursor", "pagination", "paging", "sync", "delta",
    "resume", "scroll", "start", "starting", "end", "csrf", "xsrf", "verification", "confirmation", "confirm", "request",
    "idempotency", "cancellation", "change", "lock", "task", "upload", "file", "node", "doc", "base", "quote", "from", "to",
    "public", "booking", "departure",
];

/// Words before `key` that make it a secret; most keys only look things up.
#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "secret", "private", "priv", "access", "account", "signing", "encryption", "master", "license", "licence", "auth",
    "app", "application", "client", "consumer", "subscription", "shared", "service", "admin", "role", "hmac", "jwt", "aes",
];

/// Whether the three bytes before `end` close a word that [`holds`] knows.
#[inline(always)]
pub(super) fn may_end_at(bytes: &[u8], end: usize) -> bool {
    const ENDINGS: [&[u8; 3]; 16] = [
        b"ord", b"swd", b"pwd", b"ass", b"ase", b"ret", b"ken", b"key", b"uth", b"ion", b"kie", b"ial", b"als", b"lue",
        b"ata", b"sig",
    ];
    const fn slot(&[a, b, c]: &[u8; 3]) -> (usize, u32) {
        let folded = u32::from_le_bytes([a, b, c, 0]) | 0x0020_2020;
        ((folded.wrapping_mul(0x9E37_79B1) >> 24) as usize, folded)
    }
    static TABLE: [u32; 256] = {
        let (mut table, mut index) = ([0; 256], 0);
        while index < ENDINGS.len() {
            let (slot, folded) = slot(ENDINGS[index]);
            assert!(table[slot] == 0, "two endings share a slot");
            table[slot] = folded;
            index += 1;
        }
        table
    };
    bytes[..end].last_chunk().map(slot).is_some_and(|(slot, folded)| TABLE[slot] == folded)
}

/// The length of `name` without a last part that only tells variants apart, as in `API_KEY_PROD` and `password2`.
pub(super) fn before_variant(name: &[u8]) -> Option<usize> {
    const VARIANTS: &[&str] = &["prod", "production", "dev", "staging", "test", "live", "old", "new", "base", "b64"];
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let length = VARIANTS.iter().find(|variant| ends_with(name, variant)).map_or(digits, |variant| variant.len());
    (length > 0).then(|| without_joiner(&name[..name.len() - length]).len())
}

impl Name {
    /// A name that syntax or another language gives, not a word that [`holds`] knows.
    pub(super) fn implied(holds: Holds, is_label: bool) -> Self {
        Self { holds, starts_line: false, shouts: false, is_label }
    }
    pub(super) fn ending_at(bytes: &[u8], end: usize) -> Option<Self> {
        let start = word_start(bytes, end);
        let text = &bytes[start..end];
        let holds = if text.eq_ignore_ascii_case(b"value") {
            // `{"name": "DB_PASSWORD", "value": "..."}`
            const BETWEEN: Class = Class::of("\"',\\ \t\r\n");
            let mut named = BETWEEN.run_start(bytes, start, 48);
            if named > 0 && is_escape_letter(bytes, named - 1) {
                named = BETWEEN.run_start(bytes, named - 1, 8);
            }
            let name = &bytes[word_start(bytes, named)..named];
            holds(name).filter(|_| name.len() > "token".len())?
        } else if text.eq_ignore_ascii_case(b"key") && before(bytes, start) == b' ' {
            holds(&bytes[word_start(bytes, start - 1)..end])?
        } else if text == b"sig" {
            // Azure's shared access signatures come with a service version. Other signed links must stay usable.
            let around = window(bytes, start.saturating_sub(512), 1024);
            memchr::memmem::find(around, b"sv=20").map(|_| Holds::Key)?
        } else if bytes[..start].ends_with(b"::") {
            return None;
        } else {
            holds(text)?
        };
        // The bare `token` of a link is what makes a one-time link work, and the agent must be able to follow it.
        if text == b"token" && matches!(before(bytes, start), b'?' | b'&' | b'/') {
            return None;
        }
        // Test runners print `PASS: name`, and `grep` prints `/etc/passwd:line`.
        if at(bytes, end) == b':' && (text == b"PASS" || text == b"passwd" && bytes[..start].ends_with(b"etc/")) {
            return None;
        }
        let is_label =
            text.ends_with(b"Password") && text.len() == 8 && at(bytes, end) != b'=' && at(bytes, end) != b'>';
        let shouts = !text.iter().any(u8::is_ascii_lowercase);
        Some(Self { holds, starts_line: starts_line(bytes, start), shouts, is_label })
    }
}

fn word_start(bytes: &[u8], end: usize) -> usize {
    let start = DOTTED.run_start(bytes, end, 64);
    start + usize::from(start < end && is_escape_letter(bytes, start) && !has_at(bytes, start, "token"))
}

fn holds(name: &[u8]) -> Option<Holds> {
    let stem = |word: &str| ends_with(name, word).then(|| without_joiner(&name[..name.len() - word.len()]));
    let is_word = |word: &str| ends_with_word(name, word);
    if ["password", "passwd", "passphrase"].iter().any(|word| ends_with(name, word))
        || is_word("pass")
        || is_word("pwd") && name != b"PWD"
    {
        Some(Holds::Password)
    } else if let Some(stem) = stem("token") {
        (!HANDLES.iter().any(|word| ends_with_word(stem, word))).then_some(Holds::Key)
    } else if let Some(stem) = stem("key") {
        const PUBLIC: &[&str] = &["PUBLIC", "PUB", "PUBLISHABLE", "SITE", "CACHE", "GPG", "IDEMPOTENCY", "PARTITION"];
        let is_variable = name.ends_with(b"_KEY") && !PUBLIC.iter().any(|word| ends_with_word(stem, word));
        let is_secret = is_variable || SECRET_KEYS.iter().any(|word| ends_with_word(stem, word));
        is_secret.then_some(if ends_with(stem, "secret") { Holds::Secret } else { Holds::Key })
    } else if ends_with(name, "authorization") {
        Some(Holds::Authorization)
    } else if is_word("cookie") {
        Some(Holds::Cookies)
    } else if ends_with(name, "secret") {
        Some(Holds::Secret)
    } else {
        ["auth", "credential", "credentials", "key-data", "secret_value"].into_iter().any(is_word).then_some(Holds::Key)
    }
}

fn without_joiner(stem: &[u8]) -> &[u8] {
    if let [rest @ .., b'_' | b'-' | b'.' | b' '] = stem { rest } else { stem }
}

/// Whether `word` is the last word of `name`, in snake, kebab or camel case.
fn ends_with_word(name: &[u8], word: &str) -> bool {
    ends_with(name, word) && {
        let start = name.len() - word.len();
        !ALNUM.has(before(name, start)) || name[start].is_ascii_uppercase() && !before(name, start).is_ascii_uppercase()
    }
}

fn starts_line(bytes: &[u8], start: usize) -> bool {
    const MARGIN: Class = BLANK.and("-+");
    let start = MARGIN.run_start(bytes, start, 40);
    let earlier = &bytes[..start];
    // A quote opens the first line of text within JSON, and file viewers number lines with a tab or an arrow.
    matches!(before(bytes, start), 0 | b'\n' | b'"')
        || is_escape_letter(bytes, start - 1)
        || before(bytes, start).is_ascii_digit() && at(bytes, start) == b'\t'
        || ["export", "ENV", "\u{FEFF}", "→"].iter().any(|lead| earlier.ends_with(lead.as_bytes()))
}
