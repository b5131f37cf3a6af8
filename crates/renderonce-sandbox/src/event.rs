//! Every lasting change to the books.
//!
//! An event records what was decided, not what was asked, so a journal of them replays the
//! same under other switches. It never holds an API key. Journals of earlier releases must
//! replay too, so a member that is added needs a default that means what they meant.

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
    /// How long after its end a render's charge becomes final, from now on.
    SettleMs(u64),
    KeysForgotten,
    UploadOffered(Upload),
    UploadStored {
        id: String,
    },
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
    AudioJob,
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
    /// Another way not to complete. It comes before `fails`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) mishap: Option<Mishap>,
    /// What replies say is reserved, where that is not `usd_micros`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reserved_micros: Option<u64>,
    #[serde(default)]
    pub(crate) look: Look,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mishap {
    /// It fails, because it names a dead upload.
    UnreadableMedia,
    /// The service cancels it.
    Canceled,
    /// The service cancels its queue before it starts.
    QueueCanceled,
    Expired,
    /// It never ends.
    Stalled,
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
    /// No PUT has brought its bytes yet.
    #[serde(default)]
    pub(crate) is_awaited: bool,
    #[serde(default)]
    pub(crate) offered_ms: u64,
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

/// What a render's files are. It is fixed with the render, as their sizes and checksums must be.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Look {
    pub(crate) medium: Medium,
    pub(crate) count: u8,
    /// The width and the height.
    pub(crate) size: (u16, u16),
    pub(crate) is_tiny: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) flaw: Option<Flaw>,
    /// A video's seconds and lines, if its item names a `duration`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) length_and_lines: Option<(u16, u16)>,
}

/// What is wrong with a picture that the service calls good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Flaw {
    Broken,
    Blank,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Medium {
    Png,
    Svg,
    SvgWithScript,
    Clip,
    Sound,
}
