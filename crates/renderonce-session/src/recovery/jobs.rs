//! Looking for keys in the workspace's list of jobs. That works after the service has forgotten a
//! key, and with another API key. Not finding a key proves nothing.

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use renderonce_base::Result;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Change, Lease, NewTake, RowIndex, State, Submission};
use renderonce_ledger::receipts::Receipt;
use renderonce_sume::ReadFault;
use renderonce_sume::jobs::{self, Listed};
use serde::{Deserialize, Serialize};

use renderonce_run::plan::keys::{KEY_GAPS_MAX, Keys};
use renderonce_run::service::Api;
use renderonce_run::standing::History;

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
pub(crate) fn of_doubts(history: &History, api: &mut Api<'_>) -> Vec<Receipt> {
    let submissions = history.snapshot.indexed_submissions();
    let now_ms = api.service.calendar_ms();
    let is_unsettled =
        |it: &Submission| !it.is_queued() && it.sender_at(now_ms).is_none_or(|it| it == Lease::RUN);
    let doubts = submissions
        .filter(|(_, it)| matches!(it.state, State::Claimed | State::Conflict) && is_unsettled(it));
    let doubts: HashMap<&str, _> = doubts.map(|it| (it.1.key.as_str(), it)).collect();
    if doubts.is_empty() {
        return Vec::new();
    }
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
        let receipt = Receipt::of_job(&history.scope, &submission.key, &job.id, job.created_ms);
        Some(receipt.with_takes(1, &history.snapshot.claimed_takes(*index)))
    };
    listed.into_iter().filter_map(found).collect()
}

/// What the last reading of the list found, so that the next need only read what is newer.
#[derive(Default, Serialize, Deserialize)]
struct LastReading {
    /// The id of the newest job.
    newest: Option<String>,
    /// The id, the key and the time of each job that the ledger lacked, newest first. A row that
    /// comes back to the catalog may turn out to be one's.
    unknown: Vec<(String, String, Option<u64>)>,
}

/// The jobs that may be this campaign's and that its history lacks: a colleague's, a lost ledger's,
/// or those that were given up. With them comes why the list ended early, if it did.
pub(crate) fn unrecorded(
    history: &History,
    reads_all: bool,
    ledger: &mut Ledger,
    api: &mut Api<'_>,
) -> Result<Listing> {
    let submissions = &history.snapshot.submissions;
    let known: HashSet<&str> = submissions
        .iter()
        .filter_map(|it| it.service_id.as_deref())
        .collect();
    let stored = ledger.listed_jobs(&history.scope)?;
    let last: Option<LastReading> = stored
        .as_deref()
        .and_then(|it| serde_json::from_str(it).ok());
    // Without a last reading: the run that sent the newest known job had looked at the older ones.
    // But a recovery finds only the rows that the catalog had, and a doubt's job may be of any age.
    let has_gaps = submissions
        .iter()
        .any(|it| it.lacks_body || (it.state == State::Released && it.service_id.is_none()));
    let was_read = |job: &Listed| match &last {
        Some(last) => last.newest.as_ref() == Some(&job.id),
        None => !has_gaps && known.contains(job.id.as_str()),
    };
    let (mut listed, fault) = list(api, |page, count| {
        !reads_all && (count >= NEWEST || page.iter().any(was_read))
    });

    let newest = listed.first().map(|job| job.id.clone());
    for (id, key, created_ms) in last.unwrap_or_default().unknown {
        let mut job = Listed::new(&id, &key);
        job.created_ms = created_ms;
        listed.push(job);
    }
    let mut seen = HashSet::new();
    listed.retain(|job| {
        job.key.as_deref().is_some_and(is_job_key)
            && !known.contains(job.id.as_str())
            && seen.insert(job.id.clone())
    });
    let unknown = listed
        .iter()
        .take(NEWEST)
        .filter_map(|job| Some((job.id.clone(), job.key.clone()?, job.created_ms)));
    let reading = serde_json::to_string(&LastReading {
        newest,
        unknown: unknown.collect(),
    })
    .ok();
    if let Some(reading) = reading
        .filter(|it| fault.is_none() && !submissions.is_empty() && stored.as_ref() != Some(it))
    {
        ledger.apply(&history.scope, &[Change::ListJobs(reading)])?;
    }
    listed.extend(released(history));
    Ok((listed, fault))
}

/// Other programs' keys are of other lengths.
fn is_job_key(key: &str) -> bool {
    key.len() == 64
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
) -> Vec<Receipt> {
    let mut by_key: HashMap<&str, Vec<&Listed>> = HashMap::new();
    // Oldest first, as takes are numbered.
    for job in listed.iter().rev() {
        by_key
            .entry(job.key.as_deref().unwrap_or_default())
            .or_default()
            .push(job);
    }
    // A catalog may have a million rows.
    if by_key.is_empty() {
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
                last_hit = nth;
                // Each key of an item was sent for its next take. With reasons or a new URL, the
                // keys start afresh and the takes go on.
                let number = match Fingerprint::of(row.item()) == fingerprint {
                    true => nth,
                    false => keys.history.last_number(&fingerprint) + found.len() as u32 + 1,
                };
                let take = NewTake {
                    position: 0,
                    fingerprint,
                    number,
                    row_id,
                };
                let receipt = Receipt::of_job(&keys.history.scope, &key, &job.id, job.created_ms);
                found.push(receipt.with_takes(1, &[take]));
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
