//! Work that was given up, and that the service has finished after all.

use hashbrown::{HashMap, HashSet};
use renderonce_ledger::model::{Change, NewTake, State, Step, Submission};
use renderonce_sume::Wire;

use super::{Found, Numbers};
use crate::service::Api;
use crate::standing::History;

/// The changes that give released submissions back the takes that `found` tells of, if they have
/// ended by now and one that `is_wanted` has its files.
pub(crate) fn reopen(
    history: &History,
    found: &[Found],
    is_wanted: impl Fn(&NewTake) -> bool,
    wire: &Wire,
    api: &mut Api<'_>,
) -> Vec<Change> {
    let mut released: HashMap<&str, _> = (history.snapshot.indexed_submissions())
        .filter(|(_, it)| it.state == State::Released)
        .filter_map(|it| Some((it.1.service_id.as_deref()?, it)))
        .collect();
    let (mut numbers, mut changes) = (Numbers::default(), Vec::new());
    for work in found.iter().filter(|it| !it.takes.is_empty()) {
        let Some((index, submission)) = released.remove(work.service_id.as_str()) else {
            continue;
        };
        let kept = history.snapshot.takes_in(index);
        let mut takes = work.takes.clone();
        takes.retain(|take| kept.iter().all(|it| it.position != take.position));
        let wanted: Vec<_> = takes.iter().filter(|it| is_wanted(it)).collect();
        if !wanted.is_empty() && has_rendered(submission, &wanted, wire, api) == Some(true) {
            takes
                .iter_mut()
                .for_each(|take| numbers.make_free(take, history));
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
