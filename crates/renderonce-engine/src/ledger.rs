//! The ledger: the database of submissions and takes, as a set of operations.

mod backup;
mod driver;
mod fault;
mod location;
mod postgres;
mod reader;
mod rows;
mod schema;
mod sqlite;
mod steps;
mod store;
#[cfg(test)]
mod tests;
mod writer;

use std::ops::Range;

use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_sume::{Artifact, Usd};
use serde::{Deserialize, Serialize};

pub use self::backup::Backup;
pub(crate) use self::backup::is_backup;
#[cfg(test)]
pub(crate) use self::location::in_memory;
pub(crate) use self::location::{Access, Location};
pub(crate) use self::steps::advance;
use crate::error::Result;

/// The ledger keeps campaigns and targets apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope {
    pub(crate) campaign: String,
    pub(crate) target: String,
}

/// Where a submission stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    /// Stored, with no id. In doubt if a send is unanswered; else it cost nothing.
    Claimed,
    /// The service gave an id.
    Accepted,
    /// Accepted, and every item has its result and its cost.
    Finished,
    /// The service created nothing, and keeps that answer under the key.
    Refused,
    /// The service knows the key with another body.
    Conflict,
    /// Accepted, and then the service no longer knew the id, or would not say how it ended.
    Lost,
    /// The user gave it up with `resolve --release`.
    Released,
}

/// One key with one body. The body is read apart, as a [`Payload`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Submission {
    pub(crate) key: IdempotencyKey,
    pub(crate) state: State,
    /// How many items the body holds.
    pub(crate) items: u32,
    pub(crate) unanswered: u32,
    /// The first unanswered send. `None` also after `resolve --replay`.
    pub(crate) first_send: Option<FirstSend>,
    /// A send got a success that could not be read.
    pub(crate) is_unreadable: bool,
    /// The id of the queue or job.
    pub(crate) service_id: Option<String>,
    pub(crate) status_route: Option<String>,
    /// The last thing that went wrong with it.
    pub(crate) error: Option<String>,
}

impl Submission {
    pub(crate) fn claimed(key: IdempotencyKey, items: u32) -> Self {
        Self {
            key,
            state: State::Claimed,
            items,
            unanswered: 0,
            first_send: None,
            is_unreadable: false,
            service_id: None,
            status_route: None,
            error: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FirstSend {
    /// Since 1970.
    pub(crate) at_ms: u64,
    /// `Client::sender`: a tag for the API key and the origin.
    pub(crate) sender: String,
}

/// What a submission sends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Payload {
    pub(crate) route: String,
    pub(crate) body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TakeState {
    /// No result yet: it stands where its submission does.
    Pending,
    Done,
    Failed,
    Canceled,
    /// The service refused the submission, and named this item or none.
    Refused,
}

/// One try at one fingerprint. Small, as a plan holds a million.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Take {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) number: u32,
    /// An index into [`Snapshot::submissions`].
    pub(crate) submission: u32,
    /// The item's index in the body.
    pub(crate) position: u32,
    pub(crate) state: TakeState,
    /// `retry` or `redo` asked for another take.
    pub(crate) is_marked: bool,
    /// Where in [`Snapshot::row_ids`] the id of its row is.
    pub(crate) row_id: Range<u32>,
}

/// How one item of a submission ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ending {
    pub(crate) position: u32,
    /// Never `Pending`.
    pub(crate) state: TakeState,
    pub(crate) run_id: Option<String>,
    pub(crate) artifacts: Vec<Artifact>,
    pub(crate) cost: Option<Usd>,
    pub(crate) is_cost_pending: bool,
    pub(crate) error: Option<String>,
}

/// `keep`: while this row's item is `item`, the render of `render` serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Keep {
    pub(crate) row_id: String,
    pub(crate) item: Fingerprint,
    pub(crate) render: Fingerprint,
}

/// A row had this item, though the take names another row: they shared it, or
/// the id was renamed. `plan` and `keep` find the row's last render by it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Alias {
    pub(crate) row_id: String,
    pub(crate) item: Fingerprint,
}

/// All that a plan needs of one scope, as of one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Snapshot {
    /// In the order of their claims. One that is due to be withdrawn is left
    /// out, with its takes.
    pub(crate) submissions: Vec<Submission>,
    /// By submission, then by position.
    pub(crate) takes: Vec<Take>,
    pub(crate) row_ids: String,
    pub(crate) keeps: Vec<Keep>,
    /// Oldest first.
    pub(crate) aliases: Vec<Alias>,
}

