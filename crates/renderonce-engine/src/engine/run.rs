//! A run: the free looks and the checks before anything is spent, and the account after.

use std::path::Path;

use renderonce_catalog::Catalog;
use renderonce_sume::Usd;

use super::look::look_before_paying;
use super::plan::{PreparedPlan, Wish, prepare};
use super::{Engine, Session, caps, doctor};
use crate::error::{Action, Error, ErrorKind, Result};
use crate::ledger::receipts::Receipts;
use crate::model::Change;
use crate::plan::saved::SavedPlan;
use crate::recovery::decisions;
use crate::report::{Plan, Status, Summary};
use crate::results::export;
use crate::run::{self, Event, Observer, Order, RunOptions, RunOutcome, Runner};
use crate::service::{Service, target};
use crate::standing::doubt::{self, Replay};
use crate::standing::{History, Standing, aliases};

impl Engine {
    /// Plans, asks, submits, waits and downloads. It is always safe to repeat,
    /// and never pays for more than the plan that `observer` confirmed.
    ///
    /// A run that stops short, or leaves failures or doubts, still gives a
    /// [`Summary`], whose `error` says so. `Err` means that nothing was sent,
    /// unless the ledger could not be read after [`Event::Started`].
    pub fn run(&self, options: &RunOptions, observer: &mut dyn Observer) -> Result<Summary> {
        let (mut http, sender) = self.connect()?;
        let bounds = run::bounds(options, http.now());
        let saved = options
            .plan
            .as_deref()
            .map(|path| self.read_plan(path))
            .transpose()?;
        self.refresh(&|| bounds.check(http.now()))?;
        let catalog = self.catalog()?;
        let mut ledger = self.lock(observer, || bounds.check(http.now()))?;
        let mut session = self.session(&mut ledger, &mut http, &sender, bounds);
        doctor::warn_before_first_use(&mut session, &catalog, observer)?;
        let (outcome, plan) = carry_out(session, &catalog, options, saved.as_ref(), observer)?;
        drop(http);
        // The file may not be the one whose hash was remembered.
        if outcome.has_upload_failed {
            _ = std::fs::remove_file(self.campaign.hashes_path());
        }

        let history = History::read(&mut ledger, &self.campaign.scope())
            .map_err(|unread| outcome.error.clone().unwrap_or(unread))?;
        // Git replaces a file that it checks out, and what a run then adds to the old one is lost.
        let receipts = (outcome.progress.submitted > 0).then(|| {
            Receipts::of(&self.campaign).complete(&history.scope, &sender.origin, &history.snapshot)
        });
        let standing = Standing::new(&catalog, &history);
        let status = self.status_of(&standing, &mut ledger)?;
        let results = self.campaign.results_path();
        let page = results.join("gallery.html");
        let written = export::write(
            &self.campaign,
            &standing,
            &mut ledger,
            self.ledger.as_ref(),
            &page,
        );
        Ok(Summary {
            submitted: outcome.progress.submitted,
            downloaded: outcome.progress.downloaded,
            run_usd: outcome.charged,
            left_out: plan.left_out,
            results,
            gallery: written.is_ok().then_some(page),
            error: (outcome.error)
                .or_else(|| doubt::error(&status.doubts))
                .or(receipts.and_then(Result::err))
                .or(written.err())
                .or_else(|| failures(&status)),
            status,
        })
    }

    fn read_plan(&self, path: &Path) -> Result<SavedPlan> {
        let bytes = fs_err::read(path).map_err(|cause| {
            Error::new(ErrorKind::Input, "invalid_plan", cause).offering([Action::SavePlan])
        })?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let saved = SavedPlan::parse(&text, path, &self.campaign.scope())?;
        if saved.is_sandbox && !self.campaign.is_sandbox {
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

pub(crate) fn carry_out(
    mut session: Session<'_>,
    catalog: &Catalog,
    options: &RunOptions,
    saved: Option<&SavedPlan>,
    observer: &mut dyn Observer,
) -> Result<(RunOutcome, Plan)> {
    let (campaign, sender, scope) = (session.campaign, session.sender, session.campaign.scope());
    let receipts = Receipts::of(campaign);
    session.ledger.check_origin(&sender.origin)?;
    session.ledger.apply(&scope, &[Change::Withdraw])?;
    if !options.start_over {
        receipts.check(session.ledger)?;
    }
    let look = look_before_paying(&mut session, catalog)?;
    let (
        history,
        Session {
            ledger, mut asker, ..
        },
    ) = (&look.history, session);

    let standing = Standing::new(catalog, history);
    let calendar_ms = asker.service.calendar_ms();
    let replay = Replay {
        calendar_ms,
        window: campaign.replay_window,
        sender: Some(sender),
    };
    let wish = Wish {
        selection: &options.selection,
        saved,
        held_back: &look.held_back,
    };
    let mut prepared = prepare(campaign, &standing, ledger, Some(&mut asker), replay, &wish)?;
    asker.check_bounds()?;
    let spending = caps::spending(&mut prepared, options, saved, history, look.charged, ledger)?;
    let checked = (prepared.plan.check(options.skip_invalid))
        .and_then(|()| caps::check_count(&prepared, options))
        .and_then(|()| spending.check(&prepared.plan));

    let PreparedPlan {
        mut plan, purchase, ..
    } = prepared;
    plan.notes.extend(look.notes);
    plan.warnings.extend(look.warnings);
    if spending.is_capped() {
        plan.note_unproven_price();
    } else if saved.is_some() && plan.spends() {
        plan.warnings
            .push("the saved plan has no price, so its list of takes is the only bound".into());
    }
    if let Some(price) = plan
        .estimate_usd
        .filter(|&price| price > Usd::ZERO && checked.is_ok())
    {
        // Only a warning: the estimate may be high, and running out costs nothing.
        let short = target::balance(&mut asker).filter(|&balance| balance < price);
        plan.warnings.extend(short.map(|balance| {
            format!("the balance of ${balance} will not cover the estimate of ${price}: the run stops where it runs out")
        }));
    }
    observer.event(Event::Planned(&plan));
    checked?;
    let route =
        (!purchase.work.chunks.is_empty()).then(|| target::route(&campaign.target, &mut asker));
    asker.check_bounds()?;
    let route = route.transpose()?.unwrap_or_default();
    if plan.spends() && !observer.confirm(&plan) {
        return Err(Error::new(
            ErrorKind::Input,
            "declined",
            "the plan was not confirmed",
        ));
    }

    if options.start_over {
        receipts.set_aside_missing(ledger)?;
    }
    let receipts = receipts.complete(&scope, &sender.origin, &history.snapshot)?;
    decisions::complete(campaign, history, calendar_ms)?;
    let planned = purchase.work.chunks.iter().flat_map(|chunk| &chunk.entries);
    ledger.apply(
        &scope,
        &aliases::changes(&standing, planned.map(|entry| entry.row)),
    )?;
    let order = Order {
        purchase,
        route,
        sender,
        receipts,
    };
    let runner = Runner::to_carry_out(
        campaign, &standing, order, spending, ledger, &mut asker, observer,
    )?;
    let mut outcome = runner.run();
    outcome.charged += look.charged;
    Ok((outcome, plan))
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
