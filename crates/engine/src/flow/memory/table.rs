//! A hash table from fingerprints to marks and a record, kept as plain bytes so that loading it is one copy.

use serde::{Deserialize, Serialize};

use crate::flow::prints::Print;

/// Eight bytes of fingerprint and record, and two of marks. An empty slot is all zeros.
const SLOT: usize = 10;
const RECORD_BITS: u32 = 24;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Entry {
    pub marks: u16,
    pub record: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Table {
    #[serde(with = "serde_bytes")]
    slots: Vec<u8>,
    len: usize,
}

impl Table {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.slots
    }

    pub fn weight(&self) -> usize {
        self.slots.capacity()
    }

    pub fn get(&self, print: Print) -> Option<Entry> {
        self.find(print).and_then(|index| unpack(&self.slots.as_chunks().0[index])).map(|(_, entry)| entry)
    }

    /// Stores what `change` makes of the present entry.
    #[inline]
    pub fn update(&mut self, print: Print, change: impl FnOnce(Option<Entry>) -> Entry) {
        if self.len * 4 >= self.slots.len() / SLOT * 3 {
            self.grow();
        }
        let Some(index) = self.find(print) else { return };
        let slot = &mut self.slots.as_chunks_mut().0[index];
        let present = unpack(slot).map(|(_, entry)| entry);
        self.len += usize::from(present.is_none());
        let Entry { marks, record } = change(present);
        slot[..8].copy_from_slice(&(stored(print) << RECORD_BITS | u64::from(record)).to_le_bytes());
        slot[8..].copy_from_slice(&marks.to_le_bytes());
    }

    pub fn iter(&self) -> impl Iterator<Item = (Print, Entry)> {
        self.slots.as_chunks().0.iter().filter_map(unpack)
    }

    /// The slot that holds `print`, or else the one that would.
    #[inline]
    fn find(&self, print: Print) -> Option<usize> {
        let slots = self.slots.as_chunks::<SLOT>().0;
        let (wanted, mask) = (stored(print), slots.len().checked_sub(1)?);
        let mut probes = (0..slots.len()).map(|step| (wanted as usize).wrapping_add(step) & mask);
        probes.find(|&index| unpack(&slots[index]).is_none_or(|(held, _)| held.0 == wanted))
    }

    fn grow(&mut self) {
        let larger = Self { slots: vec![0; (self.slots.len() * 2).max(256 * SLOT)], len: 0 };
        for (print, entry) in std::mem::replace(self, larger).iter() {
            self.update(print, |_| entry);
        }
    }
}

/// Zero marks an empty slot.
fn stored(print: Print) -> u64 {
    print.0.max(1)
}

#[inline]
fn unpack(slot: &[u8; SLOT]) -> Option<(Print, Entry)> {
    let [head @ .., low, high] = *slot;
    let head = u64::from_le_bytes(head);
    let entry = Entry { marks: u16::from_le_bytes([low, high]), record: head as u32 & ((1 << RECORD_BITS) - 1) };
    (head != 0).then_some((Print(head >> RECORD_BITS), entry))
}
