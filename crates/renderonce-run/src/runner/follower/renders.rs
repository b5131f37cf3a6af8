//! What follows from reading a run or job that is over. Its files and its cost may each come late.

use std::time::Duration;

use renderonce_base::{Action, Error, ErrorKind};
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_ledger::model::{Change, Ending, File, Step, TakeState};
use renderonce_sume::{Cost, End, Outcome, ReadFault, Render, Usd, read};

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
    pub(in crate::runner) ending: Ending,
    pub(in crate::runner) gates_sends: bool,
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
        let mut ending = ending(render, fetch, followed, run);
        let was_completed = ending.was_completed();
        if was_completed && has_cost {
            spending.learn(Costs::Stated);
        }
        let waited = fetch
            .since
            .filter(|_| !self.looks_once)
            .map(|since| run.now() - since);
        let is_within = |patience| waited.is_some_and(|waited| waited < patience);
        let again = Next::At(run.retry_time(fetch.reads.min(4), None));

        if ending.state == TakeState::Empty && fetch.stored.is_none() {
            run.collection.fail_once();
            if is_within(FILES_PATIENCE) {
                return (again, None);
            }
            // A look that cannot wait leaves a young render running, and does not call it failed.
            if self.looks_once && age_ms(followed, run) < YOUNG_MS {
                followed.is_unfinished = true;
                return (Next::Nothing, None);
            }
        }
        let awaited = fetch.awaited.take();
        if ending.state == TakeState::Empty && awaited.is_some() {
            run.fail_to_collect(Loss::Render, no_files);
        }
        let rendered = self.store(
            followed,
            fetch.stored.as_ref(),
            &mut ending,
            outcome,
            spending,
            run,
        );
        let rendered = rendered.map(|take| Rendered {
            key: followed.submission.key.clone(),
            take,
            ending: ending.clone(),
            gates_sends: awaited.is_some(),
        });
        let is_cost_pending = ending.is_cost_pending;
        fetch.stored = Some(ending);
        let states_no_costs = self.costs_missed >= COSTS_MISSED_MAX;
        let patience = match self.is_capped {
            true => CAPPED_COST_PATIENCE,
            false => COST_PATIENCE,
        };
        if is_cost_pending && !states_no_costs && is_within(patience) {
            return (again, rendered);
        }
        // The first look of a run that cannot wait may simply have come too early.
        let is_too_early = self.looks_once && fetch.since.is_some();
        if was_completed && !has_cost && !is_too_early {
            spending.learn(Costs::Absent);
        }
        if !is_cost_pending {
            return (Next::Nothing, rendered);
        }
        self.costs_missed += u32::from(waited.is_some());
        followed.is_unfinished = true;
        (Next::Nothing, rendered)
    }

    /// Records what is new in `ending`, and leaves it as the ledger then has it. Gives its take if
    /// it has files for the first time.
    fn store(
        &mut self,
        followed: &mut Followed,
        stored: Option<&Ending>,
        ending: &mut Ending,
        outcome: &Outcome,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> Option<(Fingerprint, u32)> {
        let (submission, item) = (
            &mut followed.submission,
            followed.items[ending.position as usize],
        );
        // Only the files of a render that had none, and a cost that was not final, can still change.
        let has_new_files =
            ending.state == TakeState::Done && stored.is_none_or(|it| it.state == TakeState::Empty);
        let has_new_cost = !ending.is_cost_pending
            && stored.is_none_or(|it| it.is_cost_pending || it.cost.is_none());
        if let Some(stored) = stored {
            let paid = if has_new_cost { &*ending } else { stored };
            let (cost, is_cost_pending, charged_ms) =
                (paid.cost, paid.is_cost_pending, paid.charged_ms);
            let rest = if has_new_files {
                ending.clone()
            } else {
                stored.clone()
            };
            *ending = Ending {
                cost,
                is_cost_pending,
                charged_ms,
                ..rest
            };
        } else {
            spending.end(&submission.key, ending.was_completed());
            *match has_new_files {
                true => &mut run.progress.done,
                false => &mut run.progress.failed,
            } += 1;
        }

        if stored.is_none() || has_new_files {
            let reply = outcome.as_ref().ok().map(|reply| reply.body().to_owned());
            run.step(
                submission,
                Step::End {
                    ending: ending.clone(),
                    reply,
                },
            );
        } else if has_new_cost && stored != Some(ending) {
            let (position, cost, at_ms) = (ending.position, ending.cost, ending.charged_ms);
            run.step(
                submission,
                Step::Charge {
                    position,
                    cost,
                    at_ms,
                },
            );
        }
        if let Some(cost) = ending.cost.filter(|_| has_new_cost) {
            self.costs_missed = 0;
            spending.charge(submission, cost, ending.was_completed(), run);
        }
        let (fingerprint, number) = item.take.filter(|_| has_new_files)?;
        // Whoever asked for another take had not seen this one.
        if stored.is_some() && item.is_unreplaced {
            run.record(Change::Unmark(fingerprint, number));
        }
        Some((fingerprint, number))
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
