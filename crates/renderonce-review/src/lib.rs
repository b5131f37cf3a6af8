//! The review: what its page is told about a campaign, whether it is served or written to a file.
//! `review/page/types.d.ts` has the same shapes, as the page's script sees them.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is promised to stay.

#![allow(missing_docs)]

pub(crate) mod card;
pub mod index;
pub mod page;
mod paths;
pub(crate) mod search;
pub mod served;
pub mod server;
pub(crate) mod titles;

use std::collections::BTreeMap;
use std::path::Path;

use renderonce_base::{Result, Scope};
use renderonce_campaign::Campaign;
use renderonce_catalog::{Catalog, Row};
use renderonce_ledger::{Ledger, Location};
use renderonce_run::plan::price::{Estimates, Prices};
use renderonce_run::report::RowStatus;
use renderonce_run::service::target::settings;
use renderonce_run::standing::Standing;
use renderonce_sume::Usd;
use serde::Serialize;
use serde_json::Value;

use self::index::Index;

/// What stays the same until the campaign file is edited.
#[derive(Serialize)]
pub struct About {
    name: String,
    target: String,
    sandbox: bool,
    /// The campaign file. It and `ledger` are absolute, so a copied command works in any folder.
    campaign: String,
    /// The ledger's file, if one was named.
    ledger: Option<String>,
    /// The ledger is a database whose URL may hold a password, and so is not in the page.
    ledger_is_remote: bool,
    matrix: Vec<String>,
    /// Each combination's value for each name of `matrix`.
    combinations: Vec<Vec<String>>,
}

impl About {
    pub fn new(campaign: &Campaign, catalog: &Catalog, named: Option<&Location>) -> Self {
        let absolute = |path: &Path| {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            path.to_string_lossy().into_owned()
        };
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let combinations = catalog.matrix().combinations();
        Self {
            name: campaign.name.clone(),
            target: campaign.scope().target,
            sandbox: campaign.is_sandbox,
            campaign: absolute(&campaign.path),
            ledger: named.and_then(Location::path).map(absolute),
            ledger_is_remote: named.is_some_and(|it| it.path().is_none()),
            matrix: catalog.matrix().names().to_vec(),
            combinations: combinations
                .map(|it| it.values().map(|(_, value)| text(value)).collect())
                .collect(),
        }
    }
}

/// What a decision names a row's item by. It need only differ from the row's other items.
pub(crate) fn short_fingerprint(row: Row<'_>) -> String {
    format!("{:.12}", row.fingerprint())
}

/// The totals at the top of the page.
#[derive(Serialize)]
pub struct Totals {
    /// How many rows each filter has.
    counts: BTreeMap<&'static str, usize>,
    spent: Usd,
    costs_unknown: u64,
    /// The new takes that have been asked for, and not yet sent.
    asked: usize,
    /// Their price in millionths of a dollar, if all are known.
    asked_micros: Option<u64>,
}

impl Totals {
    pub fn read(
        standing: &Standing<'_>,
        index: &Index,
        pricing: &Pricing<'_>,
        ledger: &mut Ledger,
    ) -> Result<Self> {
        let spent = ledger.spent(&standing.history.scope, 0)?;
        let mut items = hashbrown::HashSet::new();
        let asked = standing.rows_that_are(RowStatus::Again);
        let asked: Vec<_> = asked
            .map(|row| standing.row(row))
            .filter(|row| items.insert(row.fingerprint()))
            .collect();
        Ok(Self {
            counts: index.counts(),
            spent: spent.captured,
            costs_unknown: spent.unknown,
            asked: asked.len(),
            asked_micros: asked.into_iter().map(|row| pricing.micros(row)).sum(),
        })
    }
}

/// What another take is likely to cost, as far as that is known without asking the service.
pub struct Pricing<'a> {
    campaign: &'a Campaign,
    prices: Prices,
}

impl<'a> Pricing<'a> {
    pub fn read(campaign: &'a Campaign, scope: &Scope, ledger: &mut Ledger) -> Result<Self> {
        let mut prices = Prices::proven(ledger.proofs(scope)?);
        let estimate = match campaign.price {
            // A ledger of format 1 has charges, but no proven prices.
            None if prices.proofs.is_empty() => ledger.last_charge(scope)?.map(|it| it.1),
            price => price,
        };
        if let Some(price) = estimate {
            prices.estimates = Estimates::Flat(price);
        }
        Ok(Self { campaign, prices })
    }

    pub(crate) fn micros(&self, row: Row<'_>) -> Option<u64> {
        let settings = settings(&self.campaign.target, row.item());
        self.prices.of(settings).map(Usd::micros)
    }
}
