//! Carrying out a plan: a loop that routes events between parts with private state.
//!
//! A submission moves by value from the submitter, which alone can send, and only with a permit
//! from spending, to the follower. Each render then moves on to the downloads. Every part asks for
//! its calls and records its changes in the shared state, which starts no call until the changes made for
//! it are durable: that is the protocol's "claim, then send".

mod downloads;
mod follower;
mod options;
pub mod spending;
mod state;
pub mod submitter;
mod supply;
mod tasks;
mod uploads;

use std::time::Duration;

use hashbrown::HashSet;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Change, SANDBOX};
use renderonce_sume::Usd;

use self::downloads::Downloads;
use self::follower::Follower;
pub use self::follower::Reread;
pub use self::options::{Event, Observer, Progress, RunOptions};
use self::spending::Spending;
use self::state::{Owner, RunState};
pub use self::submitter::{Outlet, Role};
use self::submitter::{Room, Submitter};
use self::supply::PlannedChunks;
use self::uploads::Uploads;
use crate::plan::Purchase;
use crate::plan::keys::Keys;
use crate::plan::price::Prices;
use crate::report::RowStatus;
use crate::results::Results;
use crate::service::{Api, Bounds, Done, Ticket};
use crate::standing::{History, Standing};

/// How long a halted run waits for the answers to its sends, each of which is a doubt less.
const GRACE: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct RunOutcome {
    pub progress: Progress,
    /// The charges that became final.
    pub charged: Usd,
    /// The items with a render that could not be read.
    pub unread: Vec<Fingerprint>,
    pub has_upload_failed: bool,
    /// Renders or files could not be collected.
    pub has_collection_failed: bool,
    /// How many of its changes were dropped, as another caller had come first.
    pub overtaken: usize,
    /// Why a submission was left to wait for another's charge.
    pub awaited_proof: Option<Error>,
    /// No file of a render is known to be missing.
    pub has_every_file: bool,
    /// Some picture on the disk has not been checked.
    pub has_unchecked_files: bool,
    /// Why it stopped short.
    pub error: Option<Error>,
}

/// What every run and every single render works with.
pub struct Runner<'a> {
    run: RunState<'a>,
    spending: Spending,
    follower: Follower,
    uploads: Uploads,
    downloads: Option<Downloads<'a>>,
    submitter: Option<Submitter<'a>>,
    has_every_file: bool,
}

impl<'a> Runner<'a> {
    /// A runner that takes one look at what earlier runs left with the service. It has no
    /// submitter, and so cannot spend.
    pub fn to_look(
        campaign: &Campaign,
        history: &History,
        reread: Reread,
        ledger: &'a mut Ledger,
        api: &'a mut Api<'_>,
    ) -> Result<Self> {
        let prices = Prices::proven(ledger.proofs(&history.scope)?);
        let spending = Spending::new(Vec::new(), prices, [], None);
        let mut follower = Follower::new(campaign.wire_of(&history.scope), true, false);
        let left = follower::left_by_earlier_runs(history, ledger, reread, None, &HashSet::new())?;
        let mut run = RunState::new(history.scope.clone(), ledger, api, None);
        left.into_iter()
            .for_each(|it| follower.follow(it, None, &mut run));
        Ok(Self {
            run,
            spending,
            follower,
            uploads: Uploads::default(),
            downloads: None,
            submitter: None,
            has_every_file: true,
        })
    }

