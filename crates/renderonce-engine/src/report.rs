//! What the engine tells. Each of these serializes to the command's JSON.
//!
//! Their text may quote a catalog or a reply, so escape it before it goes to a terminal.

use std::path::PathBuf;

use renderonce_sume::Usd;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Action, Error};

/// Where a row stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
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

    pub(crate) fn is_owed(self) -> bool {
        matches!(self, Self::New | Self::Changed | Self::Again)
    }
}

/// A person's decision on a take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TakeVerdict {
    /// It is the one to use.
    Approved,
    /// It is not to be used.
    Rejected,
}

impl TakeVerdict {
    /// Its name in JSON and in exports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Rejected => "rejected",
        }
    }
}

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

/// What `run` would pay for, and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The campaign's name.
    pub campaign: String,
    /// `format <handle/slug>`, `model <id>` or `route <path>`.
    pub target: String,
    /// The workbook sheet that was read.
    pub sheet: Option<String>,
    /// Where the rows stand.
    pub rows: RowCounts,
    /// With a matrix: how many products the rows are of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub products: Option<usize>,
    /// With a matrix: how many combinations it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub combinations: Option<usize>,
    /// The first of the rows that wait for another campaign, up to 20.
    pub waiting: Vec<WaitingRow>,
    /// How many renders the new submissions pay for.
    pub renders: usize,
    /// How many items are sent again from submissions in doubt. They are paid
    /// for only if the first send never arrived. Caps and consent count them.
    pub replays: usize,
    /// The price of `renders` and `replays` together, where it is known. An estimate.
    pub estimate_usd: Option<Usd>,
    /// Whether a real charge has shown the price of every one of those renders.
    pub price_is_proven: bool,
    /// The campaign's budget, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// How many rows have a render and have left the catalog.
    pub removed: usize,
    /// The new submissions, in the order that they are sent.
    pub submissions: Vec<Planned>,
    /// Submissions that are in doubt, in conflict or lost.
    pub doubts: Vec<Doubt>,
    /// With `on_edit = "conflict"`: edited chunks whose keys the ledger knows.
    pub conflicts: Vec<Planned>,
    /// What a saved plan does not cover, when one is carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<LeftOut>>,
    /// The rows that have no item.
    pub invalid: Vec<InvalidRow>,
    /// Why the first of the changed rows, up to 200, count as changed.
    pub changes: Vec<ChangedRow>,
    /// What should be read before anything else, as it may cost money.
    pub warnings: Vec<String>,
    /// What else is good to know.
    pub notes: Vec<String>,
    /// What the warnings and notes call for.
    #[doc(hidden)]
    #[serde(skip)]
    pub actions: Vec<Action>,
    #[serde(skip)]
    pub(crate) is_sandbox: bool,
}

/// What a campaign may spend, over all of its runs and targets.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Budget {
    /// The most that it may spend.
    pub usd: Usd,
    /// `month`, or `None` for the campaign's whole life.
    pub per: Option<&'static str>,
    /// What has been charged in the period, and what is under way.
    pub committed_usd: Usd,
    /// What is left.
    pub left_usd: Usd,
}

impl Plan {
    /// Whether carrying it out can cost anything.
    pub fn spends(&self) -> bool {
        self.renders + self.replays > 0
    }
}

/// A submission that is planned.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Planned {
    /// Its `Idempotency-Key`.
    pub key: String,
    /// How many items it holds.
    pub items: usize,
    /// The id of its first row.
    pub first_id: String,
    /// The id of its last row.
    pub last_id: String,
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
    #[doc(hidden)]
    #[serde(skip)]
    pub actions: Vec<Action>,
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

/// A row whose item needs a render that another campaign does not have ready.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WaitingRow {
    /// The row's id.
    pub id: String,
    /// What it waits for.
    pub reason: String,
}

