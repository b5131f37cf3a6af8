//! Finding the takes of an item among a million.

use std::ops::Range;

use hashbrown::hash_table::Entry;
use hashbrown::{HashMap, HashTable};
use renderonce_keys::Fingerprint;

use crate::model::{Snapshot, TakeIndex};

/// A fingerprint is a hash already.
pub fn hash(fingerprint: &Fingerprint) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = *fingerprint.as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

#[derive(Default)]
pub(super) struct TakesByItem {
    /// The take of each item that was stored last.
    newest: HashTable<TakeIndex>,
    /// The take before this one of the same item. Most takes have none.
    before: HashMap<TakeIndex, TakeIndex>,
}

impl TakesByItem {
    pub(super) fn new(snapshot: &Snapshot, takes: Range<usize>) -> Self {
        let of = |take: &TakeIndex| &snapshot.take(*take).fingerprint;
        let (mut newest, mut before) = (HashTable::with_capacity(takes.len()), HashMap::new());
        for index in takes.map(TakeIndex::new) {
            let item = of(&index);
            match newest.entry(
                hash(item),
                |other| of(other) == item,
                |other| hash(of(other)),
            ) {
                Entry::Occupied(entry) => {
                    before.insert(index, std::mem::replace(entry.into_mut(), index));
                }
                Entry::Vacant(entry) => _ = entry.insert(index),
            }
        }
        Self { newest, before }
    }

    pub(super) fn newest(&self, snapshot: &Snapshot, item: &Fingerprint) -> Option<TakeIndex> {
        let is_its = |take: &TakeIndex| snapshot.take(*take).fingerprint == *item;
        self.newest.find(hash(item), is_its).copied()
    }

    /// Each step of a look-up misses the cache. With a short loop for each step the misses
    /// overlap, whereas whole look-ups wait for each in turn.
    pub(super) fn newest_of_each(
        &self,
        snapshot: &Snapshot,
        items: &[&Fingerprint],
    ) -> Vec<Option<TakeIndex>> {
        let likely = |item: &&Fingerprint| self.newest.iter_hash(hash(item)).next().copied();
        let mut takes: Vec<_> = items.iter().map(likely).collect();
        for (take, item) in takes.iter_mut().zip(items) {
            if take.is_some_and(|take| snapshot.take(take).fingerprint != **item) {
                *take = self.newest(snapshot, item);
            }
        }
        takes
    }

    /// A take, and then the earlier ones of its item.
    pub(super) fn back_from(
        &self,
        newest: Option<TakeIndex>,
    ) -> impl Iterator<Item = TakeIndex> + Clone {
        std::iter::successors(newest, |take| self.before.get(take).copied())
    }
}
