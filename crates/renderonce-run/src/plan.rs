//! What a run would pay for: a pure function of the campaign, the standing, prices and a selection.

pub mod chunks;
mod groups;
pub mod keys;
pub mod price;
mod remarks;
pub mod replacements;
pub mod sample;
pub mod saved;
pub mod titles;

use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_campaign::Campaign;
use renderonce_ledger::model::{NewTake, Payload, Settings, Submission};

use renderonce_photos::Findings;

use self::chunks::Work;
use self::keys::Chunk;
use self::price::Prices;
use crate::report::{Budget, ChangedRow, Doubt, InvalidRow, Plan, Planned};
use crate::standing::Standing;

/// Which of the owed items to send. The default is all of them.
///
/// With any member set, items travel as in `on_edit = "render-row"`, so
/// that no more is paid for than was asked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Only the first so many, in the order of their ids.
    pub limit: Option<usize>,
    /// Only those of the rows with these ids.
    pub only: Vec<String>,
    /// Only those of so many products, which are the same ones each time, done or not.
    pub sample: Option<usize>,
    /// The column over whose values the sample is spread.
    pub sample_by: Option<String>,
}

/// A submission in doubt that goes again, as it was stored.
pub struct Resend {
    pub submission: Submission,
    pub payload: Payload,
    pub takes: Vec<NewTake>,
    /// The positions of the items that ended before the service lost it.
    pub ended: Vec<u32>,
    pub settings: Settings,
}

impl Resend {
    /// Its settings and its count of items.
    pub(crate) fn lot(&self) -> (Settings, usize) {
        (self.settings, self.submission.items as usize)
    }
}

/// All that a run would send, in the order that it goes.
#[derive(Default)]
pub struct Purchase {
    pub resends: Vec<Resend>,
    pub work: Work,
}

impl Purchase {
    /// The settings and the count of items of each submission.
    pub fn lots(&self) -> impl Iterator<Item = (Settings, usize)> + Clone {
        let resends = self.resends.iter().map(Resend::lot);
        resends.chain(
            self.work
                .chunks
                .iter()
                .map(|it| (it.settings, it.entries.len())),
        )
    }
}

/// What a plan tells that has been read from the ledger.
pub struct Background {
    pub doubts: Vec<Doubt>,
    pub changes: Vec<ChangedRow>,
    /// Every scope of the ledger, with its count of accepted items.
    pub scopes: Vec<(Scope, u64)>,
    pub budget: Option<Budget>,
    pub photos: Findings,
}

pub fn describe(
    campaign: &Campaign,
    standing: &Standing<'_>,
    purchase: &Purchase,
    prices: &Prices,
    background: Background,
) -> Plan {
    let (catalog, scope, work) = (standing.catalog, campaign.scope(), &purchase.work);
    let planned = |chunk: &Chunk| Planned {
        key: chunk.key.to_string(),
        items: chunk.entries.len(),
        first_id: chunk.first(catalog).id().to_owned(),
        last_id: standing
            .row(chunk.entries[chunk.entries.len() - 1].row)
            .id()
            .to_owned(),
    };
    let invalid = catalog.invalid().iter().cloned().map(|row| InvalidRow {
        line: row.line,
        id: row.id,
        message: row.message,
    });
    let has_matrix = !catalog.matrix().names().is_empty();
    let notes = campaign.notes.iter().chain(catalog.notes()).cloned();
    let mut plan = Plan {
        campaign: scope.campaign,
        target: scope.target,
        sheet: catalog.sheet().map(str::to_owned),
        rows: standing.counts(),
        products: has_matrix.then(|| catalog.products()),
        combinations: has_matrix.then(|| catalog.matrix().combinations().len()),
        waiting: standing.first_waits(),
        renders: work.chunks.iter().map(|chunk| chunk.entries.len()).sum(),
        replays: purchase
            .resends
            .iter()
            .map(|it| it.submission.items as usize)
            .sum(),
        estimate_usd: prices.total(purchase.lots()),
        price_is_proven: purchase
            .lots()
            .all(|(settings, _)| prices.is_proven(settings)),
        budget: background.budget,
        removed: 0,
        replacements: 0,
        same_photo: 0,
        groups: groups::of(standing, work, prices, &background.changes),
        with_reasons: Vec::new(),
        large_change: None,
        left_out: None,
        submissions: work.chunks.iter().map(planned).collect(),
        doubts: background.doubts,
        conflicts: work.conflicts.iter().map(planned).collect(),
        invalid: invalid.collect(),
        changes: background.changes,
        warnings: campaign.unused_upstreams().collect(),
        notes: notes.chain(prices.remark(purchase.lots())).collect(),
        actions: Vec::new(),
        ledger_fault: None,
        is_sandbox: campaign.is_sandbox,
    };
    remarks::add(&mut plan, campaign, standing, work, &background.scopes);
    remarks::add_photos(&mut plan, standing, &background.photos);
    plan
}

impl Plan {
    /// Whether a run would go ahead: it does not with conflicts, nor with
    /// invalid rows unless they are to be skipped and some row is valid.
    pub fn check(&self, skip_invalid: bool) -> Result<()> {
        let are_all = self.invalid.len() == self.rows.total;
        if let Some(row) = self.invalid.first().filter(|_| are_all || !skip_invalid) {
            let message = match self.invalid.len() {
                1 => format!("the row on line {} is invalid: {}", row.line, row.message),
                count => format!(
                    "{}{count} rows are invalid, the first on line {}: {}",
                    if are_all { "all " } else { "" },
                    row.line,
                    row.message
                ),
            };
            return Err(Error::new(ErrorKind::Input, "invalid_rows", message)
                .with_hint("mend them, or leave them out with `where`")
                .offering((!are_all).then_some(Action::SkipInvalid)));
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
            let cure = "undo the edit, keep the old renders, or set on_edit = \"render-row\" to pay \
                for the edited rows alone";
            return Err(
                Error::new(ErrorKind::Refused, "idempotency_conflict", message)
                    .with_hint(cure)
                    .offering([Action::Keep]),
            );
        }
        Ok(())
    }

    /// Warns if the plan is a large change, for whoever reads it before consenting.
    pub fn warn_if_large_change(&mut self) {
        self.warnings
            .extend(self.large_change.iter().map(Error::to_string));
    }

    /// Warns if a run would refuse the plan for its budget.
    pub fn warn_if_over_budget(&mut self) {
        let Some(Budget { left_usd, .. }) = self.budget else {
            return;
        };
        match self.estimate_usd {
            Some(price) if price <= left_usd => {}
            Some(price) => {
                self.warnings.push(format!(
                    "the plan is estimated at ${price}, and ${left_usd} is left of the budget, so \
                     a run will refuse it"
                ));
                self.actions.push(Action::SendPart);
            }
            None => self.warnings.push(
                "the plan's price is unknown, so a run under the budget will refuse it".to_owned(),
            ),
        }
    }

    /// Says, for a run under a cap, how far the cap can be trusted.
    pub fn note_unproven_price(&mut self) {
        if self.spends() && !self.price_is_proven && !self.actions.contains(&Action::ProvePrice) {
            self.notes.push(
                "no real charge has proven this price yet. Under a cap, one submission goes alone \
                 until its charge is known, and that one can pass the cap"
                    .to_owned(),
            );
            self.actions.push(Action::ProvePrice);
        }
    }
}
