//! Telling the rows that differ only because `[item]` or the target was edited from those whose own
//! cells changed. Today's cells go through each earlier `[item]`: if that gives an item which has a
//! render, the render is of the product as it is today.

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_ledger::history::History;
use renderonce_ledger::model::{Change, Kind, RowIndex, TakeVerdict, Wording};
use serde_json::Value;

use super::request::Request;
use crate::report::RowStatus;
use crate::standing::Standing;

fn current(campaign: &Campaign, at_ms: u64) -> Wording {
    Wording {
        target: campaign.scope().target,
        at_ms,
        item: campaign.item.clone(),
    }
}

/// What stores today's wording, unless `history` has it.
pub fn remember(campaign: &Campaign, history: &History, calendar_ms: u64) -> Option<Change> {
    let wording = current(campaign, calendar_ms);
    let is_known = history
        .snapshot
        .wordings
        .iter()
        .any(|it| it.is_same(&wording));
    (!is_known).then_some(Change::Word(wording))
}

/// The campaign's other wordings, the latest first, and since when it has had today's.
fn earlier<'a>(campaign: &Campaign, history: &'a History) -> (Vec<&'a Wording>, u64) {
    let today = current(campaign, 0);
    let (same, mut others): (Vec<_>, Vec<_>) = history
        .snapshot
        .wordings
        .iter()
        .partition(|it| it.is_same(&today));
    others.sort_by_key(|it| std::cmp::Reverse(it.at_ms));
    (others, same.first().map_or(u64::MAX, |it| it.at_ms))
}

/// Whether some changed row was last rendered before the campaign had today's wording.
pub(crate) fn is_reworded(campaign: &Campaign, standing: &Standing<'_>) -> bool {
    let (history, (others, since_ms)) = (standing.history, earlier(campaign, standing.history));
    let last_takes = standing
        .rows_that_are(RowStatus::Changed)
        .filter_map(|row| history.all_takes_of(standing.last_item(row)?).next());
    let mut times = last_takes.map(|(_, take)| history.snapshot.submission(take).claimed_ms);
    !others.is_empty() && times.any(|claimed_ms| claimed_ms < Some(since_ms))
}

/// A request to keep each row that is only reworded. `read` gives today's catalog under another `[item]`.
pub fn requests(
    campaign: &Campaign,
    standing: &Standing<'_>,
    read: impl Fn(&Value) -> Result<Catalog>,
) -> Result<Vec<Request>> {
    let (history, (wordings, _)) = (standing.history, earlier(campaign, standing.history));
    let has_no_take =
        |&row: &RowIndex| matches!(standing.status(row), RowStatus::Changed | RowStatus::New);
    let rows: Vec<RowIndex> = standing.indexes().filter(has_no_take).collect();
    if wordings.is_empty() && standing.counts().changed > 0 {
        let message =
            "no earlier [item] or target of this campaign is on record, so nothing was kept";
        return Err(Error::new(ErrorKind::Input, "not_marked", message).with_hint(
            "if you have edited those: undo the edit, run with a limit of 0, which is free and records them, and edit again",
        ));
    }
    let mut left: Vec<_> = rows
        .iter()
        .copied()
        .zip(standing.last_renders(&rows))
        .collect();
    let mut requests = Vec::new();
    for wording in wordings {
        // One that needs a column which has gone tells nothing.
        let Some(Ok(old)) = (!left.is_empty()).then(|| read(&wording.item)) else {
            continue;
        };
        left.retain(|&(row, last_render)| {
            let id = standing.row(row).id();
            let Some(item) = old.find(id).map(|it| old.row(it).fingerprint()) else {
                return true;
            };
            // The fold heeds only today's target, and the row may have kept a render under another.
            let was_kept = || {
                history.decisions_on(item).any(|(_, it)| {
                    it.item == *item
                        && history.take_named(it) == last_render
                        && matches!(it.kind, Kind::Keep | Kind::Approve)
                })
            };
            let Some(take) = standing
                .render_for(id, item)
                .or_else(|| last_render.filter(|_| was_kept()))
            else {
                return true;
            };
            if history.verdict(take) != Some(TakeVerdict::Rejected) {
                requests.push(Request::new(Kind::Keep, row, take));
            }
            false
        });
    }
    Ok(requests)
}