/// A row that a run of a saved plan does not pay for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// The row's id.
    pub id: String,
    /// Why not.
    pub reason: String,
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
}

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
    /// Where the submissions stand.
    pub submissions: SubmissionCounts,
    /// Submissions that are in doubt, in conflict or lost.
    pub doubts: Vec<Doubt>,
    /// The first of the failed rows, up to 20.
    pub failures: Vec<FailedRow>,
    /// The first of the rows that wait for another campaign, up to 20.
    pub waiting: Vec<WaitingRow>,
    /// All that the service has captured for this campaign and target.
    pub spent_usd: Usd,
    /// How many finished renders have no final cost, and so are not in `spent_usd`.
    pub costs_unknown: u64,
    /// The campaign's budget, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// Some of the failures are renders that were completed, and whose files may still come.
    #[doc(hidden)]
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

/// A row whose render failed, or was refused or canceled.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FailedRow {
    /// The row's id.
    pub id: String,
    /// What the service said.
    pub error: String,
}

/// How a run ended.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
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
    /// What it made.
    pub urls: Vec<String>,
    /// What was captured for it, once that is final.
    pub cost_usd: Option<Usd>,
    /// Why it failed.
    pub error: Option<String>,
}

/// What a mark or a verdict did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Marked {
    /// How many rows were marked, kept or judged, beyond those that already were.
    pub marked: usize,
    /// Where the rows stand now.
    pub rows: RowCounts,
}

/// What `publish` did, or would do.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Publication {
    /// The bucket, or the folder relative to the campaign's.
    pub destination: String,
    /// Nothing was to be copied.
    pub dry_run: bool,
    /// The rows that are done, or approved where the campaign asks for that.
    pub rows: usize,
    /// The other rows.
    pub rows_left_out: usize,
    /// The files of `rows`.
    pub files: usize,
    /// Those that were at the destination before.
    pub already_there: usize,
    /// Those that were copied.
    pub copied: usize,
    /// Those of `copied` that took the place of their row's earlier take.
    pub replaced: usize,
    /// The size of what was copied.
    pub bytes: u64,
    /// In a dry run, the files that are not known to be there.
    pub to_copy: Vec<FileToPublish>,
    /// A row and a reason for each file that could not be published.
    pub failed: Vec<FailedRow>,
    /// Why some files are not published. The rest of the report holds all the same.
    #[serde(skip)]
    pub error: Option<Error>,
    /// Some of the rows that were left out lack only a verdict.
    #[doc(hidden)]
    #[serde(skip)]
    pub awaits_approval: bool,
    /// The shop whose export the catalog seems to be.
    #[doc(hidden)]
    #[serde(skip)]
    pub shop: Option<Shop>,
}

/// A file that `publish` would copy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileToPublish {
    /// Its row's id.
    pub id: String,
    /// Its path inside the destination.
    pub name: String,
    /// The URL that it would have.
    pub url: String,
}

/// A shop for which an import file can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shop {
    /// A product CSV.
    Shopify,
    /// A product CSV.
    WooCommerce,
    /// A supplemental data source of Google Merchant Center.
    Merchant,
}

/// What a shop's import file holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShopFile {
    /// Its lines, without the header.
    pub rows: usize,
    /// The products that they are about.
    pub products: usize,
    /// The published files that the catalog did not have yet.
    pub added: usize,
    /// What was left out, and what to know before the import.
    pub warnings: Vec<String>,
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
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Recovered {
    /// The submissions that the ledger lacked, or had in doubt.
    pub submissions: usize,
    /// The takes of those submissions.
    pub takes: usize,
    /// How many receipts could not be used. A run refuses to go on while there are any.
    pub unused_receipts: usize,
    /// Where the rows stand now.
    pub rows: RowCounts,
    /// What could not be recovered, and so may be paid for again.
    pub warnings: Vec<String>,
}

/// What was paid.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Spend {
    /// The sum of the groups.
    pub usd: Usd,
    /// How many renders are under way or have no final cost, and so are in no group.
    pub costs_unknown: u64,
    /// In the order of their keys.
    pub groups: Vec<SpendGroup>,
}

/// The renders of one period, campaign, target or value of a column.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SpendGroup {
    /// What they share. In brackets it says why that is not known, as in `(undated)`.
    pub key: String,
    /// How many were charged.
    pub renders: u64,
    /// What they cost.
    pub usd: Usd,
}

/// Whether a character can steer a terminal, break a line or reorder the text around it.
/// It is for the command, and not promised.
#[doc(hidden)]
pub fn steers(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{061C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'
        )
}
