//! Where each row stands: the catalog joined to the ledger, by fingerprint.

pub(crate) mod aliases;
pub mod changes;
pub mod doubt;
mod history;
pub mod marks;
pub mod status;
pub mod verdicts;

use hashbrown::HashMap;
use rayon::prelude::*;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::{Catalog, Row};
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{RowIndex, TakeIndex, TakeState};

pub use self::history::{History, RowTakes, hash};
use crate::report::{RowCounts, RowStatus, WaitingRow};

/// Fewer rows than this are joined sooner than another thread wakes.
const ROWS_A_THREAD_MIN: usize = 4096;
/// Rows are looked up so many at a time, since their takes then stay in a core's cache.
const BLOCK_ROWS: usize = 256;

pub struct Standing<'a> {
    pub catalog: &'a Catalog,
    pub history: &'a History,
    /// In the catalog's order.
    rows: Vec<RowStanding>,
    keeps: HashMap<(&'a str, &'a Fingerprint), &'a Fingerprint>,
    /// For a row whose item has no take: its last item that has one.
    last_items: HashMap<&'a str, Option<&'a Fingerprint>>,
}

/// Where a row or an item stands.
#[derive(Clone, Copy)]
pub struct RowStanding {
    pub status: RowStatus,
    /// The take that the status comes from.
    pub deciding: Option<TakeIndex>,
    /// Its approved take, or else its newest good one.
    pub shown: Option<TakeIndex>,
}

impl RowStanding {
    fn without_takes(status: RowStatus) -> Self {
        Self {
            status,
            deciding: None,
            shown: None,
        }
    }
}

impl<'a> Standing<'a> {
    pub fn new(catalog: &'a Catalog, history: &'a History) -> Self {
        let mut standing = Self::without_rows(catalog, history);
        let mut rows = vec![RowStanding::without_takes(RowStatus::New); catalog.len()];
        let blocks = rows.par_chunks_mut(BLOCK_ROWS).enumerate();
        let blocks = blocks.with_min_len(ROWS_A_THREAD_MIN / BLOCK_ROWS);
        blocks.for_each(|(number, block)| {
            let row = |place| catalog.row(number * BLOCK_ROWS + place);
            let items: Vec<_> = (0..block.len()).map(|it| row(it).fingerprint()).collect();
            for (place, newest) in history.newest_of_each(&items).into_iter().enumerate() {
                block[place] = standing.judge(row(place), newest);
            }
        });
        standing.rows = rows;

        standing.find_last_items();
        if !standing.last_items.is_empty() {
            for row in standing.indexes() {
                if standing.status(row) == RowStatus::New && standing.last_item(row).is_some() {
                    standing.rows[row.get()].status = RowStatus::Changed;
                }
            }
        }
        standing.show_renders_that_were_kept();
        standing
    }

    /// The standing that `rows` were taken from, for a caller that cannot keep the borrows.
    pub fn from_rows(catalog: &'a Catalog, history: &'a History, rows: &[RowStanding]) -> Self {
        let mut standing = Self::without_rows(catalog, history);
        standing.rows = rows.to_vec();
        standing.find_last_items();
        standing
    }

    pub fn into_rows(self) -> Vec<RowStanding> {
        self.rows
    }

    fn without_rows(catalog: &'a Catalog, history: &'a History) -> Self {
        let keeps = history.snapshot.keeps.iter();
        let keeps = keeps.map(|keep| ((keep.row_id.as_str(), &keep.item), &keep.render));
        Self {
            catalog,
            history,
            rows: Vec::new(),
            keeps: keeps.collect(),
            last_items: HashMap::new(),
        }
    }

    fn find_last_items(&mut self) {
        let has_no_take =
            |&row: &RowIndex| matches!(self.status(row), RowStatus::New | RowStatus::Changed);
        let ids = self
            .indexes()
            .filter(has_no_take)
            .map(|row| self.row(row).id());
        self.last_items = self.history.last_items(ids, |_| true);
    }

