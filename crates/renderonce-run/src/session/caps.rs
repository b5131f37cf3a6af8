//! Gathering from the ledger what counts against a run's caps.

use std::time::{Duration, SystemTime};

use hashbrown::HashSet;
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_ledger::{Ledger, Unsettled};
use renderonce_sume::Usd;

use crate::plan::Resend;
use crate::plan::price::{Estimates, Prices};
use crate::plan::saved::SavedPlan;
use crate::report::{Budget, Plan};
use crate::runner::RunOptions;
use crate::runner::spending::{Cap, CapKind, Spending};
use crate::standing::History;

/// What the ledger has under a campaign's name, against its budget.
pub struct BudgetUse {
    pub report: Budget,
    /// What a run of this target cannot change: the charges, and what other targets have under way.
    fixed: Usd,
    since_ms: u64,
    /// The name of a submission to another target whose price is unproven.
    unproven: Option<String>,
}

/// `resends` are left out, as the plan counts them.
pub fn budget(
    campaign: &Campaign,
    ledger: &mut Ledger,
    calendar_ms: u64,
    resends: &[Resend],
) -> Result<Option<BudgetUse>> {
    let Some(budget) = campaign.budget else {
        return Ok(None);
    };
    let since_ms = if budget.is_monthly {
        start_of_month_ms(calendar_ms)
    } else {
        0
    };
    let (mut fixed, mut own_under_way, mut unproven) = (Usd::ZERO, Usd::ZERO, None);
    let (own, scopes) = (campaign.scope(), ledger.scopes()?);
    for (scope, _) in scopes.iter().filter(|it| it.0.campaign == own.campaign) {
        fixed += ledger.spent(scope, since_ms)?.captured;
        let mut prices = Prices::proven(ledger.proofs(scope)?);
        if let Some(price) = campaign.price.filter(|_| *scope == own) {
            prices.estimates = Estimates::Flat(price);
        }
        let unsettled = ledger.unsettled(scope)?;
        for left in unsettled.iter().filter(|it| is_in_period(it, since_ms)) {
            let key = &left.submission.key;
            let quote = left.submission.quote.unwrap_or_else(|| prices.dearest());
            let renders = (left.pending + left.uncharged) as usize;
            let amount = prices.at_least(quote).times(renders);
            if *scope != own {
                fixed += amount;
                if left.is_open() && !prices.is_proven(quote.settings) {
                    unproven = Some(format!("{key} on {}", scope.target));
                }
            } else if resends.iter().all(|it| it.submission.key != *key) {
                own_under_way += amount;
            }
        }
    }
    let committed_usd = fixed + own_under_way;
    let per = budget.is_monthly.then_some("month");
    let report = Budget {
        usd: budget.usd,
        per,
        committed_usd,
        left_usd: budget.usd.less(committed_usd),
    };
    Ok(Some(BudgetUse {
        report,
        fixed,
        since_ms,
        unproven,
    }))
}

/// What is under way counts whenever it was sent.
fn is_in_period(left: &Unsettled, since_ms: u64) -> bool {
    left.is_open() || left.submission.claimed_ms.unwrap_or(0) >= since_ms
}

fn start_of_month_ms(calendar_ms: u64) -> u64 {
    let now =
        humantime::format_rfc3339(SystemTime::UNIX_EPOCH + Duration::from_millis(calendar_ms));
    let start = humantime::parse_rfc3339(&format!("{:.7}-01T00:00:00Z", now.to_string())).ok();
    let elapsed = start.and_then(|start| start.duration_since(SystemTime::UNIX_EPOCH).ok());
    elapsed.map_or(0, |elapsed| elapsed.as_millis() as u64)
}

/// The door for a run's money, which knows of what earlier runs have left. `charged` is what this
/// run has found them charged for already.
pub(crate) fn spending(
    budget: Option<BudgetUse>,
    (prices, resends): (Prices, &[Resend]),
    options: &RunOptions,
    saved: Option<&SavedPlan>,
    history: &History,
    charged: Usd,
    ledger: &mut Ledger,
) -> Result<Spending> {
    let cap = |kind, usd, spent| Cap {
        kind,
        usd,
        spent,
        inherited: Usd::ZERO,
    };
    let submissions = history.snapshot.indexed_submissions();
    let in_plan = submissions
        .filter(|(index, _)| saved.is_some_and(|saved| saved.holds(&history.snapshot, *index)));
    let in_plan: HashSet<&str> = in_plan.map(|(_, it)| it.key.as_str()).collect();
    let mut spent_on_plan = Usd::ZERO;
    if !in_plan.is_empty() {
        ledger.endings(&history.scope, |key, ending| {
            if in_plan.contains(key) {
                spent_on_plan += ending.cost.unwrap_or_default();
            }
        })?;
    }
    let own = match (saved, options.max_usd) {
        (Some(_), Some(usd)) => Some(cap(CapKind::PlanCap, usd, spent_on_plan)),
        (Some(saved), None) => saved
            .price
            .map(|usd| cap(CapKind::PlanPrice, usd, spent_on_plan)),
        (None, usd) => usd.map(|usd| cap(CapKind::Run, usd, charged)),
    };
    let of_budget = |it: &BudgetUse| cap(CapKind::Budget, it.report.usd, it.fixed);
    let caps = Vec::from_iter(own.into_iter().chain(budget.iter().map(of_budget)));
    let (since_ms, unproven) = budget.map_or((0, None), |it| (it.since_ms, it.unproven));

    let mut left = Vec::new();
    if !caps.is_empty() {
        // A doubt that goes again is counted when it gets its permit.
        let resends: HashSet<_> = resends.iter().map(|it| &it.submission.key).collect();
        left = ledger.unsettled(&history.scope)?;
        left.retain(|it| is_in_period(it, since_ms) && !resends.contains(&it.submission.key));
    }
    let with_plan = |it: Unsettled| (in_plan.contains(it.submission.key.as_str()), it);
    let left = left.into_iter().map(with_plan);
    Ok(Spending::new(caps, prices, left, unproven))
}

pub(crate) fn check_count(plan: &Plan, options: &RunOptions) -> Result<()> {
    let renders = plan.renders + plan.replays;
    let Some(cap) = options.max_renders.filter(|&cap| renders > cap) else {
        return Ok(());
    };
    let message = format!("the plan has {renders} renders, which is more than the cap of {cap}");
    let error = Error::new(ErrorKind::Funds, "over_cap", message).with_hint("raise the cap");
    Err(error.offering([Action::SendPart]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_month_starts_at_midnight_in_utc() {
        // 2028-02-29T23:59:59.999Z, and the moment after it.
        assert_eq!(
            super::start_of_month_ms(1_835_481_599_999),
            1_832_976_000_000
        );
        assert_eq!(
            super::start_of_month_ms(1_835_481_600_000),
            1_835_481_600_000
        );
    }
}
