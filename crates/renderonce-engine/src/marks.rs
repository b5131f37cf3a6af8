//! Marking rows. It changes what is owed, and spends nothing.

use renderonce_base::Result;
use renderonce_base::system::calendar_ms;
use renderonce_ledger::Access;
use renderonce_run::project::Opened;
use renderonce_run::recovery::decisions;
use renderonce_run::report::Marked;
use renderonce_run::standing::marks::{self, Mark, Marks, Rows};
use renderonce_run::standing::{History, Standing};

use crate::Engine;

impl Engine {
    /// Marks failed rows for another take. Marking twice is marking once.
    pub fn retry(&self, rows: Rows<'_>) -> Result<Marked> {
        self.mark(|standing| marks::mark(Mark::Retry, standing, rows))
    }

    /// Marks finished rows for another take, which the next run pays for.
    pub fn redo(&self, rows: Rows<'_>) -> Result<Marked> {
        self.mark(|standing| marks::mark(Mark::Redo, standing, rows))
    }

    /// Takes back a mark, or a new take that failed: the row is done again, with its last good take.
    pub fn undo_redo(&self, rows: Rows<'_>) -> Result<Marked> {
        self.mark(|standing| marks::mark(Mark::Undo, standing, rows))
    }

    /// Accepts a changed row's existing render for its new item. It binds that row alone.
    pub fn keep(&self, rows: Rows<'_>) -> Result<Marked> {
        self.mark(|standing| marks::mark(Mark::Keep, standing, rows))
    }

    /// Stores what `choose` makes of the standing, in the ledger and beside the receipts.
    pub(super) fn mark(
        &self,
        choose: impl FnOnce(&Standing<'_>) -> Result<Marks>,
    ) -> Result<Marked> {
        let Opened {
            catalog,
            mut history,
            ledger,
        } = self.project.open()?;
        drop(ledger);
        let marks = choose(&Standing::new(&catalog, &history))?;
        if !marks.changes.is_empty() {
            let mut ledger = self.project.ledger(Access::Write)?;
            ledger.apply(&history.scope, &marks.changes)?;
            history = History::read(&mut ledger, &history.scope)?;
            decisions::complete(&self.project.campaign, &history, calendar_ms())?;
        }
        Ok(Marked {
            marked: marks.rows,
            rows: Standing::new(&catalog, &history).counts(),
        })
    }
}
