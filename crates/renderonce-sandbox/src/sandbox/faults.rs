//! Bad luck, drawn from the seed.

use fastrand::Rng;

use super::Sandbox;
use crate::digest::digest;
use crate::event::Item;
use crate::route::Route;
use crate::wire::Failure;

/// Errors that leave a request undone. The last two come from a provider, so to submits only.
const EARLY_ERRORS: [(u16, &str); 4] = [
    (500, "internal_error"),
    (503, "overloaded"),
    (503, "provider_capacity_exceeded"),
    (502, "provider_submission_failed"),
];
/// Errors that may hide a request that was carried out.
const LATE_ERRORS: [(u16, &str); 2] = [(500, "internal_error"), (504, "gateway_timeout")];

impl Sandbox {
    /// Each purpose has a stream of its own, so one switch does not move another's draws.
    fn dice(&self, purpose: &str, about: &[u8]) -> Rng {
        let seed = self.switches.seed.to_le_bytes();
        Rng::with_seed(digest(&[&seed, purpose.as_bytes(), about]) as u64)
    }

    /// One draw for each purpose and request.
    pub(super) fn chance(&self, purpose: &str, rate: f64) -> bool {
        rate > 0.0 && self.dice(purpose, &self.requests.to_le_bytes()).f64() < rate
    }

    /// An `Err` stops the request. A failure inside `Ok` replaces its answer once it is done.
    pub(super) fn draw_faults(&mut self, route: &Route<'_>) -> Result<Option<Failure>, Failure> {
        if let Some(status) = self.switches.poll_status.filter(|_| route.is_poll()) {
            return Err(forced(status));
        }
        if self.chance("busy", self.switches.busy_rate) {
            return Err(self.rate_limited(1));
        }
        if !self.chance("error", self.switches.error_rate) {
            return Ok(None);
        }
        let mut dice = self.dice("which error", &self.requests.to_le_bytes());
        let late = dice.bool();
        let errors = match (late, route.is_submit()) {
            (true, _) => &LATE_ERRORS[..],
            (false, true) => &EARLY_ERRORS[..],
            (false, false) => &EARLY_ERRORS[..2],
        };
        let (status, code) = errors[usize::from(dice.u8(..)) % errors.len()];
        let failure = Failure::new(status, code, "The sandbox was told to fail now and then.");
        if late {
            Ok(Some(failure))
        } else {
            Err(failure)
        }
    }

    /// Fixes the time and the outcome of the item at `index` of the submit in hand.
    pub(super) fn draw_item(&self, index: usize, json: String, usd_micros: u64) -> Item {
        let switches = &self.switches;
        let duration_ms = if switches.uneven {
            // Mostly quick with a long tail, and 1 on average.
            let draw = self.dice("time", json.as_bytes()).f64();
            (switches.latency_ms as f64 * (0.1 + 3.6 * draw * draw * draw)).round() as u64
        } else {
            switches.latency_ms
        };
        // Drawn by place and not by item, so that another take of a failed item can succeed.
        let place = ((self.books.work.len() + index) as u64).to_le_bytes();
        let fails = switches
            .fail_matching
            .as_ref()
            .is_some_and(|text| json.contains(text))
            || (switches.fail_rate > 0.0 && self.dice("fail", &place).f64() < switches.fail_rate);
        Item {
            json,
            usd_micros,
            duration_ms,
            fails,
        }
    }
}

fn forced(status: u16) -> Failure {
    let code = match status {
        401 => "unauthorized",
        403 => "insufficient_scope",
        404 => "not_found",
        429 => "rate_limited",
        503 => "overloaded",
        400..500 => "bad_request",
        _ => "internal_error",
    };
    let failure = Failure::new(
        status,
        code,
        "The sandbox was told to answer every poll so.",
    );
    if status == 429 {
        failure.retry_after(1)
    } else {
        failure
    }
}
