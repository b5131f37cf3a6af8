//! A run under the lock: the free looks, the plan and its checks, consent, and then the runner.

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_ledger::model::Change;
use renderonce_sume::Usd;

use crate::look::look_before_paying;
use crate::prepare::{PlanFilter, PreparedPlan, prepare, read_owed_photos};
use crate::{Session, caps, idle};
use renderonce_run::decide::reworded;
use renderonce_run::items::Items;
use renderonce_run::plan::Purchase;
use renderonce_run::plan::saved::SavedPlan;
use renderonce_run::project::files_of;
use renderonce_run::report::Plan;
use renderonce_run::runner::spending::Spending;
use renderonce_run::runner::{Event, Observer, Outlet, Role, RunOptions, RunOutcome, Runner};
use renderonce_run::service::{Api, target};

use renderonce_run::standing::{History, Standing, aliases};

/// What came of a run.
pub struct CarriedOut {
    pub outcome: RunOutcome,
    pub plan: Plan,
    /// The history, if there was nothing to do and nothing has changed since the last run.
    pub idle: Option<History>,
}

pub fn carry_out(
    mut session: Session<'_>,
    items: &mut Items,
    options: &RunOptions,
    saved: Option<&SavedPlan>,
    observer: &mut dyn Observer,
) -> Result<CarriedOut> {
    let (campaign, sender, scope) = (session.campaign, session.sender, session.campaign.scope());

    session.ledger.check_origin(&sender.origin)?;
    session
        .ledger
        .apply(&scope, &[Change::Withdraw, Change::Recount])?;
    wait_for_senders(&mut session)?;
    saved.inspect(|saved| saved.tell(&mut items.photos));
    session.ledger.watch_for_rivals(&scope)?;
    let look = look_before_paying(&mut session, items, options)?;
    if items.photos.is_empty() {
        session.ledger.ignore_rivals();
    }
    let replay = session.replay();
    let Session {
        ledger, mut api, ..
    } = session;

    let history = &look.history;
    // So a run that was stopped and is repeated buys no more than it would have.
    let mut selection = options.selection.clone();
    selection.limit = selection.limit.map(|it| it.saturating_sub(look.ended));
    let filter = PlanFilter {
        selection: &selection,
        saved,
        held_back: &look.held_back,
    };
    read_owed_photos(campaign, items, history, ledger, &filter, &mut || {
        api.check_bounds()
    })?;
    let standing = Standing::new(&items.catalog, history);
    let PreparedPlan {
        mut plan,
        mut purchase,
        prices,
        budget,
    } = prepare(
        campaign,
        (items, &standing),
        ledger,
        Some(&mut api),
        replay,
        &filter,
    )?;
    let has_consent = options.replace || saved.is_some();
    if !has_consent && observer.asks_a_person() {
        plan.warn_if_large_change();
    }
    let refusal = plan
        .large_change
        .clone()
        .filter(|_| !has_consent && !observer.asks_a_person());
    if refusal.is_some() {
        // It only collects what is under way.
        purchase = Purchase::default();
    }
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
    match refusal {
        Some(_) => observer.event(Event::Planned(&plan)),
        None => show_and_check(&mut plan, &spending, options, &mut api, observer)?,
    }
    let spends = plan.spends() && refusal.is_none();
    let has_chunks = !purchase.work.chunks.is_empty();
    let route = has_chunks.then(|| target::route(&campaign.target, &mut api));
    api.check_bounds()?;
    let route = route.transpose()?.unwrap_or_default();
    if spends && !observer.confirm(&plan) {
        let message = "the plan was not confirmed";
        return Err(Error::new(ErrorKind::Input, "declined", message));
    }

    files_of(campaign).set_aside(&look.unusable)?;
    ledger.share_decisions(history)?;
    caps::share(campaign, ledger, replay.calendar_ms)?;
    ledger.apply(
        &scope,
        reworded::remember(campaign, history, replay.calendar_ms).as_slice(),
    )?;
    let planned = || {
        purchase
            .work
            .chunks
            .iter()
            .flat_map(|chunk| &chunk.entries)
            .map(|it| it.row)
    };
    ledger.apply(
        &scope,
        &items
            .photos
            .changes(history, planned().map(|row| row.get())),
    )?;
    if spends {
        ledger.check_whole()?;
        ledger.check_receipts_can_be_written()?;
        check_results_can_be_written(campaign)?;
    } else if refusal.is_none() && idle::is_as_left(campaign, &standing, ledger)? {
        observer.event(Event::Started);
        drop(standing);
        return Ok(CarriedOut {
            outcome: RunOutcome::default(),
            plan,
            idle: Some(look.history),
        });
    }
    ledger.apply(&scope, &aliases::changes(&standing, planned()))?;
    let order = (
        purchase,
        Outlet {
            route,
            sender,
            role: Role::Run,
        },
    );
    let runner = Runner::to_carry_out(
        campaign, &standing, order, spending, ledger, &mut api, observer,
    )?;
    let mut outcome = runner.run();
    outcome.charged += look.charged;
    outcome.error = refusal.or(outcome.error);
    Ok(CarriedOut {
        outcome,
        plan,
        idle: None,
    })
}

/// Nothing is bought whose results would have nowhere to go.
fn check_results_can_be_written(campaign: &Campaign) -> Result<()> {
    let folder = campaign.results_path();
    fs_err::create_dir_all(&folder).map_err(Error::file)?;
    tempfile::NamedTempFile::new_in(&folder)
        .map(drop)
        .map_err(Error::file)
}

/// A single render's send is left to its caller, unless that has died. So this waits, for a few
/// seconds at most, until each that is under way now is answered, or its lease renewed or lapsed.
fn wait_for_senders(session: &mut Session<'_>) -> Result<()> {
    let scope = session.campaign.scope();
    let mut awaited = session.ledger.unanswered(&scope)?;
    loop {
        let replay = session.replay();
        awaited.retain(|it| replay.is_being_sent(it));
        if awaited.is_empty() {
            return Ok(());
        }
        session.api.pause(std::time::Duration::from_millis(50))?;
        let unanswered = session.ledger.unanswered(&scope)?;
        awaited.retain(|it| unanswered.contains(it));
    }
}

/// Shows the plan, and then fails if a run may not carry it out.
fn show_and_check(
    plan: &mut Plan,
    spending: &Spending,
    options: &RunOptions,
    api: &mut Api<'_>,
    observer: &mut dyn Observer,
) -> Result<()> {
    // Neither a saved plan nor a run that only finishes can buy an invalid row.
    let skips_invalid =
        options.skip_invalid || options.plan.is_some() || options.selection.limit == Some(0);
    let checked = (plan.check(skips_invalid))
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
