//! Asking for another take, taking that back, and keeping an earlier render.

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_ledger::model::{Kind, RowIndex, TakeVerdict};

use super::request::{Request, Rows};
use crate::report::RowStatus;
use crate::standing::Standing;

/// A request of `kind`, which is `Retry`, `Redo`, `Keep` or `Settle`, for each of `rows` that needs one.
pub fn requests(kind: Kind, standing: &Standing<'_>, rows: Rows<'_>) -> Result<Vec<Request>> {
    use RowStatus::{Again, Changed, Done, Failed, Waiting};

    let suits_all = |&row: &RowIndex| {
        matches!(
            (kind, standing.status(row)),
            (Kind::Retry, Failed)
                | (Kind::Redo, Done)
                | (Kind::Keep, Changed)
                | (Kind::Settle, Again | Failed)
        )
    };
    let indexes = match rows {
        Rows::All => standing.indexes().filter(suits_all).collect(),
        Rows::Ids(ids) => standing.find_all(ids)?,
    };
    let earlier = match kind {
        Kind::Keep => standing.last_renders(&indexes),
        _ => vec![None; indexes.len()],
    };
    let mut requests = Vec::new();
    for (row, earlier) in indexes.into_iter().zip(earlier) {
        let own = standing.of(row);
        let render = own.shown.or(earlier);
        let is_rejected =
            render.and_then(|take| standing.history.verdict(take)) == Some(TakeVerdict::Rejected);
        let take = match (kind, own.status) {
            (Kind::Retry | Kind::Redo, Again) | (Kind::Keep | Kind::Settle, Done) => continue,
            (Kind::Retry, Failed) => own.deciding,
            // With no good take to go back to, taking a request back leaves the row failed.
            (Kind::Redo, Done | Failed | Waiting) | (Kind::Settle, Again) => {
                render.or(own.deciding)
            }
            (Kind::Keep, Changed | Failed) => render.filter(|_| !is_rejected),
            (Kind::Settle, Failed) => render,
            _ => None,
        };
        match take {
            Some(take) => requests.push(Request::new(kind, row, take)),
            None if matches!(rows, Rows::All) => {}
            None => {
                return Err(refusal(
                    kind,
                    standing.row(row).id(),
                    own.status,
                    is_rejected,
                ));
            }
        }
    }
    Ok(requests)
}

fn refusal(kind: Kind, id: &str, status: RowStatus, is_rejected: bool) -> Error {
    let show = Action::Show(id.to_owned());
    let (state, hint, action) = match (kind, status) {
        (_, RowStatus::Running) => ("is still running", "let it finish first", Action::Finish),
        (_, RowStatus::InDoubt) => ("is in doubt", "settle that first", Action::Status),
        (_, RowStatus::Waiting) => ("is waiting", "see what for", Action::Status),
        (_, RowStatus::Done) => (
            "has not failed",
            "a finished row can be redone",
            Action::Redo(vec![id.to_owned()]),
        ),
        (Kind::Keep, _) if is_rejected => (
            "has a rejected render",
            "to use that after all, approve it by its take's id",
            show,
        ),
        (Kind::Keep | Kind::Settle, _) => (
            "has no earlier render to go back to",
            "look at its takes",
            show,
        ),
        _ => ("is owed already", "the next run renders it", Action::Run),
    };
    let message = format!("the row `{id}` {state}, so no row was marked");
    Error::new(ErrorKind::Input, "not_marked", message)
        .with_hint(hint)
        .offering([action])
}
