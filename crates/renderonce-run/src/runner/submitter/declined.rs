//! What follows when the ledger declines a send, which was then never made.

use std::time::Duration;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_ledger::model::{AWAITS_PROOF, Change, OVER_CAP, Step};

use super::{Role, Sending, Submitter};
use crate::runner::spending::Spending;
use crate::runner::state::{Lane, RunState};
use crate::service::Ticket;

/// How long to wait for a charge that nobody is seen to be asking for.
pub const PROOF_PATIENCE: Duration = Duration::from_secs(30);
const PROOF_POLL: Duration = Duration::from_millis(200);

impl Submitter<'_> {
    /// `running` of the run's submissions are with the service.
    pub(in crate::runner) fn declined(
        &mut self,
        (ticket, error): (Ticket, Error),
        running: usize,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> Result<()> {
        let Some(mut sending) = self.sendings.finish(ticket) else {
            return Ok(());
        };
        // The ledger has not counted this send.
        sending.submission.advance(&Step::CountDown)?;
        match error.code() {
            AWAITS_PROOF => self.await_proof(sending, error, running, spending, run),
            OVER_CAP => {
                self.withdraw(sending, spending, run);
                run.stop(error.offering([Action::SendPart]));
            }
            _ => self.give_way(sending, spending, run)?,
        }
        Ok(())
    }

    fn await_proof(
        &mut self,
        sending: Sending,
        error: Error,
        running: usize,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) {
        let now = run.now();
        if self.awaited_proof.replace(error.clone()).is_none() && self.outlet.role == Role::Run {
            run.notice(&format!("the next submission waits: {error}"));
        }
        self.awaits_proof_since.take_if(|_| running > 0);
        if self.outlet.role != Role::Run || run.no_wait() {
            self.send_no_more();
        } else if now - *self.awaits_proof_since.get_or_insert(now) > PROOF_PATIENCE {
            run.stop(unproven(&error));
        } else {
            return self.sendings.add_at(now + PROOF_POLL, Lane::Write, sending);
        }
        self.leave(sending, spending);
    }

    /// Another caller has the submission, or some of its items. The others go on in a chunk of
    /// their own.
    fn give_way(
        &mut self,
        sending: Sending,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> Result<()> {
        let mut given_up = sending.takes.len();
        if let Some(chunk) = sending
            .chunk
            .as_ref()
            .filter(|_| sending.submission.unanswered == 0)
            && let Some(taken) = run.taken(&chunk.key, &sending.takes)?
            && let Some(rest) = self.supply.without(chunk, &taken)?
        {
            given_up -= rest.items.len();
            self.drafts.push_front(rest);
        }
        run.progress.total = run.progress.total.saturating_sub(given_up);
        self.resending -= usize::from(sending.chunk.is_none());
        spending.give_back(sending.permit);
        Ok(())
    }

    /// Leaves a submission that cannot go as it is. If it is queued, it is so no longer, and its
    /// items are owed.
    pub(super) fn withdraw(
        &mut self,
        mut sending: Sending,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) {
        if sending.submission.is_queued() {
            run.step(&mut sending.submission, Step::Queue(false));
            run.record(Change::Withdraw);
        }
        self.leave(sending, spending);
    }

    /// Ends the plan with no error. Only its doubts still go.
    pub(super) fn send_no_more(&mut self) {
        self.drafts.clear();
        self.resends.retain(|it| !it.submission.is_queued());
    }
}

/// The end of a wait for another's charge, of which the ledger told with `awaited`.
pub fn unproven(awaited: &Error) -> Error {
    Error::new(ErrorKind::Funds, OVER_CAP, awaited)
        .resumable("let that submission end, or run its campaign to collect it")
}
