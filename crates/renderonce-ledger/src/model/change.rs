//! The changes that a scope can undergo, and the small records that they store.

use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_sume::Usd;
use serde::{Deserialize, Serialize};

use serde_json::Value;

use super::{Admission, Decision, Fact, Lease, Settings, SharedBudget, Step};

/// One change to a scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// A step in the life of the submission with this key.
    Step(IdempotencyKey, Step),
    /// Deletes every claimed submission that has no unanswered send and is not queued, with its takes.
    Withdraw,
    /// Renews the lease of every claimed submission that has this holder.
    Renew(Lease),
    /// Fails the transaction unless, with all of its changes made, the submission fits its budget.
    Admit(Box<Admission>),
    /// Sets the budget that the campaign shares with others.
    Share(Option<SharedBudget>),
    /// Has the next check of a budget add up the scope's charges anew.
    Recount,
    /// Adds it to the log, unless that has it.
    Decide(Box<Decision>),
    /// Replaces one with the same subject and name, unless that is later.
    Fact(Fact),
    /// Adds it, unless the scope has it.
    Word(Wording),
    /// Replaces what the last reading of the account's jobs found.
    ListJobs(String),
    /// Replaces one for the same row and item, and becomes the newest.
    Alias(Alias),
    /// Replaces one for the same settings, unless that is later.
    Prove(Proof),
    /// Replaces one for the same row, file and destination.
    Publish(Published),
    /// Sets the URL of a file's content, for every scope.
    Upload { sha256: String, url: String },
}

/// A row had this item, though the take names another row: they shared it, or
/// the id was renamed. The row's last render is found by it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    pub row_id: String,
    pub item: Fingerprint,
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
    /// What the publisher notes about the copy, such as its form. Formats 1 and 2 have none.
    pub note: Option<String>,
}

/// An `[item]` table that a target has been run with. With it, a later edit of the table can be
/// told from an edit of a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wording {
    pub target: String,
    /// When it was first used, since 1970.
    pub at_ms: u64,
    pub item: Value,
}

impl Wording {
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.target, &self.item) == (&other.target, &other.item)
    }
}
