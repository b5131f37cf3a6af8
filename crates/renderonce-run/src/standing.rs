//! Where each row stands: the catalog joined to the ledger, by fingerprint.

pub mod aliases;
pub mod changes;
pub mod doubt;
pub mod status;

use std::borrow::Cow;
use std::sync::OnceLock;

use hashbrown::HashMap;
use rayon::prelude::*;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::{Catalog, Row};
use renderonce_keys::Fingerprint;
pub use renderonce_ledger::history::{History, RowStanding, RowTakes, hash};
use renderonce_ledger::model::{Kind, RowIndex, TakeIndex, TakeState};

use crate::report::{RowCounts, RowStatus, WaitingRow};

/// Fewer rows than this are joined sooner than another thread wakes.
const ROWS_A_THREAD_MIN: usize = 4096;
/// Rows are looked up so many at a time, since their takes then stay in a core's cache.
const BLOCK_ROWS: usize = 256;

pub struct Standing<'a> {
    pub catalog: &'a Catalog,
    pub history: &'a History,
    /// In the catalog's order.
    rows: Cow<'a, [RowStanding]>,
    /// For a row whose item has no take: its last item that has one.
    last_items: OnceLock<HashMap<RowIndex, Fingerprint>>,
}

/// Where one row stands, with `New` for `Changed` too.
pub fn fold(catalog: &Catalog, history: &History, row: Row<'_>) -> RowStanding {
    let newest = history.takes_of(row.fingerprint()).next();
    fold_from(catalog, history, row, newest.map(|(take, _)| take))
}

/// `newest` is the last take of the row's item.
fn fold_from(
    catalog: &Catalog,
    history: &History,
    row: Row<'_>,
    newest: Option<TakeIndex>,
) -> RowStanding {
    let is_waiting = row.waiting().is_some();
    if !row.is_valid() {
        return RowStanding::without_takes(if is_waiting {
            RowStatus::Waiting
        } else {
            RowStatus::Invalid
        });
    }
    let is_gone = |id: &str| catalog.find_any(id).is_none();
    let mut own = history.fold_row((row.id(), row.fingerprint()), newest, is_gone);
    // A row that waits for its photo to be read keeps its takes.
    if is_waiting && matches!(own.status, RowStatus::Done | RowStatus::Failed) {
        own.status = RowStatus::Waiting;
    }
    own
}

impl<'a> Standing<'a> {
    pub fn new(catalog: &'a Catalog, history: &'a History) -> Self {
        let mut rows = vec![RowStanding::without_takes(RowStatus::New); catalog.len()];
        let blocks = rows.par_chunks_mut(BLOCK_ROWS).enumerate();
        let blocks = blocks.with_min_len(ROWS_A_THREAD_MIN / BLOCK_ROWS);
        blocks.for_each(|(number, block)| {
            let row = |place| catalog.row(number * BLOCK_ROWS + place);
            let items: Vec<_> = (0..block.len()).map(|it| row(it).fingerprint()).collect();
            for (place, newest) in history.newest_of_each(&items).into_iter().enumerate() {
                block[place] = fold_from(catalog, history, row(place), newest);
            }
        });
        let mut standing = Self {
            catalog,
            history,
            rows: rows.into(),
            last_items: OnceLock::new(),
        };
        if history.snapshot.take_count() > 0 {
            for row in standing.indexes() {
                if standing.status(row) == RowStatus::New && standing.last_item(row).is_some() {
                    standing.rows.to_mut()[row.get()].status = RowStatus::Changed;
                }
            }
            standing.show_renders_that_were_kept();
        }
        standing
    }

    /// The standing that `rows` were taken from, for a caller that cannot keep the borrows.
    pub fn from_rows(catalog: &'a Catalog, history: &'a History, rows: &'a [RowStanding]) -> Self {
        Self {
            catalog,
            history,
            rows: rows.into(),
            last_items: OnceLock::new(),
        }
    }

    pub fn into_rows(self) -> Vec<RowStanding> {
        self.rows.into_owned()
    }

    /// A row that had kept a render goes on showing it until its own item has a good one. Format 2
    /// did not say which render that was.
    fn show_renders_that_were_kept(&mut self) {
        let requests = self.history.decisions().map(|(_, it)| it);
        let requests = requests.filter(|it| it.asks.is_some() && it.take.number == 0);
        let rows = requests.filter_map(|it| {
            let row = RowIndex::new(self.catalog.find(&it.row)?);
            (*self.row(row).fingerprint() == it.item && self.shown(row).is_none()).then_some(row)
        });
        let rows: Vec<RowIndex> = rows.collect();
        for (row, render) in rows.iter().zip(self.last_renders(&rows)) {
            self.rows.to_mut()[row.get()].shown = render;
        }
    }

