//! The runner's loop. Each turn decides what to start, commits what that
//! needs, starts it, and takes in what has ended.
//!
//! The order inside a turn is the protocol's "claim, then send": no call starts
//! until the changes that were made for it are durable.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use renderonce_keys::Fingerprint;
use renderonce_sume::{Usd, Wire, backoff};

use super::follow::Following;
use super::schedule::{Schedule, Task};
use super::spending::{Spending, TariffId};
use super::submit::{Sending, Submitter};
use super::transfer::Transfers;
use super::{Event, Parts, Progress, interrupted, timed_out};
use crate::Error;
use crate::error::Result;
use crate::history::History;
use crate::ledger::{self, Change, Scope, State, Step, Submission};
use crate::service::{Call, Done};

/// Results can be read again, so they are committed in batches, this far apart at most.
const COMMIT_EVERY: Duration = Duration::from_millis(200);
/// How long a halted run waits for the answers to its sends, each of which is a doubt less.
const GRACE: Duration = Duration::from_millis(700);

pub(crate) struct Ran {
    pub(crate) progress: Progress,
    /// Why it stopped short.
    pub(crate) error: Option<Error>,
}

/// A submission that this run is sending or following.
pub(super) struct Open {
    /// As the ledger has it once the pending changes are committed.
    pub(super) submission: Submission,
    /// The fingerprint and number of the take at each position.
    pub(super) takes: Vec<Option<(Fingerprint, u32)>>,
    /// It counts against the window.
    pub(super) has_slot: bool,
    /// Where it counts against `--max-usd`, and how many of its items still do.
    pub(super) unsettled: Option<(TariffId, usize)>,
    pub(super) sending: Option<Sending>,
    pub(super) following: Following,
}

pub(super) struct Runner<'a> {
    pub(super) parts: Parts<'a>,
    pub(super) history: &'a History,
    pub(super) scope: Scope,
    pub(super) wire: Wire,
    pub(super) now: Duration,
    pub(super) schedule: Schedule,
    pub(super) open: BTreeMap<usize, Open>,
    opened: usize,
    pub(super) slots_taken: usize,
    pub(super) submitter: Submitter,
    pub(super) transfers: Transfers,
    pub(super) spending: Spending,
    pub(super) progress: Progress,
    /// How many of this run's submissions in a row the service did not know afterwards.
    pub(super) lost_in_a_row: u32,
    /// How many renders in a row were completed with no file.
    pub(super) empty_in_a_row: u32,
    pending: Vec<Change>,
    /// When `pending` must be committed.
    commit_by: Option<Duration>,
    /// Once this is set nothing more is sent, and what is running is still collected.
    pub(super) error: Option<Error>,
    is_halted: bool,
}

impl<'a> Runner<'a> {
    /// A runner that follows what earlier runs left with the service.
    pub(super) fn new(parts: Parts<'a>, history: &'a History) -> Result<Self> {
        let campaign = &parts.engine.campaign;
        let mut runner = Self {
            history,
            scope: campaign.scope(),
            wire: campaign.wire(),
            now: parts.service.now(),
            schedule: Schedule::default(),
            open: BTreeMap::new(),
            opened: 0,
            slots_taken: 0,
            submitter: Submitter::new(campaign),
            transfers: Transfers::default(),
            spending: Spending::new(parts.options.max_usd, !parts.options.no_wait),
            progress: Progress::default(),
            lost_in_a_row: 0,
            empty_in_a_row: 0,
            pending: Vec::new(),
            commit_by: None,
            error: None,
            is_halted: false,
            parts,
        };
        for (index, submission) in history.snapshot.submissions.iter().enumerate() {
            if matches!(submission.state, State::Accepted | State::Lost) {
                let id = runner.reopen(index)?;
                runner.follow(id, None);
            }
        }
        Ok(runner)
    }

    pub(super) fn run(mut self) -> Ran {
        self.parts.observer.event(Event::Started);
        let error = match self.turns() {
            // The ledger is in an unknown state, so it is left as the last commit had it.
            Err(error) => Some(error),
            Ok(()) => self.error.or(self.transfers.error()),
        };
        Ran {
            progress: self.progress,
            error,
        }
    }

