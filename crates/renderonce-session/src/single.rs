//! Single renders: the rows of one product, from any number of processes, with no campaign lock.
//!
//! A product is first *queued*: its owed items are claimed, and the budget is reserved. From then on
//! the ledger has all that is needed, and *finishing* it is the same for its own caller and for
//! whoever comes after a dead one. Both steps use a run's runner, on a ledger that is focused on the
//! product's rows. Where two callers race, the ledger declines one, which then reads it again.

mod leftovers;
mod memory;
mod photos;
mod queue;

use std::time::Duration;

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::Catalog;
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::Focus;
use renderonce_ledger::model::{Change, Lease, STALE, State, Step, Submission};

pub use self::memory::Memory;
use crate::look::look_for_product;
use crate::{Session, caps, prepare};
use renderonce_run::checks;
use renderonce_run::items::Items;
use renderonce_run::plan::price::Prices;
use renderonce_run::plan::{Purchase, Resend};
use renderonce_run::report::RowStatus;
use renderonce_run::runner::spending::Spending;
use renderonce_run::runner::submitter::declined::{PROOF_PATIENCE, unproven};
use renderonce_run::runner::{Event, Observer, Outlet, Role, RunOutcome, Runner};
use renderonce_run::standing::{History, Standing, doubt};

/// How often the ledger is read while another caller has the next move.
const POLL_MIN: Duration = Duration::from_millis(20);
const POLL_MAX: Duration = Duration::from_secs(2);

/// One caller.
pub struct Single<'a> {
    session: Session<'a>,
    memory: &'a Memory,
    observer: &'a mut dyn Observer,
    /// What its leases are held under.
    holder: u64,
    /// The submissions that it has queued.
    queued: Vec<IdempotencyKey>,
}

/// What the ledger has to be asked about for these rows.
pub fn focus_of(catalog: &Catalog) -> Focus {
    let rows = || (0..catalog.len()).map(|row| catalog.row(row));
    Focus {
        row_ids: rows().map(|row| row.id().to_owned()).collect(),
        items: rows()
            .filter(|row| row.is_valid())
            .map(|row| *row.fingerprint())
            .collect(),
        ..Focus::default()
    }
}

/// Fails if one of a product's rows is invalid.
pub fn check_rows(catalog: &Catalog) -> Result<()> {
    catalog
        .invalid()
        .first()
        .map_or(Ok(()), |row| Err(invalid_product(&row.message)))
}

fn invalid_product(cause: &str) -> Error {
    Error::new(
        ErrorKind::Input,
        "invalid_product",
        format!("the product is invalid: {cause}"),
    )
    .with_hint("mend it, or leave such products out with `where`")
}

impl<'a> Single<'a> {
    pub fn new(session: Session<'a>, memory: &'a Memory, observer: &'a mut dyn Observer) -> Self {
        let drawn = session.api.service.jitter() * (1u64 << 53) as f64;
        Self {
            holder: Lease::RUN + 1 + drawn as u64,
            session,
            memory,
            observer,
            queued: Vec::new(),
        }
    }

    /// Queues the product and finishes it. After an error, what it has queued and not sent is
    /// withdrawn, unless only the time was up.
    pub fn render(&mut self, items: &mut Items) -> Result<()> {
        let outcome = self.queue(items).and_then(|()| self.finish(items));
        if outcome
            .as_ref()
            .is_err_and(|it| it.kind() != ErrorKind::TimedOut)
        {
            self.withdraw();
        }
        outcome
    }

    /// Takes back what this caller has queued, unless that has been sent.
    fn withdraw(&mut self) {
        for key in std::mem::take(&mut self.queued) {
            let changes = [Change::Step(key, Step::Queue(false)), Change::Withdraw];
            _ = self
                .session
                .ledger
                .apply(&self.session.campaign.scope(), &changes);
        }
    }

    /// Sends, follows and downloads until every row has ended, whoever claimed its item. A row that
    /// is owed, or comes to be, is queued.
    pub fn finish(&mut self, items: &Items) -> Result<()> {
        let catalog = &items.catalog;
        let began = self.session.api.service.now();
        let mut proof_was_near = began;
        loop {
            let outcome = match self.send_and_collect(catalog) {
                Err(error) if error.code() == STALE => RunOutcome::default(),
                outcome => outcome?,
            };
            let mut history = self.read(focus_of(catalog))?;
            checks::reject_flagged(
                self.session.campaign,
                catalog,
                &mut history,
                self.session.ledger,
            )?;
            let standing = Standing::new(catalog, &history);
            let has = |is_it: fn(RowStatus) -> bool| {
                standing.indexes().any(|row| is_it(standing.status(row)))
            };
            let is_owed = has(RowStatus::is_owed);
            if !is_owed && !has(|it| matches!(it, RowStatus::Running | RowStatus::InDoubt)) {
                return self.end(outcome.error);
            }
            outcome
                .error
                .filter(|it| it.code() != STALE)
                .map_or(Ok(()), Err)?;
            if is_owed {
                self.queue_owed(items)?;
                continue;
            }
            self.check_doubts(&standing)?;

            self.observer.event(Event::Waiting);
            let now = self.session.api.service.now();
            let is_stuck = now - proof_was_near > POLL_MAX;
            match outcome.awaited_proof {
                Some(_) if !is_stuck => {}
                Some(awaited) if !self.collect_proof()? => {
                    if now - proof_was_near > PROOF_PATIENCE {
                        return Err(self.give_up_on_proof(&history, unproven(&awaited))?);
                    }
                }
                _ => proof_was_near = now,
            }
            self.session
                .api
                .pause(((now - began) / 20).clamp(POLL_MIN, POLL_MAX))?;
        }
    }

