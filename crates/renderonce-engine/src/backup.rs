//! Backing a ledger up, and restoring it.

use std::path::Path;

use renderonce_base::Result;
use renderonce_base::system::Waits;
use renderonce_ledger as ledger;
use renderonce_ledger::Backup;

use crate::{Engine, LedgerAt};

impl Engine {
    /// Writes the whole ledger, every campaign of it, to `path` as of one
    /// moment. It needs no lock, so it works during a run.
    ///
    /// # Errors
    ///
    /// If there is no ledger, or `path` holds something other than a backup.
    /// An earlier backup is replaced only by a complete one.
    pub fn export_ledger(&self, path: &Path) -> Result<Backup> {
        ledger::export(&self.project.location(), path, &self.project.waits)
    }

    /// Adds to the ledger what the backup at `path` has and it lacks. No take
    /// is overwritten or lost, and importing twice is importing once.
    ///
    /// # Errors
    ///
    /// If the file is not a whole backup, one of its campaigns is running, it
    /// is of another service, or it and the ledger disagree. Then nothing is added.
    pub fn import_ledger(&self, path: &Path) -> Result<Backup> {
        ledger::import(&self.project.location(), path, &self.project.waits)
    }
}

impl LedgerAt {
    /// As [`Engine::export_ledger`], with no campaign.
    pub fn export(&self, path: &Path, waits: &Waits) -> Result<Backup> {
        ledger::export(&self.0, path, waits)
    }

    /// As [`Engine::import_ledger`], with no campaign.
    pub fn import(&self, path: &Path, waits: &Waits) -> Result<Backup> {
        ledger::import(&self.0, path, waits)
    }
}
