//! Approving and rejecting takes. A verdict belongs to a take, so rows that share one share it.

pub mod file;
pub mod undo;

use hashbrown::{HashMap, HashSet};
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_ledger::model::{
    Change, RowIndex, Take, TakeIndex, TakeState, TakeVerdict, Verdict,
};
use serde::Deserialize;

use super::Standing;
use super::marks::{Marks, Rows, ask_again, settle_on};
use crate::report::RowStatus;

const REASON_CHARS_MAX: usize = 2_000;

/// A decision as the review page sends or saves it. It names its take, so it can never fall on a
/// render that the reviewer has not seen.
#[derive(Clone, Debug, Deserialize)]
pub struct Named {
    pub id: String,
    pub take_id: String,
    /// It may be null, but a line that leaves it out must not take a verdict back.
    #[serde(deserialize_with = "Option::deserialize")]
    pub verdict: Option<TakeVerdict>,
    pub reason: Option<String>,
    /// The start of the fingerprint of the item that the row had on the reviewer's page.
    pub fingerprint: Option<String>,
    /// When it was made, if that was before it was handed in.
    pub at_ms: Option<u64>,
}

/// A verdict on one take of one row. Rejecting a take that failed asks for another.
#[derive(Clone, Debug)]
pub struct Decision {
    pub row: RowIndex,
    pub take: TakeIndex,
    /// `None` takes the verdict back, and with a rejection its mark.
    pub verdict: Option<TakeVerdict>,
    /// `None` leaves the reason that the same verdict has already.
    pub reason: Option<String>,
    /// The row was edited after the reviewer saw it, so approving must not keep the take for it.
    pub is_before_edit: bool,
    /// `None` for one that is made now.
    pub at_ms: Option<u64>,
}

impl Decision {
    /// `take` is what was found for `take_id`, or else the take that the row shows.
    fn new(
        standing: &Standing<'_>,
        (row, take_id): (RowIndex, Option<&str>),
        take: Option<TakeIndex>,
        verdict: Option<TakeVerdict>,
        reason: Option<&str>,
    ) -> Result<Self> {
        let is_approval = verdict == Some(TakeVerdict::Approved);
        let state = take.map(|take| standing.history.take(take).state);
        let cause = match (take, take_id) {
            (None, Some(id)) => format!("has no take `{id:.40}`"),
            (None, None) => "shows no render".to_owned(),
            _ if state == Some(TakeState::Pending) => "has not finished that take".to_owned(),
            _ if is_approval && state != Some(TakeState::Done) => {
                "has no render in that take".to_owned()
            }
            _ if is_approval && standing.status(row) == RowStatus::Waiting => {
                "waits for another campaign, and so has no item to approve a take for".to_owned()
            }
            (Some(take), _) => {
                return Ok(Self {
                    row,
                    take,
                    verdict,
                    reason: tidy(reason.filter(|_| verdict.is_some()))?,
                    is_before_edit: false,
                    at_ms: None,
                });
            }
        };
        let id = standing.row(row).id();
        let message = format!("the row `{id}` {cause}");
        Err(Error::new(ErrorKind::Input, "unknown_take", message)
            .with_hint("name one of the row's good takes")
            .offering([Action::Show(id.to_owned())]))
    }
}

fn tidy(reason: Option<&str>) -> Result<Option<String>> {
    let reason = reason.map(str::trim).filter(|text| !text.is_empty());
    if reason.is_some_and(|text| text.chars().count() > REASON_CHARS_MAX) {
        let message = format!("the reason has more than {REASON_CHARS_MAX} characters");
        return Err(Error::new(ErrorKind::Input, "long_reason", message).with_hint("shorten it"));
    }
    // PostgreSQL cannot store a NUL.
    Ok(reason.map(|text| text.replace('\0', "\u{fffd}")))
}

/// One verdict on some rows: on the take with this id, or else on the takes that they show.
pub fn on_rows(
    standing: &Standing<'_>,
    rows: Rows<'_>,
    take_id: Option<&str>,
    verdict: TakeVerdict,
    reason: Option<&str>,
) -> Result<Vec<Decision>> {
    let is_settled = |&row: &RowIndex| {
        let shown = standing.shown(row);
        standing.status(row) == RowStatus::Done
            && shown.and_then(|take| standing.history.verdict(take)) != Some(TakeVerdict::Rejected)
    };
    let groups = match (rows, take_id) {
        (Rows::All, _) => vec![standing.indexes().filter(is_settled).collect()],
        (Rows::Ids(ids), None) => vec![standing.find_all(ids)?],
        (Rows::Ids(ids), Some(_)) => ids
            .iter()
            .map(|id| standing.find(id))
            .collect::<Result<_>>()?,
    };
    let mut decisions = Vec::new();
    for rows in groups {
        let wanted: Vec<_> = rows.into_iter().map(|row| (row, take_id)).collect();
        let takes = find_takes(standing, &wanted);
        // A product's id stands for several rows, and a take is of one of them.
        let has_owner = take_id.is_some() && takes.iter().any(Option::is_some);
        for (wanted, take) in wanted.into_iter().zip(takes) {
            if take.is_some() || !has_owner {
                decisions.push(Decision::new(
                    standing,
                    wanted,
                    take,
                    Some(verdict),
                    reason,
                )?);
            }
        }
    }
    Ok(decisions)
}

