//! Decisions. They change which take a row uses and what is owed, and spend nothing.

use std::path::Path;

use renderonce_base::Result;
use renderonce_base::system::calendar_ms;
use renderonce_ledger::Access;
use renderonce_ledger::model::{Kind, TakeVerdict};
use renderonce_photos::Purpose;
use renderonce_run::decide::mailed::Saved;
use renderonce_run::decide::{Request, Rows, decide, marks, named, reworded};
use renderonce_run::project::Opened;
use renderonce_run::report::Marked;
use renderonce_run::standing::Standing;

use crate::Engine;

impl Engine {
    /// Makes decisions under this name, which exports give as `decided_by`.
    #[must_use]
    pub fn with_reviewer(mut self, name: &str) -> Self {
        self.project.reviewer = Some(name.to_owned());
        self
    }

    /// Approves the take that each row shows, or the row's take with this id, which may be of an
    /// earlier item. The row is then done, shows that take, and owes nothing.
    ///
    /// [`Rows::All`] is every row that is done, and neither rejected nor flagged.
    pub fn approve(&self, rows: Rows<'_>, take_id: Option<&str>) -> Result<Marked> {
        self.decide(|it| named::on_rows(it, rows, take_id, TakeVerdict::Approved, None))
    }

    /// As [`approve`](Self::approve), and picks one of each take's pictures, from 1. Only that one is
    /// published, or used by a later step.
    pub fn approve_file(&self, ids: &[String], take_id: Option<&str>, file: u32) -> Result<Marked> {
        self.decide(|it| {
            let mut requests =
                named::on_rows(it, Rows::Ids(ids), take_id, TakeVerdict::Approved, None)?;
            requests.iter_mut().for_each(|it| it.file = Some(file));
            Ok(requests)
        })
    }

    /// Rejects the take that each row shows, and asks for another as [`redo`](Self::redo) does.
    /// Rejecting a take that a later one has replaced asks for nothing.
    pub fn reject(
        &self,
        ids: &[String],
        take_id: Option<&str>,
        reason: Option<&str>,
    ) -> Result<Marked> {
        self.decide(|it| named::on_rows(it, Rows::Ids(ids), take_id, TakeVerdict::Rejected, reason))
    }

    /// Marks failed rows for another take. Marking twice is marking once.
    pub fn retry(&self, rows: Rows<'_>) -> Result<Marked> {
        self.decide(|it| marks::requests(Kind::Retry, it, rows))
    }

    /// Marks finished rows for another take, which the next run pays for.
    pub fn redo(&self, rows: Rows<'_>) -> Result<Marked> {
        self.decide(|it| marks::requests(Kind::Redo, it, rows))
    }

    /// Takes back a mark, or a new take that failed: the row is done again, with its last good take.
    pub fn undo_redo(&self, rows: Rows<'_>) -> Result<Marked> {
        self.decide(|it| marks::requests(Kind::Settle, it, rows))
    }

    /// Accepts a changed row's existing render for its new item, unless that render is rejected.
    pub fn keep(&self, rows: Rows<'_>) -> Result<Marked> {
        self.decide(|it| marks::requests(Kind::Keep, it, rows))
    }

    /// Keeps the rows that differ only because `[item]` or the target was edited, and not those
    /// whose own cells changed.
    pub fn keep_reworded(&self) -> Result<Marked> {
        let project = &self.project;
        self.decide(|standing| {
            reworded::requests(&project.campaign, standing, |item| {
                let ledger = &mut project.ledger(Access::Read)?;
                let mut items = project.items(project.catalog_with_item(item)?, ledger)?;
                items.recognise_photos(standing.history, ledger, Purpose::Standing, &mut || {
                    Ok(())
                })?;
                Ok(items.catalog)
            })
        })
    }

    /// Applies the decisions that the review page saved. It skips those whose row or take is gone,
    /// and those that would overrule one which their maker had not seen. A line that is no decision
    /// is an error, and then none is applied. Importing twice is importing once.
    pub fn import_decisions(&self, path: &Path) -> Result<Marked> {
        let (saved, mut unknown) = (Saved::read(path)?, Vec::new());
        let mut marked = self.decide(|standing| {
            let (requests, skipped) = saved.requests(standing)?;
            unknown = skipped;
            Ok(requests)
        })?;
        marked.skipped.append(&mut unknown);
        Ok(marked)
    }

    /// Decides on what `choose` asks for, and stores that in the ledger and the decisions file.
    fn decide(&self, choose: impl FnOnce(&Standing<'_>) -> Result<Vec<Request>>) -> Result<Marked> {
        let reviewer = named::reviewer(self.project.reviewer.as_deref())?;
        let Opened {
            catalog,
            photos,
            mut history,
            ledger,
        } = self.project.open()?;
        drop(ledger);
        let mut requests = choose(&Standing::new(&catalog, &history))?;
        for request in requests.iter_mut().filter(|it| it.by.is_none()) {
            request.by.clone_from(&reviewer);
        }
        if requests.iter().any(|it| it.file.is_some()) {
            named::check_picks(
                &catalog,
                &history,
                &mut self.project.ledger(Access::Read)?,
                &requests,
            )?;
        }
        let decided = decide(&catalog, &mut history, &requests, calendar_ms());
        if !decided.made.is_empty() {
            let (mut ledger, mut changes) =
                (self.project.ledger(Access::Write)?, decided.changes());
            changes.extend(photos.changes_for(&history, &changes));
            changes.extend(reworded::remember(
                &self.project.campaign,
                &history,
                calendar_ms(),
            ));
            ledger.share_decisions(&history)?;
            ledger.apply(&history.scope, &changes)?;
        }
        Ok(Marked {
            marked: decided.rows(),
            skipped: decided.skipped,
            rows: Standing::new(&catalog, &history).counts(),
        })
    }
}