impl Snapshot {
    pub(crate) fn row_id(&self, take: &Take) -> &str {
        &self.row_ids[take.row_id.start as usize..take.row_id.end as usize]
    }

    pub(crate) fn submission(&self, take: &Take) -> &Submission {
        &self.submissions[take.submission as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NewTake {
    pub(crate) position: u32,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) number: u32,
    pub(crate) row_id: String,
}

/// One change to a scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// A step in the life of the submission with this key.
    Step(IdempotencyKey, Step),
    /// Deletes every claimed submission that has no unanswered send, with its takes.
    Withdraw,
    /// Marks the takes of this fingerprint up to this number.
    Mark(Fingerprint, u32),
    /// Replaces one for the same row and item.
    Keep(Keep),
    /// Replaces one for the same row and item, and becomes the newest.
    Alias(Alias),
    /// The URL of a file's content, for every scope. The first one stored stays.
    Upload { sha256: String, url: String },
}

/// Each step is guarded: from any state but those named, it fails its transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// Creates it as claimed. Fails if the key, or a take's fingerprint and number, is taken.
    Claim {
        payload: Payload,
        items: u32,
        takes: Vec<NewTake>,
    },
    /// Claimed: counts up, and stores the first send if there is none. Fails
    /// if the ledger belongs to another origin.
    CountUp { send: FirstSend, origin: String },
    /// Claimed, count above 0: counts down, and at 0 forgets the first send.
    CountDown,
    /// Claimed: stays so. `is_unreadable`, once set, stays until it is accepted or released.
    Note {
        error: String,
        reply: Option<String>,
        is_unreadable: bool,
    },
    /// Claimed, in conflict or lost: accepted. A ledger with no origin gets this one.
    Accept {
        service_id: String,
        status_route: Option<String>,
        reply: String,
        origin: String,
    },
    /// Claimed, count 0: refused. The takes at these positions end as refused,
    /// each with its cause, and the others are deleted.
    Refuse {
        error: String,
        reply: String,
        named: Vec<(u32, String)>,
    },
    /// Claimed: in conflict.
    Conflict { error: String, reply: String },
    /// Accepted: lost.
    Lose,
    /// Lost: accepted, as the service knows it again.
    Recover,
    /// Accepted or lost: stores or replaces an item's ending, and gives its state to its take.
    End {
        ending: Ending,
        reply: Option<String>,
    },
    /// Any: replaces the artifacts of an ending, now that their sizes are known.
    Measure {
        position: u32,
        artifacts: Vec<Artifact>,
    },
    /// Any: gives an ending its final cost, and leaves the rest of it as it is.
    Charge { position: u32, cost: Option<Usd> },
    /// Accepted: finished.
    Finish,
    /// Claimed, in conflict or lost: claimed, with a count of at least 1, no
    /// first send, and no id.
    Replay,
    /// Claimed, in conflict or lost: released. Its pending takes are deleted.
    Release,
}

/// What a scope has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spent {
    /// The sum of the endings' costs.
    pub(crate) captured: Usd,
    /// How many are done with no cost known.
    pub(crate) unknown: u64,
}

/// The operations that every database offers.
pub(crate) trait Ledger: Send {
    /// Tries to become the one runner of `campaign`, until this is dropped or the process dies.
    fn try_lock(&mut self, campaign: &str) -> Result<bool>;

    /// The service that first accepted work from this ledger.
    fn origin(&mut self) -> Result<Option<String>>;

    /// Every scope, with how many items the service has accepted for it.
    fn scopes(&mut self) -> Result<Vec<(Scope, u64)>>;

    /// As [`Snapshot::submissions`].
    fn submissions(&mut self, scope: &Scope) -> Result<Vec<Submission>>;

    fn snapshot(&mut self, scope: &Scope) -> Result<Snapshot>;

    /// Fails if the bytes are not those that were claimed under this key.
    fn payload(&mut self, scope: &Scope, key: &IdempotencyKey) -> Result<Payload>;

    /// Visits the endings of one submission or of all, in the order of
    /// [`Snapshot::takes`], each with its submission's key.
    fn endings(
        &mut self,
        scope: &Scope,
        key: Option<&IdempotencyKey>,
        visit: &mut dyn FnMut(&str, Ending),
    ) -> Result<()>;

    fn spent(&mut self, scope: &Scope) -> Result<Spent>;

    fn upload_url(&mut self, sha256: &str) -> Result<Option<String>>;

    /// Makes all of `changes`, in order and durably, or none.
    fn apply(&mut self, scope: &Scope, changes: &[Change]) -> Result<()>;
}
