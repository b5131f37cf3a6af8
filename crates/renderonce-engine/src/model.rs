//! What the ledger holds, as values, and the rules by which they change. Nothing here does I/O.

mod change;
mod ids;
mod snapshot;
mod submission;
mod take;

pub use self::change::TakeVerdict;
pub(crate) use self::change::{Alias, Change, Keep, Proof, Published, Verdict};
pub(crate) use self::ids::{RowIndex, Settings, SubmissionIndex, TakeId, TakeIndex};
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::submission::{
    Claim, FirstSend, NewTake, Payload, Quote, State, Step, Submission, stale,
};
pub(crate) use self::take::{Ending, File, FileState, Take, TakeState};

/// A campaign's name with its target. The ledger keeps scopes apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope {
    pub(crate) campaign: String,
    pub(crate) target: String,
}

/// What a ledger records as the built-in sandbox's origin, since its port changes.
pub(crate) const SANDBOX: &str = "sandbox";
