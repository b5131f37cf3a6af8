//! Following accepted work to its results. Nothing here can lead to a submit.

use std::time::Duration;

use renderonce_sume::{End, Outcome, Poll, ReadFault, Render, Reply, read};

use super::runner::Runner;
use super::schedule::Task;
use crate::ledger::{Ending, State, Step, TakeState};
use crate::service::{Call, bad_credentials, read_error};
use crate::{Error, ErrorKind, results};

/// With back-off, about 25 seconds: a blip should not end a run of hours.
const READ_TRIES: u32 = 8;
/// Work that was only just accepted may not be readable at once.
const NOT_FOUND_TRIES: u32 = 3;
/// With back-off, about three seconds. An answer that is of no use will hardly get better.
const USELESS_TRIES: u32 = 5;
/// A charge is final a moment after its job ends. A later run asks again.
const COST_TRIES: u32 = 5;
/// A wrongly guessed route loses every submission, and each was paid for.
const LOST_IN_A_ROW_MAX: u32 = 3;
/// So does a wrong guess at where a reply has its files.
const EMPTY_IN_A_ROW_MAX: u32 = 3;
const POLL_MIN: Duration = Duration::from_millis(10);
const POLL_MAX: Duration = Duration::from_secs(5);

pub(super) struct Following {
    /// It was accepted in this run.
    pub(super) is_fresh: bool,
    /// By position: the item is known to have ended.
    seen: Vec<bool>,
    /// The positions and run ids of stored endings whose cost is not final.
    costs_pending: Vec<(u32, String)>,
    since: Duration,
    poll_failures: u32,
    /// Polls and fetches that are scheduled or under way.
    tasks: usize,
    /// The service does not know it or one of its runs, or will not say how they ended.
    is_missing: bool,
    /// Something is left for a later run to read.
    is_unfinished: bool,
}

pub(super) struct Fetch {
    id: usize,
    position: u32,
    pub(super) run_id: String,
    /// What the queue said of its failure.
    error: Option<String>,
    failures: u32,
    /// How often asking for its cost got 404.
    not_found: u32,
    /// How often its ending has been stored without a final cost.
    cost_tries: u32,
}

impl Following {
    pub(super) fn new(items: usize) -> Self {
        Self {
            is_fresh: false,
            seen: vec![false; items],
            costs_pending: Vec::new(),
            since: Duration::ZERO,
            poll_failures: 0,
            tasks: 0,
            is_missing: false,
            is_unfinished: false,
        }
    }

    /// Takes note of an ending that an earlier run stored.
    pub(super) fn recall(&mut self, ending: Ending) {
        if let Some(seen) = self.seen.get_mut(ending.position as usize) {
            *seen = true;
        }
        let run_id = ending.run_id.filter(|_| ending.is_cost_pending);
        self.costs_pending
            .extend(run_id.map(|run_id| (ending.position, run_id)));
    }

    pub(super) fn unseen(&self) -> usize {
        self.seen.iter().filter(|&&seen| !seen).count()
    }
}