/// Finds the row and the take of each of `named`.
pub fn resolve(standing: &Standing<'_>, named: &[Named]) -> Vec<Result<Decision>> {
    let rows: Vec<_> = named.iter().map(|it| standing.find(&it.id)).collect();
    let wanted: Vec<_> = named
        .iter()
        .zip(&rows)
        .flat_map(|(it, rows)| {
            let rows = rows.iter().flatten();
            rows.map(|&row| (row, Some(it.take_id.as_str())))
        })
        .collect();
    let mut found = wanted.iter().zip(find_takes(standing, &wanted));
    let resolve = |(it, rows): (&Named, Result<Vec<RowIndex>>)| {
        let own: Vec<_> = found.by_ref().take(rows?.len()).collect();
        let &(&wanted, take) = own.iter().find(|it| it.1.is_some()).unwrap_or(&own[0]);
        let decision = Decision::new(standing, wanted, take, it.verdict, it.reason.as_deref())?;
        let item = standing.row(decision.row).fingerprint();
        let is_other = |seen: &String| !item.to_string().starts_with(seen);
        Ok(Decision {
            is_before_edit: standing.history.take(decision.take).fingerprint != *item
                && it.fingerprint.as_ref().is_some_and(is_other),
            at_ms: it.at_ms,
            ..decision
        })
    };
    named.iter().zip(rows).map(resolve).collect()
}

/// For each row, its take with the id that is given, or else the take that it shows.
fn find_takes(
    standing: &Standing<'_>,
    wanted: &[(RowIndex, Option<&str>)],
) -> Vec<Option<TakeIndex>> {
    let history = standing.history;
    let has_id = |take: &TakeIndex, id: Option<&str>| {
        id.is_none_or(|id| history.take_id(history.take(*take)).to_string() == id)
    };
    let shown =
        |&(row, id): &(RowIndex, Option<&str>)| standing.shown(row).filter(|take| has_id(take, id));
    let mut takes: Vec<_> = wanted.iter().map(shown).collect();

    // Nearly always it is the shown one, which saves a pass over the whole history.
    let others: Vec<usize> = (0..wanted.len())
        .filter(|&at| takes[at].is_none() && wanted[at].1.is_some())
        .collect();
    if !others.is_empty() {
        let pasts = standing.takes_of(others.iter().map(|&at| wanted[at].0));
        for (at, past) in others.into_iter().zip(pasts) {
            takes[at] = past.into_iter().find(|take| has_id(take, wanted[at].1));
        }
    }
    takes
}

/// What `decisions` change. Of several on one row's take, the last stands.
pub fn decide(standing: &Standing<'_>, decisions: &[Decision], calendar_ms: u64) -> Marks {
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
    let approved_rows: HashSet<RowIndex> = approvals()
        .filter(|it| !it.is_before_edit)
        .map(|it| it.row)
        .collect();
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
        let has_failed = take.state != TakeState::Done && own.deciding == Some(decision.take);
        let kept_reason = before.1.filter(|_| before.0 == decision.verdict);
        let reason = decision.reason.as_ref().or(kept_reason);
        let is_new = before != (decision.verdict, reason);
        let count = marks.changes.len();
        let made_ms = decision.at_ms.unwrap_or(calendar_ms).min(calendar_ms);
        let mut record = |take: &Take, verdict, reason| {
            // Later than the one that it replaces, whatever this machine's clock says.
            let at_ms = history
                .decision(take)
                .map_or(made_ms, |it| made_ms.max(it.at_ms + 1));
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
                if !decision.is_before_edit {
                    settle_on(standing, row, decision.take, &mut marks.changes);
                }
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
                let is_retry = has_failed && own.status == RowStatus::Failed;
                if (is_retry || is_shown && owes) && !has_pick {
                    ask_again(standing, row, &mut marks.changes);
                }
            }
            None if before.0 == Some(TakeVerdict::Rejected) && own.status == RowStatus::Again => {
                if is_shown {
                    settle_on(standing, row, decision.take, &mut marks.changes);
                } else if has_failed {
                    let unmark = Change::Unmark(take.fingerprint, take.number);
                    marks.changes.push(unmark);
                }
            }
            None => {}
        }
        if is_new {
            record(take, decision.verdict, reason.cloned());
        }
        marks.rows += usize::from(is_new || marks.changes.len() > count);
    }
    // The ledger keeps the last for each take, and a new verdict outranks a withdrawn approval.
    verdicts.sort_by_key(|it| matches!(it, Change::Verdict(it) if it.verdict.is_some()));
    marks.changes.append(&mut verdicts);
    marks
}