    fn turns(&mut self) -> Result<()> {
        let deadline = self
            .parts
            .options
            .timeout
            .map(|timeout| self.now.saturating_add(timeout));
        loop {
            self.now = self.parts.service.now();
            if self.parts.options.stop.load(Ordering::Relaxed) {
                self.halt(interrupted());
            }
            if self.is_halted {
                break;
            }
            let is_late = deadline.is_some_and(|deadline| self.now >= deadline);
            let calls = if is_late { Vec::new() } else { self.decide() };
            if self.commit_by.is_some_and(|time| time <= self.now) {
                self.commit()?;
            }
            for (ticket, call) in calls {
                self.parts.service.start(ticket, call);
            }
            self.parts.observer.event(Event::Progress(self.progress));

            let has_more = if is_late {
                self.has_plan_left()
            } else {
                self.waits_to_write()
            };
            if self.schedule.is_empty() && !has_more {
                break;
            }
            if is_late {
                self.halt(timed_out());
                break;
            }
            let wakes = [self.schedule.wakes(self.now), self.commit_by, deadline]
                .into_iter()
                .flatten()
                .min();
            self.take_in(wakes.unwrap_or(self.now + Duration::from_secs(1)));
        }

        let until = self.now + GRACE;
        while self.schedule.is_sending() && self.now < until {
            self.take_in(until);
        }
        self.pending.push(Change::Withdraw);
        self.commit()?;
        self.parts.observer.event(Event::Progress(self.progress));
        Ok(())
    }

    /// The calls to start in this turn.
    fn decide(&mut self) -> Vec<(u64, Call)> {
        let mut calls = Vec::new();
        loop {
            let Some(mut task) = self.schedule.next(self.now) else {
                if self.submit_next() || self.upload_next() {
                    continue;
                }
                return calls;
            };
            let call = match &mut task {
                Task::Send(id) => self.send(*id),
                Task::Poll(id) => self.poll(*id),
                Task::Fetch(fetch) => Some(Call::Api(self.wire.fetch(&fetch.run_id))),
                Task::Upload(upload) => self.error.is_none().then(|| upload.call()),
                Task::Download(download) => Some(download.call()),
            };
            if let Some(call) = call {
                calls.push((
                    self.schedule.start(task, !matches!(call, Call::Api(_))),
                    call,
                ));
            }
        }
    }

    fn take_in(&mut self, until: Duration) {
        let ended = self.parts.service.wait(until);
        self.now = self.parts.service.now();
        for (ticket, done) in ended {
            match done {
                Done::Api(outcome) => {
                    match self.schedule.finish(ticket, self.now, Some(&outcome)) {
                        Some(Task::Send(id)) => self.sent(id, &outcome),
                        Some(Task::Poll(id)) => self.polled(id, &outcome),
                        Some(Task::Fetch(fetch)) => self.fetched(fetch, &outcome),
                        Some(Task::Upload(upload)) => self.placed(upload, &outcome),
                        _ => {}
                    }
                }
                Done::Transfer(result) => match self.schedule.finish(ticket, self.now, None) {
                    Some(Task::Upload(upload)) => self.uploaded(upload, result),
                    Some(Task::Download(download)) => self.downloaded(download, result),
                    _ => {}
                },
            }
        }
    }

    fn commit(&mut self) -> Result<()> {
        self.commit_by = None;
        self.parts
            .ledger
            .apply(&self.scope, &std::mem::take(&mut self.pending))
    }

    /// Records a change, to be committed before any later call starts if `is_urgent`.
    pub(super) fn record(&mut self, change: Change, is_urgent: bool) {
        let time = if is_urgent {
            Duration::ZERO
        } else {
            self.now + COMMIT_EVERY
        };
        self.commit_by = Some(self.commit_by.map_or(time, |sooner| sooner.min(time)));
        self.pending.push(change);
    }

