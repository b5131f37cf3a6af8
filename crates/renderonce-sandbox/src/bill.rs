//! What the sandbox reports about itself.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::money::usd;

/// What a client has cost, and how it has behaved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bill {
    /// Renders that were accepted and not refunded: paid for, or reserved.
    pub renders: u64,
    /// How many of `renders` repeat another of them: equal JSON, to the same target. That
    /// includes a redo, which is meant.
    pub paid_twice: u64,
    /// Renders that failed or were canceled.
    pub refunded: u64,
    /// The cost of `renders`, in millionths of a dollar.
    pub usd_micros: u64,
    /// POSTs that reached a submit route, whatever their answer.
    pub submits: u64,
    /// Submits that got the outcome of an earlier one with their key.
    pub replays: u64,
    /// Answers of 429 `rate_limited`, from the rate limit or from `busy_rate`.
    pub rate_limited: u64,
    /// Answers of 429 `queue_full`.
    pub queue_full: u64,
    /// Requests for an estimate.
    pub estimates: u64,
    /// Files that were uploaded whole.
    pub uploads: u64,
    /// Downloads of an artifact, those that were cut included.
    pub downloads: u64,
    /// Requests that brought an API key to the media host. Each is a leak.
    pub keys_at_media_host: u64,
    /// The most model jobs that were running or waiting at one time.
    pub most_jobs_at_once: u64,
    /// The most Format queues that were unfinished at one time.
    pub most_queues_at_once: u64,
}

impl fmt::Display for Bill {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        let (renders, cost) = (self.renders, usd(self.usd_micros));
        write!(out, "{renders} render{} for ${cost}, ", plural(renders))?;
        // The sandbox sees that an item came again, but not whether that was meant.
        match self.paid_twice {
            0 => write!(out, "0 paid twice")?,
            repeats => write!(
                out,
                "{repeats} repeat{} of an earlier item (a redo counts as one)",
                plural(repeats)
            )?,
        }
        write!(out, ", {} refunded", self.refunded)
    }
}

/// One line of the bill: an item that the sandbox accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Render {
    /// The id of its run or job.
    pub id: String,
    /// The id of its queue or job.
    pub submission_id: String,
    /// Its place in the queue, from 0.
    pub index: usize,
    /// The idempotency key, trimmed. A blank key is none.
    pub key: Option<String>,
    /// The Format's `handle/slug`, or the model.
    pub target: String,
    /// The item as compact JSON with sorted members. A job's item is its body, with `model`.
    pub item: String,
    /// `queued`, `running` (for a job, `processing`), `completed`, `failed` or `canceled`; or,
    /// where a switch asks for it, `expired` or `paused`.
    pub status: String,
    /// Whether its price was given back.
    pub refunded: bool,
    /// Its real price, refunded or not, in millionths of a dollar.
    pub usd_micros: u64,
    /// When it was accepted.
    pub accepted_ms: u64,
    /// When it completed, failed or was canceled, if it has.
    pub ended_ms: Option<u64>,
    /// When its charge or its refund became final, if it has.
    pub settled_ms: Option<u64>,
    /// How long it takes once it has started.
    pub duration_ms: u64,
    /// Its first file that is not a poster, once it is completed. The URL holds `id`, and has
    /// no time limit.
    pub url: Option<String>,
}
