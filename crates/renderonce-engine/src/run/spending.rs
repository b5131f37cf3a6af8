//! Holding a run's real charges to `--max-usd`.

use renderonce_sume::Usd;

#[derive(Debug, Default)]
pub(super) struct Spending {
    cap: Option<Usd>,
    /// A run that does not wait never sees a charge, so estimates and reservations must do.
    sees_charges: bool,
    /// The cost of this run's renders that have ended.
    settled: Usd,
    tariffs: Vec<Tariff>,
}

/// The renders with one set of price-bearing settings.
#[derive(Debug)]
struct Tariff {
    settings: String,
    /// The most that one has been estimated at, reserved at or charged.
    price: Usd,
    /// One has been charged, so `price` is more than a guess.
    is_proven: bool,
    unsettled: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TariffId(usize);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Go,
    /// Until more of what is under way has its charge.
    Wait,
    Stop,
}

impl Spending {
    pub(super) fn new(cap: Option<Usd>, sees_charges: bool) -> Self {
        Self {
            cap,
            sees_charges,
            ..Self::default()
        }
    }

    /// `None` without a cap, when nothing needs counting.
    pub(super) fn tariff(
        &mut self,
        price: impl FnOnce() -> Option<(String, Usd)>,
    ) -> Option<TariffId> {
        let (settings, price) = self.cap.and_then(|_| price())?;
        let known = self
            .tariffs
            .iter()
            .position(|tariff| tariff.settings == settings);
        Some(TariffId(known.unwrap_or_else(|| {
            self.tariffs.push(Tariff {
                settings,
                price,
                is_proven: !self.sees_charges,
                unsettled: 0,
            });
            self.tariffs.len() - 1
        })))
    }

    /// Whether so many more renders may be claimed. A wrong estimate costs
    /// one submission, since the second waits for the first real charge.
    pub(super) fn verdict(&self, TariffId(id): TariffId, renders: usize) -> Verdict {
        let tariff = &self.tariffs[id];
        let under_way: Usd = self
            .tariffs
            .iter()
            .map(|tariff| tariff.price.times(tariff.unsettled))
            .sum();
        let fits = |amount: Usd| {
            self.cap
                .is_none_or(|cap| amount + tariff.price.times(renders) <= cap)
        };
        if !fits(self.settled) {
            Verdict::Stop
        } else if !fits(self.settled + under_way) || (!tariff.is_proven && tariff.unsettled > 0) {
            Verdict::Wait
        } else {
            Verdict::Go
        }
    }

    pub(super) fn claim(&mut self, TariffId(id): TariffId, renders: usize) {
        self.tariffs[id].unsettled += renders;
    }

    pub(super) fn reserve(&mut self, TariffId(id): TariffId, price: Usd) {
        self.tariffs[id].price = self.tariffs[id].price.max(price);
    }

    /// So many renders have ended, each at `cost`. One that is unknown counts at the full price.
    pub(super) fn settle(&mut self, TariffId(id): TariffId, renders: usize, cost: Option<Usd>) {
        let tariff = &mut self.tariffs[id];
        let cost = cost.unwrap_or(tariff.price);
        tariff.unsettled -= renders;
        if cost > Usd::ZERO && renders > 0 {
            tariff.price = tariff.price.max(cost);
            tariff.is_proven = true;
        }
        self.settled += cost.times(renders);
    }

    pub(super) fn settled(&self) -> Usd {
        self.settled
    }
}
