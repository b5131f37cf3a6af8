//! Gathering what a plan is made from: the ledger's doubts and prices, and Sume's estimates.

use hashbrown::{HashMap, HashSet};
use renderonce_base::Result;
use renderonce_campaign::{Campaign, Target};
use renderonce_catalog::Row;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Proof, RowIndex, State, TakeState};
use renderonce_photos::Purpose;
use renderonce_sume::{ReadFault, Usd};

use crate::caps::{self, BudgetUse};
use renderonce_run::items::{Check, Items};
use renderonce_run::plan::chunks::{self, Pick};
use renderonce_run::plan::price::{Estimates, Prices};
use renderonce_run::plan::saved::SavedPlan;
use renderonce_run::plan::{self, Background, Purchase, Resend, Selection, replacements, sample};
use renderonce_run::project::upstream;
use renderonce_run::report::{Plan, RowStatus};
use renderonce_run::service::{Api, target};
use renderonce_run::standing::doubt::Replay;
use renderonce_run::standing::{History, Standing, changes};

/// How many changed rows a plan explains. Each costs a read of a stored body.
const CHANGES_MAX: usize = 200;

/// More sets of settings than this means that some member that differs from row to row was taken
/// to bear on the price. Asking would use up the rate limit.
const ESTIMATES_MAX: usize = 100;

/// A plan, with all that a run needs to carry it out.
pub struct PreparedPlan {
    pub plan: Plan,
    pub purchase: Purchase,
    pub(crate) prices: Prices,
    pub(crate) budget: Option<BudgetUse>,
}

/// What narrows a plan.
pub struct PlanFilter<'a> {
    pub selection: &'a Selection,
    pub saved: Option<&'a SavedPlan>,
    /// Items whose last render may yet turn out to have files.
    pub held_back: &'a HashSet<Fingerprint>,
}

/// What the photos are read for, with this selection. A run that only finishes buys nothing.
pub fn purpose(selection: &Selection) -> Purpose {
    match selection.limit {
        Some(0) => Purpose::Standing,
        _ => Purpose::Paying,
    }
}

/// Reads the photos of the rows that a plan with this filter would pay for.
pub fn read_owed_photos(
    campaign: &Campaign,
    items: &mut Items,
    history: &History,
    ledger: &mut Ledger,
    filter: &PlanFilter<'_>,
    check: Check<'_>,
) -> Result<()> {
    while !items.photos.is_empty() {
        let (standing, saved) = (
            Standing::new(&items.catalog, history),
            filter.saved.map(SavedPlan::ids),
        );
        let selected = selected_rows(campaign, &standing, filter.selection)?;
        let is_wanted = |&row: &RowIndex| {
            standing.status(row).is_owed()
                && !filter.held_back.contains(standing.row(row).fingerprint())
                && selected.as_ref().is_none_or(|it| it.contains(&row))
                && saved
                    .as_ref()
                    .is_none_or(|it| it.contains(standing.row(row).id()))
        };
        let by_id = items.catalog.by_id().iter().copied().map(RowIndex);
        let owed: Vec<usize> = by_id.filter(is_wanted).map(|row| row.get()).collect();
        let limit = filter
            .selection
            .limit
            .filter(|_| saved.is_none())
            .unwrap_or(usize::MAX);
        let invalid = items.catalog.invalid().len();
        items.with_photos(history, ledger, check, |photos, scene| {
            photos.read_owed(scene, &owed, limit)
        })?;
        // Another product takes the place of an invalid one in a sample.
        if filter.selection.sample.is_none() || items.catalog.invalid().len() == invalid {
            break;
        }
    }
    Ok(())
}

