//! What the ledger holds, as values, and the rules by which they change. Nothing here does I/O.

mod change;
mod ids;
mod snapshot;
mod submission;
mod take;

pub use renderonce_base::Scope;

pub use self::change::{Alias, Change, Keep, Proof, Published, TakeVerdict, Verdict};
pub use self::ids::{RowIndex, Settings, SubmissionIndex, TakeId, TakeIndex};
pub use self::snapshot::Snapshot;
pub use self::submission::{
    Claim, FirstSend, NewTake, Payload, Quote, State, Step, Submission, stale,
};
pub use self::take::{Ending, File, FileState, Take, TakeState};

/// What a ledger records as the built-in sandbox's origin, since its port changes.
pub const SANDBOX: &str = "sandbox";
