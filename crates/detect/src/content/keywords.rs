//! Looks up the first six bytes of each word in one table, so that more keywords cost no more time.

use super::bytes::{has_at, window};
use super::formats::WEBHOOKS;
use super::instructions::{self, PHRASES};
use super::{Scanner, credentials, hidden, private_key, tokens};

#[derive(Clone, Copy)]
enum Action {
    PrivateKey,
    PuttyKey,
    Bearer,
    CredentialName,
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
    ("style=", Action::HidingStyle),
    ("hidden", Action::HidingStyle),
];

#[inline(always)]
pub(super) fn check(scanner: &mut Scanner<'_>, index: usize) {
    let head = match scanner.bytes.get(index..index + 8).and_then(<[u8]>::first_chunk) {
        Some(head) => *head,
        None => padded(window(scanner.bytes, index, 8)),
    };
    let slot = slot_of(head);
    if TABLE.slots[slot] != 0 {
        dispatch(scanner, index, slot);
    }
}

#[inline(never)]
fn dispatch(scanner: &mut Scanner<'_>, index: usize, first_slot: usize) {
    for &entry in TABLE.slots[first_slot..].iter().take_while(|&&entry| entry != 0) {
        let (word, action) = TABLE.entries[usize::from(entry)];
        if !has_at(scanner.bytes, index, word) {
            continue;
        }
        let end = index + word.len();
        match action {
            Action::PrivateKey => private_key::check_armour(scanner, index),
            Action::PuttyKey => private_key::check_putty(scanner, end),
            Action::Bearer => credentials::check_bearer(scanner, end),
            Action::CredentialName => credentials::check_name(scanner, index),
            Action::HidingStyle => hidden::check_element(scanner, index),
            Action::Webhook(webhook) => tokens::check_webhook(scanner, end, webhook),
            Action::Phrase(phrase) => instructions::check(scanner, index..end, &PHRASES[phrase]),
        }
    }
}

const KEY_BYTES: usize = 6;
const SLOT_BITS: u32 = 14;
const MAX_ENTRIES: usize = 256;

/// Open addressing, with room at the end instead of wrapping round. Entry 0 marks an empty slot.
struct Table {
    slots: [u8; (1 << SLOT_BITS) + MAX_ENTRIES],
    entries: [(&'static str, Action); MAX_ENTRIES],
    count: usize,
}

static TABLE: Table = {
    let mut table = Table { slots: [0; _], entries: [("", Action::Bearer); _], count: 0 };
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
        let mut slot = slot_of(padded(word.as_bytes().split_at(KEY_BYTES).0));
        while self.slots[slot] != 0 {
            slot += 1;
        }
        self.count += 1;
        self.entries[self.count] = (word, action);
        self.slots[slot] = self.count as u8;
    }
}

#[cold]
const fn padded(bytes: &[u8]) -> [u8; 8] {
    let mut head = [0; 8];
    head.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
    head
}

/// Ignores letter case. The multiplier's two zero bytes push all but the first six bytes out of the product.
#[inline(always)]
const fn slot_of(head: [u8; 8]) -> usize {
    let folded = u64::from_le_bytes(head) | 0x2020_2020_2020_2020;
    (folded.wrapping_mul(0x9E37_79B9_7F4B_0000) >> (64 - SLOT_BITS)) as usize
}
