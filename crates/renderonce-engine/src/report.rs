//! What the engine tells. Each of these serializes to the command's JSON.
//!
//! Their text may quote a catalog or a reply, so escape it before it goes to a terminal.

mod inert;
mod money;
mod plan;
mod publishing;
mod rows;
mod status;

pub use self::inert::{steers, write_inert_json};
pub use self::money::{Budget, Spend, SpendGroup};
pub use self::plan::{LeftOut, Plan, Planned};
pub use self::publishing::{FileToPublish, Publication, Shop, ShopFile};
pub use self::rows::{
    ChangedMember, ChangedRow, FailedRow, InvalidRow, Marked, RowCounts, RowHistory, RowStatus,
    TakeHistory, WaitingRow,
};
pub use self::status::{Canceled, Doubt, Recovered, Status, SubmissionCounts, Summary};
pub use crate::model::TakeVerdict;
