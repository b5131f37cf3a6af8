//! Where a campaign stands, and what a run, a cancellation or a recovery made of it.

use std::path::PathBuf;

use renderonce_base::{Action, Error};
use renderonce_sume::Usd;
use serde::Serialize;

use super::{Budget, FailedRow, LeftOut, RowCounts, WaitingRow};

/// Where the rows and submissions stand.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The campaign's name.
    pub campaign: String,
    /// `format <handle/slug>`, `model <id>` or `route <path>`.
    pub target: String,
    /// Where the rows stand.
    pub rows: RowCounts,
    /// How many done rows show a take that a check has flagged, and nobody has approved.
    pub flagged: usize,
    /// Where the submissions stand.
    pub submissions: SubmissionCounts,
    /// Submissions that are in doubt, in conflict or lost.
    pub doubts: Vec<Doubt>,
    /// The first of the failed rows, up to 20.
    pub failures: Vec<FailedRow>,
    /// Some of the rows that wait: up to 3 for each reason, and 20 in all.
    pub waiting: Vec<WaitingRow>,
    /// All that the service has captured for this campaign and target.
    pub spent_usd: Usd,
    /// How many finished renders have no final cost, and so are not in `spent_usd`.
    pub costs_unknown: u64,
    /// The campaign's budget, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// Some of the failures are renders that were completed, and whose files may still come.
    #[serde(skip)]
    pub files_may_come: bool,
}

/// How many submissions stand where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SubmissionCounts {
    /// Accepted, with results or costs still to come.
    pub running: usize,
    /// Accepted, with every result in.
    pub finished: usize,
    /// In doubt, in conflict or lost.
    pub in_doubt: usize,
    /// Refused by the service.
    pub refused: usize,
    /// Given up with `resolve --release`.
    pub released: usize,
}

/// A submission whose end the ledger does not know.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Doubt {
    /// Its `Idempotency-Key`.
    pub key: String,
    /// How many items it holds.
    pub items: usize,
    /// The ids of its rows.
    pub ids: Vec<String>,
    /// The service knows the key with another body.
    pub in_conflict: bool,
    /// `run` leaves it alone until `resolve`. Otherwise `run` sends it again, as stored.
    pub needs_resolve: bool,
    /// How it came to this.
    pub reason: String,
    /// The ways to settle it by hand, the cheapest first.
    #[serde(skip)]
    pub actions: Vec<Action>,
}

/// How a run ended.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// Where everything stands now.
    #[serde(flatten)]
    pub status: Status,
    /// How many items the service accepted in this run.
    pub submitted: usize,
    /// How many files this run downloaded.
    pub downloaded: usize,
    /// The charges that became final in this run.
    pub run_usd: Usd,
    /// What a saved plan does not cover, when one is carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<LeftOut>>,
    /// The folder of the results.
    pub results: PathBuf,
    /// The page on which to review them, once it is written.
    pub gallery: Option<PathBuf>,
    /// Why the run stopped short, or what it left unsettled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// What `cancel` did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Canceled {
    /// How many renders the service let go.
    pub canceled: usize,
    /// The rows that go on, each with the reason.
    pub not_canceled: Vec<FailedRow>,
    /// A run of this campaign is under way, and will go on to submit the rest of its plan.
    pub runner_active: bool,
}

/// What a recovery added to the ledger.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Recovered {
    /// The submissions that the ledger lacked, or had in doubt.
    pub submissions: usize,
    /// The takes of those submissions.
    pub takes: usize,
    /// How many receipts could not be used. A run refuses to go on while there are any, unless it starts over.
    pub unused_receipts: usize,
    /// Where the rows stand now.
    pub rows: RowCounts,
    /// What could not be recovered, and so may be paid for again.
    pub warnings: Vec<String>,
}
