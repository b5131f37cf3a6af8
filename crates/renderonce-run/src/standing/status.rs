//! Where a campaign and its rows stand, from the ledger alone.

use renderonce_base::Result;
use renderonce_campaign::Target;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Decision, Ending, RowIndex, State, TakeState};

use renderonce_photos::Photos;

use super::doubt::Replay;
use super::{Standing, changes};
use crate::report::{
    Budget, FailedRow, RowHistory, RowStatus, Status, SubmissionCounts, TakeHistory,
};
use crate::service::target::json;

const FAILURES_MAX: usize = 20;
/// Files that have not come so long after the claim are hardly worth waiting for. They are still
/// asked for before another take is paid for.
const FILES_AGE_MAX_MS: u64 = 24 * 3_600_000;

pub fn read(
    standing: &Standing<'_>,
    ledger: &mut Ledger,
    replay: Replay<'_>,
    budget: Option<Budget>,
) -> Result<Status> {
    let history = standing.history;
    let mut submissions = SubmissionCounts::default();
    for submission in &history.snapshot.submissions {
        *match submission.state {
            State::Claimed if submission.is_queued() => &mut submissions.running,
            State::Accepted => &mut submissions.running,
            State::Finished => &mut submissions.finished,
            State::Claimed | State::Conflict | State::Lost => &mut submissions.in_doubt,
            State::Refused => &mut submissions.refused,
            State::Released => &mut submissions.released,
        } += 1;
    }
    let failed = || {
        let rows = standing.rows_that_are(RowStatus::Failed);
        rows.filter_map(|row| Some((row, history.take(standing.of(row).deciding?))))
    };
    let mut failures = Vec::new();
    for (row, take) in failed().take(FAILURES_MAX) {
        let error = history.ending(ledger, take)?.and_then(|it| it.error);
        failures.push(FailedRow {
            id: standing.row(row).id().to_owned(),
            error: error.unwrap_or_default(),
        });
    }
    let spent = ledger.spent(&history.scope, 0)?;
    Ok(Status {
        campaign: history.scope.campaign.clone(),
        target: history.scope.target.clone(),
        rows: standing.counts(),
        flagged: standing
            .rows_that_are(RowStatus::Done)
            .filter(|&row| standing.shown(row).is_some_and(|it| history.is_held(it)))
            .count(),
        submissions,
        doubts: replay.doubts(history),
        failures,
        waiting: standing.first_waits(),
        spent_usd: spent.captured,
        costs_unknown: spent.unknown,
        budget,
        files_may_come: failed().any(|(_, take)| {
            let claimed_ms = history.snapshot.submission(take).claimed_ms.unwrap_or(0);
            take.state == TakeState::Empty
                && replay.calendar_ms.saturating_sub(claimed_ms) < FILES_AGE_MAX_MS
        }),
    })
}

pub fn of_row(
    target: &Target,
    standing: &Standing<'_>,
    photos: &Photos,
    ledger: &mut Ledger,
    index: RowIndex,
) -> Result<RowHistory> {
    let (history, row) = (standing.history, standing.row(index));
    let mut takes = Vec::new();
    for take in history
        .takes_of_rows(&[(row.id(), row.fingerprint())])
        .remove(0)
    {
        let take = history.take(take);
        let (ending, decision) = (history.ending(ledger, take)?, history.decision(take));
        let files = ending.iter().flat_map(|ending| &ending.files);
        takes.push(TakeHistory {
            take_id: history.take_id(take).to_string(),
            take: take.number,
            fingerprint: take.fingerprint.to_string(),
            key: history.snapshot.submission(take).key.to_string(),
            status: history.status_of_take(take),
            marked: history.is_marked(take),
            verdict: decision.and_then(|it| it.verdict()),
            decided_by: decision.and_then(Decision::judge).map(str::to_owned),
            reason: decision.and_then(|it| it.reason.clone()),
            urls: files.map(|file| file.url.clone()).collect(),
            cost_usd: ending.as_ref().and_then(Ending::final_cost),
            error: ending.and_then(|ending| ending.error),
        });
    }
    let changes = changes::of_rows(target, standing, photos, ledger, [index].into_iter())?;
    Ok(RowHistory {
        id: row.id().to_owned(),
        line: row.line(),
        status: standing.status(index),
        reason: row.waiting().map(str::to_owned),
        item: json(row.item()),
        fingerprint: row.fingerprint().to_string(),
        changes: changes.into_iter().flat_map(|row| row.members).collect(),
        takes,
    })
}
