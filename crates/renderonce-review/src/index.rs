//! What the review needs to know of every row at once: its takes, its filters and its place.

use hashbrown::HashMap;
use rayon::prelude::*;
use renderonce_catalog::Row;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{DecisionId, RowIndex, TakeIndex, TakeState, TakeVerdict};
use renderonce_run::decide::latest_on;
use renderonce_run::report::RowStatus;
use renderonce_run::standing::{History, RowTakes, Standing};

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
    /// A check has flagged the subject.
    is_flagged: bool,
    /// A render has come after another, and nobody has decided between them.
    pub(crate) has_new_take: bool,
}

impl Entry {
    /// `old_render` is the one that a changed row showed last.
    fn new(
        standing: &Standing<'_>,
        row: RowIndex,
        mut takes: RowTakes,
        old_render: Option<TakeIndex>,
    ) -> Self {
        let (history, own) = (standing.history, standing.of(row));
        let subject = own.shown.or(match own.status {
            RowStatus::Failed | RowStatus::Again => own.deciding,
            _ => None,
        });
        let mut good = takes
            .iter()
            .copied()
            .rev()
            .filter(|&take| history.take(take).state == TakeState::Done);
        // An approval that came after the newest take was a choice between them.
        let is_chosen = |take: TakeIndex| {
            let approval = history
                .decision(history.take(take))
                .filter(|_| history.is_approved(take));
            let mut later = history.decisions_on(standing.row(row).fingerprint());
            approval.is_some_and(|approval| {
                !later.any(|(_, it)| it.asks.is_some() && it.order() > approval.order())
            })
        };
        let has_new_take = own.status == RowStatus::Done
            && takes.len() > 1
            && good
                .next()
                .is_some_and(|take| history.verdict(take).is_none())
            && good.next().is_some()
            && !subject.is_some_and(is_chosen);
        let (verdict, subject) = (
            subject.and_then(|take| history.verdict(take)),
            subject.or(old_render),
        );
        // An invalid row's id may be blank or another row's.
        if own.status == RowStatus::Invalid {
            takes.clear();
        }
        // A kept render whose row was renamed since is in no past of that id.
        takes.extend(subject.filter(|take| !takes.contains(take)));
        Self {
            status: own.status,
            takes,
            subject,
            verdict,
            is_flagged: subject.is_some_and(|take| history.is_held(take)),
            has_new_take,
        }
    }

    /// The row's item, and those of its takes. A decision on any of them bears on the row.
    pub(crate) fn items<'a>(
        &'a self,
        history: &'a History,
        row: Row<'a>,
    ) -> impl Iterator<Item = &'a Fingerprint> {
        let others = self
            .takes
            .iter()
            .map(|&take| &history.take(take).fingerprint);
        others
            .filter(move |item| *item != row.fingerprint())
            .chain([row.fingerprint()])
    }

    pub(crate) fn latest_decision(&self, history: &History, row: Row<'_>) -> Option<DecisionId> {
        latest_on(history, self.items(history, row)).map(|(id, _)| id)
    }

    /// The names of the filters that have this row. `filtersOf` in `page/rows.js` is its twin.
    pub(crate) fn filters(&self) -> impl Iterator<Item = &'static str> {
        let verdict = match (self.status, self.verdict) {
            (RowStatus::Changed, _) => None,
            (RowStatus::Done, None) if self.is_flagged => Some("flagged"),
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
        let takes = standing.takes_of(standing.indexes());
        let rows: Vec<RowIndex> = standing.indexes().collect();
        let changed: Vec<RowIndex> = standing.rows_that_are(RowStatus::Changed).collect();
        let old: HashMap<_, _> = changed
            .iter()
            .zip(standing.last_renders(&changed))
            .collect();
        let entry =
            |(row, takes)| Entry::new(standing, row, takes, old.get(&row).copied().flatten());
        let entries: Vec<Entry> = rows.par_iter().copied().zip(takes).map(entry).collect();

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

    /// Works out a row's entry again, after a decision. It keeps its place.
    pub(crate) fn update(&mut self, standing: &Standing<'_>, row: RowIndex) {
        let entry = &mut self.entries[row.get()];
        let old_render = match (standing.status(row), entry.status) {
            (RowStatus::Changed, RowStatus::Changed) => entry.subject,
            (RowStatus::Changed, _) => standing.last_renders(&[row])[0],
            _ => None,
        };
        *entry = Entry::new(standing, row, std::mem::take(&mut entry.takes), old_render);
    }

    pub fn of(&self, row: RowIndex) -> &Entry {
        &self.entries[row.get()]
    }

    /// The rows that share this one's render, itself included. Empty if it is alone.
    pub(crate) fn sharers(&self, standing: &Standing<'_>, row: RowIndex) -> &[RowIndex] {
        let rows = self.item(standing, row).and_then(|it| self.sharers.get(it));
        rows.map_or(&[], Vec::as_slice)
    }
}