    /// A row's standing, with `New` for `Changed` too. `newest` is its item's last take.
    fn judge(&self, row: Row<'_>, newest: Option<TakeIndex>) -> RowStanding {
        if row.waiting().is_some() {
            RowStanding::without_takes(RowStatus::Waiting)
        } else if !row.is_valid() {
            RowStanding::without_takes(RowStatus::Invalid)
        } else {
            let own = self.history.standing_from(newest);
            self.judge_item(row.fingerprint(), own, self.kept(row))
        }
    }

    /// Where a row stands while it has `item`, which stands at `own`, and is bound to the render
    /// of `kept`.
    fn judge_item(
        &self,
        item: &Fingerprint,
        own: Option<RowStanding>,
        kept: Option<&Fingerprint>,
    ) -> RowStanding {
        let earlier = kept.filter(|render| *render != item);
        match (own, earlier.and_then(|render| self.history.shown(render))) {
            (Some(own), Some(kept))
                if own.status == RowStatus::Done && !self.history.is_approved(kept) =>
            {
                own
            }
            // Marks on the kept render are another row's business.
            (_, Some(kept)) => RowStanding {
                status: RowStatus::Done,
                deciding: Some(kept),
                shown: Some(kept),
            },
            (Some(own), None) => own,
            // Asking for another take of a kept row binds it back to its own item.
            (None, None) if kept.is_some() => RowStanding::without_takes(RowStatus::Again),
            (None, None) => RowStanding::without_takes(RowStatus::New),
        }
    }

    /// A row that had kept a render goes on showing it until its own item has a good one.
    fn show_renders_that_were_kept(&mut self) {
        if self.keeps.is_empty() {
            return;
        }
        let is_bare =
            |&row: &RowIndex| self.shown(row).is_none() && self.kept(self.row(row)).is_some();
        let rows: Vec<RowIndex> = self.indexes().filter(is_bare).collect();
        let renders = self.last_renders(&rows);
        for (row, render) in rows.into_iter().zip(renders) {
            self.rows[row.get()].shown = render;
        }
    }

    /// For each of `rows`, the good take that it showed last.
    pub fn last_renders(&self, rows: &[RowIndex]) -> Vec<Option<TakeIndex>> {
        let ids = || rows.iter().map(|&row| self.row(row).id());
        let history = self.history;
        let items = history.last_items(ids(), |item| history.shown(item).is_some());
        let shown_for = |(id, item): (&'a str, Option<&'a Fingerprint>)| {
            let kept = self.keeps.get(&(id, item?)).copied();
            let own = history.standing_of(item?);
            Some((id, self.judge_item(item?, own, kept).shown?))
        };
        let mut last: HashMap<_, _> = items.into_iter().filter_map(shown_for).collect();

        // An item that was never rendered has no place in a row's past. If an older take was
        // approved for it, only the times tell whether that came after the last render.
        let chosen_ms = |index: TakeIndex| {
            let take = history.take(index);
            let approval = history
                .decision(take)
                .filter(|_| history.is_approved(index));
            let claimed_ms = history.snapshot.submission(take).claimed_ms;
            approval.map(|it| it.at_ms).or(claimed_ms)
        };
        for keep in &history.snapshot.keeps {
            if let Some(last) = last.get_mut(keep.row_id.as_str())
                && history.shown(&keep.item).is_none()
                && let Some(kept) = history.shown(&keep.render)
                && history.is_approved(kept)
                && chosen_ms(kept) > chosen_ms(*last)
            {
                *last = kept;
            }
        }
        ids().map(|id| last.get(id).copied()).collect()
    }

    /// A good take of the row's item that nobody has judged, and that an approved one keeps it
    /// from showing.
    pub(crate) fn unjudged_rival(&self, row: RowIndex) -> Option<TakeIndex> {
        let history = self.history;
        let shown = self.shown(row).filter(|&it| history.is_approved(it))?;
        let mut takes = history.takes_of(self.row(row).fingerprint());
        let (newest, _) = takes.find(|(_, take)| take.state == TakeState::Done)?;
        (newest > shown && history.verdict(newest).is_none()).then_some(newest)
    }

