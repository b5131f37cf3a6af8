//! Claiming and sending: the only code that spends.

use std::collections::VecDeque;
use std::time::Duration;

use renderonce_sume::{Accepted, Answer, Fault, Obstacle, Outcome, Request, Routes, Usd, answer};

use super::RESUME;
use super::runner::Runner;
use super::schedule::Task;
use super::spending::{TariffId, Verdict};
use crate::campaign::Target;
use crate::doubt::{Replay, resolve_hint};
use crate::error::Result;
use crate::ledger::{FirstSend, NewTake, Payload, State, Step, Submission};
use crate::plan::Drawn;
use crate::plan::changes::with_urls;
use crate::plan::chunks::{Chunk, Entry};
use crate::plan::keys::{Keys, Name};
use crate::plan::price::Prices;
use crate::results::receipts::ReceiptLog;
use crate::service::{Call, bad_credentials};
use crate::{Campaign, Error, ErrorKind};

/// With back-off, about six seconds. What is left in doubt is sent again by the next run.
const SEND_TRIES: u32 = 6;
/// More would only turn a broken service into a pile of doubts.
const DOUBTS_IN_A_ROW_MAX: u32 = 3;
const REFUSALS_IN_A_ROW_MAX: u32 = 5;
/// The smallest account's room for jobs, used until the service tells its own.
const JOBS_AT_FIRST: usize = 12;
/// Nothing more is claimed while so many results wait to be read.
const READS_WAITING_MAX: usize = 2000;

pub(super) struct Submitter {
    chunks: VecDeque<Chunk>,
    /// Open submissions from earlier runs, to be sent before any chunk.
    doubts: VecDeque<usize>,
    route: String,
    prices: Prices,
    receipts: Option<ReceiptLog>,
    /// How many submissions may be with the service at once.
    window: usize,
    sending: usize,
    doubts_sending: usize,
    /// The service has accepted one, and none has gone unanswered since. Until
    /// then they go one at a time, so that a wrong guess about the wire costs one.
    is_proven: bool,
    /// Submissions whose success could not be read. Nothing new goes while there is one.
    unreadable: Vec<String>,
    doubts_in_a_row: u32,
    refusals_in_a_row: u32,
    busy_in_a_row: u32,
}

pub(super) struct Sending {
    payload: Payload,
    /// `None` for a doubt from an earlier run.
    chunk: Option<Chunk>,
    failures: u32,
}

impl Submitter {
    pub(super) fn new(campaign: &Campaign) -> Self {
        Self {
            chunks: VecDeque::new(),
            doubts: VecDeque::new(),
            route: String::new(),
            prices: Prices::Unknown,
            receipts: None,
            window: match campaign.target {
                Target::Format { open_queues, .. } => open_queues,
                Target::Model { .. } => JOBS_AT_FIRST,
            },
            sending: 0,
            doubts_sending: 0,
            is_proven: false,
            unreadable: Vec::new(),
            doubts_in_a_row: 0,
            refusals_in_a_row: 0,
            busy_in_a_row: 0,
        }
    }
}

