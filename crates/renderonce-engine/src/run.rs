//! A run: taking the lock before it, and the account after.

use std::path::Path;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_catalog::Catalog;
use renderonce_ledger::Ledger;
use renderonce_review::page;
use renderonce_run::checks;
use renderonce_run::plan::saved::SavedPlan;
use renderonce_run::project::history_of;

use renderonce_run::report::{Status, Summary};
use renderonce_run::runner as run;
use renderonce_run::runner::{Observer, RunOptions, RunOutcome};
use renderonce_run::service::Service;
use renderonce_run::standing::{History, Standing, doubt};
use renderonce_session::carry_out::{CarriedOut, carry_out};
use renderonce_session::idle;

use crate::{Engine, doctor};

impl Engine {
    /// Plans, asks, submits, waits and downloads. It is always safe to repeat,
    /// and never pays for more than the plan that `observer` confirmed.
    ///
    /// A run that stops short, or leaves failures or doubts, still gives a
    /// [`Summary`], whose `error` says so. `Err` means that nothing was sent,
    /// unless the ledger could not be read after [`Event::Started`](crate::Event::Started).
    pub fn run(&self, options: &RunOptions, observer: &mut dyn Observer) -> Result<Summary> {
        let _limit = (self.project.waits).limit(options.stop.clone(), options.timeout);
        let (mut http, sender) = self.connect()?;
        let bounds = run::bounds(options, http.now());
        let saved = options
            .plan
            .as_deref()
            .map(|path| self.read_plan(path))
            .transpose()?;
        self.project.refresh(&|| bounds.check(http.now()))?;
        let catalog = self.project.catalog()?;
        let mut ledger = self.lock(observer, || bounds.check(http.now()))?;
        let mut items = self.project.items(catalog, &mut ledger)?;
        let mut session = self.session(&mut ledger, &mut http, &sender, bounds);
        doctor::warn_before_first_use(&mut session, &items.catalog, observer)?;
        let CarriedOut {
            outcome,
            plan,
            idle,
        } = carry_out(session, &mut items, options, saved.as_ref(), observer)?;
        items.remove_reasons();
        drop(http);
        // The file may not be the one whose hash was remembered.
        if outcome.has_upload_failed {
            _ = std::fs::remove_file(self.project.campaign.hashes_path());
        }

        let (campaign, is_idle) = (&self.project.campaign, idle.is_some());
        let history = idle.map_or_else(
            || self.check_after_run(&items.catalog, &outcome, options, &mut ledger),
            Ok,
        );
        let history = history.map_err(|unread| outcome.error.clone().unwrap_or(unread))?;
        let standing = Standing::new(&items.catalog, &history);
        let status = self.status_of(&standing, &mut ledger)?;
        // Git replaces a file that it checks out, and what a run then adds to the old one is lost.
        let receipts = ledger.complete_receipts(&history.scope);
        let (results, page) = (campaign.results_path(), campaign.gallery_path());
        let written = match is_idle {
            true => Ok(()),
            false => page::write(&self.project, &standing, &items.photos, &mut ledger, &page),
        };
        if outcome.has_every_file
            && !outcome.has_unchecked_files
            && outcome.error.is_none()
            && written.is_ok()
        {
            // Without it the next run is only slower.
            _ = idle::note(campaign, &standing, &mut ledger);
        }
        Ok(Summary {
            submitted: outcome.progress.submitted,
            downloaded: outcome.progress.downloaded,
            run_usd: outcome.charged,
            left_out: plan.left_out,
            results,
            gallery: written.is_ok().then_some(page),
            error: (outcome.error)
                .or_else(|| doubt::error(&status.doubts))
                .or(receipts.err())
                .or(written.err())
                .or_else(|| failures(&status)),
            status,
        })
    }

    /// Checks the files that no run has checked, rejects what `retakes` allows, and gives the history.
    fn check_after_run(
        &self,
        catalog: &Catalog,
        outcome: &RunOutcome,
        options: &RunOptions,
        ledger: &mut Ledger,
    ) -> Result<History> {
        let campaign = &self.project.campaign;
        if outcome.has_unchecked_files && outcome.error.is_none() {
            let _wait = self.project.waits.begin("earlier renders to be checked");
            checks::check_on_disk(campaign, catalog, ledger, &options.stop)?;
        }
        let mut history = history_of(campaign, ledger)?;
        checks::reject_flagged(campaign, catalog, &mut history, ledger)?;
        Ok(history)
    }

    fn read_plan(&self, path: &Path) -> Result<SavedPlan> {
        let bytes = fs_err::read(path).map_err(|cause| {
            Error::new(ErrorKind::Input, "invalid_plan", cause).offering([Action::SavePlan])
        })?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let saved = SavedPlan::parse(&text, path, &self.project.campaign.scope())?;
        if saved.is_sandbox && !self.project.campaign.is_sandbox {
            let message = format!(
                "{} was saved in the sandbox, so it approves no real payment",
                path.display()
            );
            let error = Error::new(ErrorKind::Refused, "other_plan", message);
            return Err(error.offering([Action::UseSandbox, Action::SavePlan]));
        }
        Ok(saved)
    }
}

fn failures(status: &Status) -> Option<Error> {
    let message = format!(
        "{} of {} rows failed",
        status.rows.failed, status.rows.total
    );
    let error = Error::new(ErrorKind::RowsFailed, "rows_failed", message);
    (status.rows.failed > 0).then(|| match status.files_may_come {
        true => error
            .with_hint(
                "some were completed and charged, and their files may still come: ask again later",
            )
            .offering([Action::Finish]),
        false => error
            .with_hint("mend those rows, or ask for another take")
            .offering([Action::Retry]),
    })
}
