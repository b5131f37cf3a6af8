//! Asking for another take, taking that back, and keeping an earlier render. These change what is
//! owed, and spend nothing.

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_catalog::Row;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Change, Keep, RowIndex, TakeIndex};

use super::Standing;
use crate::report::RowStatus;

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
pub enum Mark {
    Retry,
    Redo,
    Keep,
    Undo,
}

/// What some marks or verdicts come to.
#[derive(Debug, Default)]
pub struct Marks {
    /// How many rows they change.
    pub rows: usize,
    pub changes: Vec<Change>,
}

pub fn mark(mark: Mark, standing: &Standing<'_>, rows: Rows<'_>) -> Result<Marks> {
    use RowStatus::{Again, Changed, Done, Failed};

    let suits_all = |&row: &RowIndex| {
        matches!(
            (mark, standing.status(row)),
            (Mark::Retry, Failed)
                | (Mark::Redo, Done)
                | (Mark::Keep, Changed)
                | (Mark::Undo, Again | Failed)
        )
    };
    let indexes = match rows {
        Rows::All => standing.indexes().filter(suits_all).collect(),
        Rows::Ids(ids) => standing.find_all(ids)?,
    };
    let earlier = match mark {
        Mark::Keep => standing.last_renders(&indexes),
        _ => vec![None; indexes.len()],
    };
    let mut marks = Marks::default();
    for (index, earlier) in indexes.into_iter().zip(earlier) {
        let (row, status) = (standing.row(index), standing.status(index));
        let changes = &mut marks.changes;
        match (mark, status, standing.shown(index).or(earlier)) {
            (Mark::Retry | Mark::Redo, Again, _) | (Mark::Keep | Mark::Undo, Done, _) => continue,
            (Mark::Retry, Failed, _) | (Mark::Redo, Done | Failed, _) => {
                ask_again(standing, row, changes)
            }
            (Mark::Keep, Changed | Failed, Some(take))
            | (Mark::Undo, Again | Failed, Some(take)) => {
                settle_on(standing, row, take, changes);
            }
            // With no good take to go back to, the row is failed again.
            (Mark::Undo, Again, None) if standing.of(index).deciding.is_some() => {
                let item = row.fingerprint();
                changes.push(Change::Unmark(*item, standing.history.last_number(item)));
            }
            _ if matches!(rows, Rows::All) => continue,
            _ => return Err(mark.refusal(row, status)),
        }
        marks.rows += 1;
    }
    Ok(marks)
}

/// Makes a row that is done or failed owe another take.
///
/// A mark names the last take that was seen, so one that races with a run can never ask for a take
/// beyond the next.
pub(super) fn ask_again(standing: &Standing<'_>, row: Row<'_>, changes: &mut Vec<Change>) {
    let (history, item) = (standing.history, row.fingerprint());
    if standing.kept(row).is_some() {
        changes.push(bind(row, item));
    }
    // A kept row's own item may be under way for another row. That take will do.
    let own = history.standing_of(item).map(|own| own.status);
    if matches!(own, Some(RowStatus::Done | RowStatus::Failed)) {
        changes.push(Change::Mark(*item, history.last_number(item)));
    }
}

/// Makes a row done with a good take, which may be of an earlier item.
pub(super) fn settle_on(
    standing: &Standing<'_>,
    row: Row<'_>,
    take: TakeIndex,
    changes: &mut Vec<Change>,
) {
    let take = standing.history.take(take);
    if standing.kept(row).unwrap_or(row.fingerprint()) != &take.fingerprint {
        changes.push(bind(row, &take.fingerprint));
    }
    if take.is_marked && take.fingerprint == *row.fingerprint() {
        changes.push(Change::Unmark(take.fingerprint, take.number));
    }
}

fn bind(row: Row<'_>, render: &Fingerprint) -> Change {
    Change::Keep(Keep {
        row_id: row.id().to_owned(),
        item: *row.fingerprint(),
        render: *render,
    })
}

impl Mark {
    fn refusal(self, row: Row<'_>, status: RowStatus) -> Error {
        let id = row.id().to_owned();
        let (state, hint, action) = match (self, status) {
            (_, RowStatus::Running) => ("is still running", "let it finish first", Action::Finish),
            (_, RowStatus::InDoubt) => ("is in doubt", "settle that first", Action::Status),
            (_, RowStatus::Waiting) => {
                ("waits for another campaign", "see what for", Action::Status)
            }
            (_, RowStatus::Done) => (
                "has not failed",
                "a finished row can be redone",
                Action::Redo(vec![id]),
            ),
            (Self::Keep | Self::Undo, _) => (
                "has no earlier render to go back to",
                "look at its takes",
                Action::Show(id),
            ),
            _ => ("is owed already", "the next run renders it", Action::Run),
        };
        let message = format!("the row `{}` {state}, so no row was marked", row.id());
        Error::new(ErrorKind::Input, "not_marked", message)
            .with_hint(hint)
            .offering([action])
    }
}
