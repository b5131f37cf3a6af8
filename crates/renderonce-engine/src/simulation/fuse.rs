//! Crashes and failed writes, at a step that the seed chooses.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use renderonce_keys::IdempotencyKey;

use crate::error::Result;
use crate::ledger::{Change, Ending, Ledger, Payload, Scope, Snapshot, Spent, Step, Submission};
use crate::{Error, ErrorKind};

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

/// The real ledger, with a crash point on each side of every write.
pub(super) struct FusedLedger {
    pub(super) real: Box<dyn Ledger>,
    pub(super) crash: Fuse,
    /// A write that reports failure may have been made all the same.
    pub(super) failure: Fuse,
    /// The keys that were claimed, so that the judge can tell which run planned each.
    pub(super) claimed: Vec<String>,
}

impl FusedLedger {
    fn pass(&self) -> Result<()> {
        self.crash.crash_point();
        match self.failure.blows() {
            true => Err(Error::new(
                ErrorKind::Storage,
                "failed ledger write",
                "the disk is full",
            )),
            false => Ok(()),
        }
    }
}

impl Ledger for FusedLedger {
    fn apply(&mut self, scope: &Scope, changes: &[Change]) -> Result<()> {
        self.pass()?;
        self.real
            .apply(scope, changes)
            .expect("a lone runner breaks no guard");
        self.claimed
            .extend(changes.iter().filter_map(|change| match change {
                Change::Step(key, Step::Claim { .. }) => Some(key.to_string()),
                _ => None,
            }));
        self.pass()
    }

    fn try_lock(&mut self, campaign: &str) -> Result<bool> {
        self.real.try_lock(campaign)
    }

    fn origin(&mut self) -> Result<Option<String>> {
        self.real.origin()
    }

    fn scopes(&mut self) -> Result<Vec<(Scope, u64)>> {
        self.real.scopes()
    }

    fn submissions(&mut self, scope: &Scope) -> Result<Vec<Submission>> {
        self.real.submissions(scope)
    }

    fn snapshot(&mut self, scope: &Scope) -> Result<Snapshot> {
        self.real.snapshot(scope)
    }

    fn payload(&mut self, scope: &Scope, key: &IdempotencyKey) -> Result<Payload> {
        self.real.payload(scope, key)
    }

    fn endings(
        &mut self,
        scope: &Scope,
        key: Option<&IdempotencyKey>,
        visit: &mut dyn FnMut(&str, Ending),
    ) -> Result<()> {
        self.real.endings(scope, key, visit)
    }

    fn spent(&mut self, scope: &Scope) -> Result<Spent> {
        self.real.spent(scope)
    }

    fn upload_url(&mut self, sha256: &str) -> Result<Option<String>> {
        self.real.upload_url(sha256)
    }
}
