//! What the sandbox can be told to do.

mod check;
mod choices;

use serde::{Deserialize, Serialize};

pub(crate) use check::Amounts;
pub use choices::{Checksums, Costs, Downloads, FormatReplies, Sizes};

const PRICE_USD: &str = "0.40";
const RUNNING_JOBS: u32 = 40;
const QUEUED_JOBS: u32 = 200;
const RATE_WINDOW_SECONDS: u32 = 60;

/// The sandbox's settings, which are also the flags of `renderonce sandbox`.
///
/// The default is a service that is instant, rich and never fails. A render's time, price,
/// outcome and files are fixed when it is accepted, so a change of those reaches later renders
/// only. A switch that takes text to match matches every item when the text is empty.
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
    /// A finished render's charge becomes final this much later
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
    /// A job whose JSON holds this text fails at once, and its submit gets a 502 that carries it
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub provider_fails_matching: Option<String>,
    /// An error tells its wait only in details.retry_after_seconds
    #[cfg_attr(feature = "clap", arg(long))]
    pub waits_in_details: bool,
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
    /// How replies tell a render's cost
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "HOW", value_enum, default_value_t)
    )]
    pub costs: Costs,
    /// A refunded render's billable_amount_usd_micros is the refunded amount, not 0
    #[cfg_attr(feature = "clap", arg(long))]
    pub billable_refunds: bool,
    /// A reservation tells the estimate, whatever the charge factor
    #[cfg_attr(feature = "clap", arg(long))]
    pub reserve_estimate: bool,
    /// Models cost a tenth as much, such as $0.006
    #[cfg_attr(feature = "clap", arg(long))]
    pub sub_cent_prices: bool,
    /// A job's charge is not rounded up to a cent, though its cents in replies are
    #[cfg_attr(feature = "clap", arg(long))]
    pub exact_charges: bool,
    /// An estimate is answered this much later
    #[cfg_attr(feature = "clap", arg(long, value_name = "MS", default_value_t = 0))]
    pub estimate_delay_ms: u64,
    /// Every estimate gets 429 with this retry-after
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS"))]
    pub estimate_retry_after_seconds: Option<u64>,
    /// Every submit gets 429 with this retry-after
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS"))]
    pub submit_retry_after_seconds: Option<u64>,
    /// The header ratelimit-reset is a Unix time, not a number of seconds to wait
    #[cfg_attr(feature = "clap", arg(long))]
    pub epoch_reset: bool,
    /// An estimate gets 400 for text that is no URL where a URL belongs
    #[cfg_attr(feature = "clap", arg(long))]
    pub strict_estimates: bool,
    /// The list of jobs gets an error with this status
    #[cfg_attr(feature = "clap", arg(long, value_name = "STATUS"))]
    pub list_status: Option<u16>,
    /// The poll status applies only to the jobs and runs of items whose JSON holds this text
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub poll_matching: Option<String>,
    /// Renders end as succeeded, error or cancelled
    #[cfg_attr(feature = "clap", arg(long))]
    pub other_words: bool,
    /// Items whose JSON holds this text end as cancelled, and are refunded
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub cancel_matching: Option<String>,
    /// A queue ends as cancelled when it comes to an item whose JSON holds this text
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub cancel_queue_matching: Option<String>,
    /// Items whose JSON holds this text end as expired, and are refunded
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub expire_matching: Option<String>,
    /// Items whose JSON holds this text stay paused for ever
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub stall_matching: Option<String>,
    /// All items of a queue name the first item's run
    #[cfg_attr(feature = "clap", arg(long))]
    pub shared_run_id: bool,
    /// What the Format's replies, and their schemas, call by other names
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "HOW", value_enum, default_value_t)
    )]
    pub format_replies: FormatReplies,
    /// A completed render names its files this much later
    #[cfg_attr(feature = "clap", arg(long, value_name = "MS", default_value_t = 0))]
    pub result_delay_ms: u64,
    /// Completed items whose JSON holds this text name no files
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub fileless_matching: Option<String>,
    /// The picture of an item whose JSON holds this text is cut off half way, and fits its size and checksum
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub broken_matching: Option<String>,
    /// The picture of an item whose JSON holds this text is all of one colour
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub blank_matching: Option<String>,
    /// The picture of an item whose JSON holds this text has quite another aspect ratio than was asked for
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub misshapen_matching: Option<String>,
    /// The picture of an item whose JSON holds this text is one and the same card that says "blocked"
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub blocked_matching: Option<String>,
    /// The files of items whose JSON holds this text get 404
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT"))]
    pub gone_matching: Option<String>,
    /// A file's URL gets 403 this long after the reply that named it
    #[cfg_attr(feature = "clap", arg(long, value_name = "MS"))]
    pub url_lifetime_ms: Option<u64>,
    /// Changing this makes every file's URL so far get 403
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 0))]
    pub url_version: u32,
    /// How replies tell a file's size
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "HOW", value_enum, default_value_t)
    )]
    pub sizes: Sizes,
    /// How replies tell a file's checksum
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "HOW", value_enum, default_value_t)
    )]
    pub checksums: Checksums,
    /// What every download gives
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "WHAT", value_enum, default_value_t)
    )]
    pub downloads: Downloads,
    /// A video's poster gets 404, and is listed before the video
    #[cfg_attr(feature = "clap", arg(long))]
    pub dead_posters: bool,
    /// A video's poster is listed before the video
    #[cfg_attr(feature = "clap", arg(long))]
    pub posters_first: bool,
    /// A video's poster has no stage
    #[cfg_attr(feature = "clap", arg(long))]
    pub unlabelled_posters: bool,
    /// A Format's render is a video with a poster
    #[cfg_attr(feature = "clap", arg(long))]
    pub format_clips: bool,
    /// An SVG holds a script
    #[cfg_attr(feature = "clap", arg(long))]
    pub svg_scripts: bool,
    /// Files are a few bytes that start as their type does, and cost no drawing
    #[cfg_attr(feature = "clap", arg(long))]
    pub tiny_files: bool,
    /// Asking to upload a larger file gets 413
    #[cfg_attr(feature = "clap", arg(long, value_name = "BYTES"))]
    pub upload_limit_bytes: Option<u64>,
    /// The PUT of a larger file gets 413
    #[cfg_attr(feature = "clap", arg(long, value_name = "BYTES"))]
    pub put_limit_bytes: Option<u64>,
    /// An upload's PUT stores nothing, and is redirected to a sign-in page that answers 200
    #[cfg_attr(feature = "clap", arg(long))]
    pub redirect_uploads: bool,
    /// An upload's public URL dies this long after it was offered
    #[cfg_attr(feature = "clap", arg(long, value_name = "MS"))]
    pub upload_lifetime_ms: Option<u64>,
    /// The public URLs of the first N uploads are dead
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 0))]
    pub dead_uploads: u64,
    /// A submit that names a dead upload is accepted, and its render fails
    #[cfg_attr(feature = "clap", arg(long))]
    pub media_fails_late: bool,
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
            provider_fails_matching: None,
            waits_in_details: false,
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
            costs: Costs::default(),
            billable_refunds: false,
            reserve_estimate: false,
            sub_cent_prices: false,
            exact_charges: false,
            estimate_delay_ms: 0,
            estimate_retry_after_seconds: None,
            submit_retry_after_seconds: None,
            epoch_reset: false,
            strict_estimates: false,
            list_status: None,
            poll_matching: None,
            other_words: false,
            cancel_matching: None,
            cancel_queue_matching: None,
            expire_matching: None,
            stall_matching: None,
            shared_run_id: false,
            format_replies: FormatReplies::default(),
            result_delay_ms: 0,
            fileless_matching: None,
            broken_matching: None,
            blank_matching: None,
            misshapen_matching: None,
            blocked_matching: None,
            gone_matching: None,
            url_lifetime_ms: None,
            url_version: 0,
            sizes: Sizes::default(),
            checksums: Checksums::default(),
            downloads: Downloads::default(),
            dead_posters: false,
            posters_first: false,
            unlabelled_posters: false,
            format_clips: false,
            svg_scripts: false,
            tiny_files: false,
            upload_limit_bytes: None,
            put_limit_bytes: None,
            redirect_uploads: false,
            upload_lifetime_ms: None,
            dead_uploads: 0,
            media_fails_late: false,
        }
    }
}
