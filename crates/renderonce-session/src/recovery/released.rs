//! Work that was given up: taking it up again if the service has finished it after all, and giving
//! it up again after a recovery.

use hashbrown::{HashMap, HashSet};
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{Change, NewTake, State, Step, Submission, Take, TakeState};
use renderonce_ledger::receipts::Receipt;
use renderonce_sume::Wire;

use renderonce_run::service::Api;
use renderonce_run::standing::History;

/// The changes that give released submissions back the takes that `found` tells of, if they have
/// ended by now and one that `is_wanted` has its files.
pub(crate) fn reopen(
    history: &History,
    found: &[Receipt],
    is_wanted: impl Fn(&NewTake) -> bool,
    wire: &Wire,
    api: &mut Api<'_>,
) -> Vec<Change> {
    let mut released: HashMap<&str, _> = (history.snapshot.indexed_submissions())
        .filter(|(_, it)| it.state == State::Released)
        .filter_map(|it| Some((it.1.service_id.as_deref()?, it)))
        .collect();
    let mut changes = Vec::new();
    for work in found.iter().filter(|it| it.items().next().is_some()) {
        let Some((index, submission)) = work
            .submission_id
            .as_deref()
            .and_then(|id| released.remove(id))
        else {
            continue;
        };
        let kept = history.snapshot.takes_in(index);
        let mut takes = work.takes();
        takes.retain(|take| kept.iter().all(|it| it.position != take.position));
        let wanted: Vec<_> = takes.iter().filter(|it| is_wanted(it)).collect();
        if !wanted.is_empty() && has_rendered(submission, &wanted, wire, api) == Some(true) {
            changes.push(Change::Step(submission.key.clone(), Step::Reopen(takes)));
        }
    }
    changes
}

/// Work that is still as it was when it was given up must stay so, or nothing could ever free its
/// rows. So all of it must have ended, each item with a run of its own.
fn has_rendered(
    submission: &Submission,
    takes: &[&NewTake],
    wire: &Wire,
    api: &mut Api<'_>,
) -> Option<bool> {
    let id = submission.service_id.as_deref()?;
    let request = wire.poll(id, submission.status_route.as_deref());
    let items = api
        .ask(&request, 2, |data| wire.read_poll(id, data))
        .ok()?
        .items;
    let (mut indexes, mut run_ids) = (HashSet::<usize>::new(), HashSet::new());
    let is_sound = items.len() == submission.items as usize
        && items.iter().all(|item| {
            item.end.is_some()
                && item.index < items.len()
                && indexes.insert(item.index)
                && item.run_id.as_ref().is_none_or(|id| run_ids.insert(id))
        });
    let is_wanted = |index| takes.iter().any(|take| take.position as usize == index);
    let wanted = items
        .iter()
        .filter(|item| is_sound && is_wanted(item.index));
    Some(
        wanted
            .filter_map(|item| item.run_id.as_deref())
            .any(|run_id| {
                let render = api.ask(&wire.fetch(run_id), 2, |data| wire.read_render(data));
                render.is_ok_and(|render| !render.artifacts.is_empty())
            }),
    )
}

/// Gives up the work in `adopted` that has not ended and that a good take has replaced. Its owner
/// had released it, which no receipt tells, and it would now hold its rows in doubt again.
pub(crate) fn release_replaced(history: &History, adopted: &[IdempotencyKey]) -> Vec<Change> {
    let is_replaced = |key: &&IdempotencyKey| {
        let Some((index, submission)) = history.find(key.as_str()) else {
            return false;
        };
        let has_better = |take: &Take| {
            let good = history
                .takes_of(&take.fingerprint)
                .filter(|it| it.1.state == TakeState::Done);
            good.into_iter().any(|(_, good)| {
                // A release frees its take's number, but so may a colleague's work have the same.
                let is_stuck_twin = good.number == take.number && submission.error.is_some();
                submission.state == State::Lost || good.number > take.number || is_stuck_twin
            })
        };
        let takes = history.snapshot.takes_in(index).iter();
        let mut pending = takes
            .filter(|take| take.state == TakeState::Pending)
            .peekable();
        matches!(submission.state, State::Accepted | State::Lost)
            && pending.peek().is_some()
            && pending.all(has_better)
    };
    let replaced = adopted.iter().filter(is_replaced);
    replaced
        .map(|key| Change::Step(key.clone(), Step::Release))
        .collect()
}
