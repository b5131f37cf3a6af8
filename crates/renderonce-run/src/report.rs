//! What the engine tells. Each of these serializes to the command's JSON.
//!
//! Their text may quote a catalog or a reply, so escape it before it goes to a terminal.

mod money;
mod plan;
mod rows;
mod status;

pub use renderonce_ledger::model::RowStatus;

pub use self::money::{Budget, SharedUse, Spend, SpendGroup};
pub use self::plan::{LeftOut, Plan, Planned, PlannedGroup, Why};
pub use self::rows::{
    ChangedMember, ChangedRow, FailedRow, InvalidRow, Marked, RowCounts, RowHistory, Skipped,
    TakeHistory, WaitingRow,
};
pub use self::status::{Canceled, Doubt, Recovered, Status, SubmissionCounts, Summary};
