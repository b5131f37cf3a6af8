//! Following accepted work to its results. Nothing here can lead to a submit.

mod followed;
mod polls;
mod renders;

use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use renderonce_base::{Action, Error, ErrorKind};
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_ledger::model::{State, Step};
use renderonce_sume::{Outcome, ReadFault, Reply, Wire};

pub use self::followed::Reread;
pub(super) use self::followed::{Followed, left_by_earlier_runs};
use self::renders::Fetch;
pub(super) use self::renders::Rendered;
use super::spending::Spending;
use super::state::{Lane, Loss, Owner, RunState};
use super::tasks::Tasks;
use crate::service::{Call, Ticket, bad_credentials};

/// With back-off, about 25 seconds: a blip should not end a run of hours.
const READ_TRIES: u32 = 8;
/// With back-off, about three seconds. An answer that is of no use will hardly get better.
const USELESS_TRIES: u32 = 5;
/// Work that was only just accepted may not be readable at once, and a 404 may be a stray.
const NOT_FOUND_TRIES: u32 = 3;
/// Nothing more is sent while so many results wait to be read.
const READS_WAITING_MAX: usize = 2000;

pub(super) struct Follower {
    wire: Wire,
    /// It takes one look at each submission, and waits for nothing to end.
    looks_once: bool,
    /// A cap may be waiting for a charge.
    is_capped: bool,
    followed: HashMap<IdempotencyKey, Followed>,
    tasks: Tasks<Task>,
    /// How many of `followed` take a slot of the window.
    running: usize,
    /// How many renders in a row have had their cost given up.
    costs_missed: u32,
    /// The unknown states that the user has been told of.
    told_words: HashSet<String>,
    unread: Vec<Fingerprint>,
}

enum Task {
    Poll(IdempotencyKey),
    Fetch(IdempotencyKey, Box<Fetch>),
}

/// What comes after a read.
enum Next {
    At(Duration),
    /// This run has no more to ask about it.
    Nothing,
}

impl Follower {
    pub(super) fn new(wire: Wire, looks_once: bool, is_capped: bool) -> Self {
        Self {
            wire,
            looks_once,
            is_capped,
            followed: HashMap::new(),
            tasks: Tasks::new(Owner::Follower),
            running: 0,
            costs_missed: 0,
            told_words: HashSet::new(),
            unread: Vec::new(),
        }
    }

    /// Starts to follow a submission, with a first poll after `wait`.
    pub(super) fn follow(
        &mut self,
        mut followed: Followed,
        wait: Option<Duration>,
        run: &mut RunState<'_>,
    ) {
        followed.since = run.now();
        let key = followed.submission.key.clone();
        let is_running = followed.unseen() > 0;
        if !followed.is_fresh {
            run.progress.total += followed.unseen();
        }
        self.set_slot(&mut followed, is_running);
        if followed.is_fresh && self.looks_once {
            return;
        }
        for ending in std::mem::take(&mut followed.to_read_again) {
            let fetch = Fetch::again(ending, &followed, run);
            self.add_fetch(&mut followed, fetch);
        }
        if is_running {
            // What an earlier run could not read is asked about before more is paid for.
            let has_failed = followed.gates_sends && followed.submission.error.is_some();
            followed.awaited = run.collection.awaits(has_failed);
            followed.tasks += 1;
            self.tasks.add_at(
                run.now() + wait.unwrap_or_default(),
                Lane::Read,
                Task::Poll(key),
            );
        }
        self.put_back(followed, run);
    }

    pub(super) fn running(&self) -> usize {
        self.running
    }

    pub(super) fn has_work(&self) -> bool {
        self.tasks.len() > 0
    }

    pub(super) fn is_behind(&self) -> bool {
        self.tasks.ready() >= READS_WAITING_MAX
    }

    pub(super) fn wakes(&self, run: &RunState<'_>) -> Option<Duration> {
        self.tasks.wakes(run)
    }

    pub(super) fn into_unread(self) -> Vec<Fingerprint> {
        self.unread
    }

    pub(super) fn start_calls(&mut self, run: &mut RunState<'_>) {
        while let Some((lane, task)) = self.tasks.next(run) {
            let request = match &task {
                Task::Poll(key) => {
                    let followed = &self.followed[key];
                    self.wire
                        .poll(followed.id(), followed.submission.status_route.as_deref())
                }
                Task::Fetch(_, fetch) => self.wire.fetch(&fetch.run_id),
            };
            self.tasks.start(lane, task, Call::Api(request), run);
        }
    }

