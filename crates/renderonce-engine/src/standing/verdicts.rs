//! Approving and rejecting takes. A verdict belongs to a take, so rows that share one share it.

use hashbrown::{HashMap, HashSet};

use super::Standing;
use super::marks::{Marks, ask_again, settle_on};
use crate::error::{Action, Error, ErrorKind, Result};
use crate::model::{Change, RowIndex, Take, TakeIndex, TakeState, Verdict};
use crate::report::{RowStatus, TakeVerdict};

/// A verdict on one good take of one row.
#[derive(Clone, Debug)]
pub(crate) struct Decision {
    pub(crate) row: RowIndex,
    pub(crate) take: TakeIndex,
    /// `None` takes the verdict back, and with a rejection its mark.
    pub(crate) verdict: Option<TakeVerdict>,
    pub(crate) reason: Option<String>,
}

/// For each row, the good take with the id that is given, or else the take that the row shows.
pub(crate) fn find_takes(
    standing: &Standing<'_>,
    wanted: &[(RowIndex, Option<&str>)],
) -> Vec<Result<TakeIndex>> {
    let history = standing.history;
    let has_id = |take: &TakeIndex, id: Option<&str>| {
        id.is_none_or(|id| history.take_id(history.take(*take)).to_string() == id)
    };
    let shown =
        |&(row, id): &(RowIndex, Option<&str>)| standing.shown(row).filter(|take| has_id(take, id));
    // Nearly always it is the shown one, which saves a pass over the whole history.
    let others: Vec<RowIndex> = wanted
        .iter()
        .filter(|it| shown(it).is_none())
        .map(|it| it.0)
        .collect();
    let rows: Vec<_> = others
        .iter()
        .map(|&row| (standing.row(row).id(), standing.row(row).fingerprint()))
        .collect();
    let pasts = if rows.is_empty() {
        Vec::new()
    } else {
        history.takes_of_rows(&rows)
    };
    let pasts: HashMap<RowIndex, Vec<TakeIndex>> = others.into_iter().zip(pasts).collect();

    let find = |wanted @ &(row, id): &(RowIndex, Option<&str>)| {
        let older = || {
            pasts[&row]
                .iter()
                .copied()
                .find(|take| id.is_some() && has_id(take, id))
        };
        let cause = match (shown(wanted).or_else(older), id) {
            (Some(take), _) if history.take(take).state == TakeState::Done => return Ok(take),
            (Some(_), Some(id)) => format!("has no render in its take `{id}`"),
            (None, Some(id)) => format!("has no take `{id:.40}`"),
            (_, None) => "shows no render".to_owned(),
        };
        let row_id = standing.row(row).id();
        Err(Error::new(
            ErrorKind::Input,
            "unknown_take",
            format!("the row `{row_id}` {cause}"),
        )
        .with_hint("name one of the row's good takes")
        .offering([Action::Show(row_id.to_owned())]))
    };
    wanted.iter().map(find).collect()
}

/// What `decisions` change. Of several on one row's take, the last stands.
pub(crate) fn decide(standing: &Standing<'_>, decisions: &[Decision], calendar_ms: u64) -> Marks {
    let history = standing.history;
    let last: HashMap<_, _> = decisions
        .iter()
        .enumerate()
        .map(|(at, it)| ((it.row, it.take), at))
        .collect();
    let decisions: Vec<&Decision> = decisions
        .iter()
        .enumerate()
        .filter(|(at, it)| last[&(it.row, it.take)] == *at)
        .map(|(_, it)| it)
        .collect();
    let approvals = || {
        decisions
            .iter()
            .filter(|it| it.verdict == Some(TakeVerdict::Approved))
    };
    let approved_rows: HashSet<RowIndex> = approvals().map(|it| it.row).collect();
    let approved: HashMap<_, _> = approvals()
        .map(|it| (history.take(it.take).fingerprint, it.take))
        .collect();

    let (mut marks, mut verdicts) = (Marks::default(), Vec::new());
    for decision in &decisions {
        let (row, own, take) = (
            standing.row(decision.row),
            standing.of(decision.row),
            history.take(decision.take),
        );
        let before = history
            .decision(take)
            .map_or((None, None), |it| (it.verdict, it.reason.as_ref()));
        let is_shown = own.shown == Some(decision.take);
        let is_new = before != (decision.verdict, decision.reason.as_ref());
        let count = marks.changes.len();
        let mut record = |take: &Take, verdict, reason| {
            // Later than the one that it replaces, whatever this machine's clock says.
            let at_ms = history
                .decision(take)
                .map_or(calendar_ms, |it| calendar_ms.max(it.at_ms + 1));
            let (item, take) = (take.fingerprint, take.number);
            verdicts.push(Change::Verdict(Verdict {
                item,
                take,
                verdict,
                reason,
                at_ms,
            }));
        };
        match decision.verdict {
            Some(TakeVerdict::Approved) if approved[&take.fingerprint] != decision.take => continue,
            Some(TakeVerdict::Approved) => {
                // An item has one approved take.
                let others = history
                    .takes_of(&take.fingerprint)
                    .filter(|it| it.0 != decision.take);
                for (_, other) in others.filter(|it| history.is_approved(it.0)) {
                    record(other, None, None);
                }
                settle_on(standing, row, decision.take, &mut marks.changes);
                // Another row may have that item now, or this one again later.
                if take.is_marked && take.fingerprint != *row.fingerprint() {
                    marks
                        .changes
                        .push(Change::Unmark(take.fingerprint, take.number));
                }
            }
            Some(TakeVerdict::Rejected) => {
                // A rejection that has had its new take must not buy another, even if that failed.
                let was_rejected = before.0 == Some(TakeVerdict::Rejected);
                let owes = own.status == RowStatus::Done
                    || (own.status == RowStatus::Failed && !was_rejected);
                // Nor does one that comes with the approval of another take.
                let has_pick = approved_rows.contains(&decision.row)
                    || approved.contains_key(row.fingerprint());
                if is_shown && owes && !has_pick {
                    ask_again(standing, row, &mut marks.changes);
                }
            }
            None if before.0 == Some(TakeVerdict::Rejected)
                && is_shown
                && own.status == RowStatus::Again =>
            {
                settle_on(standing, row, decision.take, &mut marks.changes);
            }
            None => {}
        }
        if is_new {
            record(take, decision.verdict, decision.reason.clone());
        }
        marks.rows += usize::from(is_new || marks.changes.len() > count);
    }
    // The ledger keeps the last for each take, and a new verdict outranks a withdrawn approval.
    verdicts.sort_by_key(|it| matches!(it, Change::Verdict(it) if it.verdict.is_some()));
    marks.changes.append(&mut verdicts);
    marks
}
