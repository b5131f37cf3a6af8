//! Carrying out a plan: a loop that routes events between parts with private state.
//!
//! A submission moves by value from the submitter, which alone can send, and only with a permit
//! from spending, to the follower. Each render then moves on to the downloads. Every part asks for
//! its calls and records its changes at the desk, which starts no call until the changes made for
//! it are durable: that is the protocol's "claim, then send".

mod desk;
mod downloads;
mod follower;
mod options;
pub(crate) mod spending;
mod submitter;
mod tasks;
mod uploads;

use std::time::Duration;

use hashbrown::HashSet;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::Change;
use renderonce_sume::Usd;

use self::desk::{Desk, Owner};
use self::downloads::Downloads;
use self::follower::Follower;
pub use self::follower::Scrutiny;
pub use self::options::{Event, Observer, Progress, RunOptions};
use self::spending::Spending;
pub use self::submitter::Order;
use self::submitter::{Room, Submitter};
use self::uploads::Uploads;
use crate::plan::price::Prices;
use crate::report::RowStatus;
use crate::results::Results;
use crate::service::{Asker, Bounds, Done, Ticket};
use crate::standing::{History, Standing};

/// How long a halted run waits for the answers to its sends, each of which is a doubt less.
const GRACE: Duration = Duration::from_millis(700);

pub struct RunOutcome {
    pub progress: Progress,
    /// The charges that became final.
    pub charged: Usd,
    /// The items with a render that could not be read.
    pub unread: Vec<Fingerprint>,
    pub has_upload_failed: bool,
    /// Why it stopped short.
    pub error: Option<Error>,
}

/// What every run works with. The ledger's lock is held.
pub struct Runner<'a> {
    desk: Desk<'a>,
    spending: Spending,
    follower: Follower,
    uploads: Uploads,
    downloads: Option<Downloads<'a>>,
    submitter: Option<Submitter<'a>>,
}

impl<'a> Runner<'a> {
    /// A runner that takes one look at what earlier runs left with the service. It has no
    /// submitter, and so cannot spend.
    pub fn to_look(
        campaign: &Campaign,
        history: &History,
        scrutiny: Scrutiny,
        ledger: &'a mut Ledger,
        asker: &'a mut Asker<'_>,
    ) -> Result<Self> {
        let spending = Spending::new(
            Vec::new(),
            Prices::proven(ledger.proofs(&history.scope)?),
            [],
        );
        let mut follower = Follower::new(campaign.wire(), true, false);
        let left =
            follower::left_by_earlier_runs(history, ledger, scrutiny, None, &HashSet::new())?;
        let mut desk = Desk::new(history.scope.clone(), ledger, asker, None);
        left.into_iter()
            .for_each(|it| follower.follow(it, None, &mut desk));
        Ok(Self {
            desk,
            spending,
            follower,
            uploads: Uploads::default(),
            downloads: None,
            submitter: None,
        })
    }

    /// A runner that sends `order`, and collects that and what earlier runs left.
    pub(crate) fn to_carry_out(
        campaign: &'a Campaign,
        standing: &'a Standing<'a>,
        order: Order<'a>,
        spending: Spending,
        ledger: &'a mut Ledger,
        asker: &'a mut Asker<'_>,
        observer: &'a mut dyn Observer,
    ) -> Result<Self> {
        let history = standing.history;
        let results = campaign
            .download
            .then(|| Results::read(campaign, standing, ledger));
        let results = results.transpose()?;
        let recent = desk::Recent::new(history, results.as_ref(), asker.service.calendar_ms());
        let failed = standing.rows_that_are(RowStatus::Failed);
        let failed = failed.map(|row| standing.row(row).fingerprint()).collect();
        let left = follower::left_by_earlier_runs(
            history,
            ledger,
            Scrutiny::Everything,
            Some(recent),
            &failed,
        )?;
        let uploads = Uploads::new(&order.purchase.work.chunks, standing.catalog, ledger)?;

        let mut follower =
            Follower::new(campaign.wire(), asker.bounds.no_wait, spending.is_capped());
        let mut desk = Desk::new(history.scope.clone(), ledger, asker, Some(observer));
        left.into_iter()
            .for_each(|it| follower.follow(it, None, &mut desk));
        let downloads = results
            .map(|results| Downloads::new(campaign, standing.catalog, &results, recent, &mut desk));
        Ok(Self {
            submitter: Some(Submitter::new(campaign, standing, order, &mut desk)),
            downloads: downloads.transpose()?,
            desk,
            spending,
            follower,
            uploads,
        })
    }

    pub(crate) fn has_work(&self) -> bool {
        self.follower.has_work()
    }