    /// Acts on the answer to a read. Gives the render if it has turned out to have files.
    pub(super) fn answered(
        &mut self,
        ticket: Ticket,
        outcome: &Outcome,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> Option<Rendered> {
        let mut task = self.tasks.finish(ticket)?;
        let (Task::Poll(key) | Task::Fetch(key, _)) = &task;
        let mut followed = self.followed.remove(key)?;
        let (next, rendered) = match &mut task {
            Task::Poll(_) => (self.polled(&mut followed, outcome, spending, run), None),
            Task::Fetch(_, fetch) => self.fetched(&mut followed, fetch, outcome, spending, run),
        };
        match next {
            Next::At(time) => self.tasks.add_at(time, Lane::Read, task),
            Next::Nothing => followed.tasks -= 1,
        }
        self.put_back(followed, run);
        rendered
    }

    fn add_fetch(&mut self, followed: &mut Followed, fetch: Fetch) {
        followed.tasks += 1;
        self.tasks.add(
            Lane::Read,
            Task::Fetch(followed.submission.key.clone(), Box::new(fetch)),
        );
    }

    /// A lost submission takes no slot.
    fn set_slot(&mut self, followed: &mut Followed, is_running: bool) {
        let has_slot = is_running && followed.submission.state == State::Accepted;
        let had_slot = std::mem::replace(&mut followed.has_slot, has_slot);
        self.running = self.running + usize::from(has_slot) - usize::from(had_slot);
    }

    /// Keeps a submission while it has a task, and closes it after its last.
    fn put_back(&mut self, mut followed: Followed, run: &mut RunState<'_>) {
        if followed.tasks > 0 {
            self.followed
                .insert(followed.submission.key.clone(), followed);
            return;
        }
        match followed.submission.state {
            State::Accepted if followed.is_missing => {
                run.step(&mut followed.submission, Step::Lose)
            }
            State::Accepted if !followed.is_unfinished => {
                run.step(&mut followed.submission, Step::Finish)
            }
            _ => {}
        }
    }

    /// Decides what follows a failed read of `what`, which is the submission or one of its runs.
    fn read_again(
        &self,
        followed: &mut Followed,
        failed: FailedRead<'_>,
        run: &mut RunState<'_>,
    ) -> Next {
        let FailedRead {
            what,
            failures,
            outcome,
            fault,
            is_queue,
        } = failed;
        let is_garbled = outcome.as_ref().is_ok_and(Reply::is_success);
        let is_lost = followed.submission.state == State::Lost;
        let (tries, is_missing) = match &fault {
            ReadFault::Busy(told, cause) => {
                run.pause_for_429(*told, cause);
                return Next::At(run.now());
            }
            ReadFault::Credentials(fault) if fault.status == 401 => {
                followed.is_unfinished = true;
                run.halt(bad_credentials(fault));
                return Next::Nothing;
            }
            ReadFault::NotFound(_) => (if is_lost { 1 } else { NOT_FOUND_TRIES }, true),
            ReadFault::Failed(_) if !is_garbled => {
                // One that an earlier run could not read either gets less patience.
                let is_known = followed.submission.error.is_some() || self.looks_once;
                (
                    if is_known {
                        NOT_FOUND_TRIES
                    } else {
                        READ_TRIES
                    },
                    false,
                )
            }
            _ => (if is_lost { 1 } else { USELESS_TRIES }, true),
        };
        *failures += 1;
        if *failures < tries {
            if followed.gates_sends {
                run.collection.fail_once();
            }
            if *failures == 3 {
                run.notice(&format!("cannot read {what} ({fault}); trying again"));
            }
            return Next::At(run.retry_time(*failures, None));
        }

        followed.is_missing |= is_missing;
        followed.is_unfinished = true;
        let cause = format!("cannot read {what}: {fault}");
        followed.note(cause.clone(), run);
        let code = if matches!(fault, ReadFault::NotFound(_)) {
            "in_doubt"
        } else {
            "service"
        };
        let error = |message: String| {
            Error::new(ErrorKind::Service, code, message)
                .with_hint(
                    "its renders stay with the service, and the next run looks for them again",
                )
                .offering([Action::Doctor, Action::Finish])
        };
        if followed.gates_sends {
            let loss = match (is_queue, &fault) {
                (false, _) | (_, ReadFault::NotFound(_)) => Loss::Render,
                _ if is_garbled && !is_lost => Loss::Wire,
                _ => Loss::Queue,
            };
            run.fail_to_collect(loss, || {
                error(format!(
                    "results cannot be read, so nothing new is sent: {cause}"
                ))
            });
        }
        // A lost one is told of as a doubt.
        if !is_missing {
            run.note_trouble(error(cause));
        }
        Next::Nothing
    }
}

struct FailedRead<'a> {
    what: &'a str,
    /// How many reads of it have failed in a row.
    failures: &'a mut u32,
    outcome: &'a Outcome,
    fault: ReadFault,
    is_queue: bool,
}
