//! What follows from the answer to a send.

use std::time::Duration;

use renderonce_base::{Action, Error, ErrorKind};
use renderonce_ledger::model::Step;
use renderonce_sume::{Accepted, Answer, Fault, Obstacle, Outcome, answer};

use super::{Sending, Submitter, unreadable};
use crate::runner::follower::Followed;
use crate::runner::spending::Spending;
use crate::runner::state::{Lane, RunState};
use crate::service::{Ticket, bad_credentials};

/// With back-off, about six seconds. What is left in doubt is sent again by the next run.
const SEND_TRIES: u32 = 6;
/// More would only turn a broken service into a pile of doubts.
const DOUBTS_IN_A_ROW_MAX: u32 = 3;
const REFUSALS_IN_A_ROW_MAX: u32 = 5;

/// How many answers of each kind have come since the last acceptance.
#[derive(Default)]
pub(super) struct InARow {
    doubts: u32,
    refusals: u32,
    busy: u32,
}

impl Submitter<'_> {
    /// Acts on the answer to a send. Gives the submission if it was accepted, with how long to wait
    /// before the first poll. `running` others are with the service.
    pub(in crate::runner) fn answered(
        &mut self,
        ticket: Ticket,
        outcome: &Outcome,
        running: usize,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> Option<(Followed, Option<Duration>)> {
        let mut sending = self.sendings.finish(ticket)?;
        (sending.is_stored, self.awaits_proof_since) = (true, None);
        let reply = outcome.as_ref().map_or("", |reply| reply.body()).to_owned();
        let key = sending.submission.key.clone();
        let answer = answer(&self.campaign.wire(), outcome);
        if answer.created_nothing() {
            run.step(&mut sending.submission, Step::CountDown);
        }
        match answer {
            Answer::Accepted(accepted) => {
                let wait = accepted.next_poll;
                return Some((
                    self.accept(sending, accepted, reply, running, spending, run),
                    wait,
                ));
            }
            // An old key replays its refusal, which says nothing of the account as it is now.
            Answer::OutOfFunds(fault) | Answer::Refused(fault)
                if sending.chunk.is_none() && sending.submission.unanswered > 0 =>
            {
                run.notice(&format!("{} stays in doubt: {fault}", sending.name()));
                self.refuse(sending, &fault, reply, Blame::Account, spending, run);
            }
            Answer::Busy { is_full: true, .. } if run.no_wait() => {
                self.send_no_more();
                self.leave(sending, spending);
            }
            Answer::Busy {
                wait,
                is_full,
                cause,
            } => {
                self.in_a_row.busy += 1;
                let until = run.retry_time(self.in_a_row.busy, wait);
                // A full account still answers polls, which are how it empties.
                let lanes = if is_full {
                    &[Lane::Write][..]
                } else {
                    &[Lane::Write, Lane::Read]
                };
                run.pause(lanes, until, &cause);
                self.sendings.add(Lane::Write, sending);
            }
            Answer::OutOfReach(cause) => {
                if !self.back_off(sending, None, &cause, spending, run) {
                    let message = format!(
                        "the service at {} is out of reach: {cause}",
                        self.outlet.sender.origin
                    );
                    let error = Error::new(ErrorKind::Service, "out_of_reach", message);
                    run.halt(error.resumable("check the network and the address"));
                }
            }
            Answer::Blocked(obstacle, fault) => {
                match obstacle {
                    Obstacle::Credentials => self.leave(sending, spending),
                    _ => self.withdraw(sending, spending, run),
                }
                self.blocked(obstacle, &fault, run);
            }
            Answer::OutOfFunds(fault) => {
                self.refuse(sending, &fault, reply, Blame::Account, spending, run);
                let message =
                    format!("the service wants more funds, or a higher spending limit: {fault}");
                run.stop(
                    Error::new(ErrorKind::Funds, "insufficient_funds", message)
                        .resumable("top up the account"),
                );
            }
            Answer::Refused(fault) => {
                run.notice(&format!("{} was refused: {fault}", sending.name()));
                self.refuse(sending, &fault, reply, Blame::Items, spending, run);
                self.in_a_row.refusals += 1;
                if self.in_a_row.refusals >= REFUSALS_IN_A_ROW_MAX {
                    let message = format!(
                        "the service refused {REFUSALS_IN_A_ROW_MAX} submissions in a row: {fault}"
                    );
                    let error = Error::new(ErrorKind::Refused, "refused", message)
                        .with_hint("check [item]");
                    run.stop(error.offering([Action::Doctor, Action::Retry]));
                }
            }
            Answer::Conflict(fault) => {
                let error = fault.to_string();
                run.step(&mut sending.submission, Step::Conflict { error, reply });
                self.leave(sending, spending);
            }
            Answer::Unanswered { wait, cause } => {
                let note = note(cause.clone(), outcome.is_ok().then_some(reply));
                run.step(&mut sending.submission, note);
                if !self.back_off(sending, wait, &cause, spending, run) {
                    self.is_trusted = false;
                    self.in_a_row.doubts += 1;
                    if self.in_a_row.doubts >= DOUBTS_IN_A_ROW_MAX {
                        let message = format!(
                            "{DOUBTS_IN_A_ROW_MAX} submissions in a row are left in doubt: {cause}"
                        );
                        let error = Error::new(ErrorKind::Service, "in_doubt", message);
                        run.stop(error.resumable("they go again under the same keys"));
                    }
                }
            }
            Answer::Unreadable => {
                let error = "the service answered with a success that holds no id".to_owned();
                let note = Step::Note {
                    error,
                    reply: Some(reply),
                    is_unreadable: true,
                };
                run.step(&mut sending.submission, note);
                self.leave(sending, spending);
                run.stop(unreadable(&key));
            }
        }
        None
    }

    fn accept(
        &mut self,
        sending: Sending,
        accepted: Accepted,
        reply: String,
        running: usize,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> Followed {
        let Sending {
            permit,
            mut submission,
            mut takes,
            ended,
            chunk,
            ..
        } = sending;
        let accept = Step::Accept {
            service_id: accepted.id,
            status_route: accepted.status_url.and_then(|url| run.route_of(&url)),
            reply,
            origin: self.outlet.sender.origin.clone(),
        };
        run.step(&mut submission, accept);

        if let Some(price) = accepted.reserved {
            spending.reserve(&permit, price);
            if price > permit.quote().price {
                run.step(&mut submission, Step::Reserve(price));
            }
        }
        if let Some(capacity) = accepted.capacity {
            // Other programs may use the same account.
            let (own, free) = (
                running + self.sendings.len() + 1,
                capacity.remaining.unwrap_or(capacity.total),
            );
            self.window = (own + free).min(capacity.total).max(1);
        }
        self.resending -= usize::from(chunk.is_none());
        self.unreadable.retain(|other| *other != submission.key);
        (self.is_trusted, self.in_a_row) = (true, InARow::default());
        run.progress.submitted += submission.items as usize;
        takes.retain(|take| !ended.contains(&take.position));
        Followed::just_accepted(submission, &takes)
    }

    fn refuse(
        &mut self,
        mut sending: Sending,
        fault: &Fault,
        reply: String,
        blame: Blame,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) {
        let error = fault.to_string();
        // A refusal proves nothing about an earlier send that went unanswered.
        if sending.submission.unanswered > 0 {
            run.step(&mut sending.submission, note(error, Some(reply)));
            return self.leave(sending, spending);
        }
        // An item that the body holds twice is to blame in both places.
        let takes = &sending.takes;
        let causes: Vec<_> = fault
            .items
            .iter()
            .filter_map(|(at, cause)| Some((takes.get(*at)?.fingerprint, cause)))
            .collect();
        let named = takes
            .iter()
            .filter(|_| blame == Blame::Items)
            .filter_map(
                |take| match causes.iter().find(|(item, _)| *item == take.fingerprint) {
                    Some((_, cause)) => Some((take.position, format!("{error}: {cause}"))),
                    None => causes.is_empty().then(|| (take.position, error.clone())),
                },
            );
        let named = named.collect();
        self.end_as_refused(sending, error, reply, named, spending, run);
    }

    /// The items at the `named` positions fail, and the others go on in a chunk of their own.
    pub(super) fn end_as_refused(
        &mut self,
        mut sending: Sending,
        error: String,
        reply: String,
        named: Vec<(u32, String)>,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) {
        let positions: Vec<u32> = named.iter().map(|it| it.0).collect();
        if let Some(chunk) = sending.chunk.as_ref().filter(|_| !named.is_empty()) {
            match self.supply.without(chunk, &positions) {
                Ok(Some(rest)) => self.drafts.push_front(rest),
                Ok(None) => run.progress.total -= chunk.entries.len() - named.len(),
                Err(error) => run.stop(error),
            }
        }
        run.progress.failed += named.len();
        run.step(
            &mut sending.submission,
            Step::Refuse {
                error,
                reply,
                named,
            },
        );
        self.leave(sending, spending);
    }

    fn blocked(&self, obstacle: Obstacle, fault: &Fault, run: &mut RunState<'_>) {
        let error =
            |code, cause: &str| Error::new(ErrorKind::Refused, code, format!("{cause}: {fault}"));
        match obstacle {
            Obstacle::Credentials => run.halt(bad_credentials(fault)),
            Obstacle::UnknownTarget => {
                let target = self.campaign.scope().target;
                let error = error(
                    "unknown_target",
                    &format!("the service does not know the {target}, or its route"),
                );
                run.stop(error.with_hint("check [target]").offering([Action::Doctor]));
            }
            Obstacle::TooLarge => run.stop(
                error("too_large", "a body is too large")
                    .with_hint("lower `size` under [chunks], or shorten the items"),
            ),
        }
    }

    /// Plans another send after a failure, or leaves the submission if its tries have run out.
    fn back_off(
        &mut self,
        mut sending: Sending,
        told: Option<Duration>,
        cause: &str,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> bool {
        sending.failures += 1;
        if sending.failures >= SEND_TRIES {
            self.leave(sending, spending);
            return false;
        }
        let (name, next) = (sending.name(), sending.failures + 1);
        run.notice(&format!(
            "{name}: {cause}; sending it again under the same key (try {next} of {SEND_TRIES})"
        ));
        self.sendings
            .add_at(run.retry_time(sending.failures, told), Lane::Write, sending);
        true
    }
}

/// Whose fault a refusal is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Blame {
    /// The items that it names fail, or all if it names none.
    Items,
    /// Every item is owed again.
    Account,
}

fn note(error: String, reply: Option<String>) -> Step {
    Step::Note {
        error,
        reply,
        is_unreadable: false,
    }
}
