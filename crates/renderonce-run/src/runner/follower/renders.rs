//! What follows from reading a run or job that is over. Its files and its cost may each come late.

use std::time::Duration;

use renderonce_base::{Action, Error, ErrorKind};
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_ledger::model::{Ending, File, Step, Submission, TakeId, TakeState};
use renderonce_sume::{Cost, End, Outcome, ReadFault, Render, Usd, Wire, read};

use super::{FailedRead, Followed, Follower, NOT_FOUND_TRIES, Next};
use crate::runner::spending::{Costs, Spending};
use crate::runner::state::{Awaited, Loss, RunState};

/// How long a run asks for a render's files, and for its cost. A later run asks again.
const FILES_PATIENCE: Duration = Duration::from_secs(10);
const COST_PATIENCE: Duration = Duration::from_secs(4);
/// Under a cap the next submission may be waiting for it.
const CAPPED_COST_PATIENCE: Duration = Duration::from_secs(20);
/// After so many renders in a row with no cost, the service is taken to state none.
const COSTS_MISSED_MAX: u32 = 3;
/// A cost that is still missing so long after the claim will stay so.
const COST_AGE_MAX_MS: u64 = 24 * 3_600_000;
/// Likewise a cost of zero. Once believed it counts as nothing against a budget, and a doubt that
/// was sent again may have started days after its claim.
const ZERO_AGE_MAX_MS: u64 = 14 * COST_AGE_MAX_MS;

/// A queue of videos takes about so long.
const YOUNG_MS: u64 = 3_600_000;

/// A render that has files.
pub(in crate::runner) struct Rendered {
    pub(in crate::runner) key: IdempotencyKey,
    pub(in crate::runner) take: (Fingerprint, u32),
    pub(in crate::runner) take_id: TakeId,
    pub(in crate::runner) ending: Ending,
    pub(in crate::runner) gates_sends: bool,
    /// How to read it again, if it is of one of the campaign's earlier targets.
    pub(in crate::runner) earlier_wire: Option<Wire>,
}

pub(super) struct Fetch {
    pub(super) run_id: String,
    position: u32,
    /// What the queue said of its failure.
    error: Option<String>,
    /// What the ledger has.
    stored: Option<Ending>,
    /// When it was first read, if this run waits for what is late.
    since: Option<Duration>,
    reads: u32,
    failures: u32,
    /// How many of those failures were a 404.
    not_found: u32,
    awaited: Option<Awaited>,
}

impl Fetch {
    /// Of a render that a poll has just shown to be over.
    pub(super) fn first(
        position: u32,
        run_id: String,
        error: Option<String>,
        followed: &Followed,
        run: &RunState<'_>,
    ) -> Self {
        Self {
            run_id,
            position,
            error,
            stored: None,
            since: Some(run.now()),
            reads: 0,
            failures: 0,
            not_found: 0,
            awaited: run.collection.awaits(followed.gates_sends),
        }
    }

    /// Of a render that an earlier run stored without its files or its cost.
    pub(super) fn again(ending: Ending, followed: &Followed, run: &RunState<'_>) -> Self {
        let is_awaited = followed.items[ending.position as usize].is_awaited;
        let gates_sends = followed.gates_sends && ending.state == TakeState::Empty && is_awaited;
        Self {
            run_id: ending.run_id.clone().unwrap_or_default(),
            position: ending.position,
            error: None,
            stored: Some(ending),
            since: None,
            reads: 0,
            failures: 0,
            not_found: 0,
            awaited: run.collection.awaits(gates_sends),
        }
    }
}

