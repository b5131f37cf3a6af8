//! The changes that a scope can undergo, and the small records that they store.

use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_sume::Usd;
use serde::{Deserialize, Serialize};

use super::{Settings, Step};

/// One change to a scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// A step in the life of the submission with this key.
    Step(IdempotencyKey, Step),
    /// Deletes every claimed submission that has no unanswered send, with its takes.
    Withdraw,
    /// Marks the takes of this fingerprint up to this number.
    Mark(Fingerprint, u32),
    /// Takes back the mark of this fingerprint's take with this number.
    Unmark(Fingerprint, u32),
    /// Replaces one for the same row and item.
    Keep(Keep),
    /// Replaces one for the same row and item, and becomes the newest.
    Alias(Alias),
    /// Replaces one for the same take, unless that is later.
    Verdict(Verdict),
    /// Replaces one for the same settings, unless that is later.
    Prove(Proof),
    /// Replaces one for the same row, file and destination.
    Publish(Published),
    /// Sets the URL of a file's content, for every scope.
    Upload { sha256: String, url: String },
}

/// While this row's item is `item`, the render of `render` serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keep {
    pub row_id: String,
    pub item: Fingerprint,
    pub render: Fingerprint,
}

/// A row had this item, though the take names another row: they shared it, or
/// the id was renamed. The row's last render is found by it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    pub row_id: String,
    pub item: Fingerprint,
}

/// A person's decision on one take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub item: Fingerprint,
    pub take: u32,
    /// `None` once it is taken back. The record stays, so that an older backup cannot revive it.
    pub verdict: Option<TakeVerdict>,
    pub reason: Option<String>,
    /// Since 1970.
    pub at_ms: u64,
}

/// A real charge for one render with these settings: final, and above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proof {
    pub settings: Settings,
    pub price: Usd,
    /// Since 1970.
    pub at_ms: u64,
}

/// One file of a take has been copied to where the public finds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Published {
    pub row_id: String,
    pub item: Fingerprint,
    pub take: u32,
    /// Its index among the take's files.
    pub file: u32,
    /// The bucket or folder, as the campaign names it.
    pub destination: String,
    /// Its path inside the destination. Empty once another file has taken its place there.
    pub name: String,
}

/// A person's decision on a take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TakeVerdict {
    /// It is the one to use.
    Approved,
    /// It is not to be used.
    Rejected,
}

impl TakeVerdict {
    /// Its name in JSON and in exports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Rejected => "rejected",
        }
    }
}
