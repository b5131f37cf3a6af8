//! `retry`, `redo` and `keep`: they change what is owed, and spend nothing.

use renderonce_catalog::Row;
use renderonce_keys::Fingerprint;

use crate::error::Result;
use crate::history::History;
use crate::ledger::{Access, Change, Keep};
use crate::standing::Standing;
use crate::{Engine, Error, ErrorKind, Marked, RowStatus};

/// Which rows to mark.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Rows<'a> {
    /// Every row that the mark suits.
    All,
    /// The rows with these ids. If it does not suit one of them, none is marked.
    Ids(&'a [String]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Retry,
    Redo,
    Keep,
}

impl Engine {
    /// Marks failed rows for another take. Marking twice is marking once.
    pub fn retry(&self, rows: Rows<'_>) -> Result<Marked> {
        self.mark(Mark::Retry, rows)
    }

    /// Marks finished rows for another take, which the next run pays for.
    pub fn redo(&self, rows: Rows<'_>) -> Result<Marked> {
        self.mark(Mark::Redo, rows)
    }

    /// Accepts a changed row's existing render for its new item. It binds that row alone.
    pub fn keep(&self, rows: Rows<'_>) -> Result<Marked> {
        self.mark(Mark::Keep, rows)
    }

    fn mark(&self, mark: Mark, rows: Rows<'_>) -> Result<Marked> {
        let scope = self.campaign.scope();
        let (catalog, mut history, reader) = self.read()?;
        drop(reader);
        let (marked, changes) = changes(mark, &Standing::new(&catalog, &history), rows)?;
        if marked > 0 {
            let mut ledger = self.ledger(Access::Write)?;
            ledger.apply(&scope, &changes)?;
            history = History::read(&mut *ledger, &scope)?;
        }
        Ok(Marked {
            marked,
            rows: Standing::new(&catalog, &history).counts(),
        })
    }
}

/// How many rows `mark` changes, and how.
///
/// A mark names the last take that was seen, so one that races with a run can
/// never ask for a take beyond the next.
pub(crate) fn changes(
    mark: Mark,
    standing: &Standing<'_>,
    rows: Rows<'_>,
) -> Result<(usize, Vec<Change>)> {
    let (catalog, history) = (standing.catalog, standing.history);
    let mut indexes = match rows {
        Rows::All => standing.rows_that_are(mark.suits()).collect(),
        Rows::Ids(ids) => ids
            .iter()
            .map(|id| standing.find(id))
            .collect::<Result<Vec<_>>>()?,
    };
    indexes.sort_unstable();
    indexes.dedup();
    let is_done =
        |item: &Fingerprint| matches!(history.status_of(item), Some((RowStatus::Done, _)));
    let to_keep = indexes
        .iter()
        .filter(|_| mark == Mark::Keep)
        .map(|&row| catalog.row(row).id());
    let renders = history.last_items(to_keep, is_done);

    let (mut marked, mut changes) = (0, Vec::new());
    for index in indexes {
        let (row, status) = (catalog.row(index), standing.statuses[index]);
        let item = row.fingerprint();
        let bind = |render| {
            Change::Keep(Keep {
                row_id: row.id().to_owned(),
                item: *item,
                render,
            })
        };
        match (mark, status, renders.get(row.id()).copied().flatten()) {
            (Mark::Retry | Mark::Redo, RowStatus::Again, _) | (Mark::Keep, RowStatus::Done, _) => {
                continue;
            }
            (Mark::Retry, RowStatus::Failed, _)
            | (Mark::Redo, RowStatus::Done | RowStatus::Failed, _) => {
                if standing.kept(row).is_some() {
                    changes.push(bind(*item));
                }
                // A kept row's own item may be under way for another row. That take will do.
                if matches!(
                    history.status_of(item),
                    Some((RowStatus::Done | RowStatus::Failed, _))
                ) {
                    changes.push(Change::Mark(*item, history.last_number(item)));
                }
            }
            (Mark::Keep, RowStatus::Changed | RowStatus::Failed, Some(render)) => {
                changes.push(bind(*render))
            }
            _ if matches!(rows, Rows::All) => continue,
            _ => return Err(mark.refusal(row, status)),
        }
        marked += 1;
    }
    Ok((marked, changes))
}

impl Mark {
    fn suits(self) -> RowStatus {
        match self {
            Self::Retry => RowStatus::Failed,
            Self::Redo => RowStatus::Done,
            Self::Keep => RowStatus::Changed,
        }
    }

    fn refusal(self, row: Row<'_>, status: RowStatus) -> Error {
        let (state, hint) = match (self, status) {
            (_, RowStatus::Running) => ("is still running", "let `renderonce run` finish it first"),
            (_, RowStatus::InDoubt) => ("is in doubt", "`renderonce status` says how to settle it"),
            (_, RowStatus::Done) => (
                "has not failed",
                "`renderonce redo` asks for another take of a finished row",
            ),
            (Self::Keep, _) => (
                "has no earlier render to keep",
                "`renderonce plan --show ID` gives its history",
            ),
            _ => ("is owed already", "`renderonce run` will render it"),
        };
        Error::new(
            ErrorKind::Input,
            "not_marked",
            format!("the row `{}` {state}, so no row was marked", row.id()),
        )
        .with_hint(hint)
    }
}