/// `standing` is that of `items`.
pub fn prepare(
    campaign: &Campaign,
    (items, standing): (&Items, &Standing<'_>),
    ledger: &mut Ledger,
    api: Option<&mut Api<'_>>,
    replay: Replay<'_>,
    filter: &PlanFilter<'_>,
) -> Result<PreparedPlan> {
    let PlanFilter {
        selection,
        saved,
        held_back,
    } = *filter;
    let photos = items.photos.findings(&items.catalog);
    let unfit = photos
        .held_back
        .iter()
        .map(|it| items.catalog.row(it.0).fingerprint());
    let held_back: HashSet<Fingerprint> = held_back.iter().chain(unfit).copied().collect();
    let allows = |row: Row<'_>, take| {
        !held_back.contains(row.fingerprint()) && saved.is_none_or(|it| it.allows(row, take))
    };
    let resends = resends(campaign, standing, ledger, replay, saved)?;
    // So a run that was stopped and is repeated buys no more than it would have.
    let unfinished = selection
        .limit
        .map_or(0, |_| unfinished(standing, &resends));
    let pick = Pick {
        limit: selection
            .limit
            .map(|limit| limit.saturating_sub(unfinished)),
        rows: selected_rows(campaign, standing, selection)?,
        allows: (saved.is_some() || !held_back.is_empty()).then_some(&allows),
    };
    let purchase = Purchase {
        work: chunks::cut(campaign, standing, &pick)?,
        resends,
    };
    let mut prices = Prices::proven(proofs(campaign, ledger)?);
    let mut warnings = Vec::new();
    prices.estimates = match (
        estimates(campaign, standing, &purchase, api, &mut warnings),
        saved,
    ) {
        // The file's own price stands in where there is no estimate today.
        (
            Estimates::Unknown(_),
            Some(SavedPlan {
                price: Some(price),
                renders: renders @ 1..,
                ..
            }),
        ) => Estimates::Flat(Usd::from_micros(price.micros() / *renders as u64)),
        (estimates, _) => estimates,
    };

    let budget = caps::budget(campaign, ledger, replay.calendar_ms, &purchase.resends)?;
    let changed = standing.rows_that_are(RowStatus::Changed).take(CHANGES_MAX);
    // An earlier step in a shared ledger is not this campaign under an old name.
    let (mut scopes, earlier_steps) = (ledger.scopes()?, upstream::names(campaign));
    scopes.retain(|(it, _)| it.campaign == campaign.name || !earlier_steps.contains(&it.campaign));
    let background = Background {
        doubts: replay.doubts(standing.history),
        changes: changes::of_rows(&campaign.target, standing, &items.photos, ledger, changed)?,
        photos,
        scopes,
        budget: budget.as_ref().map(|it| it.report),
    };
    let mut plan = plan::describe(campaign, standing, &purchase, &prices, background);
    plan.warnings.append(&mut warnings);
    if unfinished > 0 && selection.limit > Some(0) {
        plan.notes.push(format!(
            "{unfinished} unfinished items of earlier runs count toward the limit"
        ));
    }
    plan.left_out = saved.map(|saved| saved.left_out(standing, &purchase));
    plan.with_reasons = items.changes_by_reasons().take(CHANGES_MAX).collect();
    replacements::count(&mut plan, campaign, standing, &purchase.work, ledger)?;
    if budget.is_some() {
        plan.note_unproven_price();
    }
    Ok(PreparedPlan {
        plan,
        purchase,
        prices,
        budget,
    })
}

/// How many items are running, or in doubts that go again.
fn unfinished(standing: &Standing<'_>, resends: &[Resend]) -> usize {
    let snapshot = &standing.history.snapshot;
    let running = snapshot.takes.iter().filter(|take| {
        take.state == TakeState::Pending && snapshot.submission(take).state == State::Accepted
    });
    running.count()
        + resends
            .iter()
            .map(|it| it.takes.len() - it.ended.len())
            .sum::<usize>()
}

/// `None` for all of them.
fn selected_rows(
    campaign: &Campaign,
    standing: &Standing<'_>,
    selection: &Selection,
) -> Result<Option<HashSet<RowIndex>>> {
    let only = (!selection.only.is_empty()).then(|| standing.find_all(&selection.only));
    let only = only.transpose()?.map(HashSet::from_iter);
    let Some(count) = selection.sample else {
        return Ok(only);
    };
    let values = selection
        .sample_by
        .as_deref()
        .map(|by| campaign.column(standing.catalog, by));
    let mut rows = sample::rows(standing.catalog, count, values.transpose()?.as_deref());
    rows.retain(|row| only.as_ref().is_none_or(|only| only.contains(row)));
    Ok(Some(rows))
}