impl Follower {
    pub(super) fn fetched(
        &mut self,
        followed: &mut Followed,
        fetch: &mut Fetch,
        outcome: &Outcome,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> (Next, Option<Rendered>) {
        let fault = match read(outcome, |data| self.wire.read_render(data)) {
            Ok(render) => {
                return self.take_render(followed, fetch, render, outcome, spending, run);
            }
            Err(fault) => fault,
        };
        let is_refusal = matches!(fault, ReadFault::Busy(..))
            || matches!(&fault, ReadFault::Credentials(it) if it.status == 401);
        if fetch.stored.is_none() || is_refusal {
            let failed = FailedRead {
                what: &fetch.run_id,
                failures: &mut fetch.failures,
                outcome,
                fault,
                is_queue: false,
            };
            return (self.read_again(followed, failed, run), None);
        }
        // Its ending is in hand, so it is not lost. Only what was late is given up, and not at once.
        fetch.failures += 1;
        fetch.not_found += u32::from(matches!(fault, ReadFault::NotFound(_)));
        if fetch.failures < NOT_FOUND_TRIES {
            return (Next::At(run.retry_time(fetch.failures, None)), None);
        }
        let is_forgotten = fetch.not_found == fetch.failures;
        followed.is_unfinished |= !(is_forgotten && is_older(followed, COST_AGE_MAX_MS, run));
        if !is_forgotten {
            self.unread.extend(
                followed.items[fetch.position as usize]
                    .take
                    .map(|take| take.0),
            );
        }
        (Next::Nothing, None)
    }

    fn take_render(
        &mut self,
        followed: &mut Followed,
        fetch: &mut Fetch,
        render: Render,
        outcome: &Outcome,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> (Next, Option<Rendered>) {
        (fetch.reads, fetch.failures, fetch.not_found) = (fetch.reads + 1, 0, 0);
        let has_cost = render.cost != Cost::Missing;
        let read = ending(render, fetch, followed, run);
        if read.was_completed() && has_cost {
            spending.learn(Costs::Stated);
        }
        let again = Next::At(run.retry_time(fetch.reads.min(4), None));
        if read.state == TakeState::Empty && fetch.stored.is_none() {
            run.collection.fail_once();
            if self.still_waits(fetch, FILES_PATIENCE, run) {
                return (again, None);
            }
            // A look that cannot wait leaves a young render running, and does not call it failed.
            if self.looks_once && age_ms(followed, run) < YOUNG_MS {
                followed.is_unfinished = true;
                return (Next::Nothing, None);
            }
        }
        let gates_sends = fetch.awaited.take().is_some();
        if read.state == TakeState::Empty && gates_sends {
            run.fail_to_collect(Loss::Render, no_files);
        }
        let lacks_cost = read.was_completed() && !has_cost;

        let news = News::of(read, fetch.stored.as_ref());
        news.store(followed, outcome, run);
        news.count(&followed.submission, spending, run);
        if news.charge().is_some() {
            self.costs_missed = 0;
        }
        let take = followed.items[fetch.position as usize].take;
        let rendered = take.filter(|_| news.has_files).map(|take| Rendered {
            key: followed.submission.key.clone(),
            take,
            take_id: run.take_id(&followed.submission, fetch.position),
            ending: news.ending.clone(),
            gates_sends,
            earlier_wire: None,
        });
        let is_cost_pending = fetch.stored.insert(news.ending).is_cost_pending;

        let patience = if self.is_capped {
            CAPPED_COST_PATIENCE
        } else {
            COST_PATIENCE
        };
        let states_costs = self.costs_missed < COSTS_MISSED_MAX;
        if is_cost_pending && states_costs && self.still_waits(fetch, patience, run) {
            return (again, rendered);
        }
        // The first look of a run that cannot wait may simply have come too early.
        if lacks_cost && !(self.looks_once && fetch.since.is_some()) {
            spending.learn(Costs::Absent);
        }
        if is_cost_pending {
            self.costs_missed += u32::from(!self.looks_once && fetch.since.is_some());
            followed.is_unfinished = true;
        }
        (Next::Nothing, rendered)
    }

    /// Whether this run goes on asking for what is late.
    fn still_waits(&self, fetch: &Fetch, patience: Duration, run: &RunState<'_>) -> bool {
        !self.looks_once && fetch.since.is_some_and(|it| run.now() - it < patience)
    }
}

/// What a reading of a render adds to the ledger. Only the files of a render that had none, and a
/// cost that was not final, can still change.
struct News {
    /// As the ledger has it afterwards.
    ending: Ending,
    /// The ledger had no ending.
    is_first: bool,
    has_files: bool,
    has_cost: bool,
    is_change: bool,
}

impl News {
    fn of(read: Ending, stored: Option<&Ending>) -> Self {
        let has_files =
            read.state == TakeState::Done && stored.is_none_or(|it| it.state == TakeState::Empty);
        let has_cost = !read.is_cost_pending
            && stored.is_none_or(|it| it.is_cost_pending || it.cost.is_none());
        let paid = stored.filter(|_| !has_cost).unwrap_or(&read);
        let ending = Ending {
            cost: paid.cost,
            is_cost_pending: paid.is_cost_pending,
            charged_ms: paid.charged_ms,
            ..stored.filter(|_| !has_files).unwrap_or(&read).clone()
        };
        Self {
            is_first: stored.is_none(),
            is_change: stored != Some(&ending),
            ending,
            has_files,
            has_cost,
        }
    }

    fn charge(&self) -> Option<Usd> {
        self.ending.cost.filter(|_| self.has_cost)
    }

    fn store(&self, followed: &mut Followed, outcome: &Outcome, run: &mut RunState<'_>) {
        let Ending {
            position,
            cost,
            charged_ms: at_ms,
            ..
        } = self.ending;
        let submission = &mut followed.submission;
        if self.is_first || self.has_files {
            let reply = outcome.as_ref().ok().map(|reply| reply.body().to_owned());
            let ending = self.ending.clone();
            run.step(submission, Step::End { ending, reply });
        } else if self.is_change {
            run.step(
                submission,
                Step::Charge {
                    position,
                    cost,
                    at_ms,
                },
            );
        }
    }

    /// Counts it in the run's progress, and against its caps.
    fn count(&self, submission: &Submission, spending: &mut Spending, run: &mut RunState<'_>) {
        if self.is_first {
            spending.end(&submission.key, self.ending.was_completed());
            run.progress.done += usize::from(self.has_files);
            run.progress.failed += usize::from(!self.has_files);
        }
        if let Some(cost) = self.charge() {
            spending.charge(submission, cost, self.ending.was_completed(), run);
        }
    }
}

/// How a render ended, by this reading of it.
fn ending(render: Render, fetch: &Fetch, followed: &Followed, run: &RunState<'_>) -> Ending {
    let files: Vec<File> = render.artifacts.into_iter().map(File::from).collect();
    let has_render = files.iter().any(|file| !file.is_poster_among(&files));
    let error = render.error.or(fetch.error.clone());
    let (state, error) = match render.end {
        End::Completed | End::Other if has_render => (TakeState::Done, None),
        End::Completed => {
            let error = "the service completed it, but names no file yet; each run asks again";
            (TakeState::Empty, Some(error.to_owned()))
        }
        // Without a refund, an unknown word may mean that it was completed.
        End::Other if render.cost != Cost::Stated(Usd::ZERO) => (TakeState::Empty, error),
        end => {
            let (state, error) = failure(end, error);
            (state, Some(error))
        }
    };
    let was_completed = matches!(state, TakeState::Done | TakeState::Empty);
    let is_within = |age_max_ms| was_completed && !is_older(followed, age_max_ms, run);
    let (cost, is_cost_pending) = match render.cost {
        // Some replies say zero until the charge has settled.
        Cost::Stated(Usd::ZERO) if is_within(ZERO_AGE_MAX_MS) => (None, true),
        Cost::Stated(cost) => (Some(cost), false),
        Cost::Pending => (None, true),
        Cost::Missing => (None, is_within(COST_AGE_MAX_MS)),
    };
    // Nobody saw when the work of an earlier run ended, and its claim is the nearer time.
    let charged_ms = match followed.is_fresh {
        true => Some(run.calendar_ms()),
        false => followed.submission.claimed_ms,
    };
    Ending {
        position: fetch.position,
        state,
        run_id: Some(fetch.run_id.clone()),
        files: if state == TakeState::Done {
            files
        } else {
            Vec::new()
        },
        cost,
        is_cost_pending,
        charged_ms: cost.and(charged_ms),
        error,
    }
}

/// The time since its claim. That of a submission with no date is taken to be long.
fn age_ms(followed: &Followed, run: &RunState<'_>) -> u64 {
    let claimed_ms = followed.submission.claimed_ms.unwrap_or(0);
    run.calendar_ms().saturating_sub(claimed_ms)
}

fn is_older(followed: &Followed, age_max_ms: u64, run: &RunState<'_>) -> bool {
    !followed.is_fresh && age_ms(followed, run) > age_max_ms
}

/// The state and the error of a render that was not completed.
pub(super) fn failure(end: End, error: Option<String>) -> (TakeState, String) {
    let (state, unexplained) = match end {
        End::Canceled => (TakeState::Canceled, "canceled"),
        _ => (TakeState::Failed, "failed, and the service gave no reason"),
    };
    (state, error.unwrap_or_else(|| unexplained.to_owned()))
}

fn no_files() -> Error {
    let message =
        "several renders in a row were completed and gave no file, so nothing new is sent";
    Error::new(ErrorKind::Service, "no_artifacts", message)
        .with_hint("check that the target makes images or video. The ledger keeps its replies, and the next run asks again")
        .offering([Action::Doctor, Action::Export])
}
