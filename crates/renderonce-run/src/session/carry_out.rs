//! A run under the lock: the free looks, the plan and its checks, consent, and then the runner.

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::Catalog;
use renderonce_ledger::model::Change;
use renderonce_sume::Usd;

use super::look::look_before_paying;
use super::prepare::{PlanFilter, PreparedPlan, prepare};
use super::{Session, caps};
use crate::plan::saved::SavedPlan;
use crate::recovery::{decisions, receipts_of};
use crate::report::Plan;
use crate::runner::spending::Spending;
use crate::runner::{Event, Observer, Outlet, RunOptions, RunOutcome, Runner};
use crate::service::{Api, target};
use crate::standing::doubt::Replay;
use crate::standing::{Standing, aliases};

pub fn carry_out(
    mut session: Session<'_>,
    catalog: &Catalog,
    options: &RunOptions,
    saved: Option<&SavedPlan>,
    observer: &mut dyn Observer,
) -> Result<(RunOutcome, Plan)> {
    let (campaign, sender, scope) = (session.campaign, session.sender, session.campaign.scope());
    let receipts = receipts_of(campaign);
    session.ledger.check_origin(&sender.origin)?;
    session.ledger.apply(&scope, &[Change::Withdraw])?;
    if !options.start_over {
        receipts.check(session.ledger)?;
    }
    let look = look_before_paying(&mut session, catalog)?;
    let Session {
        ledger, mut api, ..
    } = session;

    let history = &look.history;
    let standing = Standing::new(catalog, history);
    let calendar_ms = api.service.calendar_ms();
    let replay = Replay {
        calendar_ms,
        window: campaign.replay_window,
        sender: Some(sender),
    };
    let filter = PlanFilter {
        selection: &options.selection,
        saved,
        held_back: &look.held_back,
    };
    let PreparedPlan {
        mut plan,
        purchase,
        prices,
        budget,
    } = prepare(campaign, &standing, ledger, Some(&mut api), replay, &filter)?;
    api.check_bounds()?;
    plan.notes.extend(look.notes);
    plan.warnings.extend(look.warnings);
    let planned = (prices, &purchase.resends[..]);
    let spending = caps::spending(
        budget,
        planned,
        options,
        saved,
        history,
        look.charged,
        ledger,
    )?;
    show_and_check(&mut plan, &spending, options, &mut api, observer)?;
    let has_chunks = !purchase.work.chunks.is_empty();
    let route = has_chunks.then(|| target::route(&campaign.target, &mut api));
    api.check_bounds()?;
    let route = route.transpose()?.unwrap_or_default();
    if plan.spends() && !observer.confirm(&plan) {
        let message = "the plan was not confirmed";
        return Err(Error::new(ErrorKind::Input, "declined", message));
    }

    if options.start_over {
        receipts.set_aside_missing(ledger)?;
    }
    let receipts = receipts.complete(&scope, &sender.origin, &history.snapshot)?;
    decisions::complete(campaign, history, calendar_ms)?;
    let planned = purchase.work.chunks.iter().flat_map(|chunk| &chunk.entries);
    let aliases = aliases::changes(&standing, planned.map(|entry| entry.row));
    ledger.apply(&scope, &aliases)?;
    let order = (
        purchase,
        Outlet {
            route,
            sender,
            receipts,
        },
    );
    let runner = Runner::to_carry_out(
        campaign, &standing, order, spending, ledger, &mut api, observer,
    )?;
    let mut outcome = runner.run();
    outcome.charged += look.charged;
    Ok((outcome, plan))
}

/// Shows the plan, and then fails if a run may not carry it out.
fn show_and_check(
    plan: &mut Plan,
    spending: &Spending,
    options: &RunOptions,
    api: &mut Api<'_>,
    observer: &mut dyn Observer,
) -> Result<()> {
    let checked = (plan.check(options.skip_invalid))
        .and_then(|()| caps::check_count(plan, options))
        .and_then(|()| spending.check(plan));
    if spending.is_capped() {
        plan.note_unproven_price();
    } else if plan.left_out.is_some() && plan.spends() {
        let warning = "the saved plan has no price, so its list of takes is the only bound";
        plan.warnings.push(warning.into());
    }
    let price = plan.estimate_usd.unwrap_or_default();
    if price > Usd::ZERO && checked.is_ok() {
        // Only a warning: the estimate may be high, and running out costs nothing.
        let short = target::balance(api).filter(|&balance| balance < price);
        plan.warnings.extend(short.map(|balance| {
            format!("the balance of ${balance} will not cover the estimate of ${price}: the run stops where it runs out")
        }));
    }
    observer.event(Event::Planned(plan));
    checked
}
