//! Holds the service's bill against a cap. A cap may be passed only by one submission of an unknown
//! price, or by what was sent before a run could know that a price had risen.

use std::ops::Range;

use renderonce_sandbox::Render;

use crate::shop::quality_of;

/// A send that the service billed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Purchase {
    /// The run that sent it.
    pub(crate) run: usize,
    /// Its lines of the bill.
    pub(crate) renders: Range<usize>,
    pub(crate) is_above_estimate: bool,
    /// The charges that its run knew of when it first sent it, by key.
    pub(crate) known_charges: Vec<(String, u64)>,
}

#[derive(Clone, Debug)]
pub(crate) enum CapKind {
    /// It counts the run's purchases, and what was still unsettled when the run began.
    Run { began_ms: u64 },
    /// It counts every purchase.
    Budget,
    /// It counts the purchases of the runs that carried out the plan.
    SavedPlan { runs: Vec<usize> },
}

/// A cap that one run was given.
#[derive(Clone, Debug)]
pub(crate) struct Cap {
    pub(crate) kind: CapKind,
    pub(crate) usd_micros: u64,
    pub(crate) run: usize,
    /// Work of runs before this one has been written off, so the ledger cannot count it all.
    pub(crate) first_run: usize,
}

/// What a run could know of a purchase's price.
#[derive(PartialEq)]
enum Price {
    Known,
    Risen,
    Unknown,
}

/// Panics if the run bought anything that its cap should have kept it from. `bill` is final, so
/// that refunds are known. Gives whether the run bought anything.
pub(crate) fn judge_cap(
    cap: &Cap,
    all_caps: &[Cap],
    purchases: &[Purchase],
    bill: &[Render],
) -> bool {
    if purchases.iter().all(|purchase| purchase.run != cap.run) {
        return false;
    }
    let (mut total, mut dearest_unknown) = (0, 0);
    for purchase in purchases
        .iter()
        .filter(|it| (cap.first_run..=cap.run).contains(&it.run))
    {
        let is_counted = |render: &&Render| match &cap.kind {
            _ if render.refunded => false,
            CapKind::Run { began_ms } => render.settled_ms.is_none_or(|ms| ms > *began_ms),
            CapKind::Budget => true,
            CapKind::SavedPlan { runs } => runs.contains(&purchase.run),
        };
        let renders = bill[purchase.renders.clone()].iter().filter(is_counted);
        let cost: u64 = renders.map(|render| render.usd_micros).sum();
        let was_capped = all_caps.iter().any(|cap| cap.run == purchase.run);
        match price(purchase, bill) {
            Price::Known => total += cost,
            Price::Unknown if was_capped => {
                total += cost;
                dearest_unknown = dearest_unknown.max(cost);
            }
            Price::Unknown | Price::Risen => {}
        }
    }
    assert!(
        total - dearest_unknown <= cap.usd_micros,
        "a cap was passed: {total} was billed, {dearest_unknown} of it at an unknown price, under {cap:?}"
    );
    true
}

fn price(purchase: &Purchase, bill: &[Render]) -> Price {
    let render = &bill[purchase.renders.start];
    let is_alike = |key: &String| {
        let charged = bill.iter().find(|other| other.key.as_ref() == Some(key));
        charged.is_some_and(|other| quality_of(&other.item) == quality_of(&render.item))
    };
    let alike = purchase
        .known_charges
        .iter()
        .filter(|(key, _)| is_alike(key));
    match alike.map(|(_, micros)| *micros).max() {
        _ if !purchase.is_above_estimate => Price::Known,
        Some(micros) if micros >= render.usd_micros => Price::Known,
        Some(_) => Price::Risen,
        None => Price::Unknown,
    }
}
