//! The one word for where a row stands.

use serde::Serialize;

/// Where a row stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RowStatus {
    /// Owed, and never rendered.
    New,
    /// Owed, and rendered before with another item.
    Changed,
    /// Owed, because `retry` or `redo` marked it.
    Again,
    /// With the service.
    Running,
    /// Its submission is in doubt, in conflict or lost.
    InDoubt,
    /// Rendered.
    Done,
    /// Failed, refused or canceled.
    Failed,
    /// It has no item.
    Invalid,
    /// Its item needs another campaign's render, which is not ready.
    Waiting,
}

impl RowStatus {
    /// Its name in JSON and in exports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Changed => "changed",
            Self::Again => "again",
            Self::Running => "running",
            Self::InDoubt => "in_doubt",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Invalid => "invalid",
            Self::Waiting => "waiting",
        }
    }

    /// Whether a run would pay for it.
    pub fn is_owed(self) -> bool {
        matches!(self, Self::New | Self::Changed | Self::Again)
    }
}