impl Runner<'_> {
    /// Starts to follow `id`, with a first poll after `wait`.
    pub(super) fn follow(&mut self, id: usize, wait: Option<Duration>) {
        let now = self.now;
        let following = &mut self.get(id).following;
        following.since = now;
        let (is_running, is_fresh) = (following.unseen() > 0, following.is_fresh);
        for (position, run_id) in std::mem::take(&mut following.costs_pending) {
            self.add_fetch(Fetch {
                id,
                position,
                run_id,
                error: None,
                failures: 0,
                not_found: 0,
                cost_tries: COST_TRIES,
            });
        }
        let is_lost = self.open[&id].submission.state == State::Lost;
        self.set_slot(id, is_running && !is_lost);
        if is_fresh && self.parts.options.no_wait {
            return;
        }
        self.get(id).following.tasks += 1;
        match is_running {
            true => self
                .schedule
                .add_at(now + wait.unwrap_or_default(), Task::Poll(id)),
            false => self.end_task(id),
        }
    }

    fn add_fetch(&mut self, fetch: Fetch) {
        self.get(fetch.id).following.tasks += 1;
        self.schedule.add(Task::Fetch(fetch));
    }

    pub(super) fn poll(&self, id: usize) -> Option<Call> {
        let submission = &self.open[&id].submission;
        Some(Call::Api(self.wire.poll(
            submission.service_id.as_deref()?,
            submission.status_route.as_deref(),
        )))
    }

    pub(super) fn polled(&mut self, id: usize, outcome: &Outcome) {
        let service_id = self.open[&id]
            .submission
            .service_id
            .clone()
            .unwrap_or_default();
        let poll = read(outcome, |data| self.wire.read_poll(&service_id, data));
        match poll.and_then(|poll| self.take_poll(id, poll)) {
            Ok(_) if self.open[&id].following.unseen() == 0 => {
                self.set_slot(id, false);
                self.end_task(id);
            }
            Ok(_) if self.parts.options.no_wait => self.get(id).following.is_unfinished = true,
            Ok(told) => {
                // Without a hint, the wait is a fiftieth of the time so far, and so is the time that it can waste.
                let following = &self.open[&id].following;
                let own = (self.now.saturating_sub(following.since) / 50).clamp(POLL_MIN, POLL_MAX);
                self.schedule.add_at(
                    self.now + told.filter(|told| !told.is_zero()).unwrap_or(own),
                    Task::Poll(id),
                );
            }
            Err(fault) => {
                let mut failures = self.open[&id].following.poll_failures;
                match self.read_again(id, &mut failures, outcome, fault, &service_id) {
                    Some(time) => {
                        self.get(id).following.poll_failures = failures;
                        self.schedule.add_at(time, Task::Poll(id));
                    }
                    None => {
                        if self.open[&id].following.is_missing {
                            self.set_slot(id, false);
                        }
                        self.end_task(id);
                    }
                }
            }
        }
    }

    /// Gives how long the service asks to wait before the next poll.
    fn take_poll(&mut self, id: usize, poll: Poll) -> Result<Option<Duration>, ReadFault> {
        let seen = &self.open[&id].following.seen;
        let mut is_listed = vec![false; seen.len()];
        for item in &poll.items {
            // Were they counted from 1, say, each render would land on its neighbour's row.
            if is_listed
                .get_mut(item.index)
                .is_none_or(|is_listed| std::mem::replace(is_listed, true))
            {
                return Err(ReadFault::Failed(format!(
                    "its item {} is not one that was sent, or is there twice",
                    item.index
                )));
            }
        }
        let has_news = poll
            .items
            .iter()
            .any(|item| item.end.is_some() && !seen[item.index]);
        if self.open[&id].submission.state == State::Lost && (has_news || !poll.is_over) {
            self.step(id, Step::Recover);
            self.set_slot(id, true);
        }
        for item in poll.items {
            // Results join their items by the stored index, never by their order.
            let seen = &mut self.get(id).following.seen[item.index];
            let Some(end) = item.end.filter(|_| !*seen) else {
                continue;
            };
            let position = item.index as u32;
            *seen = item.run_id.is_some() || end != End::Completed;
            match item.run_id {
                Some(run_id) => self.add_fetch(Fetch {
                    id,
                    position,
                    run_id,
                    error: item.error,
                    failures: 0,
                    not_found: 0,
                    cost_tries: 0,
                }),
                None if end == End::Completed => {}
                None => {
                    let ending = ending(position, end, None, item.error);
                    self.settle(id, 1, results::cost(&ending));
                    self.progress.failed += 1;
                    self.step(
                        id,
                        Step::End {
                            ending,
                            reply: None,
                        },
                    );
                }
            }
        }
        let following = &mut self.get(id).following;
        if poll.is_over && following.unseen() > 0 {
            return Err(ReadFault::Failed(
                "it is over, but some of its items have no result".into(),
            ));
        }
        following.poll_failures = 0;
        Ok(poll.next_poll)
    }

    pub(super) fn fetched(&mut self, mut fetch: Fetch, outcome: &Outcome) {
        let id = fetch.id;
        let again = match read(outcome, |data| self.wire.read_render(data)) {
            Ok(render) => self.take_render(&mut fetch, render, outcome),
            // The render is in hand, so it is not lost. Only its cost is given up, and not at once.
            Err(ReadFault::NotFound(_)) if fetch.cost_tries > 0 => {
                fetch.not_found += 1;
                (fetch.not_found < NOT_FOUND_TRIES).then(|| self.retry_time(fetch.not_found, None))
            }
            Err(fault) => self.read_again(id, &mut fetch.failures, outcome, fault, &fetch.run_id),
        };
        match again {
            Some(time) => self.schedule.add_at(time, Task::Fetch(fetch)),
            None => self.end_task(id),
        }
    }

    /// Gives when to ask again for the cost.
    fn take_render(
        &mut self,
        fetch: &mut Fetch,
        render: Render,
        outcome: &Outcome,
    ) -> Option<Duration> {
        let (id, position) = (fetch.id, fetch.position);
        let error = render.error.or(fetch.error.clone());
        let ending = Ending {
            artifacts: render.artifacts,
            cost: render.cost,
            is_cost_pending: render.is_cost_pending,
            ..ending(position, render.end, Some(fetch.run_id.clone()), error)
        };
        let cost = results::cost(&ending);
        if fetch.cost_tries == 0 {
            self.end(id, ending, outcome);
        } else if !render.is_cost_pending {
            self.step(
                id,
                Step::Charge {
                    position,
                    cost: render.cost,
                },
            );
        }

        fetch.cost_tries += 1;
        if render.is_cost_pending && fetch.cost_tries <= COST_TRIES && !self.parts.options.no_wait {
            return Some(self.retry_time(fetch.cost_tries, None));
        }
        self.get(id).following.is_unfinished |= render.is_cost_pending;
        self.settle(id, 1, cost);
        None
    }

    fn end(&mut self, id: usize, mut ending: Ending, outcome: &Outcome) {
        if ending.state == TakeState::Done && ending.artifacts.is_empty() {
            (ending.state, ending.error) = (TakeState::Failed, Some(results::NO_FILE.into()));
            self.empty_in_a_row += 1;
            if self.empty_in_a_row >= EMPTY_IN_A_ROW_MAX {
                let message = format!(
                    "{EMPTY_IN_A_ROW_MAX} renders in a row were completed and charged, and gave no file"
                );
                self.stop(Error::new(ErrorKind::Service, "no_artifacts", message).with_hint(
                    "check that the target makes images or video. `renderonce ledger export FILE` shows its replies",
                ));
            }
        }
        if ending.state == TakeState::Done {
            self.empty_in_a_row = 0;
            self.progress.done += 1;
        } else {
            self.progress.failed += 1;
        }
        self.download_render(id, &ending);
        let reply = outcome.as_ref().ok().map(|reply| reply.body().to_owned());
        self.step(id, Step::End { ending, reply });
    }

    /// When to repeat a read of `what` that failed, or `None` to give it up for this run.
    fn read_again(
        &mut self,
        id: usize,
        failures: &mut u32,
        outcome: &Outcome,
        fault: ReadFault,
        what: &str,
    ) -> Option<Duration> {
        let open = &self.open[&id];
        let (is_fresh, is_lost) = (
            open.following.is_fresh,
            open.submission.state == State::Lost,
        );
        let is_useless =
            matches!(fault, ReadFault::Refused(_)) || outcome.as_ref().is_ok_and(Reply::is_success);
        *failures += u32::from(!matches!(fault, ReadFault::Busy(..)));
        match fault {
            ReadFault::Busy(told, cause) => {
                let until = self.retry_time(3, told);
                self.pause(until, &cause, true);
                if !self.parts.options.no_wait {
                    return Some(until);
                }
            }
            ReadFault::Credentials(fault) => self.halt(bad_credentials(fault)),
            ReadFault::NotFound(_) if *failures >= NOT_FOUND_TRIES || !is_fresh => {
                self.get(id).following.is_missing = true;
            }
            _ if is_useless && is_lost => self.get(id).following.is_missing = true,
            // As lost it can be resolved, and later runs look at it once and go on.
            fault if is_useless && *failures >= USELESS_TRIES => {
                self.get(id).following.is_missing = true;
                self.stop(read_error(what, fault).with_hint(
                    "`renderonce doctor` checks the routes. The next run looks for its results again, and goes on with the rest",
                ));
            }
            fault if *failures >= READ_TRIES => {
                let error = Error::new(ErrorKind::Service, "service", read_error(what, fault));
                self.stop(error.with_hint(format!(
                    "its renders go on at the service; {}",
                    super::RESUME
                )));
            }
            fault => {
                if *failures == 3 {
                    self.notice(&format!("cannot read {what} ({fault}); trying again"));
                }
                return Some(self.retry_time(*failures, None));
            }
        }
        self.get(id).following.is_unfinished = true;
        None
    }

    /// Closes `id` after its last task.
    fn end_task(&mut self, id: usize) {
        let open = self.get(id);
        open.following.tasks -= 1;
        if open.following.tasks > 0 {
            return;
        }
        let Following {
            is_fresh,
            is_missing,
            is_unfinished,
            ..
        } = open.following;
        match open.submission.state {
            State::Accepted if is_missing => self.step(id, Step::Lose),
            State::Accepted if !is_unfinished => self.step(id, Step::Finish),
            _ => {}
        }
        self.close(id, None);
        if is_fresh {
            self.lost_in_a_row = if is_missing {
                self.lost_in_a_row + 1
            } else {
                0
            };
        }
        if self.lost_in_a_row >= LOST_IN_A_ROW_MAX {
            let message = format!(
                "the service accepted {LOST_IN_A_ROW_MAX} submissions in a row, and then did not know them"
            );
            self.stop(Error::new(ErrorKind::Service, "in_doubt", message).with_hint(
                "a route may be wrong: `renderonce doctor` checks them. The next run looks for these submissions again",
            ));
        }
    }
}

fn ending(position: u32, end: End, run_id: Option<String>, error: Option<String>) -> Ending {
    let (state, error) = match end {
        End::Completed => (TakeState::Done, None),
        End::Failed => (
            TakeState::Failed,
            error.or(Some("failed, and the service gave no reason".into())),
        ),
        End::Canceled => (TakeState::Canceled, error.or(Some("canceled".into()))),
    };
    Ending {
        position,
        state,
        run_id,
        artifacts: Vec::new(),
        cost: None,
        is_cost_pending: false,
        error,
    }
}