    /// A runner that sends `purchase`, and collects that and what earlier runs left.
    pub fn to_carry_out(
        campaign: &'a Campaign,
        standing: &'a Standing<'a>,
        (purchase, outlet): (Purchase, Outlet<'a>),
        spending: Spending,
        ledger: &'a mut Ledger,
        api: &'a mut Api<'_>,
        observer: &'a mut dyn Observer,
    ) -> Result<Self> {
        let history = standing.history;
        let role = outlet.role;
        let results = (campaign.download && role != Role::Queue)
            .then(|| Results::read(campaign, standing, ledger));
        let results = results.transpose()?;
        let recent = state::Recent::new(history, results.as_ref(), api.service.calendar_ms());
        let failed = standing.rows_that_are(RowStatus::Failed);
        let failed = failed.map(|row| standing.row(row).fingerprint()).collect();
        let mut left = Vec::new();
        if role != Role::Queue {
            left = follower::left_by_earlier_runs(
                history,
                ledger,
                Reread::Everything,
                Some(recent),
                &failed,
            )?;
        }
        if role != Role::Run {
            let items = standing.items_in_use();
            left.retain_mut(|it| it.narrow_to(&items));
        }
        let unreadable = ledger.unanswered(&history.scope)?.into_iter();
        let unreadable = unreadable.filter(|it| it.is_unreadable).map(|it| it.key);
        let entries = purchase.work.chunks.iter().flat_map(|chunk| &chunk.entries);
        let uploads = Uploads::new(
            entries.flat_map(|it| standing.row(it.row).uploads()),
            ledger,
        )?;

        let mut follower = Follower::new(campaign.wire(), api.bounds.no_wait, spending.is_capped());
        let mut run = RunState::new(history.scope.clone(), ledger, api, Some(observer));
        run.is_sandbox = outlet.sender.origin == SANDBOX;
        run.is_all_or_nothing = role == Role::Queue;
        left.into_iter()
            .for_each(|it| follower.follow(it, None, &mut run));
        let mut downloads = None;
        if let Some(results) = results {
            downloads
                .insert(Downloads::new(&results, &mut run)?)
                .add_missing(&results, recent, &mut run);
        }
        run.progress.total += purchase.lots().map(|(_, items)| items).sum::<usize>();
        let supply = Box::new(PlannedChunks::new(
            Keys::new(campaign, standing),
            purchase.work.chunks,
        ));
        let submitter = Submitter::new(
            campaign,
            outlet,
            purchase.resends,
            supply,
            unreadable.collect(),
        );
        Ok(Self {
            submitter: Some(submitter),
            has_every_file: true,
            downloads,
            run,
            spending,
            follower,
            uploads,
        })
    }

    pub fn has_work(&self) -> bool {
        self.follower.has_work()
    }

    pub fn run(mut self) -> RunOutcome {
        let has_unchecked_files = self
            .downloads
            .as_ref()
            .is_some_and(|it| it.has_unchecked_files);
        self.run.tell(Event::Started);
        // After a failed write the ledger is in an unknown state, so nothing more is written.
        let error = self.turns().and_then(|()| self.wind_up()).err();
        let error = error.or_else(|| self.run.take_error());
        RunOutcome {
            progress: self.run.progress,
            charged: self.spending.charged(),
            error: self.spending.last_word(error, &mut self.run),
            has_upload_failed: self.uploads.has_failed(),
            has_collection_failed: self.run.collection.has_just_failed(),
            overtaken: self.run.overtaken,
            awaited_proof: self.submitter.and_then(|it| it.awaited_proof),
            has_every_file: self.has_every_file,
            has_unchecked_files,
            unread: self.follower.into_unread(),
        }
    }

    fn turns(&mut self) -> Result<()> {
        loop {
            let cut_short = self.run.check_bounds().err();
            if cut_short.is_none() && !self.run.is_halted() {
                self.start_calls();
            }
            self.run.commit_and_call()?;
            if self.route_declined()? {
                continue;
            }
            let wakes = self.wakes();
            if self.run.is_halted() {
                return Ok(());
            }
            if !self.run.has_calls() && wakes.is_none() {
                let has_plan_left = self
                    .submitter
                    .as_ref()
                    .is_some_and(|it| it.has_plan_left(&self.run));
                if !has_plan_left
                    || (cut_short.is_none() && !self.spending.give_up_waiting(&mut self.run))
                {
                    return Ok(());
                }
            }
            if let Some(error) = cut_short {
                self.run.halt(error);
                return Ok(());
            }
            if !self.run.has_calls() && !self.run.will_wait(wakes) {
                return Ok(());
            }
            for (owner, ticket, done) in self.run.wait(wakes) {
                self.route(owner, ticket, done);
            }
        }
    }

    /// Gives whether the ledger has declined any send.
    fn route_declined(&mut self) -> Result<bool> {
        let (declined, running) = (self.run.take_declined(), self.follower.running());
        let has_any = !declined.is_empty();
        if let Some(submitter) = &mut self.submitter {
            for send in declined {
                submitter.declined(send, running, &mut self.spending, &mut self.run)?;
            }
        }
        Ok(has_any)
    }

    fn start_calls(&mut self) {
        let (rate_limits, run) = (self.run.rate_limits.clone(), &mut self.run);
        let _turn = rate_limits.take_turn();
        self.follower.start_calls(run);
        if let Some(downloads) = &mut self.downloads {
            downloads.start_calls(run);
        }
        if let Some(submitter) = &mut self.submitter {
            let room = Room {
                running: self.follower.running(),
                is_behind: self.follower.is_behind()
                    || self.downloads.as_ref().is_some_and(Downloads::is_behind),
            };
            submitter.start_calls(room, &self.uploads, &mut self.spending, run);
            self.uploads.start_calls(submitter.has_room(room, run), run);
        }
    }

    /// When time alone may next let something start. `None` if nothing waits for it.
    fn wakes(&self) -> Option<Duration> {
        let (run, running) = (&self.run, self.follower.running());
        let wakes = [
            self.follower.wakes(run),
            self.uploads.wakes(run),
            self.downloads.as_ref().and_then(|it| it.wakes(run)),
            self.submitter
                .as_ref()
                .and_then(|it| it.wakes(running, run)),
        ];
        wakes.into_iter().flatten().min()
    }

    fn route(&mut self, owner: Owner, ticket: Ticket, done: Done) {
        let (run, spending) = (&mut self.run, &mut self.spending);
        match (owner, done, &mut self.submitter, &mut self.downloads) {
            (_, Done::Panicked(cause), ..) => {
                let error = Error::new(
                    ErrorKind::Service,
                    "bug",
                    format!("a call broke off: {cause}"),
                );
                run.halt(error.resumable("this is a bug in renderonce: please report it"));
            }
            (Owner::Submitter, Done::Api(outcome), Some(submitter), _) => {
                let running = self.follower.running();
                if let Some((followed, wait)) =
                    submitter.answered(ticket, &outcome, running, spending, run)
                {
                    self.follower.follow(followed, wait, run);
                }
            }
            (Owner::Follower, Done::Api(outcome), submitter, downloads) => {
                let Some(render) = self.follower.answered(ticket, &outcome, spending, run) else {
                    return;
                };
                let mut lacks_files = false;
                if let (Some(submitter), Some(downloads)) = (submitter, downloads) {
                    for id in submitter.supply.rows_with(&render.take.0) {
                        lacks_files |= downloads.add(&id, &render, run);
                    }
                }
                if render.gates_sends && !lacks_files {
                    run.collection.succeed();
                }
            }
            (Owner::Uploads, done, ..) => self.uploads.answered(ticket, done, run),
            (Owner::Downloads, done, _, Some(downloads)) => downloads.answered(ticket, done, run),
            _ => {}
        }
    }

    fn wind_up(&mut self) -> Result<()> {
        let until = self.run.now() + GRACE;
        while self
            .submitter
            .as_ref()
            .is_some_and(Submitter::awaits_answers)
            && self.run.now() < until
        {
            for (owner, ticket, done) in self.run.wait_past_deadline(until) {
                self.route(owner, ticket, done);
            }
        }
        if let Some(submitter) = &mut self.submitter {
            submitter.leave_waiting(&mut self.spending);
            if submitter.role() == Role::Run {
                self.run.record(Change::Withdraw);
            }
        }
        if let Some(downloads) = self.downloads.take() {
            let has_sent_all = self.submitter.as_ref().is_some_and(Submitter::has_sent_all);
            self.has_every_file = downloads.has_every_file();
            downloads.finish(has_sent_all, &mut self.run);
        }
        self.run.commit()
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
