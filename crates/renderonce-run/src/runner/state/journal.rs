//! The changes that a run has made and not yet committed, and the calls that wait for them.
//!
//! Single renders write to the same ledger, and other campaigns may share the budget. So the ledger
//! can decline a change. The send that depended on it is then never made.

use std::time::Duration;

use renderonce_base::{Error, Result};
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{AWAITS_PROOF, Change, NewTake, OVER_CAP, STALE, Step, Submission};

use super::RunState;
use crate::runner::options::Event;
use crate::service::{Call, Ticket};

/// Results can be read again, so they are committed in batches, this far apart at most.
const COMMIT_EVERY: Duration = Duration::from_millis(200);

impl RunState<'_> {
    /// Records a change. Unless it can be learned again for free, no call starts before it is durable.
    pub(in crate::runner) fn record(&mut self, change: Change) {
        let can_wait = matches!(
            change,
            Change::Prove(_)
                | Change::Fact(_)
                | Change::Step(
                    _,
                    Step::End { .. } | Step::Charge { .. } | Step::Relist { .. } | Step::Finish
                )
        );
        let time = if can_wait {
            self.now() + COMMIT_EVERY
        } else {
            Duration::ZERO
        };
        self.commit_by = Some(self.commit_by.map_or(time, |sooner| sooner.min(time)));
        self.journal.push(change);
    }

    /// Takes a step of `submission`, and records it. One that is not allowed fails its commit.
    pub(in crate::runner) fn step(&mut self, submission: &mut Submission, step: Step) {
        if !matches!(step, Step::Claim(_)) {
            _ = submission.advance(&step);
        }
        self.record(Change::Step(submission.key.clone(), step));
    }

    pub(in crate::runner) fn commit(&mut self) -> Result<()> {
        self.commit_by = None;
        let journal = std::mem::take(&mut self.journal);
        match self.ledger.apply(&self.scope, &journal) {
            Err(error) if is_declined(&error) && !self.is_all_or_nothing => {
                self.commit_apart(&journal)?
            }
            committed => committed?,
        }
        self.tell(Event::Progress(self.progress));
        Ok(())
    }

    /// The only way by which a call of a run starts.
    pub(in crate::runner) fn commit_and_call(&mut self) -> Result<()> {
        match self.commit_by.is_some_and(|time| time <= self.now()) {
            true => self.commit()?,
            false => self.tell(Event::Progress(self.progress)),
        }
        for (ticket, call) in self.outbox.drain(..) {
            self.service.start(ticket, call);
        }
        Ok(())
    }

    /// Commits each submission's changes by themselves, and drops those that are declined.
    fn commit_apart(&mut self, journal: &[Change]) -> Result<()> {
        for changes in journal.chunk_by(belong_together) {
            let Err(error) = self.ledger.apply(&self.scope, changes) else {
                continue;
            };
            let has = |is_it: fn(&Step) -> bool| {
                changes.iter().find_map(|change| match change {
                    Change::Step(key, step) if is_it(step) => Some(key),
                    _ => None,
                })
            };
            // An id that cannot be stored is money, and so must be told of.
            if !is_declined(&error) || has(|step| matches!(step, Step::Accept { .. })).is_some() {
                return Err(error);
            }
            self.overtaken += usize::from(error.code() == STALE);
            if let Some(key) = has(|step| matches!(step, Step::CountUp { .. })) {
                self.call_off(key, error);
            }
        }
        Ok(())
    }

    fn call_off(&mut self, key: &IdempotencyKey, error: Error) {
        let is_its = |it: &mut (Ticket, Call)| matches!(&it.1, Call::Api(request) if request.key() == Some(key));
        let now = self.now();
        for (ticket, _) in self.outbox.extract_if(.., is_its) {
            if let Some((_, lane)) = self.under_way.remove(&ticket) {
                self.rate_limits.lanes()[lane as usize].finish(now, None);
            }
            self.declined.push((ticket, error.clone()));
        }
    }

    pub(in crate::runner) fn take_declined(&mut self) -> Vec<(Ticket, Error)> {
        std::mem::take(&mut self.declined)
    }

    /// The positions of those of `takes` that another caller has claimed. `None` if there are none
    /// and `key` is taken all the same, as by a refusal.
    pub(in crate::runner) fn taken(
        &mut self,
        key: &IdempotencyKey,
        takes: &[NewTake],
    ) -> Result<Option<Vec<u32>>> {
        let taken = self.ledger.taken(&self.scope, takes)?;
        let is_key_spent = taken.is_empty() && self.ledger.has_key(&self.scope, key)?;
        Ok((!is_key_spent).then_some(taken))
    }
}

fn is_declined(error: &Error) -> bool {
    [STALE, OVER_CAP, AWAITS_PROOF].contains(&error.code())
}

/// A send's claim, lease, count and admission stand or fall together, and apart from what went before.
fn belong_together(one: &Change, next: &Change) -> bool {
    match (one, next) {
        (_, Change::Admit(_))
        | (Change::Step(_, Step::Claim(_)), Change::Step(_, Step::Hold { .. })) => true,
        (_, Change::Step(_, Step::Claim(_) | Step::Hold { .. })) => false,
        (Change::Step(one, _), Change::Step(next, _)) => one == next,
        _ => false,
    }
}