    /// Takes a step of the open submission `id`, and records it.
    pub(super) fn step(&mut self, id: usize, step: Step) {
        // A claim changes nothing here. Any other step that is refused will fail its commit.
        if !matches!(step, Step::Claim { .. }) {
            _ = ledger::advance(&mut self.get(id).submission, &step);
        }
        let is_urgent = !matches!(step, Step::End { .. } | Step::Charge { .. } | Step::Finish);
        self.record(
            Change::Step(self.open[&id].submission.key.clone(), step),
            is_urgent,
        );
    }

    pub(super) fn get(&mut self, id: usize) -> &mut Open {
        self.open
            .get_mut(&id)
            .expect("a submission stays open while it has a task")
    }

    pub(super) fn add_open(
        &mut self,
        submission: Submission,
        takes: Vec<Option<(Fingerprint, u32)>>,
    ) -> usize {
        let following = Following::new(takes.len());
        self.opened += 1;
        let open = Open {
            submission,
            takes,
            has_slot: false,
            unsettled: None,
            sending: None,
            following,
        };
        self.open.insert(self.opened, open);
        self.opened
    }

    /// Opens the submission at `index` in the snapshot, with the endings that it has.
    pub(super) fn reopen(&mut self, index: usize) -> Result<usize> {
        let submission = &self.history.snapshot.submissions[index];
        let mut takes = vec![None; submission.items as usize];
        for take in self
            .history
            .takes_in(index)
            .map(|take| self.history.take(take))
        {
            if let Some(place) = takes.get_mut(take.position as usize) {
                *place = Some((take.fingerprint, take.number));
            }
        }
        let mut following = Following::new(takes.len());
        self.parts
            .ledger
            .endings(&self.scope, Some(&submission.key), &mut |_, ending| {
                following.recall(ending)
            })?;
        self.progress.total += following.unseen();
        let id = self.add_open(submission.clone(), takes);
        self.get(id).following = following;
        Ok(id)
    }

    pub(super) fn set_slot(&mut self, id: usize, has_slot: bool) {
        let had_slot = std::mem::replace(&mut self.get(id).has_slot, has_slot);
        self.slots_taken = self.slots_taken + usize::from(has_slot) - usize::from(had_slot);
    }

    /// So many of a submission's items have their cost, as far as `--max-usd` will know it.
    pub(super) fn settle(&mut self, id: usize, items: usize, cost: Option<Usd>) {
        if let Some((tariff, left)) = &mut self.get(id).unsettled {
            let (tariff, items) = (*tariff, items.min(*left));
            *left -= items;
            self.spending.settle(tariff, items, cost);
        }
    }

    /// This run has no more to do with `id`. `cost` is that of each item that has none yet.
    pub(super) fn close(&mut self, id: usize, cost: Option<Usd>) -> Option<Open> {
        self.set_slot(id, false);
        self.settle(id, usize::MAX, cost);
        self.open.remove(&id)
    }

    /// Sends nothing more.
    pub(super) fn stop(&mut self, error: Error) {
        self.error.get_or_insert(error);
        for task in self.schedule.take_writes() {
            if let Task::Send(id) = task {
                self.leave(id);
            }
        }
    }

    /// Ends the run without waiting for what is running.
    pub(super) fn halt(&mut self, error: Error) {
        self.stop(error);
        self.is_halted = true;
    }

    /// When to try again after so many failures in a row, and not before the service said.
    pub(super) fn retry_time(&mut self, failures: u32, told: Option<Duration>) -> Duration {
        let own = backoff(
            if told.is_some() { 1 } else { failures },
            self.parts.service.jitter(),
        );
        self.now + own.max(told.unwrap_or_default())
    }

    /// Holds back the writes of a busy service, or every call, and says so once.
    pub(super) fn pause(&mut self, until: Duration, cause: &str, is_for_all: bool) {
        if self.schedule.writes_open(self.now).is_none() {
            let wait = until - self.now;
            self.notice(&format!(
                "the service is busy ({cause}): waiting {wait:.1?}"
            ));
        }
        match is_for_all {
            true => self.schedule.pause_all(until),
            false => self.schedule.pause_writes(until),
        }
    }

    pub(super) fn notice(&mut self, text: &str) {
        self.parts.observer.event(Event::Notice(text));
    }
}
