//! Which values each switch takes.

use super::Switches;
use crate::money::parse_usd;

/// The switches that are amounts of money, read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Amounts {
    pub(crate) price_micros: u64,
    pub(crate) funds_micros: Option<u64>,
}

impl Switches {
    /// The error names the first switch with a bad value, and the values that it takes.
    pub(crate) fn check(&self) -> Result<Amounts, String> {
        let bad = |name: &str, rule: &str| format!("the sandbox switch `{name}` {rule}");
        let require = |holds: bool, name, rule| holds.then_some(()).ok_or_else(|| bad(name, rule));
        for (name, rate) in [
            ("fail_rate", self.fail_rate),
            ("lose_answer_rate", self.lose_answer_rate),
            ("busy_rate", self.busy_rate),
            ("error_rate", self.error_rate),
            ("cut_download_rate", self.cut_download_rate),
        ] {
            require((0.0..=1.0).contains(&rate), name, "must be from 0 to 1")?;
        }
        for (name, count) in [
            ("running_jobs", self.running_jobs),
            ("writes_per_window", self.writes_per_window.unwrap_or(1)),
            ("rate_window_seconds", self.rate_window_seconds),
        ] {
            require(count > 0, name, "must be at least 1")?;
        }
        let factor = (0.0..=1000.0).contains(&self.charge_factor);
        require(factor, "charge_factor", "must be from 0 to 1000")?;
        for (name, status) in [
            ("poll_status", self.poll_status),
            ("list_status", self.list_status),
        ] {
            let is_status = status.is_none_or(|status| (200..600).contains(&status));
            require(is_status, name, "must be an HTTP status from 200 to 599")?;
        }
        let word = self.format_routes.as_deref().is_none_or(|name| {
            !name.is_empty()
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        });
        require(
            word,
            "format_routes",
            "must be letters, digits and `-`, such as `batch`",
        )?;
        let funds = self.funds_usd.as_deref().map(parse_usd).transpose();
        Ok(Amounts {
            price_micros: parse_usd(&self.price_usd).map_err(|rule| bad("price_usd", &rule))?,
            funds_micros: funds.map_err(|rule| bad("funds_usd", &rule))?,
        })
    }
}
