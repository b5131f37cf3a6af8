//! What the sandbox can be told to do.

use serde::{Deserialize, Serialize};

use crate::money::parse_usd;

const PRICE_USD: &str = "0.40";
const RUNNING_JOBS: u32 = 40;
const QUEUED_JOBS: u32 = 200;
const RATE_WINDOW_SECONDS: u32 = 60;

/// The sandbox's settings, which are also the flags of `renderonce sandbox`.
///
/// The default is a service that is instant, rich and never fails. A render's time, price and
/// outcome are fixed when it is accepted, so a change reaches later renders only.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", command(about = None, long_about = None))]
#[non_exhaustive]
pub struct Switches {
    /// Seed of every random choice
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 0))]
    pub seed: u64,
    /// A render's mean time
    #[cfg_attr(feature = "clap", arg(long, value_name = "MS", default_value_t = 0))]
    pub latency_ms: u64,
    /// Render times vary from 0.1 to 3.7 times the mean, by seed and item
    #[cfg_attr(feature = "clap", arg(long))]
    pub uneven: bool,
    /// A submit is billed at once and answered this much later
    #[cfg_attr(feature = "clap", arg(long, value_name = "MS", default_value_t = 0))]
    pub answer_delay_ms: u64,
    /// A finished job's charge becomes final this much later
    #[cfg_attr(feature = "clap", arg(long, value_name = "MS", default_value_t = 0))]
    pub settle_ms: u64,
    /// Share of renders that fail and are refunded
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "0..1", default_value_t = 0.0)
    )]
    pub fail_rate: f64,
    /// Items whose JSON holds this text fail and are refunded
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub fail_matching: Option<String>,
    /// A submit with an item whose JSON holds this text gets 400
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub refuse_matching: Option<String>,
    /// Share of submits that take effect and then have their connection cut
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "0..1", default_value_t = 0.0)
    )]
    pub lose_answer_rate: f64,
    /// Share of requests that get 429 with retry-after
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "0..1", default_value_t = 0.0)
    )]
    pub busy_rate: f64,
    /// Share of requests that get a 5xx, half of them after taking effect
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "0..1", default_value_t = 0.0)
    )]
    pub error_rate: f64,
    /// Every poll of a queue, run or job gets an error with this status
    #[cfg_attr(feature = "clap", arg(long, value_name = "STATUS"))]
    pub poll_status: Option<u16>,
    /// All the money ever paid in, so raising it is a top-up; plenty if left out
    #[cfg_attr(feature = "clap", arg(long, value_name = "USD"))]
    pub funds_usd: Option<String>,
    /// The price of a Format's render
    #[cfg_attr(feature = "clap", arg(long, value_name = "USD", default_value = PRICE_USD))]
    pub price_usd: String,
    /// The real charge, as a multiple of the price or the estimate
    #[cfg_attr(feature = "clap", arg(long, value_name = "X", default_value_t = 1.0))]
    pub charge_factor: f64,
    /// Model jobs that run at once
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = RUNNING_JOBS))]
    pub running_jobs: u32,
    /// Model jobs that may wait; one more gets 429 queue_full
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = QUEUED_JOBS))]
    pub queued_jobs: u32,
    /// Writes allowed in a window, and 40 times as many reads; no limit if left out
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub writes_per_window: Option<u32>,
    /// The length of that window
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS", default_value_t = RATE_WINDOW_SECONDS))]
    pub rate_window_seconds: u32,
    /// An idempotency key is forgotten this long after its first use; never if left out
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS"))]
    pub key_lifetime_seconds: Option<u64>,
    /// Share of downloads that break off half way
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "0..1", default_value_t = 0.0)
    )]
    pub cut_download_rate: f64,
    /// Serve the Format routes as NAME-runs, format-NAME-queues and format-NAME-runs
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub format_routes: Option<String>,
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            seed: 0,
            latency_ms: 0,
            uneven: false,
            answer_delay_ms: 0,
            settle_ms: 0,
            fail_rate: 0.0,
            fail_matching: None,
            refuse_matching: None,
            lose_answer_rate: 0.0,
            busy_rate: 0.0,
            error_rate: 0.0,
            poll_status: None,
            funds_usd: None,
            price_usd: PRICE_USD.to_owned(),
            charge_factor: 1.0,
            running_jobs: RUNNING_JOBS,
            queued_jobs: QUEUED_JOBS,
            writes_per_window: None,
            rate_window_seconds: RATE_WINDOW_SECONDS,
            key_lifetime_seconds: None,
            cut_download_rate: 0.0,
            format_routes: None,
        }
    }
}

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
        let status = self
            .poll_status
            .is_none_or(|status| (200..600).contains(&status));
        require(
            status,
            "poll_status",
            "must be an HTTP status from 200 to 599",
        )?;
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
