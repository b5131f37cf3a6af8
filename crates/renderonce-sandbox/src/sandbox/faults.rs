//! Bad luck, drawn from the seed.

use fastrand::Rng;

use super::costs::Price;
use super::{Sandbox, picks};
use crate::digest::digest;
use crate::event::{Item, Look, Mishap};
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
        if let Some(status) = self.forced_status(route) {
            return Err(forced(status));
        }
        if let Some(wait_seconds) = self.switches.submit_retry_after_seconds
            && route.is_submit()
        {
            return Err(self.rate_limited(wait_seconds));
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

    fn forced_status(&self, route: &Route<'_>) -> Option<u16> {
        let switches = &self.switches;
        if matches!(route, Route::Jobs { .. }) {
            return switches.list_status;
        }
        let status = switches.poll_status.filter(|_| route.is_poll())?;
        if switches.poll_matching.is_none() {
            return Some(status);
        }
        let work = &self.books.work[self.books.find_work(route.polled_work()?)?];
        picks(&switches.poll_matching, &work.item.json).then_some(status)
    }

    /// Fixes the time, the price and the outcome of the item at `index` of the submit in hand.
    pub(super) fn draw_item(&self, index: usize, json: String, price: Price, look: Look) -> Item {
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
        let fails = picks(&switches.fail_matching, &json)
            || (switches.fail_rate > 0.0 && self.dice("fail", &place).f64() < switches.fail_rate);
        let mishap = [
            (
                switches.media_fails_late && self.names_dead_upload(&json),
                Mishap::UnreadableMedia,
            ),
            (picks(&switches.cancel_matching, &json), Mishap::Canceled),
            (picks(&switches.expire_matching, &json), Mishap::Expired),
            (picks(&switches.stall_matching, &json), Mishap::Stalled),
        ]
        .into_iter()
        .find_map(|(happens, mishap)| happens.then_some(mishap));
        Item {
            json,
            usd_micros: price.charged_micros,
            duration_ms,
            fails,
            mishap,
            reserved_micros: price.reserved_micros,
            look,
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
    let failure = Failure::new(status, code, "The sandbox was told to answer so.");
    if status == 429 {
        failure.retry_after(1)
    } else {
        failure
    }
}
