//! Checking renders. A picture is measured once, and its file's record keeps the measures. A take's
//! flags follow from those, the campaign's settings and the other takes.

mod checker;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::HashSet;
use rayon::prelude::*;
use renderonce_base::Result;
use renderonce_base::system::calendar_ms;
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Change, Decision, Ending, Kind, RowIndex, Step, TakeIndex};
use renderonce_media::{Flag, Inspection};

pub(crate) use self::checker::{Checker, Subject};
use crate::decide::undo::undoing;
use crate::decide::{Request, decide};
use crate::project::history_of;
use crate::report::RowStatus;
use crate::results::Results;
use crate::service::Fetcher;
use crate::service::download::{inspect, is_inspected};
use crate::service::tries::Tries;
use crate::standing::{History, Standing};

/// So many takes are measured and stored at a time, which an interrupted command keeps.
const TAKES_A_BATCH: usize = 64;
/// Whom a check's rejection names as its maker.
const NAME: &str = "check";

/// The places of a render's pictures that have not been measured.
pub(crate) fn unmeasured(ending: &Ending) -> impl Iterator<Item = usize> {
    let files = ending
        .pictures()
        .filter(|(_, file)| is_inspected(file) && file.inspection.is_none());
    files.map(|(at, _)| at)
}

/// Checks those of `takes` that have not been, before they are published. A picture that is not on
/// the disk is fetched into `scratch`. Gives those of them that are not to go out after all.
pub fn check_before_publishing(
    results: &Results<'_>,
    takes: &[(RowIndex, TakeIndex)],
    (fetcher, scratch): (Option<&Fetcher>, &Path),
    ledger: &mut Ledger,
) -> Result<HashSet<TakeIndex>> {
    let (campaign, history) = (results.campaign, results.standing.history);
    let fetch = |take: TakeIndex, ending: &Ending, at: usize| {
        let wire = campaign.wire_of(&history.scope_of(history.take(take)));
        let path = scratch.join(format!("check-{}-{at}", take.get()));
        let fetched = fetcher?.fetch(&wire, Tries::new(ending.clone(), vec![at]), &path);
        _ = std::fs::remove_file(path);
        fetched.ok()?.inspection
    };
    let flagged = check(results, takes, &fetch, ledger, &AtomicBool::new(false))?;
    if flagged.is_empty() {
        return Ok(HashSet::new());
    }
    // Approving all rows passes over those that are flagged, and so must not cover one that was
    // unchecked then.
    let is_covered = |take: &TakeIndex| {
        let approval = history.decision(history.take(*take));
        history.is_approved(*take)
            && (!history.flags(*take).is_empty() || approval.is_none_or(|it| !it.is_of_all))
    };
    let held: HashSet<_> = flagged.into_iter().filter(|it| !is_covered(it)).collect();
    let approved = takes
        .iter()
        .filter(|it| held.contains(&it.1) && history.is_approved(it.1));
    let clearings = approved.map(|&(row, take)| Request {
        by: Some(NAME.to_owned()),
        is_by_check: true,
        ..Request::new(Kind::Clear, row, take)
    });
    let (clearings, mut history) = (Vec::from_iter(clearings), history_of(campaign, ledger)?);
    let cleared = decide(results.catalog, &mut history, &clearings, calendar_ms());
    ledger.apply(&history.scope, &cleared.changes())?;
    reject_flagged(campaign, results.catalog, &mut history, ledger)?;
    Ok(held)
}

/// Checks the files that earlier runs left on the disk unchecked, until it is asked to `stop`.
pub fn check_on_disk(
    campaign: &Campaign,
    catalog: &Catalog,
    ledger: &mut Ledger,
    stop: &AtomicBool,
) -> Result<()> {
    let history = history_of(campaign, ledger)?;
    let standing = Standing::new(catalog, &history);
    let results = Results::read(campaign, &standing, ledger)?;
    let takes = standing.indexes().flat_map(|row| {
        let takes = [standing.shown(row), standing.unjudged_rival(row)];
        takes.into_iter().flatten().map(move |take| (row, take))
    });
    check(
        &results,
        &Vec::from_iter(takes),
        &|_, _, _| None,
        ledger,
        stop,
    )
    .map(drop)
}

