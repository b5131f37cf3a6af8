//! What work is filed under.

/// A campaign's name with its target. The ledger keeps scopes apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub campaign: String,
    pub target: String,
}

impl Scope {
    /// Whether its items travel in chunks to a queue, and not each as a job.
    pub fn is_format(&self) -> bool {
        self.target.starts_with("format ")
    }
}
