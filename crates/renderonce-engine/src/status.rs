//! Where a campaign and its rows stand, from the ledger alone.

use hashbrown::HashSet;

use crate::doubt::Replay;
use crate::error::Result;
use crate::history::History;
use crate::ledger::{Ending, Ledger, Scope, State, Take};
use crate::plan::changes;
use crate::standing::Standing;
use crate::{
    Campaign, Engine, FailedRow, RowHistory, RowStatus, Status, SubmissionCounts, TakeHistory,
};
use crate::{results, service};

const FAILURES_MAX: usize = 20;

impl Engine {
    /// Where the rows and submissions stand, and what has been spent. It does
    /// not ask the service: only a run brings the ledger up to date.
    pub fn status(&self) -> Result<Status> {
        let (catalog, history, mut ledger) = self.read()?;
        let sender = self.sender();
        let replay = Replay {
            now: service::now(),
            window: self.campaign.replay_window,
            sender: sender.as_ref(),
        };
        read(
            &self.campaign,
            &Standing::new(&catalog, &history),
            &mut *ledger,
            replay,
        )
    }

    /// The item and the history of the row with this id.
    pub fn show(&self, id: &str) -> Result<RowHistory> {
        let (catalog, history, mut ledger) = self.read()?;
        let standing = Standing::new(&catalog, &history);
        let index = standing.find(id)?;
        let row = catalog.row(index);

        let past = history
            .past()
            .filter(|(other, _)| *other == id)
            .map(|(_, item)| item);
        let items: HashSet<_> = past.chain([row.fingerprint()]).collect();
        let mut takes = Vec::new();
        for take in history
            .snapshot
            .takes
            .iter()
            .filter(|take| items.contains(&take.fingerprint))
        {
            let ending = ending(&mut *ledger, &self.campaign.scope(), &history, take)?;
            takes.push(TakeHistory {
                take: take.number,
                fingerprint: take.fingerprint.to_string(),
                key: history.snapshot.submission(take).key.to_string(),
                status: history.status_of_take(take),
                marked: take.is_marked,
                urls: ending
                    .iter()
                    .flat_map(|ending| &ending.artifacts)
                    .map(|file| file.url.clone())
                    .collect(),
                cost_usd: ending.as_ref().and_then(results::cost),
                error: ending.and_then(|ending| ending.error),
            });
        }
        let changes =
            changes::of_rows(&self.campaign, &standing, &mut *ledger, [index].into_iter())?;
        Ok(RowHistory {
            id: id.to_owned(),
            line: row.line(),
            status: standing.statuses[index],
            item: changes::json(row.item()),
            fingerprint: row.fingerprint().to_string(),
            changes: changes.into_iter().flat_map(|row| row.members).collect(),
            takes,
        })
    }
}

pub(crate) fn read(
    campaign: &Campaign,
    standing: &Standing<'_>,
    ledger: &mut dyn Ledger,
    replay: Replay<'_>,
) -> Result<Status> {
    let (history, scope) = (standing.history, campaign.scope());
    let mut submissions = SubmissionCounts::default();
    for submission in &history.snapshot.submissions {
        *match submission.state {
            State::Accepted => &mut submissions.running,
            State::Finished => &mut submissions.finished,
            State::Claimed | State::Conflict | State::Lost => &mut submissions.in_doubt,
            State::Refused => &mut submissions.refused,
            State::Released => &mut submissions.released,
        } += 1;
    }
    let mut failures = Vec::new();
    for row in standing.rows_that_are(RowStatus::Failed).take(FAILURES_MAX) {
        let Some(take) = standing.take(row) else {
            continue;
        };
        let error =
            ending(ledger, &scope, history, history.take(take))?.and_then(|ending| ending.error);
        failures.push(FailedRow {
            id: standing.catalog.row(row).id().to_owned(),
            error: error.unwrap_or_default(),
        });
    }
    let spent = ledger.spent(&scope)?;
    Ok(Status {
        campaign: scope.campaign,
        target: scope.target,
        rows: standing.counts(),
        submissions,
        doubts: replay.doubts(history),
        failures,
        spent_usd: spent.captured,
        costs_unknown: spent.unknown,
    })
}

fn ending(
    ledger: &mut dyn Ledger,
    scope: &Scope,
    history: &History,
    take: &Take,
) -> Result<Option<Ending>> {
    let mut found = None;
    ledger.endings(
        scope,
        Some(&history.snapshot.submission(take).key),
        &mut |_, ending| {
            if ending.position == take.position {
                found = Some(ending);
            }
        },
    )?;
    Ok(found)
}
