//! A ledger as JSON Lines: to back it up, restore it, or move it to another database.

mod export;
mod format;
mod import;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use serde::Serialize;

pub use self::{export::export, import::import};

/// What an export wrote, or what an import brought in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Backup {
    /// For an import, those that the ledger lacked or knew less of.
    pub submissions: u64,
    /// The takes of those submissions.
    pub takes: u64,
    /// The submissions that an import passed over, as it had nothing to add to them.
    pub skipped: u64,
}

/// Whether the file starts as a backup does.
pub fn is_backup(path: &Path) -> io::Result<bool> {
    Ok(format::Header::read(BufReader::new(File::open(path)?))?.is_some())
}
