//! The account's rate limits, which all the runners of a process keep together.

use std::sync::{Mutex, MutexGuard};

use renderonce_base::system::lock;
use renderonce_sume::RateLimit;

pub struct RateLimits {
    /// For writes, reads and transfers.
    lanes: Mutex<[RateLimit; 3]>,
    turn: Mutex<()>,
}

impl Default for RateLimits {
    fn default() -> Self {
        Self {
            lanes: Mutex::new([
                RateLimit::default(),
                RateLimit::default(),
                RateLimit::unlimited(),
            ]),
            turn: Mutex::default(),
        }
    }
}

impl RateLimits {
    pub(crate) fn lanes(&self) -> MutexGuard<'_, [RateLimit; 3]> {
        lock(&self.lanes)
    }

    /// Held while a runner starts its calls, so that no two are given the last room in a lane.
    pub(crate) fn take_turn(&self) -> MutexGuard<'_, ()> {
        lock(&self.turn)
    }
}
