//! Where each row stands: the catalog joined to the ledger, by fingerprint.

use std::ops::Range;

use hashbrown::HashMap;
use renderonce_catalog::{Catalog, Row};
use renderonce_keys::Fingerprint;

use crate::error::Result;
use crate::history::History;
use crate::ledger::TakeState;
use crate::{Error, ErrorKind, RowCounts, RowStatus};

/// Every row, in blocks whose takes fit the cache. The ledger's order is not the catalog's.
pub(crate) fn blocks(rows: usize) -> impl Iterator<Item = Range<usize>> {
    const ROWS: usize = 256;
    (0..rows)
        .step_by(ROWS)
        .map(move |start| start..rows.min(start + ROWS))
}

pub(crate) struct Standing<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) history: &'a History,
    /// By row, in the catalog's order.
    pub(crate) statuses: Vec<RowStatus>,
    /// By row too: looking one up again would miss the cache twice.
    takes: Vec<Option<u32>>,
    keeps: HashMap<(&'a str, &'a Fingerprint), &'a Fingerprint>,
    /// For a row whose item has no take: its last item that has one.
    last_items: HashMap<&'a str, Option<&'a Fingerprint>>,
}

impl<'a> Standing<'a> {
    pub(crate) fn new(catalog: &'a Catalog, history: &'a History) -> Self {
        let keeps = history.snapshot.keeps.iter();
        let keeps = keeps
            .map(|keep| ((keep.row_id.as_str(), &keep.item), &keep.render))
            .collect();
        let mut standing = Self {
            catalog,
            history,
            statuses: Vec::new(),
            takes: Vec::new(),
            keeps,
            last_items: HashMap::new(),
        };
        let warm = |block: &Range<usize>| {
            history.warm(block.clone().map(|row| catalog.row(row).fingerprint()))
        };
        (standing.statuses, standing.takes) = blocks(catalog.len())
            .inspect(warm)
            .flatten()
            .map(|row| standing.judge(catalog.row(row)))
            .map(|(status, take)| (status, take.map(|take| take as u32)))
            .unzip();

        let new_ids = standing
            .rows_that_are(RowStatus::New)
            .map(|row| catalog.row(row).id());
        standing.last_items = history.last_items(new_ids, |_| true);
        if !standing.last_items.is_empty() {
            for row in 0..catalog.len() {
                if standing.statuses[row] == RowStatus::New && standing.last_item(row).is_some() {
                    standing.statuses[row] = RowStatus::Changed;
                }
            }
        }
        standing
    }

    /// A row's status, with `New` for `Changed` too, and the take that it shows.
    fn judge(&self, row: Row<'_>) -> (RowStatus, Option<usize>) {
        if !row.is_valid() {
            return (RowStatus::Invalid, None);
        }
        let own = self.history.status_of(row.fingerprint());
        match (own, self.kept(row)) {
            (Some((RowStatus::Done, take)), _) => (RowStatus::Done, Some(take)),
            // Marks on the kept render are another row's business.
            (_, Some(render)) if render != row.fingerprint() => {
                let done = self
                    .history
                    .takes_of(render)
                    .find(|(_, take)| take.state == TakeState::Done);
                (RowStatus::Done, done.map(|(take, _)| take))
            }
            (Some((status, take)), _) => (status, Some(take)),
            // `redo` on a kept row binds it back to its own item.
            (None, Some(_)) => (RowStatus::Again, None),
            (None, None) => (RowStatus::New, None),
        }
    }

    /// The item whose render `keep` bound this row to.
    pub(crate) fn kept(&self, row: Row<'_>) -> Option<&'a Fingerprint> {
        if self.keeps.is_empty() {
            return None;
        }
        self.keeps.get(&(row.id(), row.fingerprint())).copied()
    }

    /// The take that stands for a row in the results.
    pub(crate) fn take(&self, row: usize) -> Option<usize> {
        self.takes[row].map(|take| take as usize)
    }

    /// What a changed row's item was before.
    pub(crate) fn last_item(&self, row: usize) -> Option<&'a Fingerprint> {
        *self.last_items.get(self.catalog.row(row).id())?
    }

    pub(crate) fn rows_that_are(&self, status: RowStatus) -> impl Iterator<Item = usize> + use<'_> {
        (0..self.statuses.len()).filter(move |&row| self.statuses[row] == status)
    }

    pub(crate) fn counts(&self) -> RowCounts {
        self.statuses.iter().copied().collect()
    }

    /// The row that a user named.
    pub(crate) fn find(&self, id: &str) -> Result<usize> {
        self.catalog.find(id).ok_or_else(|| {
            match self.catalog.invalid().iter().find(|row| row.id == id) {
                Some(row) => {
                    let message = format!(
                        "the row `{id}` on line {} is invalid: {}",
                        row.line, row.message
                    );
                    Error::new(ErrorKind::Input, "invalid_rows", message)
                }
                None => Error::new(
                    ErrorKind::Input,
                    "unknown_row",
                    format!("no row has the id `{id}`"),
                )
                .with_hint(
                    "ids are compared exactly, and rows that `where` leaves out do not count",
                ),
            }
        })
    }
}
