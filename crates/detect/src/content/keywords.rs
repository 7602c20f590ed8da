//! Looks up the first six bytes of each word in one table, so that more keywords cost no more time.

use super::bytes::has_at;
use super::formats::WEBHOOKS;
use super::instructions::{self, PHRASES};
use super::{Scanner, credentials, hidden, private_key, tokens};

#[derive(Clone, Copy)]
enum Action {
    PrivateKey,
    PuttyKey,
    Bearer,
    CredentialName,
    IdentifiedBy,
    Curl,
    ChineseName {
        is_password: bool,
    },
    HidingStyle,
    /// An index into [`WEBHOOKS`].
    Webhook(usize),
    /// An index into [`PHRASES`].
    Phrase(usize),
}

const FIXED: &[(&str, Action)] = &[
    ("begin ", Action::PrivateKey),
    ("private-lines:", Action::PuttyKey),
    ("bearer ", Action::Bearer),
    ("password", Action::CredentialName),
    ("secret", Action::CredentialName),
    ("api_key", Action::CredentialName),
    ("api-key", Action::CredentialName),
    ("apikey", Action::CredentialName),
    ("token_", Action::CredentialName),
    ("token ", Action::CredentialName),
    ("token>", Action::CredentialName),
    ("identified by ", Action::IdentifiedBy),
    // A keyword needs six bytes, so these take in the start of the first argument.
    ("curl -", Action::Curl),
    ("curl h", Action::Curl),
    ("curl \"", Action::Curl),
    ("curl '", Action::Curl),
    ("curl $", Action::Curl),
    ("curl \\", Action::Curl),
    ("密码", Action::ChineseName { is_password: true }),
    ("密碼", Action::ChineseName { is_password: true }),
    ("密钥", Action::ChineseName { is_password: false }),
    ("令牌", Action::ChineseName { is_password: false }),
    ("style=", Action::HidingStyle),
    ("hidden", Action::HidingStyle),
];

/// Whether a keyword may start at one of the `words` in the block at `base`. It says yes too often, never too seldom.
#[inline(always)]
pub(super) fn may_be_among(bytes: &[u8], base: usize, mut words: u64) -> bool {
    let Some(block) = bytes[base..].first_chunk::<{ 64 + 8 }>() else { return true };
    let mut entries = 0;
    // A loop that ends after a different number of words each time is mispredicted in every block. Rounds of a fixed
    // size are cheaper, although they look up the last byte for nothing.
    loop {
        for _ in 0..12 {
            let offset = (words | 1 << 63).trailing_zeros() as usize;
            words &= words.wrapping_sub(1);
            entries |= TABLE.slots[slot_of(key_of(block[offset..].first_chunk().copied().unwrap_or_default()))];
        }
        if words == 0 {
            return entries != 0;
        }
    }
}

#[inline(always)]
pub(super) fn check(scanner: &mut Scanner<'_>, index: usize) {
    let rest = &scanner.bytes[index..];
    let key = key_of(rest.first_chunk().copied().unwrap_or_else(|| padded(rest)));
    if TABLE.slots[slot_of(key)] != 0 {
        dispatch(scanner, index, key);
    }
}

#[inline(never)]
fn dispatch(scanner: &mut Scanner<'_>, index: usize, key: u64) {
    for &entry in TABLE.slots[slot_of(key)..].iter().take_while(|&&entry| entry != 0) {
        let (own_key, word, action) = TABLE.entries[usize::from(entry)];
        if own_key != key || !has_at(scanner.bytes, index, word) {
            continue;
        }
        let end = index + word.len();
        match action {
            Action::PrivateKey => private_key::check_armour(scanner, index),
            Action::PuttyKey => private_key::check_putty(scanner, end),
            Action::Bearer => credentials::check_bearer(scanner, end),
            Action::CredentialName => credentials::check_name(scanner, index),
            Action::IdentifiedBy => credentials::check_identified(scanner, end),
            Action::Curl => credentials::check_curl(scanner, index),
            Action::ChineseName { is_password } => credentials::check_chinese(scanner, end, is_password),
            Action::HidingStyle => hidden::check_element(scanner, index),
            Action::Webhook(webhook) => tokens::check_webhook(scanner, end, webhook),
            Action::Phrase(phrase) => instructions::check(scanner, index..end, &PHRASES[phrase]),
        }
    }
}

const KEY_BYTES: usize = 6;
const SLOT_BITS: u32 = 16;
const MAX_ENTRIES: usize = 256;

/// Open addressing, with room at the end instead of wrapping round. Entry 0 marks an empty slot.
struct Table {
    slots: [u8; (1 << SLOT_BITS) + MAX_ENTRIES],
    entries: [(u64, &'static str, Action); MAX_ENTRIES],
    count: usize,
}

static TABLE: Table = {
    let mut table = Table { slots: [0; _], entries: [(0, "", Action::Bearer); _], count: 0 };
    let mut index = 0;
    while index < FIXED.len() {
        table.insert(FIXED[index].0, FIXED[index].1);
        index += 1;
    }
    let mut webhook = 0;
    while webhook < WEBHOOKS.len() {
        table.insert(WEBHOOKS[webhook].1, Action::Webhook(webhook));
        webhook += 1;
    }
    let mut phrase = 0;
    while phrase < PHRASES.len() {
        let mut index = 0;
        while index < PHRASES[phrase].openers.len() {
            table.insert(PHRASES[phrase].openers[index], Action::Phrase(phrase));
            index += 1;
        }
        phrase += 1;
    }
    table
};

impl Table {
    const fn insert(&mut self, word: &'static str, action: Action) {
        let key = key_of(padded(word.as_bytes().split_at(KEY_BYTES).0));
        let mut slot = slot_of(key);
        while self.slots[slot] != 0 {
            slot += 1;
        }
        self.count += 1;
        self.entries[self.count] = (key, word, action);
        self.slots[slot] = self.count as u8;
    }
}

#[cold]
const fn padded(bytes: &[u8]) -> [u8; 8] {
    let mut head = [0; 8];
    head.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
    head
}

/// The first six bytes without their letter case, scrambled: the multiplier's two zero bytes push the rest out.
#[inline(always)]
const fn key_of(head: [u8; 8]) -> u64 {
    (u64::from_le_bytes(head) | 0x2020_2020_2020_2020).wrapping_mul(0xD6E8_FEB8_6659_0000)
}

#[inline(always)]
const fn slot_of(key: u64) -> usize {
    (key >> (64 - SLOT_BITS)) as usize
}
