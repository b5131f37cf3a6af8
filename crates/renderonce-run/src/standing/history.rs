//! A snapshot of the ledger, indexed by fingerprint and by key.

use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use renderonce_base::{Result, Scope};
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{
    Ending, SANDBOX, Snapshot, State, Submission, SubmissionIndex, Take, TakeId, TakeIndex,
    TakeState, TakeVerdict, Verdict,
};
use smallvec::SmallVec;

use super::RowStanding;
use crate::report::RowStatus;

/// The takes of one row, which are seldom more than fit here without an allocation.
pub type RowTakes = SmallVec<[TakeIndex; 2]>;

/// What has been tried for one campaign and target.
pub struct History {
    pub scope: Scope,
    pub snapshot: Snapshot,
    is_sandbox: bool,
    /// The take of each fingerprint that was claimed last.
    newest: HashTable<TakeIndex>,
    /// The take before this one of the same fingerprint. Most takes have none.
    earlier: HashMap<TakeIndex, TakeIndex>,
    by_key: HashTable<SubmissionIndex>,
    key_hasher: DefaultHashBuilder,
    /// Places in the snapshot's verdicts, by fingerprint and take number.
    verdicts: HashMap<(Fingerprint, u32), usize>,
}

/// A fingerprint is a hash already.
pub fn hash(fingerprint: &Fingerprint) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = *fingerprint.as_bytes();
    u64::from_le_bytes([a, b, c, d, e, f, g, h])
}

impl History {
    pub fn read(ledger: &mut Ledger, scope: &Scope) -> Result<Self> {
        let snapshot = ledger.snapshot(scope)?;
        let of = |take: &TakeIndex| &snapshot.takes[take.get()].fingerprint;
        let mut newest = HashTable::with_capacity(snapshot.takes.len());
        let mut earlier = HashMap::new();
        for index in (0..snapshot.takes.len()).map(TakeIndex::new) {
            let is_same = |other: &TakeIndex| of(other) == of(&index);
            match newest.entry(hash(of(&index)), is_same, |other| hash(of(other))) {
                Entry::Occupied(entry) => {
                    earlier.insert(index, std::mem::replace(entry.into_mut(), index));
                }
                Entry::Vacant(entry) => _ = entry.insert(index),
            }
        }

        let key_hasher = DefaultHashBuilder::default();
        let hash_key = |index: &SubmissionIndex| {
            key_hasher.hash_one(snapshot.submissions[index.get()].key.as_str())
        };
        let mut by_key = HashTable::with_capacity(snapshot.submissions.len());
        for (index, _) in snapshot.indexed_submissions() {
            by_key.insert_unique(hash_key(&index), index, hash_key);
        }
        let verdicts = snapshot.verdicts.iter().enumerate();
        Ok(Self {
            scope: scope.clone(),
            is_sandbox: ledger.origin()?.as_deref() == Some(SANDBOX),
            verdicts: verdicts.map(|(at, it)| ((it.item, it.take), at)).collect(),
            snapshot,
            newest,
            earlier,
            by_key,
            key_hasher,
        })
    }

    pub fn take(&self, index: TakeIndex) -> &Take {
        &self.snapshot.takes[index.get()]
    }

    pub fn take_id(&self, take: &Take) -> TakeId {
        TakeId::of(
            &self.snapshot.submission(take).key,
            take.position,
            self.is_sandbox,
        )
    }

    /// How a take ended, from the ledger.
    pub fn ending(&self, ledger: &mut Ledger, take: &Take) -> Result<Option<Ending>> {
        let endings = ledger.endings_of(&self.scope, &self.snapshot.submission(take).key)?;
        Ok(endings.into_iter().find(|it| it.position == take.position))
    }

