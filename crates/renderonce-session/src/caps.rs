//! Gathering from the ledger what counts against a run's caps.

use std::time::{Duration, SystemTime};

use hashbrown::HashSet;
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_ledger::model::{Change, Limit, SharedBudget, State};
use renderonce_ledger::{Ledger, Unsettled};
use renderonce_sume::Usd;

use renderonce_run::plan::Resend;
use renderonce_run::plan::price::{Estimates, Prices};
use renderonce_run::plan::saved::SavedPlan;
use renderonce_run::report::{Budget, Plan, SharedUse};
use renderonce_run::runner::RunOptions;
use renderonce_run::runner::spending::{Cap, CapKind, Spending};
use renderonce_run::standing::History;

/// What the ledger has against a campaign's budget.
pub struct BudgetUse {
    pub report: Budget,
    /// What a run of this target cannot change: the charges, and what other targets have under way.
    fixed: Usd,
    limit: Limit,
    /// The name of a submission to another target whose price is unproven.
    unproven: Option<String>,
}

/// A campaign's budget, as the ledger is to keep it at this time.
pub(crate) fn limit(campaign: &Campaign, calendar_ms: u64) -> Option<Limit> {
    let budget = campaign.budget.as_ref()?;
    Some(Limit {
        usd: budget.usd,
        since_ms: start_of_period_ms(budget.is_monthly, calendar_ms),
        shared: budget.shared.clone(),
    })
}

/// Tells the ledger which budget the campaign shares, so that the others count its spending.
pub(crate) fn share(campaign: &Campaign, ledger: &mut Ledger, calendar_ms: u64) -> Result<()> {
    let mut stored = ledger.shared_budgets()?.into_iter();
    let stored = stored
        .find(|it| it.0 == campaign.name)
        .map(|it| SharedBudget {
            at_ms: calendar_ms,
            ..it.1
        });
    let own = campaign.budget.as_ref().and_then(|it| {
        Some(SharedBudget {
            name: it.shared.clone()?,
            usd_micros: it.usd.micros(),
            is_monthly: it.is_monthly,
            at_ms: calendar_ms,
        })
    });
    match own == stored {
        true => Ok(()),
        false => ledger.apply(&campaign.scope(), &[Change::Share(own)]),
    }
}

/// Each budget that campaigns of the ledger share, with the amount that was named last.
pub fn shared_budgets(ledger: &mut Ledger, calendar_ms: u64) -> Result<Vec<SharedUse>> {
    let mut named = ledger.shared_budgets()?;
    named.sort_by(|one, other| one.1.name.cmp(&other.1.name));
    let mut budgets = Vec::new();
    for sharing in named.chunk_by(|one, other| one.1.name == other.1.name) {
        let (campaign, budget) = sharing
            .iter()
            .max_by_key(|it| it.1.at_ms)
            .unwrap_or(&sharing[0]);
        let (since_ms, mut committed) = (
            start_of_period_ms(budget.is_monthly, calendar_ms),
            Usd::ZERO,
        );
        for scope in ledger.budget_scopes(campaign, Some(&budget.name))? {
            let (proofs, unsettled) = (ledger.proofs(&scope)?, ledger.unsettled(&scope)?);
            let under_way = unsettled.iter().filter(|it| it.is_in_period(since_ms));
            committed += ledger.spent(&scope, since_ms)?.captured
                + under_way.map(|it| it.amount(&proofs)).sum();
        }
        budgets.push(SharedUse {
            name: budget.name.clone(),
            campaigns: sharing.iter().map(|it| it.0.clone()).collect(),
            budget: report(
                Usd::from_micros(budget.usd_micros),
                budget.is_monthly,
                committed,
            ),
        });
    }
    Ok(budgets)
}

fn report(usd: Usd, is_monthly: bool, committed_usd: Usd) -> Budget {
    let mut budget = Budget::default();
    (budget.usd, budget.per) = (usd, is_monthly.then_some("month"));
    (budget.committed_usd, budget.left_usd) = (committed_usd, usd.less(committed_usd));
    budget
}

/// `resends` are left out, as the plan counts them.
pub fn budget(
    campaign: &Campaign,
    ledger: &mut Ledger,
    calendar_ms: u64,
    resends: &[Resend],
) -> Result<Option<BudgetUse>> {
    let Some(limit) = limit(campaign, calendar_ms) else {
        return Ok(None);
    };
    let since_ms = limit.since_ms;
    let (mut fixed, mut own_under_way, mut unproven) = (Usd::ZERO, Usd::ZERO, None);
    let own = campaign.scope();
    for scope in &ledger.budget_scopes(&own.campaign, limit.shared.as_deref())? {
        fixed += ledger.spent(scope, since_ms)?.captured;
        let mut prices = Prices::proven(ledger.proofs(scope)?);
        if let Some(price) = campaign.price.filter(|_| *scope == own) {
            prices.estimates = Estimates::Flat(price);
        }
        let unsettled = ledger.unsettled(scope)?;
        for left in unsettled.iter().filter(|it| it.is_in_period(since_ms)) {
            let key = &left.submission.key;
            let quote = left.submission.quote.unwrap_or_else(|| prices.dearest());
            let renders = (left.pending + left.uncharged) as usize;
            let amount = prices.at_least(quote).times(renders);
            if *scope != own {
                fixed += amount;
                // Another campaign may be running now, so the ledger has the run wait for that one.
                let is_out = left.is_open()
                    && !left.submission.is_queued()
                    && scope.campaign == own.campaign;
                if is_out && !prices.is_proven(quote.settings) {
                    unproven = Some(format!("{key} on {}", scope.target));
                }
            } else if resends.iter().all(|it| it.submission.key != *key) {
                own_under_way += amount;
            }
        }
    }
    Ok(Some(BudgetUse {
        report: report(limit.usd, since_ms > 0, fixed + own_under_way),
        fixed,
        limit,
        unproven,
    }))
}

fn start_of_period_ms(is_monthly: bool, calendar_ms: u64) -> u64 {
    if is_monthly {
        start_of_month_ms(calendar_ms)
    } else {
        0
    }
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
    let (limit, unproven) = budget.map_or((None, None), |it| (Some(it.limit), it.unproven));
    let since_ms = limit.as_ref().map_or(0, |it| it.since_ms);

    let mut left = Vec::new();
    if !caps.is_empty() {
        // A doubt that goes again is counted when it gets its permit.
        let resends: HashSet<_> = resends.iter().map(|it| &it.submission.key).collect();
        left = ledger.unsettled(&history.scope)?;
        left.retain(|it| it.is_in_period(since_ms) && !resends.contains(&it.submission.key));
        // The run will not hear how a single render ends that it does not follow. The ledger counts those.
        let is_followed = |key: &str| {
            history
                .find(key)
                .is_some_and(|it| it.1.state != State::Claimed)
        };
        left.retain(|it| !it.submission.is_single || is_followed(it.submission.key.as_str()));
    }
    let with_plan = |it: Unsettled| (in_plan.contains(it.submission.key.as_str()), it);
    let left = left.into_iter().map(with_plan);
    Ok(Spending::new(caps, prices, left, unproven).under(limit))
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