/// The doubts that go again, and then what single renders have queued.
pub(crate) fn resends(
    campaign: &Campaign,
    standing: &Standing<'_>,
    ledger: &mut Ledger,
    replay: Replay<'_>,
    saved: Option<&SavedPlan>,
) -> Result<Vec<Resend>> {
    let (history, mut resends) = (standing.history, Vec::new());
    for (index, submission) in history.snapshot.indexed_submissions() {
        if !submission.is_doubt()
            || replay.is_being_sent(submission)
            || replay.why_needs_resolve(submission).is_some()
        {
            continue;
        }
        let takes = history.snapshot.takes_in(index);
        let payload = ledger.payload(&history.scope, &submission.key)?;
        if payload.is_known() && saved.is_none_or(|saved| saved.holds(&history.snapshot, index)) {
            let ended = takes.iter().filter(|take| take.state != TakeState::Pending);
            // A job's body is its item, and a Format's settings do not depend on the item.
            let settings = || target::settings(&campaign.target, &payload.body);
            resends.push(Resend {
                submission: submission.clone(),
                settings: submission
                    .quote
                    .map_or_else(settings, |quote| quote.settings),
                takes: history.snapshot.claimed_takes(index),
                ended: ended.map(|take| take.position).collect(),
                payload,
            });
        }
    }
    resends.sort_by_key(|it| it.submission.is_queued());
    Ok(resends)
}

/// Format 1 stored no proofs, so there the last charge stands for one.
pub(crate) fn proofs(campaign: &Campaign, ledger: &mut Ledger) -> Result<Vec<Proof>> {
    let scope = campaign.scope();
    let mut proofs = ledger.proofs(&scope)?;
    if proofs.is_empty()
        && let Some((key, price)) = ledger.last_charge(&scope)?
    {
        let settings = target::settings(&campaign.target, &ledger.payload(&scope, &key)?.body);
        proofs.push(Proof {
            settings,
            price,
            at_ms: 0,
        });
    }
    Ok(proofs)
}

pub fn is_price_asked(campaign: &Campaign) -> bool {
    campaign.price.is_none() && matches!(campaign.target, Target::Job { model: Some(_), .. })
}

/// The service may round each job's charge up to a cent, so a job's estimate is.
pub(crate) fn estimates(
    campaign: &Campaign,
    standing: &Standing<'_>,
    purchase: &Purchase,
    api: Option<&mut Api<'_>>,
    warnings: &mut Vec<String>,
) -> Estimates {
    let unknown = |cause: &str| Estimates::Unknown(cause.to_owned());
    let api = match (campaign.price, &campaign.target, api) {
        (Some(price), Target::Format { .. }, _) => return Estimates::Flat(price),
        (Some(price), ..) => return Estimates::Flat(price.up_to_a_cent()),
        (_, Target::Format { .. }, _) => return unknown("a Format has no estimate"),
        (_, Target::Job { model: None, .. }, _) => {
            return unknown("a route with no model has no estimate");
        }
        (.., None) => return unknown("there is no service to ask"),
        (.., Some(api)) => api,
    };
    // In the order of first use, so that the same plan asks the same questions.
    let mut seen = HashSet::new();
    let resends = purchase
        .resends
        .iter()
        .filter(|it| seen.insert(it.settings));
    let mut items: Vec<_> = resends
        .map(|it| (it.settings, target::json(&it.payload.body)))
        .collect();
    let chunks = purchase
        .work
        .chunks
        .iter()
        .filter(|it| seen.insert(it.settings))
        .take(ESTIMATES_MAX + 1);
    items.extend(chunks.map(|it| {
        (
            it.settings,
            target::before_upload(it.first(standing.catalog)),
        )
    }));
    if items.len() > ESTIMATES_MAX {
        return unknown(&format!(
            "the rows have more than {ESTIMATES_MAX} sets of settings"
        ));
    }
    let prices = items.into_iter().map(|(settings, item)| {
        let (price, clamped) = target::estimate(&item, api)?;
        let warning =
            clamped.map(|it| format!("Sume prices {it}: that is past the model's limits"));
        warnings.extend(warning.filter(|it| !warnings.contains(it)));
        Ok((settings, price.up_to_a_cent()))
    });
    match prices.collect::<Result<HashMap<_, _>, ReadFault>>() {
        Ok(prices) => Estimates::BySettings(prices),
        Err(cause) => unknown(&format!("Sume gave no estimate ({cause})")),
    }
}