    /// For each of `rows`, the takes of its item and of its earlier ones, oldest first.
    pub fn takes_of(&self, rows: impl Iterator<Item = RowIndex>) -> Vec<RowTakes> {
        let rows = rows.map(|row| (self.row(row).id(), self.row(row).fingerprint()));
        self.history.takes_of_rows(&rows.collect::<Vec<_>>())
    }

    pub fn indexes(&self) -> impl Iterator<Item = RowIndex> + use<> {
        (0..self.catalog.len()).map(RowIndex::new)
    }

    pub fn row(&self, row: RowIndex) -> Row<'a> {
        self.catalog.row(row.get())
    }

    pub fn of(&self, row: RowIndex) -> RowStanding {
        self.rows[row.get()]
    }

    pub fn status(&self, row: RowIndex) -> RowStatus {
        self.of(row).status
    }

    pub fn shown(&self, row: RowIndex) -> Option<TakeIndex> {
        self.of(row).shown
    }

    /// The item whose render this row is bound to.
    pub fn kept(&self, row: Row<'_>) -> Option<&'a Fingerprint> {
        if self.keeps.is_empty() {
            return None;
        }
        self.keeps.get(&(row.id(), row.fingerprint())).copied()
    }

    /// What a changed row's item was before.
    pub(crate) fn last_item(&self, row: RowIndex) -> Option<&'a Fingerprint> {
        *self.last_items.get(self.row(row).id())?
    }

    pub fn rows_that_are(&self, status: RowStatus) -> impl Iterator<Item = RowIndex> + use<'_> {
        self.indexes()
            .filter(move |&row| self.status(row) == status)
    }

    pub fn counts(&self) -> RowCounts {
        self.rows.iter().map(|row| row.status).collect()
    }

    /// The first few rows that wait for each reason, so that a common reason hides no other.
    pub(crate) fn first_waits(&self) -> Vec<WaitingRow> {
        let rows = self.rows_that_are(RowStatus::Waiting);
        let rows = rows.take(self.catalog.waiting()).map(|row| self.row(row));
        let mut counts: HashMap<Option<&str>, usize> = HashMap::new();
        let rows = rows.filter(|row| {
            let count = counts.entry(row.waiting()).or_default();
            *count += 1;
            *count <= 3
        });
        let wait = |row: Row<'_>| WaitingRow {
            id: row.id().to_owned(),
            reason: row.waiting().unwrap_or_default().to_owned(),
        };
        rows.take(20).map(wait).collect()
    }

    /// Whether this id stands for any row.
    pub fn has(&self, id: &str) -> bool {
        self.catalog.find_any(id).is_some() || !self.catalog.select(id).is_empty()
    }

    /// The rows that a user named, each once and in the catalog's order.
    pub(crate) fn find_all(&self, ids: &[String]) -> Result<Vec<RowIndex>> {
        let mut rows = Vec::new();
        for id in ids {
            rows.extend(self.find(id)?);
        }
        rows.sort_unstable();
        rows.dedup();
        Ok(rows)
    }

    /// The rows that one id stands for: a product's id means all of its combinations that are not
    /// invalid. There is at least one.
    pub fn find(&self, id: &str) -> Result<Vec<RowIndex>> {
        let rows = self.catalog.select(id).into_iter().map(RowIndex::new);
        let (invalid, rows): (Vec<_>, Vec<_>) =
            rows.partition(|&row| self.status(row) == RowStatus::Invalid);
        if !rows.is_empty() {
            return Ok(rows);
        }
        let error = |code, message| Error::new(ErrorKind::Input, code, message);
        Err(
            match self
                .catalog
                .invalid()
                .iter()
                .find(|row| invalid.contains(&RowIndex::new(row.row)))
            {
                Some(row) => {
                    let (line, cause) = (row.line, &row.message);
                    error(
                        "invalid_rows",
                        format!("the row `{id}` on line {line} is invalid: {cause}"),
                    )
                }
                None => error("unknown_row", format!("no row has the id `{id}`")).with_hint(
                    "ids are compared exactly, and rows that `where` leaves out do not count",
                ),
            },
        )
    }
}
