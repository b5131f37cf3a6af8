//! Every lasting change to the books.
//!
//! An event records what was decided, not what was asked, so a journal of them replays the
//! same under other switches. It never holds an API key.

use serde::{Deserialize, Serialize};

use crate::wire::Failure;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
    Accepted {
        order: Order,
        items: Vec<Item>,
        claim: Option<Claim>,
    },
    /// A refusal that its key will replay.
    Refused {
        claim: Claim,
        failure: Failure,
    },
    Canceled {
        id: String,
    },
    Forgotten {
        id: String,
    },
    /// How many jobs run at once from now on.
    JobWindow(u32),
    UploadOffered(Upload),
    Counted(Counter),
}

/// What a submit asked for, apart from its items.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) kind: Kind,
    pub(crate) target: String,
    pub(crate) key: Option<String>,
    pub(crate) tag: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Queue { concurrency: u64 },
    ImageJob,
    VideoJob,
}

impl Kind {
    pub(crate) fn is_job(self) -> bool {
        !matches!(self, Self::Queue { .. })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub(crate) json: String,
    pub(crate) usd_micros: u64,
    pub(crate) duration_ms: u64,
    pub(crate) fails: bool,
}

/// An idempotency key's hold on one body.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    /// A digest of the API key, the scope and the idempotency key.
    pub(crate) slot: u128,
    pub(crate) body: u128,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Upload {
    pub(crate) id: String,
    pub(crate) signature: String,
    pub(crate) content_type: String,
    pub(crate) size_bytes: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Counter {
    Submit,
    Replay,
    RateLimited,
    QueueFull,
    Estimate,
    Upload,
    Download,
    KeyAtMediaHost,
}
