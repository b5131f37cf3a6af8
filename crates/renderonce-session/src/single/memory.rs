//! What the single renders of one process remember between them. It only spares work: a process
//! that starts afresh does the same.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use hashbrown::HashMap;
use renderonce_base::system::lock;
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::Files;
use renderonce_ledger::model::Settings;
use renderonce_sume::Usd;
use renderonce_sume::jobs::Listed;

use renderonce_run::runner::RunOutcome;

/// After so many renders in a row that could not be collected, one is sent each [`TRIAL_EVERY`].
const UNCOLLECTED_MAX: u32 = 3;
const TRIAL_EVERY: Duration = Duration::from_secs(60);
/// An open submission is looked at after a tenth of the time that it has been open, within these.
const LOOK_MIN: Duration = Duration::from_secs(2);
const LOOK_MAX: Duration = Duration::from_secs(300);
const LOOKS_AT_ONCE: usize = 200;

/// Its times go by the clock of the service that the callers share.
#[derive(Default)]
pub struct Memory {
    pub(super) caught: Mutex<Option<Caught>>,
    /// The most items that the ledger has been seen to have accepted, since it was caught up.
    accepted: AtomicU64,
    pub(super) terms: Mutex<Terms>,
    /// How many renders in a row were not collected, and when the next trial may go.
    uncollected: Mutex<(u32, Duration)>,
    /// When each open submission was first seen, and when it is next due a look.
    looks: Mutex<BTreeMap<IdempotencyKey, (Duration, Duration)>>,
    next_look_for_proof: Mutex<Duration>,
    /// Why a wait for a charge was given up, how many prices were proven then, and when.
    unproven: Mutex<Option<(Error, usize, Duration)>>,
}

/// What the ledger was last held against.
pub(super) struct Caught {
    pub(super) files: Vec<Identity>,
    /// The account's jobs that the ledger lacked.
    pub(super) unrecorded: Arc<[Listed]>,
}

#[derive(Default)]
pub(super) struct Terms {
    pub(super) route: Option<String>,
    /// Each with when it was asked for.
    pub(super) estimates: HashMap<Settings, (Duration, Usd)>,
}

/// What stays the same while a file is appended to, and changes when it is replaced.
type Identity = Option<(u64, Option<SystemTime>)>;

pub(super) fn files_identity(files: &Files) -> Vec<Identity> {
    let identity = |path: &Path| {
        let file = path.metadata().ok()?;
        #[cfg(unix)]
        let number = std::os::unix::fs::MetadataExt::ino(&file);
        #[cfg(not(unix))]
        let number = 0;
        Some((number, file.created().ok()))
    };
    files
        .receipts
        .iter()
        .chain(&files.decisions)
        .map(|path| identity(path))
        .collect()
}

impl Memory {
    pub(super) fn accepted(&self) -> u64 {
        self.accepted.load(Ordering::Relaxed)
    }

    pub(super) fn raise_accepted(&self, accepted: u64) {
        self.accepted.fetch_max(accepted, Ordering::Relaxed);
    }

    pub(super) fn set_accepted(&self, accepted: u64) {
        self.accepted.store(accepted, Ordering::Relaxed);
    }

    pub(super) fn note_collection(&self, outcome: &RunOutcome, now: Duration) {
        let (count, next_trial) = &mut *lock(&self.uncollected);
        if outcome.has_collection_failed {
            *count += 1;
            if *count == UNCOLLECTED_MAX {
                *next_trial = now + TRIAL_EVERY;
            }
        } else if outcome.progress.done + outcome.progress.downloaded > 0 && outcome.error.is_none()
        {
            (*count, *next_trial) = Default::default();
        }
    }

    /// Fails while nothing new would be sent.
    pub(super) fn check_collection(&self, now: Duration) -> Result<()> {
        if now >= lock(&self.uncollected).1 {
            return Ok(());
        }
        let message =
            "several renders in a row could not be collected, so only one a minute is sent";
        Err(Error::new(ErrorKind::Service, "service", message)
            .with_hint("check the network and the disk, and try again")
            .offering([Action::Doctor]))
    }

    pub(super) fn note_unproven(&self, error: &Error, proofs: usize, now: Duration) {
        *lock(&self.unproven) = Some((error.clone(), proofs, now));
    }

    /// Fails for a while after that, unless a price has been proven since.
    pub(super) fn check_proof(&self, proofs: usize, now: Duration) -> Result<()> {
        match &*lock(&self.unproven) {
            Some((error, then, at)) if *then == proofs && now < *at + TRIAL_EVERY => {
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }

    /// Whether something new may be sent. If it is a trial, the next must wait.
    pub(super) fn lets_send(&self, now: Duration) -> bool {
        let (count, next_trial) = &mut *lock(&self.uncollected);
        let is_time = now >= *next_trial;
        if is_time && *count >= UNCOLLECTED_MAX {
            *next_trial = now + TRIAL_EVERY;
        }
        is_time
    }

    /// Those of the `open` submissions that are due a look, the most overdue first.
    pub(super) fn due(&self, open: Vec<IdempotencyKey>, now: Duration) -> Vec<IdempotencyKey> {
        let mut looks = lock(&self.looks);
        let times = |key: &IdempotencyKey| looks.get(key).copied().unwrap_or((now, now + LOOK_MIN));
        let mut open: Vec<_> = open.into_iter().map(|key| (times(&key), key)).collect();
        open.sort_by_key(|((_, next), _)| *next);
        let count = open
            .partition_point(|((_, next), _)| *next <= now)
            .min(LOOKS_AT_ONCE);
        for ((first, next), _) in &mut open[..count] {
            *next = now + ((now - *first) / 10).clamp(LOOK_MIN, LOOK_MAX);
        }
        let due = open[..count].iter().map(|(_, key)| key.clone()).collect();
        *looks = open.into_iter().map(|(times, key)| (key, times)).collect();
        due
    }

    /// One caller looks for all who wait.
    pub(super) fn may_look_for_proof(&self, now: Duration) -> bool {
        let mut next = lock(&self.next_look_for_proof);
        let is_time = now >= *next;
        if is_time {
            *next = now + LOOK_MIN;
        }
        is_time
    }
}
