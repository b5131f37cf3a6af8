//! A ledger as JSON Lines: to back it up, restore it, or move it to another database.

mod export;
mod format;
mod import;
mod merge;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use serde::Serialize;

#[cfg(test)]
pub(super) use self::{export::export, import::import};
use crate::Engine;
use crate::error::Result;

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
pub(crate) fn is_backup(path: &Path) -> io::Result<bool> {
    Ok(format::Header::read(BufReader::new(File::open(path)?))?.is_some())
}

impl Engine {
    /// Writes the whole ledger, every campaign of it, to `path` as of one
    /// moment. It needs no lock, so it works during a run.
    ///
    /// # Errors
    ///
    /// If there is no ledger, or `path` holds something other than a backup.
    /// An earlier backup is replaced only by a complete one.
    pub fn export_ledger(&self, path: &Path) -> Result<Backup> {
        export::export(&self.location(), path)
    }

    /// Adds to the ledger what the backup at `path` has and it lacks. No take
    /// is overwritten or lost, and importing twice is importing once.
    ///
    /// # Errors
    ///
    /// If the file is not a whole backup, one of its campaigns is running, it
    /// is of another service, or it and the ledger disagree. Then nothing is added.
    pub fn import_ledger(&self, path: &Path) -> Result<Backup> {
        import::import(&self.location(), path)
    }
}
