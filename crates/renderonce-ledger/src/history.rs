//! A snapshot of the ledger with the decisions of the files, indexed by item and by key.

mod aliases;
mod flags;
mod fold;
mod items;
mod log;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use renderonce_base::{Result, Scope};
use renderonce_keys::Fingerprint;
use smallvec::SmallVec;

pub use self::fold::RowStanding;
use self::items::TakesByItem;
pub use self::items::hash;
use self::log::Log;
use crate::Ledger;
use crate::model::{
    Alias, Decision, DecisionId, Ending, RowStatus, SANDBOX, Snapshot, State, Submission,
    SubmissionIndex, Take, TakeId, TakeIndex, TakeName, TakeState, Wording,
};

/// The takes of one row, which are seldom more than fit here without an allocation.
pub type RowTakes = SmallVec<[TakeIndex; 2]>;

/// What has been tried and decided for one campaign and target.
pub struct History {
    pub scope: Scope,
    /// Its decisions have moved to the log.
    pub snapshot: Snapshot,
    /// How the ledger and the decisions file differed when they were read.
    pub unshared: Unshared,
    is_sandbox: bool,
    own: TakesByItem,
    /// Those of the campaign's other targets.
    earlier: TakesByItem,
    by_key: HashTable<SubmissionIndex>,
    key_hasher: DefaultHashBuilder,
    log: Log,
    flags: flags::Flags,
    shared_aliases: Vec<Alias>,
}

/// What only one of the ledger and the decisions file has.
#[derive(Default)]
pub struct Unshared {
    /// The decisions that the ledger lacks, as after a `git pull`.
    pub pulled: Vec<DecisionId>,
    pub(crate) unwritten: Vec<DecisionId>,
    pub(crate) pulled_wordings: Vec<Wording>,
    pub(crate) unwritten_wordings: Vec<Wording>,
}

impl History {
    /// Reads the ledger, and then the decisions file, so that a pulled decision holds at once.
    pub fn read(ledger: &mut Ledger, scope: &Scope) -> Result<Self> {
        let snapshot = ledger.snapshot(scope)?;
        let is_sandbox = ledger.origin()?.as_deref() == Some(SANDBOX);
        let mut history = Self::new(scope.clone(), snapshot, is_sandbox);
        if let (Some(files), None) = (&ledger.files, &ledger.focus) {
            files.read_decisions_into(&mut history)?;
        }
        Ok(history)
    }

    pub fn new(scope: Scope, mut snapshot: Snapshot, is_sandbox: bool) -> Self {
        let key_hasher = DefaultHashBuilder::default();
        let decisions = std::mem::take(&mut snapshot.decisions);
        let hash_key = |index: &SubmissionIndex| {
            key_hasher.hash_one(snapshot.submissions[index.get()].key.as_str())
        };
        let mut by_key = HashTable::with_capacity(snapshot.submissions.len());
        for (index, _) in snapshot.indexed_submissions() {
            by_key.insert_unique(hash_key(&index), index, hash_key);
        }
        let mut history = Self {
            scope,
            unshared: Unshared::default(),
            is_sandbox,
            own: TakesByItem::new(&snapshot, 0..snapshot.takes.len()),
            earlier: TakesByItem::new(&snapshot, snapshot.takes.len()..snapshot.take_count()),
            snapshot,
            by_key,
            key_hasher,
            log: Log::default(),
            flags: flags::Flags::default(),
            shared_aliases: Vec::new(),
        };
        for (id, decision) in decisions {
            history.add_decision(id, decision);
        }
        history
    }

    /// Gives whether it is new.
    pub fn add_decision(&mut self, id: DecisionId, decision: Decision) -> bool {
        self.log.add(id, decision)
    }

    /// Every decision, undone ones too, in no particular order.
    pub fn decisions(&self) -> impl Iterator<Item = (DecisionId, &Decision)> {
        self.log.all()
    }

    pub fn decision_with_id(&self, id: DecisionId) -> Option<&Decision> {
        self.log.get(id)
    }

