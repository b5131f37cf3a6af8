//! Canceling what the service still lets go.

use renderonce_sume::{End, ReadFault};

use crate::error::Result;
use crate::history::History;
use crate::ledger::{Access, State, TakeState};
use crate::run::{self, check_origin};
use crate::service::{ask, bad_credentials};
use crate::{Canceled, Engine, FailedRow};

const TRIES: u32 = 4;

impl Engine {
    /// Asks the service to cancel every render that has not ended. A canceled
    /// row counts as failed, and is refunded.
    pub fn cancel(&self) -> Result<Canceled> {
        let (mut http, sender) = self.connect()?;
        // Not the catalog: one that is broken or gone must not keep the charges running.
        let mut reader = self.ledger(Access::Read)?;
        let history = History::read(&mut *reader, &self.campaign.scope())?;
        check_origin(&mut *reader, &sender.origin)?;
        drop(reader);
        let mut report = Canceled::default();
        if history.snapshot.submissions.is_empty() {
            return Ok(report);
        }
        let mut ledger = self.ledger(Access::Write)?;
        report.runner_active = !ledger.try_lock(&self.campaign.name)?;

        let wire = self.campaign.wire();
        // Newest first: each job that is canceled lets the next in line start.
        for (index, submission) in history.snapshot.submissions.iter().enumerate().rev() {
            let takes = history.takes_in(index).rev().map(|take| history.take(take));
            let mut takes = takes
                .filter(|take| take.state == TakeState::Pending)
                .peekable();
            if takes.peek().is_none() {
                continue;
            }
            let poll = match (submission.state, &submission.service_id) {
                (State::Accepted, Some(id)) => {
                    let request = wire.poll(id, submission.status_route.as_deref());
                    outcome(ask(&mut http, &request, TRIES, |data| {
                        wire.read_poll(id, data)
                    }))?
                }
                _ => Err("it is in doubt, so there is no id to cancel".to_owned()),
            };
            for take in takes {
                let item = poll.as_ref().map(|poll| {
                    poll.items
                        .iter()
                        .find(|item| item.index == take.position as usize)
                });
                let canceled = match item {
                    Err(cause) => Err(cause.clone()),
                    Ok(Some(item)) if item.end == Some(End::Completed) => Err("it has finished".to_owned()),
                    Ok(Some(item)) if item.end.is_some() => continue,
                    Ok(item) => match item.and_then(|item| item.run_id.as_deref()) {
                        Some(run_id) => {
                            let answer = ask(&mut http, &wire.cancel(run_id), TRIES, |data| Some(data["canceled"] != false));
                            outcome(answer)?.and_then(|is_canceled| is_canceled.then_some(()).ok_or("the service did not let it go".into()))
                        }
                        None => Err("it waits in a queue, and only a run that has started has an id to cancel".into()),
                    },
                };
                match canceled {
                    Ok(()) => report.canceled += 1,
                    Err(error) => {
                        report.not_canceled.push(FailedRow {
                            id: history.snapshot.row_id(take).to_owned(),
                            error,
                        });
                    }
                }
            }
        }
        report.not_canceled.reverse();
        if !report.runner_active {
            run::catch_up(self, &mut *ledger, &mut http, &sender)?;
        }
        Ok(report)
    }
}

/// A refused API key ends the command. Anything else is one row's reason.
fn outcome<T>(result: Result<T, ReadFault>) -> Result<Result<T, String>> {
    match result {
        Err(ReadFault::Credentials(fault)) => Err(bad_credentials(fault)),
        result => Ok(result.map_err(|fault| fault.to_string())),
    }
}
