//! A budget, as the ledger keeps it.

use renderonce_keys::IdempotencyKey;
use renderonce_sume::Usd;
use serde::{Deserialize, Serialize};

/// The code of an error that says that a budget or another cap has no room.
pub const OVER_CAP: &str = "over_cap";
/// The code of an error that says that another submission of an unproven price is out.
pub const AWAITS_PROOF: &str = "awaits_proof";

/// The most that may be committed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    pub usd: Usd,
    /// Earlier charges do not count. 0 is for all of them.
    pub since_ms: u64,
    /// Every campaign that names this budget counts against it.
    pub shared: Option<String>,
}

/// The check of a submission against a budget, in the transaction that claims or sends it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Admission {
    pub key: IdempotencyKey,
    pub limit: Limit,
    /// Unless the ledger has proven its price, it may go only if no other such submission is out.
    pub needs_proof: bool,
}

/// A budget that campaigns share, as one of them last named it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedBudget {
    pub name: String,
    pub usd_micros: u64,
    pub is_monthly: bool,
    /// Since 1970.
    pub at_ms: u64,
}