    /// Has new products refused for now. What is queued is withdrawn, unless the charge may yet come,
    /// as that of another campaign whose callers have died.
    fn give_up_on_proof(&mut self, history: &History, error: Error) -> Result<Error> {
        let Session {
            campaign, ledger, ..
        } = &mut self.session;
        let shared = campaign.budget.as_ref().and_then(|it| it.shared.as_deref());
        let mut may_come = false;
        // This campaign's own have just been asked about.
        let scopes = ledger.budget_scopes(&campaign.name, shared)?;
        for scope in scopes.iter().filter(|it| **it != history.scope) {
            let mut left = ledger.unsettled(scope)?.into_iter();
            may_come |= left.any(|it| it.is_open() && !it.submission.is_queued());
        }
        if !may_come {
            let submissions = history.snapshot.submissions.iter();
            self.queued = submissions
                .filter(|it| it.is_queued())
                .map(|it| it.key.clone())
                .collect();
            self.withdraw();
        }
        let proofs = prepare::proofs(self.session.campaign, self.session.ledger)?;
        self.memory
            .note_unproven(&error, proofs.len(), self.session.api.service.now());
        Ok(error)
    }

    /// The rows have ended, so trouble with a file or a cost is no reason to withhold them.
    fn end(&mut self, error: Option<Error>) -> Result<()> {
        match error {
            Some(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Some(error) => self.observer.event(Event::Warning(&error.to_string())),
            None => {}
        }
        Ok(())
    }

    /// Fails if a row waits for `resolve`, or this caller's tries at sending it have run out.
    fn check_doubts(&self, standing: &Standing<'_>) -> Result<()> {
        let (replay, snapshot) = (self.session.replay(), &standing.history.snapshot);
        let is_stuck = |it: &Submission| match it.sender_at(replay.calendar_ms) {
            Some(holder) if holder != self.holder => false,
            _ => {
                it.lease.is_some_and(|it| it.holder == self.holder)
                    || replay.why_needs_resolve(it).is_some()
            }
        };
        let takes = standing
            .rows_that_are(RowStatus::InDoubt)
            .filter_map(|row| standing.of(row).deciding);
        let submissions = takes.map(|take| snapshot.take(take).submission);
        let stuck = submissions.filter(|&it| is_stuck(snapshot.submission_at(it)));
        let doubts: Vec<_> = stuck.map(|it| replay.doubt(standing.history, it)).collect();
        doubt::error(&doubts).map_or(Ok(()), Err)
    }

    /// One pass of the runner over what the ledger has for these rows. It claims nothing.
    fn send_and_collect(&mut self, catalog: &Catalog) -> Result<RunOutcome> {
        let (campaign, mut history) = (self.session.campaign, self.read(focus_of(catalog))?);
        let now_ms = self.session.api.service.calendar_ms();
        let is_left_in_doubt = |it: &Submission| {
            matches!(it.state, State::Claimed | State::Conflict)
                && !it.is_queued()
                && it.sender_at(now_ms).is_none()
        };
        if history.snapshot.submissions.iter().any(is_left_in_doubt) {
            history = look_for_product(&mut self.session, catalog, history, &[])?.history;
        }
        let (standing, replay) = (Standing::new(catalog, &history), self.session.replay());
        let mut resends = prepare::resends(campaign, &standing, self.session.ledger, replay, None)?;
        let items = standing.items_in_use();
        resends.retain(|it| {
            it.takes
                .iter()
                .any(|take| items.contains(&take.fingerprint))
                && it.submission.sender_at(replay.calendar_ms).is_none()
        });
        let is_queued = |it: &Resend| it.submission.is_queued();
        if resends.iter().any(is_queued) && !self.memory.lets_send(self.session.api.service.now()) {
            resends.retain(|it| !is_queued(it));
        }
        if resends.is_empty() && !standing.indexes().any(|row| standing.status(row).is_owed()) {
            self.observer.event(Event::Waiting);
        }
        let purchase = Purchase {
            resends,
            work: Default::default(),
        };
        let prices = Prices::proven(prepare::proofs(campaign, self.session.ledger)?);
        let outcome = self.run(
            &standing,
            purchase,
            prices,
            String::new(),
            Role::Single(self.holder),
        )?;
        self.memory
            .note_collection(&outcome, self.session.api.service.now());
        Ok(outcome)
    }

    fn run(
        &mut self,
        standing: &Standing<'_>,
        purchase: Purchase,
        prices: Prices,
        route: String,
        role: Role,
    ) -> Result<RunOutcome> {
        let Session {
            campaign,
            ledger,
            api,
            sender,
        } = &mut self.session;
        let budget = caps::limit(campaign, api.service.calendar_ms());
        let spending = Spending::new(Vec::new(), prices, [], None).under(budget);
        let order = (
            purchase,
            Outlet {
                route,
                sender,
                role,
            },
        );
        Ok(Runner::to_carry_out(
            campaign,
            standing,
            order,
            spending,
            ledger,
            api,
            self.observer,
        )?
        .run())
    }

    fn read(&mut self, focus: Focus) -> Result<History> {
        self.session.ledger.focus_on(Some(focus));
        self.session.history()
    }
}