impl Runner<'_> {
    pub(super) fn add_plan(
        &mut self,
        drawn: Drawn,
        route: String,
        receipts: ReceiptLog,
    ) -> Result<()> {
        self.add_uploads(&drawn.chunks)?;
        self.progress.total += drawn.plan.renders;
        let unreadable = self
            .history
            .snapshot
            .submissions
            .iter()
            .filter(|submission| submission.is_unreadable);
        self.submitter.unreadable = unreadable
            .map(|submission| submission.key.to_string())
            .collect();
        self.submitter.chunks = drawn.chunks.into();
        self.submitter.route = route;
        self.submitter.prices = drawn.prices;
        self.submitter.receipts = Some(receipts);
        for (index, payload) in drawn.replays {
            let id = self.reopen(index)?;
            self.get(id).sending = Some(Sending {
                payload,
                chunk: None,
                failures: 0,
            });
            self.submitter.doubts.push_back(id);
        }
        Ok(())
    }

    pub(super) fn has_plan_left(&self) -> bool {
        self.error.is_none()
            && !(self.submitter.chunks.is_empty() && self.submitter.doubts.is_empty())
    }

    /// Whether some of the plan is left, and the window has room for it.
    pub(super) fn has_room(&self) -> bool {
        self.has_plan_left() && self.slots_taken < self.submitter.window
    }

    /// Whether some of the plan waits for the rate limit alone.
    pub(super) fn waits_to_write(&self) -> bool {
        self.has_room() && self.schedule.writes_open(self.now).is_some()
    }

    /// Queues the next submission to be sent, if one may go now.
    pub(super) fn submit_next(&mut self) -> bool {
        let submitter = &self.submitter;
        if !self.has_plan_left()
            || !self.schedule.may_write(self.now)
            || (!submitter.is_proven && submitter.sending > 0)
        {
            return false;
        }
        // A doubt is most likely running already, so it waits for no slot.
        if let Some(id) = self.submitter.doubts.pop_front() {
            let body = self.open[&id]
                .sending
                .as_ref()
                .map_or("", |sending| &sending.payload.body);
            let tariff = self.spending.tariff(|| self.submitter.prices.of(body));
            self.submitter.doubts_sending += 1;
            self.begin(id, tariff);
            return true;
        }
        if self.submitter.doubts_sending > 0 {
            return false;
        }
        if let Some(key) = self.submitter.unreadable.first().cloned() {
            self.stop(unreadable(&key));
            return false;
        }

        let chunk = &self.submitter.chunks[0];
        let has_room = self.has_room() && self.schedule.reads_waiting() < READS_WAITING_MAX;
        if !has_room || !self.transfers.has_urls_for(chunk, self.parts.catalog) {
            return false;
        }
        let tariff = self.spending.tariff(|| {
            self.submitter
                .prices
                .of(chunk.first(self.parts.catalog).item())
        });
        match tariff.map_or(Verdict::Go, |tariff| {
            self.spending.verdict(tariff, chunk.entries.len())
        }) {
            Verdict::Wait => return false,
            Verdict::Stop => {
                let message = format!(
                    "the real charges, ${} so far, would pass --max-usd with the next submission",
                    self.spending.settled()
                );
                self.stop(
                    Error::new(ErrorKind::Funds, "over_cap", message)
                        .with_hint(format!("raise the cap: {RESUME}")),
                );
                return false;
            }
            Verdict::Go => {}
        }
        let Some(chunk) = self.submitter.chunks.pop_front() else {
            return false;
        };
        let id = self.claim(chunk);
        self.begin(id, tariff);
        true
    }

    fn claim(&mut self, chunk: Chunk) -> usize {
        let rows = || {
            chunk
                .entries
                .iter()
                .map(|entry| (entry.take, entry.row(self.parts.catalog)))
        };
        let mut items: Vec<String> = rows()
            .map(|(_, row)| with_urls(row, &self.transfers.urls))
            .collect();
        let count = items.len() as u32;
        let body = match self.parts.engine.campaign.target {
            Target::Format { concurrency, .. } => Routes::create_body(concurrency, &items),
            Target::Model { .. } => items.swap_remove(0),
        };
        let payload = Payload {
            route: self.submitter.route.clone(),
            body,
        };
        let by_position = rows()
            .map(|(number, row)| (number > 0).then_some((*row.fingerprint(), number)))
            .collect();
        let takes = (0..)
            .zip(rows())
            .filter(|(_, (number, _))| *number > 0)
            .map(|(position, (number, row))| NewTake {
                position,
                fingerprint: *row.fingerprint(),
                number,
                row_id: row.id().to_owned(),
            });
        let claim = Step::Claim {
            payload: payload.clone(),
            items: count,
            takes: takes.collect(),
        };

        let submission = Submission {
            key: chunk.key.clone(),
            state: State::Claimed,
            items: count,
            unanswered: 0,
            first_send: None,
            is_unreadable: false,
            service_id: None,
            status_route: None,
            error: None,
        };
        let id = self.add_open(submission, by_position);
        self.get(id).sending = Some(Sending {
            payload,
            chunk: Some(chunk),
            failures: 0,
        });
        self.step(id, claim);
        id
    }

    fn begin(&mut self, id: usize, tariff: Option<TariffId>) {
        let items = self.open[&id].takes.len();
        if let Some(tariff) = tariff {
            self.spending.claim(tariff, items);
            self.get(id).unsettled = Some((tariff, items));
        }
        self.set_slot(id, true);
        self.submitter.sending += 1;
        self.schedule.add(Task::Send(id));
    }

    /// Counts a send and gives its call, unless the submission may not be sent.
    pub(super) fn send(&mut self, id: usize) -> Option<Call> {
        let sender = self.parts.sender;
        let replay = Replay {
            now: self.now,
            window: self.parts.engine.campaign.replay_window,
            sender: Some(sender),
        };
        if self.error.is_some() || replay.bar(&self.open[&id].submission).is_some() {
            self.leave(id);
            return None;
        }
        let send = FirstSend {
            at_ms: self.now.as_millis() as u64,
            sender: sender.tag.clone(),
        };
        self.step(
            id,
            Step::CountUp {
                send: send.clone(),
                origin: sender.origin.clone(),
            },
        );
        let open = self.get(id);
        open.submission.unanswered += 1;
        open.submission.first_send.get_or_insert(send);
        let Payload { route, body } = &open.sending.as_ref()?.payload;
        Some(Call::Api(Request::submit(
            route,
            &open.submission.key,
            body,
        )))
    }

    /// Acts on the answer to a send.
    pub(super) fn sent(&mut self, id: usize, outcome: &Outcome) {
        let reply = outcome
            .as_ref()
            .map(|reply| reply.body().to_owned())
            .unwrap_or_default();
        let key = self.open[&id].submission.key.clone();
        match answer(&self.wire, outcome) {
            Answer::Accepted(accepted) => self.accept(id, accepted, reply),
            Answer::Busy {
                wait,
                is_full,
                cause,
            } => {
                self.count_down(id);
                if is_full && self.parts.options.no_wait {
                    self.submitter.chunks.clear();
                    return self.leave(id);
                }
                self.submitter.busy_in_a_row += 1;
                let until = self.retry_time(self.submitter.busy_in_a_row, wait);
                if self.schedule.writes_open(self.now).is_none() {
                    self.notice(&format!(
                        "the service is busy ({cause}): waiting {:.1?}",
                        until - self.now
                    ));
                }
                if is_full {
                    self.schedule.pause_writes(until)
                } else {
                    self.schedule.pause_all(until)
                }
                self.send_again(id, self.now);
            }
            Answer::OutOfReach(cause) => {
                self.count_down(id);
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
                self.count_down(id);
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
                status_route: status_route.clone(),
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
        let open = self.get(id);
        open.following.is_fresh = true;
        let submission = &mut open.submission;
        (
            submission.state,
            submission.service_id,
            submission.status_route,
        ) = (State::Accepted, Some(service_id), status_route);
        self.follow(id, accepted.next_poll);
    }

    /// The send created nothing.
    fn count_down(&mut self, id: usize) {
        self.step(id, Step::CountDown);
        let submission = &mut self.get(id).submission;
        submission.unanswered -= 1;
        if submission.unanswered == 0 {
            submission.first_send = None;
        }
    }

    /// `blames_items` gives failed takes to the items that `fault` names, or to
    /// all if it names none. The others are owed again, and go on in this run.
    fn refuse(&mut self, id: usize, fault: &Fault, reply: String, blames_items: bool) {
        self.count_down(id);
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
        named.retain(|(position, _)| chunk.entries[*position as usize].take > 0);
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

    fn end_sending(&mut self, id: usize) {
        if let Some(sending) = self.get(id).sending.take() {
            self.submitter.sending -= 1;
            self.submitter.doubts_sending -= usize::from(sending.chunk.is_none());
        }
    }

    /// Sends `id` no more in this run. With a count of 0 it will be withdrawn;
    /// otherwise it stays in doubt, and counts as paid for.
    pub(super) fn leave(&mut self, id: usize) {
        self.end_sending(id);
        let is_free = self.open[&id].submission.unanswered == 0;
        self.close(id, is_free.then_some(Usd::ZERO));
    }
}

fn unreadable(key: &str) -> Error {
    let message = format!(
        "the service took {key}, but its answer holds no id, so nothing new is sent to this target"
    );
    Error::new(ErrorKind::Service, "unreadable_answer", message).with_hint(format!(
        "`renderonce doctor` checks the routes, and the ledger keeps the reply. To go on, {}",
        resolve_hint(key)
    ))
}
