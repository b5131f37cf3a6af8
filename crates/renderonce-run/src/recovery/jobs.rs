//! Looking for keys in the workspace's list of jobs. That works after the service has forgotten a
//! key, and with another API key. Not finding a key proves nothing.

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{NewTake, RowIndex, State};
use renderonce_sume::ReadFault;
use renderonce_sume::jobs::{self, Listed};

use super::Found;
use crate::plan::keys::{KEY_GAPS_MAX, Keys};
use crate::service::Api;
use crate::standing::History;

/// How far back a run looks, where no time bounds it. A recovery reads them all.
const NEWEST: usize = 10_000;
/// How far the service's clock may be behind the one that dated a send.
const SKEW_MS: u64 = 3_600_000;

/// The jobs that were read, newest first, and why the list ended early if it did.
pub type Listing = (Vec<Listed>, Option<ReadFault>);

/// Reads pages until `is_enough` says so of the jobs on one and the count so far.
pub fn list(api: &mut Api<'_>, mut is_enough: impl FnMut(&[Listed], usize) -> bool) -> Listing {
    let (mut all, mut cursor, mut cursors) = (Vec::new(), None::<String>, HashSet::new());
    loop {
        let (page, next) = match api.ask(&jobs::list(cursor.as_deref()), 3, jobs::read_list) {
            Ok(page) => page,
            Err(fault) => return (all, Some(fault)),
        };
        let is_last = is_enough(&page, all.len() + page.len());
        all.extend(page);
        cursor = next.filter(|next| !is_last && cursors.insert(next.clone()));
        if cursor.is_none() {
            return (all, None);
        }
    }
}

/// The jobs of the submissions that are in doubt or in conflict. A job's key is a hash of its item,
/// so only an upload's URL can make its body differ.
pub(crate) fn of_doubts(history: &History, api: &mut Api<'_>) -> Vec<Found> {
    let submissions = history.snapshot.indexed_submissions();
    let doubts = submissions.filter(|(_, it)| matches!(it.state, State::Claimed | State::Conflict));
    let doubts: HashMap<&str, _> = doubts.map(|it| (it.1.key.as_str(), it)).collect();
    if doubts.is_empty() {
        return Vec::new();
    }
    let now_ms = api.service.calendar_ms();
    let sent_ms = doubts
        .values()
        .map(|(_, it)| match (it.state, &it.first_send) {
            (State::Claimed, Some(first)) => Some(first.at_ms.saturating_sub(SKEW_MS)),
            _ => None,
        });
    let since_ms = sent_ms
        .min()
        .flatten()
        .filter(|&since_ms| since_ms < now_ms);
    let mut sought: HashSet<&str> = doubts.keys().copied().collect();
    let (listed, _) = list(api, |page, count| {
        page.iter()
            .filter_map(|job| job.key.as_deref())
            .for_each(|key| _ = sought.remove(key));
        // A clock that ran fast dates a send too late, so the newest jobs are always read.
        let is_past = Option::zip(page.last().and_then(|job| job.created_ms), since_ms)
            .is_none_or(|(last, since)| last < since);
        sought.is_empty() || (count >= NEWEST && is_past)
    });
    let mut seen = HashSet::new();
    let found = |job: Listed| {
        let (index, submission) = doubts
            .get(job.key.as_deref()?)
            .filter(|it| seen.insert(it.0))?;
        Some(Found {
            key: submission.key.clone(),
            service_id: job.id,
            status_route: None,
            at_ms: job.created_ms,
            items: 1,
            takes: history.snapshot.claimed_takes(*index),
        })
    };
    listed.into_iter().filter_map(found).collect()
}

/// The jobs that may be this campaign's and that its history lacks: a colleague's, a lost ledger's,
/// or those that were given up. With them comes why the list ended early, if it did.
pub(crate) fn unrecorded(history: &History, api: &mut Api<'_>) -> Listing {
    let submissions = &history.snapshot.submissions;
    let known: HashSet<&str> = (submissions.iter())
        .filter_map(|it| it.service_id.as_deref())
        .collect();
    // The run that sent the newest known job had looked at the older ones. But a recovery finds
    // only the rows that the catalog had at the time, and a doubt's job may be of any age.
    let has_gaps = submissions.iter().any(|it| {
        let is_recovered = it.quote.is_none() && it.claimed_ms.is_some();
        is_recovered || (it.state == State::Released && it.service_id.is_none())
    });
    let (mut listed, fault) = list(api, |page, count| {
        count >= NEWEST || (!has_gaps && page.iter().any(|job| known.contains(job.id.as_str())))
    });
    listed.retain(|job| !known.contains(job.id.as_str()));
    listed.extend(released(history));
    (listed, fault)
}

/// The jobs that were given up, as the list would tell of them.
pub(crate) fn released(history: &History) -> impl Iterator<Item = Listed> {
    let submissions = history.snapshot.submissions.iter();
    submissions
        .filter(|it| it.state == State::Released)
        .filter_map(|it| Some(Listed::new(it.service_id.as_deref()?, it.key.as_str())))
}

/// Those of `listed` that were sent for an item of the catalog that `is_wanted`, under its first key
/// or a later one.
pub(crate) fn of_catalog(
    keys: Keys<'_>,
    listed: &[Listed],
    is_wanted: impl Fn(&Fingerprint) -> bool + Sync,
) -> Vec<Found> {
    let mut by_key: HashMap<&str, Vec<&Listed>> = HashMap::new();
    // Oldest first, as takes are numbered.
    for job in listed.iter().rev() {
        by_key
            .entry(job.key.as_deref().unwrap_or_default())
            .or_default()
            .push(job);
    }
    // Other programs' keys are of other lengths, and a catalog may have a million rows.
    if !by_key.keys().any(|key| key.len() == 64) {
        return Vec::new();
    }
    let of_row = |&index: &u32| {
        let (row, mut found, mut last_hit) = (keys.catalog.row(index as usize), Vec::new(), 0);
        for nth in 1.. {
            let key = keys.nth_key(nth, [RowIndex(index)].into_iter(), None).ok();
            let Some(key) = key.filter(|_| nth <= last_hit + KEY_GAPS_MAX) else {
                break;
            };
            if keys.history.find(key.as_str()).is_some() {
                last_hit = nth;
            }
            for job in by_key.get(key.as_str()).into_iter().flatten() {
                let (fingerprint, row_id) = (*row.fingerprint(), row.id().to_owned());
                let number = found.len() as u32 + 1;
                last_hit = nth;
                found.push(Found {
                    key: key.clone(),
                    service_id: job.id.clone(),
                    status_route: None,
                    at_ms: job.created_ms,
                    items: 1,
                    takes: vec![NewTake {
                        position: 0,
                        fingerprint,
                        number,
                        row_id,
                    }],
                });
            }
        }
        found
    };
    keys.catalog
        .by_id()
        .par_iter()
        .filter(|&&row| is_wanted(keys.catalog.row(row as usize).fingerprint()))
        .flat_map_iter(of_row)
        .collect()
}
