//! What follows from the answer to a send.

use std::time::Duration;

use renderonce_sume::{Accepted, Answer, Fault, Obstacle, Outcome, answer};

use super::unreadable;
use crate::ledger::Step;
use crate::plan::chunks::Entry;
use crate::plan::keys::{Keys, Name};
use crate::run::RESUME;
use crate::run::runner::Runner;
use crate::run::schedule::Task;
use crate::service::bad_credentials;
use crate::{Error, ErrorKind};

/// With back-off, about six seconds. What is left in doubt is sent again by the next run.
const SEND_TRIES: u32 = 6;
/// More would only turn a broken service into a pile of doubts.
const DOUBTS_IN_A_ROW_MAX: u32 = 3;
const REFUSALS_IN_A_ROW_MAX: u32 = 5;

impl Runner<'_> {
    /// Acts on the answer to a send.
    pub(in crate::run) fn sent(&mut self, id: usize, outcome: &Outcome) {
        let reply = outcome
            .as_ref()
            .map(|reply| reply.body().to_owned())
            .unwrap_or_default();
        let key = self.open[&id].submission.key.clone();
        let is_old = self.open[&id]
            .sending
            .as_ref()
            .is_some_and(|sending| sending.chunk.is_none());
        match answer(&self.wire, outcome) {
            // An old key replays its refusal, which says nothing of the account as it is now.
            Answer::OutOfFunds(fault) | Answer::Refused(fault) if is_old => {
                self.notice(&format!("{key} stays in doubt: {fault}"));
                self.refuse(id, &fault, reply, false);
            }
            Answer::Accepted(accepted) => self.accept(id, accepted, reply),
            Answer::Busy {
                wait,
                is_full,
                cause,
            } => {
                self.step(id, Step::CountDown);
                if is_full && self.parts.options.no_wait {
                    self.submitter.chunks.clear();
                    return self.leave(id);
                }
                self.submitter.busy_in_a_row += 1;
                let until = self.retry_time(self.submitter.busy_in_a_row, wait);
                self.pause(until, &cause, !is_full);
                self.send_again(id, self.now);
            }
            Answer::OutOfReach(cause) => {
                self.step(id, Step::CountDown);
                if !self.back_off(id, None, &cause) {
                    let origin = &self.parts.sender.origin;
                    let message = format!("the service at {origin} is out of reach: {cause}");
                    let hint = format!("check the network and the address; {RESUME}");
                    self.halt(
                        Error::new(ErrorKind::Service, "out_of_reach", message).with_hint(hint),
                    );
                }
            }
            Answer::Blocked(obstacle, fault) => {
                self.step(id, Step::CountDown);
                self.leave(id);
                self.blocked(obstacle, &fault);
            }
            Answer::OutOfFunds(fault) => {
                self.refuse(id, &fault, reply, false);
                let message =
                    format!("the service wants more funds, or a higher spending limit: {fault}");
                self.stop(
                    Error::new(ErrorKind::Funds, "insufficient_funds", message)
                        .with_hint(format!("top up: {RESUME}")),
                );
            }
            Answer::Refused(fault) => {
                self.notice(&format!("{key} was refused: {fault}"));
                self.refuse(id, &fault, reply, true);
                self.submitter.refusals_in_a_row += 1;
                if self.submitter.refusals_in_a_row >= REFUSALS_IN_A_ROW_MAX {
                    let message = format!(
                        "the service refused {REFUSALS_IN_A_ROW_MAX} submissions in a row: {fault}"
                    );
                    self.stop(Error::new(ErrorKind::Refused, "refused", message).with_hint(
                        "check [item] with `renderonce doctor`. `renderonce retry` marks the refused rows for another take",
                    ));
                }
            }
            Answer::Conflict(fault) => {
                self.step(
                    id,
                    Step::Conflict {
                        error: fault.to_string(),
                        reply,
                    },
                );
                self.leave(id);
            }
            Answer::Unanswered { wait, cause } => {
                self.step(
                    id,
                    Step::Note {
                        error: cause.clone(),
                        reply: outcome.is_ok().then_some(reply),
                        is_unreadable: false,
                    },
                );
                if !self.back_off(id, wait, &cause) {
                    self.submitter.is_proven = false;
                    self.submitter.doubts_in_a_row += 1;
                    if self.submitter.doubts_in_a_row >= DOUBTS_IN_A_ROW_MAX {
                        let message = format!(
                            "{DOUBTS_IN_A_ROW_MAX} submissions in a row are left in doubt: {cause}"
                        );
                        self.stop(
                            Error::new(ErrorKind::Service, "in_doubt", message).with_hint(RESUME),
                        );
                    }
                }
            }
            Answer::Unreadable => {
                let error = "the service answered with a success that holds no id".to_owned();
                self.step(
                    id,
                    Step::Note {
                        error,
                        reply: Some(reply),
                        is_unreadable: true,
                    },
                );
                self.leave(id);
                self.stop(unreadable(key.as_str()));
            }
        }
    }

    fn accept(&mut self, id: usize, accepted: Accepted, reply: String) {
        let status_route = accepted
            .status_url
            .and_then(|url| self.parts.service.route_of(&url));
        let origin = self.parts.sender.origin.clone();
        let service_id = accepted.id;
        self.step(
            id,
            Step::Accept {
                service_id: service_id.clone(),
                status_route,
                reply,
                origin,
            },
        );
        self.end_sending(id);
        let key = self.open[&id].submission.key.to_string();
        if let Some(Err(cause)) = self
            .submitter
            .receipts
            .as_mut()
            .map(|receipts| receipts.add(&key, &service_id))
        {
            self.stop(Error::file(cause));
        }

        let submitter = &mut self.submitter;
        submitter.unreadable.retain(|other| *other != key);
        submitter.is_proven = true;
        (
            submitter.doubts_in_a_row,
            submitter.refusals_in_a_row,
            submitter.busy_in_a_row,
        ) = (0, 0, 0);
        if let Some(capacity) = accepted.capacity {
            // Other programs may use the same account.
            let free = capacity.remaining.unwrap_or(capacity.total);
            submitter.window = (self.slots_taken + free).min(capacity.total).max(1);
        }
        if let (Some((tariff, _)), Some(price)) = (self.open[&id].unsettled, accepted.reserved) {
            self.spending.reserve(tariff, price);
        }
        self.progress.submitted += self.open[&id].takes.len();
        self.get(id).following.is_fresh = true;
        self.follow(id, accepted.next_poll);
    }

    /// `blames_items` gives failed takes to the items that `fault` names, or to
    /// all if it names none. The others are owed again, and go on in this run.
    fn refuse(&mut self, id: usize, fault: &Fault, reply: String, blames_items: bool) {
        self.step(id, Step::CountDown);
        let error = fault.to_string();
        let open = &self.open[&id];
        let chunk = open
            .sending
            .as_ref()
            .and_then(|sending| sending.chunk.clone());
        // A refusal proves nothing about an earlier send that went unanswered.
        let Some(chunk) = chunk.filter(|_| open.submission.unanswered == 0) else {
            self.step(
                id,
                Step::Note {
                    error,
                    reply: Some(reply),
                    is_unreadable: false,
                },
            );
            return self.leave(id);
        };

        let catalog = self.parts.catalog;
        let item = |entry: &Entry| entry.row(catalog).fingerprint();
        let blamed: Vec<_> = fault
            .items
            .iter()
            .filter_map(|(at, cause)| Some((item(chunk.entries.get(*at)?), cause)))
            .collect();
        let (mut named, mut rest) = (Vec::new(), Vec::new());
        for (position, entry) in (0..).zip(&chunk.entries).filter(|_| blames_items) {
            match blamed.iter().find(|(other, _)| *other == item(entry)) {
                Some((_, cause)) => named.push((position, format!("{error}: {cause}"))),
                None if blamed.is_empty() => named.push((position, error.clone())),
                None => rest.push(*entry),
            }
        }
        self.progress.failed += named.len();
        self.step(
            id,
            Step::Refuse {
                error,
                reply,
                named,
            },
        );
        self.leave(id);

        if rest.iter().any(|entry| entry.is_owed) {
            let keys = Keys {
                campaign: &self.parts.engine.campaign,
                catalog,
                history: self.history,
            };
            match keys.chunk(
                rest,
                chunk.name.map(|name| Name {
                    nth: name.nth + 1,
                    ..*name
                }),
            ) {
                Ok(chunk) => self.submitter.chunks.push_front(chunk),
                Err(error) => self.stop(error),
            }
        } else {
            self.progress.total -= rest.len();
        }
    }

    fn blocked(&mut self, obstacle: Obstacle, fault: &Fault) {
        let (code, cause, hint) = match obstacle {
            Obstacle::Credentials => return self.halt(bad_credentials(fault)),
            Obstacle::UnknownTarget => (
                "unknown_target",
                format!(
                    "the service does not know the {}, or its route",
                    self.scope.target
                ),
                "check [target]; `renderonce doctor` holds the routes against the service's own",
            ),
            Obstacle::TooLarge => (
                "too_large",
                "a body is too large".to_owned(),
                "lower `size` under [chunks], or shorten the items",
            ),
        };
        self.stop(
            Error::new(ErrorKind::Refused, code, format!("{cause}: {fault}")).with_hint(hint),
        );
    }

    /// Plans another send after a failure, or leaves the submission if its tries have run out.
    fn back_off(&mut self, id: usize, told: Option<Duration>, cause: &str) -> bool {
        let failures = self.get(id).sending.as_mut().map_or(SEND_TRIES, |sending| {
            sending.failures += 1;
            sending.failures
        });
        if failures >= SEND_TRIES {
            self.leave(id);
            return false;
        }
        let key = &self.open[&id].submission.key;
        self.notice(&format!(
            "{key}: {cause}; sending it again under the same key (try {} of {SEND_TRIES})",
            failures + 1
        ));
        let time = self.retry_time(failures, told);
        self.send_again(id, time);
        true
    }

    fn send_again(&mut self, id: usize, time: Duration) {
        match self.error {
            Some(_) => self.leave(id),
            None => self.schedule.add_at(time, Task::Send(id)),
        }
    }
}
