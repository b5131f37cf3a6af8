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
use crate::runner::{Event, Observer, Order, RunOptions, RunOutcome, Runner};
use crate::service::target;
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
    let (
        history,
        Session {
            ledger, mut api, ..
        },
    ) = (&look.history, session);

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
    let mut prepared = prepare(campaign, &standing, ledger, Some(&mut api), replay, &filter)?;
    api.check_bounds()?;
    let spending = caps::spending(&mut prepared, options, saved, history, look.charged, ledger)?;
    let checked = (prepared.plan.check(options.skip_invalid))
        .and_then(|()| caps::check_count(&prepared, options))
        .and_then(|()| spending.check(&prepared.plan));

    let PreparedPlan {
        mut plan, purchase, ..
    } = prepared;
    plan.notes.extend(look.notes);
    plan.warnings.extend(look.warnings);
    if spending.is_capped() {
        plan.note_unproven_price();
    } else if saved.is_some() && plan.spends() {
        plan.warnings
            .push("the saved plan has no price, so its list of takes is the only bound".into());
    }
    if let Some(price) = plan
        .estimate_usd
        .filter(|&price| price > Usd::ZERO && checked.is_ok())
    {
        // Only a warning: the estimate may be high, and running out costs nothing.
        let short = target::balance(&mut api).filter(|&balance| balance < price);
        plan.warnings.extend(short.map(|balance| {
            format!("the balance of ${balance} will not cover the estimate of ${price}: the run stops where it runs out")
        }));
    }
    observer.event(Event::Planned(&plan));
    checked?;
    let route =
        (!purchase.work.chunks.is_empty()).then(|| target::route(&campaign.target, &mut api));
    api.check_bounds()?;
    let route = route.transpose()?.unwrap_or_default();
    if plan.spends() && !observer.confirm(&plan) {
        return Err(Error::new(
            ErrorKind::Input,
            "declined",
            "the plan was not confirmed",
        ));
    }

    if options.start_over {
        receipts.set_aside_missing(ledger)?;
    }
    let receipts = receipts.complete(&scope, &sender.origin, &history.snapshot)?;
    decisions::complete(campaign, history, calendar_ms)?;
    let planned = purchase.work.chunks.iter().flat_map(|chunk| &chunk.entries);
    ledger.apply(
        &scope,
        &aliases::changes(&standing, planned.map(|entry| entry.row)),
    )?;
    let order = Order {
        purchase,
        route,
        sender,
        receipts,
    };
    let runner = Runner::to_carry_out(
        campaign, &standing, order, spending, ledger, &mut api, observer,
    )?;
    let mut outcome = runner.run();
    outcome.charged += look.charged;
    Ok((outcome, plan))
}
