//! The totals at the top of the page, which a decision changes without a pass over the rows.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use renderonce_base::{Result, Scope};
use renderonce_campaign::Campaign;
use renderonce_catalog::{Catalog, Row};
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_run::plan::price::{Estimates, Prices};
use renderonce_run::report::RowStatus;
use renderonce_run::service::target::settings;
use renderonce_sume::Usd;
use serde::Serialize;

use crate::index::{Entry, Index};

/// How many rows each filter has. One that has none is left out.
type Counts = BTreeMap<&'static str, usize>;

#[derive(Serialize)]
pub(crate) struct Totals {
    counts: Counts,
    /// The same for each combination of the matrix.
    combinations: Vec<Counts>,
    spent: Usd,
    costs_unknown: u64,
    /// The new takes that have been asked for, and not yet sent.
    asked: usize,
    /// Their price in millionths of a dollar, if all are known.
    asked_micros: Option<u64>,
    /// How many rows ask for each of those items.
    #[serde(skip)]
    askers: HashMap<Fingerprint, usize>,
    /// How many of them have each price.
    #[serde(skip)]
    prices: BTreeMap<Option<u64>, usize>,
}

impl Totals {
    pub(crate) fn read(
        campaign: &Campaign,
        catalog: &Catalog,
        index: &Index,
        pricing: &Pricing,
        ledger: &mut Ledger,
    ) -> Result<Self> {
        let spent = ledger.spent(&campaign.scope(), 0)?;
        let has_matrix = !catalog.matrix().names().is_empty();
        let mut totals = Self {
            counts: Counts::new(),
            combinations: vec![
                Counts::new();
                if has_matrix {
                    catalog.matrix().combinations().len()
                } else {
                    0
                }
            ],
            spent: spent.captured,
            costs_unknown: spent.unknown,
            asked: 0,
            asked_micros: Some(0),
            askers: HashMap::new(),
            prices: BTreeMap::new(),
        };
        for &at in &index.order {
            let row = catalog.row(at.get());
            totals.count(1, row, index.of(at), || pricing.micros(campaign, row));
        }
        Ok(totals)
    }

    /// Adds a row as `entry` has it, or with a `step` of -1 takes it out.
    pub(crate) fn count(
        &mut self,
        step: isize,
        row: Row<'_>,
        entry: &Entry,
        price: impl Fn() -> Option<u64>,
    ) {
        for name in entry.filters() {
            add(&mut self.counts, name, step);
            if let Some(counts) = self.combinations.get_mut(row.combination().index()) {
                add(counts, name, step);
            }
        }
        if entry.status == RowStatus::Again {
            let askers = self.askers.entry(*row.fingerprint()).or_default();
            let before = std::mem::replace(askers, askers.saturating_add_signed(step));
            if before == 0 || *askers == 0 {
                add(&mut self.prices, price(), step);
                self.asked = self.prices.values().sum();
                self.asked_micros = self
                    .prices
                    .iter()
                    .map(|(price, &count)| price.map(|it| it.saturating_mul(count as u64)))
                    .sum();
            }
        }
    }
}

fn add<K: Ord + Copy>(counts: &mut BTreeMap<K, usize>, key: K, step: isize) {
    match counts.get(&key).unwrap_or(&0).saturating_add_signed(step) {
        0 => counts.remove(&key),
        count => counts.insert(key, count),
    };
}

/// What another take is likely to cost, as far as that is known without asking the service.
pub(crate) struct Pricing(Prices);

impl Pricing {
    pub(crate) fn read(campaign: &Campaign, scope: &Scope, ledger: &mut Ledger) -> Result<Self> {
        let mut prices = Prices::proven(ledger.proofs(scope)?);
        let estimate = match campaign.price {
            // A ledger of format 1 has charges, but no proven prices.
            None if prices.proofs.is_empty() => ledger.last_charge(scope)?.map(|it| it.1),
            price => price,
        };
        if let Some(price) = estimate {
            prices.estimates = Estimates::Flat(price);
        }
        Ok(Self(prices))
    }

    pub(crate) fn micros(&self, campaign: &Campaign, row: Row<'_>) -> Option<u64> {
        self.0
            .of(settings(&campaign.target, row.item()))
            .map(Usd::micros)
    }
}