    /// The takes of an item, the last claimed first.
    pub fn takes_of(
        &self,
        item: &Fingerprint,
    ) -> impl Iterator<Item = (TakeIndex, &Take)> + use<'_> {
        self.back_from(self.newest(item))
    }

    fn newest(&self, item: &Fingerprint) -> Option<TakeIndex> {
        let is_its = |take: &TakeIndex| self.take(*take).fingerprint == *item;
        self.newest.find(hash(item), is_its).copied()
    }

    /// The take that was claimed last of each item.
    ///
    /// Each step of a look-up misses the cache. With a short loop for each step the misses
    /// overlap, whereas whole look-ups wait for each in turn.
    pub(super) fn newest_of_each(&self, items: &[&Fingerprint]) -> Vec<Option<TakeIndex>> {
        let likely = |item: &&Fingerprint| self.newest.iter_hash(hash(item)).next().copied();
        let mut takes: Vec<_> = items.iter().map(likely).collect();
        for (take, item) in takes.iter_mut().zip(items) {
            if take.is_some_and(|take| self.take(take).fingerprint != **item) {
                *take = self.newest(item);
            }
        }
        takes
    }

    /// A take, and then the earlier ones of its item.
    fn back_from(&self, newest: Option<TakeIndex>) -> impl Iterator<Item = (TakeIndex, &Take)> {
        std::iter::successors(newest, |take| self.earlier.get(take).copied())
            .map(|take| (take, self.take(take)))
    }

    /// 0 for an item with no take.
    pub(crate) fn last_number(&self, item: &Fingerprint) -> u32 {
        self.takes_of(item)
            .map(|(_, take)| take.number)
            .max()
            .unwrap_or(0)
    }

    pub fn find(&self, key: &str) -> Option<(SubmissionIndex, &Submission)> {
        let submissions = &self.snapshot.submissions;
        let is_it = |index: &SubmissionIndex| submissions[index.get()].key.as_str() == key;
        let index = *self.by_key.find(self.key_hasher.hash_one(key), is_it)?;
        Some((index, &submissions[index.get()]))
    }

    /// The last decision on a take, which may be that its verdict was taken back.
    pub fn decision(&self, take: &Take) -> Option<&Verdict> {
        if self.verdicts.is_empty() {
            return None;
        }
        let at = self.verdicts.get(&(take.fingerprint, take.number))?;
        Some(&self.snapshot.verdicts[*at])
    }

    pub fn verdict(&self, take: TakeIndex) -> Option<TakeVerdict> {
        self.decision(self.take(take))?.verdict
    }

    pub fn is_approved(&self, take: TakeIndex) -> bool {
        self.verdict(take) == Some(TakeVerdict::Approved)
    }

    pub fn status_of_take(&self, take: &Take) -> RowStatus {
        match take.state {
            TakeState::Done => RowStatus::Done,
            TakeState::Pending if self.snapshot.submission(take).state == State::Accepted => {
                RowStatus::Running
            }
            TakeState::Pending => RowStatus::InDoubt,
            _ => RowStatus::Failed,
        }
    }

    /// An item's approved take, or else its newest good one.
    pub fn shown(&self, item: &Fingerprint) -> Option<TakeIndex> {
        self.shown_from(self.newest(item))
    }

    fn shown_from(&self, newest: Option<TakeIndex>) -> Option<TakeIndex> {
        let good = self
            .back_from(newest)
            .filter(|(_, take)| take.state == TakeState::Done);
        let rank = |(index, take): &(TakeIndex, &Take)| {
            let approval = self.decision(take).filter(|_| self.is_approved(*index));
            (approval.map(|it| it.at_ms), take.number)
        };
        good.max_by_key(rank).map(|(index, _)| index)
    }

    /// Where an item stands. `None` if it has no take.
    ///
    /// An item can have several takes that are not marked: a chunk was sent whole, or a mark was
    /// taken back. One that has not ended decides first, and a failure never hides a good render.
    pub(crate) fn standing_of(&self, item: &Fingerprint) -> Option<RowStanding> {
        self.standing_from(self.newest(item))
    }

    /// The same, for the item whose last claimed take this is.
    pub(super) fn standing_from(&self, newest: Option<TakeIndex>) -> Option<RowStanding> {
        let status = |(index, take): (TakeIndex, &Take)| match take.is_marked {
            true => (RowStatus::Again, index),
            false => (self.status_of_take(take), index),
        };
        let (status, deciding) = self
            .back_from(newest)
            .map(status)
            .min_by_key(|(status, _)| match status {
                RowStatus::InDoubt => 0,
                RowStatus::Running => 1,
                RowStatus::Done => 2,
                RowStatus::Failed => 3,
                _ => 4,
            })?;
        let shown = self.shown_from(newest);
        Some(RowStanding {
            status,
            deciding: if status == RowStatus::Done {
                shown
            } else {
                Some(deciding)
            },
            shown,
        })
    }

    /// Each row id with an item that it has had and that has a take: those of takes, oldest first,
    /// and then those of aliases.
    pub fn past(&self) -> impl Iterator<Item = (&str, &Fingerprint)> {
        let Snapshot { takes, aliases, .. } = &self.snapshot;
        let takes = takes
            .iter()
            .map(|take| (self.snapshot.row_id(take), &take.fingerprint));
        let aliases = aliases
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

    /// For each row, given as its id and its item, the takes of that item and of the row's earlier
    /// ones, oldest first.
    pub fn takes_of_rows(&self, rows: &[(&str, &Fingerprint)]) -> Vec<RowTakes> {
        // Most rows have had no other item, and then take no room for one.
        let mut others: HashMap<&str, Vec<&Fingerprint>> = HashMap::new();
        let own: HashMap<&str, &Fingerprint> = rows.iter().copied().collect();
        for (id, item) in self.past() {
            if own.get(id).is_some_and(|own| *own != item) {
                others.entry(id).or_default().push(item);
            }
        }
        drop(own);
        let takes = |(id, item): &(&str, &Fingerprint)| {
            let items = others.get(id).into_iter().flatten().chain([item]);
            let takes = items.flat_map(|item| self.takes_of(item));
            let mut takes: RowTakes = takes.map(|(index, _)| index).collect();
            takes.sort_unstable();
            takes.dedup();
            takes
        };
        rows.iter().map(takes).collect()
    }
}