/// Measures the pictures that `takes` have on the disk, or has `fetch` do so, and brings every take's
/// flags up to date. Gives those of `takes` that are flagged.
fn check(
    results: &Results<'_>,
    takes: &[(RowIndex, TakeIndex)],
    fetch: &(dyn Fn(TakeIndex, &Ending, usize) -> Option<Inspection> + Sync),
    ledger: &mut Ledger,
    stop: &AtomicBool,
) -> Result<Vec<TakeIndex>> {
    let history = results.standing.history;
    let (mut checker, changes) = Checker::new(results, calendar_ms());
    ledger.apply(&history.scope, &changes)?;

    let mut seen = HashSet::new();
    let is_due = |take| {
        results
            .ending(take)
            .is_some_and(|it| unmeasured(it).next().is_some())
    };
    let due: Vec<_> = takes
        .iter()
        .filter(|it| is_due(it.1) && seen.insert(it.1))
        .collect();
    let measure = |&&(row, take): &&(RowIndex, TakeIndex)| {
        let before = results.ending(take)?;
        let (media, mut ending) = (
            results.media(results.standing.row(row).id(), take),
            before.clone(),
        );
        for at in unmeasured(before) {
            ending.files[at].inspection = match &media[at].path {
                Some(path) => inspect(&results.campaign.folder.join(path)),
                None => fetch(take, before, at),
            };
        }
        (ending != *before).then_some((take, ending))
    };
    for batch in due
        .chunks(TAKES_A_BATCH)
        .take_while(|_| !stop.load(Ordering::Relaxed))
    {
        let mut changes = Vec::new();
        for (index, ending) in batch.par_iter().filter_map(measure).collect::<Vec<_>>() {
            let take = history.take(index);
            let mut own = checker.check(Subject::of(history, take), &ending, calendar_ms());
            let key = history.snapshot.submission(take).key.clone();
            own.push(Change::Step(
                key,
                Step::Relist {
                    position: take.position,
                    files: ending.files,
                },
            ));
            match history.snapshot.earlier_target(take.submission) {
                Some(_) => ledger.apply(&history.scope_of(take), &own)?,
                None => changes.append(&mut own),
            }
        }
        ledger.apply(&history.scope, &changes)?;
    }
    let takes = takes.iter().map(|it| it.1);
    Ok(takes
        .filter(|&it| checker.is_flagged(history.take_id(history.take(it))))
        .collect())
}

/// Rejects each flagged take that a row shows, as far as `retakes` allows, in `history` too.
pub fn reject_flagged(
    campaign: &Campaign,
    catalog: &Catalog,
    history: &mut History,
    ledger: &mut Ledger,
) -> Result<()> {
    if campaign.checks.retakes == 0 || history.stored_flags().next().is_none() {
        return Ok(());
    }
    let standing = Standing::new(catalog, history);
    let request = |row: RowIndex| {
        let (item, index) = (standing.row(row).fingerprint(), standing.shown(row)?);
        let take = history.take(index);
        // Whoever has kept a take, or cleared or undone its rejection, has the last word.
        if !history.is_held(index) || !history.is_of(take, item) || history.decision(take).is_some()
        {
            return None;
        }
        let rejections = history
            .all_decisions_on(item)
            .filter(|(_, it)| it.is_by_check && it.kind == Kind::Reject);
        let rejected: HashSet<u32> = rejections.map(|(_, it)| it.take.number).collect();
        let reasons: Vec<_> = history
            .flags(index)
            .into_iter()
            .map(|flag| reason(flag, campaign))
            .collect();
        (rejected.len() < campaign.checks.retakes as usize && !rejected.contains(&take.number))
            .then(|| Request {
                reason: Some(reasons.join("; ")),
                by: Some(NAME.to_owned()),
                is_by_check: true,
                ..Request::new(Kind::Reject, row, index)
            })
    };
    let requests: Vec<_> = standing
        .rows_that_are(RowStatus::Done)
        .filter_map(request)
        .collect();
    drop(standing);
    let decided = decide(catalog, history, &requests, calendar_ms());
    ledger.apply(&history.scope, &decided.changes())
}

/// Takes back each rejection by a check that no take has answered, and that today's settings would
/// not make. Gives whether `history` is out of date.
pub fn undo_groundless(
    campaign: &Campaign,
    catalog: &Catalog,
    history: &History,
    ledger: &mut Ledger,
) -> Result<bool> {
    let is_open = |it: &&Decision| it.is_by_check && history.open_requests(&it.item).contains(it);
    let open: Vec<_> = history.decisions().map(|it| it.1).filter(is_open).collect();
    if open.is_empty() {
        return Ok(false);
    }
    let standing = Standing::new(catalog, history);
    let results = Results::read(campaign, &standing, ledger)?;
    let (checker, mut changes) = Checker::new(&results, calendar_ms());
    let is_groundless = |it: &&Decision| {
        let take = history.take_named(it).map(|take| history.take(take));
        take.is_some_and(|take| !checker.is_flagged(history.take_id(take)))
    };
    let undoings = open.into_iter().filter(is_groundless);
    changes.extend(undoings.map(|it| Change::Decide(undoing(it, calendar_ms()).into())));
    ledger.apply(&history.scope, &changes)?;
    Ok(!changes.is_empty())
}

/// Worded for a model too, as `[again]` may send it.
fn reason(flag: Flag, campaign: &Campaign) -> String {
    let ((width, height), [red, green, blue]) = (
        campaign.checks.min_size.unwrap_or_default(),
        campaign.checks.background.unwrap_or_default(),
    );
    match flag {
        Flag::Broken => "the picture's file is broken".to_owned(),
        Flag::Blank => "the picture is blank".to_owned(),
        Flag::Ratio => "the picture has the wrong aspect ratio".to_owned(),
        Flag::Duplicate => "the picture is a duplicate of another product's".to_owned(),
        Flag::Size => format!("the picture's size is less than {width}x{height}"),
        Flag::Background => {
            format!("the picture's background is not #{red:02x}{green:02x}{blue:02x}")
        }
    }
}
