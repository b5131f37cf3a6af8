//! What was spent, and what may be.

use renderonce_sume::Usd;
use serde::Serialize;

/// What a campaign may spend, over all of its runs and targets.
#[derive(Clone, Copy, Debug, Default, Serialize)]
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

/// What was paid.
#[derive(Clone, Debug, Serialize)]
pub struct Spend {
    /// The sum of the groups.
    pub usd: Usd,
    /// How many renders are under way or have no final cost, and so are in no group.
    pub costs_unknown: u64,
    /// In the order of their keys.
    pub groups: Vec<SpendGroup>,
    /// The budgets that campaigns share, by name. Empty unless every campaign was counted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<SharedUse>,
}

/// A budget that campaigns share, and what is left of it.
#[derive(Clone, Debug, Serialize)]
pub struct SharedUse {
    /// What `shared` calls it.
    pub name: String,
    /// Those whose spending counts against it.
    pub campaigns: Vec<String>,
    /// With the amount that one of them named last.
    #[serde(flatten)]
    pub budget: Budget,
}

/// The renders of one period, campaign, target or value of a column.
#[derive(Clone, Debug, Serialize)]
pub struct SpendGroup {
    /// What they share. In brackets it says why that is not known, as in `(undated)`.
    pub key: String,
    /// How many were charged.
    pub renders: u64,
    /// What they cost.
    pub usd: Usd,
}

impl Spend {
    /// What a ledger can be grouped by without a catalog.
    pub const GROUPINGS: [&str; 5] = ["day", "week", "month", "campaign", "target"];
}
