//! A snapshot of the ledger, indexed by fingerprint and by key.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::ops::Range;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use renderonce_keys::Fingerprint;

use crate::RowStatus;
use crate::error::Result;
use crate::ledger::{Ledger, Scope, Snapshot, State, Submission, Take, TakeState};

const NONE: u32 = u32::MAX;

/// What has been tried for one campaign and target. A take is named by its
/// index in the snapshot.
pub(crate) struct History {
    pub(crate) snapshot: Snapshot,
    /// The newest take of each fingerprint.
    newest: HashTable<u32>,
    /// For each take, the one before it of the same fingerprint.
    earlier: Vec<u32>,
    by_key: HashTable<u32>,
    key_hasher: DefaultHashBuilder,
}

/// A fingerprint is a hash already.
pub(crate) fn hash(fingerprint: &Fingerprint) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = *fingerprint.as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

impl History {
    pub(crate) fn read(ledger: &mut dyn Ledger, scope: &Scope) -> Result<Self> {
        let snapshot = ledger.snapshot(scope)?;
        let of = |take: &u32| &snapshot.takes[*take as usize].fingerprint;
        let mut newest = HashTable::with_capacity(snapshot.takes.len());
        let mut earlier = vec![NONE; snapshot.takes.len()];
        for (index, take) in (0..).zip(&snapshot.takes) {
            let fingerprint = &take.fingerprint;
            match newest.entry(
                hash(fingerprint),
                |other| of(other) == fingerprint,
                |other| hash(of(other)),
            ) {
                Entry::Occupied(entry) => {
                    earlier[index as usize] = std::mem::replace(entry.into_mut(), index)
                }
                Entry::Vacant(entry) => drop(entry.insert(index)),
            }
        }

        let key_hasher = DefaultHashBuilder::default();
        let hash_key =
            |index: &u32| key_hasher.hash_one(snapshot.submissions[*index as usize].key.as_str());
        let mut by_key = HashTable::with_capacity(snapshot.submissions.len());
        for index in 0..snapshot.submissions.len() as u32 {
            by_key.insert_unique(hash_key(&index), index, hash_key);
        }
        Ok(Self {
            snapshot,
            newest,
            earlier,
            by_key,
            key_hasher,
        })
    }

    pub(crate) fn take(&self, index: usize) -> &Take {
        &self.snapshot.takes[index]
    }

    /// The takes of an item, newest first.
    pub(crate) fn takes_of(
        &self,
        item: &Fingerprint,
    ) -> impl Iterator<Item = (usize, &Take)> + use<'_> {
        let newest = self.newest.find(hash(item), |&take| {
            self.take(take as usize).fingerprint == *item
        });
        let earlier = |&take: &u32| Some(self.earlier[take as usize]).filter(|&take| take != NONE);
        std::iter::successors(newest.copied(), earlier)
            .map(|take| (take as usize, self.take(take as usize)))
    }

    /// Brings the newest takes of `items` into the cache. In a loop this short the misses
    /// overlap, whereas look-ups with work between them wait for each in turn.
    pub(crate) fn warm<'a>(&self, items: impl Iterator<Item = &'a Fingerprint>) {
        let likely: Vec<usize> = items
            .filter_map(|item| Some(*self.newest.iter_hash(hash(item)).next()? as usize))
            .collect();
        for take in likely {
            black_box((self.take(take).fingerprint, self.earlier[take]));
        }
    }

    /// 0 for an item with no take.
    pub(crate) fn last_number(&self, item: &Fingerprint) -> u32 {
        self.takes_of(item)
            .map(|(_, take)| take.number)
            .max()
            .unwrap_or(0)
    }

    pub(crate) fn find(&self, key: &str) -> Option<(usize, &Submission)> {
        let submissions = &self.snapshot.submissions;
        let is_it = |&index: &u32| submissions[index as usize].key.as_str() == key;
        let index = *self.by_key.find(self.key_hasher.hash_one(key), is_it)? as usize;
        Some((index, &submissions[index]))
    }

    /// The takes of the submission at this index.
    pub(crate) fn takes_in(&self, submission: usize) -> Range<usize> {
        let before = |limit| {
            self.snapshot
                .takes
                .partition_point(|take| (take.submission as usize) < limit)
        };
        before(submission)..before(submission + 1)
    }

    pub(crate) fn status_of_take(&self, take: &Take) -> RowStatus {
        match take.state {
            TakeState::Done => RowStatus::Done,
            TakeState::Failed | TakeState::Canceled | TakeState::Refused => RowStatus::Failed,
            TakeState::Pending if self.snapshot.submission(take).state == State::Accepted => {
                RowStatus::Running
            }
            TakeState::Pending => RowStatus::InDoubt,
        }
    }

    /// Where an item stands, and the take that says so. `None` if it has no take.
    ///
    /// A chunk that is sent whole gives an item several takes that nobody marked.
    /// One that is unsettled speaks first, and a failure never hides a good render.
    pub(crate) fn status_of(&self, item: &Fingerprint) -> Option<(RowStatus, usize)> {
        let status = |(index, take): (usize, &Take)| match take.is_marked {
            true => (RowStatus::Again, index),
            false => (self.status_of_take(take), index),
        };
        self.takes_of(item)
            .map(status)
            .min_by_key(|(status, _)| match status {
                RowStatus::InDoubt => 0,
                RowStatus::Running => 1,
                RowStatus::Done => 2,
                RowStatus::Failed => 3,
                _ => 4,
            })
    }

    /// Each row id with an item that it has had and that has a take, oldest first.
    pub(crate) fn past(&self) -> impl Iterator<Item = (&str, &Fingerprint)> {
        let takes = self
            .snapshot
            .takes
            .iter()
            .map(|take| (self.snapshot.row_id(take), &take.fingerprint));
        let aliases = self
            .snapshot
            .aliases
            .iter()
            .filter(|alias| self.last_number(&alias.item) > 0);
        takes.chain(aliases.map(|alias| (alias.row_id.as_str(), &alias.item)))
    }

    /// For each of `ids`, the last item of its past that `counts`.
    pub(crate) fn last_items<'id>(
        &self,
        ids: impl Iterator<Item = &'id str>,
        counts: impl Fn(&Fingerprint) -> bool,
    ) -> HashMap<&'id str, Option<&Fingerprint>> {
        if self.snapshot.takes.is_empty() {
            return HashMap::new();
        }
        let mut last: HashMap<_, _> = ids.map(|id| (id, None)).collect();
        if !last.is_empty() {
            for (id, item) in self.past() {
                if let Some(last) = last.get_mut(id).filter(|_| counts(item)) {
                    *last = Some(item);
                }
            }
        }
        last
    }
}
