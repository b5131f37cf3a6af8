//! Canceling what the service still lets go.

use renderonce_base::Result;
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{Change, STALE, State, Step, Take, TakeState};
use renderonce_ledger::{Access, Ledger};
use renderonce_run::report::{Canceled, FailedRow};
use renderonce_run::runner::{Reread, Runner};
use renderonce_run::service::{Api, Bounds, bad_credentials};
use renderonce_run::standing::History;
use renderonce_sume::{End, Poll, ReadFault, Wire};

use crate::Engine;

const TRIES: u32 = 4;

/// What became of one call. The error is one row's reason for going on.
type Outcome<T> = Result<T, String>;

impl Engine {
    /// Asks the service to cancel every render that has not ended. A canceled
    /// row counts as failed, and is refunded.
    pub fn cancel(&self) -> Result<Canceled> {
        let (mut http, sender) = self.connect()?;
        // Not the catalog: one that is broken or gone must not keep the charges running.
        let mut reader = self.project.ledger(Access::Read)?;
        let history = History::read(&mut reader, &self.project.campaign.scope())?;
        reader.check_origin(&sender.origin)?;
        drop(reader);
        let mut report = Canceled::default();
        if history.snapshot.submissions.is_empty() {
            return Ok(report);
        }
        let mut ledger = self.project.ledger(Access::Write)?;
        report.runner_active = !ledger.try_lock(&self.project.campaign.name)?;
        let mut session = self.session(&mut ledger, &mut http, &sender, Bounds::default());

        let wire = self.project.campaign.wire();
        // Newest first: each job that is canceled lets the next in line start.
        for (index, submission) in history.snapshot.indexed_submissions().rev() {
            let takes = history.snapshot.takes_in(index).iter().rev();
            let pending: Vec<&Take> = takes.filter(|it| it.state == TakeState::Pending).collect();
            let poll = match (submission.state, &submission.service_id) {
                _ if pending.is_empty() => continue,
                (State::Accepted, Some(id)) => {
                    let request = wire.poll(id, submission.status_route.as_deref());
                    outcome(
                        session
                            .api
                            .ask(&request, TRIES, |data| wire.read_poll(id, data)),
                    )?
                }
                _ if submission.is_queued()
                    && withdraw(session.ledger, &history, &submission.key)? =>
                {
                    report.canceled += pending.len();
                    continue;
                }
                _ => Err("it is in doubt, so there is no id to cancel".to_owned()),
            };
            for take in pending {
                match cancel(take, &poll, &wire, &mut session.api)? {
                    Ok(was_running) => report.canceled += usize::from(was_running),
                    Err(error) => {
                        let id = history.snapshot.row_id(take).to_owned();
                        report.not_canceled.push(FailedRow { id, error });
                    }
                }
            }
        }
        report.not_canceled.reverse();
        if !report.runner_active {
            let history = session.history()?;
            let runner = Runner::to_look(
                &self.project.campaign,
                &history,
                Reread::Everything,
                session.ledger,
                &mut session.api,
            )?;
            runner.run().error.map_or(Ok(()), Err)?;
        }
        Ok(report)
    }
}

/// Takes back a single render that is queued. Gives false if it has just been sent after all.
fn withdraw(ledger: &mut Ledger, history: &History, key: &IdempotencyKey) -> Result<bool> {
    let changes = [
        Change::Step(key.clone(), Step::Queue(false)),
        Change::Withdraw,
    ];
    match ledger.apply(&history.scope, &changes) {
        Err(error) if error.code() != STALE => Err(error),
        _ => Ok(!ledger.has_key(&history.scope, key)?),
    }
}

/// Gives false for a render that had failed or been canceled already.
fn cancel(
    take: &Take,
    poll: &Outcome<Poll>,
    wire: &Wire,
    api: &mut Api<'_>,
) -> Result<Outcome<bool>> {
    let item = match poll {
        Ok(poll) => poll
            .items
            .iter()
            .find(|item| item.index == take.position as usize),
        Err(cause) => return Ok(Err(cause.clone())),
    };
    Ok(
        match item.map_or((None, None), |item| (item.end, item.run_id.as_deref())) {
            (Some(End::Completed), _) => Err("it has finished".into()),
            (Some(_), _) => Ok(false),
            (None, None) => Err(
                "it waits in a queue, and only a run that has started has an id to cancel".into(),
            ),
            (None, Some(run_id)) => {
                match outcome(api.ask(&wire.cancel(run_id), TRIES, |data| {
                    Some(data["canceled"] != false)
                }))? {
                    Ok(false) => Err("the service did not let it go".into()),
                    answer => answer,
                }
            }
        },
    )
}

/// A refused API key ends the command.
fn outcome<T>(result: Result<T, ReadFault>) -> Result<Outcome<T>> {
    match result {
        Err(ReadFault::Credentials(fault)) if fault.status == 401 => Err(bad_credentials(fault)),
        result => Ok(result.map_err(|fault| fault.to_string())),
    }
}