    /// The decisions on an item or on a take of it, in their order, undone ones too.
    pub fn all_decisions_on(
        &self,
        item: &Fingerprint,
    ) -> impl DoubleEndedIterator<Item = (DecisionId, &Decision)> + use<'_> {
        self.log.on(item)
    }

    /// Those of them that stand.
    pub fn decisions_on(
        &self,
        item: &Fingerprint,
    ) -> impl DoubleEndedIterator<Item = (DecisionId, &Decision)> + use<'_> {
        self.all_decisions_on(item)
            .filter(|(id, it)| self.log.stands(*id, it))
    }

    #[inline]
    pub fn take(&self, index: TakeIndex) -> &Take {
        self.snapshot.take(index)
    }

    /// The scope that a take was made in.
    pub fn scope_of(&self, take: &Take) -> Scope {
        let target = self.snapshot.earlier_target(take.submission);
        Scope {
            campaign: self.scope.campaign.clone(),
            target: target.unwrap_or(&self.scope.target).to_owned(),
        }
    }

    /// Whether a take is of this item, on this target.
    pub fn is_of(&self, take: &Take, item: &Fingerprint) -> bool {
        take.submission.get() < self.snapshot.submissions.len() && take.fingerprint == *item
    }

    pub fn take_id(&self, take: &Take) -> TakeId {
        let target = self.snapshot.earlier_target(take.submission);
        let target = target.unwrap_or(&self.scope.target);
        TakeId::of(
            target,
            self.snapshot.submission(take),
            take.position,
            self.is_sandbox,
        )
    }

    /// How a decision names a take.
    pub fn name_of(&self, take: &Take) -> TakeName {
        take.name(self.snapshot.submission(take))
    }

    /// How a take ended, from the ledger.
    pub fn ending(&self, ledger: &mut Ledger, take: &Take) -> Result<Option<Ending>> {
        let place = (&self.snapshot.submission(take).key, take.position);
        Ok(ledger.endings_at(&self.scope_of(take), &[place])?.remove(0))
    }

    /// The takes of an item on this target, the last stored first.
    pub fn takes_of(
        &self,
        item: &Fingerprint,
    ) -> impl Iterator<Item = (TakeIndex, &Take)> + use<'_> {
        self.back_from(self.own.newest(&self.snapshot, item))
    }

    /// Those, and then its takes on the campaign's other targets.
    pub fn all_takes_of(
        &self,
        item: &Fingerprint,
    ) -> impl Iterator<Item = (TakeIndex, &Take)> + use<'_> {
        let earlier = self
            .earlier
            .back_from(self.earlier.newest(&self.snapshot, item));
        self.takes_of(item)
            .chain(earlier.map(|take| (take, self.take(take))))
    }

    /// The last stored take of each item, on this target.
    pub fn newest_of_each(&self, items: &[&Fingerprint]) -> Vec<Option<TakeIndex>> {
        self.own.newest_of_each(&self.snapshot, items)
    }

    /// A take on this target, and then the earlier ones of its item.
    fn back_from(
        &self,
        newest: Option<TakeIndex>,
    ) -> impl Iterator<Item = (TakeIndex, &Take)> + Clone {
        self.own
            .back_from(newest)
            .map(|take| (take, self.take(take)))
    }

    /// The number that an item's next take follows: 0 for one with no take. A request may name a
    /// refused take that only another clone has, and the next must still come after that.
    pub fn last_number(&self, item: &Fingerprint) -> u32 {
        let asked = self.asks_on(item).map(|(_, ask)| ask.after);
        self.takes_of(item)
            .map(|(_, take)| take.number)
            .chain(asked)
            .max()
            .unwrap_or(0)
    }

    pub fn find(&self, key: &str) -> Option<(SubmissionIndex, &Submission)> {
        let submissions = &self.snapshot.submissions;
        let is_it = |index: &SubmissionIndex| submissions[index.get()].key.as_str() == key;
        let index = *self.by_key.find(self.key_hasher.hash_one(key), is_it)?;
        Some((index, &submissions[index.get()]))
    }

    pub fn status_of_take(&self, take: &Take) -> RowStatus {
        match take.state {
            TakeState::Done => RowStatus::Done,
            TakeState::Pending if self.snapshot.submission(take).state == State::Accepted => {
                RowStatus::Running
            }
            TakeState::Pending if self.snapshot.submission(take).is_queued() => RowStatus::Running,
            TakeState::Pending => RowStatus::InDoubt,
            _ => RowStatus::Failed,
        }
    }

    /// Each row id with an item that it has had and that has a take, oldest first: the aliases
    /// of the receipts, and on the other targets and then on this one, takes and then aliases.
    pub fn past(&self) -> impl Iterator<Item = (&str, &Fingerprint)> {
        let Snapshot {
            takes,
            aliases,
            earlier,
            ..
        } = &self.snapshot;
        let targets = [
            (&[][..], &self.shared_aliases),
            (&earlier.takes[..], &earlier.aliases),
            (&takes[..], aliases),
        ];
        targets.into_iter().flat_map(move |(takes, aliases)| {
            let takes = takes
                .iter()
                .map(|take| (self.snapshot.row_id(take), &take.fingerprint));
            let aliases = aliases
                .iter()
                .filter(|alias| self.all_takes_of(&alias.item).next().is_some());
            takes.chain(aliases.map(|alias| (alias.row_id.as_str(), &alias.item)))
        })
    }

    /// For each of `ids`, the last item of its past that `counts`.
    pub fn last_items<'id>(
        &self,
        ids: impl Iterator<Item = &'id str>,
        counts: impl Fn(&Fingerprint) -> bool,
    ) -> HashMap<&'id str, Option<&Fingerprint>> {
        if self.snapshot.take_count() == 0 {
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
    /// ones, on any target, oldest first.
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
            let takes = items.flat_map(|item| self.all_takes_of(item));
            let mut takes: RowTakes = takes.map(|(index, _)| index).collect();
            takes.sort_unstable_by_key(|&take| (take.get() < self.snapshot.takes.len(), take));
            takes.dedup();
            takes
        };
        rows.iter().map(takes).collect()
    }
}
