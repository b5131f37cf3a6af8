//! Approving and rejecting takes. It changes what is owed, and spends nothing.

use std::path::Path;

use renderonce_base::Result;
use renderonce_base::system::calendar_ms;
use renderonce_ledger::model::TakeVerdict;
use renderonce_run::report::Marked;
use renderonce_run::standing::Standing;
use renderonce_run::standing::marks::Rows;
use renderonce_run::standing::verdicts::file::Saved;
use renderonce_run::standing::verdicts::{self, Decision};

use crate::Engine;

impl Engine {
    /// Approves the take that each row shows, or the row's take with this id, which may be of an
    /// earlier item. The row is then done, shows that take, and owes nothing.
    ///
    /// [`Rows::All`] is every row that is done and not rejected.
    pub fn approve(&self, rows: Rows<'_>, take_id: Option<&str>) -> Result<Marked> {
        self.judge(|it| verdicts::on_rows(it, rows, take_id, TakeVerdict::Approved, None))
    }

    /// Rejects the take that each row shows, and marks the row as [`redo`](Self::redo) does.
    /// Rejecting a take that the row no longer shows marks nothing.
    pub fn reject(
        &self,
        ids: &[String],
        take_id: Option<&str>,
        reason: Option<&str>,
    ) -> Result<Marked> {
        let rows = Rows::Ids(ids);
        self.judge(|it| verdicts::on_rows(it, rows, take_id, TakeVerdict::Rejected, reason))
    }

    /// Applies the decisions that the review page saved: all of them, or none if a line is at fault.
    /// Importing twice is importing once.
    pub fn import_decisions(&self, path: &Path) -> Result<Marked> {
        let saved = Saved::read(path)?;
        self.judge(|standing| saved.decisions(standing))
    }

    fn judge(&self, choose: impl FnOnce(&Standing<'_>) -> Result<Vec<Decision>>) -> Result<Marked> {
        self.mark(|it| Ok(verdicts::decide(it, &choose(it)?, calendar_ms())))
    }
}
