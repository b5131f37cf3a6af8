//! The one account that every API key belongs to: access, rate limits and money.

use serde_json::{Value, json};

use super::Sandbox;
use crate::event::Counter;
use crate::money::{MICROS_PER_USD, usd};
use crate::route::Route;
use crate::wire::Failure;

const READS_PER_WRITE: u64 = 40;
const PLENTY_MICROS: u64 = 100_000_000 * MICROS_PER_USD;
/// An API key that starts like this stands for one of Sume's keys for models only.
const MODEL_KEY_PREFIX: &str = "open-";

/// The requests of one window, which opens with the first of them.
#[derive(Debug, Default)]
pub(super) struct RateWindow {
    opened_ms: u64,
    used: u64,
}

pub(super) fn admit(route: &Route<'_>, api_key: Option<&str>) -> Result<(), Failure> {
    let api_key = api_key.unwrap_or_default().trim();
    let for_models = api_key.starts_with(MODEL_KEY_PREFIX);
    if api_key.is_empty() {
        Err(Failure::new(
            401,
            "unauthorized",
            "Send one API key, as `Authorization: Bearer KEY`.",
        ))
    } else if for_models && route.is_closed_to_model_keys() {
        Err(Failure::new(
            403,
            "open_key_route_not_allowed",
            "This API key is for models only.",
        ))
    } else if !for_models && matches!(route, Route::OpenBalance) {
        Err(Failure::new(
            403,
            "insufficient_scope",
            "This API key reads /v1/balance.",
        ))
    } else {
        Ok(())
    }
}

impl Sandbox {
    pub(super) fn spend_budget(
        &mut self,
        method: &str,
        headers: &mut Vec<(&'static str, String)>,
    ) -> Result<(), Failure> {
        let Some(writes) = self.switches.writes_per_window.map(u64::from) else {
            return Ok(());
        };
        let (budget, limit) = match method {
            "GET" => (&mut self.reads, writes * READS_PER_WRITE),
            _ => (&mut self.writes, writes),
        };
        let now_ms = self.books.now_ms;
        let window_ms = u64::from(self.switches.rate_window_seconds) * 1000;
        if budget.used == 0 || now_ms - budget.opened_ms >= window_ms {
            *budget = RateWindow {
                opened_ms: now_ms,
                used: 0,
            };
        }
        budget.used += 1;
        let reset_seconds = (window_ms - (now_ms - budget.opened_ms)).div_ceil(1000);
        let reset = if self.switches.epoch_reset {
            (budget.opened_ms + window_ms).div_ceil(1000)
        } else {
            reset_seconds
        };
        headers.extend([
            ("ratelimit-limit", limit.to_string()),
            (
                "ratelimit-remaining",
                limit.saturating_sub(budget.used).to_string(),
            ),
            ("ratelimit-reset", reset.to_string()),
        ]);
        if budget.used > limit {
            Err(self.rate_limited(reset_seconds))
        } else {
            Ok(())
        }
    }

    pub(super) fn rate_limited(&mut self, wait_seconds: u64) -> Failure {
        self.count(Counter::RateLimited);
        Failure::new(429, "rate_limited", "Too many requests.").retry_after(wait_seconds)
    }

    pub(super) fn available_micros(&self) -> u64 {
        let funds = self.amounts.funds_micros.unwrap_or(PLENTY_MICROS);
        funds.saturating_sub(self.books.bill.usd_micros)
    }

    pub(super) fn require_funds(&self, micros: u64) -> Result<(), Failure> {
        let available = self.available_micros();
        if self.amounts.funds_micros.is_none() || micros <= available {
            return Ok(());
        }
        let details = json!({ "required_usd": usd(micros), "available_usd": usd(available) });
        Err(Failure::new(402, "insufficient_funds", "The balance is too low.").details(details))
    }

    pub(super) fn balance(&self) -> Value {
        json!({ "balance": { "available_usd": usd(self.available_micros()) } })
    }
}
