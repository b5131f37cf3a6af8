//! What the review needs to know of every row at once: its takes, its filters and its place.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use rayon::prelude::*;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{RowIndex, TakeIndex, TakeState, TakeVerdict};
use renderonce_run::report::RowStatus;
use renderonce_run::standing::{RowTakes, Standing};

pub struct Index {
    /// By row.
    entries: Vec<Entry>,
    /// Rows with something to look at come first, and a product's combinations stand together.
    pub order: Vec<RowIndex>,
    /// The rows of each item that several rows show or wait for.
    sharers: HashMap<Fingerprint, Vec<RowIndex>>,
}

pub struct Entry {
    pub status: RowStatus,
    /// Of its item and its earlier ones, oldest first.
    pub takes: RowTakes,
    /// The take that its card is about, and that a decision on the card names: the one that it
    /// shows, or else a changed row's old render, or else the take that failed.
    pub(crate) subject: Option<TakeIndex>,
    /// The subject's.
    pub verdict: Option<TakeVerdict>,
    /// A render has come after another, and nobody has decided between them.
    pub(crate) has_new_take: bool,
}

impl Entry {
    /// The names of the filters that have this row. `filtersOf` in `page/rows.js` is its twin.
    pub(crate) fn filters(&self) -> impl Iterator<Item = &'static str> {
        let verdict = match (self.status, self.verdict) {
            (RowStatus::Changed, _) => None,
            (RowStatus::Done, None) => Some("unreviewed"),
            (_, verdict) => verdict.map(TakeVerdict::as_str),
        };
        let new_take = self.has_new_take.then_some("new_take");
        [Some("all"), Some(self.status.as_str()), verdict, new_take]
            .into_iter()
            .flatten()
    }
}

impl Index {
    pub fn new(standing: &Standing<'_>) -> Self {
        let history = standing.history;
        let is_good = |take: &TakeIndex| history.take(*take).state == TakeState::Done;
        let entry = |(row, takes): (RowIndex, RowTakes)| {
            let own = standing.of(row);
            let subject = own.shown.or(match own.status {
                RowStatus::Failed | RowStatus::Again => own.deciding,
                _ => None,
            });
            let mut good = takes.iter().copied().rev().filter(is_good);
            let is_unjudged = |take| history.verdict(take).is_none();
            // Approving a take unmarks it, so a mark on it is newer than its approval.
            let is_chosen = |take| history.is_approved(take) && !history.take(take).is_marked;
            Entry {
                has_new_take: own.status == RowStatus::Done
                    && takes.len() > 1
                    && good.next().is_some_and(is_unjudged)
                    && good.next().is_some()
                    && !subject.is_some_and(is_chosen),
                status: own.status,
                verdict: subject.and_then(|take| history.verdict(take)),
                subject,
                takes,
            }
        };
        let takes = standing.takes_of(standing.indexes());
        let rows: Vec<RowIndex> = standing.indexes().collect();
        let mut entries: Vec<Entry> = rows.par_iter().copied().zip(takes).map(entry).collect();

        let changed: Vec<RowIndex> = standing.rows_that_are(RowStatus::Changed).collect();
        for (row, render) in changed.iter().zip(standing.last_renders(&changed)) {
            entries[row.get()].subject = render;
        }
        // An invalid row's id may be blank or another row's.
        for row in standing.rows_that_are(RowStatus::Invalid) {
            entries[row.get()].takes.clear();
        }
        for entry in &mut entries {
            // A kept render whose row was renamed since is in no past of that id.
            let missing = entry.subject.filter(|take| !entry.takes.contains(take));
            entry.takes.extend(missing);
        }

        let rank = |row: &RowIndex| match &entries[row.get()] {
            entry if entry.subject.as_ref().is_some_and(is_good) => 0,
            entry if !entry.takes.is_empty() => 1,
            _ => 2,
        };
        let product = |row: &RowIndex| standing.row(*row).product();
        let mut products: Vec<_> = rows.chunk_by(|a, b| product(a) == product(b)).collect();
        products.sort_by_cached_key(|rows| rows.iter().map(rank).min());

        let mut index = Self {
            order: products.concat(),
            entries,
            sharers: HashMap::new(),
        };
        index.find_sharers(standing);
        index
    }

    fn find_sharers(&mut self, standing: &Standing<'_>) {
        let mut firsts = HashMap::with_capacity(self.entries.len());
        for row in standing.indexes() {
            let Some(item) = self.item(standing, row) else {
                continue;
            };
            let first = *firsts.entry(item).or_insert(row);
            if first != row {
                let rows = self.sharers.entry(*item).or_insert_with(|| vec![first]);
                rows.push(row);
            }
        }
    }

    fn item<'a>(&self, standing: &Standing<'a>, row: RowIndex) -> Option<&'a Fingerprint> {
        let own = Some(standing.row(row)).filter(|row| row.is_valid());
        match self.of(row).subject {
            Some(take) => Some(&standing.history.take(take).fingerprint),
            None => own.map(|row| row.fingerprint()),
        }
    }

    pub fn of(&self, row: RowIndex) -> &Entry {
        &self.entries[row.get()]
    }

    /// The rows that share this one's render, itself included. Empty if it is alone.
    pub(crate) fn sharers(&self, standing: &Standing<'_>, row: RowIndex) -> &[RowIndex] {
        let rows = self.item(standing, row).and_then(|it| self.sharers.get(it));
        rows.map_or(&[], Vec::as_slice)
    }

    pub fn counts(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        for name in self.entries.iter().flat_map(Entry::filters) {
            *counts.entry(name).or_default() += 1;
        }
        counts
    }
}