    /// The good take that the row with this id shows while it has `item`, on any target.
    pub(crate) fn render_for(&self, id: &str, item: &Fingerprint) -> Option<TakeIndex> {
        let newest = self.history.takes_of(item).next().map(|(take, _)| take);
        let own = self
            .history
            .fold_row((id, item), newest, |id| self.catalog.find_any(id).is_none());
        own.shown.or_else(|| self.history.shown_anywhere(item))
    }

    /// For each of `rows`, the good take that it showed last.
    pub fn last_renders(&self, rows: &[RowIndex]) -> Vec<Option<TakeIndex>> {
        if rows.is_empty() {
            return Vec::new();
        }
        let (history, rows) = (self.history, || rows.iter().map(|&row| self.row(row)));
        let items = history.last_items(rows().map(Row::id), |item| {
            history.shown_anywhere(item).is_some()
        });
        let render = |row: Row<'a>| {
            let item = items
                .get(row.id())
                .copied()
                .flatten()
                .unwrap_or(row.fingerprint());
            Some((row.id(), self.render_for(row.id(), item)?))
        };
        let mut last: HashMap<_, _> = rows().filter_map(render).collect();

        // An item that was never rendered has no place in a row's past. If an older take was
        // approved for it, only the times tell whether that came after the last render.
        let chosen_ms = |index: TakeIndex| {
            let take = history.take(index);
            let approval = history
                .decision(take)
                .filter(|_| history.is_approved(index));
            (
                approval
                    .map(|it| it.order())
                    .or(history.snapshot.submission(take).claimed_ms),
                index,
            )
        };
        for (_, decision) in history.decisions() {
            if let Some(last) = last.get_mut(decision.row.as_str())
                && matches!(decision.kind, Kind::Approve | Kind::Keep)
                && history.shown(&decision.item).is_none()
                && let Some(kept) = history.take_named(decision)
                && history.is_approved(kept)
                && chosen_ms(kept) > chosen_ms(*last)
            {
                *last = kept;
            }
        }
        rows().map(|row| last.get(row.id()).copied()).collect()
    }

    /// A good take of the row's item that nobody has judged, and that an approved one keeps it
    /// from showing.
    pub fn unjudged_rival(&self, row: RowIndex) -> Option<TakeIndex> {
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

    /// Each row's status, in the catalog's order. They fit a core's cache, so a pass over a large
    /// catalog in another order is quicker with these.
    pub(crate) fn statuses(&self) -> Vec<RowStatus> {
        self.rows.iter().map(|row| row.status).collect()
    }

    pub fn shown(&self, row: RowIndex) -> Option<TakeIndex> {
        self.of(row).shown
    }

    /// What a changed row's item was before. On an earlier target, that may be today's item.
    pub fn last_item(&self, row: RowIndex) -> Option<&Fingerprint> {
        let find_all = || {
            let has_no_take =
                |&row: &RowIndex| matches!(self.status(row), RowStatus::New | RowStatus::Changed);
            let rows = || self.indexes().filter(has_no_take);
            let by_id = self
                .history
                .last_items(rows().map(|row| self.row(row).id()), |_| true);
            let last_item = |index| {
                let (row, history) = (self.row(index), self.history);
                let own = || {
                    history
                        .all_takes_of(row.fingerprint())
                        .next()
                        .map(|_| row.fingerprint())
                };
                Some((index, *by_id.get(row.id())?.or_else(own)?))
            };
            rows().filter_map(last_item).collect()
        };
        self.last_items.get_or_init(find_all).get(&row)
    }

    pub fn rows_that_are(&self, status: RowStatus) -> impl Iterator<Item = RowIndex> + use<'_> {
        self.indexes()
            .filter(move |&row| self.status(row) == status)
    }

    /// The rows' items, and those whose renders they keep.
    pub fn items_in_use(&self) -> hashbrown::HashSet<&'a Fingerprint> {
        let kept = self
            .rows
            .iter()
            .filter_map(|row| Some(&self.history.take(row.deciding?).fingerprint));
        self.indexes()
            .map(|row| self.row(row).fingerprint())
            .chain(kept)
            .collect()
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
    pub fn find_all(&self, ids: &[String]) -> Result<Vec<RowIndex>> {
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