    pub fn run(mut self) -> RunOutcome {
        self.desk.tell(Event::Started);
        // After a failed write the ledger is in an unknown state, so nothing more is written.
        let error = self.turns().and_then(|()| self.wind_up()).err();
        let error = error.or_else(|| self.desk.take_error());
        RunOutcome {
            progress: self.desk.progress,
            charged: self.spending.charged(),
            error: self.spending.last_word(error, &mut self.desk),
            has_upload_failed: self.uploads.has_failed(),
            unread: self.follower.into_unread(),
        }
    }

    fn turns(&mut self) -> Result<()> {
        loop {
            let cut_short = self.desk.check_bounds().err();
            if cut_short.is_none() && !self.desk.is_halted() {
                self.start_calls();
            }
            self.desk.commit_and_call()?;
            let wakes = self.wakes();
            if self.desk.is_halted() {
                return Ok(());
            }
            if !self.desk.has_calls() && wakes.is_none() {
                let has_plan_left = self
                    .submitter
                    .as_ref()
                    .is_some_and(|it| it.has_plan_left(&self.desk));
                if !has_plan_left
                    || (cut_short.is_none() && !self.spending.give_up_waiting(&mut self.desk))
                {
                    return Ok(());
                }
            }
            if let Some(error) = cut_short {
                self.desk.halt(error);
                return Ok(());
            }
            if !self.desk.has_calls() && !self.desk.will_wait(wakes) {
                return Ok(());
            }
            for (owner, ticket, done) in self.desk.wait(wakes) {
                self.route(owner, ticket, done);
            }
        }
    }

    fn start_calls(&mut self) {
        let desk = &mut self.desk;
        self.follower.start_calls(desk);
        if let Some(downloads) = &mut self.downloads {
            downloads.start_calls(desk);
        }
        if let Some(submitter) = &mut self.submitter {
            let room = Room {
                running: self.follower.running(),
                is_behind: self.follower.is_behind()
                    || self.downloads.as_ref().is_some_and(Downloads::is_behind),
            };
            submitter.start_calls(room, &self.uploads, &mut self.spending, desk);
            self.uploads
                .start_calls(submitter.has_room(room, desk), desk);
        }
    }

    /// When time alone may next let something start. `None` if nothing waits for it.
    fn wakes(&self) -> Option<Duration> {
        let (desk, running) = (&self.desk, self.follower.running());
        let wakes = [
            self.follower.wakes(desk),
            self.uploads.wakes(desk),
            self.downloads.as_ref().and_then(|it| it.wakes(desk)),
            self.submitter
                .as_ref()
                .and_then(|it| it.wakes(running, desk)),
        ];
        wakes.into_iter().flatten().min()
    }

    fn route(&mut self, owner: Owner, ticket: Ticket, done: Done) {
        let (desk, spending) = (&mut self.desk, &mut self.spending);
        match (owner, done, &mut self.submitter, &mut self.downloads) {
            (_, Done::Panicked(cause), ..) => {
                let error = Error::new(
                    ErrorKind::Service,
                    "bug",
                    format!("a call broke off: {cause}"),
                );
                desk.halt(error.resumable("this is a bug in renderonce: please report it"));
            }
            (Owner::Submitter, Done::Api(outcome), Some(submitter), _) => {
                let running = self.follower.running();
                if let Some((followed, wait)) =
                    submitter.answered(ticket, &outcome, running, spending, desk)
                {
                    self.follower.follow(followed, wait, desk);
                }
            }
            (Owner::Follower, Done::Api(outcome), _, downloads) => {
                let Some(render) = self.follower.answered(ticket, &outcome, spending, desk) else {
                    return;
                };
                let is_telling = render.is_telling;
                if !downloads.as_mut().is_some_and(|it| it.add(render, desk)) && is_telling {
                    desk.collection.succeed();
                }
            }
            (Owner::Uploads, done, ..) => self.uploads.answered(ticket, done, desk),
            (Owner::Downloads, done, _, Some(downloads)) => downloads.answered(ticket, done, desk),
            _ => {}
        }
    }

    fn wind_up(&mut self) -> Result<()> {
        let until = self.desk.now() + GRACE;
        while self
            .submitter
            .as_ref()
            .is_some_and(Submitter::awaits_answers)
            && self.desk.now() < until
        {
            for (owner, ticket, done) in self.desk.wait_past_deadline(until) {
                self.route(owner, ticket, done);
            }
        }
        if let Some(submitter) = &mut self.submitter {
            submitter.leave_waiting(&mut self.spending);
            self.desk.record(Change::Withdraw);
        }
        if let Some(downloads) = self.downloads.take() {
            let has_sent_all = self.submitter.as_ref().is_some_and(Submitter::has_sent_all);
            downloads.finish(has_sent_all, &mut self.desk);
        }
        self.desk.commit()
    }
}

/// The bounds that `options` put on a command that begins now.
pub fn bounds(options: &RunOptions, now: Duration) -> Bounds {
    Bounds {
        deadline: options.timeout.map(|timeout| now.saturating_add(timeout)),
        stop: options.stop.clone(),
        no_wait: options.no_wait,
    }
}
