//! What a render is expected to cost: the higher of its estimate and its proven price.

use hashbrown::HashMap;
use renderonce_ledger::model::{Proof, Quote, Settings};
use renderonce_sume::Usd;

/// The prices that nobody has been charged yet.
#[derive(Clone)]
pub enum Estimates {
    /// The campaign's `price_usd`.
    Flat(Usd),
    /// Sume's own.
    BySettings(HashMap<Settings, Usd>),
    /// Why there are none.
    Unknown(String),
}

#[derive(Clone)]
pub struct Prices {
    pub estimates: Estimates,
    pub proofs: HashMap<Settings, Proof>,
}

impl Prices {
    /// Only what the ledger has proven.
    pub fn proven(proofs: Vec<Proof>) -> Self {
        Self {
            estimates: Estimates::Unknown("nothing is to be priced".into()),
            proofs: proofs.into_iter().map(|it| (it.settings, it)).collect(),
        }
    }

    pub fn is_proven(&self, settings: Settings) -> bool {
        self.proofs.contains_key(&settings)
    }

    fn estimate(&self, settings: Settings) -> Option<Usd> {
        match &self.estimates {
            Estimates::Flat(price) => Some(*price),
            Estimates::BySettings(prices) => prices.get(&settings).copied(),
            Estimates::Unknown(_) => None,
        }
    }

    pub fn of(&self, settings: Settings) -> Option<Usd> {
        let proven = self.proofs.get(&settings).map(|proof| proof.price);
        self.estimate(settings).max(proven)
    }

    /// What to count a render at that was quoted so.
    pub fn at_least(&self, quote: Quote) -> Usd {
        quote.price.max(self.of(quote.settings).unwrap_or_default())
    }

    /// The quote for a submission that has none, as its settings were not stored.
    pub fn dearest(&self) -> Quote {
        let estimate = match &self.estimates {
            Estimates::Flat(price) => Some(*price),
            Estimates::BySettings(prices) => prices.values().max().copied(),
            Estimates::Unknown(_) => None,
        };
        let proven = self.proofs.values().map(|proof| proof.price).max();
        let price = estimate.max(proven).unwrap_or_default();
        Quote {
            price,
            ..Quote::default()
        }
    }

    /// The price of so many renders of each of some settings, if all are known.
    pub fn total(&self, lots: impl Iterator<Item = (Settings, usize)>) -> Option<Usd> {
        lots.map(|(settings, count)| Some(self.of(settings)?.times(count)))
            .sum()
    }

    /// Why that total is unknown, or is not what the estimates say.
    pub(super) fn remark(
        &self,
        mut lots: impl Iterator<Item = (Settings, usize)>,
    ) -> Option<String> {
        lots.find_map(|(settings, _)| match (self.estimate(settings), self.of(settings), &self.estimates) {
            (None, None, Estimates::Unknown(cause)) => Some(format!(
                "the price is unknown: {cause}. `price_usd` under [target] gives one"
            )),
            (None, Some(price), _) => Some(format!("the price is the last real charge, ${price} a render")),
            (Some(estimate), Some(price), _) if price > estimate => Some(format!(
                "the last real charge was ${price} a render, so the plan counts that, and not the \
                 estimate of ${estimate}"
            )),
            _ => None,
        })
    }
}
