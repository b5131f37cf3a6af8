//! What work is filed under.

/// A campaign's name with its target. The ledger keeps scopes apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub campaign: String,
    pub target: String,
}
