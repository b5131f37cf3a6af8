//! What the ledger holds, as values, and the rules by which they change. Nothing here does I/O.

mod budget;
mod change;
mod decision;
mod fact;
mod ids;
mod row_status;
mod snapshot;
mod submission;
mod take;

pub use renderonce_base::Scope;

pub use self::budget::{AWAITS_PROOF, Admission, Limit, OVER_CAP, SharedBudget};
pub use self::change::{Alias, Change, Proof, Published, Wording};
pub use self::decision::{Ask, Decision, DecisionId, Kind, TakeName, TakeVerdict};
pub use self::fact::Fact;
pub use self::ids::{Hex, RowIndex, Settings, SubmissionIndex, TakeId, TakeIndex};
pub use self::row_status::RowStatus;
pub use self::snapshot::{Earlier, Snapshot};
pub use self::submission::{
    Claim, FirstSend, Lease, NewTake, Payload, Quote, STALE, State, Step, Submission, stale,
};
pub use self::take::{Ending, File, FileState, Take, TakeState};

/// What a ledger records as the built-in sandbox's origin, since its port changes.
pub const SANDBOX: &str = "sandbox";
