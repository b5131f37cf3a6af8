//! Crashes and failed writes, at a step that the seed chooses.

use std::collections::HashSet;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use renderonce_base::{Error, ErrorKind};
use renderonce_ledger as ledger;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Change, Step};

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
    /// Jobs that were recovered. They do not tell which settings their charges prove the price of.
    recovered_jobs: HashSet<String>,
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
    pub(super) fn new_ledger(&self) -> Ledger {
        let (wiring, mut ledger) = (self.clone(), ledger::in_memory());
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
            // One with no quote is recovered, not planned.
            Step::Claim(claim) if claim.quote.is_some() => {
                return writes.claimed.push(key.to_string());
            }
            // A job's key is a bare hash.
            Step::Claim(_) if !key.as_str().contains('-') => {
                writes.recovered_jobs.insert(key.to_string());
                return;
            }
            _ if writes.recovered_jobs.contains(key.as_str()) => return,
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
