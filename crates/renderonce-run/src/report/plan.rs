//! What a run would pay for.

use renderonce_base::Action;
use renderonce_sume::Usd;
use serde::Serialize;

use super::{Budget, ChangedRow, Doubt, InvalidRow, RowCounts, WaitingRow};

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
    /// Some of the rows that wait: up to 3 for each reason, and 20 in all.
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
    /// How many rows would have a good render replaced, though nobody asked for that.
    pub replacements: usize,
    /// How many rows have their photos under another URL or in other bytes, and count as unchanged.
    pub same_photo: usize,
    /// The products to be paid for, by why they are to be rendered.
    pub groups: Vec<PlannedGroup>,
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
    /// What `[again]` changes in the first of the rows that are sent with reasons, up to 200.
    pub with_reasons: Vec<ChangedRow>,
    /// What should be read before anything else, as it may cost money.
    pub warnings: Vec<String>,
    /// What else is good to know.
    pub notes: Vec<String>,
    /// What the warnings and notes call for.
    #[serde(skip)]
    pub actions: Vec<Action>,
    /// What is wrong with the ledger, for which a run would refuse to spend. A warning has its text.
    #[serde(skip)]
    pub ledger_fault: Option<renderonce_base::Error>,
    /// Why a run needs consent that has seen the replacements, if it does.
    #[serde(skip)]
    pub large_change: Option<renderonce_base::Error>,
    #[serde(skip)]
    pub is_sandbox: bool,
}

impl Plan {
    /// Whether carrying it out can cost anything.
    pub fn spends(&self) -> bool {
        self.renders + self.replays > 0
    }
}

/// The products that are to be rendered for one reason.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlannedGroup {
    /// The reason.
    pub why: Why,
    /// For changed products: the members that differ, as far as the plan has compared them.
    pub members: Vec<String>,
    /// How many products it has.
    pub products: usize,
    /// How many renders they take.
    pub renders: usize,
    /// The price of those, where it is known.
    pub estimate_usd: Option<Usd>,
    /// The id and the title of the first few.
    pub first: Vec<(String, String)>,
}

/// Why a product is to be rendered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// It has no render.
    New,
    /// Its item or its photo has changed since its render.
    Changed,
    /// Another take was asked for.
    Again,
    /// `on_edit` sends its chunk whole.
    SameChunk,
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

/// A row that a run of a saved plan does not pay for.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// The row's id.
    pub id: String,
    /// Why not.
    pub reason: String,
}
