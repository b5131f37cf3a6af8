//! What is told of rows and their takes.

use renderonce_ledger::model::{RowStatus, TakeVerdict};
use renderonce_sume::Usd;
use serde::Serialize;
use serde_json::Value;

/// How many rows have each [`RowStatus`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RowCounts {
    /// The rows that `where` keeps. The other counts add up to it.
    pub total: usize,
    /// [`RowStatus::New`]
    pub new: usize,
    /// [`RowStatus::Changed`]
    pub changed: usize,
    /// [`RowStatus::Again`]
    pub again: usize,
    /// [`RowStatus::Running`]
    pub running: usize,
    /// [`RowStatus::InDoubt`]
    pub in_doubt: usize,
    /// [`RowStatus::Done`]
    pub done: usize,
    /// [`RowStatus::Failed`]
    pub failed: usize,
    /// [`RowStatus::Invalid`]
    pub invalid: usize,
    /// [`RowStatus::Waiting`]
    pub waiting: usize,
}

impl FromIterator<RowStatus> for RowCounts {
    fn from_iter<I: IntoIterator<Item = RowStatus>>(statuses: I) -> Self {
        let mut counts = Self::default();
        for status in statuses {
            counts.total += 1;
            *match status {
                RowStatus::New => &mut counts.new,
                RowStatus::Changed => &mut counts.changed,
                RowStatus::Again => &mut counts.again,
                RowStatus::Running => &mut counts.running,
                RowStatus::InDoubt => &mut counts.in_doubt,
                RowStatus::Done => &mut counts.done,
                RowStatus::Failed => &mut counts.failed,
                RowStatus::Invalid => &mut counts.invalid,
                RowStatus::Waiting => &mut counts.waiting,
            } += 1;
        }
        counts
    }
}

/// A row that has no item.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InvalidRow {
    /// Its line in the catalog.
    pub line: u64,
    /// Its id, which may be blank.
    pub id: String,
    /// The cause and the cure.
    pub message: String,
}

/// A row that waits for a render of another campaign, or for a photo that cannot be read.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WaitingRow {
    /// The row's id.
    pub id: String,
    /// What it waits for.
    pub reason: String,
}

/// A row whose render failed, or was refused or canceled.
#[derive(Clone, Debug, Serialize)]
pub struct FailedRow {
    /// The row's id.
    pub id: String,
    /// What the service said.
    pub error: String,
}

/// A row whose item is not the one that was last rendered for it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChangedRow {
    /// The row's id.
    pub id: String,
    /// Its id without a matrix's values.
    pub product: String,
    /// The members that differ.
    pub members: Vec<ChangedMember>,
}

/// One difference between two items.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ChangedMember {
    /// Its path, such as `input.title`.
    pub member: String,
    /// What was rendered. `None` if the member is new.
    pub old: Option<Value>,
    /// What would be. `None` if the member is gone.
    pub new: Option<Value>,
    /// The file that `new` names by its SHA-256, as it has not been uploaded yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its URL, which may be the same, gives another picture.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub other_picture: bool,
}

impl ChangedMember {
    pub fn new(member: &str, old: Option<&Value>, new: Option<&Value>) -> Self {
        Self {
            member: member.to_owned(),
            old: old.cloned(),
            new: new.cloned(),
            file: None,
            other_picture: false,
        }
    }
}

/// One row's item and history.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RowHistory {
    /// The row's id.
    pub id: String,
    /// Its line in the catalog.
    pub line: u64,
    /// Where it stands.
    pub status: RowStatus,
    /// Why it waits, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What would be sent for it.
    pub item: Value,
    /// The item's fingerprint, in hex.
    pub fingerprint: String,
    /// How the item differs from the one that was last rendered for this row.
    pub changes: Vec<ChangedMember>,
    /// The takes of this item and of the row's earlier ones, oldest first.
    pub takes: Vec<TakeHistory>,
}

/// One try at one item.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TakeHistory {
    /// Its id, which never changes.
    pub take_id: String,
    /// Its number, from 1 for each item.
    pub take: u32,
    /// The item's fingerprint, in hex.
    pub fingerprint: String,
    /// The key of its submission.
    pub key: String,
    /// Running, in doubt, done or failed.
    pub status: RowStatus,
    /// `retry` or `redo` asked for another take.
    pub marked: bool,
    /// What a reviewer made of it.
    pub verdict: Option<TakeVerdict>,
    /// The reviewer's reason.
    pub reason: Option<String>,
    /// The reviewer's name.
    pub decided_by: Option<String>,
    /// What it made.
    pub urls: Vec<String>,
    /// What was captured for it, once that is final.
    pub cost_usd: Option<Usd>,
    /// Why it failed.
    pub error: Option<String>,
}

/// What a mark or a verdict did.
#[derive(Clone, Debug, Serialize)]
pub struct Marked {
    /// How many rows were marked, kept or judged, beyond those that already were.
    pub marked: usize,
    /// The decisions that were not applied.
    pub skipped: Vec<Skipped>,
    /// Where the rows stand now.
    pub rows: RowCounts,
}

/// A decision that was not applied.
#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    /// The id of its row.
    pub id: String,
    /// Why not.
    pub reason: String,
}
