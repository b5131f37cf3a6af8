//! What `run` would pay for: a pure function of the items and what the ledger holds.

pub(crate) mod changes;
pub(crate) mod chunks;
pub(crate) mod keys;
pub(crate) mod price;
mod remarks;

use std::path::Path;

use renderonce_catalog::Catalog;

use self::chunks::{Chunk, Work};
use self::price::Prices;
use crate::doubt::{Replay, is_unsettled};
use crate::error::Result;
use crate::ledger::{Ledger, Payload};
use crate::results::receipts::Receipts;
use crate::run;
use crate::service::{self, Service};
use crate::standing::Standing;
use crate::{Campaign, Engine, Error, ErrorKind, InvalidRow, Plan, Planned, RowStatus};

/// How many changed rows a plan explains. Each costs a read of a stored body.
const CHANGES_MAX: usize = 200;

/// Which of the owed items to send. The default is all of them.
///
/// With either member set, items travel as in `on_edit = "render-row"`, so
/// that no more is paid for than was asked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Only the first so many, in the order of their ids.
    pub limit: Option<usize>,
    /// Only those of the rows with these ids.
    pub only: Vec<String>,
}

/// A plan, with all that a run needs to carry it out.
pub(crate) struct Drawn {
    pub(crate) plan: Plan,
    pub(crate) chunks: Vec<Chunk>,
    /// The doubts to send again, each by its index in the snapshot.
    pub(crate) replays: Vec<(usize, Payload)>,
    pub(crate) prices: Prices,
}

impl Engine {
    /// What [`run`](Self::run) would pay for, and why. It spends and writes
    /// nothing, and uses the network only to ask a model's price.
    ///
    /// A plan with invalid rows or conflicts is still a plan: see [`Plan::check`].
    pub fn plan(&self, selection: &Selection) -> Result<Plan> {
        let (catalog, history, mut ledger) = self.read()?;
        let standing = Standing::new(&catalog, &history);
        let sender = self.sender();
        let replay = Replay {
            now: service::now(),
            window: self.campaign.replay_window,
            sender: sender.as_ref(),
        };
        let mut http = price::is_asked(&self.campaign)
            .then(|| self.http().ok())
            .flatten();
        let service = http.as_mut().map(|http| http as &mut dyn Service);
        let mut plan = draw(
            &self.campaign,
            &standing,
            &mut *ledger,
            service,
            replay,
            selection,
        )?
        .plan;

        if plan.spends() {
            let dir = self.campaign.folder.join(self.results_dir());
            plan.warnings
                .splice(..0, lost_ledger_warning(&dir, &mut *ledger)?);
        }
        // Its renders would look like this service's, and `run` will refuse it.
        if let Some(Err(error)) = self
            .origin()
            .map(|origin| run::check_origin(&mut *ledger, &origin))
        {
            plan.warnings.insert(0, error.to_string());
        }
        Ok(plan)
    }
}

fn lost_ledger_warning(dir: &Path, ledger: &mut dyn Ledger) -> Result<Option<String>> {
    let error = Receipts::read(dir, ledger)?.check().err();
    Ok(error.map(|error| format!("{error}, so `run` will refuse to spend")))
}

pub(crate) fn draw(
    campaign: &Campaign,
    standing: &Standing<'_>,
    ledger: &mut dyn Ledger,
    service: Option<&mut dyn Service>,
    replay: Replay<'_>,
    selection: &Selection,
) -> Result<Drawn> {
    let (catalog, scope) = (standing.catalog, campaign.scope());
    let Work {
        chunks,
        conflicts,
        sharing,
    } = chunks::cut(campaign, standing, selection)?;

    let mut replays = Vec::new();
    let mut priced = Vec::new();
    for (index, submission) in standing.history.snapshot.submissions.iter().enumerate() {
        if is_unsettled(submission) && replay.bar(submission).is_none() {
            replays.push((index, ledger.payload(&scope, &submission.key)?));
            priced.push(submission.items as usize);
        }
    }
    // A model's body is its item, and a Format's price does not depend on the item.
    let bodies = replays
        .iter()
        .map(|(_, payload)| payload.body.as_str())
        .zip(priced.iter().copied());
    let items = chunks
        .iter()
        .map(|chunk| (chunk.first(catalog).item(), chunk.entries.len()));
    let (prices, estimate) = Prices::find(campaign, bodies.chain(items), service);

    let changed = standing.rows_that_are(RowStatus::Changed).take(CHANGES_MAX);
    let invalid = catalog.invalid().iter().cloned();
    let mut plan = Plan {
        campaign: scope.campaign.clone(),
        target: scope.target.clone(),
        sheet: catalog.sheet().map(str::to_owned),
        rows: standing.counts(),
        renders: chunks.iter().map(|chunk| chunk.entries.len()).sum(),
        replays: priced.iter().sum(),
        estimate_usd: estimate.as_ref().ok().copied(),
        submissions: describe(&chunks, catalog),
        doubts: replay.doubts(standing.history),
        conflicts: describe(&conflicts, catalog),
        invalid: invalid
            .map(|row| InvalidRow {
                line: row.line,
                id: row.id,
                message: row.message,
            })
            .collect(),
        changes: changes::of_rows(campaign, standing, ledger, changed)?,
        warnings: Vec::new(),
        notes: campaign
            .notes
            .iter()
            .chain(catalog.notes())
            .cloned()
            .chain(estimate.err())
            .collect(),
    };
    remarks::add(
        &mut plan,
        standing,
        &chunks,
        sharing,
        &scope,
        &ledger.scopes()?,
    );
    Ok(Drawn {
        plan,
        chunks,
        replays,
        prices,
    })
}

fn describe(chunks: &[Chunk], catalog: &Catalog) -> Vec<Planned> {
    let planned = |chunk: &Chunk| Planned {
        key: chunk.key.to_string(),
        items: chunk.entries.len(),
        first_id: chunk.first(catalog).id().to_owned(),
        last_id: chunk.entries[chunk.entries.len() - 1]
            .row(catalog)
            .id()
            .to_owned(),
    };
    chunks.iter().map(planned).collect()
}

impl Plan {
    /// Whether a run would go ahead: it does not with conflicts, nor with
    /// invalid rows unless they are to be skipped.
    pub fn check(&self, skip_invalid: bool) -> Result<()> {
        if let Some(row) = self.invalid.first().filter(|_| !skip_invalid) {
            let message = match self.invalid.len() {
                1 => format!("the row on line {} is invalid: {}", row.line, row.message),
                count => format!(
                    "{count} rows are invalid, the first on line {}: {}",
                    row.line, row.message
                ),
            };
            return Err(Error::new(ErrorKind::Input, "invalid_rows", message)
                .with_hint("mend them, leave them out with `where`, or pass --skip-invalid"));
        }
        if let Some(Planned {
            key,
            first_id,
            last_id,
            ..
        }) = self.conflicts.first()
        {
            let message = format!(
                "the chunk {key} (rows `{first_id}` to `{last_id}`) has changed since it was sent"
            );
            return Err(
                Error::new(ErrorKind::Refused, "idempotency_conflict", message).with_hint(
                    "undo the edit, accept the old renders with `renderonce keep`, \
                 or set on_edit = \"render-row\" to pay for the edited rows alone",
                ),
            );
        }
        Ok(())
    }
}
