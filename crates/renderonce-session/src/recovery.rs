//! Finding work that the service has and the ledger lacks, where no receipt tells all of it.
//! What is found becomes a receipt, for the ledger's importer. Nothing here spends.

pub(crate) mod chunks;
pub mod jobs;
pub(crate) mod released;
