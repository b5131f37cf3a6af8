//! Crashes and failed writes, at a step that the seed chooses.

use std::collections::HashSet;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use renderonce_base::{Error, ErrorKind};
use renderonce_campaign::Campaign;
use renderonce_ledger as ledger;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Change, Step};
use renderonce_run::project::files_of;

pub(super) const FAILED_WRITE: &str = "failed ledger write";

/// What unwinds a runner that is killed. It gets to do nothing more.
pub(super) struct Crash;

/// Counts steps down, and blows at one of them.
#[derive(Clone, Default)]
pub(super) struct Fuse(Arc<AtomicI64>);

impl Fuse {
    /// 0 never blows.
    pub(super) fn set(&self, steps: i64) {
        self.0.store(steps, Ordering::Relaxed);
    }

    pub(super) fn blows(&self) -> bool {
        self.0.fetch_sub(1, Ordering::Relaxed) == 1
    }

    pub(super) fn crash_point(&self) {
        if self.blows() {
            std::panic::resume_unwind(Box::new(Crash));
        }
    }
}

/// What the judge must know of a ledger's writes.
#[derive(Default)]
pub(super) struct Writes {
    /// The keys that runs have claimed since this was last emptied.
    pub(super) claimed: Vec<String>,
    /// The keys that this ledger has claimed.
    own: HashSet<String>,
    /// The key of each charge that a run was told of, and its amount.
    pub(super) charges: Vec<(String, u64)>,
}

/// The fuses of a ledger, and the record of its writes.
#[derive(Clone, Default)]
pub(super) struct Wiring {
    pub(super) crash: Fuse,
    /// A write that reports failure may have been made all the same.
    pub(super) failure: Fuse,
    pub(super) writes: Arc<Mutex<Writes>>,
}

impl Wiring {
    /// A real, empty ledger, with a crash point on each side of every write.
    pub(super) fn new_ledger(&self, campaign: &Campaign) -> Ledger {
        let (wiring, mut ledger) = (
            self.clone(),
            ledger::in_memory().with_files(files_of(campaign)),
        );
        *self.writes.lock().unwrap() = Writes::default();
        ledger.around_writes = Some(Box::new(move |changes| {
            changes.iter().for_each(|change| wiring.note(change));
            wiring.crash.crash_point();
            match wiring.failure.blows() {
                true => Err(Error::new(
                    ErrorKind::Storage,
                    FAILED_WRITE,
                    "the disk is full",
                )),
                false => Ok(()),
            }
        }));
        ledger
    }

    fn note(&self, change: &Change) {
        let Change::Step(key, step) = change else {
            return;
        };
        let mut writes = self.writes.lock().unwrap();
        let cost = match step {
            Step::Claim(_) => {
                writes.own.insert(key.to_string());
                return writes.claimed.push(key.to_string());
            }
            // A job, whose key is a bare hash, may be recovered without the settings that its charge is for.
            _ if !key.as_str().contains('-') && !writes.own.contains(key.as_str()) => return,
            Step::End { ending, .. } => ending.cost,
            Step::Charge { cost, .. } => *cost,
            _ => None,
        };
        let cost = cost.map(|cost| cost.micros()).filter(|&micros| micros > 0);
        writes
            .charges
            .extend(cost.map(|micros| (key.to_string(), micros)));
    }
}
